"""Numbers as accounts and spreadsheets write them."""

from typing import NamedTuple

import polars as pl

from fraudfold.data.parse.ids import without
from fraudfold.data.vocabulary import CURRENCY_CODES, NO, YES
from fraudfold.errors import InputError
from fraudfold.io.raw_table import Cells, RawTable, first_of, memoised

CURRENCY = rf"(?i:{'|'.join(CURRENCY_CODES)}|kr\.?|zł|Kč|Fr\.|Rs\.?)|[A-Z]{{0,2}}\p{{Sc}}"
NUMBER = r"^[+-]?(?:[0-9]+(?:[.,][0-9]{2,3})*(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?%?$"

_OTHER = {".": ",", ",": "."}


class Numbers(NamedTuple):
    """A column's finite numbers, and where a cell holds something else, if any does."""

    value: pl.Expr
    unreadable: pl.Expr | None = None
    decorated: bool = False


def bare(text: pl.Expr) -> pl.Expr:
    """The text without currency, grouping spaces or apostrophes, and with any minus sign in front."""
    return (
        text.str.replace(rf"^([-+−–(]?)\s*(?:{CURRENCY})\s*", "${1}")
        .str.replace(rf"\s*(?:{CURRENCY})(\)?)$", "${1}")
        .str.replace_all(r"[\s'’]([0-9]{3})|^'|\s+(%)$", "${1}${2}")
        .str.replace(r"^(?:\((.+)\)|[-−–]\s*(.+)|(.+)-)$", "-${1}${2}${3}")
    )


@memoised
def numbers(table: RawTable, name: str, decimal: str | None, usual: str | None) -> Numbers:
    """Read a column as numbers.

    The decimal mark is the one that the column shows. If it shows none, as with 1,234, it is `decimal`,
    else the one that other columns show, else `usual`.
    """
    ways = [numbers_in(table, name, cells, decimal, usual) for cells in table.columns[name]]
    unreadable = [way.unreadable for way in ways if way.unreadable is not None]
    wrong = pl.any_horizontal(unreadable) if unreadable else None
    return Numbers(first_of([way.value for way in ways]), wrong, any(way.decorated for way in ways))


@memoised
def decimal_mark(table: RawTable) -> str | None:
    """The decimal mark that the text columns of a table show, if they agree."""
    texts = [c.text for ways in table.columns.values() for c in ways if c.dtype == pl.String]
    if not texts:
        return None
    cells = pl.concat(table.sample(text, 200) for text in texts).to_frame("cell")
    figures = pl.col("cell").str.extract(r"^[^\w.,]{0,2}([0-9.,]+)[^\w.,]{0,2}$")
    shown = [mark for mark in _OTHER if cells.select(_shows(figures, mark).any()).item()]
    return shown[0] if len(shown) == 1 else None


def numbers_in(table: RawTable, name: str, cells: Cells, decimal: str | None, usual: str | None) -> Numbers:
    if cells.dtype == pl.Boolean:
        return Numbers(cells.raw.cast(pl.Int8))
    if cells.dtype.is_integer():
        return Numbers(cells.raw)
    if cells.dtype.is_float():
        infinite, missing = table.aggregate(cells.raw.is_infinite().any(), cells.raw.is_nan().any())
        value = _finite(cells.raw) if infinite or missing else cells.raw
        return Numbers(value, cells.raw.is_infinite().fill_null(False) if infinite else None)
    if cells.dtype != pl.String:
        return Numbers(pl.lit(None, pl.Float64), cells.raw.is_not_null())

    plain = table.materialize(_finite(cells.raw.cast(pl.Float64, strict=False)))
    missed = plain.is_null() & without(cells.text).is_not_null()
    regular = table.aggregate(plain.count() == cells.raw.count())[0] or not table.aggregate(missed.any())[0]
    # Polars reads 1.234 happily, so a point is trusted only once the column shows what it means.
    if regular and (
        table.first(cells.raw, cells.raw.is_not_null(), 200).select(_shows(pl.col("value"), ".").any()).item()
        or not table.aggregate(cells.raw.str.contains(".", literal=True).any())[0]
    ):
        return Numbers(plain)

    words = table.distinct(pl.when(missed).then(cells.text.str.to_lowercase()))
    if words.len() and words.is_in([*YES, *NO]).all() and table.aggregate(plain.is_in([0.0, 1.0]).all())[0]:
        truth = dict.fromkeys(YES, 1.0) | dict.fromkeys(NO, 0.0)
        return Numbers(plain.fill_null(cells.text.str.to_lowercase().replace_strict(truth, default=None)))

    text = table.materialize(bare(without(cells.text)))
    mark = _mark(table, name, text, decimal, usual)
    digits = text.str.replace_all(_OTHER[mark], "", literal=True).str.replace(",", ".", literal=True)
    number = _finite(digits.str.strip_suffix("%").cast(pl.Float64, strict=False))
    number = pl.when(text.str.ends_with("%")).then(number / 100).otherwise(number)
    value = table.materialize(pl.when(text.str.contains(_written_with(mark))).then(number))
    unreadable = value.is_null() & text.is_not_null()
    return Numbers(value, unreadable if table.aggregate(unreadable.any())[0] else None, decorated=True)


def _finite(value: pl.Expr) -> pl.Expr:
    return pl.when(value.is_finite()).then(value)


def _written_with(mark: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:\{_OTHER[mark]}[0-9]{{2,3}})*\{_OTHER[mark]}[0-9]{{3}}"
    return rf"^[+-]?(?:(?:[0-9]+|{grouped})(?:\{mark}[0-9]*)?|\{mark}[0-9]+)(?:[eE][+-]?[0-9]+)?%?$"


def _shows(text: pl.Expr, mark: str) -> pl.Expr:
    """Whether a cell is a number with this decimal mark and would not be one with the other."""
    return text.str.contains(_written_with(mark)) & ~text.str.contains(_written_with(_OTHER[mark]))


def _mark(table: RawTable, name: str, text: pl.Expr, decimal: str | None, usual: str | None) -> str:
    either = {mark: text.str.contains(rf"^[+-]?[1-9][0-9]{{0,2}}\{mark}[0-9]{{3}}$") for mark in _OTHER}
    short = text.str.contains(r"^[+-]?[1-9][0-9]{1,2}$")
    tests = _shows(text, "."), _shows(text, ","), either["."], either[","], short
    points, commas, open_points, open_commas, small = table.aggregate(*(test.sum() for test in tests))
    if points or commas:
        return "," if commas > points else "."
    if decimal or not (open_points or open_commas):
        return decimal or "."
    seen = "," if open_commas > open_points else "."
    # Whole numbers below 1000 beside many with exactly three digits after a mark: it groups thousands.
    if small >= 10 and max(open_points, open_commas) >= 10 and not min(open_points, open_commas):
        return _OTHER[seen]
    if mark := decimal_mark(table) or usual:
        return mark
    if not open_commas and all(cells.separator != ";" for cells in table.columns[name]):
        return "."
    raise InputError(
        f"{name} holds {table.example(name, either[seen])}, where the {seen!r} could mark "
        "decimals or thousands. Say which is the decimal mark: `--decimal .` or `--decimal ,`"
    )
