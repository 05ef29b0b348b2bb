"""Work out the metrics in every draw at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fraudfold.metrics.confusion import ConfusionMetrics, MetricParams
from fraudfold.metrics.counting import AlertCounts, SortedScores, decline_costs, mean_defined
from fraudfold.metrics.curves import area_under_precision, area_under_roc, areas
from fraudfold.metrics.inputs import Flags, Floats, Ints, Rows
from fraudfold.metrics.registry import AREAS, lookup
from fraudfold.metrics.top_k import DailyQueue, level_bins, per_whole_day
from fraudfold.metrics.uncertainty.clusters import BUCKETS, BootstrapWeights

_LEVELS = 128  # steps of the curve that move in a draw; the estimate itself uses them all
_CELLS = 4_000_000  # frauds × draws followed at a time through the days


@dataclass(frozen=True)
class Corrections:
    """What no resampling of the rows can show, with a value for the rows as they are and for each draw.

    Attributes:
        hidden: Frauds still to be reported, per known one.
        false_alerts: Where genuine rows were sampled, each stands for many, and a score may have missed
            them all by luck. This is the weight of half a row more, which is Jeffreys' prior for a count.
    """

    hidden: Floats
    false_alerts: Floats

    @classmethod
    def draw(cls, rows: Rows, unreported: tuple[float, float], draws: int, seed: int) -> "Corrections":
        random, (share, most) = np.random.default_rng([seed, 1]), unreported
        shares = np.clip(share + (most - share) / 1.96 * np.r_[0, random.normal(size=draws)], 0, 0.9)
        heavier = 0.0
        if rows.weight is not None and 0 < rows.fraud.sum() < len(rows):
            heavier = max(rows.weight[~rows.fraud].mean() - rows.weight[rows.fraud].mean(), 0.0)
        return cls(shares / (1 - shares), heavier * np.r_[0.5, random.gamma(0.5, size=draws)])

    def added(self, counts: AlertCounts) -> AlertCounts:
        matured = replace(counts, fp=counts.fp + self.false_alerts).matured(self.hidden)
        return replace(matured, fp=np.maximum(matured.fp, 0.0))


@dataclass(frozen=True)
class Resampled:
    """The rows, with all that their replicates need. `day` is empty unless a daily metric is wanted."""

    rows: Rows
    resamples: BootstrapWeights
    corrections: Corrections
    suspect: Flags
    day: Ints
    day_share: Floats | None
    card: Ints | None

    def counts(self, alert: Flags) -> AlertCounts:
        """Those of some alerts on the rows as given, in each draw."""
        (fp, tp, caught), (genuine, frauds, loss) = self._sums(self.rows.align(alert, "score")), self._totals
        unknown: Floats | float = 0.0
        if self.rows.unknown is not None:
            where, weight = self.rows.unknown
            hit = np.flatnonzero(alert[where])
            singly = BootstrapWeights(np.arange(len(where)) % BUCKETS, self.resamples.multiples)
            unknown = singly.total(hit, weight[hit])
        return AlertCounts(tp, fp, caught, frauds, genuine, loss, unknown)

    @cached_property
    def _totals(self) -> tuple[Floats, Floats, Floats]:
        return self._sums(np.ones(len(self.rows), dtype=np.bool_))

    def _sums(self, which: Flags) -> tuple[Floats, Floats, Floats]:
        """The weights of the genuine rows and of the frauds among some rows, and the frauds' losses."""
        rows, total = self.rows, self.resamples.total
        genuine, frauds = np.flatnonzero(which & ~rows.fraud), np.flatnonzero(which & rows.fraud)
        return (
            total(genuine, rows.weights(genuine)),
            total(frauds, rows.weights(frauds)),
            total(frauds, rows.losses(frauds)),
        )


def replicate_alerts(
    data: Resampled, alert: Flags, params: MetricParams, metrics: Sequence[str], decline: Floats | None = None
) -> dict[str, Floats]:
    """The metrics of one set of alerts on the rows as given: as they are, as expected, and in each draw."""
    counts, corrections = data.counts(alert), data.corrections
    if decline is not None:
        declined = ~alert & ~np.isnan(decline)
        cost = data.resamples.total(*decline_costs(data.rows, declined, decline))
        counts = counts.with_declines(data.counts(declined), cost)
    seen, expected = ConfusionMetrics(counts, params), ConfusionMetrics(corrections.added(counts), params)
    # No report changes the number of alerts.
    workload = ConfusionMetrics(replace(counts, fp=counts.fp + corrections.false_alerts), params)
    drawn = {name: (workload if lookup(name).kind == "count" else expected)[name] for name in metrics}
    return {name: np.r_[seen[name][0], values] for name, values in drawn.items()}


