"""Which of a label file's times says when the fraud became known."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from fraudfold.data.infer import label_role
from fraudfold.data.infer.label_join import Join
from fraudfold.data.infer.profile import Profile
from fraudfold.data.infer.rules import Guess
from fraudfold.data.parse import ids
from fraudfold.data.parse.times import read_reports, read_times
from fraudfold.data.schema import Schema
from fraudfold.durations import DAY
from fraudfold.errors import InputError
from fraudfold.io.raw_table import RawTable

_SETTLED = 3 * DAY  # what follows every payment this soon is more likely its booking than a report


class _Lags(NamedTuple):
    """For each id, from its first payment to its first such time. `of_events` if its rows differ in that."""

    name: str
    lags: pl.Series
    of_events: bool
    dates_only: bool

    @property
    def follow(self) -> bool:
        """It comes after the payment, and is not the payment's own time, be it in another zone."""
        same_day = (self.lags.abs() < DAY).sum() >= 0.9 * self.lags.len()
        own = same_day and (self.dates_only or self.lags.n_unique() <= 3)
        return (self.lags > -DAY).sum() > 0.8 * self.lags.len() and not own


def time_columns(columns: Sequence[Profile]) -> list[Profile]:
    return [c for c in columns if c.shape == "time" or (c.words & {"time", "date", "created"} and c.is_unix)]


def report_time(theirs: Sequence[Profile], table: RawTable, join: Join, schema: Schema) -> Guess:
    """The first time that follows the payment. Deadlines and outcomes come later.

    Those named as reports are tried first, with the time of each event where a dispute has several rows.
    """
    named, by_name = [c.name for c in theirs if label_role.holds_reports(c)], label_role.label_time(theirs)
    times = list(
        dict.fromkeys([*(c.name for c in time_columns(theirs) if c.distinct > 1 or c.filled < 5), *named])
    )
    if not (times and schema.roles.time) or times == [by_name.name]:
        return by_name
    file, found = theirs[0].table, []
    for name in times:
        try:
            found.append(_lags(table, file, join, name, schema))
        except InputError:  # if it is the only one, its fault is worth a question
            if len(times) == 1:
                raise
    after = [each for each in found if each.follow]
    after = [each for each in after if each.name in named or each.of_events] or after
    after = [
        each for each in after if each.name in named or (each.lags > _SETTLED).sum() > 0.05 * each.lags.len()
    ] or after
    if not after:
        return by_name
    most = max(each.lags.len() for each in after)
    first = min(
        (each for each in after if each.lags.len() >= 0.9 * most),
        key=lambda each: (each.lags.dt.total_hours().to_numpy().mean(), not each.of_events),
    )
    return Guess((first.name,), f"it is the first time in {file.name} that follows the payment")


def _lags(table: RawTable, file: RawTable, join: Join, name: str, schema: Schema) -> _Lags:
    times, key = read_times(table, schema.roles.time, schema.time_format), ids.key(table, join.own).value
    theirs, moment = ids.key(file, join.theirs).value.cast(table.dtype(key), strict=False), pl.col("moment")
    reported, _ = read_reports(file, name, times.format)
    reports = file.frame.select(key=theirs, moment=reported).drop_nulls()
    firsts = reports.group_by("key").agg(moment.min(), events=moment.n_unique()).collect()
    paid = table.frame.select(key=key, paid=times.clock).filter(pl.col("key").is_in(firsts["key"].implode()))
    both = firsts.join(paid.group_by("key").min().collect(engine="streaming"), on="key").drop_nulls()
    dates_only = bool(times.format.dates_only) or not Profile(file, name, times.format.pattern).timed
    return _Lags(
        name, both["moment"] - both["paid"], (both["events"] > 1).sum() > 0.05 * both.height, dates_only
    )
