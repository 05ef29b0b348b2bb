"""Folders that appear whole or not at all, and never at the cost of a user's own files."""

import os
import secrets
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from fraudfold.errors import InputError

PathLike = str | os.PathLike[str]
# The files that fraudfold wrote in a folder, going by their content; none if it holds no result.
Written = Callable[[Path], set[Path]]

_PARTIAL = ".fraudfold-partial-"
_LOCK, _DRAFT, _REPLACED = "lock", "draft", "replaced"


def check_folder(path: PathLike, *, overwrite: bool, written: Written) -> Path:
    """Refuse a destination that cannot be written, or that holds anything but an earlier result."""
    with writing(path):
        target = Path(os.path.realpath(Path(path).expanduser()))
        check_writable(target)
        if target.exists() and not target.is_dir():
            raise InputError(f"{path} is a file. Name a folder with --out.")
        if target.is_dir() and any(target.iterdir()):
            if not written(target):
                raise InputError(
                    f"{path} holds other files, which would be mixed up. Name a new folder with --out."
                )
            if not overwrite:
                raise InputError(
                    f"{path} holds an earlier result. Replace it with `--overwrite`, or name a new folder."
                )
        if _within(Path.cwd(), target):
            raise InputError(f"{path} is or holds the working directory. Name another folder with --out.")
    return target


def check_writable(target: Path) -> None:
    """Try the path out in a temporary folder: permission bits say nothing of long names or full disks."""
    nearest = next((parent for parent in target.parents if parent.exists()), target)
    with temporary_folder(nearest) as trial:
        (trial / _DRAFT / target.relative_to(nearest)).mkdir(parents=True)


def check_apart(out: PathLike, *inputs: Any) -> None:
    """Refuse to write over an input. Each may be a path, a list of them, or a frame, which is safe."""
    for each in inputs:
        if isinstance(each, list | tuple):
            check_apart(out, *each)
        elif isinstance(each, str | os.PathLike):
            source, target = Path(each).expanduser(), Path(out).expanduser()
            if _within(source, target) or (_within(target, source) and target.is_file()):
                raise InputError(f"`--out {out}` would replace one of the inputs, {each}. Choose another.")


def _within(inner: Path, outer: Path) -> bool:
    """Whether both exist and one is or lies in the other, through links and in any spelling."""
    try:
        inner = inner.resolve(strict=True)
        return any(outer.samefile(each) for each in (inner, *inner.parents))
    except (OSError, RuntimeError):
        return False


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Turn the system's refusal to write into a message."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Nothing was changed.") from error


@contextmanager
def whole_folder(target: Path, *, overwrite: bool, written: Written) -> Iterator[Path]:
    """A hidden folder to fill, which then takes the place of `target`.

    Of an earlier `target`, only the `written` files go; whatever else the user kept there stays.
    """
    with writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        with temporary_folder(target.parent) as hidden:
            draft, replaced = hidden / _DRAFT, hidden / _REPLACED
            draft.mkdir()
            yield draft
            if target.exists() and not overwrite:
                target.rmdir()  # fails, as it should, if another run has filled it in the meantime
            elif target.exists():
                _carry_over(target, draft, written(target))
                replaced.mkdir()
                target.rename(replaced / target.name)
            draft.rename(target)


def _carry_over(folder: Path, draft: Path, written: set[Path]) -> None:
    for entry in set(folder.iterdir()) - written:
        copy, is_folder = draft / entry.name, entry.is_dir() and not entry.is_symlink()
        if is_folder and (copy.is_dir() or any(file.parent == entry for file in written)):
            _carry_over(entry, copy, written)
            continue
        if copy.exists():
            raise InputError(f"{entry} is not part of the earlier result, and would be lost. Move it first.")
        draft.mkdir(exist_ok=True)
        if is_folder:
            shutil.copytree(entry, copy, symlinks=True)
        else:
            shutil.copy2(entry, copy, follow_symlinks=False)


@contextmanager
def temporary_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder that goes when the block ends or, if its process is killed, when the next is made.

    It holds a lock while in use, which the system releases however the process ends.
    """
    for left in parent.glob(f"{_PARTIAL}*"):
        # One with nothing in it may be so new that its owner has yet to lock it.
        with suppress(OSError):
            if any(entry.name != _LOCK for entry in left.iterdir()):
                with (left / _LOCK).open("a") as lock:
                    if _acquire(lock):
                        _discard(left)
    folder = parent / f"{_PARTIAL}{secrets.token_hex(8)}"
    folder.mkdir()
    try:
        with (folder / _LOCK).open("a") as lock:
            _acquire(lock)
            yield folder
    finally:
        _discard(folder)


def _acquire(lock: IO[str]) -> bool:
    """False if another holds the lock, or if there are no locks to tell by."""
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
    return False


def _discard(folder: Path) -> None:
    """Remove a temporary folder, after putting back what was moved aside for a draft that never arrived."""
    if (folder / _DRAFT).exists():
        for earlier in folder.glob(f"{_REPLACED}/*"):
            earlier.rename(folder.with_name(earlier.name))
    shutil.rmtree(folder, ignore_errors=True)
