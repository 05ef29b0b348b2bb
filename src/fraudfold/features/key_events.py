"""One key's payments and reports, and the passes over them that history features share."""

from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from fraudfold.columns import AMOUNT, LABEL, REPORTED, TIME, Array
from fraudfold.features import kernels

LONGEST_RUN = 100
NEVER = np.iinfo(np.int64).max
NO_VALUES = np.empty(0)
_EVER = 2**62

Windows = tuple[int, ...]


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


def _ties_by(time: Array, value: Array) -> Array:
    """The positions of rows in time order, with those at one instant in order of their values."""
    order, same = np.arange(len(time)), time[1:] == time[:-1]
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    ties = pl.DataFrame({"time": time[tied], "value": value[tied]})
    order[tied] = tied[ties.select(pl.arg_sort_by("time", "value")).to_series().to_numpy()]
    return order


class _Summary(NamedTuple):
    """Of a column's numbers in each row's window. Where there are none, all are 0."""

    size: Array
    total: Array
    squares: Array
    least: Array
    greatest: Array

    def given(self, fewest: int, value: Array) -> Array:
        return np.where(self.size >= fewest, value, np.nan)

    @property
    def varies(self) -> Array:
        """Rounding must not set equal numbers apart from their mean."""
        return self.least < self.greatest


class KeyEvents:
    """The rows in time order, by one key. It may have several columns, and is blank where any of them is."""

    def __init__(
        self,
        rows: pl.DataFrame,
        key: Sequence[str],
        wanted: Array | None,
        delay: int,
        baseline: int,
        ties_by_id: bool,
    ) -> None:
        self._rows, self._delay, self._baseline, self._ties_by_id = rows, delay, baseline, ties_by_id
        self._time = rows[TIME].to_physical().to_numpy(writable=True)
        self._key = reduce(_paired, (_codes(rows[name]) for name in key))
        self._keys = int(self._key.max(initial=0)) + 1
        self._all_amounts = not rows[AMOUNT].has_nulls()
        self._wanted = slice(None) if wanted is None else wanted
        self._at, self._asked = self._time[self._wanted], self._key[self._wanted]
        self._slid: dict[tuple[str, Windows], tuple[Array, Array]] = {}
        self._pairs: dict[str, Array] = {}

    def _numbers(self, column: str) -> Array:
        numbers = self._rows[column].cast(pl.Float64, strict=False).to_numpy()
        return np.where(np.isfinite(numbers), numbers, np.nan)

    def _summaries(self, value: Array, windows: Windows) -> Iterator[_Summary]:
        """Rounding depends on the order of a sum, so the values fix it."""
        order = _ties_by(self._time, value)
        place = np.empty_like(order)
        place[order] = np.arange(len(order))
        arrays = self._time, self._key[order], value[order], place[self._wanted]
        return (_Summary(*kernels.summary(*arrays, self._keys, window).T) for window in windows)

    def _pair(self, column: str) -> Array:
        if column not in self._pairs:
            self._pairs[column] = _paired(self._key, _codes(self._rows[column]))
        return self._pairs[column]

    def _levels(self, column: str, window: int) -> Array:
        """How many different values the key's earlier payments in the window had."""
        arrays = self._time, self._key, self._pair(column), self._at, self._asked
        return kernels.distinct(*arrays, self._keys, window)

    def _last_alike(self, column: str) -> Array:
        """The key's last earlier payment with the same value."""
        pair = self._pair(column)
        return kernels.latest(self._time, pair, self._at - 1, pair[self._wanted], len(pair) + 1)

    def _slide(self, name: str, value: Array, windows: Windows, *, lag: int = 0) -> tuple[Array, Array]:
        if (name, windows) not in self._slid:
            edges = np.array([lag or 1, *(lag + window for window in windows)])
            arrays = *self._events(value), self._at, self._asked
            self._slid[name, windows] = kernels.slide(*arrays, self._keys, edges)
        return self._slid[name, windows]

    def _events(self, value: Array) -> tuple[Array, Array, Array]:
        """Times, keys and values to add up. Rounding depends on the order of a sum, so the amounts fix it."""
        if not len(value):
            return self._time, self._key, value
        return self._time, self._key[self._by_amount], value[self._by_amount]

    def _known_frauds(self, windows: Windows, *, lag: int) -> list[Array]:
        time, key, reported = self._frauds
        enter = np.maximum(reported, time + lag)

        def passed(moment: Array) -> Array:
            order = np.argsort(moment, kind="stable")
            arrays = moment[order], key[order], NO_VALUES, self._at, self._asked
            return kernels.slide(*arrays, self._keys, np.array([0, _EVER]))[0][0]

        entered = passed(enter)
        return [entered - passed(np.maximum(enter, time + lag + window)) for window in windows]

    def _usual(self, value: Array, window: int, where: Array | slice) -> Array:
        """The mean over the key's earlier payments in the window; NaN if it has none."""
        arrays = *self._events(value), self._time[where], self._key[where]
        counts, sums = kernels.slide(*arrays, self._keys, np.array([1, window]))
        return sums[0] / np.where(counts[0] > 0, counts[0], np.nan)

    def _over_usual(self, window: int, where: Array | slice) -> Array:
        usual = np.maximum(self._usual(self._size, window, where), 0.01)
        return np.nan_to_num(self._size[where] / usual, nan=1.0)

    def _since(self, times: Array, event: Array, longest: int) -> Array:
        return np.where(event < 0, longest, np.minimum(self._at - np.append(times, 0)[event], longest))

    def _run(self, window: int) -> tuple[Array, Array, Array]:
        arrays = *self._labelled, self._at, self._last_mature
        return kernels.fraud_run(*arrays, self._keys, window + self._delay, LONGEST_RUN)

    @cached_property
    def _amount(self) -> Array:
        return self._rows[AMOUNT].to_numpy(writable=True)

    @cached_property
    def _by_amount(self) -> Array:
        return _ties_by(self._time, self._amount)

    @cached_property
    def _size(self) -> Array:
        return np.abs(self._amount)

    @cached_property
    def _previous(self) -> Array:
        return kernels.latest(self._time, self._key, self._at - 1, self._asked, self._keys)

    @cached_property
    def _fraud_rows(self) -> Array:
        return self._rows[REPORTED].is_not_null().arg_true().to_numpy()

    @cached_property
    def _last_fraud(self) -> Array:
        """The latest fraud known at each query's time; of simultaneous ones, the largest."""
        time, key, reported = self._frauds
        recency = np.lexsort((np.nan_to_num(self._size[self._fraud_rows]), time)).argsort()
        order = np.lexsort((recency, reported))
        # A late report of an older fraud is no news about the latest one.
        reports = pl.DataFrame({"key": key[order], "recency": recency[order]})
        is_news = pl.col("recency") == pl.col("recency").cum_max().over("key")
        order = order[reports.select(is_news).to_series().to_numpy()]
        last = kernels.latest(reported[order], key[order], self._at, self._asked, self._keys)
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
        reported = self._rows[REPORTED].to_physical().fill_null(NEVER).to_numpy()
        order = np.arange(len(reported)) if self._ties_by_id else _ties_by(self._time, -reported)
        known = order[self._rows[LABEL].is_not_null().to_numpy()[order]]
        return self._time[known], self._key[known], reported[known]

    @cached_property
    def _last_mature(self) -> Array:
        time, key, _ = self._labelled
        return kernels.latest(time, key, self._at - self._delay, self._asked, self._keys)
