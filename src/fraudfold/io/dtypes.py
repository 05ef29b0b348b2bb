"""The types of Parquet, Arrow and frames, reduced to text, integers, floats, booleans, dates and times."""

import os
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple
from zoneinfo import available_timezones

import polars as pl

# Without these, Polars panics on opening a table that has a zone such as +05:30, or a SQL interval.
# They cannot be set for one call, since large files are opened anew by every query.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
os.environ.setdefault("POLARS_IMPORT_INTERVAL_AS_STRUCT", "1")
pl.Config.reload_env_vars()

_EXACT_DIGITS = 15  # of a float
_zones = cache(available_timezones)


class Column(NamedTuple):
    title: str
    cell: pl.Expr
    dtype: Any


def flattened(title: str, cell: pl.Expr, dtype: Any) -> Iterator[Column]:
    """The column, or one for each field of a struct, named as in card.country."""
    if _is_unreadable(dtype):
        yield Column(title, cell, dtype)
    elif isinstance(dtype, pl.BaseExtension):
        yield from flattened(title, cell.ext.storage(), dtype.ext_storage())
    elif isinstance(dtype, pl.Struct):
        numbered = cell.struct.rename_fields([str(position) for position in range(len(dtype.fields))])
        for position, field in enumerate(dtype.fields):  # Polars would read a name such as * as a pattern
            yield from flattened(f"{title}.{field.name}", numbered.struct.field(str(position)), field.dtype)
    else:
        yield Column(title, cell, dtype)


def plain(column: Column, cells: pl.LazyFrame) -> pl.Expr | None:
    """The column in a type that the reader knows, or None if it has no such form."""
    _, cell, dtype = column
    if _is_unreadable(dtype):
        return None
    if isinstance(dtype, pl.Decimal):  # warehouses store long ids this way, some with nine decimal places
        if dtype.scale and not _has_long_numbers(column, cells):
            return cell.cast(pl.Float64)
        return cell.cast(pl.String).str.replace(r"\.0+$", "")
    if dtype in (pl.Categorical, pl.Enum, pl.Null, pl.Time, pl.Int128, pl.UInt128):
        return cell.cast(pl.String)
    if dtype == pl.Float16:
        return cell.cast(pl.Float32)
    if dtype == pl.Duration:
        return cell.dt.total_microseconds() / 1e6
    if dtype == pl.Binary:
        return cell.bin.encode("hex")
    if _has_odd_zone(dtype):
        return cell.dt.convert_time_zone("UTC")
    if dtype.is_nested():
        text = pl.struct(cell.alias("v")).struct.json_encode().str.slice(len('{"v":')).str.strip_suffix("}")
        return text if _fits_json(dtype) else None
    return cell


def _is_unreadable(dtype: Any) -> bool:
    if isinstance(dtype, pl.BaseExtension):  # a period is stored as a count, which would pass for a quantity
        return dtype.ext_name() == "pandas.period"
    if isinstance(dtype, pl.Struct):  # a SQL interval, which Polars can describe but not read from Parquet
        return [field.name for field in dtype.fields[:2]] == ["months", "days"]
    return isinstance(dtype, pl.Decimal) and dtype.precision > 38


def _has_long_numbers(column: Column, cells: pl.LazyFrame) -> bool:
    if column.dtype.precision - column.dtype.scale <= _EXACT_DIGITS:
        return False
    long = column.cell.cast(pl.Float64).abs() >= 10**_EXACT_DIGITS
    return cells.select(long.any()).collect(engine="streaming").item()


def _has_odd_zone(dtype: Any) -> bool:
    zone = getattr(dtype, "time_zone", None)
    return zone not in (None, "UTC") and zone not in _zones()


def _fits_json(dtype: Any) -> bool:
    if _is_unreadable(dtype):
        return False
    if isinstance(dtype, pl.Struct):
        return all(_fits_json(field.dtype) for field in dtype.fields)
    if isinstance(dtype, pl.List | pl.Array):
        return _fits_json(dtype.inner)
    if isinstance(dtype, pl.Map):
        return dtype.key == pl.String and _fits_json(dtype.value)
    return not isinstance(dtype, pl.Binary | pl.Object | pl.BaseExtension) and not _has_odd_zone(dtype)
