"""The chosen time against the file's other times, once every label is known."""

import shlex

import numpy as np
import polars as pl

from fraudfold.columns import LABEL, ROW, TIME
from fraudfold.data.infer.profile import Profile
from fraudfold.data.infer.time_lags import Lag, in_days
from fraudfold.data.infer.time_role import holds_unix_times, time_with_clock, which_time
from fraudfold.data.parse.times import as_flags
from fraudfold.data.schema import TOLERANCE, Schema
from fraudfold.data.typed_rows import typed_rows
from fraudfold.errors import with_flags
from fraudfold.findings import Finding, FindingType
from fraudfold.io.raw_table import SAMPLE, RawTable

TIME_LAGS = FindingType(
    "time_lags_for_frauds",
    "The given time comes later for frauds than another time does",
    "{time} comes days after {other} for frauds, and not for genuine payments. It may be the time of the "
    "chargeback, which misplaces every fraud.",
    "If {other} is when the payment was made, use {flags}.",
)
LIKELY_REPORTS = FindingType(
    "likely_report_times",
    "Another time comes later for frauds alone",
    "{other} comes days after {time} for frauds, and not for genuine payments.",
    "If it says when each fraud was reported, add --label-time {quoted}.",
    "note",
)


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
    for column in (column for column in others if sample[column.name].dtype != pl.String):
        other, days = column.name, in_days(sample[column.name])
        if np.isnan(days).mean() <= TOLERANCE and Lag.between(own, days, fraud).for_frauds:
            better = time_with_clock(column, columns).names
            if schema.reasons.get("time", "given") != "given":
                raise which_time(roles.time, better, "for frauds, and not for genuine payments")
            return schema, [TIME_LAGS(time=time, other=other, flags=with_flags(as_flags(better)))]
        if not roles.label_time and Lag.between(days, own, fraud).for_frauds:
            findings.append(LIKELY_REPORTS(time=time, other=other, quoted=shlex.quote(other)))
    return schema, findings
