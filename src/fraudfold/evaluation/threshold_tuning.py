"""Threshold tuning, cross-validated so that no validation row is judged at one that it helped to choose."""

from typing import Any

import numpy as np

from fraudfold.columns import Array
from fraudfold.evaluation.predictions import Predictions
from fraudfold.evaluation.stages import StageData, Stages, Thresholds
from fraudfold.evaluation.threshold_transfer import fold_thresholds
from fraudfold.metrics import ChosenPoint, Policy, best_threshold
from fraudfold.metrics.decisions import Priority
from fraudfold.validation.folds import Stage


def tune(
    predictions: Predictions, priority: Priority, stages: Stages, policy: Policy
) -> tuple[ChosenPoint, dict[Stage, Thresholds], list[float]]:
    """The policy's point; the thresholds to judge each stage at; and of those, each test fold's.

    `priority` is that of the validation stage.
    """
    validation, test = stages["validation"], stages["test"]
    if predictions.threshold is not None:
        given = validation.everywhere(predictions.threshold), test.everywhere(predictions.threshold)
        tuned = ChosenPoint(**validation.point(priority, given[0]).as_dict(), reached=True)
        return tuned, {"validation": given[0], "test": given[1]}, given[1]
    tuned = _best(validation.label, priority, policy, validation.pooled)
    if priority.decline is not None:
        point = validation.point(priority, validation.everywhere(tuned.threshold))
        tuned = ChosenPoint(**point.as_dict(), reached=tuned.reached)
    # Money means the same in every fit.
    carried = (
        test.everywhere(tuned.threshold) if priority.in_money else fold_thresholds(predictions, stages, tuned)
    )
    return tuned, {"validation": cv_thresholds(validation, priority, policy), "test": carried}, carried


def _best(label: Array, priority: Priority, policy: Policy, params: dict[str, Any]) -> ChosenPoint:
    return best_threshold(label, priority.value, policy=policy, in_money=priority.in_money, **params)


def cv_thresholds(stage: StageData, priority: Priority, policy: Policy) -> Array:
    """For each row, the threshold that the other parts would have chosen."""
    thresholds, sizes = np.empty(stage.rows.height), np.diff(stage.bounds)
    days = stage.pooled["days"] and np.repeat(stage.days / sizes.clip(1), sizes)
    for part in np.flatnonzero(np.bincount(stage.parts)):
        own = stage.parts == part
        others = ~own if not own.all() else own
        params = stage.some(others)
        if stage.days:
            params["days"] *= days[others].sum() / days.sum()
        thresholds[own] = _best(stage.label[others], priority[others], policy, params).threshold
    return thresholds
