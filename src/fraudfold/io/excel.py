"""A sheet of an Excel workbook."""

import re
import zipfile
from pathlib import Path

import fastexcel

from fraudfold.errors import InputError, suggest
from fraudfold.findings import FindingType
from fraudfold.io.header import HEAD, find_header
from fraudfold.io.source_file import LINE, SourceFile, check_width, empty_file, from_grid
from fraudfold.io.text import check_size

MOST_CELLS = 100_000_000

OTHER_SHEETS = FindingType(
    "other_sheets",
    "The workbook has more sheets",
    "Only the sheet {sheet} of {name} was read. It also has {others}.",
    "If that is the wrong sheet, choose another with --sheet.",
    "note",
)


def is_workbook(path: Path, magic: bytes) -> bool:
    """Whether the file is xls, xlsx, xlsb or ods, whatever its name."""
    if not magic.startswith(b"PK\x03\x04"):
        return magic.startswith(b"\xd0\xcf\x11\xe0")
    with zipfile.ZipFile(path) as archive:
        return not {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}.isdisjoint(archive.namelist())


def read_sheet(path: Path, name: str, sheet: str | int | None) -> SourceFile:
    """Read the sheet with that name or number, or else the first that holds a table."""
    _check_extent(path, name)
    try:
        book = fastexcel.read_excel(path.read_bytes())  # given a path, it goes by the suffix
        if not book.sheet_names:
            return empty_file(name)
        choices = book.sheet_names if sheet is None else [_sheet_named(book.sheet_names, str(sheet), name)]
        for chosen in [*choices, choices[0]]:  # back to the first, if none holds a table
            head = book.load_sheet(chosen, header_row=None, skip_rows=0, n_rows=HEAD, dtypes="string")
            if head.height > 1 and head.width > 1:
                break
        check_width(head.width, name)
        header = find_header(head.to_polars().rows(), name)
        if not header.names:
            return empty_file(name)
        body = book.load_sheet(chosen, header_row=None, skip_rows=header.end + 1, schema_sample_rows=None)
        grid = body.to_polars().with_row_index(LINE, header.end + 2)
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"{name} is a workbook, such as xlsx, but cannot be read ({cause}). Save it again as xlsx or CSV."
        ) from None
    file = from_grid(name, header, grid)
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
        check_size(sum(member.file_size for member in archive.infolist()), path, name)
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
