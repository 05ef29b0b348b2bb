"""Columns of dates, times and numbers as moments on one clock."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudfold.data.parse import dates
from fraudfold.data.parse.ids import spelled, without
from fraudfold.data.parse.numbers import numbers
from fraudfold.data.parse.split_times import joined
from fraudfold.data.parse.timezones import local_clock
from fraudfold.data.vocabulary import meanings
from fraudfold.durations import DAY, TICK, ticks
from fraudfold.errors import InputError
from fraudfold.io.raw_table import Cells, RawTable, first_of

# Seconds in each unit. "excel" is days as spreadsheets count them.
UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600, "d": 86_400, "excel": 86_400}

_NAMED_UNITS = {"milli": "ms", "second": "s", "minute": "min", "hour": "h", "day": "d"}
_UNIX = (6e8, 4.2e9)  # seconds: 1989 to 2103
_EXCEL_1970 = 25_569
_MICROSECONDS = pl.Datetime("us")

# The time as written, its instant in UTC where that is known, and what was assumed.
_Written = tuple[pl.Expr, pl.Expr | None, str]


@dataclass
class TimeFormat:
    """How a source writes its times. Reading fills in what is None, leaving nothing to guess next time."""

    unit: str | None = None
    order: str | None = None
    zone: str | None = None
    dated: bool | None = None
    dates_only: bool | None = None
    clock_digits: int | None = None


@dataclass(frozen=True)
class ParsedTimes:
    """Times on the local clock and as users should see them; null where blank or unreadable."""

    clock: pl.Expr
    stamp: pl.Expr
    zone: str | None
    basis: str
    guessed_unit: bool
    without_offset: int


def read_times(
    table: RawTable, names: tuple[str, ...], spelling: TimeFormat, *, insist: bool = True
) -> ParsedTimes:
    """Read one column, or several that make up a time. `insist` holds the column to the date order."""
    unit = spelling.unit
    if len(names) > 1:
        text, spelling.clock_digits = joined(table, names, spelling.clock_digits)
        ways = [_from_text(table, names[0], text, spelling, insist)]
    else:
        ways = [_moments(table, names[0], cells, spelling, insist) for cells in table.columns[names[0]]]
    wall = table.pin(first_of([wall for wall, _, _ in ways]))
    instants = [utc for _, utc, _ in ways if utc is not None]
    basis = max(basis for _, _, basis in ways)
    guessed_unit = spelling.unit != unit and not basis.startswith("Unix")
    if spelling.dated is None:
        spelling.dated = True
    if spelling.dates_only is not False:
        spelling.dates_only = table.ask((wall.to_physical() % (DAY // TICK) == 0).all() & (wall.count() > 0))[
            0
        ]
    if spelling.dates_only or not instants:
        return ParsedTimes(wall, wall, None, basis, guessed_unit, 0)

    zone, utc = spelling.zone or "UTC", table.pin(first_of(instants))
    clock = utc if zone == "UTC" else local_clock(utc, zone, table.distinct(utc.dt.year()))
    stamp = utc.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    if without_offset := table.ask(wall.count() - utc.count())[0]:
        clock = clock.fill_null(wall)
        stamp = stamp.fill_null(wall.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null"))
    return ParsedTimes(table.pin(clock), stamp, zone, basis, guessed_unit, without_offset)


def read_reports(table: RawTable, name: str, like: TimeFormat) -> tuple[pl.Expr, str | None]:
    """Report times on the clock of transactions spelled `like`, and the date order that they took.

    A date alone is the end of that day.
    """
    if like.dated is False:  # offsets from the same start, in the same unit
        spelling = replace(like, dates_only=None)
    else:
        spelling = TimeFormat(order=like.order, zone=like.zone)
    clock = read_times(table, (name,), spelling, insist=False).clock
    dated = spelling.dated or not all(_is_numeric(table, cells) for cells in table.columns[name])
    if dated != like.dated and table.ask(clock.count())[0]:
        raise InputError(
            f"The report times in {name} and the transaction times cannot be compared: only one has dates. "
            "Write both the same way, or add `--label-time none`."
        )
    return clock + (DAY - TICK) if spelling.dates_only else clock, spelling.order


def unix_unit(values: NDArray[np.float64]) -> str | None:
    """The unit in which nearly all of the numbers are Unix times of our era."""
    low, high = np.quantile(values, [0.1, 0.9])
    fits = (
        unit
        for unit in ("s", "ms", "us", "ns")
        if _UNIX[0] < low * UNITS[unit] <= high * UNITS[unit] < _UNIX[1]
    )
    return next(fits, None) if high < 2 * low else None


def _is_numeric(table: RawTable, cells: Cells) -> bool:
    """Whether the cells count time, rather than spell it as 2024-03-31 or 20240331 do."""
    if cells.dtype.is_temporal():
        return False
    text = spelled(cells.text)
    some = table.first(text, without(cells.text).is_not_null(), 200)["value"]
    if (
        not some.len()
        or some.str.contains(r"^[+-]?[0-9]*[.,]?[0-9]+(?:[eE][+-]?[0-9]+)?$").sum() <= some.len() / 2
    ):
        return False
    compact = r"^(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9](?:[0-9]{4}|[0-9]{6})?$"
    return some.str.contains(compact).sum() <= some.len() / 2


def _from_text(table: RawTable, name: str, text: pl.Expr, spelling: TimeFormat, insist: bool) -> _Written:
    wall, utc, order = dates.parse(table, name, table.pin(text), spelling.order, insist=insist)
    spelling.order = order or spelling.order
    return wall, utc, {"dmy": "day first", "mdy": "month first"}.get(order or "", "")


def _moments(table: RawTable, name: str, cells: Cells, spelling: TimeFormat, insist: bool) -> _Written:
    if cells.dtype.is_temporal():
        if getattr(cells.dtype, "time_zone", None) is None:
            return _in_range(table, cells.raw.cast(_MICROSECONDS)), None, ""
        moment = cells.raw.dt.cast_time_unit("us")
        utc = moment.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return _in_range(table, moment.dt.replace_time_zone(None)), _in_range(table, utc), ""
    if not _is_numeric(table, cells):
        return _from_text(table, name, without(cells.text), spelling, insist)

    count = numbers(table, name, None, usual=".", only=cells).value
    basis = ""
    if spelling.unit is None or spelling.dated is None:
        values = table.sampled(count).cast(pl.Float64).to_numpy()
        if spelling.unit is None:
            spelling.unit, basis = _unit(name, values)
        spelling.dated = spelling.unit == "excel" or bool(
            np.quantile(values, 0.1) * UNITS[spelling.unit] > _UNIX[0]
        )
    step = UNITS[spelling.unit] * 1e6
    if spelling.unit == "excel":  # a serial is only good to the millisecond
        elapsed = ((count - _EXCEL_1970) * 86_400_000).round() * 1000
    else:
        elapsed = count // 1000 if step < 1 else (count.cast(pl.Float64) * round(step)).round()
    wall = table.pin(_in_range(table, elapsed.cast(pl.Int64, strict=False).cast(_MICROSECONDS)))
    # A Unix time is an instant, but it says nothing of a zone unless the user does.
    instant = wall if spelling.dated and spelling.zone and spelling.unit != "excel" else None
    return wall, instant, basis


def _in_range(table: RawTable, moment: pl.Expr) -> pl.Expr:
    """Null beyond the years that Python can hold. A column left as it is keeps its Parquet statistics."""
    held = moment.to_physical().is_between(ticks(datetime.min), ticks(datetime.max))
    return moment if table.ask(held.all())[0] else pl.when(held).then(moment)


def _unit(name: str, values: NDArray[np.float64]) -> tuple[str, str]:
    if unit := unix_unit(values):
        return unit, f"Unix time in {unit}"
    words = meanings(name)
    if named := [_NAMED_UNITS[word] for word in words if word in _NAMED_UNITS]:
        return named[0], f"counted in {named[0]}, as its name says"
    low, high = np.quantile(values, [0.01, 0.99])
    if 32_874 < low <= high < 55_000 and {"date", "time"} & set(words):  # 1990 to 2050
        return "excel", "days as a spreadsheet counts them"
    core = values[(values >= low) & (values <= high)]
    daily = [unit for unit in ("ms", "s", "min", "h") if _has_daily_cycle(core * UNITS[unit] / 86_400)]
    if len(daily) == 1:
        return daily[0], f"counted in {daily[0]}, the one unit under which volume has a 24-hour cycle"
    raise InputError(
        f"{name} runs from {values.min():g} to {values.max():g}, and the data does not show its unit. "
        "Add `--time-unit d` for days, or h, min, s or ms."
    )


def _has_daily_cycle(days: NDArray[Any]) -> bool:
    """Whether volume swings once a day, beyond chance and beyond what a trend or a coarse grid gives."""
    if not days.size or not 1.5 <= np.ptp(days) <= 7_300:
        return False
    slower, daily, faster = (abs(np.exp(2j * np.pi * rate * days).mean()) for rate in (0.5, 1, 1.5))
    return bool(daily > max(0.08, 3.5 / np.sqrt(days.size), 1.5 * slower, 1.5 * faster))
