"""What the gaps between a row's times say about which of them is the payment's."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fraudfold.columns import Array
from fraudfold.data.parse.times import UNITS, unix_unit
from fraudfold.durations import DAY, ticks

_LATE = 0.95  # days. Time zones and clocks explain less.
_SOON = 7  # days within which most payments are booked
_STRAY = 0.02  # the share of rows that may go against a pattern
_FEWEST = 5  # rows that make one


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
    def between(cls, later: Array, earlier: Array, fraud: Array) -> "Lag":
        both = ~np.isnan(later - earlier)
        return cls((later - earlier)[both], fraud[both])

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


def fixed_per_card(fixed: Array, varying: Array, card: pl.Series) -> bool:
    """Whether each card has an earlier time of its own in `fixed`, while `varying` moves on."""
    rows = pl.DataFrame({"card": card, "fixed": fixed, "varying": varying}, nan_to_null=True).drop_nulls()
    cards = rows["card"].n_unique()
    changes, moves = (rows.select("card", name).n_unique() - cards for name in ("fixed", "varying"))
    if moves < 4 * _FEWEST or changes > _STRAY * moves or rows["fixed"].n_unique() < 4 * _FEWEST:
        return False
    return bool(np.nanmedian(varying - fixed) > _LATE)
