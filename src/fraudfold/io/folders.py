"""Which files in a folder hold its table."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from fraudfold.errors import InputError

_PACKED = r"(\.(gz|bz2|xz|zip))?"
TABLE = re.compile(rf".*\.(csv|tsv|jsonl|ndjson|parquet|pq|feather|arrow|ipc|xlsx){_PACKED}", re.IGNORECASE)
_JSON = re.compile(rf".*\.json{_PACKED}", re.IGNORECASE)

# What marks a folder as a table whose log says which of its files count.
_VERSIONED = {"a Delta": "_delta_log", "an Iceberg": "metadata/*.metadata.json", "a Hudi": ".hoodie"}


def table_files(folder: Path, apart: Collection[Path]) -> tuple[list[Path], list[Path]]:
    """The files to read in a folder and below it, in order of name, and those that are no tables.

    `apart` are the resolved paths of other inputs, which are in neither list.
    """
    inner = folder
    while "=" in inner.name or inner.name == "data":  # these may be a part of a table further up
        inner = inner.parent
        _check_unversioned(inner)
    files = list(_contents(folder, apart))
    tables = {file for file in files if TABLE.fullmatch(file.name) or magic(file).startswith(b"PAR1")}
    # Beside other tables, a .json file is more often a manifest or a schema.
    tables = tables or {file for file in files if _JSON.fullmatch(file.name)}
    return [file for file in files if file in tables], [file for file in files if file not in tables]


def magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)


def _contents(folder: Path, apart: Collection[Path]) -> Iterator[Path]:
    _check_unversioned(folder)
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith((".", "_", "~$")) or Path(os.path.realpath(entry)) in apart:
            continue
        if entry.is_file():
            yield entry
        elif entry.is_dir() and not entry.is_symlink() and not _is_run(entry):
            yield from _contents(entry, apart)


def _is_run(folder: Path) -> bool:
    return all((folder / name).is_file() for name in ("run.toml", "results.json", "scores.parquet"))


def _check_unversioned(folder: Path) -> None:
    for kind, marker in _VERSIONED.items():
        if any(folder.glob(marker)):
            fix = "Export it to Parquet with the engine that wrote it, and name that export."
            if kind == "a Delta":
                code = f"import polars; polars.scan_delta({str(folder)!r}).sink_parquet('current.parquet')"
                fix = f'Write its current rows to one file: pip install deltalake && python -c "{code}"'
            raise InputError(
                f"{folder.name} is {kind} table, whose files also hold rows that were since changed or "
                f"deleted. {fix}"
            )
