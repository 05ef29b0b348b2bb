"""How quickly frauds get reported."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

from fraudfold.columns import CARD, REPORTED, TIME
from fraudfold.durations import DAY, ticks
from fraudfold.metrics.inputs import Floats

FEWEST_REPORTS = 10
MATURE_SHARE = 0.9
DISPUTE_DAYS = 105  # card schemes commonly allow 120 days for a dispute, and few come in the last two weeks


@dataclass(frozen=True, eq=False)
class Maturity:
    """The maturity curve: `share[n]` of fraud is reported within n days.

    Attributes:
        lower: A lower bound on the curve, at about 97.5%.
        reports, incidents: The frauds with a report time, and the incidents that they make up. Both are 0
            if the curve was inferred from the fall-off of the fraud rate.
        oldest: The age in days of the oldest fraud.
        per_day: A day's fraud varies as much as this many independent frauds would.
        levelled: Whether more data is unlikely to double the delay.
        beyond: Reports per known fraud that are expected later than any has had time for.
    """

    share: Floats
    lower: Floats
    oldest: int
    per_day: float
    reports: int = 0
    incidents: int = 0
    levelled: bool = True
    beyond: float = 0.0

    def days_until(self, share: float) -> int:
        """Whole days until that share of fraud has been reported."""
        return _days_until(self.share, share)

    @property
    def delay(self) -> int:
        """Whole days until nine frauds in ten have been reported.

        The k-th of n waits exceeds only k in n + 1 new ones, so a few incidents call for a later one.
        """
        independent = max(self.per_day * self.oldest, 1) if self.reports else np.inf
        return max(self.days_until(min(MATURE_SHARE * (1 + 1 / independent), 0.95)), 1)

    @property
    def shortest_delay(self) -> int:
        """What a file that is too short for the delay may wait instead.

        The three waits of a backtest then take about two thirds of it, unless that is too soon for three
        frauds in four, or under half the time that nine in ten need.
        """
        least = max(self.days_until(0.75), self.days_until(MATURE_SHARE) // 2 + 1)
        return min(max(round(self.oldest / 4.4), least), self.delay)

    @property
    def settled(self) -> bool:
        """Whether the curve can be trusted, and the file has room to wait for it."""
        return self.levelled and 3.5 * self.shortest_delay <= self.oldest

    def missing(self, youngest: float, oldest: float) -> float:
        """The share of fraud expected to be unreported in transactions whose ages span these days."""
        return _missing(self.share / (1 + self.beyond), youngest, oldest)

    def missing_at_most(self, youngest: float, oldest: float) -> float:
        """An upper bound on that share, at about 97.5%, given the curve's error and those days' own luck."""
        expected = self.missing(youngest, oldest)
        high = max(_missing(self.lower, youngest, oldest), expected)
        middle = (expected + high) / 2
        luck = 2.5 * np.sqrt(middle * (1 - middle) / max(self.per_day * (oldest - youngest), 1))
        return min(expected + float(np.hypot(high - expected, luck)), 1.0)


def _days_until(curve: Floats, share: float) -> int:
    return int(np.searchsorted(curve, share - 1e-12))


def _missing(curve: Floats, youngest: float, oldest: float) -> float:
    return float(1 - np.interp(np.linspace(youngest, oldest, 50), np.arange(len(curve)), curve).mean())


def maturity_of(frauds: pl.DataFrame, as_of: datetime, *, dates_only: bool) -> Maturity | None:
    """Estimate the curve from frauds' own report times; None if there are none.

    A young fraud is only in the file if it was reported quickly, so the plain distribution of delays is
    too fast. This is Lynden-Bell's (1971) estimator for such right-truncated data: the chance of a report
    on day n, given one by day n, is taken only from frauds at least n days old. Each incident
    counts once, since a hundred payments on one stolen card are one sign of how soon people notice.
    """
    # A fixed order keeps the sums of weights the same to the last bit.
    seen = frauds.filter(pl.col(REPORTED) <= as_of).sort(TIME, REPORTED, CARD)
    if seen.is_empty():
        return None
    day = ticks(DAY)
    happened = seen[TIME].to_physical().to_numpy() + (day - 1 if dates_only else 0)
    wait = np.maximum(-((happened - seen[REPORTED].to_physical().to_numpy()) // day), 0)
    age = np.maximum((ticks(as_of) - happened) // day, wait)
    size = seen.select(incident_size(pl.col(REPORTED).dt.date())).to_series().to_numpy()
    oldest, weight = int(age.max()), 1 / size
    incidents = round(weight.sum())

    length = int(wait.max()) + 1
    on_day = np.bincount(wait, weight, minlength=length)
    too_young = np.bincount(age + 1, weight, minlength=length).cumsum()[:length]
    # One straggler among the very oldest few frauds must not halve the whole curve.
    so_far = on_day.cumsum()
    could_tell = np.maximum(so_far - too_young, so_far.clip(1e-9, max(FEWEST_REPORTS, incidents / 3)))
    chance = on_day / could_tell
    share = np.append(np.cumprod(1 - chance[:0:-1])[::-1], 1.0)

    # Customers notice within days and chargebacks follow after weeks, so a young file can show a first wave
    # that looks complete. What is yet to come is judged by the pace of reports in the last third of its ages.
    late = 2 * oldest // 3
    stragglers, watched = weight @ (wait > late), max(weight @ np.maximum(age - late, 0), 1)
    fastest = (stragglers + 1 + 1.3 * np.sqrt(stragglers + 1)) / watched
    unseen = fastest * max(DISPUTE_DAYS - oldest, 0)
    beyond = float(stragglers / watched * oldest / 3)

    # Greenwood's variance, with one more late report so that a tail with none in it still has variance.
    variance = np.append(np.cumsum((chance / could_tell)[:0:-1])[::-1], 0.0)
    error = np.sqrt(variance + 1 / (weight @ (age >= late)) ** 2)
    at_worst = _days_until(share / (1 + unseen), MATURE_SHARE)
    levelled = at_worst < length and at_worst <= 2 * max(_days_until(share, MATURE_SHARE), 1)
    return Maturity(
        share,
        lower=share * np.exp(-2 * error) / (1 + max(unseen, 2 * beyond)),
        oldest=oldest,
        per_day=float(len(size) / size.mean() / max(oldest, 1)),
        reports=len(size),
        incidents=incidents,
        levelled=levelled and incidents >= FEWEST_REPORTS,
        beyond=beyond,
    )


def incident_size(day: pl.Expr) -> pl.Expr:
    """For each fraud, how many share its card and that day. One without a card stands alone."""
    return pl.when(pl.col(CARD).is_null()).then(1).otherwise(pl.len().over(CARD, day))
