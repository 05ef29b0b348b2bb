"""What a recorded date stands for, and arithmetic in whole weeks or months where that is all a file has."""

import math
from calendar import monthrange
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

import polars as pl

from fraudfold.columns import TIME
from fraudfold.data.transactions import Transactions
from fraudfold.durations import DAY, EPOCH, TICK

WEEK, MONTH = 7 * DAY, 30 * DAY


@dataclass(frozen=True)
class Period:
    """The stretch that begins at each date. In `monthly` files, every 30 days of a length are a month.

    >>> months = Period(MONTH, datetime(2024, 1, 1), monthly=True)
    >>> months.shift(datetime(2024, 2, 1), 2 * MONTH)
    datetime.datetime(2024, 4, 1, 0, 0)
    """

    length: timedelta = DAY
    origin: datetime = EPOCH
    monthly: bool = False

    @classmethod
    def of(cls, tx: Transactions) -> "Period":
        """A day, unless all dates lie on a grid of a week or more."""
        if not tx.dates_only:
            return cls()
        dates = tx.rows.select(pl.col(TIME).unique()).collect(engine="streaming")[TIME].sort().to_list()
        if len(dates) < 3:
            return cls()
        months = cls(MONTH, max(dates, key=lambda date: date.day), monthly=True)
        for grid in (months, cls(DAY, dates[0])):
            steps = [grid.between(*pair) // TICK for pair in pairwise(dates)]
            length = math.gcd(*steps) * TICK
            if length == min(steps) * TICK and length >= WEEK and not length % grid.length:
                return cls(length, grid.origin, grid.monthly)
        return cls()

    @property
    def coarse(self) -> bool:
        return self.length > DAY

    @property
    def longest(self) -> timedelta:
        """The most that one period lasts on the calendar."""
        return self.length * 31 / 30 if self.monthly else self.length

    def gap(self, delay: timedelta) -> timedelta:
        """What a plan leaves between two windows so that `delay` passes: whole periods, even in February."""
        if not self.coarse:
            return delay
        return math.ceil(delay / (self.length * 28 / 30 if self.monthly else self.length)) * self.length

    def shift(self, moment: datetime, length: timedelta) -> datetime:
        return self._at(self._offset(moment) + length)

    def between(self, start: datetime, end: datetime) -> timedelta:
        return self._offset(end) - self._offset(start)

    def floor(self, moment: datetime, step: timedelta) -> datetime:
        return self._at(self._offset(moment) // step * step)

    def _offset(self, moment: datetime) -> timedelta:
        if not self.monthly:
            return moment - self.origin
        months = 12 * (moment.year - self.origin.year) + moment.month - self.origin.month
        months -= moment < self._at(months * MONTH)
        return months * MONTH + min(moment - self._at(months * MONTH), MONTH - TICK)

    def _at(self, offset: timedelta) -> datetime:
        if not self.monthly:
            return self.origin + offset
        months, rest = divmod(offset, MONTH)
        year, month = divmod(12 * self.origin.year + self.origin.month - 1 + months, 12)
        return datetime(year, month + 1, min(self.origin.day, monthrange(year, month + 1)[1])) + rest
