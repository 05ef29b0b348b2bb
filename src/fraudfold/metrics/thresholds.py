"""The metrics at one threshold, and the table of them at all thresholds."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import polars as pl

from fraudfold.errors import InputError
from fraudfold.metrics.confusion import ConfusionMetrics, MetricParams, check_thresholds, tabulate
from fraudfold.metrics.counting import (
    SortedDeclines,
    SortedScores,
    count_alerts,
    decline_costs,
    ratio,
    run_starts,
)
from fraudfold.metrics.inputs import Column, Flags, Floats, Ints, Rows, finite, numbers, refuse
from fraudfold.metrics.keys import in_time_order, key_codes


@dataclass(frozen=True, kw_only=True)
class OperatingPoint:
    """What alerting at one threshold achieves.

    Counts are sums of row weights. A metric is None if its inputs were not given, and NaN if undefined.
    """

    threshold: float
    tp: float
    fp: float
    fn: float
    tn: float
    alerts: float
    precision: float
    recall: float
    f1: float
    fbeta: float
    fpr: float
    specificity: float
    balanced_error: float
    g_mean: float
    mcc: float
    unknown_alerts: float | None = None
    alerts_per_day: float | None = None
    reviews_per_day: float | None = None
    declines_per_day: float | None = None
    value_recall: float | None = None
    value_caught: float | None = None
    value_missed: float | None = None
    cost: float | None = None
    savings: float | None = None
    lost_per_month: float | None = None
    caught_per_month: float | None = None
    spent_per_month: float | None = None
    saved_per_month: float | None = None
    card_detection_rate: float | None = None
    false_cards_per_true: float | None = None
    value_recall_from_first_alert: float | None = None
    caught_at_first_fraud: float | None = None

    def as_dict(self) -> dict[str, float]:
        """The threshold and the metrics by name, without those whose inputs were not given."""
        values = {field.name: getattr(self, field.name) for field in fields(OperatingPoint)}
        return {name: value for name, value in values.items() if value is not None}


def at_threshold(
    y: Column,
    score: Column,
    threshold: float | Column,
    *,
    weight: Column = None,
    amount: Column = None,
    card: Column = None,
    time: Column = None,
    days: float | None = None,
    alert_cost: float | None = None,
    beta: float = 1.0,
    unknown: Column = None,
    decline: Column = None,
) -> OperatingPoint:
    """The metrics for alerting where score ≥ `threshold`, which is one number or one per row.

    `days`, the number of days the rows span, adds alerts per day. `amount` adds the value metrics, and with
    `alert_cost` also cost and savings. `card` adds the per-card metrics, for which row order stands for
    time unless `time` is given. `unknown` marks rows whose label is not known: their alerts count in `alerts`
    and `alerts_per_day`, and in no other metric. `decline` is blank, except for rows that are declined if
    they are below the threshold: there it is the cost of declining a genuine payment. A decline is an alert.

    >>> point = at_threshold([1, 1, 0], [0.2, 0.9, 0.1], 0.5, amount=[900, 100, 40])
    >>> point.recall, point.value_recall
    (0.5, 0.1)
    """
    rows = Rows.check(y, weight, amount, unknown)
    params = MetricParams.check(rows, days, alert_cost, beta, declines=decline is not None)
    reviewed = raise_alerts(rows, score, threshold)
    metrics = alert_metrics(rows, reviewed, params, card, time, check_decline(rows, decline))
    return OperatingPoint(threshold=np.nan if np.ndim(threshold) else float(threshold), **metrics)


def threshold_table(
    y: Column,
    score: Column,
    *,
    weight: Column = None,
    amount: Column = None,
    days: float | None = None,
    alert_cost: float | None = None,
    beta: float = 1.0,
    unknown: Column = None,
    decline: Column = None,
    points: int | None = None,
    thresholds: Column = None,
) -> pl.DataFrame:
    """The metrics of `at_threshold`, bar the per-card ones, at every distinct score, highest first.

    `points` keeps about that many rows, each exact, and densest where recall and precision move.
    `thresholds` gives exactly those, in the order given.
    """
    if points is not None and thresholds is not None:
        raise InputError("Give points or thresholds, not both.")
    rows = Rows.check(y, weight, amount, unknown)
    params = MetricParams.check(rows, days, alert_cost, beta, declines=decline is not None)
    scores, costs = finite(score, "score"), check_decline(rows, decline)
    ranked, declines = (
        SortedScores(rows, scores),
        None if costs is None else SortedDeclines(rows, scores, costs),
    )
    if thresholds is not None:
        thresholds = check_thresholds(numbers(thresholds, "thresholds"))
    thresholds = thresholds if points is None else ranked.spread(points)
    return tabulate(ranked, params, params.names, thresholds, declines)


class AlertCounter:
    """Rows checked once, for the metrics of many sets of alerts. The keywords are `at_threshold`'s."""

    def __init__(
        self, y: Column, *, weight: Column, amount: Column, unknown: Column, declines: bool, **params: Any
    ) -> None:
        self._rows = Rows.check(y, weight, amount, unknown)
        self._params = MetricParams.check(self._rows, declines=declines, **params)

    def __call__(self, alert: Flags, decline: Floats | None = None) -> dict[str, float]:
        return alert_metrics(self._rows, alert, self._params, decline=decline)


