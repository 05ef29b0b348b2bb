"""One file or frame, with its header tidied and its types reduced to the few that the reader knows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl
import polars.selectors as cs

from fraudfold.errors import InputError
from fraudfold.findings import Finding, FindingType
from fraudfold.io.dtypes import flattened, plain
from fraudfold.io.header import HEAD, Header

ROW_IN_FILE = "ff:row in file"
LINE = "ff:line"  # where the row starts in a text file or sheet
OVERFLOW = "ff:overflow"  # the first cell beyond the header's last

MOST_COLUMNS = 5_000
FORMATS = "CSV, TSV, JSON, Parquet, Feather or xlsx"

_UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__")

HEADER_TIDIED = FindingType(
    "header_tidied",
    "An index column was dropped, or a repeated name changed",
    "In {name}, {changes}.",
    "Give every column its own name.",
    "note",
)
TYPE_UNREADABLE = FindingType(
    "type_unreadable",
    "A column has a type that cannot be read, such as a decimal of over 38 digits",
    "These columns of {name} are stored in a form that cannot be read, and are left out: {columns}.",
    "If they matter, export them as text or as ordinary (floating-point) numbers.",
)
EMPTY_FILE = FindingType(
    "empty_file",
    "One of several files is empty",
    "{name} is empty.",
    "Check that the export is complete.",
    "note",
)


@dataclass(frozen=True)
class SourceFile:
    """The cells of one file or frame. `separator` is set for delimited text."""

    name: str
    cells: pl.LazyFrame
    size: int
    separator: str = ""
    on_disk: bool = False
    findings: list[Finding] = field(default_factory=list)


def check_width(width: int, name: str) -> None:
    if width > MOST_COLUMNS:
        raise InputError(f"{name} has {width:,} columns, and the limit is {MOST_COLUMNS:,}. Export fewer.")


def empty_file(name: str) -> SourceFile:
    """No header and no rows, as Spark writes for a part that got none."""
    return SourceFile(
        name, pl.LazyFrame(schema={ROW_IN_FILE: pl.UInt32}), 0, findings=[EMPTY_FILE(name=name)]
    )


def from_grid(name: str, header: Header, grid: pl.DataFrame, separator: str = "") -> SourceFile:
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
    suspects = grid.filter(blank(own[0]) | heading(own[0], header.names[0]))
    if suspects.height:
        idle = pl.all_horizontal(map(blank, own)) | pl.all_horizontal(map(heading, own, header.names))
        if (lines := suspects.filter(idle)[LINE]).len():
            grid = grid.filter(~pl.col(LINE).is_in(lines.implode()))
    file = tidy(name, grid.lazy(), grid.height, header=header.names, separator=separator)
    file.findings.extend(header.findings)
    return file


def tidy(
    name: str,
    cells: pl.LazyFrame,
    size: int,
    *,
    header: Sequence[str | None] | None = None,
    separator: str = "",
    on_disk: bool = False,
) -> SourceFile:
    """Give the columns distinct, usable names and plain types. A file `on_disk` comes with ROW_IN_FILE."""
    if not on_disk:
        cells = cells.with_row_index(ROW_IN_FILE)
    schema = cells.collect_schema()
    own = [column for column in schema if not column.startswith("ff:")]
    flat = [
        each
        for column, written in zip(own, header or own, strict=True)
        for each in flattened(written or "", cs.by_name(column).as_expr(), schema[column])
    ]
    check_width(len(flat), name)
    columns: dict[str, pl.Expr] = {}
    changes, unreadable, seen = [], [], Counter[str]()
    for position, column in enumerate(flat):
        title = " ".join(column.title.replace("\ufeff", "").split())
        if (cell := plain(column, cells)) is None:
            unreadable.append(title)
            continue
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
        return empty_file(name)
    findings = [HEADER_TIDIED(name=name, changes="; ".join(changes))] if changes else []
    findings += [TYPE_UNREADABLE(name=name, columns=", ".join(unreadable))] if unreadable else []
    hidden = [column for column in (ROW_IN_FILE, LINE, OVERFLOW) if column in schema]
    return SourceFile(name, cells.select(*columns.values(), *hidden), size, separator, on_disk, findings)
