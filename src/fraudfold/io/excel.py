"""A sheet of an Excel workbook."""

import re
import zipfile
from pathlib import Path

import fastexcel

from fraudfold.errors import InputError, suggest
from fraudfold.findings import FindingType
from fraudfold.io.source_file import HEAD, LINE, SourceFile, check_width, find_header, from_grid

MOST_CELLS = 100_000_000

OTHER_SHEETS = FindingType(
    "other_sheets",
    "The workbook has more sheets",
    "Read the sheet {sheet} of {name}, which also has {others}.",
    "Choose another with --sheet.",
    "note",
)


def read_sheet(path: Path, name: str, sheet: str | int | None) -> SourceFile:
    """Read the sheet with that name or number, or else the first that holds a table."""
    _check_extent(path, name)
    try:
        book = fastexcel.read_excel(path)
        choices = book.sheet_names if sheet is None else [_sheet_named(book.sheet_names, str(sheet), name)]
        for chosen in [*choices, choices[0]]:  # back to the first, if none holds a table
            head = book.load_sheet(chosen, header_row=None, skip_rows=0, n_rows=HEAD, dtypes="string")
            if head.height > 1 and head.width > 1:
                break
        check_width(head.width, name)
        rows = head.to_polars().rows()
        top = find_header(rows, name)
        body = book.load_sheet(chosen, header_row=None, skip_rows=top + 1, schema_sample_rows=None)
        grid = body.to_polars().with_row_index(LINE, top + 2)
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"{name} is not a readable workbook ({cause}). Save it again as xlsx or CSV."
        ) from None
    file = from_grid(name, rows[top], grid)
    if others := ", ".join(other for other in choices if other != chosen):
        file.findings.append(OTHER_SHEETS(sheet=chosen, name=name, others=others))
    return file


def _sheet_named(sheets: list[str], wanted: str, name: str) -> str:
    known = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
    known |= {sheet.strip().casefold(): sheet for sheet in sheets}
    if found := known.get(wanted.strip().casefold()):
        return found
    raise InputError(f"`--sheet {wanted}`: {name} has no such sheet. {suggest(wanted, sheets)}")


def _check_extent(path: Path, name: str) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell in a far corner could exhaust memory."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as part:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            if corner:
                width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(corner[1])))
                if width * int(corner[2]) > MOST_CELLS:
                    raise InputError(
                        f"A sheet of {name} reaches to cell {(corner[1] + corner[2]).decode()}, "
                        f"and the limit is {MOST_CELLS:,} cells. Clear stray cells, or save it as CSV."
                    )
