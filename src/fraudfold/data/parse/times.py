"""Columns of dates, times and numbers as moments on one clock."""

import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import polars as pl

from fraudfold.columns import ROW, Array
from fraudfold.data.options import ReadOptions
from fraudfold.data.parse import dates
from fraudfold.data.parse.date_orders import FIRST, FileOrders, file_orders, in_one_order
from fraudfold.data.parse.dates import unquoted
from fraudfold.data.parse.ids import spelled
from fraudfold.data.parse.numbers import numbers_in
from fraudfold.data.parse.periods import period_of, period_start
from fraudfold.data.parse.serials import are_day_numbers, from_day_number, names_a_date
from fraudfold.data.parse.split_times import joined, part_named
from fraudfold.data.parse.timezones import local_clock, zone_named
from fraudfold.data.vocabulary import meanings
from fraudfold.durations import DAY, TICK, ticks
from fraudfold.errors import InputError
from fraudfold.io.raw_table import Cells, RawTable, first_of, memoised, shown

# Seconds in each unit. "excel" is days as spreadsheets count them.
UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600, "d": 86_400, "excel": 86_400}
UNITS |= {"week": 7 * 86_400, "month": 30 * 86_400}

_NAMED_UNITS = {"milli": "ms", "second": "s", "minute": "min", "hour": "h", "day": "d"}
_NAMED_UNITS |= {"week": "week", "weeks": "week", "month": "month", "months": "month"}
_UNIT_NAMES = {"second": "s", "sec": "s", "minute": "min", "hour": "h", "day": "d", "millisecond": "ms"}
_UNIT_NAMES |= {"week": "week", "month": "month"}
_UNIT_NAMES |= {f"{name}s": unit for name, unit in _UNIT_NAMES.items()} | {unit: unit for unit in UNITS}
_ORDERS = dict.fromkeys(("dmy", "day", "day-first", "dayfirst"), "dmy")
_ORDERS |= dict.fromkeys(("mdy", "month", "month-first", "monthfirst"), "mdy") | {"ymd": "ymd"}
_UNIX = (6e8, 4.2e9)  # seconds: 1989 to 2103
_MICROSECONDS = pl.Datetime("us")
_NO_TIME = pl.when(pl.col(ROW).is_null()).then(
    pl.lit(None, _MICROSECONDS)
)  # a column, where a literal is one value


@dataclass(frozen=True)
class TimeFormat:
    """How a source writes its times. What is None has not been shown yet, and is taken from the column."""

    unit: str | None = None
    order: str | None = None
    zone: str | None = None
    dated: bool | None = None
    dates_only: bool | None = None
    clock_digits: int | None = None
    pattern: str | None = None
    file_orders: FileOrders = ()


@dataclass(frozen=True)
class ParsedTimes:
    """Times on the local clock and as users should see them; null where blank or unreadable."""

    clock: pl.Expr
    stamp: pl.Expr
    format: TimeFormat
    basis: str
    zone: str | None = None
    without_offset: int = 0


# The time as written, its instant in UTC where that is known, the format that it showed, and on what basis.
_Written = tuple[pl.Expr, pl.Expr | None, TimeFormat, str]


def given_format(options: ReadOptions) -> TimeFormat:
    return TimeFormat(
        unit=_choice(options.time_unit, _UNIT_NAMES, "--time-unit"),
        order=_choice(options.date_order, _ORDERS, "--date-order"),
        zone=zone_named(str(options.timezone)) if options.timezone else None,
        pattern=str(options.time_format) if options.time_format else None,
    )


def _choice(value: str | None, choices: dict[str, str], flag: str) -> str | None:
    if value is not None and str(value).lower() not in choices:
        known = ", ".join(dict.fromkeys(choices.values()))
        raise InputError(f"`{flag} {value}` is not known. Choose from {known}.")
    return None if value is None else choices[str(value).lower()]


