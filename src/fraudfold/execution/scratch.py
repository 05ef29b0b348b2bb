"""Working files, under .fraudfold in the working directory."""

import secrets
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from fraudfold.errors import InputError

STATE = Path(".fraudfold")


@dataclass(frozen=True)
class FrameStore:
    """Holds frames between steps: as they are or, given a folder, as files that any worker can read."""

    folder: Path | None = None

    def put(self, frame: pl.DataFrame) -> pl.LazyFrame:
        if self.folder is None:
            return frame.lazy()
        path = self.folder / f"{secrets.token_hex(8)}.parquet"
        try:
            frame.write_parquet(path, compression="lz4", row_group_size=100_000)
        except (OSError, pl.exceptions.PolarsError) as error:
            raise InputError(
                f"Cannot write working files to {self.folder}: {error}. Free some space."
            ) from error
        return pl.scan_parquet(path, glob=False)


def state_folder(folder: Path) -> Path:
    """Make a folder under `STATE`, which Git is told to ignore."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not (ignore := folder.parent / ".gitignore").exists():
            ignore.write_text("*\n")
    except OSError as error:
        raise InputError(
            f"Cannot write {folder}: {error.strerror}. Run from a folder with room to write."
        ) from error
    return folder
