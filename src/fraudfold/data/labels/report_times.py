"""When each fraud became known."""

from datetime import datetime

import polars as pl

from fraudfold.columns import LABEL, REPORTED, TIME
from fraudfold.data.parse.ids import filled
from fraudfold.data.parse.times import read_reports
from fraudfold.data.schema import TOLERANCE, Schema
from fraudfold.durations import DAY
from fraudfold.errors import InputError
from fraudfold.findings import Finding
from fraudfold.io.raw_table import RawTable

_GAP = 90 * DAY  # a silence after which a few stray reports are taken for typing errors
_NEVER = 1_100 * DAY  # no scheme allows a dispute this late


def report_times(table: RawTable, name: str, label: pl.Expr, layout: Schema) -> pl.Expr:
    """The column on the clock of the transactions. A fraud whose report time is unreadable stays a fraud."""
    reported, order = read_reports(table, name, layout.spelling)
    layout.spelling.order = layout.spelling.order or order
    written = (label == 1) & filled(table, name)
    wrong = written & reported.is_null()
    count, total = table.ask(wrong.sum(), written.sum())
    if count:
        message = (
            f"{count:,} of the {total:,} report times in {name} are unreadable, "
            f"such as {table.example(name, wrong)}."
        )
        if count > max(1, TOLERANCE * total) or count == total:
            raise InputError(f"{message} Mend them, or name another column with --label-time.")
        message += " Those frauds are taken to be reported after the usual delay."
        layout.findings.append(Finding("unusable_report_times", message, "Mend them in the file.", "warning"))
    return reported


def checked_reports(rows: pl.LazyFrame, first: datetime, last: datetime, layout: Schema) -> pl.Expr:
    """REPORTED for frauds alone, never far from the data, and never before the transaction."""
    reported, time = pl.col(REPORTED), pl.col(TIME)
    frauds = (
        rows.filter(pl.col(LABEL) == 1, reported.is_not_null())
        .select(TIME, REPORTED)
        .collect(engine="streaming")
    )
    later = frauds[REPORTED].filter(frauds[REPORTED] > last).clip(upper_bound=datetime.max).sort()
    latest = last
    for position, moment in enumerate(later):
        few = frauds.height >= 10 and later.len() - position <= max(1, TOLERANCE * frauds.height)
        if moment - latest > (_GAP if few else _NEVER):
            break
        latest = moment
    near = reported.is_between(first - _GAP, latest)
    if (far := frauds.filter(~near)).height:
        message = (
            f"{far.height:,} of {frauds.height:,} report times lie far from all others, such as "
            f"{far[REPORTED].cast(pl.String)[0][:10]}. "
            "Those frauds are taken to be reported after the usual delay."
        )
        layout.findings.append(Finding("unusable_report_times", message, "Mend them in the file.", "warning"))
    if early := frauds.filter(near, reported.dt.date() < time.dt.date()).height:
        layout.findings.append(
            Finding(
                "report_before_transaction",
                f"{early:,} of {frauds.height:,} frauds are reported on a day before they happened, "
                "and count as reported at once.",
                "Check that --label-time names the date of the report, and that --date-order is right.",
                "warning" if early > TOLERANCE * frauds.height else "note",
            )
        )
    elif frauds.height >= 10 and (frauds[REPORTED].dt.date() == frauds[TIME].dt.date()).all():
        message = (
            f"Every fraud is reported on the day it happened, so {layout.roles.label_time} "
            "may be the date of the transaction."
        )
        layout.findings.append(
            Finding("instant_reports", message, "If so, add --label-time none.", "warning")
        )
    return pl.when(pl.col(LABEL) == 1, near).then(pl.max_horizontal(reported, time))
