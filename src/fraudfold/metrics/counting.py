"""The tie-aware counting kernel under every curve and threshold metric."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fraudfold.metrics.inputs import Flags, Floats, Ints, Rows, whole


@dataclass(frozen=True)
class AlertCounts:
    """What is alerted, and what there is in all. Numbers, or arrays that broadcast together.

    `unknown` counts the alerts on rows whose label is unknown, which are in none of the others.
    `declined` are those of the alerts that are declines, and `decline_cost` is what the genuine ones cost.
    """

    tp: Any
    fp: Any
    caught: Any
    frauds: Any
    genuine: Any
    loss: Any
    unknown: Any = 0.0
    declined: "AlertCounts | None" = None
    decline_cost: Any = 0.0

    def with_declines(self, declined: "AlertCounts", cost: Any) -> "AlertCounts":
        """These reviews, and those declines."""
        both = {n: getattr(self, n) + getattr(declined, n) for n in ("tp", "fp", "caught", "unknown")}
        return replace(self, **both, declined=declined, decline_cost=cost)

    def matured(self, hidden: Any) -> "AlertCounts":
        """The counts once `hidden` more frauds per known one are reported, and scored as the known are.

        By chance that can leave fewer than no false alerts, which only a sum over many levels can absorb.
        """
        grown = 1 + hidden
        tp, caught, frauds, loss = (each * grown for each in (self.tp, self.caught, self.frauds, self.loss))
        fp = self.fp - self.tp * hidden
        genuine = np.maximum(self.genuine - self.frauds * hidden, 0.0)
        counts = AlertCounts(tp, fp, caught, frauds, genuine, loss, self.unknown)
        if self.declined is None:
            return counts
        declined = self.declined.matured(hidden)
        still_genuine = np.nan_to_num(ratio(np.maximum(declined.fp, 0.0), self.declined.fp))
        return replace(counts, declined=declined, decline_cost=self.decline_cost * still_genuine)


def ratio(top: Any, bottom: Any) -> Any:
    """`top / bottom`, and NaN without a warning where there is nothing to divide by."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        quotient = np.divide(top, bottom)
    return quotient if np.all(bottom) else np.where(np.equal(bottom, 0), np.nan, quotient)


def mean_defined(values: Floats) -> Any:
    """The mean along the first axis of the values that are not NaN; NaN if none is."""
    return ratio(np.nansum(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0))


def run_starts(ordered: Floats | Ints) -> Ints:
    """Where each run of equal values begins."""
    first = np.ones(len(ordered), dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=first[1:])
    return np.flatnonzero(first)


def count_alerts(rows: Rows, alert: Flags) -> AlertCounts:
    """The counts for one set of alerts on the rows as given, which needs no sort."""
    unknown = 0.0 if rows.unknown is None else rows.unknown[1] @ alert[rows.unknown[0]]
    alert = rows.align(alert, "score")
    frauds = np.flatnonzero(rows.fraud)
    weight, loss, hit = rows.weights(frauds), rows.losses(frauds), alert[frauds]
    genuine = ~rows.fraud
    tp, fp = weight[hit].sum(), rows.total(alert & genuine)
    return AlertCounts(tp, fp, loss[hit].sum(), weight.sum(), rows.total(genuine), loss.sum(), unknown)


def decline_costs(rows: Rows, declined: Flags, cost: Floats) -> tuple[Ints, Floats]:
    """The places of the genuine rows among those declined, and what each costs, weighted."""
    genuine = np.flatnonzero(rows.align(declined, "decline") & ~rows.fraud)
    return genuine, rows.align(cost, "decline")[genuine] * rows.weights(genuine)


def _running(values: Floats) -> Floats:
    """Entry i is the sum of the last i values."""
    sums = np.zeros(len(values) + 1)
    np.cumsum(values[::-1], out=sums[1:])
    return sums


def _reaching(ordered: Floats, thresholds: Floats, strict: bool) -> Ints:
    return len(ordered) - np.searchsorted(ordered, thresholds, "right" if strict else "left")


