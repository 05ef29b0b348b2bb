"""What the gaps between a row's times say about which of them is the payment's."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import polars as pl

from fraudfold.columns import Array
from fraudfold.data.parse.times import UNITS, unix_unit
from fraudfold.durations import DAY, ticks

_LATE = 0.95  # days. Time zones and clocks explain less.
_SOON = 7  # days within which most payments are booked
_STRAY = 0.02  # the share of rows that may go against a pattern
_FEWEST = 5  # rows that make one
T = TypeVar("T")


def in_days(times: pl.Series) -> Array:
    """Times, or Unix times, as days since 1970; NaN where blank. Dates alone are taken at noon."""
    if times.dtype.is_numeric():
        unit = times.count() and unix_unit(times.drop_nulls().to_numpy())
        days = times.to_numpy() / (86_400 / UNITS[unit] if unit else np.nan)
    else:
        days = times.dt.epoch("us").to_numpy() / ticks(DAY)
    return days if np.nansum(days % 1) else days + 0.5


@dataclass(frozen=True)
class Lag:
    """How many days one time comes after another, in the rows that have both; and which are frauds."""

    days: Array
    fraud: Array

    @classmethod
    def between(cls, later: Array, earlier: Array, fraud: Array | None = None) -> "Lag":
        both = ~np.isnan(later - earlier)
        return cls((later - earlier)[both], (np.zeros_like(both) if fraud is None else fraud)[both])

    @property
    def follows(self) -> bool:
        """It is not earlier, and mostly comes within days: a signup is further from its payments."""
        usual = self.days[~self.fraud]
        if usual.size < _FEWEST:
            return False
        return bool((usual <= -_LATE).mean() <= _STRAY and np.quantile(usual, 0.75) <= _SOON)

    def share_later(self, days: float = _LATE) -> float:
        """The share of rows in which it follows by more than that; 0 if they are too few to count."""
        count = (self.days > days).sum() if self.follows else 0
        return count / self.days.size if count >= _FEWEST else 0.0

    @property
    def for_frauds(self) -> bool:
        """It follows, and most frauds by a day more than genuine payments do."""
        if not self.follows:
            return False
        late = self.days[self.fraud] > np.quantile(self.days[~self.fraud], 0.9) + _LATE
        return bool(late.sum() >= max(_FEWEST, late.size / 2))


def truncates(coarse: Array, fine: Array) -> bool:
    """Whether `coarse` is the hour, day, week or month in which `fine` falls, perhaps in another zone."""
    both = ~np.isnan(coarse - fine)
    coarse, fine = coarse[both], fine[both]
    if coarse.size < _FEWEST or not _on_the_hour(coarse) or _on_the_hour(fine):
        return False
    if (coarse % 1 == 0.5).all():  # dates, which were taken at noon
        coarse = coarse - 0.5
    steps, gaps = np.diff(np.unique(coarse)), fine - coarse
    period = min(np.median(steps), 31) if steps.size else 31
    inside, near = (((gaps >= -slack) & (gaps < period + slack)).mean() for slack in (0, _LATE))
    return bool(inside > 0.5 and near >= 1 - _STRAY)


def _on_the_hour(days: Array) -> bool:
    return np.allclose(days * 24, np.round(days * 24), rtol=0, atol=1e-6)


def signups(times: dict[T, Array], card: pl.Series) -> list[T]:
    """The times that stay the same for each card, and come before the one that changes most."""

    def changes(days: Array) -> int:
        rows = pl.DataFrame({"card": card, "days": days}, nan_to_null=True).drop_nulls()
        return rows.n_unique() - rows["card"].n_unique()

    counts = {key: changes(days) for key, days in times.items()}
    if (most := max(counts.values(), default=0)) < 4 * _FEWEST:
        return []
    varying = times[max(counts, key=counts.__getitem__)]
    fixed = (k for k in times if counts[k] <= _STRAY * most and np.unique(times[k]).size >= 4 * _FEWEST)
    return [k for k in fixed if (varying - times[k] > _LATE).sum() > (varying - times[k] <= _LATE).sum()]
