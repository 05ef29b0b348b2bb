"""How quickly frauds get reported."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudfold.data.transactions import REPORTED, TIME
from fraudfold.durations import DAY, ticks

FEWEST_REPORTS = 10
MATURE_SHARE = 0.9
DISPUTE_DAYS = 120  # how long card schemes commonly allow for a dispute


@dataclass(frozen=True, eq=False)
class Maturity:
    """`share[n]` of fraud is reported within n days, going by `reports` reports up to `oldest` days old.

    `unseen` is the most that could plausibly come later than any fraud in the file has had time for.
    """

    share: NDArray[np.float64]
    reports: int
    oldest: int
    unseen: float = 0.0

    def days_until(self, share: float) -> int:
        """Whole days until that share of fraud has been reported."""
        return int(np.searchsorted(self.share, share - 1e-12))

    def missing(self, youngest: float, oldest: float) -> float:
        """The share of fraud still unreported in transactions whose ages span these days."""
        ages = np.linspace(youngest, oldest, 50)
        return float(1 - np.interp(ages, np.arange(len(self.share)), self.share).mean())

    @property
    def settled(self) -> bool:
        """Whether the file is old enough to tell.

        Its oldest frauds have had thrice the usual wait, and reports still to come would not double it.
        """
        usual, at_worst = self.days_until(MATURE_SHARE), self.days_until(MATURE_SHARE * (1 + self.unseen))
        levelled = at_worst < len(self.share) and at_worst <= 2 * max(usual, 1)
        return self.reports >= FEWEST_REPORTS and 3 * usual <= self.oldest and levelled


def maturity_of(frauds: pl.DataFrame, as_of: datetime, *, dates_only: bool) -> Maturity | None:
    """Estimate the curve from frauds' own report times; None if there are none.

    A young fraud is only in the file if it was reported quickly, so the plain distribution of delays is
    too fast. This is Lynden-Bell's (1971) estimator for such right-truncated data: the chance of a report
    on day n, given one by day n, is taken only from frauds at least n days old.
    """
    seen = frauds.filter(pl.col(REPORTED) <= as_of)
    if seen.is_empty():
        return None
    day = ticks(DAY)
    happened = seen[TIME].to_physical().to_numpy() + (day - 1 if dates_only else 0)
    wait = np.maximum(-((happened - seen[REPORTED].to_physical().to_numpy()) // day), 0)
    age = np.maximum((ticks(as_of) - happened) // day, wait)

    length = int(wait.max()) + 1
    on_day = np.bincount(wait, minlength=length)
    too_young = np.bincount(age + 1, minlength=length).cumsum()[:length]
    # One straggler among the very oldest few frauds must not halve the whole curve.
    so_far = on_day.cumsum()
    could_tell = np.maximum(so_far - too_young, so_far.clip(1, FEWEST_REPORTS))
    earlier = 1 - on_day / could_tell
    share = np.append(np.cumprod(earlier[:0:-1])[::-1], 1.0)
    return Maturity(share, reports=len(wait), oldest=int(age.max()), unseen=_unseen(wait, age))


def _unseen(wait: NDArray[np.int64], age: NDArray[np.int64]) -> float:
    """Reports per known fraud yet to come, if they keep their latest pace until disputes close.

    Customers notice within days and chargebacks follow after weeks, so a young file can show a first wave
    that looks complete. The pace is a 90% upper bound, taken over the last third of the ages in the file.
    """
    late = 2 * age.max() // 3
    count, watched = (wait > late).sum() + 1, np.maximum(age - late, 0).sum()
    return float((count + 1.3 * np.sqrt(count)) / max(watched, 1) * max(DISPUTE_DAYS - age.max(), 0))
