"""A separate list of frauds or labels, joined to the transactions on their id."""

from typing import Any, NamedTuple

import polars as pl

from fraudfold.columns import LABEL, REPORTED, ROW
from fraudfold.data.labels.report_times import NO_TIME, report_times
from fraudfold.data.labels.values import read_labels
from fraudfold.data.parse import ids
from fraudfold.data.quality import usable_rows
from fraudfold.data.schema import Schema
from fraudfold.errors import InputError
from fraudfold.findings import Finding, FindingType, Level
from fraudfold.io.raw_table import RawTable, memoised, shown

FROM_LABEL_FILE = "it comes from the label file"

_KEY, _LISTED, _LISTED_AT, _LISTED_AS = "ff:key", "ff:listed", "ff:listed at", "ff:listed as"

UNREADABLE_LABELS = FindingType(
    "unreadable_labels",
    "A few values in the label file became unknown",
    "{count:,} labels are unreadable and count as unknown[, such as {example}].",
    "Mend them, or use --fraud-value.",
)
UNMATCHED_REPORTS = FindingType(
    "unmatched_reports",
    "Some reports match no transaction",
    "{count:,} of the {size:,} ids in {file} match no transaction[, such as {example} in its column {id}].",
    "Check that both files cover the same period and write ids alike.",
)
UNLISTED_TRANSACTIONS = FindingType(
    "unlisted_transactions",
    "The label file leaves most rows unknown",
    "{file} labels {count:,} of {size:,} transactions. The rest are unknown.",
    "If the rest are genuine, keep only the frauds in that file.",
)


class _Listing(NamedTuple):
    """A row for each id of the label file, and the ids that no transaction has.

    A list in which everything is fraud is not `complete`: it says nothing about the rest.
    """

    rows: pl.DataFrame
    stray: pl.Series
    matched: int
    complete: bool
    findings: list[Finding]


def join_labels(rows: pl.LazyFrame, table: RawTable, schema: Schema) -> tuple[pl.LazyFrame, list[Finding]]:
    """The rows with the labels, report times and other columns of the label file, if there is one."""
    if not (table.labels and schema.link):
        return rows, []
    listing = _listing(table, schema)
    # A saved model's history is often only the recent part of what the label file covers, so one will do.
    _unmatched(table, schema, least=1)
    own_label = schema.roles.label not in (None, schema.link.label)
    rest = pl.col(LABEL) if own_label else pl.lit(None if listing.complete else 0, pl.Int8)
    listed = listing.rows.drop_nulls(_KEY).lazy()
    rows = rows.join(listed, left_on=schema.roles.id, right_on=_KEY, how="left", maintain_order="left")
    return rows.with_columns(
        pl.when(_LISTED).then(_LISTED_AS).otherwise(rest).alias(LABEL),
        pl.col(REPORTED if schema.own_label_time else _LISTED_AT).alias(REPORTED),
    ).drop(_LISTED, _LISTED_AS, _LISTED_AT), listing.findings


def check_matches(table: RawTable, schema: Schema) -> list[Finding]:
    """Labels to learn from should cover the same transactions as the table."""
    if not table.labels:
        return []
    listing = _listing(table, schema)
    findings = _unmatched(table, schema, least=min(listing.rows.height, table.size) / 2)
    if listing.complete and listing.matched < table.size / 2:
        findings.append(UNLISTED_TRANSACTIONS(file=table.labels.name, count=listing.matched, size=table.size))
    return findings


def whole_ids(table: RawTable, name: str) -> pl.Expr:
    value, mangled, blanked = ids.key(table, name)
    if mangled is not None and blanked:
        raise InputError(
            f"Labels cannot be joined on {name}, because it was rounded as a number, such as "
            f"{table.example(name, mangled)}. {ids.EXPORT_AS_TEXT}"
        )
    return value


@memoised
def _listing(table: RawTable, schema: Schema) -> _Listing:
    """Among repeats of an id, fraud wins over genuine, and the earliest report counts."""
    file, link = table.labels, schema.link
    assert file and link
    key, label, reported, findings = whole_ids(file, link.id), pl.lit(1, pl.Int8), NO_TIME, []
    if link.label:
        label, wrong = read_labels(file, link.label, schema.fraud_values)
        if wrong is not None:
            example = file.example(link.label, wrong)
            findings.append(UNREADABLE_LABELS(count=file.count(wrong), example=example))
    if link.time:
        reported, found = report_times(file, link.time, label, schema.time_format)
        findings += found
    special = {link.time: reported, link.label: label}
    extras = [name for name in file.columns if name in schema.kinds and name not in table.columns]
    columns = {_KEY: key, _LISTED: pl.lit(True), _LISTED_AS: label, _LISTED_AT: reported}
    columns |= {name: special.get(name, ids.category(file, name)) for name in extras}
    rows = file.frame.select(ROW, **columns).collect()
    rows = rows.sort(_LISTED_AS, _LISTED_AT, ROW, descending=[True, False, False], nulls_last=True)
    rows = rows.filter(pl.col(_KEY).is_first_distinct() | pl.col(_KEY).is_null()).sort(ROW).drop(ROW)

    own = ids.key(table, str(schema.roles.id)).value
    keys = rows[_KEY].cast(table.dtype(own), strict=False)
    known = table.distinct(own, usable_rows(table, schema) & own.is_in(keys.implode()))
    stray = rows[_KEY].filter(~keys.is_in(known.implode()).fill_null(False))
    complete = link.label is not None and not (rows[_LISTED_AS].eq_missing(1).all() and rows.height)
    return _Listing(rows.with_columns(keys), stray, known.len(), complete, findings)


def _unmatched(table: RawTable, schema: Schema, least: float) -> list[Finding]:
    """A note on the ids that match no transaction; an error if fewer than `least` do."""
    (rows, stray, *_), file, link, name = _listing(table, schema), table.labels, schema.link, schema.roles.id
    if not (stray.len() and file and link and name):
        return []
    about: dict[str, Any] = {"file": file.name, "id": link.id, "example": shown(stray[0])}
    level: Level = "warning" if stray.len() > 0.05 * rows.height else "note"
    finding = UNMATCHED_REPORTS(count=stray.len(), size=rows.height, level=level, **about)
    if rows.height - stray.len() >= least:
        return [finding]
    own = ids.key(table, name).value
    example = table.first(own, own.is_not_null() & usable_rows(table, schema))["value"].first()
    raise InputError(
        f"{finding.message} In {table.name}, {name} looks like {shown(example)}. Name the shared id with "
        "--id, and check that both files cover the same period."
    )
