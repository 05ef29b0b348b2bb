"""The folder of a saved model: its files, and a manifest with a format number and checksums."""

import hashlib
import json
from pathlib import Path
from typing import Any

from fraudfold.durations import ticks
from fraudfold.errors import InputError
from fraudfold.models.serialization import FILES

FORMAT = 2
MANIFEST = "model.json"


def write_model(folder: Path, settings: dict[str, Any], files: dict[str, bytes]) -> None:
    """Fill an empty folder."""
    digests = {name: _digest(content) for name, content in files.items()}
    body = {"format": FORMAT, **settings, "files": digests}
    for name, content in files.items():
        (folder / name).write_bytes(content)
    text = json.dumps(body | {"checksum": _checksum(body)}, indent=1, allow_nan=False, default=ticks)
    (folder / MANIFEST).write_text(text + "\n", encoding="utf-8")


def read_model(path: Path) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The settings and files of a model folder, or of the run folder that holds one."""
    folders = (path, path / "model", *([path.parent] if path.name == MANIFEST else []))
    folder = next((each for each in folders if (each / MANIFEST).is_file()), None)
    if folder is None and (path / "results.json").is_file():
        raise InputError(
            f"The run in {path} has no saved model. Only a backtest saves one, or else says why not."
        )
    if folder is None:
        raise InputError(
            f"{path} is not a saved model: it has no {MANIFEST}. Give the model folder of a backtest."
        )
    body = json.loads((folder / MANIFEST).read_bytes())
    if body["format"] > FORMAT:
        raise InputError(
            f"{path} has model format {body['format']}, which is newer than this fraudfold's {FORMAT}. "
            "Upgrade fraudfold to use it."
        )
    if body.pop("checksum") != _checksum(body):
        raise ValueError(f"{MANIFEST} has been changed")
    files = {name: (folder / name).read_bytes() for name in body["files"] if name in FILES}
    for name, digest in body["files"].items():
        if _digest(files[name]) != digest:
            raise ValueError(f"{name} has been changed")
    return body, files


def model_files(folder: Path) -> set[Path]:
    """The files of the model saved in a folder; none unless its manifest is one of ours."""
    try:
        body = json.loads((folder / MANIFEST).read_bytes())
        names = [MANIFEST, *body["files"]] if body.pop("checksum") == _checksum(body) else []
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return set()
    return {folder / name for name in names}


def _checksum(body: dict[str, Any]) -> str:
    return _digest(json.dumps(body, sort_keys=True, default=ticks).encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
