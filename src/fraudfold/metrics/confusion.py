"""The formulas that turn counts into metrics, for one threshold, all of them, or many draws."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fraudfold.errors import InputError
from fraudfold.metrics.counting import AlertCounts, SortedDeclines, SortedScores, ratio
from fraudfold.metrics.inputs import Floats, Rows, check_number
from fraudfold.metrics.registry import needing

DAYS_IN = {"day": 1, "week": 7, "month": 30}
_BLOCK = 16_384  # thresholds at a time, so that the intermediate arrays stay in the processor's cache


@dataclass(frozen=True)
class MetricParams:
    """What the formulas need besides counts."""

    amounts: bool = False
    days: float | None = None
    alert_cost: float | None = None
    beta: float = 1.0
    unknown: bool = False
    declines: bool = False

    @classmethod
    def check(
        cls, rows: Rows, days: float | None, alert_cost: float | None, beta: float, *, declines: bool = False
    ) -> "MetricParams":
        days = None if days is None else check_number(days, "days")
        alert_cost = None if alert_cost is None else check_number(alert_cost, "alert_cost", zero=True)
        return cls(
            rows.amount is not None,
            days,
            alert_cost,
            check_number(beta, "beta"),
            rows.unknown is not None,
            declines,
        )

    @cached_property
    def names(self) -> list[str]:
        """The metrics that counts and these parameters allow."""
        given = {
            "amounts": self.amounts,
            "unknown": self.unknown,
            "decline": self.declines,
            "days": self.days is not None,
            "alert_cost": self.alert_cost is not None,
        }
        return needing("threshold", [need for need in given if given[need]])


class ConfusionMetrics(dict[str, Any]):
    """Each metric by name, worked out when first asked for and shaped like the counts."""

    def __init__(self, counts: AlertCounts, params: MetricParams) -> None:
        self.update(tp=counts.tp, fp=counts.fp, value_caught=counts.caught, unknown_alerts=counts.unknown)
        self.counts, self.params = counts, params
        self.labelled_alerts, declined = counts.tp + counts.fp, counts.declined
        self.labelled_declines = declined.tp + declined.fp if declined else 0 * self.labelled_alerts

    def __missing__(self, name: str) -> Any:
        return self.setdefault(name, _FORMULAS[name](self, self.counts))


def _f_score(m: ConfusionMetrics, c: AlertCounts, beta: float) -> Any:
    return ratio((1 + beta**2) * c.tp, beta**2 * c.frauds + m.labelled_alerts)


def _mcc(m: ConfusionMetrics, c: AlertCounts) -> Any:
    margins = m.labelled_alerts * (m["tn"] + m["fn"]) * (c.frauds * c.genuine)
    return ratio(c.tp * m["tn"] - c.fp * m["fn"], np.sqrt(margins))


def _per_month(m: ConfusionMetrics, total: Any) -> Any:
    return total * DAYS_IN["month"] / m.params.days


def _savings(m: ConfusionMetrics, c: AlertCounts) -> Any:
    alerting_on_all = m.params.alert_cost * (c.frauds + c.genuine)
    return 1 - ratio(m["cost"], np.minimum(c.loss, alerting_on_all))


_FORMULAS: dict[str, Callable[[ConfusionMetrics, AlertCounts], Any]] = {
    "fn": lambda m, c: np.maximum(c.frauds - c.tp, 0.0),
    "tn": lambda m, c: np.maximum(c.genuine - c.fp, 0.0),
    "alerts": lambda m, c: m.labelled_alerts + c.unknown if m.params.unknown else m.labelled_alerts,
    "precision": lambda m, c: ratio(c.tp, m.labelled_alerts),
    "recall": lambda m, c: ratio(c.tp, c.frauds),
    "f1": lambda m, c: _f_score(m, c, 1.0),
    "fbeta": lambda m, c: m["f1"] if m.params.beta == 1 else _f_score(m, c, m.params.beta),
    "fpr": lambda m, c: ratio(c.fp, c.genuine),
    "specificity": lambda m, c: 1 - m["fpr"],
    "balanced_error": lambda m, c: (1 - m["recall"] + m["fpr"]) / 2,
    "g_mean": lambda m, c: np.sqrt(np.maximum(m["recall"] * m["specificity"], 0.0)),
    "mcc": _mcc,
    "alerts_per_day": lambda m, c: m["alerts"] / m.params.days,
    "declines": lambda m, c: m.labelled_declines + (c.declined.unknown if c.declined else 0.0),
    "declines_per_day": lambda m, c: m["declines"] / m.params.days,
    "reviews_per_day": lambda m, c: (m["alerts"] - m["declines"]) / m.params.days,
    "value_recall": lambda m, c: ratio(c.caught, c.loss),
    "value_missed": lambda m, c: np.maximum(c.loss - c.caught, 0.0),
    "spent": lambda m, c: m.params.alert_cost * (m.labelled_alerts - m.labelled_declines) + c.decline_cost,
    "cost": lambda m, c: m["spent"] + m["value_missed"],
    "savings": _savings,
    "lost_per_month": lambda m, c: _per_month(m, c.loss + 0 * c.caught),
    "caught_per_month": lambda m, c: _per_month(m, c.caught),
    "spent_per_month": lambda m, c: _per_month(m, m["spent"]),
    "saved_per_month": lambda m, c: _per_month(m, c.caught - m["spent"]),
}


def check_thresholds(thresholds: Floats) -> Floats:
    """Refuse NaN, which would quietly alert on nothing. Infinity says so on purpose."""
    if blanks := np.count_nonzero(np.isnan(thresholds)):
        raise InputError(f"A threshold must be a number, but {blanks:,} of {thresholds.size:,} are NaN.")
    return thresholds


def tabulate(
    ranked: SortedScores,
    params: MetricParams,
    names: Sequence[str],
    thresholds: Floats | None,
    declines: SortedDeclines | None = None,
) -> pl.DataFrame:
    """The named metrics at `thresholds`, or else at every distinct score."""
    everywhere = thresholds is None
    if thresholds is None:
        thresholds, rows, frauds = ranked.every()
    columns = {name: np.empty(len(thresholds)) for name in names}
    for start in range(0, len(thresholds), _BLOCK):
        block = slice(start, start + _BLOCK)
        cuts = thresholds[block]
        counts = ranked.top(rows[block], frauds[block], cuts) if everywhere else ranked.at(cuts)
        metrics = ConfusionMetrics(declines.added(counts, cuts) if declines else counts, params)
        for name, column in columns.items():
            column[block] = metrics[name]
    return pl.DataFrame({"threshold": thresholds.copy(), **columns})
