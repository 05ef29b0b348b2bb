"""Separate lists of frauds or labels, joined to the transactions on an id or an account."""

from dataclasses import replace
from datetime import datetime, time
from typing import Any, NamedTuple

import polars as pl

from fraudfold.columns import LABEL, REPORTED, ROW, TIME
from fraudfold.data.infer.profile import FEW
from fraudfold.data.labels.conditions import holds_for_blanks, where
from fraudfold.data.labels.report_times import NO_TIME, newest_report, report_times
from fraudfold.data.labels.values import read_labels
from fraudfold.data.parse import ids
from fraudfold.data.quality import usable_rows
from fraudfold.data.schema import TOLERANCE, LabelLink, Schema
from fraudfold.durations import DAY, TICK, parse_duration
from fraudfold.errors import InputError
from fraudfold.findings import Finding, FindingType, Level
from fraudfold.io.raw_table import RawTable, memoised, shown

FROM_LABEL_FILE = "it comes from the label file"

_KEY, _AS, _AT = "ff:key", "ff:listed as", "ff:listed at"
_UNKNOWN = -1  # as listed: below genuine and fraud, which both overrule it

UNREADABLE_LABELS = FindingType(
    "unreadable_labels",
    "A few values in the label file became unknown",
    "{count:,} entries that should say fraud or genuine are unreadable[, such as {example}]. They count as "
    "neither.",
    "Correct them in the file, or say which values mean fraud with --fraud-value.",
)
UNMATCHED_REPORTS = FindingType(
    "unmatched_reports",
    "Some reports match no transaction",
    "{count:,} of the {size:,} ids in {file} match no transaction[, such as {example} in its column {id}]. "
    "Any fraud among them goes uncounted.",
    "That is as it should be if that file covers more time than the transactions. If not, check that both "
    "write ids alike.",
)
UNLISTED_TRANSACTIONS = FindingType(
    "unlisted_transactions",
    "The label file leaves most rows unknown",
    "{file} covers only {count:,} of {size:,} transactions. The rest count as neither fraud nor genuine, so "
    "the figures may not hold for them.",
    "If the rest are genuine, say which of the file's rows mean fraud with --fraud-if.",
)


class _Listing(NamedTuple):
    """One label file.

    Attributes:
        rows: One for each id. Fraud wins over genuine, and the earliest report counts.
        reports: Every id and time at which a fraud was reported.
        stray: The ids that no transaction has, as written.
        times: Those of all its reports of fraud, matched or not.
        complete: It lists genuine rows too, and so says nothing about the rest.
    """

    rows: pl.DataFrame
    reports: pl.DataFrame
    stray: pl.Series
    times: pl.Series
    complete: bool
    findings: list[Finding]


def join_keys(table: RawTable, schema: Schema) -> dict[str, pl.Expr]:
    """The columns that `join_labels` needs among the rows."""
    return {f"{_KEY} {place}": ids.key(table, link.own).value for place, link in enumerate(schema.links)}


def join_labels(rows: pl.LazyFrame, table: RawTable, schema: Schema) -> tuple[pl.LazyFrame, list[Finding]]:
    """The rows with the labels, report times and other columns of the label files."""
    if not schema.links:
        return rows, []
    times, findings, rest = [pl.col(REPORTED)] if schema.own_label_time else [], [], 0
    for place, (key, link) in enumerate(zip(join_keys(table, schema), schema.links, strict=True)):
        listing = _listing(table, schema, place)
        findings += _check_ids(table, schema, place, covering=False) * schema.any_stretch
        listed = listing.rows.drop(rows.collect_schema(), strict=False).lazy()
        joined = rows.join(listed, left_on=key, right_on=_KEY, how="left", maintain_order="left")
        if link.by_key and link.time:
            marked = _marked(rows.select(ROW, TIME, pl.col(key).alias(_KEY)), listing, schema)
            spared = (pl.col(_AS) == 1) & ~pl.col(ROW).is_in(marked[ROW].implode())
            verdict = pl.when(spared).then(0 if listing.complete else None).otherwise(_AS)
            joined = joined.drop(_AT).join(marked.lazy(), on=ROW, how="left", maintain_order="left")
            joined = joined.with_columns(verdict.alias(_AS))
        rows = joined.drop(key).rename({_AS: f"{_AS} {place}", _AT: f"{_AT} {place}"})
        findings += listing.findings
        if listing.complete or any(map(holds_for_blanks, link.unknown_if)):
            rest = _UNKNOWN
    verdicts, reports = pl.selectors.starts_with(_AS), pl.selectors.starts_with(_AT)
    unlisted = pl.col(LABEL) if schema.own_label or schema.fraud_if else rest
    label = pl.max_horizontal(verdicts).fill_null(unlisted).cast(pl.Int8)
    labelled = {LABEL: pl.when(label >= 0).then(label), REPORTED: pl.min_horizontal(*times, reports)}
    return rows.with_columns(**labelled).drop(verdicts, reports), findings


