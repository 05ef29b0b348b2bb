"""The registry of history features, and what each means in terms of the kernels.

A row's history is the rows at strictly earlier instants, and the frauds reported by its own time. A
key with no past gets the value of one that has been quiet for the whole window, so only a feature of a
column that has no values to go by is ever missing.
Rows at one instant come in any order, and no feature depends on it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property, reduce
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
import polars as pl

from fraudfold.columns import AMOUNT, CARD, LABEL, REPORTED, TIME, Array
from fraudfold.durations import DAY, HOUR, ticks
from fraudfold.features import kernels
from fraudfold.features.wording import Wording

LONGEST_RUN = 100
PRIOR_PAYMENTS = 5
_NEVER = np.iinfo(np.int64).max
_EVER = 2**62
_NO_VALUES = np.empty(0)
_DAY, _HOUR = ticks(DAY), ticks(HOUR)
_NO_EARLIER = "no earlier payment {here} in the last {window}"
_NO_RUN = "no run of known frauds {here} up to {delay} ago"
_FAR_ABOVE = "amount is far above {key}'s usual"
_AS_USUAL = "amount is {key}'s usual, or there is nothing to compare"
_MATURE = "{here} in the {window} up to {delay} ago"
_LATELY = " in the last {window}"

Windows = tuple[int, ...]
Method = TypeVar("Method", bound=Callable[..., Any])


class AutoWindows(NamedTuple):
    """What ``auto`` chooses a feature's windows from. `bursts` are those shorter than all the user's."""

    windows: tuple[timedelta, ...]
    longest: timedelta
    baseline: timedelta
    bursts: tuple[timedelta, ...]


Choice = Callable[[AutoWindows], Sequence[timedelta]]


@dataclass(frozen=True)
class HistoryFeature:
    """An entry of the registry. Saved models name their features, so one must never change its meaning.

    Attributes:
        wording: How its value is put to an investigator.
        card, entity: Its windows in ``auto``, for the card and for other keys; None leaves it out there.
        of: What it reads the feature's own column as, if it has one. Its method then takes that name.
        inputs: The canonical columns that it reads, beside the time and the key.
        uses_labels: It looks at labels, or at mature rows, and so one label delay further back.
        uses_baseline: Each row in its window looks back one baseline window in turn.
        named_by_window: Its name ends in the window's length.
    """

    wording: Wording
    card: Choice | None = None
    entity: Choice | None = None
    of: Literal["number", "level"] | None = None
    inputs: tuple[str, ...] = ()
    uses_labels: bool = False
    uses_baseline: bool = False
    named_by_window: bool = False

    def __call__(self, method: Method) -> Method:
        HISTORY_FEATURES[method.__name__] = self
        return method


HISTORY_FEATURES: dict[str, HistoryFeature] = {}  # in the order of this file, which is that of ``auto``


def _longest(auto: AutoWindows) -> Sequence[timedelta]:
    return [auto.longest]


def _baseline(auto: AutoWindows) -> Sequence[timedelta]:
    return [auto.baseline]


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


class KeyHistory:
    """The rows in time order, by one key. Each feature is a method that gives an array for each window.

    The key may have several columns, and is blank where any of them is.
    """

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

    @HistoryFeature(
        Wording("{value} payment{s} {here} in the last {window}"),
        card=lambda n: n.bursts + n.windows,
        entity=lambda n: (*n.bursts[1:], n.windows[0], n.longest),
        named_by_window=True,
    )
    def payments(self, windows: Windows) -> Array:
        """Payments in the window, this one included."""
        slid = self._slid.get(("amount", windows)) if self._all_amounts else None
        return (slid or self._slide("count", _NO_VALUES, windows))[0] + 1

    @HistoryFeature(
        Wording("{value} since the previous payment {here}", capped=_NO_EARLIER, unit=HOUR),
        card=_longest,
        entity=_longest,
    )
    def hours_since_payment(self, windows: Windows) -> list[Array]:
        return [self._since(self._time, self._previous, window) / _HOUR for window in windows]

    @HistoryFeature(
        Wording(
            "{value} since the latest known fraud {here}",
            capped="no known fraud {here} in the last {reach}",
            unit=DAY,
        ),
        card=_baseline,
        entity=_baseline,
        uses_labels=True,
    )
    def days_since_fraud(self, windows: Windows) -> list[Array]:
        """Days since the latest payment that is known to be a fraud."""
        return [self._since(self._frauds[0], self._last_fraud, w + self._delay) / _DAY for w in windows]

    @HistoryFeature(
        Wording(
            "a smoothed fraud rate of {value} " + _MATURE,
            special={0: "no known fraud " + _MATURE},
            percent=True,
        ),
        card=_longest,
        entity=lambda n: n.windows,
        uses_labels=True,
        named_by_window=True,
    )
    def fraud_rate(self, windows: Windows) -> list[Array]:
        """The share of mature payments reported as fraud, pulled towards zero where there are few."""
        frauds = self._known_frauds(windows, lag=self._delay)
        return [f / (n + PRIOR_PAYMENTS) for f, n in zip(frauds, self.mature_payments(windows), strict=True)]

    @HistoryFeature(
        Wording("amount is {value} times {key}'s usual", special={1: _AS_USUAL}, vast=_FAR_ABOVE, usual=""),
        card=_baseline,
        entity=_baseline,
        inputs=(AMOUNT,),
    )
    def amount_over_usual(self, windows: Windows) -> list[Array]:
        """The amount as a multiple of the key's usual one."""
        return [self._over_usual(window, self._wanted) for window in windows]

    @HistoryFeature(
        Wording(
            "{value} since the first payment {here} in the last {window}", special={0: _NO_EARLIER}, unit=DAY
        ),
        card=_longest,
    )
    def days_active(self, windows: Windows) -> list[Array]:
        """Days since the key's first payment in the window: its age, if it is new."""
        # With time reversed, the last event by the window's far edge is the first one inside it.
        time, key, asked = -self._time[::-1], self._key[::-1].copy(), self._asked[::-1].copy()
        ends = np.append(self._time, 0)
        found = []
        for window in windows:
            first = kernels.latest(time, key, (window - self._at - 1)[::-1].copy(), asked, self._keys)
            start = np.where(first < 0, _NEVER, ends[len(self._time) - 1 - first])[::-1]
            found.append((self._at - np.minimum(start, self._at)) / _DAY)
        return found

    @HistoryFeature(
        Wording("payments {here} averaged {value} in the last {window}"),
        card=lambda n: n.windows,
        inputs=(AMOUNT,),
        named_by_window=True,
    )
    def mean_amount(self, windows: Windows) -> Array:
        """The mean amount in the window, this payment included."""
        own = self._amount[self._wanted]
        has_own: Array | int = 1
        if not self._all_amounts:
            own, has_own = np.nan_to_num(own), ~np.isnan(own)
        counts, sums = self._slide("amount", self._amount, windows)
        sums += own
        payments = np.maximum(counts + has_own, 1)
        return np.divide(sums, payments, out=np.empty_like(counts), casting="same_kind")

    @HistoryFeature(
        Wording(
            "amount is at least {value} standard deviation{s} above {key}'s usual",
            negative="amount is at least {value} standard deviation{s} below {key}'s usual",
            special={0: _AS_USUAL},
            vast=_FAR_ABOVE,
            usual="",
        ),
        card=_baseline,
        inputs=(AMOUNT,),
    )
    def amount_in_spreads(self, windows: Windows) -> list[Array]:
        """How many standard deviations the amount lies above the key's usual one."""
        own, found = self._size[self._wanted], []
        for window in windows:
            mean = self._usual(self._size, window, self._wanted)
            square = self._usual(self._size**2, window, self._wanted)
            # A key that always pays the same must not turn rounding noise into a signal.
            spread = np.sqrt(np.maximum(square - mean**2, (0.1 * mean) ** 2 + 1e-4))
            found.append(np.nan_to_num((own - mean) / spread))
        return found

    @HistoryFeature(
        Wording(
            "earlier payments {here} in the last {window} reached {value} times its usual amount",
            special={
                0: "nothing paid earlier {here} in the last {window}",
                1: "no earlier payment {here} in the last {window} was above its usual amount",
            },
            vast="an earlier payment {here} in the last {window} was far above its usual amount",
            usual="",
        ),
        card=lambda n: (*n.windows[:-1], n.longest / 2),
        inputs=(AMOUNT,),
        uses_baseline=True,
        named_by_window=True,
    )
    def peak_over_usual(self, windows: Windows) -> list[Array]:
        """The highest multiple of the usual amount among the earlier payments in the window."""
        ratio, last = self._over_usual(self._baseline, slice(None)), self._previous
        return [kernels.peak(self._time, self._key, ratio, self._at, last, self._keys, w) for w in windows]

    @HistoryFeature(
        Wording(
            "{value} known fraud{s} in a row {here} up to {delay} ago",
            special={
                0: _NO_RUN,
                LONGEST_RUN: "at least {value} known frauds in a row {here} up to {delay} ago",
            },
        ),
        entity=_baseline,
        uses_labels=True,
    )
    def fraud_run(self, windows: Windows) -> list[Array]:
        """Reported frauds in a row among the latest mature payments."""
        return [self._run(window)[0] for window in windows]

    @HistoryFeature(
        Wording("a run of known frauds {here} goes back at least {value}", special={0: _NO_RUN}, unit=DAY),
        entity=_baseline,
        uses_labels=True,
    )
    def fraud_run_days(self, windows: Windows) -> list[Array]:
        """Days since the first of them; 0 without a run."""
        time, runs = self._labelled[0], zip(windows, map(self._run, windows), strict=True)
        return [self._since(time, first, w + self._delay) * (n > 0) / _DAY for w, (n, first, _) in runs]

    @HistoryFeature(
        Wording(
            "{value} since the last payment {here} that counts as genuine",
            capped="no payment {here} from {reach} to {delay} ago, or only frauds",
            unit=DAY,
        ),
        entity=_baseline,
        uses_labels=True,
    )
    def days_since_genuine(self, windows: Windows) -> list[Array]:
        """Days since the last mature payment that has not been reported."""
        return [self._since(self._labelled[0], self._run(w)[2], w + self._delay) / _DAY for w in windows]

    @HistoryFeature(
        Wording(
            "the latest known fraud {here} was for {value}",
            special={0: "no known fraud {here} in the last {reach}, or the latest has no amount"},
        ),
        entity=_baseline,
        inputs=(AMOUNT,),
        uses_labels=True,
    )
    def last_fraud_amount(self, windows: Windows) -> list[Array]:
        """The latest known fraud's amount, unsigned; 0 if blank, or older than the window and one delay."""
        amount = np.append(np.nan_to_num(self._size[self._fraud_rows]), 0)[self._last_fraud]
        time, lookbacks = self._frauds[0], (window + self._delay for window in windows)
        return [np.where(self._since(time, self._last_fraud, back) < back, amount, 0) for back in lookbacks]

    @HistoryFeature(
        Wording("{value} card{s} paid earlier {here} in the last {window}"),
        entity=_longest,
        inputs=(CARD,),
        named_by_window=True,
    )
    def cards(self, windows: Windows) -> list[Array]:
        """Different cards that paid here earlier in the window."""
        return [self._levels(CARD, window) for window in windows]

    @HistoryFeature(
        Wording(
            "{value} since this card last paid {here}",
            capped="no earlier payment by this card {here} in the last {window}",
            unit=DAY,
        ),
        entity=_longest,
        inputs=(CARD,),
    )
    def days_since_this_card(self, windows: Windows) -> list[Array]:
        """Days since this card last paid here; the whole window on a first use."""
        last = self._last_alike(CARD)
        return [self._since(self._time, last, window) / _DAY for window in windows]

    @HistoryFeature(
        Wording("{value} payment{s} " + _MATURE),
        uses_labels=True,
    )
    def mature_payments(self, windows: Windows) -> Array:
        """Payments in the window that ends one delay ago."""
        return self._slide("mature", _NO_VALUES, windows, lag=self._delay)[0]

    @HistoryFeature(
        Wording(
            "known frauds are {value} of the payments " + _MATURE,
            special={0: "no known fraud " + _MATURE},
            percent=True,
        ),
        uses_labels=True,
    )
    def fraud_share(self, windows: Windows) -> list[Array]:
        """The share of the mature payments that have been reported as fraud."""
        frauds = self._known_frauds(windows, lag=self._delay)
        return [f / np.maximum(n, 1) for f, n in zip(frauds, self.mature_payments(windows), strict=True)]

    @HistoryFeature(
        Wording("{value} payment{s} {here} had {column} filled in over the last {window}"), of="level"
    )
    def count(self, windows: Windows, column: str) -> list[Array]:
        """Payments in the window that have a value. Here and below, this payment is one of the window's."""
        filled = np.where(self._rows[column].is_null().to_numpy(), np.nan, 1.0)
        return [summary.size for summary in self._summaries(filled, windows)]

    @HistoryFeature(Wording("{column} {here} added up to {value}" + _LATELY), of="number")
    def sum(self, windows: Windows, column: str) -> list[Array]:
        return [summary.total.copy() for summary in self._summaries(self._numbers(column), windows)]

    @HistoryFeature(Wording("{column} {here} averaged {value}" + _LATELY), of="number")
    def mean(self, windows: Windows, column: str) -> list[Array]:
        found = self._summaries(self._numbers(column), windows)
        return [s.given(1, np.where(s.varies, s.total / np.maximum(s.size, 1), s.least)) for s in found]

    @HistoryFeature(Wording("{column} {here} had a standard deviation of {value}" + _LATELY), of="number")
    def std(self, windows: Windows, column: str) -> list[Array]:
        """That of a sample, as in SQL."""
        found = self._summaries(self._numbers(column), windows)
        return [
            s.given(2, np.sqrt(np.where(s.varies, s.squares, 0) / np.maximum(s.size - 1, 1))) for s in found
        ]

    @HistoryFeature(Wording("the lowest {column} {here} was {value}" + _LATELY), of="number")
    def min(self, windows: Windows, column: str) -> list[Array]:
        return [s.given(1, s.least) for s in self._summaries(self._numbers(column), windows)]

    @HistoryFeature(Wording("the highest {column} {here} was {value}" + _LATELY), of="number")
    def max(self, windows: Windows, column: str) -> list[Array]:
        return [s.given(1, s.greatest) for s in self._summaries(self._numbers(column), windows)]

    @HistoryFeature(Wording("{value} distinct value{s} of {column} {here}" + _LATELY), of="level")
    def distinct(self, windows: Windows, column: str) -> list[Array]:
        own = zip(windows, self.new(windows, column), strict=True)
        return [self._levels(column, window) + (is_new == 1) for window, is_new in own]

    @HistoryFeature(
        Wording("this {column} was {value} {here}" + _LATELY, names=("seen", "not seen"), usual=""),
        of="level",
    )
    def new(self, windows: Windows, column: str) -> list[Array]:
        """Whether no earlier payment in the window had this value."""
        last, blank = self._last_alike(column), self._rows[column].is_null().to_numpy()[self._wanted]
        return [np.where(blank, np.nan, self._since(self._time, last, w) == w) for w in windows]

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
            arrays = moment[order], key[order], _NO_VALUES, self._at, self._asked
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
        reported = self._rows[REPORTED].to_physical().fill_null(_NEVER).to_numpy()
        order = np.arange(len(reported)) if self._ties_by_id else _ties_by(self._time, -reported)
        known = order[self._rows[LABEL].is_not_null().to_numpy()[order]]
        return self._time[known], self._key[known], reported[known]

    @cached_property
    def _last_mature(self) -> Array:
        time, key, _ = self._labelled
        return kernels.latest(time, key, self._at - self._delay, self._asked, self._keys)
