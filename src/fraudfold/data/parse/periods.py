"""Months and weeks of the calendar, such as 2024-03 and 2024-W12. Each is placed at its first day."""

import polars as pl

from fraudfold.data.parse.dates import MONTHS

_YEAR, _WEEK = r"(?<year>(?:19|20)[0-9]{2})", "(?:[ck]?w|wk|week) ?"
_MONTH = rf"(?<part>0?[1-9]|1[0-2]|{'|'.join(MONTHS)})"
_NUMBER = r"(?<part>[0-4]?[0-9]|5[0-3])"
# A point never follows the year, since 2024.03 is a number.
_MONTHS = [rf"{_YEAR}(?:[-/_ ]|-?m){_MONTH}", rf"{_MONTH}[-/., ]+{_YEAR}", rf"{_YEAR}(?<part>0[1-9]|1[0-2])"]
_WEEKS = [rf"{_YEAR}[-/_ ]?{_WEEK}{_NUMBER}", rf"{_WEEK}{_NUMBER}[-/., ]+{_YEAR}"]
_BARE_WEEKS = [rf"{_YEAR}[-/_ ]{_NUMBER}", rf"{_NUMBER}[-/. ]{_YEAR}", rf"{_YEAR}(?<part>[0-4][0-9]|5[0-3])"]
_FORMS = {"week": _WEEKS + _BARE_WEEKS, "month": _MONTHS}


def period_of(cells: pl.Series, *, weekly: bool) -> str | None:
    """Whether nearly all cells name a "week" or a "month". Only with `weekly` is 2024-12 a week."""
    for unit, forms in (("week", _FORMS["week"] if weekly else _WEEKS), ("month", _MONTHS)):
        if cells.str.contains(f"(?i)^(?:{'|'.join(map(_unnamed, forms))})$").sum() > 0.9 * cells.len():
            return unit
    return None


def _unnamed(form: str) -> str:
    return form.replace("?<year>", "?:").replace("?<part>", "?:")


def period_start(text: pl.Expr, unit: str) -> pl.Expr:
    """The first day of the week or month in each cell."""
    found = [text.str.to_lowercase().str.extract_groups(f"^{form}$") for form in _FORMS[unit]]
    year, part = (pl.coalesce(each.struct.field(name) for each in found) for name in ("year", "part"))
    return first_day(year, part, unit)


def first_day(year: pl.Expr, part: pl.Expr, unit: str) -> pl.Expr:
    """The start of a year's nth "month", "week" or "d", from text. Null where there is no such."""

    def day(text: pl.Expr, pattern: str) -> pl.Expr:
        return text.str.to_datetime(pattern, time_unit="us", strict=False)

    if unit == "month":
        return day(pl.format("{}-{}-1", year, month_number(part)), "%Y-%m-%d")
    if unit == "d":
        return day(pl.format("{}-{}", year, part), "%Y-%j")
    # ISO week 1 holds 4 January. Counting from it keeps other numberings' weeks 0 and 53 in order.
    week = part.cast(pl.Int64, strict=False)
    monday = day(year + "-01-04", "%Y-%m-%d").dt.truncate("1w")
    return monday + pl.duration(weeks=pl.when(week.is_between(0, 53)).then(week - 1))


def month_number(text: pl.Expr) -> pl.Expr:
    """A month's number, from that or from its name."""
    name = text.str.to_lowercase().str.strip_suffix(".")
    return text.cast(pl.Int64, strict=False).fill_null(name.replace_strict(MONTHS, default=None))
