"""Paths as source files, each read as the format that its content shows."""

import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from fraudfold.errors import InputError, suggest
from fraudfold.findings import FindingType
from fraudfold.io.csv import read_delimited
from fraudfold.io.excel import is_workbook, read_sheet
from fraudfold.io.folders import TABLE, magic, table_files
from fraudfold.io.json import read_json
from fraudfold.io.source_file import FORMATS, ROW_IN_FILE, SourceFile, tidy
from fraudfold.io.text import codec_named, decoded, unpacked

_PICKLE = re.compile(r".*\.(pkl|pickle|joblib)(\.\w+)?", re.IGNORECASE)
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"

FILES_SKIPPED = FindingType(
    "files_skipped",
    "A folder holds files that were not read",
    "The figures leave out these files in {folder}, which were not read: {names}{more}.",
    "If they hold transactions, name the files instead of the folder.",
)


def read_path(
    given: str, sheet: str | int | None, encoding: str | None, apart: Collection[Path]
) -> list[SourceFile]:
    """The file at a path, or the tables in a folder and below it, in order of name, less those `apart`.

    Results and reports travel, so files are named without the folders above the path.
    """
    if re.match(r"[A-Za-z][\w+.-]+://", given):
        raise InputError(f"{given} is a URL, and fraudfold reads local files only. Download it first.")
    encoding = codec_named(encoding) if encoding else None
    path = Path(given).expanduser().absolute()
    try:
        if not path.exists():
            near = sorted(p.name for p in path.parent.glob("*") if TABLE.fullmatch(p.name))
            hint = suggest(path.name, near) if near else "Check the path."
            raise InputError(f"There is no file {given}. {hint}")
        if not path.is_dir():
            return [_read_file(path, path.name, sheet, encoding)]
        tables, skipped = table_files(path, apart)
        files = []
        for table in tables:
            inner = table.relative_to(path)
            files.append(_partitioned(_read_file(table, str(path.name / inner), sheet, encoding), inner))
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {given}: {cause}. Check that it is complete and readable.") from None
    if not files:
        raise InputError(f"The folder {given} holds no {FORMATS} file. Name the file itself.")
    if skipped:
        more = f" and {len(skipped) - 5:,} more" if len(skipped) > 5 else ""
        names = ", ".join(str(file.relative_to(path)) for file in skipped[:5])
        files[0].findings.insert(0, FILES_SKIPPED(folder=path.name, names=names, more=more))
    return files


def _partitioned(file: SourceFile, inner: Path) -> SourceFile:
    """The file with a column for each folder above it that is named key=value."""
    given = dict(unquote(part).split("=", 1) for part in inner.parent.parts if "=" in part)
    if not given or not file.size:
        return file
    stored = {name.casefold() for name in file.cells.collect_schema()}
    keys = {
        key: pl.lit(None if value == _HIVE_NULL else value, pl.String)
        for key, value in given.items()
        if key.casefold() not in stored
    }
    return replace(file, cells=file.cells.with_columns(**keys))


def _read_file(path: Path, name: str, sheet: str | int | None, encoding: str | None) -> SourceFile:
    name = name.encode(errors="replace").decode()  # a file's name need not be valid Unicode
    if not path.is_file():
        raise InputError(f"{name} is not a regular file. Save the table to a file first.")
    start = magic(path)
    if _PICKLE.fullmatch(path.name) or re.match(rb"\x80[\x02-\x05]", start):
        raise InputError(
            f"{name} is a pickle, which can run code when opened. If you trust it, convert it first: "
            f'python -c "import pandas; pandas.read_pickle({str(path)!r})'
            ".to_parquet('transactions.parquet')\""
        )
    if start.startswith(b"FEA1"):
        raise InputError(f"{name} is in version 1 of Feather. Write it again as version 2, or as Parquet.")
    try:
        if start.startswith(b"ARROW1"):
            return _scanned(pl.scan_ipc, path, name)
        if start.startswith(b"\xff\xff\xff\xff"):
            cells = pl.read_ipc_stream(path.read_bytes())
            return tidy(name, cells.lazy(), cells.height)
        if start.startswith(b"PAR1") or (start and path.suffix.lower() in (".parquet", ".pq")):
            return _scanned(pl.scan_parquet, path, name)
        if is_workbook(path, start):
            return read_sheet(path, name, sheet)
        text, assumed = decoded(unpacked(path, name, start), name, encoding)
        if re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"', text):
            file = read_json(text.removeprefix(b"\xef\xbb\xbf"), name)
        else:
            file = read_delimited(text, name)
        return replace(file, findings=assumed + file.findings)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).splitlines()[0][:200]
        if start.startswith((b"PAR1", b"ARROW1")) and isinstance(error, pl.exceptions.PanicException):
            raise InputError(
                f"{name} has a type that Polars cannot open, such as a union, or is damaged ({cause}). "
                "Write it without that column, or in Python pass the table that pyarrow reads from it."
            ) from None
        raise InputError(f"{name} is damaged or is not {FORMATS} ({cause}). Export it again.") from None


def _scanned(scan: Callable[..., pl.LazyFrame], path: Path, name: str) -> SourceFile:
    # Rows that are numbered any later keep Polars from pushing filters into the scan.
    source = path if str(path).isprintable() else path.read_bytes()  # Polars takes only Unicode paths
    cells = scan(source, glob=False, hive_partitioning=False, row_index_name=ROW_IN_FILE)
    return tidy(name, cells, cells.select(pl.len()).collect().item(), on_disk=True)
