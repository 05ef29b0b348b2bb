"""One file or frame, with its header tidied and its types reduced to the few that the reader knows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl
import polars.selectors as cs

from fraudfold.errors import InputError
from fraudfold.findings import Finding, FindingType

ROW_IN_FILE = "ff:row in file"
LINE = "ff:line"  # where the row starts in a text file or sheet
OVERFLOW = "ff:overflow"  # the first cell beyond the header's last

MOST_COLUMNS = 5_000
HEAD = 100  # the rows within which the header must lie

_UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
_VALUE = re.compile(r"-?\d+[.,]\d+|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:[ T]\d.*)?")
_EMPTY = "{} is empty. It needs a header and a row for each transaction."

HEADER_TIDIED = FindingType(
    "header_tidied",
    "An index column was dropped, or a repeated name changed",
    "In {name}, {changes}.",
    "Give every column its own name.",
    "note",
)


@dataclass(frozen=True)
class SourceFile:
    """The cells of one file or frame. `separator` is set for delimited text."""

    name: str
    cells: pl.LazyFrame
    size: int
    separator: str = ""
    parquet: bool = False
    findings: list[Finding] = field(default_factory=list)


def check_width(width: int, name: str) -> None:
    if width > MOST_COLUMNS:
        raise InputError(f"{name} has {width:,} columns, and the limit is {MOST_COLUMNS:,}. Export fewer.")


def find_header(head: Sequence[Sequence[str | None]], name: str) -> int:
    """The position of the header among the first rows: titles and notes above it fill fewer cells."""
    filled = [[cell.strip() for cell in row if cell and cell.strip()] for row in head]
    counts = sorted(len(row) for row in filled if row)
    if not counts:
        raise InputError(_EMPTY.format(name))
    usual = counts[len(counts) * 3 // 4]
    position = next(i for i, row in enumerate(filled) if len(row) > 0.6 * usual)
    values = [cell for cell in filled[position] if _VALUE.fullmatch(cell)]
    if values and len(values) >= 0.1 * usual:
        raise InputError(
            f"{name} has no header: its first full row holds values such as {values[0]}. "
            "Add a row of column names at the top."
        )
    return position


def from_grid(name: str, header: Sequence[str | None], grid: pl.DataFrame, separator: str = "") -> SourceFile:
    """The rows under a header. Empty rows and repeats of the header are not data."""
    own = [column for column in grid.columns if column not in (LINE, OVERFLOW)]

    def blank(column: str) -> pl.Expr:
        if grid.schema[column] != pl.String:
            return pl.col(column).is_null()
        return pl.col(column).str.strip_chars().fill_null("") == ""

    def heading(column: str, title: str | None) -> pl.Expr:
        if grid.schema[column] != pl.String:
            return blank(column)
        return pl.col(column).str.strip_chars(' \ufeff"').fill_null("") == (title or "").strip()

    # One column narrows the search, so that a clean file is not compared cell by cell.
    suspects = grid.filter(blank(own[0]) | heading(own[0], header[0]))
    if suspects.height:
        idle = pl.all_horizontal(map(blank, own)) | pl.all_horizontal(map(heading, own, header))
        if (lines := suspects.filter(idle)[LINE]).len():
            grid = grid.filter(~pl.col(LINE).is_in(lines.implode()))
    return tidy(name, grid.lazy(), grid.height, header=header, separator=separator)


def tidy(
    name: str,
    cells: pl.LazyFrame,
    size: int,
    *,
    header: Sequence[str | None] | None = None,
    separator: str = "",
    parquet: bool = False,
) -> SourceFile:
    """Give the columns distinct, usable names and plain types. Parquet comes with ROW_IN_FILE."""
    if not parquet:
        cells = cells.with_row_index(ROW_IN_FILE)
    while any(isinstance(dtype, pl.Struct) for dtype in cells.collect_schema().dtypes()):
        cells = cells.unnest(cs.struct(), separator=".")
    schema = cells.collect_schema()
    own = [column for column in schema if not column.startswith("ff:")]
    check_width(len(own), name)
    columns: dict[str, pl.Expr] = {}
    changes, seen = [], Counter[str]()
    for position, (column, written) in enumerate(zip(own, header or own, strict=True)):
        cell = _plain(cs.by_name(column).as_expr(), schema[column])
        title = " ".join((written or "").replace("\ufeff", "").split())
        if _UNNAMED.fullmatch(title):
            values = cells.select(cell.cast(pl.String)).drop_nulls().head(HEAD).collect().to_series()
            if (values.str.strip_chars() == "").all():
                continue
            if (title or not columns) and values.str.contains(r"^\s*\d+(\.0)?\s*$").all():
                changes.append("an unnamed index column was left out")
                continue
            title = f"column_{position + 1}"
        if title == "*" or title.startswith(("^", "ff:")):  # Polars would read the name as a pattern
            title = f"_{title}"
        unique = title
        while unique in columns:
            seen[title] += 1
            unique = f"{title}_{seen[title] + 1}"
        if unique != title:
            changes.append(f"another column named {title} is read as {unique}")
        columns[unique] = cell.alias(unique)
    if not columns:
        raise InputError(_EMPTY.format(name))
    findings = [HEADER_TIDIED(name=name, changes="; ".join(changes))] if changes else []
    hidden = [column for column in (ROW_IN_FILE, LINE, OVERFLOW) if column in schema]
    return SourceFile(name, cells.select(*columns.values(), *hidden), size, separator, parquet, findings)


def _plain(cell: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Text, an integer, a float, a boolean, a date or a datetime."""
    if isinstance(dtype, pl.Decimal):  # warehouses store long ids this way
        return cell.cast(pl.Float64 if dtype.scale else pl.String)
    if dtype in (pl.Categorical, pl.Enum, pl.Null, pl.Time, pl.Int128, pl.UInt128):
        return cell.cast(pl.String)
    if dtype == pl.Duration:
        return cell.dt.total_microseconds() / 1e6
    if dtype == pl.Binary:
        return cell.bin.encode("hex")
    if dtype.is_nested():
        return pl.struct(cell.alias("v")).struct.json_encode().str.slice(len('{"v":')).str.strip_suffix("}")
    return cell
