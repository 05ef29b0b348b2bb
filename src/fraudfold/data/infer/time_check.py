"""The chosen time against the file's other times, once every label is known."""

import shlex
from dataclasses import replace

import numpy as np
import polars as pl

from fraudfold.columns import LABEL, ROW, TIME
from fraudfold.data.infer.profile import Profile
from fraudfold.data.infer.time_lags import Lag, in_days
from fraudfold.data.infer.time_role import holds_unix_times, named_better, time_with_clock, which_time
from fraudfold.data.parse.times import as_flags, read_other, read_times
from fraudfold.data.schema import TOLERANCE, Schema
from fraudfold.data.typed_rows import typed_rows
from fraudfold.errors import with_flags
from fraudfold.findings import Finding, FindingType
from fraudfold.io.raw_table import SAMPLE, RawTable

TIME_LAGS = FindingType(
    "time_lags_for_frauds",
    "The given time comes later for frauds than another time does",
    "{time} is taken for the time of payment, but comes days after {other} for frauds, and not for genuine "
    "payments. If it is the time of the chargeback, every fraud is misplaced and the figures are unreliable.",
    "If {other} is when the payment was made, use {flags}.",
)
LIKELY_REPORTS = FindingType(
    "likely_report_times",
    "Another time comes later for frauds alone",
    "{other} comes days after {time} for frauds, and not for genuine payments. It may say when each fraud "
    "was reported, but is not used for that.",
    "If it does, use it in place of one delay for all frauds, with --label-time {quoted}.",
    "note",
)
DAY_NUMBERS = FindingType(
    "day_numbers",
    "Numbers were taken as a spreadsheet's dates",
    "The numbers in {names} are read as a spreadsheet's dates, in which 45292 is 2024-01-01.",
    "If one is a quantity, rename the column with a word such as value.",
    "note",
)


def check_day_numbers(table: RawTable, schema: Schema) -> tuple[Schema, list[Finding]]:
    """Numbers that were taken for dates are numbers after all, if they miss the transactions' span."""
    form, kinds, dates = schema.time_format, dict(schema.kinds), []
    others = [
        (table, name) for name in table.columns if kinds[name] == "time" and name not in schema.roles.time
    ]
    reports = [(file, link.time) for file, link in zip(table.labels, schema.links, strict=True) if link.time]
    for file, name in others + (reports if form.dated else []):
        if not (times := read_other(file, name, form)) or times.format.unit != "excel":
            continue
        if form.dated and file is table and name != schema.own_label_time:
            own, other = read_times(table, schema.roles.time, form).clock.dt.date(), times.clock.dt.date()
            if not table.aggregate((other.min() <= own.max()) & (other.max() >= own.min()))[0]:
                kinds[name] = "number"
                continue
        dates.append(name)
    return replace(schema, kinds=kinds), [DAY_NUMBERS(names=", ".join(dates))] if dates else []


def check_time(table: RawTable, schema: Schema) -> tuple[Schema, list[Finding]]:
    """A time that lags for frauds is not the payment's, though it may be the report's."""
    roles, kinds, time = schema.roles, schema.kinds, " and ".join(schema.roles.time)
    columns = [Profile(table, name, schema.time_format.pattern) for name in table.columns]
    # A last login or a previous payment is expected to come earlier.
    free = [c for c in columns if c.name not in (*roles.time, roles.label_time) and "measure" not in c.words]
    others = [
        c for c in free if kinds[c.name] == "time" or (kinds[c.name] == "number" and holds_unix_times(c))
    ]
    if not (others and schema.time_format.dated):
        return schema, []
    drawn = (pl.col(LABEL) == 1) | ((pl.col(LABEL) == 0) & (pl.col(ROW) % (table.size // SAMPLE + 1) == 0))
    names = [column.name for column in others]
    rows = typed_rows(table, schema).rows.filter(drawn).select(pl.selectors.by_name(TIME, LABEL, *names))
    sample = rows.collect(engine="streaming")
    own, fraud, findings = in_days(sample[TIME]), sample[LABEL].to_numpy() == 1, []
    guessed, when = schema.reasons.get("time", "given") != "given", "for frauds, and not for genuine payments"
    for column in (column for column in others if sample[column.name].dtype != pl.String):
        other, days = column.name, in_days(sample[column.name])
        if np.isnan(days).mean() <= TOLERANCE and Lag.between(own, days, fraud).for_frauds:
            better = time_with_clock(column, columns).names
            if guessed:
                raise which_time(roles.time, better, when)
            return schema, [TIME_LAGS(time=time, other=other, flags=with_flags(as_flags(better)))]
        if not roles.label_time and Lag.between(days, own, fraud).for_frauds:
            if guessed and named_better(column, roles.time[0]):
                raise which_time(time_with_clock(column, columns).names, roles.time, when)
            findings.append(LIKELY_REPORTS(time=time, other=other, quoted=shlex.quote(other)))
    return schema, findings
