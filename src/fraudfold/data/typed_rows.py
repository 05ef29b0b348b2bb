"""The plan that types a table's columns by a schema, and labels its rows."""

import shlex
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from fraudfold.columns import AMOUNT, CARD, DECLINED, ID, LABEL, REPORTED, ROW, STAMP, TIME, WEIGHT
from fraudfold.data.labels.conditions import where
from fraudfold.data.labels.declines import declines
from fraudfold.data.labels.join import join_keys, join_labels
from fraudfold.data.labels.report_times import NO_TIME, report_times
from fraudfold.data.labels.values import read_labels
from fraudfold.data.parse import ids
from fraudfold.data.parse.date_orders import FIRST
from fraudfold.data.parse.numbers import CURRENCY, numbers
from fraudfold.data.parse.times import read_other, read_times
from fraudfold.data.quality import usable_rows
from fraudfold.data.schema import Schema
from fraudfold.data.transactions import Roles
from fraudfold.errors import InputError
from fraudfold.findings import Finding, FindingType
from fraudfold.io.raw_table import RawTable, memoised

SIGN, _UNKNOWN = "ff:sign", "ff:unknown"
Columns = dict[str, pl.Expr]

MANGLED_IDS = FindingType(
    "mangled_ids",
    "A spreadsheet rounded ids, as in `3.5E+18`",
    "In {rows:,} rows {name} was rounded as a number[, such as {example}]. These are {fate} may now "
    "look alike.",
    ids.EXPORT_AS_TEXT,
)
NOT_NUMBERS = FindingType(
    "not_numbers",
    "Stray words in a numeric column became blanks",
    "{name} is read as numbers, and its cells that are not ({count:,}) as blanks[, such as {example}].",
    "If it holds codes and not quantities, add --category {col}.",
    "note",
)
MIXED_OFFSETS = FindingType(
    "mixed_offsets",
    "Only some times have an offset",
    "{count:,} of the times name no time zone and are taken as {zone}, so they may be hours out.",
    "If that is wrong, name their zone with --timezone.",
)
DATE_ORDERS_DIFFER = FindingType(
    "date_orders_differ",
    "Several files write dates in [different orders](dates.md#several-files)",
    "Dates are read with the {first} first, except in {files}, whose dates show the other order.",
    "If that is wrong, write them year first, as 2024-03-31.",
    "note",
)
NOT_DATES = FindingType(
    "not_dates",
    "Stray words in a column of dates became blanks",
    "{name} is read as dates, and its cells that are not ({count:,}) as blanks[, such as {example}].",
    "If they are dates, write them like the others.",
    "note",
)
UNCLEAR_DATES = FindingType(
    "not_dates",
    "In scoring, a column of dates fits more than one order",
    "The dates in {name} can be read in more than one order, so they count as blank.",
    "Write them year first, as 2024-03-31.",
)
_NEVER = 9999  # the year of a date that stands for "not yet"


class TypedRows(NamedTuple):
    """The usable rows, with their labels as written (`joined`) and as they count (`rows`).

    `aliases` only rename stored columns, and are put on top at the end so that they cost no memory.
    """

    joined: pl.LazyFrame
    rows: pl.LazyFrame
    aliases: Columns
    findings: list[Finding]


@memoised
def typed_rows(table: RawTable, schema: Schema) -> TypedRows:
    roles, usable = schema.roles, usable_rows(table, schema)
    values, findings = _times(table, schema)
    aliases = {name: pl.col(STAMP) for name in roles.time if name not in values}
    values |= _labels(table, schema)
    if name := schema.own_label_time:
        label = pl.lit(1) if schema.links else values[LABEL]
        values[REPORTED], found = report_times(table, name, label, schema.time_format)
        aliases[name] = pl.col(REPORTED)
        findings += found
    values |= _numbers(table, schema, usable)
    if name := roles.amount:
        unreadable = numbers(table, name, schema.decimal, schema.usual_decimal).unreadable
        blanked = _blanked(table, name, unreadable, usable)
        findings += [replace(note, remedy="Fill them in if they matter.") for note in blanked]
    for name in schema.kinds:
        if name in table.columns and name not in values and name not in aliases:
            values[name], found = _typed(table, schema, name, usable)
            findings += found
    for name, parts in schema.compounds.items():
        values[name] = ids.compound([values.get(part, table.text(part)) for part in parts])

    values |= join_keys(table, schema)
    typed = table.frame.select(ROW, *(value.alias(name) for name, value in values.items()))
    joined, found = join_labels(typed.filter(usable), table, schema)
    rows = joined
    if DECLINED in values:
        rows = rows.with_columns(pl.when(pl.col(LABEL).eq_missing(1) | ~pl.col(DECLINED)).then(LABEL))
    if schema.unknown_if:
        rows = rows.with_columns(pl.when(~pl.col(_UNKNOWN)).then(LABEL)).drop(_UNKNOWN)
    return TypedRows(joined, rows, aliases, findings + found)


def with_roles(rows: pl.LazyFrame, roles: Roles) -> pl.LazyFrame:
    """The rows with every canonical column."""
    stored = rows.collect_schema()
    time = pl.col(TIME) if TIME in stored else NO_TIME
    columns = {
        TIME: time,
        STAMP: time,
        REPORTED: NO_TIME,
        DECLINED: pl.lit(False),
        ID: pl.col(roles.id or ROW),
        CARD: pl.col(roles.card) if roles.card else pl.lit(None, pl.String),
        AMOUNT: (pl.col(roles.amount) if roles.amount else pl.lit(None)).cast(pl.Float64),
        WEIGHT: (pl.col(roles.weight) if roles.weight else pl.lit(None)).cast(pl.Float64),
    }
    return rows.with_columns(value.alias(name) for name, value in columns.items() if name not in stored)


