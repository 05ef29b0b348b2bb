"""Plan the delay and the folds, and speak scikit-learn's splitter protocol."""

from fraudfold.validation.fold import Fold, Split, Stage, cut, is_blocked, stage_folds
from fraudfold.validation.labels import LabelTiming, frauds_of
from fraudfold.validation.maturity import Maturity, maturity_of
from fraudfold.validation.plan import Plan, PlanRequest, label_timing, make_plan
from fraudfold.validation.scored import plan_for_scores
from fraudfold.validation.scoring import scorer
from fraudfold.validation.shuffled import shuffled_splits
from fraudfold.validation.splitters import HoldOut, Prequential, RepeatedHoldOut

__all__ = [
    "Fold",
    "HoldOut",
    "LabelTiming",
    "Maturity",
    "Plan",
    "PlanRequest",
    "Prequential",
    "RepeatedHoldOut",
    "Split",
    "Stage",
    "cut",
    "frauds_of",
    "is_blocked",
    "label_timing",
    "make_plan",
    "maturity_of",
    "plan_for_scores",
    "scorer",
    "shuffled_splits",
    "stage_folds",
]