@memoised
def read_times(table: RawTable, names: tuple[str, ...], form: TimeFormat, insist: bool = True) -> ParsedTimes:
    """Read one column, or several that make up a time.

    `insist` is for the transactions' own time, which is held to the date order.
    """
    ways: list[_Written] = []
    if len(names) == 1:
        for cells in table.columns[names[0]]:
            known = ways[-1][2] if ways else form
            patterned = not cells.dtype.is_temporal() and _by_pattern(table, unquoted(cells.text), known)
            ways.append(patterned or _from_cells(table, names[0], cells, known, insist))
    elif patterned := _by_pattern(table, _spaced(table, names), form):
        ways = [patterned]
    else:
        text, digits = joined(table, names, form.clock_digits, form.unit)
        ways = [_from_text(table, names[0], text, replace(form, clock_digits=digits), insist)]
    walls, instants, (*_, form), bases = zip(*ways, strict=True)
    wall, basis = table.materialize(first_of(walls)), max(bases)
    midnights = (wall.to_physical() % (DAY // TICK) == 0).all() & (wall.count() > 0)
    dates_only = form.dates_only is not False and table.aggregate(midnights)[0]
    form = replace(form, dated=form.dated is not False, dates_only=dates_only)
    if dates_only or not (zoned := [utc for utc in instants if utc is not None]):
        return ParsedTimes(wall, wall, form, basis)

    zone, utc = form.zone or "UTC", table.materialize(first_of(zoned))
    clock = utc if zone == "UTC" else local_clock(utc, zone, table.distinct(utc.dt.year()))
    stamp = utc.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    if without_offset := table.aggregate(wall.count() - utc.count())[0]:
        clock = clock.fill_null(wall)
        stamp = stamp.fill_null(wall.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null"))
    return ParsedTimes(table.materialize(clock), stamp, form, basis, zone, without_offset)


def read_reports(table: RawTable, name: str, like: TimeFormat) -> tuple[pl.Expr, str | None]:
    """Report times on the clock of transactions written `like` that, and the date order that they took.

    A date alone is the end of that day, and a week or a month likewise.
    """
    offsets = like.dated is False  # from the same start, in the same unit
    times = read_times(
        table, (name,), replace(like, dates_only=None) if offsets else _beside(like), insist=False
    )
    counts = all(_is_numeric(table, cells) for cells in table.columns[name])
    if counts != offsets and bool(table.count(times.clock.is_not_null())) == offsets:
        raise InputError(
            f"The report times in {name} and the transaction times cannot be compared: only one has dates. "
            "Write both the same way, or add `--label-time none`."
        )
    length = {"week": "7d", "month": "30d" if offsets else "1mo"}.get(times.format.unit or "", "1d")
    return times.clock.dt.offset_by(
        length
    ) - TICK if times.format.dates_only else times.clock, times.format.order


def read_other(table: RawTable, name: str, like: TimeFormat) -> ParsedTimes | None:
    """A column of times that plays no part; None if its date order is unclear."""
    with suppress(InputError):
        return read_times(table, (name,), replace(_beside(like), dates_only=False), insist=False)
    return None


def _beside(like: TimeFormat) -> TimeFormat:
    """How to read another column of dates, where the transactions' time is written `like` that."""
    return replace(like, unit=None, dated=True, dates_only=None, clock_digits=None)


def check_pattern(pattern: str, columns: Sequence[tuple[RawTable, tuple[str, ...]]]) -> None:
    """The user's pattern must fit one of these times, of which the first is the transactions' own."""
    flag, (table, names) = f"`--time-format {shlex.quote(pattern)}`", columns[0]
    if not names:
        raise InputError(f"{flag} needs a column of times. Name it with --time.")
    if not any(fits_pattern(*each, pattern) for each in columns):
        example = shown(table.sampled(_spaced(table, names)).first())
        raise InputError(
            f"{flag} does not fit {' and '.join(names)}, which holds {example}. "
            "Write a strftime pattern for all of it, with a year, as %d/%m/%Y %H:%M is for 31/03/2024 14:05."
        )


def as_flags(names: Sequence[str]) -> str:
    """The setting that makes these columns the time, for a message."""
    return " ".join(f"`--time {shlex.quote(name)}`" for name in names)


def _spaced(table: RawTable, names: tuple[str, ...]) -> pl.Expr:
    return pl.concat_str([unquoted(table.text(name)) for name in names], separator=" ")


def fits_pattern(table: RawTable, names: tuple[str, ...], pattern: str) -> bool:
    """Whether a strftime pattern reads most of a time's cells, in any one of the ways they are stored."""
    texts = [_spaced(table, names)] if names[1:] else [unquoted(c.text) for c in table.columns[names[0]]]
    return any(_fitted(table, text, pattern) for text in texts)


def _by_pattern(table: RawTable, text: pl.Expr, form: TimeFormat) -> _Written | None:
    fitted = form.pattern and _fitted(table, text, form.pattern)
    return (*dates.by_pattern(table, *fitted), form, "") if fitted else None


def _fitted(table: RawTable, text: pl.Expr, pattern: str) -> tuple[pl.Expr, str] | None:
    """The text and the pattern as Polars takes them, if most cells then give a year."""
    # Unlike Python, Polars needs a minute with an hour, takes %f for nanoseconds and refuses Z for %z.
    if re.search("%[HI]", pattern) and "%M" not in pattern:
        text, pattern = "00 " + text, f"%M {pattern}"
    some, pattern = table.sampled(text), pattern.replace(".%f", "%.f").replace("%z", "%#z")
    for each in dict.fromkeys(pattern.replace("%f", f"%{digits}f") for digits in (6, 3, 9)):
        with suppress(pl.exceptions.PolarsError):  # it is no pattern
            if (some.str.to_datetime(each, strict=False).dt.year() > 999).sum() > some.len() / 2:
                return text, each
    return None


def unix_unit(values: Array) -> str | None:
    """The unit in which nearly all of the numbers are Unix times of our era."""
    low, high = np.quantile(values, [0.1, 0.9])
    fits = (u for u in ("s", "ms", "us", "ns") if _UNIX[0] < low * UNITS[u] <= high * UNITS[u] < _UNIX[1])
    return next(fits, None) if high < 2 * low else None


def _first_figures(table: RawTable, cells: Cells) -> pl.Series:
    """The first cells that have a digit. Words such as "unknown" say nothing of how times are written."""
    text = unquoted(cells.text)
    return table.first(spelled(text), text.str.contains("[0-9]"), 200)["value"]


def _is_numeric(table: RawTable, cells: Cells) -> bool:
    """Whether the cells count time, rather than spell it as 2024-03-31 or 20240331 do."""
    if cells.dtype.is_temporal():
        return False
    some = _first_figures(table, cells)
    figures = some.str.contains(r"^[+-]?[0-9]*[.,]?[0-9]+(?:[eE][+-]?[0-9]+)?$").sum()
    compact = some.str.contains(r"^(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9](?:[0-9]{4}|[0-9]{6})?$").sum()
    return compact <= some.str.contains("[1-9]").sum() / 2 and figures > some.len() / 2


def _from_text(table: RawTable, name: str, text: pl.Expr, form: TimeFormat, insist: bool) -> _Written:
    text = table.materialize(text)
    wall, utc, order = dates.parse(table, name, text, form.order, insist=insist)
    if order in FIRST and len(table.files) > 1:
        orders = file_orders(table, name, text, order, form.file_orders, main=insist, ask=not form.order)
        if orders:
            text, form = (
                table.materialize(in_one_order(text, orders, order)),
                replace(form, file_orders=orders),
            )
            wall, utc, _ = dates.parse(table, name, text, order, insist=True)
    basis = f"{FIRST[order]} first" if order in FIRST and not form.file_orders else ""
    return wall, utc, replace(form, order=order or form.order), basis


def _from_cells(table: RawTable, name: str, cells: Cells, form: TimeFormat, insist: bool) -> _Written:
    if cells.dtype.is_temporal():
        if getattr(cells.dtype, "time_zone", None) is None:
            return _in_range(table, cells.raw.cast(_MICROSECONDS, strict=False)), None, form, ""
        moment = cells.raw.dt.cast_time_unit("us")
        utc = moment.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return _in_range(table, moment.dt.replace_time_zone(None)), _in_range(table, utc), form, ""
    if form.dated is not False and form.unit in (None, "week", "month"):
        weekly = form.unit == "week" or (form.unit is None and "week" in meanings(name))
        if unit := period_of(_first_figures(table, cells), weekly=weekly):
            start = period_start(spelled(unquoted(cells.text)), unit)
            return (
                start,
                None,
                replace(form, unit=unit, dated=True),
                f"{unit}s of the calendar, each at its first day",
            )
    if _is_numeric(table, cells):
        return _from_numbers(table, name, cells, form)
    if insist and table.sample(cells.text.str.to_lowercase().is_in(list(dates.MONTHS)), 200).mean() == 1:
        year = next((other for other in table.columns if part_named(other) == "year"), None)
        fix = (
            f"Name both, as in {as_flags((year, name))}" if year else "Add years to it, or add `--time none`"
        )
        raise InputError(f"{name} holds months without their year. {fix}")
    return _from_text(table, name, unquoted(cells.text), form, insist)


def _from_numbers(table: RawTable, name: str, cells: Cells, form: TimeFormat) -> _Written:
    count = numbers_in(table, name, cells, None, ".").value
    if cells.dtype == pl.String and table.first(cells.text, cells.text != "")["value"][0][0] in "'\"":
        count = unquoted(cells.text).cast(pl.Float64, strict=False)
    if form.dated:  # among dates, 0 stands for none
        count = pl.when(count != 0).then(count)
    unit, dated, basis = form.unit, form.dated, ""
    if unit is None or dated is None:
        values = table.sampled(count).cast(pl.Float64).to_numpy()
        if unit is None:
            unit, basis = _calendar_unit(values) if dated else _unit(name, values)
        if unit is None:
            return _NO_TIME, None, form, ""
        unix = unit not in ("week", "month") and np.quantile(values, 0.1) * UNITS[unit] > _UNIX[0]
        dated = unit == "excel" or bool(unix)
    step = UNITS[unit] * 1e6
    if unit == "excel":
        moment = from_day_number(count)
    else:
        elapsed = count // 1000 if step < 1 else (count.cast(pl.Float64) * round(step)).round()
        moment = elapsed.cast(pl.Int64, strict=False).cast(_MICROSECONDS)
    wall = table.materialize(_in_range(table, moment))
    # A Unix time is an instant, but it says nothing of a zone unless the user does.
    instant = wall if dated and form.zone and unit != "excel" else None
    return wall, instant, replace(form, unit=unit, dated=dated), basis


def _in_range(table: RawTable, moment: pl.Expr) -> pl.Expr:
    """Null beyond the years that Python can hold. A column left as it is keeps its Parquet statistics."""
    held = moment.to_physical().is_between(ticks(datetime.min), ticks(datetime.max))
    return moment if table.aggregate(held.all())[0] else pl.when(held).then(moment)


def _calendar_unit(values: Array) -> tuple[str | None, str]:
    """The unit in which the numbers are dates of our era, if there is one."""
    if values.size and (unit := unix_unit(values)):
        return unit, f"Unix time in {unit}"
    return ("excel", "days as a spreadsheet counts them") if are_day_numbers(values) else (None, "")


def _unit(name: str, values: Array) -> tuple[str | None, str]:
    words, (unit, basis) = meanings(name), _calendar_unit(values)
    named = next((_NAMED_UNITS[word] for word in words if word in _NAMED_UNITS), None)
    if not values.size or (unit and (unit != "excel" or names_a_date(name))):
        return unit, basis
    if named:
        return named, f"counted in {named}{'s' if named in ('week', 'month') else ''}, as its name says"
    low, high = np.quantile(values, [0.01, 0.99])
    core = values[(values >= low) & (values <= high)]
    daily = [unit for unit in ("ms", "s", "min", "h") if _has_daily_cycle(core * UNITS[unit] / 86_400)]
    if len(daily) == 1:
        return daily[0], f"counted in {daily[0]}, the one unit under which volume has a 24-hour cycle"
    raise InputError(
        f"{name} runs from {values.min():g} to {values.max():g}, and the data does not show its unit. "
        + (
            "Add `--time-unit excel` for a spreadsheet's day numbers"
            if unit
            else "Add `--time-unit d` for days"
        )
        + ", or month, week, h, min, s or ms."
    )


def _has_daily_cycle(days: Array) -> bool:
    """Whether volume swings once a day, beyond chance and beyond what a trend or a coarse grid gives."""
    if not days.size or not 1.5 <= np.ptp(days) <= 7_300:
        return False
    slower, daily, faster = (abs(np.exp(2j * np.pi * rate * days).mean()) for rate in (0.5, 1, 1.5))
    return bool(daily > max(0.08, 3.5 / np.sqrt(days.size), 1.5 * slower, 1.5 * faster))
