"""What a team that can check k cards or transactions a day would find."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fraudfold.errors import InputError
from fraudfold.metrics.counting import mean_defined, ratio, run_starts
from fraudfold.metrics.inputs import Column, Floats, Ints, Rows, refuse, whole
from fraudfold.metrics.keys import day_codes, key_codes

_NOISE = 1e-12  # a share of a slot this close to 0 or 1 is rounding, and must not leave a card half caught


class Copies:
    """How many times each entry of a queue is present, with a column per version of the data: here, once."""

    def of(self, entries: Ints) -> Floats:
        """One row of multiples per entry."""
        return np.ones((len(entries), 1))

    def sums(self, entries: Ints, mass: Floats, group: Ints, groups: int) -> Floats:
        """One row per group: the total of its entries' masses times their multiples."""
        return np.bincount(group, mass, groups).astype(np.float64)[:, None]


class DailyQueue:
    """The entries that compete for each day's slots: transactions, or with `card` each card's day."""

    def __init__(self, rows: Rows, day: Ints, days: int, card: Ints | None = None) -> None:
        key = day if card is None else day * (card.max(initial=0) + 1) + card
        self._order = None if (key[1:] >= key[:-1]).all() else np.argsort(key)
        self._starts = None if card is None else run_starts(key if self._order is None else key[self._order])
        self._fraud = self.per_entry(rows.fraud, np.logical_or)
        self._mass = self._masses(rows)
        entry_day = self.per_entry(day)
        self._bounds = np.searchsorted(entry_day, np.arange(days + 1))
        # Entries are followed one by one only from their card's first fraud. The rest just fill slots.
        self._owner = owner = np.arange(len(entry_day)) if card is None else self.per_entry(card)
        self._owners, first = np.unique(owner[self._fraud], return_index=True)
        since = np.full(owner.max(initial=0) + 1, days)
        since[self._owners] = entry_day[self._fraud][first]
        self._followed = entry_day >= since[owner]

    def per_entry(self, values: Column, combine: np.ufunc = np.maximum) -> Column:
        """Values per row, combined into one per entry."""
        ordered = values if self._order is None else values[self._order]
        return ordered if self._starts is None else combine.reduceat(ordered, self._starts)

    def _masses(self, rows: Rows) -> Floats:
        """The slots an entry fills: the mean weight of its frauds, or of all its rows if it has none."""
        if rows.weight is None:
            return np.ones(len(self._fraud))
        of_frauds, of_all = (
            ratio(self.per_entry(rows.weight * counted, np.add), self.per_entry(counted, np.add))
            for counted in (rows.fraud.astype(np.float64), np.ones(len(rows)))
        )
        return np.where(self._fraud, of_frauds, of_all)

    def precision_recall(
        self, score: Floats, slots: Floats, copies: Copies | None = None
    ) -> tuple[Floats, Floats]:
        """Precision and recall, with a row per day and a column for each number of `slots`."""
        copies = copies or Copies()
        score = self.per_entry(score)
        uncaught = np.ones((len(self._owners), len(slots)))
        hits, present = np.zeros((2, len(self._bounds) - 1, len(slots)))
        for day, (start, end) in enumerate(zip(self._bounds[:-1], self._bounds[1:], strict=True)):
            if not self._fraud[start:end].any():
                continue
            followed = start + np.flatnonzero(self._followed[start:end])
            rest, floor = self._shortlist(score, start + np.flatnonzero(~self._followed[start:end]), slots)
            followed = followed[self._fraud[followed] | (score[followed] >= floor)]
            followed = followed[np.argsort(-score[followed], kind="stable")]
            owner, fraud = np.searchsorted(self._owners, self._owner[followed]), self._fraud[followed]
            mass = uncaught[owner] * self._mass[followed, None] * copies.of(followed)

            starts = run_starts(score[followed])
            levels = score[followed[starts]]
            filled = copies.sums(rest, self._mass[rest], level_bins(levels, score[rest]), 2 * len(levels) + 1)
            tied = np.add.reduceat(mass, starts) + filled[1::2]
            left = slots - (np.cumsum(tied + filled[:-1:2], axis=0) - tied)
            share = np.clip(left, 0.0, tied) / np.maximum(tied, np.finfo(float).tiny)
            share[share > 1 - _NOISE] = 1.0
            share[(left < _NOISE) | (levels < floor)[:, None]] = 0.0
            share = np.repeat(share, np.diff(starts, append=len(followed)), axis=0)[fraud]

            hits[day], present[day] = (mass[fraud] * share).sum(axis=0), mass[fraud].sum(axis=0)
            uncaught[owner[fraud]] *= 1 - share
        return hits / slots, ratio(hits, present)

    def _shortlist(self, score: Floats, entries: Ints, slots: Floats) -> tuple[Ints, float]:
        """Enough of the best `entries` to fill the slots, even when resampled, and their lowest score."""
        enough = 2 * slots.max() / self._mass[entries].min(initial=np.inf) + 50
        if enough >= len(entries):
            return entries, -np.inf
        scores = score[entries]
        floor = np.sort(scores)[-int(enough)]
        return entries[scores >= floor], floor


