"""Look-ups for one payment, in the past of its own key's value, which grows a payment at a time."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from fraudfold.columns import AMOUNT, Array
from fraudfold.features import kernels
from fraudfold.features.key_events import ties_by
from fraudfold.features.lookups import LONG_AGO, LONGEST_RUN, Summary, Total, Windows, mean_of, over_usual
from fraudfold.features.spec import Feature

# A timeline's fields. After these, each column that is read of earlier payments has three of its own.
_TIME, _SERIAL, _AMOUNT, _REPORTED, _GENUINE_UNTIL, _FIXED = range(6)
_NUMBER, _LEVEL, _PREVIOUS = range(3)
_SUMS = {"amount": 1, "size": 2, "square": 3}
_NEAR = 512


class Payment(Struct, gc=False):
    """One that is remembered. `values` are the cells that history matches: text, floats, or None."""

    id: str | None
    serial: int
    time: int
    amount: float  # NaN is blank
    values: tuple[Any, ...]
    labelled: bool = True
    reported: float = math.inf
    same_id: "Payment | None" = None


class Layout:
    """Where one key's features find their columns: among a payment's `values`, and in a timeline."""

    def __init__(self, features: Sequence[Feature], columns: Sequence[str], *, ties_by_id: bool) -> None:
        read = dict.fromkeys(name for each in features for name in (each.column, *each.definition.inputs))
        own = [name for name in read if name and name != AMOUNT]
        self.key = [columns.index(name) for name in features[0].key]
        self.places = [columns.index(name) for name in own]
        self.fields = {name: _FIXED + 3 * place for place, name in enumerate(own)}
        self.amounts, self.ties_by_id = AMOUNT in read, ties_by_id

    def value(self, payment: Payment) -> tuple[Any, ...] | None:
        value = tuple([payment.values[place] for place in self.key])
        return None if None in value else value

    def record(self, payment: Payment) -> list[float]:
        # Even an instant report is unknown to others at that instant.
        reported = max(payment.reported, payment.time + 1)
        found = [
            payment.time,
            payment.serial,
            payment.amount,
            reported,
            reported if payment.labelled else -math.inf,
        ]
        for place in self.places:
            found += _cell(payment.values[place])
        return found


def _cell(value: Any) -> tuple[float, float, float]:
    """A value as a number, as a level, and the time of its previous payment as far as it alone can tell."""
    if value is None:
        return math.nan, math.nan, math.inf
    if isinstance(value, float):
        return value, value, LONG_AGO
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    return number if math.isfinite(number) else math.nan, hash(str(value)) >> 11, LONG_AGO


def _addends(amount: Any) -> list[Any]:
    filled = amount == amount
    amount = np.where(filled, amount, 0.0)
    return [filled, amount, abs(amount), amount**2]


def _last(values: Array, test: np.ufunc, bound: float) -> int:
    """The place of the last value that passes the test, or −1. It is seldom far back."""
    end, span = len(values), _NEAR
    while end:
        start = max(end - span, 0)
        if (found := test(values[start:end], bound).tobytes().rfind(1)) >= 0:
            return start + found
        end, span = start, 4 * span
    return -1


class Timeline:
    """The payments of one value of a key, in time order, with room for more. Times are exact as floats."""

    __slots__ = ("_layout", "_size", "fields", "totals")
    _size: int
    fields: Array
    totals: Array

    def __init__(self, layout: Layout, payments: Sequence[Payment] = ()) -> None:
        self._layout = layout
        records = np.array([layout.record(each) for each in payments], np.float64)
        fields = records.reshape(len(payments), _FIXED + 3 * len(layout.places)).T
        fields = fields[:, np.lexsort((fields[_SERIAL], fields[_TIME]))]
        for first in layout.fields.values():
            order = np.argsort(fields[first + _LEVEL], kind="stable")
            again = fields[first + _LEVEL, order[1:]] == fields[first + _LEVEL, order[:-1]]
            fields[first + _PREVIOUS, order[1:][again]] = fields[_TIME, order[:-1][again]]
        self._hold(fields)

    @property
    def time(self) -> Array:
        return self.fields[_TIME, : self._size]

    def add(self, payment: Payment, forget_until: int) -> None:
        """Payments up to that time go when room runs out."""
        if self._size == self.fields.shape[1]:
            self._hold(self.fields[:, self.time.searchsorted(forget_until, "right") :])
        fields, size, record = self.fields, self._size, self._layout.record(payment)
        late = size and payment.time < fields[_TIME, size - 1]
        place = int(self.time.searchsorted(payment.time, "right")) if late else size
        for first in self._layout.fields.values():
            levels, level = fields[first + _LEVEL], record[first + _LEVEL]
            if (before := _last(levels[:place], np.equal, level)) >= 0:
                record[first + _PREVIOUS] = fields[_TIME, before]
            if late and len(after := np.flatnonzero(levels[place:size] == level)):
                fields[first + _PREVIOUS, place + after[0]] = payment.time
        if late:
            fields[:, place + 1 : size + 1] = fields[:, place:size]
        fields[:, place], self._size = record, size + 1
        if self._layout.amounts:
            self.totals[place + 1 : size + 2] = self.totals[place : size + 1] + _addends(payment.amount)

    def report(self, payment: Payment) -> None:
        """Take a payment's new label and report time."""
        labels = slice(_REPORTED, _GENUINE_UNTIL + 1)
        if (place := _last(self.fields[_SERIAL, : self._size], np.equal, payment.serial)) >= 0:
            self.fields[labels, place] = self._layout.record(payment)[labels]

    def _hold(self, fields: Array) -> None:
        size = self._size = fields.shape[1]
        self.fields = np.empty((len(fields), size + size // 4 + 2))
        self.fields[:, :size] = fields
        if self._layout.amounts:  # row n has the totals of the first n payments
            self.totals = np.zeros((self.fields.shape[1] + 1, 4))
            self.totals[1 : size + 1] = np.cumsum(_addends(fields[_AMOUNT]), axis=1).T


class Past:
    """`Lookups` for one payment. Any at or after its time, itself included, have no say."""

    def __init__(self, layout: Layout, timeline: Timeline, payment: Payment) -> None:
        self.at, self._own, self._layout, self._timeline = (
            payment.time,
            layout.record(payment),
            layout,
            timeline,
        )
        self._fields = timeline.fields[:, : timeline.time.searchsorted(float(self.at))]
        self._time = self._fields[_TIME]
        self._found: dict[object, Any] = {}

    def number(self, column: str) -> float:
        return self._own[_AMOUNT if column == AMOUNT else self._layout.fields[column] + _NUMBER]

    def blank(self, column: str) -> bool:
        return math.isnan(self._own[self._layout.fields[column] + _LEVEL])

    def totals(self, what: Total, windows: Windows, lag: int = 0) -> tuple[Array, Array]:
        end = self._until(lag)
        if what == "count":
            counts = np.array([end - self._until(lag + window) for window in windows])
            return counts, counts[:0]
        totals = self._timeline.totals
        found = totals[end] - totals.take([self._until(lag + window) for window in windows], axis=0)
        return found[:, 0], found[:, _SUMS[what]]

    def previous(self) -> float:
        return self._time_of(len(self._time) - 1)

    def first(self, window: int) -> float:
        return self._time[place] if (place := self._until(window)) < len(self._time) else self.at

    def last_alike(self, column: str) -> float:
        level = self._layout.fields[column] + _LEVEL
        return self._time_of(_last(self._fields[level], np.equal, self._own[level]))

    def levels(self, column: str, window: int) -> int:
        previous = self._fields[self._layout.fields[column] + _PREVIOUS, self._until(window) :]
        return int(np.count_nonzero(previous <= float(self.at - window)))

    def summaries(self, column: str, windows: Windows, *, of_ones: bool = False) -> Iterator[Summary]:
        field = self._layout.fields[column] + (_LEVEL if of_ones else _NUMBER)
        for window in windows:
            start = self._until(window)
            time = np.append(self._time[start:].astype(np.int64), self.at)
            value = np.append(self._fields[field, start:], self._own[field])
            value = (value * 0 + 1 if of_ones else value)[ties_by(time, value)]
            asked = np.array([len(time) - 1])
            yield Summary(*kernels.summary(time, np.ones(len(time), np.int32), value, asked, 2, window)[0])

    def peak(self, window: int, baseline: int) -> float:
        if (start := self._until(window)) == len(self._time):
            return 0.0
        time, totals = self._time[start:], self._timeline.totals
        first, end = self._time.searchsorted(time - baseline, "right"), self._time.searchsorted(time)
        earlier = totals.take(end, axis=0) - totals.take(first, axis=0)
        return over_usual(abs(self._fields[_AMOUNT, start:]), mean_of(earlier[:, 0], earlier[:, 2])).max()

    def known_frauds(self, windows: Windows, lag: int) -> list[int]:
        reported, end, at = self._fields[_REPORTED], self._until(lag), float(self.at)
        return [int(np.count_nonzero(reported[self._until(lag + each) : end] <= at)) for each in windows]

    def last_fraud(self) -> tuple[float, float]:
        if "fraud" not in self._found:
            self._found["fraud"] = LONG_AGO, 0.0
            if (last := _last(self._fields[_REPORTED], np.less_equal, float(self.at))) >= 0:
                tied = self._fields[:, self._time.searchsorted(self._time[last]) : last + 1]
                sizes = abs(tied[_AMOUNT, tied[_REPORTED] <= self.at])
                self._found["fraud"] = self._time[last], np.fmax.reduce(sizes, initial=0.0)
        return self._found["fraud"]

    def run(self, window: int, lag: int) -> tuple[int, float, float]:
        if (window, lag) not in self._found:
            mature, at = self._fields[:, self._until(lag + window) : self._until(lag)], float(self.at)
            time, until = mature[_TIME], mature[_GENUINE_UNTIL]
            genuine = _last(until, np.greater, at)
            # At one instant the known frauds count as the latest.
            start = (
                genuine + 1 if genuine < 0 or self._layout.ties_by_id else time.searchsorted(time[genuine])
            )
            frauds = time[start:][(until[start:] <= at) & (until[start:] > -math.inf)][-LONGEST_RUN:]
            ended = genuine >= 0 and len(frauds) < LONGEST_RUN
            self._found[window, lag] = (
                len(frauds),
                frauds[0] if len(frauds) else LONG_AGO,
                time[genuine] if ended else LONG_AGO,
            )
        return self._found[window, lag]

    def _until(self, back: int) -> int:
        """How many earlier payments there were by that long ago."""
        if back not in self._found:
            self._found[back] = int(self._time.searchsorted(float(self.at - back), "right"))
        return self._found[back]

    def _time_of(self, place: int) -> float:
        return LONG_AGO if place < 0 else self._time[place]
