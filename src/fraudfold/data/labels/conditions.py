"""The rows of a table that --fraud-if or --unknown-if mean."""

import re
from collections.abc import Sequence

import polars as pl

from fraudfold import conditions
from fraudfold.columns import ROW
from fraudfold.conditions import Reading, setting
from fraudfold.data.infer.profile import Profile
from fraudfold.data.labels.values import folded, synonyms, values_shown
from fraudfold.data.parse import ids
from fraudfold.data.parse.numbers import numbers
from fraudfold.data.parse.times import read_reports
from fraudfold.data.schema import Condition, Schema
from fraudfold.errors import InputError, suggest
from fraudfold.io.raw_table import RawTable, memoised


def understood(text: str, table: RawTable, flag: str) -> Condition | None:
    """What the text means in this table: COL=VALUE if the column has that value, and else SQL.

    It is None if the table lacks a column.
    """
    column, equals, value = text.partition("=")
    name, value = table.find(column) if equals else None, value.strip()
    if name and _cells(table, name, value).len():
        return name, value
    try:
        names = conditions.parse(text, flag).columns
    except InputError:
        if not equals or any(sign in text for sign in "'\"<>") or "=" in value:
            raise
        return (name, value) if name else None
    if all(map(table.find, names)):
        return text
    return (name, value) if name and not any(sign in value for sign in "'\"<>=") else None


def check_placed(text: str, tables: Sequence[RawTable], flag: str) -> None:
    """A condition must be about the columns of one of the tables."""
    if any(understood(text, table, flag) for table in tables):
        return
    try:
        names = conditions.parse(text, flag).columns
    except InputError:
        names = [text.partition("=")[0].strip()]
    where = " or ".join(table.name for table in tables)
    for name in names:
        if not any(table.find(name) for table in tables):
            hint = suggest(name, [column for table in tables for column in table.columns])
            quotes = "" if name == names[0] else " Text goes in single quotes."
            raise InputError(f"{setting(flag, text)}: there is no column {name} in {where}. {hint}{quotes}")
    raise InputError(f"{setting(flag, text)} mixes columns of different files. Give a condition for each.")


def columns_of(table: RawTable, condition: Condition) -> list[str]:
    """The columns that it reads, by their names in the table where that has them."""
    names = conditions.parse(condition, "").columns if isinstance(condition, str) else [condition[0]]
    return [table.find(name) or name for name in names]


def as_text(condition: Condition) -> str:
    return condition if isinstance(condition, str) else "=".join(condition)


def where(table: RawTable, any_of: Sequence[Condition], schema: Schema, flag: str) -> pl.Expr:
    """Whether any of the conditions holds."""
    found = []
    for condition in any_of:
        if isinstance(condition, str):
            found.append(_where(table, condition, schema, flag))
        else:
            found.append(table.text(condition[0]).fill_null("").is_in(_cells(table, *condition).implode()))
    return pl.any_horizontal(found)


def holds_for_blanks(condition: Condition) -> bool:
    """Whether it holds where all its cells are blank, as for a transaction that a label file lacks."""
    if not isinstance(condition, str):
        return not condition[1]
    found = conditions.parse(condition, "")
    types = {key: pl.Float64 if how == "number" else pl.String for key, (_, how) in found.inputs.items()}
    return bool(pl.DataFrame(schema={ROW: pl.UInt32, **types}).clear(1).select(found.holds).item())


def check_met(condition: Condition, tables: Sequence[RawTable], schema: Schema, flag: str) -> None:
    """A condition that holds in none of its tables is most likely misspelt."""
    if any(table.count(where(table, [condition], schema, flag)) for table in tables):
        return
    table = tables[0]
    if flag == "--unknown-if" and holds_for_blanks(condition):  # as it does for the rows that a file lacks
        return
    if not isinstance(condition, str):
        hint = suggest(condition[1], table.distinct(table.text(condition[0]).fill_null("")).head(200))
        raise InputError(f"{setting(flag, as_text(condition))}: no row has that value. {hint}")
    held = "".join(f" {name} holds {values_shown(table, name)}." for name in columns_of(table, condition)[:2])
    raise InputError(
        f"{setting(flag, condition)} holds for no row of {table.name}.{held} "
        + ("Letter case counts, except with ILIKE." if re.search("'[A-Za-z%]", condition) else "Check it.")
    )


def _cells(table: RawTable, name: str, value: str) -> pl.Series:
    """The cells of a column, as they are written, that COL=VALUE means."""
    cells = table.distinct(table.text(name).fill_null(""))
    return cells.filter(folded(cells).is_in(synonyms([value])))


def _where(table: RawTable, text: str, schema: Schema, flag: str) -> pl.Expr:
    inputs = conditions.parse(text, flag).inputs.values()
    values = (_read(table, table.named(name, flag), reading, schema) for name, reading in inputs)
    return _evaluated(table, text, flag, *values)


@memoised
def _evaluated(table: RawTable, text: str, flag: str, *values: pl.Expr) -> pl.Expr:
    found = conditions.parse(text, flag)
    cells = table.frame.select(ROW, **dict(zip(found.inputs, values, strict=True)))
    try:
        rows = cells.filter(found.holds).select(ROW).collect(engine="streaming")[ROW]
    except pl.exceptions.PolarsError as error:
        raise conditions.not_a_condition(text, flag, error) from None
    return table.materialize(pl.col(ROW).is_in(rows.implode()))


def _read(table: RawTable, name: str, reading: Reading, schema: Schema) -> pl.Expr:
    """Times are ISO text, which sorts as they do."""
    column = Profile(table, name, schema.time_format.pattern)
    if reading == "number" and column.matches("^[0-9]{16,}$") > 0.5:  # ids, which floats would run together
        return ids.category(table, name).cast(pl.Int128, strict=False)
    if reading == "number" or (reading == "as it is" and column.shape == "number"):
        return numbers(table, name, schema.decimal, schema.usual_decimal).value.cast(pl.Float64)
    if column.shape != "time":
        return ids.category(table, name)
    moment, _ = read_reports(table, name, schema.time_format)
    return moment.dt.strftime("%Y-%m-%d %H:%M:%S" if column.timed else "%Y-%m-%d")
