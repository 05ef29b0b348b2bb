"""Pure functions of labels and scores: ranking, daily top k, thresholds, calibration and intervals."""

from fraudfold.metrics.calibration import Calibrator, fit_calibrator
from fraudfold.metrics.calibration_metrics import brier, log_loss, reliability
from fraudfold.metrics.curves import (
    Ranking,
    average_precision,
    precision_recall_curve,
    ranking,
    roc_auc,
    roc_curve,
)
from fraudfold.metrics.policies import POLICIES, ChosenPoint, Policy, best_threshold, parse_policy
from fraudfold.metrics.registry import LOWER_IS_BETTER
from fraudfold.metrics.thresholds import OperatingPoint, at_threshold, threshold_table
from fraudfold.metrics.top_k import Days, card_precision, card_recall, precision_at_k
from fraudfold.metrics.uncertainty.bootstrap import bootstrap
from fraudfold.metrics.uncertainty.intervals import Comparison, Draws

__all__ = [
    "LOWER_IS_BETTER",
    "POLICIES",
    "Calibrator",
    "ChosenPoint",
    "Comparison",
    "Days",
    "Draws",
    "OperatingPoint",
    "Policy",
    "Ranking",
    "at_threshold",
    "average_precision",
    "best_threshold",
    "bootstrap",
    "brier",
    "card_precision",
    "card_recall",
    "fit_calibrator",
    "log_loss",
    "parse_policy",
    "precision_at_k",
    "precision_recall_curve",
    "ranking",
    "reliability",
    "roc_auc",
    "roc_curve",
    "threshold_table",
]
