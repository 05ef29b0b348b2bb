"""Which of the first rows of a text file or sheet holds the column names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from fraudfold.errors import InputError
from fraudfold.findings import Finding, FindingType

HEAD = 300  # the rows that are looked at, of which most should be data
_MOST_BELOW = 2  # rows of descriptions or units under the names

_PLAIN_VALUE = re.compile(r"-?\d+[.,]\d+|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:[ T]\d.*)?")
_BLANK = re.compile(r"(?i)\W*|#?n/?a|nan|nat|null|none|\\N")
_NUMBERED_NAME = re.compile(r"[^\W\d]+\d{1,3}")

SEVERAL_HEADERS = FindingType(
    "several_headers",
    "A row of descriptions or units stands above or below the column names",
    "{name} has {rows} rows of headings. Row {chosen} of them is read as the names, and none as data.",
    "If that is wrong, leave only the row of names in the file.",
    "note",
)


@dataclass(frozen=True)
class Header:
    """The column names, and the position of the last row that is not data."""

    names: Sequence[str | None]
    end: int
    findings: list[Finding]


def find_header(head: Sequence[Sequence[str | None]], name: str) -> Header:
    """Titles fill fewer cells than the header. Descriptions and units have words where data has numbers."""
    rows = [[(cell or "").strip() for cell in row] for row in head]
    filled = [sum(map(bool, row)) for row in rows]
    # Each cell has a vote, so that many short titles do not outnumber the table.
    votes = [count for count in sorted(filled) for _ in range(count)]
    if not votes:
        return Header([], len(head) - 1, [])
    usual = votes[len(votes) * 3 // 4]
    full = [position for position, count in enumerate(filled) if count > 0.6 * usual]
    headings = _headings(rows, full)
    top = max((each for each in headings if each in full), key=lambda i: _as_names(rows[i]), default=full[0])
    values = [cell for cell in rows[top] if _PLAIN_VALUE.fullmatch(cell)]
    if values and len(values) >= 0.1 * usual:
        raise InputError(
            f"{name} has no header: its first full row holds values such as {values[0]}. "
            "Add a row of column names at the top."
        )
    end = top
    while end + 1 in headings:
        end += 1
    if end > top + _MOST_BELOW:
        end = top
    stack = sorted({*range(top, end + 1), *(each for each in headings if each < top and each in full)})
    note = SEVERAL_HEADERS(name=name, rows=len(stack), chosen=stack.index(top) + 1)
    return Header(head[top], end, [note] if len(stack) > 1 else [])


def _headings(rows: list[list[str]], full: list[int]) -> list[int]:
    """The rows above the data that have only words in its columns of numbers and times."""
    last = [rows[position] for position in full[len(full) // 2 :][-10:]]
    columns = enumerate([cell for cell in cells if cell] for cells in zip_longest(*last))
    numeric = [column for column, cells in columns if sum(map(_is_value, cells)) > 0.8 * len(cells)]
    if len(numeric) < 2:  # one word in the place of a number may well be data
        return []
    headings = []
    for position, row in enumerate(rows):
        cells = [row[column] for column in numeric if column < len(row)]
        values = [_is_value(cell) for cell in cells if not _BLANK.fullmatch(cell)]
        if position > full[0] and _like_data(row, rows[position + 1 :]):
            break
        if values and not any(values):
            headings.append(position)
        elif position in full and sum(values) > len(values) / 2:
            break
    return headings


def _like_data(row: list[str], below: list[list[str]]) -> bool:
    """Whether a cell recurs further down its column, or looks like the ids there."""
    columns = zip_longest(*(other for other in below if other != row))  # a header may be repeated
    for cell, column in zip(row, columns, strict=False):
        cells, shape = list(filter(None, column)), _shape(cell)
        alike = {other for other in cells if _shape(other) == shape}
        if cell and (cell in cells or len(alike) > len(cells) / 2):
            return True
    return False


def _shape(cell: str) -> tuple[str, bool, int]:
    """Its punctuation, whether it has letters, and its length unless it has digits."""
    return (
        re.sub(r"[^\W_]", "", cell),
        any(map(str.isalpha, cell)),
        0 if re.search(r"\d", cell) else len(cell),
    )


def _is_value(cell: str) -> bool:
    return sum(map(str.isdigit, cell)) > sum(map(str.isalpha, cell)) and not _NUMBERED_NAME.fullmatch(cell)


def _as_names(row: list[str]) -> tuple[int, bool, int, bool]:
    """How well a row would do as names. Units repeat or have gaps. Descriptions have spaces or capitals."""
    cells = [cell for cell in row if cell]
    return (
        len(set(cells)),
        sum(len(cell.split()) for cell in cells) <= 2.5 * len(cells),
        sum(2 * ("_" in cell) + cell.islower() for cell in cells),
        sum(map(str.isascii, cells)) > len(cells) / 2,
    )
