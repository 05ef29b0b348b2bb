"""How quickly frauds get reported."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudfold.data.transactions import REPORTED, TIME
from fraudfold.durations import DAY, ticks

FEWEST_REPORTS = 10


@dataclass(frozen=True, eq=False)
class Maturity:
    """`share[n]` of fraud is reported within n days, going by `reports` reports up to `oldest` days old."""

    share: NDArray[np.float64]
    reports: int
    oldest: int

    def days_until(self, share: float) -> int:
        """Whole days until that share of fraud has been reported."""
        return int(np.searchsorted(self.share, share - 1e-12))

    def missing(self, youngest: float, oldest: float) -> float:
        """The share of fraud still unreported in transactions whose ages span these days."""
        ages = np.linspace(youngest, oldest, 50)
        return float(1 - np.interp(ages, np.arange(len(self.share)), self.share).mean())

    @property
    def settled(self) -> bool:
        """Whether the file is old enough to tell: its oldest frauds have had thrice the usual wait."""
        return self.reports >= FEWEST_REPORTS and 3 * self.days_until(0.9) <= self.oldest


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
    could_tell = np.maximum(on_day.cumsum() - too_young, min(FEWEST_REPORTS, len(wait)))
    earlier = 1 - on_day / could_tell
    share = np.append(np.cumprod(earlier[:0:-1])[::-1], 1.0)
    return Maturity(share, reports=len(wait), oldest=int(age.max()))
