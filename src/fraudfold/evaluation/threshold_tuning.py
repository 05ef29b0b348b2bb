"""Threshold tuning, cross-validated so that no validation row is judged at one that it helped to choose."""

import numpy as np

from fraudfold.columns import Array
from fraudfold.evaluation.predictions import Predictions
from fraudfold.evaluation.stages import StageData, Stages, Thresholds
from fraudfold.evaluation.threshold_transfer import fold_thresholds
from fraudfold.metrics import ChosenPoint, Policy, best_threshold
from fraudfold.validation.folds import Stage


def tune(
    predictions: Predictions, stages: Stages, policy: Policy
) -> tuple[ChosenPoint, dict[Stage, Thresholds], list[float]]:
    """The policy's point; the thresholds to judge each stage at; and of those, each test fold's."""
    validation, score = stages["validation"], predictions.scores["validation"]
    tuned = best_threshold(validation.label, score, policy=policy, **validation.pooled)
    carried = fold_thresholds(predictions, stages, tuned)
    return tuned, {"validation": cv_thresholds(validation, score, policy), "test": carried}, carried


def cv_thresholds(stage: StageData, score: Array, policy: Policy) -> Array:
    """For each row, the threshold that the other parts would have chosen."""
    thresholds, sizes = np.empty(len(score)), np.diff(stage.bounds)
    days = stage.pooled["days"] and np.repeat(stage.days / sizes.clip(1), sizes)
    for part in np.flatnonzero(np.bincount(stage.parts)):
        own = stage.parts == part
        others = ~own if not own.all() else own
        params = stage.some(others)
        if stage.days:
            params["days"] *= days[others].sum() / days.sum()
        chosen = best_threshold(stage.label[others], score[others], policy=policy, **params)
        thresholds[own] = chosen.threshold
    return thresholds
