"""Check labels, scores, weights and amounts, and turn them into plain arrays."""

from collections.abc import Sized
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudfold.errors import InputError

Column: TypeAlias = Any
"""One value per row: a list, a NumPy array, or a pandas or Polars series."""
Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Ints: TypeAlias = NDArray[np.intp]


def flat(values: Column, name: str, length: int | None = None) -> NDArray[Any]:
    """`values` as a one-dimensional array, by position, whatever index they carried."""
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        hint = " From predict_proba, take [:, 1]." if array.shape[1:] == (2,) else ""
        raise InputError(f"{name} must hold one value per row, but its shape is {array.shape}.{hint}")
    check_length(array, name, length)
    return array


def check_length(values: Sized, name: str, length: int | None) -> None:
    """Refuse a column that is not as long as the labels."""
    if length is not None and len(values) != length:
        raise InputError(f"{name} has {len(values):,} values but y has {length:,}.")


def is_blank(value: object) -> bool:
    """Whether `value` is None, NaN, NaT or pandas' NA."""
    try:
        return value is None or bool(value != value)
    except TypeError:
        return True


def refuse(wrong: Flags, values: NDArray[Any], rule: str) -> None:
    """Raise if any value breaks `rule`, quoting how many do and the first."""
    if wrong.any():
        first = int(wrong.argmax())
        raise InputError(
            f"{rule}, but {np.count_nonzero(wrong):,} of {len(wrong):,} are not: "
            f"the first is {values[first]}, at position {first:,}."
        )


def numbers(values: Column, name: str, length: int | None = None) -> Floats:
    """`values` as float64, with NaN for blanks."""
    array = flat(values, name, length)
    if array.dtype.kind == "O":
        array = np.array([np.nan if is_blank(value) else value for value in array], dtype=object)
    if array.dtype.kind not in "biufOU":
        raise InputError(f"{name} must hold numbers, not {array.dtype}.")
    try:
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from None


def finite(values: Column, name: str, length: int | None = None) -> Floats:
    """`values` as float64, none of them blank or infinite."""
    array = numbers(values, name, length)
    refuse(~np.isfinite(array), array, f"Values of {name} must be finite numbers (not NaN or infinite)")
    return array


def check_number(value: float, name: str, *, zero: bool = False) -> float:
    """A finite option that is above zero, or, with `zero`, at least zero."""
    is_number = isinstance(value, int | float | np.integer | np.floating)
    if not (is_number and np.isfinite(value) and (value > 0 or (zero and value == 0))):
        raise InputError(f"{name} must be a number {'of 0 or more' if zero else 'above 0'}, not {value!r}.")
    return float(value)


def whole(value: int, name: str, *, least: int = 1) -> int:
    """An option that counts something."""
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number of {least} or more, not {value!r}.")
    return int(value)


def _frauds(y: Column) -> Flags:
    labels = flat(y, "y")
    if labels.dtype.kind == "b":
        return labels
    if labels.dtype.kind not in "iuf":
        labels = numbers(labels, "y (1 for fraud, 0 for genuine)")
    fraud = labels == 1
    if np.count_nonzero(fraud) != np.count_nonzero(labels != 0):
        refuse(~fraud & (labels != 0), labels, "Labels must be 0 or 1")
    return fraud


@dataclass(frozen=True)
class Rows:
    """Checked labels with their weights and amounts. Rows of weight zero are gone, as if never given.

    So are rows whose label is unknown, but for their positions among those given and their weights.
    """

    fraud: Flags
    weight: Floats | None
    amount: Floats | None
    given: int
    kept: Flags | None = None
    unknown: tuple[Ints, Floats] | None = None

    @classmethod
    def check(cls, y: Column, weight: Column = None, amount: Column = None, unknown: Column = None) -> "Rows":
        fraud = _frauds(y)
        weight = None if weight is None else finite(weight, "weight", len(fraud))
        if amount is not None:
            amount = numbers(amount, "amount", len(fraud))
            refuse(np.isinf(amount), amount, "Amounts must be finite or blank")
        rows = cls(fraud, weight, amount, len(fraud))
        if unknown is None and (weight is None or (weight > 0).all()):
            return rows
        kept, unlabelled = np.ones(len(fraud), dtype=np.bool_), None
        if weight is not None:
            refuse(weight < 0, weight, "Weights must be zero or more (never negative)")
            kept = weight > 0
        if unknown is not None:
            where = np.flatnonzero(finite(unknown, "unknown", len(fraud)))
            kept[where], unlabelled = False, (where, rows.weights(where))
        return replace(rows.take(kept), given=len(fraud), kept=kept, unknown=unlabelled)

    def __len__(self) -> int:
        return len(self.fraud)

    def take(self, which: Flags | Ints) -> "Rows":
        fraud = self.fraud[which]
        weight, amount = (None if part is None else part[which] for part in (self.weight, self.amount))
        return Rows(fraud, weight, amount, len(fraud))

    def align(self, values: NDArray[Any] | pl.Series, name: str) -> Any:
        """The part of a user's column that belongs to the rows kept."""
        check_length(values, name, self.given)
        if self.kept is None:
            return values
        return values.filter(self.kept) if isinstance(values, pl.Series) else values[self.kept]

    def scores(self, score: Column, name: str = "score") -> Floats:
        """A user's scores for these rows, checked."""
        return self.align(finite(score, name), name)

    def weights(self, which: Ints) -> Floats:
        return np.ones(len(which)) if self.weight is None else self.weight[which]

    def total(self, which: Flags) -> float:
        """The total weight of some rows."""
        return float(np.count_nonzero(which) if self.weight is None else self.weight[which].sum())

    def losses(self, frauds: Ints) -> Floats:
        """What each of some frauds costs if missed, weighted. Refunds and blanks cost nothing."""
        if self.amount is None:
            return np.zeros(len(frauds))
        return np.fmax(self.amount[frauds], 0.0) * self.weights(frauds)
