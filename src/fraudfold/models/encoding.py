"""Turn a typed table into numbers, by rules learnt on training rows alone."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fraudfold.models.catalogue import Array

FEWEST_ROWS = 20
PRIOR_FRAUDS = 2.0
_LARGEST = 1e30  # leaves float32 room to add and subtract


@dataclass(frozen=True)
class Encoding:
    """A number for each common level of each category, and optionally a stand-in for blank numbers.

    A level becomes the log of its fraud rate over the overall one, pulled towards 0 where it has few
    frauds to show. Rare and unseen levels are 0: as risky as the average.
    """

    levels: dict[str, dict[str, float]]
    fills: dict[str, float]

    @classmethod
    def learn(cls, table: pl.DataFrame, label: Array, *, categories: list[str], fill: bool) -> "Encoding":
        levels = {}
        for name in categories:
            rows = pl.DataFrame({"level": _spelled(table[name]), "label": label.astype(np.int64)})
            seen = rows.group_by("level").agg(rows=pl.len(), frauds=pl.col("label").sum()).sort("level")
            lift = (pl.col("frauds") + PRIOR_FRAUDS) / (pl.col("rows") * float(label.mean()) + PRIOR_FRAUDS)
            levels[name] = dict(seen.filter(pl.col("rows") >= FEWEST_ROWS).select("level", lift.log()).rows())
        numbers = [column for column in table if fill and column.name not in levels]
        return cls(levels, {column.name: middle(column) for column in numbers})

    def table(self, table: pl.DataFrame) -> pl.DataFrame:
        """The same columns, all numeric, each at its own precision."""
        return pl.DataFrame([self._column(column) for column in table])

    def matrix(self, table: pl.DataFrame) -> Array:
        """The columns as float32, one after another in memory."""
        matrix = np.empty(table.shape, dtype=np.float32, order="F")
        for place, column in enumerate(table):
            np.clip(
                self._column(column).to_numpy(), -_LARGEST, _LARGEST, out=matrix[:, place], dtype=np.float64
            )
        return matrix

    def _column(self, column: pl.Series) -> pl.Series:
        if (levels := self.levels.get(column.name)) is not None:
            if not levels:
                return pl.Series(column.name, np.zeros(len(column)))
            return _spelled(column).replace_strict(levels, default=0.0, return_dtype=pl.Float64)
        if column.has_nulls() and column.name in self.fills:
            return column.cast(pl.Float64).fill_null(self.fills[column.name])
        return column


def middle(column: pl.Series) -> float:
    """The median of a numeric column; 0 if it is all blank."""
    median = column.cast(pl.Float64).median()
    return median if isinstance(median, float) else 0.0


def _spelled(column: pl.Series) -> pl.Series:
    """Letter case does not make a level, and a blank is a level of its own."""
    return column.cast(pl.String).str.to_lowercase().fill_null("")
