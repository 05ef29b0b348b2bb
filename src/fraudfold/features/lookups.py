"""What a history feature may ask about a key's past.

Each feature is a formula of these answers, written once in `history.py`. `KeyEvents` answers for many rows at
once, by sweeping over all keys' events, and `Timeline` for one payment, from its own key's.
"""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from fraudfold.columns import Array

LONGEST_RUN = 100
LONG_AGO = -(2**62)  # the time of an event that there has not been

Windows = tuple[int, ...]
Values = Any  # one for each row that is asked about: an array, or a single payment's number
Total = Literal["count", "amount", "size", "square"]  # a size is an amount without its sign


class Summary(NamedTuple):
    """Of a column's numbers in each row's window. Where there are none, all are 0."""

    size: Values
    total: Values
    squares: Values
    least: Values
    greatest: Values

    def given(self, fewest: int, value: Values) -> Values:
        return np.where(self.size >= fewest, value, np.nan)

    @property
    def varies(self) -> Values:
        """Rounding must not set equal numbers apart from their mean."""
        return self.least < self.greatest


def mean_of(count: Values, total: Values) -> Values:
    """NaN where there is nothing to count."""
    return total / np.where(count > 0, count, np.nan)


def over_usual(size: Values, usual: Values) -> Values:
    """A multiple of the usual size; 1 where either is blank."""
    ratio = size / np.maximum(usual, 0.01)
    return np.where(ratio == ratio, ratio, 1.0)


class Lookups(Protocol):
    """Times and lengths are in ticks. A window holds the key's payments in (at − window, at)."""

    @property
    def at(self) -> Values:
        """The row's own time."""

    def number(self, column: str) -> Values:
        """The row's own; NaN for a blank."""

    def blank(self, column: str) -> Values: ...

    def totals(self, what: Total, windows: Windows, lag: int = 0) -> tuple[Array, Array]:
        """For each window, how many payments have such a value, and its sum. They end one `lag` ago."""

    def previous(self) -> Values:
        """The time of the last earlier payment."""

    def first(self, window: int) -> Values:
        """The time of the window's first payment, or else the row's own."""

    def last_alike(self, column: str) -> Values:
        """The time of the last earlier payment with the same value."""

    def levels(self, column: str, window: int) -> Values:
        """How many different values the window's payments have."""

    def summaries(self, column: str, windows: Windows, *, of_ones: bool = False) -> Iterator[Summary]:
        """Of each window's values and the row's own; or `of_ones`, in place of any that is not blank."""

    def peak(self, window: int, baseline: int) -> Values:
        """The highest `over_usual` of the window's payments, each against its own `baseline`; or 0."""

    def known_frauds(self, windows: Windows, lag: int) -> list[Values]:
        """Those of the payments that `totals` counts which have been reported."""

    def last_fraud(self) -> tuple[Values, Values]:
        """The time and size, or 0, of the latest fraud that is known; of simultaneous ones, the largest."""

    def run(self, window: int, lag: int) -> tuple[Values, Values, Values]:
        """Walk back through the labelled ones of those payments, while they are known frauds.

        Gives how many are, up to `LONGEST_RUN`; the oldest's time; and that of the one which ends the run.
        """
