"""A table and its layout become checked transactions."""

from dataclasses import asdict
from typing import Any

import polars as pl

from fraudfold.columns import AMOUNT, CARD, ID, LABEL, REPORTED, ROW, STAMP, TIME, WEIGHT, in_order
from fraudfold.data import quality as checks
from fraudfold.data.infer.column_types import typed
from fraudfold.data.labels.join import LabelFile, attach
from fraudfold.data.labels.report_times import checked_reports, report_times
from fraudfold.data.labels.values import declined_note, declines, matches_rules, read_labels
from fraudfold.data.parse import ids as keys
from fraudfold.data.parse.numbers import CURRENCY, Numbers, decimal_mark, numbers
from fraudfold.data.parse.times import read_times
from fraudfold.data.quality import FAULT, fault
from fraudfold.data.schema import Schema
from fraudfold.data.transactions import Transactions
from fraudfold.data.vocabulary import DECLINED
from fraudfold.errors import InputError
from fraudfold.findings import Finding
from fraudfold.io.headers import OVERFLOW
from fraudfold.io.raw_table import RawTable

_NO_TIME = pl.lit(None, pl.Datetime("us"))
_UNKNOWN, _SIGN = "ff:unknown", "ff:sign"
_SIGNS = {"€": "EUR", "£": "GBP", "$": "USD", "US$": "USD"}


def bind(table: RawTable, layout: Schema, file: LabelFile | None) -> Transactions:
    """Type the columns, attach the labels and set aside what cannot be used."""
    columns = _Columns(table, layout, file)
    rows = table.frame.select(ROW, **columns.values)
    if columns.unreadable.height:
        rows = _without(rows, columns.unreadable[ROW])
    if file:
        rows = attach(rows, table, file, layout)
    if columns.declined:
        rows = _with_declines(rows, columns.declined, layout)
    if layout.unknown_if:
        rows = rows.with_columns(pl.when(~pl.col(_UNKNOWN)).then(LABEL).alias(LABEL)).drop(_UNKNOWN)
    if not table.lazy:
        rows = rows.collect(engine="in-memory").lazy()

    repeats = pl.Series(ROW, [], pl.UInt32)
    if layout.roles.id:
        guessed = layout.roles.id
        repeats = checks.repeated_rows(_with_roles(rows, layout), table.size, layout)
        if file and not layout.roles.id:
            raise InputError(
                f"Labels cannot be joined on {guessed}, which different transactions share. "
                "Name their own id with --id."
            )
        rows = _without(rows, repeats) if repeats.len() else rows
    if not table.lazy:
        rows = _sorted(_with_roles(rows, layout).select(*rows.collect_schema(), ID)).drop(ID).lazy()

    times = _with_roles(rows, layout)
    size, frauds, unknown, first, last = (
        times.select(
            size=pl.len(),
            frauds=pl.col(LABEL).sum(),
            unknown=pl.col(LABEL).null_count(),
            first=pl.min(TIME),
            last=pl.max(TIME),
        )
        .collect(engine="streaming")
        .row(0)
    )
    if layout.roles.label_time and first is not None:
        rows = rows.with_columns(checked_reports(times, first, last, layout).alias(REPORTED))
        rows = rows if table.lazy else rows.collect(engine="in-memory").lazy()
    currencies = _currencies(rows, layout)
    aside = checks.set_aside(table, columns.unreadable, repeats, layout)

    rows = _with_roles(rows, layout).with_columns(**columns.aliases)
    return Transactions(
        rows=rows.select(
            *layout.kinds, ROW, TIME, STAMP, ID, CARD, AMOUNT, WEIGHT, LABEL, REPORTED, DECLINED
        ),
        roles=layout.roles,
        reasons=layout.reasons,
        kinds=layout.kinds,
        barred=layout.barred,
        name=table.name,
        options={},
        size=size,
        frauds=frauds,
        unknown=unknown,
        first=first,
        last=last,
        dates_only=bool(layout.spelling.dates_only),
        dated=bool(layout.spelling.dated),
        timezone=columns.zone,
        currencies=currencies,
        set_aside=aside,
        findings=(*table.findings, *(file.table.findings if file else ()), *layout.findings),
        ordered=not table.lazy,
        from_pandas=table.from_pandas,
        spelling={**asdict(layout.spelling), "decimal": layout.decimal or decimal_mark(table)},
        compounds=layout.compounds,
        decisions=layout.decisions,
    )


