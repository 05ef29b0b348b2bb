"""The last step of reading, and the only one in scoring: a table and its schema become transactions."""

import polars as pl

from fraudfold.columns import AMOUNT, CARD, DECLINED, ID, LABEL, REPORTED, ROW, STAMP, TIME, WEIGHT, in_order
from fraudfold.data.duplicates import find_duplicates
from fraudfold.data.labels.join import labels_until
from fraudfold.data.labels.report_times import NO_TIME, checked_reports
from fraudfold.data.parse.times import read_times
from fraudfold.data.quality import set_aside
from fraudfold.data.schema import Schema
from fraudfold.data.transactions import Roles, Transactions
from fraudfold.data.typed_rows import SIGN, typed_rows, with_roles
from fraudfold.findings import FindingType, Level
from fraudfold.io.raw_table import RawTable, shown

_CANONICAL = (ROW, TIME, STAMP, ID, CARD, AMOUNT, WEIGHT, LABEL, REPORTED, DECLINED)
_SIGNS = {"€": "EUR", "£": "GBP", "$": "USD", "US$": "USD"}

REPEATED_IDS = FindingType(
    "repeated_ids",
    "Repeats of an id were set aside",
    "{rows:,} rows repeat another's {name}[, such as {example}]. They are set aside.{differ}",
    "If they are separate transactions, name the column that tells them apart with --id, or keep them all "
    "with --id none.",
    "note",
)


def apply_schema(table: RawTable, schema: Schema) -> Transactions:
    """Type the columns, attach the labels and set aside what cannot be used."""
    roles, typed = schema.roles, typed_rows(table, schema)
    findings = [*table.findings, *typed.findings]
    rows, (repeats, clashes) = typed.rows, find_duplicates(table, schema)
    if count := repeats.height:
        rows = rows.filter(~pl.col(ROW).is_in(repeats[ROW].implode()))
        differ = f" {clashes:,} of them differ in time, amount or card." if clashes else ""
        level: Level = "warning" if clashes else "note"
        example = shown(repeats[ID][0])
        findings.append(REPEATED_IDS(rows=count, name=roles.id, example=example, differ=differ, level=level))
    if not table.lazy:
        rows = _sorted(with_roles(rows, roles).select(*rows.collect_schema(), ID)).drop(ID).lazy()

    label, whole = pl.col(LABEL), with_roles(rows, roles)
    totals = whole.select(pl.len(), label.sum(), n=label.null_count(), first=pl.min(TIME), last=pl.max(TIME))
    size, frauds, unknown, first, last = totals.collect(engine="streaming").row(0)
    if roles.label_time and first is not None:
        reported, found = checked_reports(whole, first, last, roles.label_time)
        rows = rows.with_columns(reported.alias(REPORTED))
        rows = rows if table.lazy else rows.collect(engine="in-memory").lazy()
        findings += found
    aside, found = set_aside(table, schema, repeats[ROW])
    findings += found
    times = read_times(table, roles.time, schema.time_format) if roles.time else None
    return Transactions(
        rows=with_roles(rows, roles).with_columns(**typed.aliases).select(*schema.kinds, *_CANONICAL),
        schema=schema,
        roles=roles,
        name=table.name,
        size=size,
        frauds=frauds,
        unknown=unknown,
        first=first,
        last=last,
        dates_only=bool(times and times.format.dates_only),
        dated=bool(times and times.format.dated),
        timezone=times.zone if times else None,
        currencies=_currencies(rows, roles),
        set_aside=aside,
        findings=tuple(findings),
        ordered=not table.lazy,
        from_pandas=table.from_pandas,
        labels_until=last and labels_until(table, schema, last),
    )


def _sorted(plan: pl.LazyFrame) -> pl.DataFrame:
    """The rows in order. Exports mostly are already, and then only the keys are looked at."""
    rows = plan.collect(engine="in-memory")
    if TIME not in rows.columns:
        return in_order(rows.with_columns(NO_TIME.alias(TIME))).drop(TIME)
    if rows[TIME].is_sorted():
        time = pl.col(TIME)
        tied = rows.select(TIME, ID, ROW).filter((time == time.shift(1)) | (time == time.shift(-1)))
        if in_order(tied)[ROW].equals(tied[ROW]):
            return rows
    return in_order(rows)


def _currencies(rows: pl.LazyFrame, roles: Roles) -> tuple[str, ...]:
    name = roles.currency or SIGN
    if not roles.amount or name not in rows.collect_schema():
        return ()
    paid = rows.filter(pl.col(roles.amount).is_not_null())
    found = paid.select(pl.col(name).cast(pl.String)).drop_nulls().unique().collect(engine="streaming")[name]
    currencies = sorted({_SIGNS.get(currency, currency) for currency in found.str.to_uppercase()})
    # A lone sign names no currency for sure: many are written $.
    return tuple(currencies) if roles.currency or len(currencies) > 1 else ()
