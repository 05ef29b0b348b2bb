"""When each fraud becomes known."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from fraudfold.columns import CARD, DECLINED, LABEL, REPORTED, TIME, literal_col
from fraudfold.durations import DAY, TICK


@dataclass(frozen=True)
class LabelTiming:
    """How late labels arrive.

    A fraud is known from its own report time if it has one, and otherwise one delay after it happened:

    >>> rows = pl.DataFrame({
    ...     TIME: [datetime(2024, 1, day, 12) for day in (1, 2, 3)],
    ...     LABEL: [1, 1, 0],
    ...     REPORTED: [datetime(2024, 1, 20), None, None],
    ... })
    >>> [t and t.day for t in rows.select(LabelTiming(7 * DAY).reported).to_series()]
    [20, 9, None]

    Attributes:
        delay: How long before silence counts as genuine.
        dates_only: Transactions have no time of day, so the delay runs from the end of theirs.
        as_of: When the labels were exported. A later report is ignored: that row counts as genuine.
        own_reports: False to set recorded report times aside and let every label take the delay.
        period: How long after its date a transaction may have been made: more for weeks and months.
    """

    delay: timedelta
    dates_only: bool = False
    as_of: datetime | None = None
    own_reports: bool = True
    period: timedelta = DAY

    @property
    def lag(self) -> timedelta:
        """From a transaction's recorded time to the moment that its label is mature."""
        return self.delay + (self.period - TICK if self.dates_only else timedelta())

    @property
    def reported(self) -> pl.Expr:
        """The time at which each fraud is known; null for other rows."""
        known = pl.col(TIME) + self.lag
        if self.own_reports:
            known = pl.col(REPORTED).fill_null(known)
        return pl.when(pl.col(LABEL) == 1).then(known).alias(REPORTED)

    def apply(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """The rows with their labels as exported, and a report time on every fraud.

        A fraud on a declined payment keeps its report, for history and blocking, but loses its label: the
        genuine payments declined beside it have none.
        """
        if self.as_of is not None:
            too_late = pl.col(REPORTED) > self.as_of
            rows = rows.with_columns(pl.when(too_late).then(0).otherwise(LABEL).cast(pl.Int8).alias(LABEL))
        return rows.with_columns(self.reported, pl.when(~pl.col(DECLINED)).then(LABEL).alias(LABEL))


def labels_as_of(moment: datetime) -> pl.Expr:
    """The label as known at that moment, of rows that `LabelTiming.apply` has given report times.

    It is 1 for a fraud reported by then, and 0 for every other row, also one whose label is unknown.
    """
    known = (pl.col(REPORTED) <= moment) & pl.col(LABEL).is_not_null()
    return known.fill_null(False).cast(pl.Int8).alias(LABEL)


def frauds_of(rows: pl.LazyFrame, *more: str) -> pl.DataFrame:
    """The time, report time, card and `more` columns of every fraud, oldest first."""
    frauds = rows.filter((pl.col(LABEL) == 1) | pl.col(REPORTED).is_not_null())
    return frauds.select(TIME, REPORTED, CARD, *map(literal_col, more)).collect(engine="streaming").sort(TIME)
