"""Turn cards, merchants, days and times of any type into integers."""

from datetime import datetime
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudfold.errors import InputError
from fraudfold.metrics.inputs import Column, Ints, Rows, flat, is_blank, refuse


def key_codes(values: Column, name: str, rows: Rows) -> Ints:
    """A code per row, equal where the key is, and small enough to index by. Each blank gets its own."""
    if not isinstance(values, pl.Series) or (values.dtype.is_integer() and not values.null_count()):
        array = _as_given(values, name)
        if array.dtype.kind in "iu" and len(array) and array.min() >= 0 and array.max() < 4 * len(array):
            return rows.align(array, name).astype(np.intp, copy=False)
        values = pl.Series(_number_objects(array) if array.dtype.kind in "OS" else array, strict=False)
    series = rows.align(values, name)
    if series.null_count() == len(series):
        return np.arange(len(series))
    if series.dtype.is_float():
        series = series.fill_nan(None)
    codes = series.to_physical().rank("dense").fill_null(0).to_numpy().astype(np.intp) - 1
    blank = np.flatnonzero(codes < 0)
    codes[blank] = codes.max() + 1 + np.arange(len(blank))
    return codes


def day_codes(values: Column, rows: Rows, name: str = "day") -> tuple[Ints, pl.Series]:
    """Each row's place among the days that have rows, and those days in order."""
    series = _time_series(values, name, rows)
    if series.dtype == pl.Datetime:
        series = series.dt.date()
    elif series.dtype == pl.Duration:
        series = series.dt.total_days()
    elif series.dtype.is_float():
        series = series.floor().cast(pl.Int64)
    elif series.dtype == pl.String:
        dates = series.str.head(10).str.to_date("%Y-%m-%d", strict=False)
        if dates.null_count():
            # The alphabet would put day10 before day2 and Friday before Monday.
            days = series.unique(maintain_order=True)
            return series.cast(pl.Enum(days)).to_physical().to_numpy().astype(np.intp), days
        series = dates
    days = series.unique().sort()
    return np.searchsorted(days.to_physical().to_numpy(), series.to_physical().to_numpy()), days


def in_time_order(which: Ints, time: Column, rows: Rows) -> Ints:
    """Some rows, earliest first. Row order settles ties, and stands for time where there is none."""
    if time is None:
        return which
    series = _time_series(time, "time", rows, calendar=False).gather(which)
    return which[np.argsort(series.to_physical().to_numpy(), kind="stable")]


def _as_given(values: Column, name: str) -> NDArray[Any]:
    # NumPy would turn a list's NaN among text into the word "nan", and round long integers beside blanks.
    masked = hasattr(getattr(values, "dtype", None), "na_value")
    as_objects = masked or isinstance(values, list | tuple)
    return flat(np.asarray(values, dtype=object) if as_objects else values, name)


def _number_objects(array: NDArray[Any]) -> list[int | None]:
    seen: dict[object, int] = {}
    return [None if is_blank(value) else seen.setdefault(value, len(seen)) for value in array.tolist()]


def _time_series(values: Column, name: str, rows: Rows, *, calendar: bool = True) -> pl.Series:
    """Days or times as a series without blanks. With `calendar`, a zoned time keeps its local date."""
    if not isinstance(values, pl.Series):
        if getattr(getattr(values, "dtype", None), "tz", None) is not None:
            zoned: Any = getattr(values, "dt", values)
            values = zoned.tz_localize(None) if calendar else zoned.tz_convert(None)
        array = _as_given(values, name)
        if array.dtype.kind == "O":
            items = [None if is_blank(value) else value for value in array]
            if calendar:
                items = [item.date() if isinstance(item, datetime) else item for item in items]
            has_numpy_times = any(isinstance(item, np.datetime64) for item in items)
            values = np.array(items, "datetime64[us]") if has_numpy_times else items
        else:
            values = array.astype("datetime64[us]") if array.dtype.kind == "M" else array
        values = pl.Series(values, strict=False)
    series: pl.Series = rows.align(values, name)
    if series.dtype == pl.Categorical:
        series = series.cast(pl.String)
    if series.dtype == pl.Object or series.dtype.is_nested():
        raise InputError(f"{name} must hold numbers, dates, datetimes or text, not {series.dtype}.")
    known = series.is_finite().fill_null(False) if series.dtype.is_float() else series.is_not_null()
    if not known.all():
        refuse(~known.to_numpy(), series.to_numpy(), f"Values of {name} must be filled in")
    return series if len(series) else series.cast(pl.Int64)
