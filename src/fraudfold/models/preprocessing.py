"""How a typed table becomes what a fitted model takes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl

from fraudfold.columns import Array
from fraudfold.errors import require
from fraudfold.models.base import TrainingData
from fraudfold.models.encoding import Encoding, pooled
from fraudfold.models.estimators import is_sampler, picks_rows, resampled

Form = Literal["matrix", "polars", "pandas"]


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """Gives a table encoded or as it is, as a matrix or a named frame, after any steps `before` it.

    A category in `shared` stays text, and keeps only those levels.
    """

    encoding: Encoding | None
    form: Form
    shared: dict[str, list[str]] = field(default_factory=dict)
    before: "LeadingSteps | None" = None

    def __call__(self, table: pl.DataFrame) -> Any:
        if self.before is not None:
            if not table.height:  # scikit-learn's steps refuse an empty table
                return np.empty((0, 0))
            if not isinstance(table := self.before(table), pl.DataFrame):
                return table
            # A column of objects that was blank throughout training passed for numbers, and taught nothing.
            text = pl.selectors.string() - pl.selectors.by_name(self.encoding.levels if self.encoding else ())
            table = table.with_columns(text.cast(pl.Float64, strict=False))
        if self.encoding is not None:
            if self.form == "matrix":
                return self.encoding.matrix(table)
            table = self.encoding.table(table)
        table = table.with_columns(pooled(table[name], levels) for name, levels in self.shared.items())
        if self.form == "polars":
            return table
        return require("pandas", "This model").DataFrame({column.name: column.to_numpy() for column in table})

    def for_rows(self, categories: list[str]) -> Encoding | None:
        """The encoding whose `row` does all of its work, if there is one."""
        plain = self.form == "matrix" and self.before is None and self.encoding
        return plain if plain and plain.levels.keys() <= set(categories) else None

    def keeps(self, columns: list[str]) -> bool:
        """Whether the model's inputs are still these features, so that what it says of them is of use."""
        return self.before is None or self.before.names == columns


@dataclass(frozen=True, eq=False)
class LeadingSteps:
    """The fitted transformers of a user's pipeline, whose last step is fitted and saved by its own library.

    Attributes:
        first: What makes their input.
        around: Categories that go past them to the last step, since scaling would make numbers of them.
        outputs: The names of their output's columns; none if it is sparse, and is to stay so.
        names: Those and the ones that go around, as the last step gets them.
    """

    first: Preprocessor
    transformers: list[Any]
    around: list[str]
    outputs: list[str]
    names: list[str]

    @classmethod
    def fit(
        cls,
        steps: Sequence[Any],
        first: Preprocessor,
        data: TrainingData,
        table: pl.DataFrame,
        *,
        around: list[str],
        dense: bool,
    ) -> "tuple[LeadingSteps, Any, Array, Array | None]":
        """The fitted steps, their output and its labels, and its rows' places in `table` if none is made up.

        `data` is `table` as the first step is to see it. If that has been resampled, `table` is empty.
        """
        X, y, rows = data.X, data.y.astype(np.int64), np.arange(table.height) if table.height else None
        for step in steps:
            if is_sampler(step):
                X, y = resampled(step, X, y)
                rows = rows[step.sample_indices_] if rows is not None and picks_rows(step) else None
            else:
                X = (
                    step.fit_transform(X, y)
                    if hasattr(step, "fit_transform")
                    else step.fit(X, y).transform(X)
                )
        transformers = [step for step in steps if not is_sampler(step)]
        sparse = hasattr(X, "toarray") and not dense
        outputs = [] if sparse else _output_names(transformers, table.drop(around).columns, X)
        place = {name: at for at, name in enumerate(table.columns)}
        names = (
            sorted([*outputs, *around], key=lambda name: place.get(name, len(place))) if around else outputs
        )
        fitted = cls(first, transformers, around, outputs, names)
        return fitted, fitted._joined(X, table if rows is None else table[rows]), y, rows

    def __call__(self, table: pl.DataFrame) -> Any:
        X = self.first(table.drop(self.around))
        for step in self.transformers:
            X = step.transform(X)
        return self._joined(X, table)

    def _joined(self, X: Any, table: pl.DataFrame) -> Any:
        if not self.outputs:
            return X.tocsr()
        columns = (_typed(column).alias(name) for column, name in zip(_columns(X), self.outputs, strict=True))
        return pl.DataFrame([*columns, *table.select(self.around)]).select(pl.selectors.by_name(self.names))


def _output_names(transformers: list[Any], names: list[str], X: Any) -> list[str]:
    if hasattr(X, "columns"):
        return list(map(str, X.columns))
    with suppress(AttributeError, ValueError):  # a step need not know its output's names
        for step in transformers:
            names = list(step.get_feature_names_out(names))
        if len(set(names)) == X.shape[1]:
            return names
    return [f"x{place}" for place in range(X.shape[1])]


def _columns(X: Any) -> list[Any]:
    if hasattr(X, "columns"):
        return [X[name] for name in X.columns]
    return list((X.toarray() if hasattr(X, "toarray") else np.asarray(X)).T)


def _typed(column: Any) -> pl.Series:
    """A column of a step's output as numbers or else as text. Among objects, only the values tell which."""
    if isinstance(column, pl.Series):
        return column.cast(
            pl.Float64 if column.dtype.is_numeric() or column.dtype == pl.Boolean else pl.String
        )
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(np.asarray(column, dtype=np.float64), nan_to_null=True)
    cells = column.to_numpy(object, na_value=None) if hasattr(column, "iloc") else column
    values = [None if cell != cell else cell for cell in cells.tolist()]
    text = str(column.dtype) == "category" or any(isinstance(value, str) for value in values)
    return pl.Series(values, dtype=pl.String if text else pl.Float64, strict=False)