class SortedScores:
    """Rows sorted by score once, from which the counts at any threshold are looked up.

    Only the frauds, which are few, carry their weights and amounts through the sort. The rest are sorted as
    bare values, several times as fast as an argsort, unless their weights differ among themselves.
    """

    def __init__(self, rows: Rows, score: Floats) -> None:
        """`score` is finite, and has a value for each of the rows as given."""
        given, score, self._unknown = score, rows.align(score, "score"), None
        if rows.unknown is not None:
            where, weight = rows.unknown
            order = np.argsort(given[where])
            self._unknown = given[where][order], _running(weight[order])
        frauds = np.flatnonzero(rows.fraud)
        frauds = frauds[np.argsort(score[frauds])]
        self.fraud_scores = score[frauds]
        self._tp = _running(rows.weights(frauds))
        self._caught = _running(rows.losses(frauds))
        self._each = 1.0
        self._fp: Floats | None = None
        if rows.weight is not None and len(frauds) < len(rows):
            self._each = float(rows.weight[rows.fraud.argmin()])
            if not ((rows.weight == self._each) | rows.fraud).all():
                order = np.argsort(score)
                self.scores = score[order]
                self._fp = _running(np.where(rows.fraud, 0.0, rows.weight)[order])
                return
        self.scores = np.sort(score)

    def at(self, thresholds: Floats, *, strict: bool = False) -> AlertCounts:
        """The counts of score ≥ threshold, or with `strict` of score > threshold."""
        rows, frauds = (_reaching(each, thresholds, strict) for each in (self.scores, self.fraud_scores))
        return self.top(rows, frauds, thresholds, strict=strict)

    def top(self, rows: Ints, frauds: Ints, thresholds: Floats, *, strict: bool = False) -> AlertCounts:
        """The counts at `thresholds`, given that `rows` labelled rows reach each, `frauds` of them frauds."""
        unknown = self._unknown[1][_reaching(self._unknown[0], thresholds, strict)] if self._unknown else 0.0
        if self._fp is None:
            fp = (rows - frauds) * self._each
            genuine = (len(self.scores) - len(self.fraud_scores)) * self._each
        else:
            fp, genuine = self._fp[rows], self._fp[-1]
        tp, caught = self._tp, self._caught
        return AlertCounts(tp[frauds], fp, caught[frauds], tp[-1], genuine, caught[-1], unknown)

    def steps(self) -> Floats:
        """The distinct scores of frauds, highest first: the only thresholds at which recall rises."""
        return self.fraud_scores[run_starts(self.fraud_scores)][::-1]

    def every(self) -> tuple[Floats, Ints, Ints]:
        """Each distinct score, highest first, with the numbers of rows and frauds at or above it."""
        starts = run_starts(self.scores)
        distinct = self.scores if len(starts) == len(self.scores) else self.scores[starts]
        # Looking the few frauds up among the thresholds is far quicker than the reverse.
        places = np.searchsorted(distinct, self.fraud_scores)[::-1]
        lengths = np.diff(len(distinct) - 1 - places, prepend=0, append=len(distinct))
        frauds = np.repeat(np.arange(len(lengths)), lengths)
        return distinct[::-1], np.subtract(len(self.scores), starts, out=starts)[::-1], frauds

    def spread(self, points: int) -> Floats:
        """At most `points` distinct scores, highest first, evenly spaced along the curves."""
        points = whole(points, "points", least=2)
        size = len(self.scores)
        if np.count_nonzero(self.scores[1:] != self.scores[:-1]) < points:
            return self.every()[0]
        # The curves turn at each fraud and just above it, and run smoothly in between.
        turns = np.searchsorted(self.scores, self.steps())
        above = np.minimum(np.searchsorted(self.scores, self.steps(), "right"), size - 1)
        ranks = np.concatenate([np.geomspace(1, size, 4 * points), np.linspace(1, size, 4 * points)])
        places = np.concatenate([turns, above, size - ranks.round().astype(np.intp)])
        pool = np.unique(self.scores[places])[::-1]
        if len(pool) <= points:
            return pool
        counts = self.at(pool)
        axes = (counts.tp, counts.frauds), (counts.fp, counts.genuine), (counts.tp, counts.tp + counts.fp)
        moves = sum(np.abs(np.diff(np.nan_to_num(ratio(*axis)))) for axis in axes)
        # A jump, as at a large tie, would otherwise use up points that have nowhere to go.
        for _ in range(8):
            moves = np.minimum(moves, np.sum(moves) / (points - 1))
        path = np.concatenate([[0.0], np.cumsum(moves)])
        chosen = np.searchsorted(path, np.linspace(0, path[-1], points)[:-1])
        return pool[np.union1d(chosen, [len(pool) - 1])]


class SortedDeclines:
    """The rows with a `cost`, which are declined at any threshold that they do not reach."""

    def __init__(self, rows: Rows, score: Floats, cost: Floats) -> None:
        declinable = ~np.isnan(cost)
        self._turned = SortedScores(rows, np.where(declinable, -score, -np.inf))
        genuine, costs = decline_costs(rows, declinable, cost)
        turned = -rows.align(score, "score")[genuine]
        order = np.argsort(turned)
        self._genuine, self._cost = turned[order], _running(costs[order])

    def added(self, reviews: AlertCounts, thresholds: Floats) -> AlertCounts:
        cost = self._cost[_reaching(self._genuine, -thresholds, strict=True)]
        return reviews.with_declines(self._turned.at(-thresholds, strict=True), cost)
