"""The formulas that turn counts into figures, for one threshold, all of them, or many draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fraudfold.errors import InputError
from fraudfold.metrics.checks import Floats, Rows, setting
from fraudfold.metrics.counting import Counts, Ranked, ratio
from fraudfold.metrics.registry import needing

_BLOCK = 16_384  # thresholds at a time, so that the intermediate arrays stay in the processor's cache


@dataclass(frozen=True)
class MetricParams:
    """What the formulas need besides counts."""

    amounts: bool = False
    days: float | None = None
    alert_cost: float | None = None
    beta: float = 1.0
    unknown: bool = False

    @classmethod
    def check(cls, rows: Rows, days: float | None, alert_cost: float | None, beta: float) -> "MetricParams":
        """Check what a user passed."""
        return cls(
            rows.amount is not None,
            None if days is None else setting(days, "days"),
            None if alert_cost is None else setting(alert_cost, "alert_cost", zero=True),
            setting(beta, "beta"),
            rows.unknown is not None,
        )

    @cached_property
    def names(self) -> list[str]:
        """The metrics that counts and these parameters allow."""
        given = {
            "amounts": self.amounts,
            "unknown": self.unknown,
            "days": self.days is not None,
            "alert_cost": self.alert_cost is not None,
        }
        return needing("threshold", [need for need in given if given[need]])


class ConfusionMetrics:
    """Each figure as an attribute, worked out when asked for and shaped like the counts."""

    def __init__(self, counts: Counts, terms: MetricParams) -> None:
        self._counts, self._terms = counts, terms
        self.tp, self.fp, self.value_caught = counts.tp, counts.fp, counts.caught
        self.unknown_alerts = counts.unknown

    @cached_property
    def fn(self) -> Any:
        return np.maximum(self._counts.frauds - self.tp, 0.0)

    @cached_property
    def tn(self) -> Any:
        return np.maximum(self._counts.genuine - self.fp, 0.0)

    @cached_property
    def _labelled_alerts(self) -> Any:
        return self.tp + self.fp

    @cached_property
    def alerts(self) -> Any:
        return self._labelled_alerts + self.unknown_alerts if self._terms.unknown else self._labelled_alerts

    @cached_property
    def precision(self) -> Any:
        return ratio(self.tp, self._labelled_alerts)

    @cached_property
    def recall(self) -> Any:
        return ratio(self.tp, self._counts.frauds)

    def _f_score(self, beta: float) -> Any:
        return ratio((1 + beta**2) * self.tp, beta**2 * self._counts.frauds + self._labelled_alerts)

    @cached_property
    def f1(self) -> Any:
        return self._f_score(1.0)

    @property
    def fbeta(self) -> Any:
        return self.f1 if self._terms.beta == 1 else self._f_score(self._terms.beta)

    @cached_property
    def fpr(self) -> Any:
        return ratio(self.fp, self._counts.genuine)

    @cached_property
    def specificity(self) -> Any:
        return 1 - self.fpr

    @property
    def balanced_error(self) -> Any:
        return (1 - self.recall + self.fpr) / 2

    @property
    def g_mean(self) -> Any:
        return np.sqrt(np.maximum(self.recall * self.specificity, 0.0))

    @property
    def mcc(self) -> Any:
        margins = self._labelled_alerts * (self.tn + self.fn) * (self._counts.frauds * self._counts.genuine)
        return ratio(self.tp * self.tn - self.fp * self.fn, np.sqrt(margins))

    @property
    def alerts_per_day(self) -> Any:
        return self.alerts / self._terms.days

    @property
    def value_recall(self) -> Any:
        return ratio(self.value_caught, self._counts.loss)

    @cached_property
    def value_missed(self) -> Any:
        return np.maximum(self._counts.loss - self.value_caught, 0.0)

    @cached_property
    def cost(self) -> Any:
        return self._terms.alert_cost * self._labelled_alerts + self.value_missed

    @property
    def savings(self) -> Any:
        alerting_on_all = self._terms.alert_cost * (self._counts.frauds + self._counts.genuine)
        return 1 - ratio(self.cost, np.minimum(self._counts.loss, alerting_on_all))


def check_thresholds(thresholds: Floats) -> Floats:
    """Refuse NaN, which would quietly alert on nothing. Infinity says so on purpose."""
    if blanks := np.count_nonzero(np.isnan(thresholds)):
        raise InputError(f"A threshold must be a number, but {blanks:,} of {thresholds.size:,} are NaN.")
    return thresholds


def tabulate(
    ranked: Ranked, terms: MetricParams, names: Sequence[str], thresholds: Floats | None
) -> pl.DataFrame:
    """The named figures at `thresholds`, or else at every distinct score."""
    everywhere = thresholds is None
    if thresholds is None:
        thresholds, rows, frauds = ranked.every()
    columns = {name: np.empty(len(thresholds)) for name in names}
    for start in range(0, len(thresholds), _BLOCK):
        block = slice(start, start + _BLOCK)
        cuts = thresholds[block]
        counts = ranked.top(rows[block], frauds[block], cuts) if everywhere else ranked.at(cuts)
        figures = ConfusionMetrics(counts, terms)
        for name, column in columns.items():
            column[block] = getattr(figures, name)
    return pl.DataFrame({"threshold": thresholds.copy(), **columns})
