"""The registry of history features, and what each means in terms of the look-ups.

A row's history is the rows at strictly earlier instants, and the frauds reported by its own time. A
key with no past gets the value of one that has been quiet for the whole window, so only a feature of a
column that has no values to go by is ever missing.
Rows at one instant come in any order, and no feature depends on it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from fraudfold.columns import AMOUNT, CARD, Array
from fraudfold.durations import DAY, HOUR, ticks
from fraudfold.features.lookups import LONGEST_RUN, Lookups, Values, Windows, mean_of, over_usual
from fraudfold.features.wording import Wording

PRIOR_PAYMENTS = 5
_NOISE = 1e-7
_DAY, _HOUR = ticks(DAY), ticks(HOUR)
_NO_EARLIER = "no earlier payment {here} in the last {window}"
_NO_RUN = "no run of known frauds {here} up to {delay} ago"
_FAR_ABOVE = "amount is far above {key}'s usual"
_AS_USUAL = "amount is {key}'s usual, or there is nothing to compare"
_MATURE = "{here} in the {window} up to {delay} ago"
_LATELY = " in the last {window}"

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


def _denoised(values: Array) -> Array:
    """Trees cut at zero, and a sum's rounding, which depends on where history starts, must not pick a side.

    NaN becomes zero too.
    """
    return np.where(np.abs(values) > _NOISE, values, 0)


def _longest(auto: AutoWindows) -> Sequence[timedelta]:
    return [auto.longest]


def _baseline(auto: AutoWindows) -> Sequence[timedelta]:
    return [auto.baseline]


class KeyHistory:
    """Each feature is a method that gives the rows' values for each window."""

    def __init__(self, past: Lookups, delay: int, baseline: int) -> None:
        self._past, self._delay, self._baseline = past, delay, baseline

    def _since(self, time: Values, longest: int) -> Values:
        return np.minimum(self._past.at - time, longest)

    @HistoryFeature(
        Wording("{value} payment{s} {here} in the last {window}"),
        card=lambda n: n.bursts + n.windows,
        entity=lambda n: (*n.bursts[1:], n.windows[0], n.longest),
        named_by_window=True,
    )
    def payments(self, windows: Windows) -> Array:
        """Payments in the window, this one included."""
        return self._past.totals("count", windows)[0] + 1

    @HistoryFeature(
        Wording("{value} since the previous payment {here}", capped=_NO_EARLIER, unit=HOUR),
        card=_longest,
        entity=_longest,
    )
    def hours_since_payment(self, windows: Windows) -> list[Array]:
        return [self._since(self._past.previous(), window) / _HOUR for window in windows]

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
        return [self._since(self._past.last_fraud()[0], w + self._delay) / _DAY for w in windows]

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
        frauds = self._past.known_frauds(windows, self._delay)
        return [f / (n + PRIOR_PAYMENTS) for f, n in zip(frauds, self.mature_payments(windows), strict=True)]

    @HistoryFeature(
        Wording("amount is {value} times {key}'s usual", special={1: _AS_USUAL}, vast=_FAR_ABOVE, usual=""),
        card=_baseline,
        entity=_baseline,
        inputs=(AMOUNT,),
    )
    def amount_over_usual(self, windows: Windows) -> list[Array]:
        """The amount as a multiple of the key's usual one."""
        size = abs(self._past.number(AMOUNT))
        return [over_usual(size, usual) for usual in mean_of(*self._past.totals("size", windows))]

    @HistoryFeature(
        Wording(
            "{value} since the first payment {here} in the last {window}", special={0: _NO_EARLIER}, unit=DAY
        ),
        card=_longest,
    )
    def days_active(self, windows: Windows) -> list[Array]:
        """Days since the key's first payment in the window: its age, if it is new."""
        return [self._since(self._past.first(window), window) / _DAY for window in windows]

    @HistoryFeature(
        Wording("payments {here} averaged {value} in the last {window}"),
        card=lambda n: n.windows,
        inputs=(AMOUNT,),
        named_by_window=True,
    )
    def mean_amount(self, windows: Windows) -> Array:
        """The mean amount in the window, this payment included."""
        own, (counts, sums) = self._past.number(AMOUNT), self._past.totals("amount", windows)
        has_own = own == own
        sums += np.where(has_own, own, 0)
        payments = np.maximum(counts + has_own, 1)
        return _denoised(np.divide(sums, payments, out=np.empty_like(counts), casting="same_kind"))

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
    def amount_in_spreads(self, windows: Windows) -> Array:
        """How many standard deviations the amount lies above the key's usual one."""
        mean, square = (mean_of(*self._past.totals(what, windows)) for what in ("size", "square"))
        # A key that always pays the same must not turn rounding noise into a signal.
        spread = np.sqrt(np.maximum(square - mean**2, (0.1 * mean) ** 2 + 1e-4))
        return _denoised((abs(self._past.number(AMOUNT)) - mean) / spread)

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
        return [self._past.peak(window, self._baseline) for window in windows]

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
        return [self._past.run(window, self._delay)[0] for window in windows]

    @HistoryFeature(
        Wording("a run of known frauds {here} goes back at least {value}", special={0: _NO_RUN}, unit=DAY),
        entity=_baseline,
        uses_labels=True,
    )
    def fraud_run_days(self, windows: Windows) -> list[Array]:
        """Days since the first of them; 0 without a run."""
        runs = ((w + self._delay, *self._past.run(w, self._delay)) for w in windows)
        return [self._since(oldest, back) * (length > 0) / _DAY for back, length, oldest, _ in runs]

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
        return [self._since(self._past.run(w, self._delay)[2], w + self._delay) / _DAY for w in windows]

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
        time, size = self._past.last_fraud()
        return [size * (self._past.at - time < window + self._delay) for window in windows]

    @HistoryFeature(
        Wording("{value} card{s} paid earlier {here} in the last {window}"),
        entity=_longest,
        inputs=(CARD,),
        named_by_window=True,
    )
    def cards(self, windows: Windows) -> list[Array]:
        """Different cards that paid here earlier in the window."""
        return [self._past.levels(CARD, window) for window in windows]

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
        return [self._since(self._past.last_alike(CARD), window) / _DAY for window in windows]

    @HistoryFeature(
        Wording("{value} payment{s} " + _MATURE),
        uses_labels=True,
    )
    def mature_payments(self, windows: Windows) -> Array:
        """Payments in the window that ends one delay ago."""
        return self._past.totals("count", windows, self._delay)[0]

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
        frauds = self._past.known_frauds(windows, self._delay)
        return [f / np.maximum(n, 1) for f, n in zip(frauds, self.mature_payments(windows), strict=True)]

    @HistoryFeature(
        Wording("{value} payment{s} {here} had {column} filled in over the last {window}"), of="level"
    )
    def count(self, windows: Windows, column: str) -> list[Array]:
        """Payments in the window that have a value. Here and below, this payment is one of the window's."""
        return [summary.size for summary in self._past.summaries(column, windows, of_ones=True)]

    @HistoryFeature(Wording("{column} {here} added up to {value}" + _LATELY), of="number")
    def sum(self, windows: Windows, column: str) -> list[Array]:
        return [summary.total.copy() for summary in self._past.summaries(column, windows)]

    @HistoryFeature(Wording("{column} {here} averaged {value}" + _LATELY), of="number")
    def mean(self, windows: Windows, column: str) -> list[Array]:
        found = self._past.summaries(column, windows)
        return [s.given(1, np.where(s.varies, s.total / np.maximum(s.size, 1), s.least)) for s in found]

    @HistoryFeature(Wording("{column} {here} had a standard deviation of {value}" + _LATELY), of="number")
    def std(self, windows: Windows, column: str) -> list[Array]:
        """That of a sample, as in SQL."""
        found = self._past.summaries(column, windows)
        return [
            s.given(2, np.sqrt(np.where(s.varies, s.squares, 0) / np.maximum(s.size - 1, 1))) for s in found
        ]

    @HistoryFeature(Wording("the lowest {column} {here} was {value}" + _LATELY), of="number")
    def min(self, windows: Windows, column: str) -> list[Array]:
        return [s.given(1, s.least) for s in self._past.summaries(column, windows)]

    @HistoryFeature(Wording("the highest {column} {here} was {value}" + _LATELY), of="number")
    def max(self, windows: Windows, column: str) -> list[Array]:
        return [s.given(1, s.greatest) for s in self._past.summaries(column, windows)]

    @HistoryFeature(
        Wording(
            "{column} is {value} above its average {here}" + _LATELY,
            negative="{column} is {value} below its average {here}" + _LATELY,
            special={0: "{column} is at its average {here}" + _LATELY + ", or there is nothing to compare"},
            usual="",
        ),
        of="number",
        named_by_window=True,
    )
    def deviation(self, windows: Windows, column: str) -> list[Array]:
        """The value less its mean."""
        return [self._past.number(column) - mean for mean in self.mean(windows, column)]

    @HistoryFeature(
        Wording("{value} distinct value{s} of {column} {here}" + _LATELY), of="level", named_by_window=True
    )
    def distinct(self, windows: Windows, column: str) -> list[Array]:
        own = zip(windows, self.new(windows, column), strict=True)
        return [self._past.levels(column, window) + (is_new == 1) for window, is_new in own]

    @HistoryFeature(
        Wording("this {column} was {value} {here}" + _LATELY, names=("seen", "not seen"), usual=""),
        of="level",
    )
    def new(self, windows: Windows, column: str) -> list[Array]:
        """Whether no earlier payment in the window had this value."""
        last, blank = self._past.last_alike(column), self._past.blank(column)
        return [np.where(blank, np.nan, self._since(last, window) == window) for window in windows]
