"""Folders that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fraudfold.errors import InputError

PathLike = str | os.PathLike[str]


def check_folder(path: PathLike, *, overwrite: bool, marker: str) -> Path:
    """Refuse a destination that cannot be written, or that holds anything but an earlier result to replace.

    `marker` is the file by which such a result is recognised.
    """
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_dir():
        raise InputError(f"{path} is a file. Name a folder with --out.")
    if target.is_dir() and any(target.iterdir()):
        if not (target / marker).is_file():
            raise InputError(
                f"{path} holds other files, which would be mixed up. Name a new folder with --out."
            )
        if not overwrite:
            raise InputError(
                f"{path} holds an earlier result. Replace it with --overwrite, or name a new folder."
            )
    if target == Path.cwd():
        raise InputError(f"{path} is the working directory. Name a folder inside it with --out.")
    nearest = next(parent for parent in target.parents if parent.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(
            f"Cannot write {path}: {nearest} is not a folder that you can write to. Choose another."
        )
    return target


@contextmanager
def whole_folder(target: Path, *, overwrite: bool, replaces: tuple[str, ...]) -> Iterator[Path]:
    """A hidden folder to fill, which then takes the place of `target`.

    Of an earlier `target`, only the entries named in `replaces` go; whatever else the user kept there stays.
    """
    token = secrets.token_hex(4)
    draft, old = (target.with_name(f".{target.name}.{state}-{token}") for state in ("partial", "replaced"))
    try:
        draft.mkdir(parents=True)
        yield draft
        if target.exists() and not overwrite:
            target.rmdir()  # fails, as it should, if another run has filled it in the meantime
        elif target.exists():
            for entry in target.iterdir():
                if entry.name not in replaces and entry.is_dir() and not entry.is_symlink():
                    shutil.copytree(entry, draft / entry.name, symlinks=True)
                elif entry.name not in replaces:
                    shutil.copy2(entry, draft, follow_symlinks=False)
            target.rename(old)
        draft.rename(target)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror or error}. Nothing was changed.") from error
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)
