"""JSON Lines, an array of records, or an object that wraps such an array, as APIs answer."""

import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from fraudfold.errors import InputError
from fraudfold.findings import FindingType
from fraudfold.io.source_file import LINE, SourceFile, tidy

JSON_UNWRAPPED = FindingType(
    "json_unwrapped",
    "A JSON file is one object, with its records inside",
    "The records under {key} in {name} were read{others}.",
    "If those are the wrong records, export the right ones as a file of their own.",
    "note",
)


def read_json(text: bytes, name: str) -> SourceFile:
    if text.lstrip().startswith(b"["):
        try:
            cells = pl.read_json(text, infer_schema_length=None)
        except pl.exceptions.ComputeError:  # Polars names no line, and refuses the NaN that Python writes
            return _from_records(_parsed(text, name), name)
        return tidy(name, cells.lazy(), cells.height)
    lines = {number: line for number, line in enumerate(text.splitlines(), 1) if line.strip()}
    one_a_line = len(lines) > 1 and next(iter(lines.values())).rstrip().endswith(b"}")
    if not one_a_line and not (len(lines) == 1 and name.lower().endswith((".jsonl", ".ndjson"))):
        return _from_object(_parsed(text, name), name)
    try:
        cells = pl.read_ndjson(text, infer_schema_length=None)
    except pl.exceptions.ComputeError:
        cells = _table([_parsed(line, name, number) for number, line in lines.items()])
    return tidy(name, cells.lazy().with_columns(pl.Series(LINE, list(lines), pl.UInt32)), cells.height)


def _parsed(text: bytes, name: str, first_line: int = 1) -> Any:
    try:
        return json.loads(text, parse_constant=lambda word: None if word == "NaN" else word)
    except (ValueError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        raise InputError(f"Line {line:,} of {name} is not valid JSON. Mend that line or remove it.") from None


def _from_records(records: list[Any], name: str) -> SourceFile:
    cells = _table(records)
    return tidy(name, cells.lazy(), cells.height)


def _table(records: list[Any]) -> pl.DataFrame:
    try:
        return pl.read_json(json.dumps(records).encode(), infer_schema_length=None)
    except pl.exceptions.ComputeError:  # a field is an id in some records and a whole object in others
        flat = [dict(_leaves(record)) for record in records]
        return pl.read_json(json.dumps(flat).encode(), infer_schema_length=None)


def _leaves(value: Any, *path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, *path, key)
    elif value is not None:
        yield ".".join(path), json.dumps(value) if isinstance(value, list) else value


def _from_object(whole: dict[str, Any], name: str) -> SourceFile:
    """The largest list of records in it, unless the object has more to it and so is one record itself."""
    lists = dict(_lists(whole))
    sizes = {key: sum(map(len, records)) for key, records in lists.items()}
    own = sum(not isinstance(value, dict | list) for value in whole.values())
    if max(sizes.values(), default=0) > own:
        key = max(sizes, key=sizes.__getitem__)
        file, others = _from_records(lists.pop(key), name), ", ".join(list(lists)[:5])
        file.findings.append(JSON_UNWRAPPED(key=key, name=name, others=others and f", and not {others}"))
        return file
    if not own:
        raise InputError(
            f"{name} is one JSON object with no list of records in it. Export an array with an object for "
            'each row, which in pandas is orient="records".'
        )
    return _from_records([whole], name)


def _lists(whole: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, list[dict[str, Any]]]]:
    for key, value in whole.items():
        if isinstance(value, dict):
            yield from _lists(value, f"{prefix}{key}.")
        elif isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
            yield prefix + key, value
