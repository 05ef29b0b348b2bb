"""Finished fits, kept under the working directory and found again by their content."""

import contextlib
import hashlib
import io
import json
import os
import pickle
import secrets
import types
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np

import fraudfold
from fraudfold.backtesting.fit_task import FitResult
from fraudfold.errors import InputError
from fraudfold.execution.scratch import STATE, state_folder
from fraudfold.models.base import CATEGORIES
from fraudfold.models.candidates import Candidate
from fraudfold.models.catalogue import BACKENDS
from fraudfold.models.serialization import SerializedModel

LIMIT_BYTES = 2 * 10**9
_LIBRARIES = ["numpy", "scipy", "polars", "numba", "imbalanced-learn"]
_LIBRARIES += [name for backend in BACKENDS.values() for name in backend.distributions]
_VERSIONED = {"builtins", "collections", "copyreg", "numpy", "scipy", "imblearn"}
_VERSIONED |= {module.partition(".")[0] for backend in BACKENDS.values() for module in backend.modules}
_ARRAYS = ("scores", "recent", "train_scores", "importance", "permuted")
_VALUES = ("default_threshold", "seconds", "typical", "full_params", "not_native", "not_stopped")


class Cache:
    """One file per fit. Files appear by renaming and carry checksums, so runs can share the folder.

    A cache that cannot be read or written only costs time.
    """

    def __init__(self, limit: int = LIMIT_BYTES) -> None:
        self._folder, self._limit = (STATE / "cache").absolute(), limit

    def get(self, key: str) -> FitResult | None:
        path = self._folder / f"{key}.npz"
        try:
            with np.load(path, allow_pickle=False) as stored:
                values = json.loads(stored["values"].tobytes())
                arrays = {name: stored[name] for name in values.pop("arrays")}
                files = {name: stored[name].tobytes() for name in values.pop("files")}
            if values.pop("key") != key:
                return None
            with contextlib.suppress(OSError):
                os.utime(path)
            return FitResult(**arrays, **values, model=SerializedModel(files) if files else None)
        except Exception:  # whatever the damage, the fit is done again
            return None

    def put(self, key: str, fit: FitResult) -> None:
        draft = self._folder / f"{secrets.token_hex(8)}.partial"
        try:
            files = fit.model.files if fit.model else {}
            arrays = {name: getattr(fit, name) for name in _ARRAYS if getattr(fit, name) is not None}
            values = {name: getattr(fit, name) for name in _VALUES}
            values |= {"key": key, "arrays": [*arrays], "files": [*files]}
            blobs = files | {"values": json.dumps(values).encode()}
            arrays |= {name: np.frombuffer(blob, np.uint8) for name, blob in blobs.items()}
            state_folder(self._folder)
            with draft.open("wb") as file:
                np.savez(file, **arrays)
            draft.replace(self._folder / f"{key}.npz")
        except (OSError, ValueError, InputError):
            with contextlib.suppress(OSError):
                draft.unlink()

    def trim(self) -> None:
        """Drop the entries used longest ago, down to the limit."""
        entries, total = [], 0
        for entry in self._folder.glob("*"):
            with contextlib.suppress(OSError):  # another run may have renamed or dropped it
                entries.append((entry.stat(), entry))
        for stat, entry in sorted(entries, key=lambda pair: -pair[0].st_mtime):
            total += stat.st_size
            if total > self._limit:
                with contextlib.suppress(OSError):
                    entry.unlink()


def digest(*parts: Any) -> str:
    """A key for arrays and for values whose text says all about them."""
    hashed = hashlib.sha256()
    for part in parts:
        content = np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else repr(part).encode()
        hashed.update(hashlib.sha256(content).digest())
    return hashed.hexdigest()[:40]


def candidate_key(candidate: Candidate) -> str | None:
    """A key for all that decides a candidate's fit; None if its code could change unnoticed."""
    params = sorted(candidate.library_params.items())
    if any(name.endswith("random_state") and value is None for name, value in params):
        return None
    stream = io.BytesIO()
    pickler = _LibraryPickler(stream)
    # Without the memo, equal values give equal bytes. Nothing is ever loaded from them.
    pickler.fast = True
    try:
        pickler.dump((candidate.spec.estimator, params))
    except Exception:
        return None
    own = candidate.imbalance, candidate.params.get(CATEGORIES)
    return digest(_environment(), candidate.spec.name, *own, stream.getvalue())


class _LibraryPickler(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        named = isinstance(obj, type | types.FunctionType | types.BuiltinFunctionType)
        if named and str(obj.__module__).partition(".")[0] not in _VERSIONED:
            raise pickle.PicklingError(f"{obj} is not part of a versioned library")
        return NotImplemented


def library_versions(*more: str) -> dict[str, str]:
    """Those that are installed, of these and of the libraries that can decide a fit."""
    versions = {}
    for name in (*more, *_LIBRARIES):
        with contextlib.suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


@cache
def _environment() -> str:
    sources = sorted(Path(fraudfold.__file__).parent.rglob("*.py"))
    return digest(library_versions(), *(path.read_bytes() for path in sources))