def _times(table: RawTable, schema: Schema) -> tuple[Columns, list[Finding]]:
    if not (names := schema.roles.time):
        return {}, []
    times = read_times(table, names, schema.time_format)
    values = {TIME: times.clock, STAMP: times.stamp} if times.zone else {TIME: times.clock}
    if len(names) > 1:
        values |= {name: ids.category(table, name) for name in names}
    elif times.format.unit and not times.format.dated:
        values[names[0]] = numbers(table, names[0], None, ".").value
    count = times.without_offset
    findings = [MIXED_OFFSETS(count=count, zone=times.zone)] if count else []
    if others := [file for _, file, order in times.format.file_orders if order != times.format.order]:
        files = ", ".join(others[:5]) + (f" and {len(others) - 5} more" if others[5:] else "")
        findings.append(DATE_ORDERS_DIFFER(first=FIRST[str(times.format.order)], files=files))
    return values, findings


def _labels(table: RawTable, schema: Schema) -> Columns:
    values = {LABEL: pl.lit(None, pl.Int8)}
    if schema.fraud_if:
        values[LABEL] = where(table, schema.fraud_if, schema, "--fraud-if").cast(pl.Int8)
    elif name := schema.own_label:
        values[LABEL], _ = read_labels(table, name, schema.fraud_values)
        if schema.kinds[name] == "number":
            values[name] = values[LABEL]
    elif schema.own_label_time and not schema.links:  # a column of chargeback dates is a label in itself
        values[LABEL] = ids.filled(table, schema.own_label_time).cast(pl.Int8)
    if schema.unknown_if:
        values[_UNKNOWN] = where(table, schema.unknown_if, schema, "--unknown-if")
    if declined := declines(table, schema.decisions):
        matches = (table.text(name).is_in(cells) for name, cells in declined.items())
        values[DECLINED] = pl.any_horizontal(matches).fill_null(False)
    return values


def _numbers(table: RawTable, schema: Schema, usable: pl.Expr) -> Columns:
    """The amount; and the weight and the scores, which every row must have."""
    amount, weight = schema.roles.amount, schema.roles.weight
    values = {}
    for name in filter(None, (amount, weight, *schema.scores)):
        found = numbers(table, name, schema.decimal, schema.usual_decimal)
        value = values[name] = found.value
        if name == amount and schema.negative_amounts:
            values[name] = 0 - value
        if name == amount and found.decorated:
            sign = table.text(name).str.extract(f"({CURRENCY})").str.to_uppercase()
            values[SIGN] = pl.when(value.is_not_null()).then(sign)
        wrong = usable & (value.is_null() | (value < 0) if name == weight else value.is_null())
        if name in (weight, *schema.scores) and (example := table.example(name, wrong)):
            role, bound = ("The weight", " of at least 0") if name == weight else ("The score", "")
            raise InputError(
                f"{role} {name} must be a finite number{bound} in every row, and in "
                f"{table.count(wrong):,} it is not, such as {example}. Fill those cells or remove those rows."
            )
    return values


def _blanked(table: RawTable, name: str, unreadable: pl.Expr | None, usable: pl.Expr) -> list[Finding]:
    if unreadable is None or not (count := table.count(unreadable & usable)):
        return []
    example = table.example(name, unreadable & usable)
    return [NOT_NUMBERS(name=name, col=shlex.quote(name), count=count, example=example)]


def _typed(table: RawTable, schema: Schema, name: str, usable: pl.Expr) -> tuple[pl.Expr, list[Finding]]:
    """A column as its kind."""
    kind, roles = schema.kinds[name], schema.roles
    if kind == "key":
        value, mangled, blanked = ids.key(table, name)
        if mangled is None or name not in schema.parts(roles.id, roles.card, *roles.entities):
            return value, []
        fate = "read as blank, since different ids" if blanked else "kept as written, though a few ids"
        about: dict[str, Any] = {"rows": table.count(mangled), "example": table.example(name, mangled)}
        if name != roles.id and name in schema.personal:
            about["example"] = None  # rounding leaves most of a card's number
        return value, [MANGLED_IDS(name=name, fate=fate, level=None if blanked else "note", **about)]
    if kind == "number":
        value, unreadable, _ = numbers(table, name, schema.decimal, schema.usual_decimal)
        return value, _blanked(table, name, unreadable, usable)
    if kind == "time":
        return _other_time(table, schema, name, usable)
    return ids.category(table, name) if kind == "category" else ids.without(table.text(name), [""]), []


def _other_time(table: RawTable, schema: Schema, name: str, usable: pl.Expr) -> tuple[pl.Expr, list[Finding]]:
    """A time that plays no part. One that may give a feature is a time whatever it holds, if only blanks."""
    like = schema.time_format
    times = read_other(table, name, replace(like, order=schema.date_orders.get(name, like.order)))
    if name in schema.barred and not (times and table.count(times.stamp.is_not_null())):
        return ids.without(table.text(name)), []
    if times is None:
        return NO_TIME, [UNCLEAR_DATES(name=name)]
    unreadable = usable & times.stamp.is_null() & ids.filled(table, name)
    count = table.count(unreadable)
    notes = [NOT_DATES(name=name, count=count, example=table.example(name, unreadable))] if count else []
    return pl.when(times.clock.dt.year() < _NEVER).then(times.stamp), notes
