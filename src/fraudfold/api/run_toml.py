"""run.toml: the keywords of a run, so that it can be run again."""

import os
import tomllib
from collections.abc import Mapping
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import tomli_w

from fraudfold.durations import format_duration
from fraudfold.errors import InputError

FORMAT = 1
PATHS = ("source", "labels")


def read_config(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The keywords in a run.toml, as in ``ff.backtest(**ff.read_config("run.toml"))``.

    Relative paths in it are taken from the file's own folder.
    """
    try:
        settings = tomllib.loads(Path(path).expanduser().read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as a run.toml: {getattr(error, 'strerror', error)}.") from error
    written = settings.pop("format", FORMAT)
    if written != FORMAT:
        raise InputError(
            f"{path} has format {written}, and this fraudfold reads {FORMAT}. Upgrade fraudfold to use it."
        )

    def located(value: Any) -> Any:
        if isinstance(value, list):
            return [located(each) for each in value]
        return str(Path(path).expanduser().parent / Path(str(value)).expanduser())

    settings = {
        name.replace("-", "_"): value.isoformat() if isinstance(value, date) else value
        for name, value in settings.items()
    }
    return settings | {name: located(settings[name]) for name in PATHS if name in settings}


def config_text(command: str, settings: Mapping[str, Any]) -> str:
    """A run.toml. Python objects cannot be written, and stand as text that a rerun will refuse."""
    stored = {name: _written(value) for name, value in stated(settings).items()}
    source = "" if "source" in stored else " FILE"
    heading = f"# Run this again with: fraudfold {command}{source} --config run.toml\n"
    return heading + tomli_w.dumps({"format": FORMAT, **stored})


def stated(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that a rerun needs. Flags and TOML have no None, which is the default except for block."""
    spelled = {
        name: "off" if name == "block" and value is None else value for name, value in settings.items()
    }
    return {name: value for name, value in spelled.items() if value is not None and value != ()}


def _written(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return [_written(each) for each in value]
    if isinstance(value, timedelta):
        return format_duration(value)
    if isinstance(value, date):
        return value.isoformat()
    return value if isinstance(value, str | int | float) else type(value).__name__