def check_decline(rows: Rows, decline: Column) -> Floats | None:
    if decline is None:
        return None
    costs = numbers(decline, "decline", rows.given)
    refuse((costs < 0) | np.isinf(costs), costs, "The costs in decline must be 0 or more, or blank")
    return costs


def raise_alerts(rows: Rows, score: Column, threshold: float | Column) -> Flags:
    """Which of the rows as given reach a user's threshold, which is one number or one per row."""
    cuts = numbers(np.atleast_1d(threshold), "threshold", rows.given if np.ndim(threshold) else None)
    return finite(score, "score", rows.given) >= check_thresholds(cuts)


def alert_metrics(
    rows: Rows,
    alert: Flags,
    params: MetricParams,
    card: Column = None,
    time: Column = None,
    decline: Floats | None = None,
) -> dict[str, float]:
    """Every metric that can be had for one set of alerts, and the declines among the other rows."""
    counts = count_alerts(rows, alert)
    if decline is not None:
        declined = ~alert & ~np.isnan(decline)
        _, costs = decline_costs(rows, declined, decline)
        counts, alert = counts.with_declines(count_alerts(rows, declined), costs.sum()), alert | declined
    metrics = ConfusionMetrics(counts, params)
    values = {name: metrics[name] for name in params.names}
    if card is not None:
        values |= _card_metrics(rows, rows.align(alert, "score"), key_codes(card, "card", rows), time)
    return {name: float(value) for name, value in values.items()}


def _by_card(rows: Rows, which: Ints, card: Ints) -> tuple[Ints, Ints, Ints, Floats]:
    """Some rows grouped by card, order kept within each; then each card's start, size and mean weight."""
    which = which[np.argsort(card[which], kind="stable")]
    starts = run_starts(card[which])
    sizes = np.diff(starts, append=len(which))
    return which, starts, sizes, np.add.reduceat(rows.weights(which), starts) / sizes


def _card_metrics(rows: Rows, alert: Flags, card: Ints, time: Column) -> dict[str, float]:
    in_order = in_time_order(np.flatnonzero(rows.fraud), time, rows)
    frauds, starts, sizes, weight = _by_card(rows, in_order, card)
    # Only an alert on a fraud detects a card: a false alarm weeks earlier would have stopped nothing.
    hit, place = alert[frauds], np.arange(len(frauds))
    first_alert = np.minimum.reduceat(np.where(hit, place, len(frauds)), starts)
    detected = weight[first_alert < len(frauds)].sum()
    alerts = np.flatnonzero(alert)
    *_, false_cards = _by_card(rows, alerts[~np.isin(card[alerts], card[frauds])], card)
    metrics = {
        "card_detection_rate": ratio(detected, weight.sum()),
        "false_cards_per_true": ratio(false_cards.sum(), detected),
        "caught_at_first_fraud": ratio(weight[hit[starts]].sum(), weight.sum()),
    }
    if rows.amount is not None:
        loss = rows.losses(frauds)
        stopped = loss[place >= np.repeat(first_alert, sizes)].sum()
        metrics["value_recall_from_first_alert"] = ratio(stopped, loss.sum())
    return metrics