class _Columns:
    """The expressions that type a table, and the rows on which they fail.

    `values` are worth storing. `aliases` only rename them, and are put on top so that they cost no memory.
    """

    def __init__(self, table: RawTable, layout: Schema, file: LabelFile | None):
        self.table, self.layout = table, layout
        self.values: dict[str, pl.Expr] = {}
        self.aliases: dict[str, pl.Expr] = {}
        self.zone: str | None = None
        self.declined = {name: values for name in layout.decisions if (values := declines(table, name))}
        self._faults: list[tuple[str, pl.Expr | None]] = []
        if OVERFLOW in table.frame.collect_schema():
            self._faults.append(("more cells than the header", pl.col(OVERFLOW).str.strip_chars() != ""))
        self._time()
        self._labels(file)
        self._amount()

        reasons = [pl.when(where).then(fault(reason)) for reason, where in self._faults if where is not None]
        self.unreadable = pl.DataFrame(schema={ROW: pl.UInt32, FAULT: checks.FAULTS})
        if reasons:
            self.unreadable = checks.unreadable_rows(table, pl.coalesce(reasons), layout)
        usable = ~pl.col(ROW).is_in(self.unreadable[ROW].implode())
        if layout.roles.weight:
            self._required(layout.roles.weight, "--weight", usable, least=0)
        for name in layout.scores:
            self._required(name, "The score", usable)
        for name in layout.kinds:
            if name in table.columns and name not in self.values and name not in self.aliases:
                self.values[name] = typed(table, layout, name, usable)
        for name, parts in layout.compounds.items():
            self.values[name] = keys.compound([self.values.get(part, table.text(part)) for part in parts])

    def _time(self) -> None:
        table, layout, names = self.table, self.layout, self.layout.roles.time
        if not names:
            return
        moments = read_times(table, names, layout.spelling)
        self.values[TIME], self.zone = moments.clock, moments.zone
        if moments.zone:
            self.values[STAMP] = moments.stamp
        if len(names) > 1:
            self.values |= {name: keys.category(table, name) for name in names}
        elif layout.spelling.unit and not layout.spelling.dated:
            self.values[names[0]] = numbers(table, names[0], None, usual=".").value
        else:
            self.aliases[names[0]] = pl.col(STAMP)
        if moments.basis and layout.reasons.get("time", "given") != "given":
            layout.reasons["time"] += f"; {moments.basis}"
        if moments.guessed_unit:
            message = f"{names[0]} is read as {moments.basis}."
            layout.findings.append(
                Finding("time_unit_guessed", message, "If that is wrong, add --time-unit.", "note")
            )
        if moments.without_offset:
            message = (
                f"{moments.without_offset:,} of the times lack an offset and are taken as {moments.zone}."
            )
            layout.findings.append(
                Finding("mixed_offsets", message, "Name their zone with --timezone.", "warning")
            )
        if table.ask(moments.clock.null_count())[0]:
            blank = pl.any_horizontal(~keys.filled(table, name) for name in names)
            self._faults += [("no time", blank), ("unreadable time", moments.clock.is_null())]
        self._faults.append(("far-off time", checks.far_off(table, moments.clock, layout)))

    def _labels(self, file: LabelFile | None) -> None:
        table, layout, roles = self.table, self.layout, self.layout.roles
        own_time = None if file and file.time else roles.label_time
        label = pl.lit(None, pl.Int8)
        if roles.label and not (file and file.label):
            label, unreadable = read_labels(table, roles.label, layout)
            self._faults.append(("unreadable label", unreadable))
            if layout.kinds[roles.label] == "number":
                self.values[roles.label] = label
        elif own_time and not file:  # a column of chargeback dates is a label in itself
            label = keys.filled(table, own_time).cast(pl.Int8)
        self.values[LABEL] = label
        if own_time:
            self.values[REPORTED] = report_times(table, own_time, pl.lit(1) if file else label, layout)
            self.aliases[own_time] = pl.col(REPORTED)
        elif file:
            self.values[REPORTED] = _NO_TIME
        if layout.unknown_if:
            self.values[_UNKNOWN] = matches_rules(table, layout)
        if self.declined:
            matches = (table.text(name).is_in(values) for name, values in self.declined.items())
            self.values[DECLINED] = pl.any_horizontal(matches).fill_null(False)

    def _amount(self) -> None:
        if name := self.layout.roles.amount:
            found = self._numbers(name)
            self._faults.append(("unreadable amount", found.unreadable))
            if found.decorated:
                sign = self.table.text(name).str.extract(f"({CURRENCY})").str.to_uppercase()
                self.values[_SIGN] = pl.when(found.value.is_not_null()).then(sign)

    def _numbers(self, name: str) -> Numbers:
        found = numbers(self.table, name, self.layout.decimal, usual=self.layout.usual_decimal)
        self.values[name] = found.value
        return found

    def _required(self, name: str, role: str, usable: pl.Expr, least: float | None = None) -> None:
        value = self._numbers(name).value
        wrong = value.is_null() if least is None else value.is_null() | (value < least)
        if example := self.table.example(name, wrong & usable):
            count = self.table.ask((wrong & usable).sum())[0]
            bound = "" if least is None else f" of at least {least}"
            raise InputError(
                f"{role} {name} must be a finite number{bound} in every row, "
                f"and in {count:,} it is not, such as {example}. Fill those cells or remove those rows."
            )


