"""ROC AUC, average precision and their curves."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from fraudfold.metrics.confusion import MetricParams, tabulate
from fraudfold.metrics.counting import AlertCounts, SortedScores, ratio
from fraudfold.metrics.inputs import Column, Rows, finite


@dataclass(frozen=True)
class Ranking:
    """How well scores put frauds above genuine rows. NaN where undefined."""

    roc_auc: float
    average_precision: float


def area_under_precision(steps: AlertCounts) -> Any:
    """Average precision from the counts at each fraud's score, highest first along the first axis."""
    gains = np.diff(steps.tp, axis=0, prepend=0.0)
    precision = steps.tp / np.maximum(steps.tp + steps.fp, np.finfo(float).tiny)
    return np.minimum(ratio((gains * precision).sum(axis=0), steps.frauds), 1.0)


def area_under_roc(steps: AlertCounts, fp_above: Any) -> Any:
    """ROC AUC from the same counts and the genuine weight strictly above each step. A tie counts half."""
    gains = np.diff(steps.tp, axis=0, prepend=0.0)
    beaten = 1 - ratio((steps.fp + fp_above) / 2, steps.genuine)
    return np.clip(ratio((gains * beaten).sum(axis=0), steps.frauds), 0.0, 1.0)


def areas(ranked: SortedScores) -> Ranking:
    """Both areas of rows already sorted."""
    thresholds = ranked.steps()
    steps = ranked.at(thresholds)
    roc = area_under_roc(steps, ranked.at(thresholds, strict=True).fp)
    return Ranking(float(roc), float(area_under_precision(steps)))


def _rank(y: Column, score: Column, weight: Column) -> SortedScores:
    return SortedScores(Rows.check(y, weight), finite(score, "score"))


def ranking(y: Column, score: Column, *, weight: Column = None) -> Ranking:
    """ROC AUC and average precision from one sort.

    `y` is 1 for fraud and 0 for genuine. `score` is on any scale, higher meaning more suspect. A row of
    `weight` w counts as w such rows.

    >>> ranking([1, 0, 1, 0], [0.9, 0.8, 0.8, 0.1]).roc_auc
    0.875
    """
    return areas(_rank(y, score, weight))


def roc_auc(y: Column, score: Column, *, weight: Column = None) -> float:
    """The chance that a fraud outscores a genuine row, a tie counting half. NaN with one class only."""
    return ranking(y, score, weight=weight).roc_auc


def average_precision(y: Column, score: Column, *, weight: Column = None) -> float:
    """The mean, over frauds, of the precision at each one's score. NaN with no fraud."""
    return ranking(y, score, weight=weight).average_precision


def roc_curve(y: Column, score: Column, *, weight: Column = None, points: int | None = None) -> pl.DataFrame:
    """Columns `threshold`, `fpr` and `recall` at every distinct score, highest first.

    The first row is the origin, at an infinite threshold. `points` thins the rest to about that many.
    """
    ranked, names = _rank(y, score, weight), ("fpr", "recall")
    origin = tabulate(ranked, MetricParams(), names, np.array([np.inf]))
    thresholds = None if points is None else ranked.spread(points)
    return pl.concat([origin, tabulate(ranked, MetricParams(), names, thresholds)])


def precision_recall_curve(
    y: Column, score: Column, *, weight: Column = None, points: int | None = None
) -> pl.DataFrame:
    """Columns `threshold`, `recall` and `precision` at every distinct score, or about `points` of them."""
    ranked = _rank(y, score, weight)
    thresholds = None if points is None else ranked.spread(points)
    return tabulate(ranked, MetricParams(), ("recall", "precision"), thresholds)
