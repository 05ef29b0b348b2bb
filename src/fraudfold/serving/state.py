"""The file in which an online scorer's memory is kept."""

import hashlib
from pathlib import Path

import msgspec
import polars as pl

from fraudfold.atomic import PathLike
from fraudfold.errors import InputError
from fraudfold.features.spec import FeatureSpec
from fraudfold.io.write import write_table

_KEY = "fraudfold features"


def write_state(rows: pl.DataFrame, path: PathLike, spec: FeatureSpec) -> Path:
    """Only an earlier state is written over."""
    target = Path(path).expanduser()
    if target.suffix.lower() != ".parquet":
        raise InputError(f"A state is a Parquet file. End {path} with .parquet.")
    if target.is_file() and not _features_of(target):
        raise InputError(f"{path} is not a saved state, and would be lost. Choose another name.")
    write_table(rows, target, metadata={_KEY: _digest(spec)})
    return target


def read_state(path: PathLike, spec: FeatureSpec) -> pl.DataFrame:
    source = Path(str(path)).expanduser()
    if not (features := _features_of(source)):
        raise InputError(f"{path} is missing, damaged or not a saved state. Start from the history instead.")
    if features != _digest(spec):
        raise InputError(
            f"{path} is the state of a model with other features. Start from the history instead."
        )
    try:
        return pl.read_parquet(source.read_bytes())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{path} is damaged. Start from the history instead.") from error


def _features_of(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return pl.read_parquet_metadata(file).get(_KEY)
    except (OSError, pl.exceptions.PolarsError):
        return None


def _digest(spec: FeatureSpec) -> str:
    """Of all that decides which cells are remembered, in what form, and for how long."""
    kept = [(name, name in spec.caseless, name in spec.codes) for name in spec.history_columns]
    return hashlib.sha256(msgspec.json.encode([kept, spec.lookback])).hexdigest()