def _with_declines(rows: pl.LazyFrame, declined: dict[str, list[str]], layout: Schema) -> pl.LazyFrame:
    """Silence on a declined payment says nothing, unless the file's frauds are mostly found by declining."""
    fraud = pl.col(LABEL).eq_missing(1)
    counts = rows.select(DECLINED, fraud=fraud, both=fraud & pl.col(DECLINED)).sum()
    count, frauds, among = counts.collect(engine="streaming").row(0)
    labelled = 2 * among > frauds and not layout.settled
    layout.findings.append(declined_note(declined, count, among, labelled=labelled))
    if labelled:
        layout.decisions = ()
        return rows.drop(DECLINED)
    return rows.with_columns(pl.when(fraud | ~pl.col(DECLINED)).then(LABEL).alias(LABEL))


def _without(rows: pl.LazyFrame, gone: pl.Series) -> pl.LazyFrame:
    return rows.filter(~pl.col(ROW).is_in(gone.implode()))


def _with_roles(rows: pl.LazyFrame, layout: Schema) -> pl.LazyFrame:
    """The rows with every canonical column."""

    def role(name: str | None, absent: Any) -> pl.Expr:
        return pl.col(name) if name else pl.lit(None, absent)

    roles, stored = layout.roles, rows.collect_schema()
    time = pl.col(TIME) if TIME in stored else _NO_TIME
    columns = {
        TIME: time,
        STAMP: time,
        REPORTED: _NO_TIME,
        DECLINED: pl.lit(False),
        ID: pl.col(roles.id or ROW),
        CARD: role(roles.card, pl.String),
        AMOUNT: role(roles.amount, pl.Float64).cast(pl.Float64),
        WEIGHT: role(roles.weight, pl.Float64).cast(pl.Float64),
    }
    return rows.with_columns(value.alias(name) for name, value in columns.items() if name not in stored)


def _sorted(plan: pl.LazyFrame) -> pl.DataFrame:
    """The rows in order. Exports mostly are already, and then only the keys are looked at."""
    rows = plan.collect(engine="in-memory")
    if TIME not in rows.columns:
        return in_order(rows.with_columns(_NO_TIME.alias(TIME))).drop(TIME)
    if rows[TIME].is_sorted():
        time = pl.col(TIME)
        tied = rows.select(TIME, ID, ROW).filter((time == time.shift(1)) | (time == time.shift(-1)))
        if in_order(tied)[ROW].equals(tied[ROW]):
            return rows
    return in_order(rows)


def _currencies(rows: pl.LazyFrame, layout: Schema) -> tuple[str, ...]:
    name = layout.roles.currency or _SIGN
    if not layout.roles.amount or name not in rows.collect_schema():
        return ()
    paid = rows.filter(pl.col(layout.roles.amount).is_not_null())
    found = paid.select(pl.col(name).cast(pl.String)).drop_nulls().unique().collect(engine="streaming")[name]
    currencies = sorted({_SIGNS.get(currency, currency) for currency in found.str.to_uppercase()})
    # A lone sign names no currency for sure: many are written $.
    return tuple(currencies) if layout.roles.currency or len(currencies) > 1 else ()
