"""Look-ups in a key's past for many rows at once, by passes over all its values' payments and reports."""

from collections.abc import Iterator, Sequence
from functools import cached_property, reduce

import numpy as np
import polars as pl

from fraudfold.columns import AMOUNT, LABEL, REPORTED, TIME, Array
from fraudfold.features import kernels
from fraudfold.features.lookups import LONG_AGO, LONGEST_RUN, Summary, Total, Windows, mean_of, over_usual

_NEVER = np.iinfo(np.int64).max
_NO_VALUES = np.empty(0)


def _codes(column: pl.Series) -> Array:
    """Small integers, equal where the values are; 0 for a blank."""
    if column.dtype.is_integer() and column.null_count() < len(column):
        low, high = column.min(), column.max()
        assert isinstance(low, int) and isinstance(high, int)
        if high - low < min(len(column), 2**20) and high < 2**63:
            values = (column.fill_null(low) if column.has_nulls() else column).to_numpy()
            keys = np.empty(len(column), np.int32)
            np.subtract(values, low, out=keys, dtype=np.int64, casting="unsafe")
            keys += 1
            return keys * column.is_not_null().to_numpy() if column.has_nulls() else keys
    named = column.rename("value").to_frame()
    numbered = named.drop_nulls().unique().with_row_index("key", offset=1)
    joined = named.join(numbered, on="value", how="left", maintain_order="left")
    return joined["key"].fill_null(0).cast(pl.Int32).to_numpy(writable=True)


def _paired(first: Array, second: Array) -> Array:
    """Codes for the pairs of two codes; 0 where either is."""
    return _codes(pl.Series(first.astype(np.int64) << 32 | second)) * ((first > 0) & (second > 0))


def ties_by(time: Array, value: Array) -> Array:
    """The positions of rows in time order, with those at one instant in order of their values."""
    order, same = np.arange(len(time)), time[1:] == time[:-1]
    if not same.any():
        return order
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    ties = pl.DataFrame({"time": time[tied], "value": value[tied]})
    order[tied] = tied[ties.select(pl.arg_sort_by("time", "value")).to_series().to_numpy()]
    return order


def _time_of(times: Array, event: Array) -> Array:
    """The events' times, where −1 is none."""
    return np.append(times, LONG_AGO)[event]


