"""Times that are spread over several columns."""

import polars as pl

from fraudfold.data.parse.dates import is_date
from fraudfold.data.parse.ids import spelled
from fraudfold.data.vocabulary import meanings
from fraudfold.io.raw_table import RawTable

_PARTS = ("year", "month", "day", "hour", "minute", "second")


def time_of_day(text: pl.Expr) -> pl.Expr:
    """The text without the date that spreadsheets put in front of a bare time."""
    return text.str.replace(r"^1899-12-3[01][ T]", "")


def joined(table: RawTable, names: tuple[str, ...], digits: int | None) -> tuple[pl.Expr, int | None]:
    """One text from a date and a time of day, either of which may itself be in parts.

    `digits` is the width of a numeric time of day: 2 for HH, 4 for HHMM, 6 for HHMMSS. If None, it is
    worked out and returned.
    """
    texts = {name: time_of_day(spelled(table.text(name))) for name in names}
    parts = {word: name for name in names for word in meanings(name) if word in _PARTS}
    if not parts.keys() >= set(_PARTS[:3]) and len(names) > 2 and "minute" not in parts:
        parts = dict(zip(_PARTS, names, strict=False))
    if parts.keys() >= set(_PARTS[:3]):
        year, month, day = (texts.pop(parts[part]) for part in _PARTS[:3])
        year = pl.when(year.str.len_bytes() == 2).then("20" + year).otherwise(year)
        date = pl.format("{}-{}-{}", year, month, day)
    else:
        date = texts.pop(max(texts, key=lambda name: table.sample(is_date(texts[name]), 200).sum()))
        date = date.str.replace(r"[ T]00:00(?::00(?:\.0+)?)?(?:Z|\+00:00)?$", "")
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
