"""run.toml: the keywords of a run, so that it can be run again."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import fields
from datetime import date, timedelta
from itertools import takewhile
from pathlib import Path
from typing import Any

import msgspec
import tomli_w

from fraudfold.api.config import OutputOptions, RerunOptions
from fraudfold.atomic import PathLike
from fraudfold.data.options import ReadOptions
from fraudfold.data.transactions import Transactions
from fraudfold.durations import format_duration
from fraudfold.errors import InputError
from fraudfold.evaluation.criteria import Criteria
from fraudfold.evaluation.options import MetricOptions
from fraudfold.execution.options import ExecutionOptions
from fraudfold.options import Options, listed
from fraudfold.results.schema import Record

FORMAT = 2
PATHS = ("source", "labels", "rules")


def read_config(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The keywords in a run.toml, as in ``ff.backtest(**ff.read_config("run.toml"))``.

    Relative paths in it are taken from the file's own folder. `record` is what the run is checked against.
    """
    file = Path(path).expanduser()
    try:
        stored = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as a run.toml: {getattr(error, 'strerror', error)}.") from error
    if (version := stored.get("format", FORMAT)) not in range(1, FORMAT + 1):
        raise InputError(
            f"{path} has format {version}, and this fraudfold reads {FORMAT}. Upgrade fraudfold to use it."
        )
    return keywords_of(_located(stored, file.parent))


def keywords_of(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords in a run.toml's content. A run that stored no record has an empty one."""
    settings = {
        name.replace("-", "_"): value.isoformat() if isinstance(value, date) else value
        for name, value in stored.items()
    }
    if (version := settings.pop("format", None)) is not None:
        settings.setdefault("record", {})
    if version == 1 and Criteria.parse(_deciding(settings)).by_loss:
        settings.setdefault("rank_by", "score")  # as every run of that format did
    return settings


def _deciding(settings: dict[str, Any]) -> MetricOptions:
    return MetricOptions(**{name: settings[name] for name in ("policy", "select") if name in settings})


def stored_record(record: object) -> Record:
    """The type of the `record` keyword."""
    try:
        return msgspec.convert(record, Record)
    except msgspec.ValidationError as error:
        raise InputError(f"The run's record is damaged: {error}. Leave it out to run unchecked.") from error


def run_keywords(tx: Transactions, config: Options) -> dict[str, Any]:
    """What run.toml says of a run: the roles as they were read, and no option that changes no figure."""
    groups = ReadOptions, ExecutionOptions, OutputOptions, RerunOptions
    apart = {each.name for group in groups for each in fields(group)}
    reading = {name: value for name, value in tx.options.items() if name not in ("scores", "lazy")}
    rest = {name: value for name, value in config.values().items() if name not in {*apart, "kind"}}
    return written(reading | rest)


def config_text(command: str, given: Mapping[str, Any], record: Record) -> str:
    """A run.toml with those keywords."""
    source = "" if "source" in given else " FILE"
    heading = f"# Run this again with: fraudfold {command}{source} --config run.toml\n"
    heading += "# The record at the end is what a rerun is checked against. It sets nothing.\n"
    return heading + tomli_w.dumps({"format": FORMAT, **given, "record": msgspec.to_builtins(record)})


def saved_text(text: str, folder: Path) -> str:
    """A run.toml for that folder. Its paths start from there, and its record says where they led."""
    stored = tomllib.loads(text)
    relative = {path: _relative(path, folder) for path in paths_in(stored)}
    if relative and "record" in stored:
        stored["record"]["paths"] = {near: real_path(path) for path, near in relative.items()}
    return _rewritten(text, _with_paths(stored, relative))


def opened_text(text: str, folder: Path) -> str:
    """The run.toml of that folder, with paths that hold anywhere."""
    return _rewritten(text, _located(tomllib.loads(text), folder))


def paths_in(settings: Mapping[str, Any]) -> list[str]:
    """The files and folders that keywords name."""
    return [path for name in PATHS for path in listed(settings.get(name))]


def real_path(path: PathLike) -> str:
    """One spelling of a path. A link at its end is kept, since runs are named after it."""
    return os.path.normpath(Path(os.path.realpath(Path(path).parent), Path(path).name))


def _relative(path: str, folder: Path) -> str:
    try:
        return Path(os.path.relpath(real_path(path), folder)).as_posix()
    except ValueError:  # it is on another drive
        return path


def _located(stored: dict[str, Any], folder: Path) -> dict[str, Any]:
    """With each path taken from the folder. If it leads nowhere, the run may have left its data behind."""
    recorded = stored_record(stored["record"]).paths if "record" in stored else {}
    found = {path: real_path(folder / Path(path).expanduser()) for path in (*paths_in(stored), *recorded)}
    for path, first in recorded.items():
        if not os.path.exists(found[path]) and os.path.exists(first):  # noqa: PTH110 (Path's can raise)
            found[path] = first
    if recorded:
        stored["record"]["paths"] = {path: found[path] for path in recorded}
    return _with_paths(stored, found)


def _with_paths(stored: dict[str, Any], new: Mapping[str, str]) -> dict[str, Any]:
    def replaced(value: Any) -> Any:
        return [new[str(each)] for each in value] if isinstance(value, list) else new[str(value)]

    return stored | {name: replaced(stored[name]) for name in PATHS if name in stored}


def _rewritten(text: str, stored: dict[str, Any]) -> str:
    heading = takewhile(lambda line: line.startswith("#"), text.splitlines(keepends=True))
    return "".join(heading) + tomli_w.dumps(stored)


def written(options: Mapping[str, Any]) -> dict[str, Any]:
    """Keywords as flags and TOML hold them. Those have no None, which is the default except for block.

    Other Python objects stand as text that a rerun will refuse.
    """
    spelled = {name: "off" if name == "block" and value is None else value for name, value in options.items()}
    return {name: _plain(value) for name, value in spelled.items() if value is not None}


def _plain(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple | set):
        return [_plain(each) for each in value]
    if isinstance(value, timedelta):
        return format_duration(value)
    if isinstance(value, date):
        return value.isoformat()
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    return value if isinstance(value, str | int | float) else type(value).__name__
