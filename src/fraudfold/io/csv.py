"""Delimited text as a grid of cells. Types are decided later, on whole columns."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby, islice

import polars as pl
import polars.selectors as cs

from fraudfold.errors import InputError
from fraudfold.io.header import HEAD, find_header
from fraudfold.io.source_file import LINE, OVERFLOW, SourceFile, check_width, empty_file, from_grid

LONGEST_CELL = 131_072

_LONG_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]{5,}")
_SEPARATORS = "\t;|,"  # the comma is last because it loses ties: it also occurs in numbers and names
_QUOTED_CELL = rb'(?<![^\t;|,\r\n])"(?:%s)*+"(?![^\t;|,\r\n])'


def read_delimited(text: bytes, name: str) -> SourceFile:
    """Read UTF-8 text whose separator and header line are not known."""
    text = _with_doubled_quotes(text)
    head = text[:4_000_000].decode("utf-8-sig", errors="ignore")
    ending = "\n" if "\n" in head else "\r"
    lines = list(islice(io.StringIO(head, newline=ending), 5 * HEAD))
    separator = max(_SEPARATORS, key=lambda candidate: _regularity(lines, candidate))
    records = _records(lines, separator)
    if not any(row for row, _ in records) and len(head) > LONGEST_CELL:
        raise _too_long(name, 1)
    header = find_header([row for row, _ in records], name)
    if not (width := len(header.names)):
        return empty_file(name)
    check_width(width, name)
    skipped = records[header.end][1]
    body = [row for row, _ in records[header.end + 1 :][:100] if len(row) == width]
    plain = [pl.String()] * width
    measured = map(_is_measured, zip(*body, strict=True))
    quick = [pl.Float64() if each else pl.String() for each in measured] or plain
    for dtypes in [quick] if quick == plain else [quick, plain]:
        with suppress(pl.exceptions.ComputeError):
            grid = _grid(text, dtypes, separator, ending, skipped)
            break
    else:
        grid = _grid(_requoted(text, name, separator, ending, skipped), plain, separator, ending, skipped)

    line = pl.int_range(pl.len(), dtype=pl.UInt32) + skipped + 1
    if b'"' in text:  # a quoted cell may span lines
        breaks = pl.sum_horizontal(cs.string().str.count_matches(ending, literal=True))
        line += breaks.cum_sum() - breaks
    grid = grid.with_columns(line.alias(LINE))
    for column in grid.select(cs.string()):
        if (lengths := column.str.len_bytes() > LONGEST_CELL).any():
            raise _too_long(name, grid[LINE].filter(lengths)[0])
    if not grid[OVERFLOW].count():
        grid = grid.drop(OVERFLOW)
    return from_grid(name, header, grid, separator)


def _with_doubled_quotes(text: bytes) -> bytes:
    """Spark and MySQL write a quote in a cell as \\". That is assumed if it leaves fewer stray quotes."""
    if b'\\"' not in text:
        return text
    doubled, escaped = (
        re.sub(_QUOTED_CELL % content, b"", text).count(b'"')
        for content in (rb'[^"]++|""', rb'[^"\\]++|\\(?s:.)')
    )
    if escaped >= doubled:
        return text
    return re.sub(rb'\\(["\\])', lambda pair: b'""' if pair[1] == b'"' else b"\\", text)


def _records(lines: list[str], separator: str) -> list[tuple[list[str], int]]:
    """The first records, each with the number of its last line."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    records: list[tuple[list[str], int]] = []
    with suppress(csv.Error):  # the full read reports it, if this is the right separator
        records.extend((row, reader.line_num) for row in islice(reader, HEAD))
    return records


def _regularity(lines: list[str], separator: str) -> tuple[int, bool]:
    """The most records of one width in a stretch where all split. One column is read by comma."""
    widths = [len(row) for row, _ in _records(lines, separator) if "".join(row).strip()]
    runs = [max(Counter(run).values()) for splits, run in groupby(widths, lambda width: width > 1) if splits]
    return max(runs, default=0), not runs and separator == ","


def _is_measured(cells: Sequence[str]) -> bool:
    """Long decimals are neither ids nor grouped thousands, and skipping their text halves time and memory."""
    filled = [cell for cell in cells if cell]
    return sum(map(bool, map(_LONG_DECIMAL.fullmatch, filled))) > len(filled) / 2


def _grid(
    text: bytes, dtypes: Sequence[pl.DataType], separator: str, ending: str, skipped: int
) -> pl.DataFrame:
    schema = {str(position): dtype for position, dtype in enumerate(dtypes)} | {OVERFLOW: pl.String()}
    try:
        return pl.read_csv(
            text,
            has_header=False,
            skip_lines=skipped,
            schema=schema,
            separator=separator,
            eol_char=ending,
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )
    except pl.exceptions.NoDataError:
        return pl.DataFrame(schema=schema)


def _requoted(text: bytes, name: str, separator: str, ending: str, skipped: int) -> bytes:
    """The same lines with regular quoting. Polars refuses a bare quote in a cell, as in 32" TV."""
    lines, tidied = io.StringIO(text.decode(), newline=ending), io.StringIO(newline="")
    tidied.writelines(islice(lines, skipped))
    reader = csv.reader((line.rstrip(" \r\n") + ending for line in lines), delimiter=separator, strict=True)
    writer, done = csv.writer(tidied, delimiter=separator, lineterminator=ending), 0
    try:
        for row in reader:
            writer.writerow(row)
            done = reader.line_num
    except csv.Error:
        raise InputError(
            f"Line {skipped + done + 1:,} of {name} has an unclosed or misplaced quotation mark, "
            f"or a cell of over {LONGEST_CELL:,} bytes. Mend that line or remove it."
        ) from None
    return tidied.getvalue().encode()


def _too_long(name: str, line: int) -> InputError:
    return InputError(
        f"Line {line:,} of {name} has a cell of over {LONGEST_CELL:,} bytes, which is the limit. "
        "Look for an unclosed quotation mark, or leave that column out of the export."
    )
