"""The model to keep: the selected candidate, fitted on the newest mature window."""

from datetime import timedelta
from typing import Any

import numpy as np

from fraudfold.backtesting.fit_task import FitResult
from fraudfold.columns import Array
from fraudfold.data.read_like import recipe_of
from fraudfold.data.transactions import Transactions
from fraudfold.evaluation.assess import Assessment
from fraudfold.evaluation.threshold_transfer import Target
from fraudfold.features.spec import FeatureSpec
from fraudfold.results.describe import describe_splits, jsonable
from fraudfold.serving.detector import Detector
from fraudfold.validation.folds import Split
from fraudfold.validation.plan import Plan


def describe_model(
    final: Split, kept: FitResult, weight: Array | None, target: Target, threshold: float
) -> dict[str, Any]:
    """What it was trained on, and its alert rate on the newest rows beside the operating point's."""
    (described,) = describe_splits([final])
    about = {name: described[name] for name in ("train_start", "train_end", "train_rows", "train_frauds")}
    if len(kept.recent):
        about["newest"] = {
            "rows": len(kept.recent),
            "alert_rate": np.average(kept.recent >= threshold, weights=weight),
            "promised_alert_rate": target.alert_rate,
        }
    return about


def detector_of(
    tx: Transactions,
    plan: Plan,
    recipe: FeatureSpec,
    kept: FitResult,
    assessment: Assessment,
    threshold: dict[str, Any],
) -> Detector:
    """The fit with all that it needs to score new rows."""
    assert kept.model and kept.typical is not None
    # The model has learnt from no longer a past than the export held, so it cannot ask for more.
    seen = (
        (plan.final.train_end if plan.final else tx.last) - tx.first if tx.first and tx.last else timedelta()
    )
    return Detector(
        name=assessment.selected.contender.name,
        threshold=threshold["value"],
        policy=threshold["policy"],
        promised=jsonable(threshold["validation"]),
        history_needed=min(recipe.reach, seen),
        deployed=plan.timing.as_of,
        delay=plan.timing.delay,
        dates_only=tx.dates_only,
        block=plan.block,
        reading=recipe_of(tx),
        recipe=recipe,
        typical=kept.typical,
        calibrator=assessment.calibrator_at(threshold["value"]),
        packed=kept.model,
    )
