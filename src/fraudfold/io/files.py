"""Paths as source files: which files, in which format, packed how."""

import bz2
import gzip
import io
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import charset_normalizer
import polars as pl

from fraudfold.errors import InputError, suggest
from fraudfold.findings import FindingType
from fraudfold.io.csv import read_delimited
from fraudfold.io.excel import read_sheet
from fraudfold.io.source_file import LINE, ROW_IN_FILE, SourceFile, tidy

LARGEST_TEXT = 8_000_000_000
MOST_PACKED = 200  # exports shrink 3 to 30 times

_TABLE = re.compile(r".*\.(csv|tsv|jsonl|ndjson|parquet|pq|xlsx)(\.(gz|bz2|xz|zip))?", re.IGNORECASE)
_PICKLE = re.compile(r".*\.(pkl|pickle|joblib)(\.\w+)?", re.IGNORECASE)
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_FORMATS = "CSV, TSV, JSON Lines, Parquet or xlsx"
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"

FILES_SKIPPED = FindingType(
    "files_skipped",
    "A folder holds files that were not read",
    "Not read from {folder}: {names}{more}.",
    "If they hold transactions, name the files instead of the folder.",
)


def read_path(given: str, sheet: str | int | None) -> list[SourceFile]:
    """The file at a path, or the tables in a folder and below it, in order of name.

    Results and reports travel, so files are named without the folders above the path.
    """
    if re.match(r"[A-Za-z][\w+.-]+://", given):
        raise InputError(f"{given} is a URL, and fraudfold reads local files only. Download it first.")
    path = Path(given).expanduser().absolute()
    try:
        if not path.exists():
            near = sorted(p.name for p in path.parent.glob("*") if _TABLE.fullmatch(p.name))
            hint = suggest(path.name, near) if near else "Check the path."
            raise InputError(f"There is no file {given}. {hint}")
        if not path.is_dir():
            return [_read_file(path, path.name, sheet, {})]
        files, skipped = [], []
        for file in sorted(path.rglob("*")):
            inner = file.relative_to(path)
            hidden = any(part.startswith((".", "_", "~$")) for part in inner.parts)
            if hidden or not file.is_file():
                continue
            if _TABLE.fullmatch(file.name) or _magic(file).startswith(b"PAR1"):
                partition = dict(unquote(part).split("=", 1) for part in inner.parent.parts if "=" in part)
                files.append(_read_file(file, str(path.name / inner), sheet, partition))
            else:
                skipped.append(str(inner))
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {given}: {cause}. Check that it is complete and readable.") from None
    if not files:
        raise InputError(f"The folder {given} holds no {_FORMATS} file. Name the file itself.")
    if skipped:
        more = f" and {len(skipped) - 5:,} more" if len(skipped) > 5 else ""
        files[0].findings.insert(0, FILES_SKIPPED(folder=path.name, names=", ".join(skipped[:5]), more=more))
    return files


def _magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)


def _read_file(path: Path, name: str, sheet: str | int | None, partition: dict[str, str]) -> SourceFile:
    name = name.encode(errors="replace").decode()  # a file's name need not be valid Unicode
    if not path.is_file():
        raise InputError(f"{name} is not a regular file. Save the table to a file first.")
    magic = _magic(path)
    if _PICKLE.fullmatch(path.name) or re.match(rb"\x80[\x02-\x05]", magic):
        raise InputError(
            f"{name} is a pickle, which can run code when opened. If you trust it, convert it first: "
            f'python -c "import pandas; pandas.read_pickle({str(path)!r})'
            ".to_parquet('transactions.parquet')\""
        )
    try:
        if magic.startswith(b"PAR1") or path.suffix.lower() in (".parquet", ".pq"):
            return _read_parquet(path, name, partition)
        if path.suffix.lower() in _WORKBOOKS and magic.startswith((b"PK", b"\xd0\xcf")):
            if magic.startswith(b"PK"):
                with zipfile.ZipFile(path) as archive:
                    _check_size(sum(member.file_size for member in archive.infolist()), path, name)
            return read_sheet(path, name, sheet)
        text = _decoded(_unpacked(path, name, magic), name)
        if re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"', text):
            return _read_json(text.removeprefix(b"\xef\xbb\xbf"), name)
        return read_delimited(text, name)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).splitlines()[0][:200]
        raise InputError(f"{name} is damaged or is not {_FORMATS} ({cause}). Export it again.") from None