def level_bins(levels: Floats, score: Floats) -> Ints:
    """Where scores stand among descending `levels`: 2i just above level i, 2i + 1 tied with it."""
    rising = levels[::-1]
    return 2 * len(levels) - np.searchsorted(rising, score, "left") - np.searchsorted(rising, score, "right")


def per_whole_day(rows: Rows, day_share: Floats | None) -> Rows:
    """Part of a day gets that part of its slots, which is to say that each of its rows fills more of them."""
    return rows if day_share is None else replace(rows, weight=rows.weights(np.arange(len(rows))) / day_share)


def check_day_share(day_share: Column, rows: Rows) -> Floats | None:
    """A user's share of each row's day that the rows cover."""
    if day_share is None:
        return None
    share = rows.scores(day_share, "day_share")
    refuse((share <= 0) | (share > 1), share, "Values of day_share must be above 0 and at most 1")
    return share


def check_ks(ks: Iterable[int]) -> tuple[int, ...]:
    """The numbers of daily slots, checked, each once."""
    return tuple(dict.fromkeys(whole(k, "k") for k in ks))


class Days:
    """Rows grouped by day and card once, to assess many scores on them.

    `day` holds integers, dates, datetimes (cut to the day) or text. Text that is not an ISO date is taken in
    order of first appearance. A row with a blank `card` is a card of its own. A row of `weight` w fills w
    slots; a card fills the mean weight of its frauds that day, or of its rows if it has no fraud. Where the
    rows cover only part of a day, `day_share` gives that part for each, and the day has that part of k slots.
    """

    def __init__(
        self, y: Column, *, day: Column, card: Column = None, weight: Column = None, day_share: Column = None
    ) -> None:
        rows = Rows.check(y, weight)
        self._rows = rows = per_whole_day(rows, check_day_share(day_share, rows))
        codes, self._days = day_codes(day, rows)
        self._transactions = DailyQueue(rows, codes, len(self._days))
        cards = None if card is None else key_codes(card, "card", rows)
        self._cards = None if cards is None else DailyQueue(rows, codes, len(self._days), cards)

    def top(self, score: Column, ks: Sequence[int]) -> pl.DataFrame:
        """One row per `k` and `day`: `precision` and, with cards, `card_precision` and `card_recall`.

        Card recall is NaN on a day with no fraudulent card left to catch.
        """
        ks = check_ks(ks)
        if not ks:
            raise InputError("ks is empty. Give at least one number of daily checks, as in [100].")
        scores, slots = self._rows.scores(score), np.array(ks, dtype=np.float64)
        metrics = {"precision": self._transactions.precision_recall(scores, slots)[0]}
        if self._cards is not None:
            metrics["card_precision"], metrics["card_recall"] = self._cards.precision_recall(scores, slots)
        days = self._days.gather(np.tile(np.arange(len(self._days)), len(ks)))
        columns = {name: values.T.ravel() for name, values in metrics.items()}
        return pl.DataFrame({"k": np.repeat(ks, len(self._days)), "day": days, **columns})


def _overall(name: str, y: Column, score: Column, card: Column, day: Column, k: int, weight: Column) -> float:
    if card is None and name != "precision":
        raise InputError(f"{name} needs cards. Give card=, or use precision_at_k for transactions.")
    return float(mean_defined(Days(y, day=day, card=card, weight=weight).top(score, [k])[name].to_numpy()))


def card_precision(
    y: Column, score: Column, *, card: Column, day: Column, k: int = 100, weight: Column = None
) -> float:
    """The share of each day's `k` most suspect cards that are fraudulent, averaged over days.

    A card has its highest score of the day. Once caught it is left out of later days. Tied cards share the
    last slots, so neither names nor row order matter. `Days` describes the arguments.

    >>> card_precision([1, 0, 0, 0], [0.5] * 4, card=list("abcd"), day=[1] * 4, k=1)
    0.25
    """
    return _overall("card_precision", y, score, card, day, k, weight)


def card_recall(
    y: Column, score: Column, *, card: Column, day: Column, k: int = 100, weight: Column = None
) -> float:
    """The share of a day's uncaught fraudulent cards that are in its top `k`, averaged over days with any."""
    return _overall("card_recall", y, score, card, day, k, weight)


def precision_at_k(y: Column, score: Column, *, day: Column, k: int = 100, weight: Column = None) -> float:
    """The share of each day's `k` most suspect transactions that are frauds, averaged over days."""
    return _overall("precision", y, score, None, day, k, weight)