class KeyEvents:
    """`Lookups` for the `wanted` ones of rows in time order.

    The key may have several columns, and is blank where any of them is.
    """

    def __init__(
        self, rows: pl.DataFrame, key: Sequence[str], wanted: Array | None, ties_by_id: bool
    ) -> None:
        self._rows, self._ties_by_id = rows, ties_by_id
        self._time = rows[TIME].to_physical().to_numpy(writable=True)
        self._key = reduce(_paired, (_codes(rows[name]) for name in key))
        self._keys = int(self._key.max(initial=0)) + 1
        self._wanted = slice(None) if wanted is None else wanted
        self.at, self._asked = self._time[self._wanted], self._key[self._wanted]
        self._counts: dict[tuple[Windows, int], Array] = {}
        self._pairs: dict[str, Array] = {}
        self._ratios: dict[int, Array] = {}
        self._last_mature: dict[int, Array] = {}

    def number(self, column: str) -> Array:
        return (self._amount if column == AMOUNT else self._numbers(column))[self._wanted]

    def blank(self, column: str) -> Array:
        return self._rows[column].is_null().to_numpy()[self._wanted]

    def totals(self, what: Total, windows: Windows, lag: int = 0) -> tuple[Array, Array]:
        if what == "count" and (windows, lag) in self._counts:
            return self._counts[windows, lag], _NO_VALUES
        counts, sums = self._slide(what, self.at, self._asked, [lag or 1, *(lag + each for each in windows)])
        if what == "count" or (what == "amount" and not self._rows[AMOUNT].has_nulls()):
            self._counts[windows, lag] = counts
        return counts, sums

    def previous(self) -> Array:
        return _time_of(self._time, self._previous)

    def first(self, window: int) -> Array:
        # With time reversed, the last event by the window's far edge is the first one inside it.
        time, key, asked = -self._time[::-1], self._key[::-1].copy(), self._asked[::-1].copy()
        first = kernels.latest(time, key, (window - self.at - 1)[::-1].copy(), asked, self._keys)
        return np.minimum(-_time_of(time, first)[::-1], self.at)

    def last_alike(self, column: str) -> Array:
        pair = self._pair(column)
        last = kernels.latest(self._time, pair, self.at - 1, pair[self._wanted], len(pair) + 1)
        return _time_of(self._time, last)

    def levels(self, column: str, window: int) -> Array:
        arrays = self._time, self._key, self._pair(column), self.at, self._asked
        return kernels.distinct(*arrays, self._keys, window)

    def summaries(self, column: str, windows: Windows, *, of_ones: bool = False) -> Iterator[Summary]:
        """Rounding depends on the order of a sum, so the values fix it."""
        value = (
            np.where(self._rows[column].is_null().to_numpy(), np.nan, 1.0)
            if of_ones
            else self._numbers(column)
        )
        order = ties_by(self._time, value)
        place = np.empty_like(order)
        place[order] = np.arange(len(order))
        arrays = self._time, self._key[order], value[order], place[self._wanted]
        return (Summary(*kernels.summary(*arrays, self._keys, window).T) for window in windows)

    def peak(self, window: int, baseline: int) -> Array:
        if baseline not in self._ratios:
            usual = mean_of(*self._slide("size", self._time, self._key, [1, baseline]))[0]
            self._ratios[baseline] = over_usual(np.abs(self._amount), usual)
        arrays = self._time, self._key, self._ratios[baseline], self.at, self._previous
        return kernels.peak(*arrays, self._keys, window)

    def known_frauds(self, windows: Windows, lag: int) -> list[Array]:
        time, key, reported = self._frauds
        enter = np.maximum(reported, time + lag)

        def passed(moment: Array) -> Array:
            order = np.argsort(moment, kind="stable")
            arrays = moment[order], key[order], _NO_VALUES, self.at, self._asked
            return kernels.slide(*arrays, self._keys, np.array([0, -LONG_AGO]))[0][0]

        entered = passed(enter)
        return [entered - passed(np.maximum(enter, time + lag + window)) for window in windows]

    def last_fraud(self) -> tuple[Array, Array]:
        size = np.nan_to_num(np.abs(self._amount[self._fraud_rows]))
        return _time_of(self._frauds[0], self._last_fraud), np.append(size, 0)[self._last_fraud]

    def run(self, window: int, lag: int) -> tuple[Array, Array, Array]:
        time, key, _ = self._labelled
        if lag not in self._last_mature:
            self._last_mature[lag] = kernels.latest(time, key, self.at - lag, self._asked, self._keys)
        arrays = *self._labelled, self.at, self._last_mature[lag]
        length, oldest, genuine = kernels.fraud_run(*arrays, self._keys, window + lag, LONGEST_RUN)
        return length, _time_of(time, oldest), _time_of(time, genuine)

    def _numbers(self, column: str) -> Array:
        numbers = self._rows[column].cast(pl.Float64, strict=False).to_numpy()
        return np.where(np.isfinite(numbers), numbers, np.nan)

    def _pair(self, column: str) -> Array:
        if column not in self._pairs:
            self._pairs[column] = _paired(self._key, _codes(self._rows[column]))
        return self._pairs[column]

    def _slide(self, what: Total, at: Array, asked: Array, edges: list[int]) -> tuple[Array, Array]:
        key, value = self._key, _NO_VALUES
        if what != "count":  # rounding depends on the order of a sum, so the amounts fix it
            key, value = key[self._by_amount], self._amount[self._by_amount]
            value = value if what == "amount" else np.abs(value) if what == "size" else value**2
        return kernels.slide(self._time, key, value, at, asked, self._keys, np.array(edges))

    @cached_property
    def _amount(self) -> Array:
        return self._rows[AMOUNT].to_numpy(writable=True)

    @cached_property
    def _by_amount(self) -> Array:
        return ties_by(self._time, self._amount)

    @cached_property
    def _previous(self) -> Array:
        return kernels.latest(self._time, self._key, self.at - 1, self._asked, self._keys)

    @cached_property
    def _fraud_rows(self) -> Array:
        return self._rows[REPORTED].is_not_null().arg_true().to_numpy()

    @cached_property
    def _last_fraud(self) -> Array:
        time, key, reported = self._frauds
        recency = np.lexsort((np.nan_to_num(np.abs(self._amount[self._fraud_rows])), time)).argsort()
        order = np.lexsort((recency, reported))
        # A late report of an older fraud is no news about the latest one.
        reports = pl.DataFrame({"key": key[order], "recency": recency[order]})
        is_news = pl.col("recency") == pl.col("recency").cum_max().over("key")
        order = order[reports.select(is_news).to_series().to_numpy()]
        last = kernels.latest(reported[order], key[order], self.at, self._asked, self._keys)
        return np.append(order, -1)[last]

    @cached_property
    def _frauds(self) -> tuple[Array, Array, Array]:
        where = self._fraud_rows
        time = self._time[where]
        # Even an instant report is unknown to its own row, and to others at that instant.
        reported = np.maximum(self._rows[REPORTED].drop_nulls().to_physical().to_numpy(), time + 1)
        return time, self._key[where], reported

    @cached_property
    def _labelled(self) -> tuple[Array, Array, Array]:
        """At one instant the first to be reported come last, so a run takes in all its known frauds."""
        reported = self._rows[REPORTED].to_physical().fill_null(_NEVER).to_numpy()
        order = np.arange(len(reported)) if self._ties_by_id else ties_by(self._time, -reported)
        known = order[self._rows[LABEL].is_not_null().to_numpy()[order]]
        return self._time[known], self._key[known], reported[known]
