"""Which of a label file's times says when the fraud became known."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from fraudfold.conditions import setting
from fraudfold.data.infer import label_role
from fraudfold.data.infer.label_join import Join
from fraudfold.data.infer.profile import Profile
from fraudfold.data.infer.rules import REPORT, WHEN, Guess
from fraudfold.data.parse import ids
from fraudfold.data.parse.serials import are_day_numbers
from fraudfold.data.parse.times import read_reports, read_times
from fraudfold.data.schema import LATEST_DISPUTE, Schema
from fraudfold.data.vocabulary import name_words
from fraudfold.errors import InputError
from fraudfold.io.raw_table import RawTable

_NEVER = {"later", "measure", "aside"}  # of the settlement, the delivery or the account
_OF_THE_CASE = re.compile("(?i)open|updat|modif")
_AT_ITS_END = re.compile(r"due|deadline|respon|\bend|clos|resol|updat|modif")


class _Lags(NamedTuple):
    """For each id, from its first payment to its first such time. `of_events` if its rows differ in that."""

    column: Profile
    lags: pl.Series
    of_events: bool
    timed: bool

    @property
    def follow(self) -> bool:
        """It comes after the payment, and is not the payment's own time in some zone or rounding."""
        hours = self.lags.dt.total_seconds().to_numpy() / 3600
        if not len(hours) or np.mean((hours > -24) & (hours < 24 * LATEST_DISPUTE.days)) <= 0.8:
            return False
        # Zones differ by quarters of an hour, and summer time by one hour more.
        off_zone = (
            np.median(np.abs((hours + 0.125) % 0.25 - 0.125)) > 0.025
            or np.ptp(np.quantile(hours, [0.1, 0.9])) > 2
        )
        later_that_day = self.timed and off_zone and np.mean(hours > 0) > 0.8
        return bool(np.mean(hours >= 24) > 0.1 or later_that_day)

    @property
    def rank(self) -> int:
        """Reports and events come first, then times of any name, then deadlines and outcomes."""
        if _AT_ITS_END.search(" ".join(name_words(self.column.name))):
            return 2
        return 0 if self.of_events or _words(self.column) & REPORT else 1


def time_columns(columns: Sequence[Profile]) -> list[Profile]:
    """Among so few columns, a spreadsheet's day numbers need no telling name."""

    def holds_times(column: Profile) -> bool:
        if column.shape != "number" or column.words & {"id", "code", "amount", "value"}:
            return column.shape == "time"
        days = column.values.cast(pl.Float64, strict=False).drop_nulls().to_numpy()
        return bool(column.words & WHEN and column.is_unix) or are_day_numbers(days)

    return list(filter(holds_times, columns))


def _words(column: Profile) -> frozenset[str]:
    """In a label file, the first report is no summary of the past."""
    return column.without({"first"})


def report_time(theirs: Sequence[Profile], table: RawTable, join: Join, schema: Schema) -> Guess:
    """The earliest of the best ranked times that follow the payment. If no name supports it, a question."""
    by_name = label_role.label_time(theirs)
    times = [
        column
        for column in time_columns(theirs)
        if not _words(column) & _NEVER or _OF_THE_CASE.search(column.name)
        if column.distinct > 1 or column.filled < 5
    ]
    if not schema.roles.time or [column.name for column in times] in ([], [by_name.name]):
        return by_name
    file, found = times[0].table, []
    for column in times:
        try:
            found.append(_lags(table, column, join, schema))
        except InputError:  # if it is the only one, its fault is worth a question
            if len(times) == 1:
                raise
    if not (after := [each for each in found if each.follow]):
        return by_name
    rank = min(each.rank for each in after)
    best = [each for each in after if each.rank == rank]
    most = max(each.lags.len() for each in best)
    best.sort(
        key=lambda e: (e.lags.len() < 0.9 * most, e.lags.dt.total_hours().to_numpy().mean(), not e.of_events)
    )
    names = [each.column.name for each in best]
    # A list of accounts may hold any of their dates, and a wrong one would pass for a dated list.
    if rank and (len(best) > 1 or (join.by_key and not best[0].column.words <= WHEN)):
        raise InputError(
            f"{' or '.join(names)} in {file.name} may say when the fraud was reported. Name the one that "
            f"does, as in {setting('--label-time', names[0])}, or add `--label-time none`."
        )
    return Guess((names[0],), f"it is the first time in {file.name} that follows the payment")


def _lags(table: RawTable, column: Profile, join: Join, schema: Schema) -> _Lags:
    file, name = column.table, column.name
    times, key = read_times(table, schema.roles.time, schema.time_format), ids.key(table, join.own).value
    theirs, moment = ids.key(file, join.theirs).value.cast(table.dtype(key), strict=False), pl.col("moment")
    reported, _ = read_reports(file, name, times.format)
    reports = file.frame.select(key=theirs, moment=reported).drop_nulls()
    firsts = reports.group_by("key").agg(moment.min(), events=moment.n_unique()).collect()
    paid = table.frame.select(key=key, paid=times.clock).filter(pl.col("key").is_in(firsts["key"].implode()))
    both = firsts.join(paid.group_by("key").min().collect(engine="streaming"), on="key").drop_nulls()
    of_events, timed = (both["events"] > 1).sum() > 0.05 * both.height, column.timed or column.numeric
    return _Lags(column, both["moment"] - both["paid"], of_events, timed and not times.format.dates_only)
