"""Carry an operating point from one fit to the next.

A threshold is tuned on the validation stage's fits. A later fit, trained on more frauds or on other ones, can
score on another scale, and the same number then alerts on far more or fewer rows. So each fit first scores
the latest rows before its deployment, which it was not trained on and which need no labels.
"""

import math

import numpy as np

from fraudfold.metrics import OperatingPoint
from fraudfold.models.catalogue import Array

FRAUD_SWING = 1.5


def alert_rate(point: OperatingPoint) -> float:
    """The share of all rows that are alerted."""
    return point.alerts / (point.alerts + point.fn + point.tn)


def threshold_for(point: OperatingPoint, recent: Array, weight: Array | None) -> float:
    """The point's threshold, moved no further than it takes for these recent scores to alert about as often.

    The alerts that are fraud come and go with the fraud, and may do so by `FRAUD_SWING` without moving it.
    A strong model thus keeps its threshold, and a weak one its share of alerts.
    """
    if not len(recent) or not math.isfinite(point.threshold):
        return point.threshold
    weight = np.ones(len(recent)) if weight is None else weight
    usual, found = alert_rate(point) * weight.sum(), weight[recent >= point.threshold].sum()
    swing = np.nan_to_num(point.precision) * (np.array([1 / FRAUD_SWING, FRAUD_SWING]) - 1)
    wanted = np.clip(found, *(usual * (1 + swing)))
    if wanted == found:
        return point.threshold
    order = np.argsort(-recent, kind="stable")
    ranked, alerts = recent[order], weight[order].cumsum()
    last = np.append(ranked[1:] < ranked[:-1], True)
    ranked, alerts = ranked[last], alerts[last]
    nearest = np.abs(alerts - wanted).argmin()
    return float(ranked[nearest]) if abs(alerts[nearest] - wanted) < abs(found - wanted) else point.threshold


def rescaled(score: Array, threshold: float, to: float) -> Array:
    """The scores in the same order, shifted so that `to` raises the alerts that `threshold` did."""
    if threshold == to or not len(score):
        return score
    if 0 < min(threshold, to) <= max(threshold, to) < 1 and 0 <= score.min() <= score.max() <= 1:
        odds = to * (1 - threshold) / (threshold * (1 - to))
        moved = score * odds / (1 - score + score * odds)
    else:
        moved = score + (to - threshold)
    return np.where(score >= threshold, np.maximum(moved, to), np.minimum(moved, np.nextafter(to, -np.inf)))