def _marked(payments: pl.LazyFrame, listing: _Listing, schema: Schema) -> pl.DataFrame:
    """The payments that the reports of their accounts mark, each with the first report that does."""
    reports, lookback = listing.reports, schema.label_files.lookback
    # A date alone is known at its end, but the look-back runs from its start.
    whole_day = (DAY - TICK) * (reports[_AT].dt.time() == time.max).all()
    own = payments.filter(pl.col(_KEY).is_in(reports[_KEY].implode())).collect(engine="streaming")
    marked = own.sort(TIME).join_asof(
        reports.drop_nulls(_AT).sort(_AT),
        left_on=TIME,
        right_on=_AT,
        by=_KEY,
        strategy="forward",
        tolerance=parse_duration(lookback, "--lookback") + whole_day if lookback else None,
        check_sortedness=False,
    )
    undated = pl.col(_KEY).is_in(reports.filter(pl.col(_AT).is_null())[_KEY].implode())
    return marked.filter(pl.col(_AT).is_not_null() | undated).select(ROW, _AT)


def undated_key(table: RawTable, schema: Schema) -> str | None:
    """The key by which a file lists frauds, if it does not say when they were found."""
    for place, link in enumerate(schema.links):
        times = _listing(table, schema, place).reports[_AT]
        if link.by_key and not schema.own_label_time and times.null_count() > TOLERANCE * times.len():
            return link.own
    return None


def labels_until(table: RawTable, schema: Schema, last: datetime) -> datetime | None:
    """How far beyond the `last` transaction every dated label file reaches, going by any of its reports."""
    times = (_listing(table, schema, place).times for place in range(len(schema.links)))
    if schema.any_stretch:  # there the newest report of all dates the labels, however old it is
        real = (each.filter(each <= newest_report(each, last)).sort() for each in times)
        return max((each[-1] for each in real if each.len()), default=None)
    reach = min((newest_report(each, last) for each in times if each.len()), default=last)
    return reach if reach > last else None


def check_matches(table: RawTable, schema: Schema) -> list[Finding]:
    """Labels to learn from should cover the same transactions as the table."""
    findings = []
    for place, (file, link) in enumerate(zip(table.labels, schema.links, strict=True)):
        listing = _listing(table, schema, place)
        findings += _check_ids(table, schema, place, covering=True)
        listed = (
            table.count(ids.key(table, link.own).value.is_in(listing.rows[_KEY].implode()))
            if listing.complete
            else table.size
        )
        if listed < table.size / 2:
            findings.append(UNLISTED_TRANSACTIONS(file=file.name, count=listed, size=table.size))
    return findings


def whole_ids(table: RawTable, name: str) -> pl.Expr:
    value, mangled, blanked = ids.key(table, name)
    if mangled is not None and blanked:
        raise InputError(
            f"Labels cannot be joined on {name}, because it was rounded as a number, such as "
            f"{table.example(name, mangled)}. {ids.EXPORT_AS_TEXT}"
        )
    return value


def _label(file: RawTable, link: LabelLink, schema: Schema) -> tuple[pl.Expr, list[Finding]]:
    """What each row says. A dispute that is not about fraud says nothing."""
    label, findings = pl.lit(1, pl.Int8), []
    if link.fraud_if:
        label = pl.when(where(file, link.fraud_if, schema, "--fraud-if")).then(label)
    elif link.label:
        label, wrong = read_labels(file, link.label, schema.fraud_values)
        label = label.fill_null(_UNKNOWN)
        if wrong is not None:
            findings.append(
                UNREADABLE_LABELS(count=file.count(wrong), example=file.example(link.label, wrong))
            )
    return label, findings


