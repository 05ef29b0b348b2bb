"""The rows that may decide how a column is read.

They are the earliest quarter of the sample, so that what happens in the assessed periods cannot change a
column's kind, and with it the scores that came before.
"""

import polars as pl

from fraudfold.columns import ROW, Array
from fraudfold.data.parse.ids import spelled
from fraudfold.data.parse.numbers import numbers
from fraudfold.data.parse.times import TimeFormat, read_times
from fraudfold.data.schema import Schema
from fraudfold.io.raw_table import RawTable, memoised


@memoised
def sample_times(table: RawTable, names: tuple[str, ...], form: TimeFormat) -> pl.Series:
    """The time of each sampled row, as an integer. Without a time, all rows are equally early."""
    time = read_times(table, names, form).clock.to_physical() if names else pl.col(ROW) * 0
    return table.sample(time)


@memoised
def _early_rows(table: RawTable, names: tuple[str, ...], form: TimeFormat) -> pl.Series:
    times = sample_times(table, names, form)
    return times <= (times.quantile(0.25, "higher") or 0)


def early(table: RawTable, schema: Schema, value: pl.Expr) -> pl.Series:
    """A value in the early rows, blanks included."""
    rows = _early_rows(table, schema.roles.time, schema.time_format)
    if not value.meta.root_names():  # a constant
        value = pl.when(pl.col(ROW).is_not_null()).then(value)
    return table.sample(value).filter(rows)


def early_numbers(table: RawTable, schema: Schema, name: str) -> Array:
    """A column's numbers in the early rows, with NaN for blanks."""
    value = numbers(table, name, schema.decimal, schema.usual_decimal).value
    return early(table, schema, value).to_numpy().astype(float)


def early_cells(table: RawTable, schema: Schema, name: str) -> pl.Series:
    """A column's text in the early rows, with nulls for blanks."""
    return early(table, schema, spelled(table.text(name)))
