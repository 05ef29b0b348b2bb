"""The assessed rows of one stage, and the figures of any scores on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fraudfold.data.transactions import AMOUNT, CARD, LABEL, REPORTED, ROW, STAMP, TIME, WEIGHT
from fraudfold.durations import DAY
from fraudfold.engine.criteria import Criteria
from fraudfold.engine.ledger import DRAW
from fraudfold.metrics import ChosenPoint, OperatingPoint, Policy, at_threshold, best_threshold
from fraudfold.models.catalogue import Array
from fraudfold.validation import Split
from fraudfold.validation.scoring import Yardstick

FOLD = "ff:fold"
MOST_LEFT_OUT = 12


@dataclass(frozen=True, eq=False)
class StageRows:
    """The folds' assessed rows end to end, each with the label that the stage may use.

    Attributes:
        bounds: Fold i is rows bounds[i] to bounds[i + 1].
        days: For each fold, the days of traffic that its rows stand for; None without times.
        share: Each row's share of itself where folds assess the same rows; otherwise None.
    """

    splits: Sequence[Split]
    rows: pl.DataFrame
    bounds: Array
    days: list[float] | None
    share: Array | None
    criteria: Criteria

    @classmethod
    def gather(cls, ledger: pl.DataFrame, splits: Sequence[Split], criteria: Criteria) -> "StageRows":
        sizes = [len(split.assess) for split in splits]
        positions = np.concatenate([split.assess for split in splits])
        rows = ledger.drop(REPORTED, DRAW)[positions].with_columns(
            pl.Series(LABEL, np.concatenate([split.label for split in splits])),
            pl.Series(FOLD, np.repeat(np.arange(len(splits), dtype=np.int16), sizes)),
        )
        if rows.schema[STAMP] == rows.schema[TIME]:
            rows = rows.with_columns(pl.col(TIME).alias(STAMP))  # one buffer for both
        days = None
        if all(split.fold for split in splits):
            days = [(split.fold.end - split.fold.start) / DAY for split in splits if split.fold]
        elif not ledger[TIME].has_nulls():
            days = [ledger[TIME].dt.date().n_unique() * max(size, 1) / ledger.height for size in sizes]
        apart = (positions[1:] > positions[:-1]).all()
        copies = None if apart else np.bincount(positions)[positions]
        share = None if copies is None or copies.max() == 1 else 1 / copies
        return cls(splits, rows, np.append(0, np.cumsum(sizes)), days, share, criteria)

    @property
    def in_time(self) -> bool:
        return self.splits[0].fold is not None

    @property
    def folds(self) -> list[slice]:
        return [
            slice(int(start), int(end)) for start, end in zip(self.bounds[:-1], self.bounds[1:], strict=True)
        ]

    @cached_property
    def label(self) -> Array:
        return self.rows[LABEL].to_numpy()

    @cached_property
    def yardsticks(self) -> list[Yardstick]:
        return [Yardstick(self.rows[fold], self.label[fold], daily=self.in_time) for fold in self.folds]

    @cached_property
    def pooled(self) -> dict[str, Any]:
        """The keywords with which the metrics treat all folds as one period."""
        terms, days = self.terms(slice(None)), self.days and sum(self.days)
        if self.share is not None:
            terms["weight"] = self.share * (1 if terms["weight"] is None else terms["weight"])
            days = days and days * float(self.share.mean())
        return terms | {"days": days}

    @cached_property
    def cards(self) -> pl.Series | None:
        """Each row's card. Where folds repeat rows, each repeat has cards of its own."""
        card = self.rows[CARD]
        if card.null_count() == len(card):
            return None
        return (
            card
            if self.share is None
            else card.rank("dense").cast(pl.Int64) * len(self.splits) + self.rows[FOLD]
        )

    def terms(self, which: slice | Array) -> dict[str, Any]:
        """The weights, amounts and costs of some rows."""
        weight, money = self.rows[WEIGHT], self.criteria.money
        return {
            "weight": None if weight.has_nulls() else weight.to_numpy()[which],
            "amount": self._amount[which] if money else None,
            "alert_cost": self.criteria.alert_cost,
        }

    @cached_property
    def _amount(self) -> Array:
        return self.rows[AMOUNT].to_numpy()

    def some(self, which: Array) -> dict[str, Any]:
        """The pooled keywords for some of the rows."""
        return {
            name: value[which] if isinstance(value, np.ndarray) else value
            for name, value in self.pooled.items()
        }

    def tune(self, score: Array, policy: Policy) -> ChosenPoint:
        """The policy's threshold on all folds together."""
        return best_threshold(self.label, score, policy=policy, **self.pooled)

    def thresholds_left_out(self, score: Array, policy: Policy, tuned: float) -> list[float]:
        """For each window, the threshold that the other windows would have chosen."""
        if len(self.splits) == 1 or self.share is not None:
            return [tuned] * len(self.splits)
        thresholds = []
        for group in np.array_split(np.arange(len(self.splits)), min(len(self.splits), MOST_LEFT_OUT)):
            others = np.ones(len(score), dtype=np.bool_)
            others[self.bounds[group[0]] : self.bounds[group[-1] + 1]] = False
            threshold = tuned
            if self.label[others].any():
                days = self.days and sum(self.days) - sum(self.days[index] for index in group)
                terms: dict[str, Any] = self.some(others) | {"days": days}
                threshold = best_threshold(
                    self.label[others], score[others], policy=policy, **terms
                ).threshold
            thresholds += [threshold] * len(group)
        return thresholds

    def point(
        self, score: Array, thresholds: Sequence[float], *, by_card: bool = False, beta: float | None = None
    ) -> OperatingPoint:
        """The pooled figures with each fold at its threshold."""
        threshold = (
            thresholds[0] if len(set(thresholds)) == 1 else np.repeat(thresholds, np.diff(self.bounds))
        )
        order = self.rows[ROW] if self.days is None else self.rows[TIME]
        cards: dict[str, Any] = {"card": self.cards, "time": order} if by_card else {}
        return at_threshold(
            self.label, score, threshold, beta=beta or self.criteria.policy.beta, **self.pooled, **cards
        )

    def points(self, score: Array, thresholds: Sequence[float]) -> list[dict[str, float]]:
        """Each fold's figures at its threshold."""
        return [
            at_threshold(
                self.label[fold],
                score[fold],
                threshold,
                days=self.days[index] if self.days else None,
                beta=self.criteria.policy.beta,
                **self.terms(fold),
            ).as_dict()
            for index, (fold, threshold) in enumerate(zip(self.folds, thresholds, strict=True))
        ]

    def rankings(self, score: Array) -> list[dict[str, float]]:
        """Each fold's threshold-free figures."""
        return [
            measure(score[fold], self.criteria.ks)
            for measure, fold in zip(self.yardsticks, self.folds, strict=True)
        ]


def over_folds(folds: Sequence[dict[str, float]]) -> dict[str, dict[str, Any]]:
    """Each metric's values, with their mean and population spread over the folds where it is defined."""
    figures = {}
    for name in dict.fromkeys(name for fold in folds for name in fold):
        values = np.array([fold.get(name, np.nan) for fold in folds], dtype=np.float64)
        defined = values[np.isfinite(values)]
        mean, spread = (defined.mean(), defined.std()) if len(defined) else (np.nan, np.nan)
        figures[name] = {"mean": float(mean), "std": float(spread), "folds": values.tolist()}
    return figures