@memoised
def _listing(table: RawTable, schema: Schema, place: int) -> _Listing:
    file, link = table.labels[place], schema.links[place]
    (label, findings), reported = _label(file, link, schema), NO_TIME
    complete = link.label is not None and (
        file.count(label != 1) > 0 if file.size else len(schema.links) == 1
    )
    if link.unknown_if:
        unknown = where(file, link.unknown_if, schema, "--unknown-if")
        label = pl.when(unknown).then(pl.lit(_UNKNOWN, pl.Int8)).otherwise(label)
    if link.time:
        reported, found = report_times(file, link.time, label, schema.time_format)
        findings += found
    special = {link.time: reported, link.label: pl.when(label >= 0).then(label)}
    extras = [name for name in file.columns if name in schema.kinds and name not in table.columns]
    columns = {_KEY: whole_ids(file, link.theirs), _AS: label, _AT: pl.when(label == 1).then(reported)}
    columns |= {name: special.get(name, ids.category(file, name)) for name in extras}
    rows = file.frame.select(ROW, **columns).collect()
    rows = rows.sort(_AS, _AT, ROW, descending=[True, False, False], nulls_last=True)

    own = ids.key(table, link.own).value
    written, rows = rows[_KEY], rows.with_columns(pl.col(_KEY).cast(table.dtype(own), strict=False))
    known = table.distinct(own, usable_rows(table, schema) & own.is_in(rows[_KEY].implode()))
    first, matched = (
        written.is_first_distinct() | written.is_null(),
        rows[_KEY].is_in(known.implode()).fill_null(False),
    )
    stray = written.filter(first & ~matched).gather(rows[ROW].filter(first & ~matched).arg_sort())
    reports = rows.filter(matched, pl.col(_AS) == 1).select(_KEY, _AT)
    return _Listing(
        rows.filter(first & matched).drop(ROW), reports, stray, rows[_AT].drop_nulls(), complete, findings
    )


def _check_ids(table: RawTable, schema: Schema, place: int, *, covering: bool) -> list[Finding]:
    """A note on the ids that match no transaction, and an error if none does or could.

    If the file is `covering` the table, it is also an error that most do not and look unlike those that do.
    """
    file, link = table.labels[place], schema.links[place]
    rows, _, stray, *_ = _listing(table, schema, place)
    if not stray.len():
        return []
    size, about = rows.height + stray.len(), dict[str, Any](file=file.name, id=link.theirs)
    own = ids.key(table, link.own).value
    known = table.sampled(own) if schema.any_stretch and not rows.height else rows[_KEY]
    unlike = stray.len() - (_alike(stray, known, grown=schema.any_stretch).sum() if known.len() else 0)
    # Ids in a column of that name may be the file's own.
    by_chance = link.theirs.lower() == "id" and stray.len() > size / 2
    by_chance &= not (schema.any_stretch and link.own.lower() == "id")
    level: Level = "warning" if by_chance or unlike > 0.05 * size else "note"
    finding = UNMATCHED_REPORTS(count=stray.len(), size=size, level=level, example=shown(stray[0]), **about)
    enough = not covering or rows.height >= min(size, table.size) / 2
    # A few reports may all be of other months, where other files match.
    few = stray.len() < FEW and any(
        _listing(table, schema, other).rows.height for other in range(len(schema.links))
    )
    if (enough or unlike < stray.len() / 2) if rows.height else few or unlike < stray.len() / 2:
        # An account's number may be in an error, but not in results that are handed on.
        private = replace(finding, message=str(finding.redacted))
        return [finding if link.own == schema.roles.id else private]
    example = table.first(own, own.is_not_null() & usable_rows(table, schema))["value"].first()
    raise InputError(
        f"{finding.message} In {table.name}, {link.own} looks like {shown(example)}. Check that both files "
        "cover the same period and write ids alike, or name other columns with --labels-on."
    )


def _alike(stray: pl.Series, matched: pl.Series, *, grown: bool) -> pl.Series:
    """Whether ids are written as the matched ones are: with their prefix, then a count or as many letters.

    Over a long time, the count after any prefix may have `grown` longer.
    """
    stray, matched = stray.cast(pl.String), matched.cast(pl.String)
    starts = matched.str.extract(r"^([^0-9]*)[0-9]+$").unique()
    if not grown or starts.len() > 1 or starts.has_nulls():
        starts = matched.str.extract(r"^([A-Za-z]*[-_]|[^0-9]{0,2})").unique()
    prefix = starts[0] if starts.len() == 1 < matched.len() else ""
    counts = [each.str.strip_prefix(prefix).str.contains("^(?:0|[1-9][0-9]*)$") for each in (stray, matched)]
    sized = stray.str.len_chars().is_in(matched.str.len_chars().implode())
    return stray.str.starts_with(prefix) & (counts[0] if counts[1].all() else sized)
