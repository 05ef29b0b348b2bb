"""The assessed rows of one stage, and the metrics of any scores on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from fraudfold.columns import AMOUNT, CARD, DRAW, LABEL, REPORTED, ROW, STAMP, TIME, WEIGHT, Array
from fraudfold.durations import DAY, floor
from fraudfold.evaluation.criteria import Criteria
from fraudfold.evaluation.ranking import RankingEvaluator, labelled_weight
from fraudfold.metrics import OperatingPoint, at_threshold, threshold_table
from fraudfold.metrics.decisions import Priority
from fraudfold.metrics.thresholds import AlertCounter
from fraudfold.results.schema import Metrics, MetricSummary
from fraudfold.validation.folds import Split, Stage
from fraudfold.validation.plan import Plan

FOLD = "ff:fold"
MOST_PARTS, PARTS_OF_ONE_FOLD = 12, 5

Thresholds = Sequence[float] | Array
"""One for each fold or, as an array, for each row."""


@dataclass(frozen=True, eq=False)
class StageData:
    """The folds' assessed rows end to end, each with the label that the stage may use.

    Attributes:
        bounds: Fold i is rows bounds[i] to bounds[i + 1].
        days: For each fold, the days of traffic that its rows stand for; None without times.
        share: Each row's share of itself where folds assess the same rows; otherwise None.
        recent_weights: For each fold, the weights of the latest rows before its deployment.
        unreported: The share of the stage's fraud that is still labelled genuine, and the most it could be.
        growth: As in the `Plan`.
    """

    splits: Sequence[Split]
    rows: pl.DataFrame
    bounds: Array
    days: list[float] | None
    share: Array | None
    criteria: Criteria
    recent_weights: list[Array | None]
    unreported: tuple[float, float]
    growth: float = 0.0

    @classmethod
    def gather(
        cls, fold_rows: pl.DataFrame, splits: Sequence[Split], criteria: Criteria, plan: Plan
    ) -> "StageData":
        sizes = [len(split.assess) for split in splits]
        positions = np.concatenate([split.assess for split in splits])
        label = pl.Series(np.concatenate([split.assess_label for split in splits]))
        rows = fold_rows.drop(REPORTED, DRAW)[positions].with_columns(
            pl.when(pl.col(LABEL).is_not_null()).then(label).alias(LABEL),
            pl.Series(FOLD, np.repeat(np.arange(len(splits), dtype=np.int16), sizes)),
        )
        if rows.schema[STAMP] == rows.schema[TIME]:
            rows = rows.with_columns(pl.col(TIME).alias(STAMP))  # one buffer for both
        days = None
        if all(split.fold for split in splits):
            days = [(split.fold.end - split.fold.start) / DAY for split in splits if split.fold]
        elif not fold_rows[TIME].has_nulls():
            days = [fold_rows[TIME].dt.date().n_unique() * max(size, 1) / fold_rows.height for size in sizes]
        apart = (positions[1:] > positions[:-1]).all()
        copies = None if apart else np.bincount(positions)[positions]
        share = None if copies is None or copies.max() == 1 else 1 / copies
        recent = [weights_at(fold_rows, split.recent) for split in splits]
        first, last = splits[0].fold, splits[-1].fold
        unreported = plan.unreported(first.start, last.end) if first and last else (0.0, 0.0)
        bounds = np.append(0, np.cumsum(sizes))
        return cls(splits, rows, bounds, days, share, criteria, recent, unreported, plan.growth)

    def newest(self, count: int) -> "StageData":
        """That many of its last folds."""
        first = self.bounds[-count - 1]
        return replace(
            self,
            splits=self.splits[-count:],
            rows=self.rows[first:],
            bounds=self.bounds[-count - 1 :] - first,
            days=self.days and self.days[-count:],
            share=None if self.share is None else self.share[first:] * len(self.splits) / count,
            recent_weights=self.recent_weights[-count:],
        )

    @property
    def in_time(self) -> bool:
        return self.splits[0].fold is not None

    @property
    def folds(self) -> list[slice]:
        return [slice(*edges) for edges in pairwise(self.bounds.tolist())]

    @cached_property
    def label(self) -> Array:
        """0 also where the label is `unknown`."""
        return self.rows[LABEL].fill_null(0).to_numpy()

    @cached_property
    def unknown(self) -> Array | None:
        return self.rows[LABEL].is_null().to_numpy() if self.rows[LABEL].has_nulls() else None

    @cached_property
    def weight(self) -> Array | None:
        """For metrics that pool the folds and need every label."""
        weight = labelled_weight(self.rows)
        return weight if self.share is None else self.share * (1 if weight is None else weight)

    @cached_property
    def day_share(self) -> Array | None:
        """How much of each row's day its window covers; None if all are whole."""
        windows = [(split.fold.start, split.fold.end) for split in self.splits if split.fold]
        if all(edge == floor(edge, DAY) for window in windows for edge in window):
            return None
        day = self.rows[TIME].dt.truncate("1d").to_numpy()
        start, end = np.repeat(np.array(windows, "datetime64[us]"), np.diff(self.bounds), axis=0).T
        whole = np.timedelta64(1, "D")
        return (np.minimum(day + whole, end) - np.maximum(day, start)) / whole

    @cached_property
    def daily_volume(self) -> float:
        """How many cards, or transactions where there are none, the median day has for a queue to hold."""
        weight = labelled_weight(self.rows)
        slots = np.ones(self.rows.height) if weight is None else weight
        slots = slots if self.day_share is None else slots / self.day_share
        rows = self.rows.select(FOLD, CARD, day=pl.col(TIME).dt.date()).with_columns(slots=slots)
        entry = pl.col(CARD).is_null() | pl.col(CARD).is_first_distinct()
        days = rows.group_by(FOLD, "day").agg(pl.col("slots").filter(entry).sum())
        return float(np.median(days["slots"].to_numpy()))

    @cached_property
    def evaluators(self) -> list[RankingEvaluator]:
        shares = [None if self.day_share is None else self.day_share[fold] for fold in self.folds]
        return [
            RankingEvaluator(self.rows[fold], self.label[fold], daily=self.in_time, day_share=share)
            for fold, share in zip(self.folds, shares, strict=True)
        ]

    @cached_property
    def pooled(self) -> dict[str, Any]:
        """The keywords with which the metrics treat all folds as one period."""
        params, days = self.params(slice(None)), self.days and sum(self.days)
        if self.share is not None:
            params["weight"] = self.share * (1 if params["weight"] is None else params["weight"])
            days = days and days * float(self.share.mean())
        return params | {"days": days}

    @cached_property
    def cards(self) -> pl.Series | None:
        """Each row's card. Where folds repeat rows, each repeat has cards of its own."""
        card = self.rows[CARD]
        if card.null_count() == len(card):
            return None
        if self.share is None:
            return card
        return card.rank("dense").cast(pl.Int64) * len(self.splits) + self.rows[FOLD]

    def params(self, which: slice | Array) -> dict[str, Any]:
        """The weights, amounts and costs of some rows."""
        weight, money = self.rows[WEIGHT], self.criteria.money
        return {
            "weight": None if weight.has_nulls() else weight.to_numpy()[which],
            "amount": self._loss[which] if money else None,
            "alert_cost": self.criteria.alert_cost,
            "unknown": None if self.unknown is None else self.unknown[which],
        }

    @cached_property
    def amount(self) -> Array:
        return self.rows[AMOUNT].to_numpy()

    @cached_property
    def _loss(self) -> Array:
        costs = self.criteria.costs
        return costs.loss(self.amount) if costs.fraud_fee else self.amount

    @property
    def full_weight(self) -> Array:
        """Each row's part in the pooled folds, whether it is labelled or not."""
        return np.ones(self.rows.height) if self.pooled["weight"] is None else self.pooled["weight"]

    @cached_property
    def size(self) -> float:
        return float(self.full_weight.sum())

    def top(self, values: Array, share: float) -> float:
        """The threshold that about this share of all rows reach."""
        if not share:
            return np.inf
        lowest = min(max(1 - share + 0.5 / self.size, 0.0), 1.0)
        return float(np.quantile(values, lowest, weights=self.pooled["weight"], method="inverted_cdf"))

    def everywhere(self, threshold: float) -> list[float]:
        """One threshold for all folds."""
        return [threshold] * len(self.splits)

    def some(self, which: Array) -> dict[str, Any]:
        """The pooled keywords for some of the rows."""
        pooled = self.pooled.items()
        return {name: value[which] if isinstance(value, np.ndarray) else value for name, value in pooled}

    @cached_property
    def parts(self) -> Array:
        """Each row's part, for leaving one out at a time: windows, or stretches of the only one."""
        count, sizes = len(self.splits), np.diff(self.bounds)
        if count > 1 and self.share is None:
            return np.repeat((np.arange(count) * min(count, MOST_PARTS) // count).astype(np.int8), sizes)
        return np.concatenate([np.arange(size) * PARTS_OF_ONE_FOLD // size for size in sizes]).astype(np.int8)

    def per_row(self, thresholds: Thresholds) -> float | Array:
        """The thresholds as the metrics take them: one number if they are all the same."""
        if not isinstance(thresholds, np.ndarray):
            return thresholds[0] if len(set(thresholds)) == 1 else np.repeat(thresholds, np.diff(self.bounds))
        return _one_if_alike(thresholds)

    def point(
        self, priority: Priority, thresholds: Thresholds, *, by_card: bool = False, beta: float | None = None
    ) -> OperatingPoint:
        """The pooled metrics at these thresholds."""
        order = self.rows[ROW] if self.days is None else self.rows[TIME]
        cards: dict[str, Any] = {"card": self.cards, "time": order} if by_card else {}
        beta = beta or self.criteria.policy.beta
        return _point(self.label, priority, self.per_row(thresholds), beta=beta, **self.pooled, **cards)

    def point_of(
        self, which: Array, priority: Priority, threshold: float | Array, beta: float
    ) -> OperatingPoint:
        """The pooled metrics of some of the rows. `priority` is that of all."""
        cards, params = None if self.cards is None else self.cards.filter(which), self.some(which)
        return _point(self.label[which], priority[which], threshold, card=cards, beta=beta, **params)

    def points(self, priority: Priority, thresholds: Thresholds) -> list[dict[str, float]]:
        """Each fold's metrics at its thresholds."""
        points, beta = [], self.criteria.policy.beta
        for index, fold in enumerate(self.folds):
            at = _one_if_alike(thresholds[fold]) if isinstance(thresholds, np.ndarray) else thresholds[index]
            days, params = self.days[index] if self.days else None, self.params(fold)
            points.append(_point(self.label[fold], priority[fold], at, days=days, beta=beta, **params))
        return [point.as_dict() for point in points]

    def counter(self, **changes: Any) -> AlertCounter:
        """For the pooled metrics of sets of alerts."""
        changes |= {"beta": self.criteria.policy.beta, "declines": self.criteria.costs.decline is not None}
        return AlertCounter(self.label, **(self.pooled | changes))

    def table(self, priority: Priority, **which: Any) -> pl.DataFrame:
        """The pooled metrics at many thresholds."""
        which |= {"beta": self.criteria.policy.beta, "decline": priority.decline}
        return threshold_table(self.label, priority.value, **self.pooled, **which)

    def rankings(self, score: Array, priority: Priority) -> list[dict[str, float]]:
        """Each fold's threshold-free metrics."""
        folds = zip(self.evaluators, self.folds, strict=True)
        return [evaluator(score[fold], self.criteria.ks, priority.value[fold]) for evaluator, fold in folds]


Stages = dict[Stage, StageData]


def _point(label: Array, priority: Priority, threshold: float | Array, **params: Any) -> OperatingPoint:
    return at_threshold(label, priority.value, threshold, decline=priority.decline, **params)


def _one_if_alike(thresholds: Array) -> float | Array:
    return float(thresholds[0]) if len(thresholds) and (thresholds == thresholds[0]).all() else thresholds


def weights_at(fold_rows: pl.DataFrame, positions: Array) -> Array | None:
    """The weights of some rows; None where the file has none."""
    return None if fold_rows[WEIGHT].has_nulls() else fold_rows[WEIGHT].gather(positions).to_numpy()


def over_folds(folds: Sequence[dict[str, float]]) -> Metrics:
    """Each metric's values, with their mean and population spread over the folds where it is defined."""
    metrics = {}
    for name in dict.fromkeys(name for fold in folds for name in fold):
        values = np.array([fold.get(name, np.nan) for fold in folds], dtype=np.float64)
        defined = values[np.isfinite(values)]
        mean, spread = (defined.mean(), defined.std()) if len(defined) else (np.nan, np.nan)
        metrics[name] = MetricSummary(float(mean), float(spread), values.tolist())
    return metrics