def _read_parquet(path: Path, name: str, partition: dict[str, str]) -> SourceFile:
    # Rows that are numbered any later keep Polars from pushing filters into the scan.
    source = path if str(path).isprintable() else path.read_bytes()  # Polars takes only Unicode paths
    cells = pl.scan_parquet(source, glob=False, hive_partitioning=False, row_index_name=ROW_IN_FILE)
    size, stored = cells.select(pl.len()).collect().item(), cells.collect_schema()
    given = {key: value for key, value in partition.items() if key not in stored}
    keys = {key: pl.lit(None if value == _HIVE_NULL else value, pl.String) for key, value in given.items()}
    file = tidy(name, cells, size, parquet=True)
    return replace(file, cells=file.cells.with_columns(**keys))


def _read_json(text: bytes, name: str) -> SourceFile:
    if re.match(rb"\s*\[", text):
        cells = pl.read_json(text, infer_schema_length=None)
        return tidy(name, cells.lazy(), cells.height)
    records = {number: line for number, line in enumerate(text.splitlines(), 1) if line.strip()}
    try:
        cells = pl.read_ndjson(text, infer_schema_length=None)
    except pl.exceptions.ComputeError:  # Polars names no line, and refuses the NaN that Python writes
        strict = "\n".join(_strict_json(line, number, name) for number, line in records.items())
        cells = pl.read_ndjson(strict.encode(), infer_schema_length=None)
    return tidy(name, cells.lazy().with_columns(pl.Series(LINE, list(records), pl.UInt32)), cells.height)


def _strict_json(line: bytes, number: int, name: str) -> str:
    try:
        return json.dumps(json.loads(line, parse_constant=lambda word: None if word == "NaN" else word))
    except (ValueError, RecursionError):
        raise InputError(
            f"Line {number:,} of {name} is not valid JSON. Mend that line or remove it."
        ) from None


def _unpacked(path: Path, name: str, magic: bytes) -> bytes:
    def only_member(_: Path) -> Any:
        with zipfile.ZipFile(path) as archive:
            members = [m for m in archive.infolist() if not m.is_dir() and "__MACOSX" not in m.filename]
            if len(members) != 1 or members[0].flag_bits & 1:
                raise InputError(f"{name} is an archive of several files, or is encrypted. Unpack it first.")
            return archive.open(members[0])

    openers: dict[bytes, Callable[[Path], Any]] = {
        b"\x1f\x8b": gzip.open,
        b"BZh": bz2.open,
        b"\xfd7zXZ": lzma.open,
        b"PK\x03\x04": only_member,
    }
    opener = next((opener for start, opener in openers.items() if magic.startswith(start)), None)
    if opener is None:
        _check_size(path.stat().st_size, path, name)
        return path.read_bytes()
    unpacked = io.BytesIO()
    with opener(path) as packed:
        while block := packed.read(1 << 24):
            _check_size(unpacked.tell() + unpacked.write(block), path, name)
    return unpacked.getvalue()


def _check_size(size: int, path: Path, name: str) -> None:
    limit = min(LARGEST_TEXT, max(100_000_000, MOST_PACKED * path.stat().st_size))
    if size > limit:
        raise InputError(
            f"{name} holds over {limit / 1e6:,.0f} MB of text. The limit is {LARGEST_TEXT / 1e9:.0f} GB, "
            f"and {MOST_PACKED} times the packed size. Convert it to Parquet."
        )


def _decoded(raw: bytes, name: str) -> bytes:
    """The text in UTF-8."""
    match = charset_normalizer.from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is not None:
        text = raw if match.encoding == "utf_8" else str(match).encode()
        if b"\0" not in text[:4096].partition(b"\n")[0]:
            return text
    raise InputError(
        f"{name} is not {_FORMATS}, or its text is not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 CSV."
    )
