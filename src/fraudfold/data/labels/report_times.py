"""When each fraud became known."""

from datetime import datetime

import polars as pl

from fraudfold.columns import LABEL, REPORTED, TIME
from fraudfold.data.parse.ids import filled
from fraudfold.data.parse.times import TimeFormat, read_reports
from fraudfold.data.schema import LATEST_DISPUTE, TOLERANCE
from fraudfold.durations import DAY
from fraudfold.errors import InputError
from fraudfold.findings import Finding, FindingType
from fraudfold.io.raw_table import RawTable

NO_TIME = pl.lit(None, pl.Datetime("us"))
_GAP = 90 * DAY  # a silence after which a few stray reports are taken for typing errors

UNUSABLE_REPORTS = FindingType(
    "unusable_report_times",
    "Some report times are unreadable or far off, so those frauds take the delay",
    "{count:,} of {fault}[, such as {example}]. Those frauds are taken to be reported after the usual delay.",
    "Mend them in the file.",
)
EARLY_REPORTS = FindingType(
    "report_before_transaction",
    "Reports precede their transactions, and were moved up",
    "{count:,} of {frauds:,} frauds are reported on a day before they happened. They count as reported at "
    "once, which can make the figures too good.",
    "Check that the right column gives the date of the report (--label-time), and that day and month are "
    "not swapped (--date-order).",
)
INSTANT_REPORTS = FindingType(
    "instant_reports",
    "Every report falls on its transaction's day",
    "Every fraud is reported on the day it happened, so {name} may be the date of the transaction. If "
    "reports really take longer, the figures are too good.",
    "If it is not the date of the report, ignore it with --label-time none.",
)
Reports = tuple[pl.Expr, list[Finding]]


def report_times(table: RawTable, name: str, label: pl.Expr, like: TimeFormat) -> Reports:
    """The column on the clock of the transactions. A fraud whose report time is unreadable stays a fraud."""
    reported, _ = read_reports(table, name, like)
    written = (label == 1) & filled(table, name)
    wrong = written & reported.is_null()
    count, total = table.aggregate(wrong.sum(), written.sum())
    if not count:
        return reported, []
    fault, example = f"the {total:,} report times in {name} are unreadable", table.example(name, wrong)
    if count > max(1, TOLERANCE * total) or count == total:
        raise InputError(
            f"{count:,} of {fault}, such as {example}. Give their pattern with --time-format, name another "
            "column with --label-time, or mend them."
        )
    return reported, [UNUSABLE_REPORTS(count=count, fault=fault, example=example)]


def newest_report(reports: pl.Series, last: datetime) -> datetime:
    """The newest that is no typing error, or the `last` transaction if that is later."""
    later, latest = reports.filter(reports > last).clip(upper_bound=datetime.max).sort(), last
    for position, moment in enumerate(later):
        few = reports.len() >= 10 and later.len() - position <= max(1, TOLERANCE * reports.len())
        if moment - latest > (_GAP if few else LATEST_DISPUTE):
            break
        latest = moment
    return latest


def checked_reports(rows: pl.LazyFrame, first: datetime, last: datetime, name: str) -> Reports:
    """REPORTED for frauds alone, never far from the data, and never before the transaction."""
    reported, time = pl.col(REPORTED), pl.col(TIME)
    known = rows.filter(pl.col(LABEL) == 1, reported.is_not_null())
    frauds = known.select(TIME, REPORTED).collect(engine="streaming")
    latest = newest_report(frauds[REPORTED], last)
    near, findings = reported.is_between(first - _GAP, latest), []
    if (far := frauds.filter(~near)[REPORTED].cast(pl.String)).len():
        fault = f"{frauds.height:,} report times lie far from all others"
        findings.append(UNUSABLE_REPORTS(count=far.len(), fault=fault, example=far[0][:10]))
    if early := frauds.filter(near, reported.dt.date() < time.dt.date()).height:
        rare = early <= TOLERANCE * frauds.height
        findings.append(EARLY_REPORTS(count=early, frauds=frauds.height, level="note" if rare else None))
    elif frauds.height >= 10 and (frauds[REPORTED].dt.date() == frauds[TIME].dt.date()).all():
        findings.append(INSTANT_REPORTS(name=name))
    return pl.when(pl.col(LABEL) == 1, near).then(pl.max_horizontal(reported, time)), findings
