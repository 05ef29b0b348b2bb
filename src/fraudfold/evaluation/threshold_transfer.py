"""Carry an operating point from one fit to the next.

A threshold is tuned on the validation stage's fits. A later fit, trained on more frauds or on other ones, can
score on another scale, and the same number then alerts on far more or fewer rows. So such a fit first
scores the latest rows before its deployment, which it was not trained on and which need no labels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from fraudfold.columns import Array
from fraudfold.evaluation.predictions import Predictions
from fraudfold.evaluation.stages import StageData, Stages
from fraudfold.metrics import OperatingPoint
from fraudfold.metrics.decisions import Priority

FRAUD_SWING = 1.5


@dataclass(frozen=True)
class Target:
    """An operating point as a refit sees it. `alert_rate` is a share of all rows, labelled or not."""

    threshold: float
    alert_rate: float
    precision: float

    @classmethod
    def of(cls, point: OperatingPoint, validation: StageData) -> "Target":
        return cls(point.threshold, point.alerts / validation.size, float(np.nan_to_num(point.precision)))


def fold_thresholds(predictions: Predictions, stages: Stages, point: OperatingPoint) -> list[float]:
    """Each test fold's threshold for a tuned point. Without recent scores, nothing was refitted."""
    target, test = Target.of(point, stages["validation"]), stages["test"]
    if not predictions.recent:
        return test.everywhere(target.threshold)
    earlier = earlier_alerts(predictions, stages["validation"], target)[: len(predictions.recent)]
    folds = zip_longest(predictions.recent, test.recent_weights, earlier)
    return [threshold_for(target, *each) for each in folds]


def earlier_alerts(predictions: Predictions, validation: StageData, target: Target) -> list[Array]:
    """The last validation fit's alerts on each later fit's recent rows, at its own version of the point."""
    last, weight = validation.folds[-1], validation.pooled["weight"]
    own = predictions.scores["validation"][last], None if weight is None else weight[last]
    threshold = threshold_for(target, *own) if predictions.later else target.threshold
    return [scores >= threshold for scores in predictions.later]


def threshold_for(target: Target, recent: Array, weight: Array | None, earlier: Array | None = None) -> float:
    """The target's threshold, moved no further than it takes for these recent scores to alert about as often.

    The alerts that are fraud come and go with the fraud, and may do so by `FRAUD_SWING` without moving it.
    `earlier` has a validation fit's alerts on the same rows. What that fit also sees, such as a wave of
    fraud, is in the traffic and not in the scale, so it moves nothing either. Of the rows in `weight` and
    `earlier`, the `recent` scores may cover only the newest.
    """
    if not len(recent) or not math.isfinite(target.threshold):
        return target.threshold
    weight = np.ones(len(recent)) if weight is None else weight[-len(recent) :]
    usual, found = target.alert_rate * weight.sum(), weight[recent >= target.threshold].sum()
    allowed = [usual * (1 + target.precision * (swing - 1)) for swing in (1 / FRAUD_SWING, FRAUD_SWING)]
    allowed += [] if earlier is None else [weight[earlier[-len(recent) :]].sum()]
    wanted = np.clip(found, min(allowed), max(allowed))
    if wanted == found:
        return target.threshold
    order = np.argsort(-recent, kind="stable")
    ranked, alerts = recent[order], weight[order].cumsum()
    last = np.append(ranked[1:] < ranked[:-1], True)
    ranked, alerts = ranked[last], alerts[last]
    nearest = np.abs(alerts - wanted).argmin()
    return float(ranked[nearest]) if abs(alerts[nearest] - wanted) < abs(found - wanted) else target.threshold


def on_one_scale(stage: StageData, priority: Priority, thresholds: Sequence[float], to: float) -> Priority:
    """The folds' values, shifted so that the one threshold `to` raises their alerts."""
    if set(thresholds) == {to}:
        return priority
    parts = (rescaled(priority.value[fold], at, to) for fold, at in zip(stage.folds, thresholds, strict=True))
    return replace(priority, value=np.concatenate([*parts]))


def rescaled(score: Array, threshold: float, to: float) -> Array:
    """The scores in the same order, shifted so that `to` raises the alerts that `threshold` did."""
    if threshold == to or not len(score):
        return score
    if 1e-200 < min(threshold, to) <= max(threshold, to) < 1 and 0 <= score.min() <= score.max() <= 1:
        odds = to * (1 - threshold) / (threshold * (1 - to))
        moved = score * odds / (1 - score + score * odds)
    else:
        moved = score + (to - threshold)
    return np.where(score >= threshold, np.maximum(moved, to), np.minimum(moved, np.nextafter(to, -np.inf)))
