"""Times that are spread over several columns."""

import shlex

import polars as pl

from fraudfold.data.parse.dates import is_date, unquoted
from fraudfold.data.parse.ids import spelled
from fraudfold.data.parse.periods import first_day, month_number
from fraudfold.data.parse.serials import are_day_numbers, from_day_number
from fraudfold.data.vocabulary import meanings
from fraudfold.errors import InputError
from fraudfold.io.raw_table import RawTable

_PARTS = ("year", "month", "day", "hour", "minute", "second")
_DAY_OF_YEAR = {"doy", "yday"}
PART_WORDS = {*_PARTS, "week", *_DAY_OF_YEAR}
_UNITS = {"day of year": "d", "month": "month", "week": "week", "day": "d"}  # of a year, the surest first


def time_of_day(text: pl.Expr) -> pl.Expr:
    """The text without the date that spreadsheets put in front of a bare time."""
    return unquoted(text).str.replace(r"^1899-12-3[01][ T]", "")


def part_named(name: str) -> str | None:
    """The part of a time that a name stands for: its finest unit, as in hour_of_day.

    >>> [part_named(name) for name in ("TX_YEAR", "hour_of_day", "DayOfYear", "day_of_week", "week_of_year")]
    ['year', 'hour', 'day of year', None, 'week']
    """
    words = PART_WORDS.intersection(meanings(name))
    if words & _DAY_OF_YEAR or words == {"day", "year"}:
        return "day of year"
    if "week" in words:
        return "week" if words <= {"week", "year"} else None
    return max(words, key=_PARTS.index, default=None)


def _dates_in(table: RawTable, text: pl.Expr) -> int:
    return int(table.sample(is_date(text), 200).sum())


def _date(table: RawTable, texts: dict[str, pl.Expr], parts: dict[str, str], unit: str | None) -> pl.Expr:
    """The date as text. The columns that make it up are taken out of `texts`."""

    def year(name: str) -> pl.Expr:
        text = texts.pop(name)
        return pl.when(text.str.len_bytes() == 2).then("20" + text).otherwise(text)

    if parts.keys() >= set(_PARTS[:3]):
        month, day = texts.pop(parts["month"]), texts.pop(parts["day"])
        return pl.format("{}-{}-{}", year(parts["year"]), month_number(month), day)
    dated = {name: _dates_in(table, text) for name, text in texts.items()}
    numbers = {
        n: table.sample(text.cast(pl.Float64, strict=False), 200).drop_nulls() for n, text in texts.items()
    }
    first, second, *_ = texts
    if not any(dated.values()):
        if are_day_numbers(numbers[first].to_numpy()):
            return from_day_number(texts.pop(first).cast(pl.Float64, strict=False)).dt.date().cast(pl.String)
        years = "year" in parts or (numbers[first].len() and numbers[first].is_between(1900, 2099).all())
        if years and (parts.keys() & _UNITS or parts.get("hour") != second):
            start = year(name := parts.get("year", first))
            within, unit = _within_year(texts, parts, unit, name, in_words=not numbers[second].len())
            return first_day(start, texts.pop(within), unit).dt.date().cast(pl.String)
        if numbers[first].len():
            raise InputError(
                f"{first} holds numbers that are no dates, so {second} cannot be joined to it. Name it "
                f"alone, as in `--time {shlex.quote(first)}`, or give a pattern for both with --time-format."
            )
    date = texts.pop(max(texts, key=dated.__getitem__))
    return date.str.replace(r"[ T]00:00(?::00(?:\.0+)?)?(?:Z|\+00:00)?$", "")


def _within_year(
    texts: dict[str, pl.Expr], parts: dict[str, str], unit: str | None, year: str, *, in_words: bool
) -> tuple[str, str]:
    """The column that divides the year, and its unit. The values cannot tell: 12 is also a week and a day."""
    if named := [part for part in _UNITS if part in parts]:
        name, unit = parts[named[0]], _UNITS[named[0]]
    elif in_words or unit in _UNITS.values():
        name, unit = next(iter(texts)), "month" if in_words else str(unit)
    else:
        raise InputError(
            f"{year} holds years, but what {next(iter(texts))} counts is not clear. "
            "Add `--time-unit month`, `--time-unit week`, or `--time-unit d` for the day of the year."
        )
    if unit != "d" and len(texts) > 1:
        raise InputError(
            f"{year} and {name} give a {unit}, which the other --time columns do not narrow to a day. "
            f"Name only those two, or the year, the month and the day of the month."
        )
    return name, unit


def joined(
    table: RawTable, names: tuple[str, ...], digits: int | None, unit: str | None
) -> tuple[pl.Expr, int | None]:
    """One text from a date and a time of day, either of which may itself be in parts.

    `digits` is the width of a numeric time of day: 2 for HH, 4 for HHMM, 6 for HHMMSS. If None, it is
    worked out and returned. `unit` is that of the column after a year, where its name does not tell.
    """
    texts = {name: spelled(time_of_day(table.text(name))) for name in names}
    parts = {part: name for name in names if (part := part_named(name))}
    in_place = dict(zip(_PARTS, names, strict=False))
    as_named = all(in_place.get(part) == name for part, name in parts.items())
    if len(names) > 2 and as_named and unit != "d" and not _dates_in(table, texts[names[0]]):
        parts = in_place
    date = _date(table, texts, parts, unit)
    if not texts:
        return date, digits

    named = [parts[part] for part in _PARTS[3:] if parts.get(part) in texts]
    clock, *more = (texts[name] for name in (named if len(named) == len(texts) else texts))
    if more:
        clock = pl.concat_str([part.str.zfill(2) for part in (clock, *more)], separator=":")
        return date + " " + clock, digits
    count = clock.cast(pl.Int64, strict=False)
    if digits is None and (largest := table.aggregate(count.max())[0]) is not None:
        digits = 2 if largest <= 24 else 4 if largest <= 2400 else 6
    if digits:
        spaced = clock.str.zfill(digits).str.pad_end(6, "0").str.replace("^(..)(..)(..)$", "${1}:${2}:${3}")
        clock = pl.when(count.is_null()).then(clock).otherwise(spaced)
    return date + " " + clock, digits
