"""Ids and categories, spelled one way whatever stored them."""

import re
from typing import NamedTuple

import polars as pl

from fraudfold.io.raw_table import RawTable, first_of, memoised

# As a category, NA is Namibia and None may be a level; as an id, a number or a label, they are blanks.
_NULLS = ["null", "NULL", "Null", "(null)", "\\N"]
_NO_LEVEL = ["", *_NULLS, "NaN", "nan", "NAN", "NaT", "N/A", "n/a", "#N/A", "<NA>"]
BLANKS = [*_NO_LEVEL, "NA", "na", "None", "none", "NONE", "-", "--", "–", "—", "?", "."]
# What MySQL and ERP systems write for no date.
_ZERO_DATES = ("0000-00-00", "0000/00/00", "00/00/0000", "00.00.0000", "00-00-0000")
BLANKS += [day + clock for day in _ZERO_DATES for clock in ("", " 00:00", " 00:00:00", "T00:00:00")]

# A whole number that passed through a float, or that was wrapped to keep a spreadsheet from doing that.
_WRAPPED = r"""^(?:(-?[0-9]+)\.0+|="(.*)"|'([0-9]+))$"""
_CODE = re.compile(r"^0*([0-9]+)(?:\.0+)?$")
_PADDING = re.compile(r"(^|\+)0+([0-9])")
MANGLED = r"^[0-9](?:[.,][0-9]+)?[eE]\+[0-9]{2,3}$"
UNTIDY = re.compile(rf"{_WRAPPED}|{MANGLED}|^\s|\s$")  # what reading would change, blanks apart
EXPORT_AS_TEXT = "Export the file again with that column as text, and do not save it from a spreadsheet."


def without(text: pl.Expr, blanks: list[str] = BLANKS) -> pl.Expr:
    return pl.when(~text.is_in(blanks)).then(text)


def spelled(text: pl.Expr, blanks: list[str] = BLANKS) -> pl.Expr:
    return without(text.str.replace(_WRAPPED, "${1}${2}${3}"), blanks)


def spelled_text(text: str) -> str:
    """`spelled`, for one cell that is not blank."""
    return re.sub(_WRAPPED, r"\1\2\3", text)


def plain_code(text: pl.Expr) -> pl.Expr:
    """A numeric code without the zeros that a spreadsheet takes away, or that a float adds."""
    return text.str.replace(_CODE.pattern, "${1}")


def plain_text(text: str) -> str:
    """`plain_code`, for one cell."""
    return code[1] if (code := _CODE.match(text)) else text


def unpadded(key: pl.Expr) -> pl.Expr:
    """A key without the zeros before the digits of any of its parts."""
    return key.str.replace_all(_PADDING.pattern, "${1}${2}")


def unpadded_text(key: str) -> str:
    """`unpadded`, for one cell."""
    return _PADDING.sub(r"\1\2", key)


def category(table: RawTable, name: str) -> pl.Expr:
    """Text in which 5411, "5411" and 5411.0 are one level."""
    ways = table.columns[name]
    return first_of(
        [spelled(c.text.str.normalize("NFKC"), _NO_LEVEL) if c.dtype == pl.String else c.text for c in ways]
    )


class Key(NamedTuple):
    """An id as an integer or as text, and where a spreadsheet turned it into a number such as 3.5E+18.

    Long numeric ids that are rounded so run together, and are `blanked`. Codes such as 35e17, which only
    looked like numbers, are left as they are.
    """

    value: pl.Expr
    mangled: pl.Expr | None = None
    blanked: bool = False


@memoised
def key(table: RawTable, name: str) -> Key:
    ways = table.columns[name]
    if not (texts := [cells.raw for cells in ways if not cells.dtype.is_integer()]):
        return Key(first_of([cells.raw for cells in ways]))
    if all(cells.dtype == pl.String or cells.dtype.is_signed_integer() for cells in ways):
        # Most ids need no tidying, and looking is several times quicker than rewriting.
        if len(texts) == len(ways) and not any(table.aggregate(*(_untidy(text).any() for text in texts))):
            return Key(first_of(texts))
        exact = (text.cast(pl.Int64, strict=False).cast(pl.String).eq_missing(text).all() for text in texts)
        if len(texts) < len(ways) and all(table.aggregate(*exact)):
            return Key(first_of([cells.raw.cast(pl.Int64) for cells in ways]))
    text = table.materialize(first_of([spelled(c.text) if c.dtype == pl.String else c.text for c in ways]))
    floats = [cells for cells in ways if cells.dtype.is_float()]
    rounded = [c.raw.fill_nan(None).abs() > (2**24 if c.dtype == pl.Float32 else 2**53) for c in floats]
    mangled = pl.any_horizontal(text.str.contains(MANGLED), *rounded).fill_null(False)
    if not table.aggregate(mangled.any())[0]:
        return Key(text)
    if table.aggregate(text.str.contains("[a-dfA-DF]").mean() > 0.5)[0]:
        return Key(text, mangled)
    return Key(pl.when(~mangled).then(text), mangled, blanked=True)


def _untidy(text: pl.Expr) -> pl.Expr:
    return text.is_in(BLANKS) | text.str.contains(r"""^[\s=']|\s$|\.0+$|[eE]\+""")


def filled(table: RawTable, name: str) -> pl.Expr:
    """Where a column is not blank."""
    return pl.any_horizontal(
        (c.raw if c.dtype.is_temporal() else without(c.text)).is_not_null() for c in table.columns[name]
    )


def compound_text(parts: list[str | None]) -> str | None:
    """`compound`, for one row."""
    return None if None in parts else "+".join(re.sub(r"[\\+]", r"\\\g<0>", str(part)) for part in parts)


def compound(parts: list[pl.Expr]) -> pl.Expr:
    """One key from several. It is blank if any part is."""
    escaped = (p.cast(pl.String).str.replace_many(["\\", "+"], ["\\\\", "\\+"]) for p in parts)
    return pl.concat_str(escaped, separator="+")
