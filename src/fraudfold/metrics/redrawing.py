"""Work out the metrics in every draw at once. Each result starts with the figure on the rows as they are."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from fraudfold.metrics.clusters import Resamples
from fraudfold.metrics.counting import Counts, Ranked, mean_defined
from fraudfold.metrics.curves import area_under_precision, area_under_roc, areas
from fraudfold.metrics.daily import Queue, rungs
from fraudfold.metrics.figures import Figures, Terms
from fraudfold.metrics.inputs import Flags, Floats, Ints, Rows

AREAS = ("roc_auc", "average_precision")
DAILY = ("card_precision", "card_recall", "precision")
_LEVELS = 128  # steps of the curve that move in a draw; the figure itself uses them all
_CELLS = 4_000_000  # frauds × draws followed at a time through the days


def redraw_alerts(rows: Rows, alert: Flags, resamples: Resamples, terms: Terms) -> Figures:
    """The figures of one set of alerts."""
    everything, frauds = np.arange(len(rows)), np.flatnonzero(rows.fraud)
    tn, fp, fn, tp = resamples.sums(everything, rows.weights(everything), 2 * rows.fraud + alert, 4)
    missed, caught = resamples.sums(frauds, rows.losses(frauds), alert[frauds].astype(np.intp), 2)
    return Figures(Counts(tp, fp, caught, tp + fn, fp + tn, caught + missed), terms)


class Window:
    """The rows of one fold, prepared once for all scores."""

    def __init__(
        self,
        which: Ints,
        rows: Rows,
        resamples: Resamples,
        suspect: Flags,
        day: Ints | None,
        card: Ints | None,
    ) -> None:
        self._which, self._suspect, self._day, self._card = which, suspect, day, card
        self._rows, self._resamples = rows.take(which), resamples.take(which)
        self._frauds = np.flatnonzero(self._rows.fraud)

    def redraw(self, score: Floats, metrics: Sequence[str]) -> dict[str, Floats]:
        """At least the named areas and daily figures."""
        score = score[self._which]
        values = self._areas(score, "roc_auc" in metrics) if set(metrics) & set(AREAS) else {}
        for metric in metrics:
            if metric not in values:
                kind, k = metric.split("@")
                if kind == "precision":
                    values[metric], _ = self._daily(*self._transactions, score, int(k))
                else:
                    both = self._daily(*self._cards, score, int(k))
                    values[f"card_precision@{k}"], values[f"card_recall@{k}"] = both
        return values

    def _areas(self, score: Floats, with_roc: bool) -> dict[str, Floats]:
        rows, frauds, resamples = self._rows, self._frauds, self._resamples
        if not len(frauds):
            return dict.fromkeys(AREAS, np.full(resamples.multiples.shape[1], np.nan))
        ranked = Ranked(rows, score)
        places = np.linspace(0, len(frauds) - 1, _LEVELS).round().astype(np.intp)
        levels = np.unique(ranked.fraud_scores[places])[::-1]
        step = rungs(levels, score[frauds]) // 2
        tp = np.cumsum(resamples.sums(frauds, rows.weights(frauds), step, len(levels)), axis=0)
        # Far down the ranking, genuine rows are so many that their count hardly varies: it is held fixed.
        floor = ranked.scores[-min(5 * len(frauds) + 2000, len(score))]
        top = np.flatnonzero((score >= floor) & ~rows.fraud)
        extra = resamples.sums(top, rows.weights(top), rungs(levels, score[top]), 2 * len(levels) + 1)
        extra = np.cumsum(extra - extra[:, :1], axis=0)
        counts = ranked.at(levels)
        fp = np.maximum(counts.fp[:, None] + extra[1::2], 0.0)
        steps = Counts(tp, fp, 0.0, tp[-1], counts.genuine + extra[-1], 0.0)
        coarse = {"average_precision": area_under_precision(steps)}
        if with_roc:
            above = ranked.at(levels, strict=True).fp[:, None] + extra[:-1:2]
            coarse["roc_auc"] = area_under_roc(steps, above)
        exact = areas(ranked)
        return {name: getattr(exact, name) + (values - values[0]) for name, values in coarse.items()}

    @cached_property
    def _transactions(self) -> tuple[Queue, Ints]:
        return self._queue(None)

    @cached_property
    def _cards(self) -> tuple[Queue, Ints]:
        assert self._card is not None
        return self._queue(self._card[self._which])

    def _queue(self, card: Ints | None) -> tuple[Queue, Ints]:
        """A queue, and the row whose cluster each entry shares: a fraud if it has one, else a suspect."""
        assert self._day is not None
        day = self._day[self._which]
        present = np.cumsum(np.bincount(day) > 0)
        queue = Queue(self._rows, present[day] - 1, int(present.max(initial=0)), card)
        standing = self._rows.fraud.astype(np.intp) + self._suspect[self._which]
        return queue, queue.per_entry(standing * len(day) + np.arange(len(day))) % max(len(day), 1)

    def _daily(self, queue: Queue, leaders: Ints, score: Floats, k: int) -> Floats:
        """Precision and recall at k, each the mean over days."""
        width, blocks = max(_CELLS // max(len(self._frauds), 1), 1), []
        for start in range(0, self._resamples.multiples.shape[1], width):
            copies = self._resamples.take(leaders, slice(start, start + width))
            slots = np.full(copies.multiples.shape[1], float(k))
            blocks.append([mean_defined(by_day) for by_day in queue.check(score, slots, copies)])
        return np.concatenate(blocks, axis=1)