class FoldBootstrap:
    """The rows of one fold, prepared once for all scores."""

    def __init__(self, data: Resampled, which: Ints) -> None:
        self._data, self._which = data, which
        self._rows, self._resamples = data.rows.take(which), data.resamples.take(which)
        self._frauds = np.flatnonzero(self._rows.fraud)
        self._queues: dict[bool, tuple[DailyQueue, Ints]] = {}

    def replicate(self, score: Floats, queue: Floats, metrics: Sequence[str]) -> dict[str, Floats]:
        """At least the named areas and daily metrics: as they are, as expected, and in each draw."""
        score, queue = score[self._which], queue[self._which]
        values = self._areas(score, "roc_auc" in metrics) if set(metrics) & set(AREAS) else {}
        for metric in metrics:
            if metric not in values:
                k, by_card = metric.partition("@")[2], "cards" in lookup(metric).needs
                if by_card not in self._queues:
                    self._queues[by_card] = self._queue(self._data.card if by_card else None)
                precision, recall = self._daily(*self._queues[by_card], queue, int(k))
                both = {f"card_precision@{k}": precision, f"card_recall@{k}": recall}
                values |= both if by_card else {metric: precision}
        return values

    def _areas(self, score: Floats, with_roc: bool) -> dict[str, Floats]:
        rows, frauds, resamples = self._rows, self._frauds, self._resamples
        if not len(frauds):
            return dict.fromkeys(AREAS, np.full(resamples.multiples.shape[1] + 1, np.nan))
        ranked = SortedScores(rows, score)
        places = np.linspace(0, len(frauds) - 1, _LEVELS).round().astype(np.intp)
        levels = np.unique(ranked.fraud_scores[places])[::-1]
        step = level_bins(levels, score[frauds]) // 2
        tp = np.cumsum(resamples.sums(frauds, rows.weights(frauds), step, len(levels)), axis=0)
        # Far down the ranking, genuine rows are so many that their count hardly varies: it is held fixed.
        floor = ranked.scores[-min(5 * len(frauds) + 2000, len(score))]
        top = np.flatnonzero((score >= floor) & ~rows.fraud)
        extra = resamples.sums(top, rows.weights(top), level_bins(levels, score[top]), 2 * len(levels) + 1)
        extra = np.cumsum(extra - extra[:, :1], axis=0)
        counts = ranked.at(levels)
        fp = np.maximum(counts.fp[:, None] + extra[1::2], 0.0)
        steps = AlertCounts(tp, fp, 0.0, tp[-1], counts.genuine + extra[-1], 0.0)
        exact, hidden = areas(ranked), self._data.corrections.hidden
        matured = steps.matured(hidden)
        seen, drawn = area_under_precision(steps), area_under_precision(matured)
        drawn *= exact.average_precision / seen[0]
        # Each fraud counts itself among the hits, which flatters a window that has few. The draws flatter
        # the rows as much again, and so tell by how much.
        drawn[0] *= min(seen[0] / np.nanmean(seen), 1.0)
        values = {"average_precision": np.r_[exact.average_precision, drawn]}
        if with_roc:
            above = ranked.at(levels, strict=True).fp[:, None] + extra[:-1:2]
            drawn = area_under_roc(matured, above - (steps.fp - matured.fp))
            values["roc_auc"] = exact.roc_auc + np.r_[0, drawn - area_under_roc(steps, above)[0]]
        return values

    def _queue(self, card: Ints | None) -> tuple[DailyQueue, Ints]:
        """A queue, and the row whose cluster each entry shares: a fraud if it has one, else a suspect."""
        data, which = self._data, self._which
        day, card = data.day[which], None if card is None else card[which]
        rows = per_whole_day(self._rows, None if data.day_share is None else data.day_share[which])
        present = np.cumsum(np.bincount(day) > 0)
        queue = DailyQueue(rows, present[day] - 1, int(present.max(initial=0)), card)
        priority = rows.fraud.astype(np.intp) + data.suspect[which]
        return queue, queue.per_entry(priority * len(day) + np.arange(len(day))) % max(len(day), 1)

    def _daily(self, queue: DailyQueue, leaders: Ints, score: Floats, k: int) -> tuple[Floats, Floats]:
        """Precision and recall at k, each the mean over days."""
        width, blocks = max(_CELLS // max(len(self._frauds), 1), 1), []
        for start in range(0, self._resamples.multiples.shape[1], width):
            copies = self._resamples.take(leaders, slice(start, start + width))
            slots = np.full(copies.multiples.shape[1], float(k))
            blocks.append([mean_defined(by_day) for by_day in queue.precision_recall(score, slots, copies)])
        precision, recall = np.concatenate(blocks, axis=1)
        matured = np.minimum(precision * (1 + self._data.corrections.hidden), 1.0)
        return np.r_[precision[0], matured], np.r_[recall[0], recall]
