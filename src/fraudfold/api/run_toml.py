"""run.toml: the keywords of a run, so that it can be run again."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import fields
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import tomli_w

from fraudfold.api.config import OutputOptions
from fraudfold.data.options import ReadOptions
from fraudfold.data.transactions import Transactions
from fraudfold.durations import format_duration
from fraudfold.errors import InputError
from fraudfold.evaluation.criteria import Criteria
from fraudfold.evaluation.options import MetricOptions
from fraudfold.execution.options import ExecutionOptions
from fraudfold.options import Options

FORMAT = 2
PATHS = ("source", "labels", "rules")


def read_config(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The keywords in a run.toml, as in ``ff.backtest(**ff.read_config("run.toml"))``.

    Relative paths in it are taken from the file's own folder.
    """
    try:
        settings = tomllib.loads(Path(path).expanduser().read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as a run.toml: {getattr(error, 'strerror', error)}.") from error
    version = settings.pop("format", FORMAT)
    if version not in range(1, FORMAT + 1):
        raise InputError(
            f"{path} has format {version}, and this fraudfold reads {FORMAT}. Upgrade fraudfold to use it."
        )

    def located(value: Any) -> Any:
        if isinstance(value, list):
            return [located(each) for each in value]
        return str(Path(path).expanduser().parent / Path(str(value)).expanduser())

    settings = {
        name.replace("-", "_"): value.isoformat() if isinstance(value, date) else value
        for name, value in settings.items()
    }
    if version == 1 and Criteria.parse(_deciding(settings)).by_loss:
        settings.setdefault("rank_by", "score")  # as every run of that format did
    return settings | {name: located(settings[name]) for name in PATHS if name in settings}


def _deciding(settings: dict[str, Any]) -> MetricOptions:
    return MetricOptions(**{name: settings[name] for name in ("policy", "select") if name in settings})


def config_text(command: str, tx: Transactions, config: Options) -> str:
    """A run.toml, with the roles as they were read, and without the options that change no figure."""
    apart = {each.name for group in (ReadOptions, ExecutionOptions, OutputOptions) for each in fields(group)}
    reading = {name: value for name, value in tx.options.items() if name not in ("scores", "lazy")}
    rest = {name: value for name, value in config.values().items() if name not in {*apart, "kind"}}
    stored = written(reading | rest)
    source = "" if "source" in stored else " FILE"
    heading = f"# Run this again with: fraudfold {command}{source} --config run.toml\n"
    return heading + tomli_w.dumps({"format": FORMAT, **stored})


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
