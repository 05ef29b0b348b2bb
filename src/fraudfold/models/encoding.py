"""Turn a typed table into numbers, by rules learnt on training rows alone."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from fraudfold.columns import Array
from fraudfold.data.parse.ids import plain_code, plain_text
from fraudfold.data.shared_levels import shared_levels

FEWEST_ROWS = 20
PRIOR_FRAUDS = 2.0
FOLDS = 5
RARE = "(rare)"
_FEW_LEVELS = 10
_LARGEST = 1e30  # leaves float32 room to add and subtract


@dataclass(frozen=True)
class Encoding:
    """A number for each common level of each category, and optionally a stand-in for blank numbers.

    A level becomes the log of its fraud rate over the overall one, pulled towards 0 where it has few
    frauds to show. Rare and unseen levels are 0: as risky as the average. So are those of only a few
    cards, which a saved model must not name.

    For a library that splits on categories, the number is instead a code: see `coded`.
    """

    levels: dict[str, dict[str, float]]
    fills: dict[str, float]

    @classmethod
    def learn(
        cls,
        table: pl.DataFrame,
        label: Array,
        *,
        categories: list[str],
        fill: bool,
        weight: Array | None = None,
        cards: pl.Series | None = None,
    ) -> "Encoding":
        """`weight` is how many transactions each row stands for."""
        levels = {}
        for name in categories:
            counts = _Counts(table[name], label, weight, cards)
            lift, common = counts.lift()
            levels[name] = counts.by_level(lift, common)
        return cls._filling(table, levels, fill)

    @classmethod
    def coded(
        cls,
        table: pl.DataFrame,
        *,
        categories: list[str],
        fill: bool,
        cards: pl.Series | None,
        most: int | None,
    ) -> "Encoding":
        """At `most` so many codes for each category, commonest level first. No label has a say.

        Rare and unseen levels share the code 0, so the library learns from the former what to make of the
        latter. Where they are too few rows to learn from, the commonest level has that code too.
        """
        levels = {}
        for name in categories:
            counts = _Counts(table[name], np.zeros(table.height), None, cards)
            seen, (_, common) = np.bincount(counts.level), counts.lift()
            rank = np.argsort(np.argsort(-seen * common, kind="stable"))
            common &= rank < (most or np.inf) - 1
            levels[name] = counts.by_level((rank + (seen[~common].sum() >= FEWEST_ROWS)) * common, common)
        return cls._filling(table, levels, fill)

    @classmethod
    def _filling(cls, table: pl.DataFrame, levels: dict[str, dict[str, float]], fill: bool) -> "Encoding":
        numbers = [column for column in table if fill and column.name not in levels]
        return cls(levels, {column.name: middle(column) for column in numbers})

    def table(self, table: pl.DataFrame) -> pl.DataFrame:
        """The same columns, all numeric, each at its own precision."""
        return pl.DataFrame([self._column(column) for column in table])

    def matrix(self, table: pl.DataFrame) -> Array:
        """The columns as float32, one after another in memory."""
        matrix = np.empty(table.shape, dtype=np.float32, order="F")
        for place, column in enumerate(table):
            values = self._column(column).to_numpy()
            np.clip(values, -_LARGEST, _LARGEST, out=matrix[:, place], dtype=np.float64)
        return matrix

    def row(self, values: Mapping[str, Any]) -> Array:
        """`matrix` for one row, whose categories are text, without the cost of a table."""
        cells = []
        for name, value in values.items():
            if (levels := self.levels.get(name)) is not None:
                level = "" if value is None else str(value).lower()
                value = levels[level] if level in levels else self._by_code[name].get(plain_text(level), 0.0)
            cells.append(self.fills.get(name, np.nan) if value is None else value)
        return np.array([cells], np.float64).clip(-_LARGEST, _LARGEST).astype(np.float32)

    @cached_property
    def _by_code(self) -> dict[str, dict[str, float]]:
        return {
            name: {code: levels[level] for level, code in _only_spellings(levels).iter_rows()}
            for name, levels in self.levels.items()
        }

    def _column(self, column: pl.Series) -> pl.Series:
        if (levels := self.levels.get(column.name)) is not None:
            if not levels:
                return pl.Series(column.name, np.zeros(len(column)))
            return respelled(_spelled(column), levels).replace_strict(
                levels, default=0.0, return_dtype=pl.Float64
            )
        if column.has_nulls() and column.name in self.fills:
            return column.cast(pl.Float64).fill_null(self.fills[column.name])
        return column


def cross_fitted(
    column: pl.Series, label: Array, weight: Array | None, cards: pl.Series | None = None
) -> pl.Series:
    """A category's values for the rows that its encoding is learnt from, which are in time order.

    A value learnt from a row's own label makes noise look like signal, so each row takes that of the other
    folds. But then a level has one value per fold, lowest where it has most fraud: trees learn that
    backwards, and can no longer tell levels apart. So a level keeps its one value in a column whose
    separation of the classes owes little to own labels.
    """
    counts = _Counts(column, label, weight, cards)
    lift, common = counts.lift()
    whole = lift[counts.level]
    if common.sum() <= _FEW_LEVELS or not counts.frauds.any() or not counts.genuine.any():
        return pl.Series(column.name, whole)

    # Folds are consecutive, so that the frauds of one incident do not vouch for each other.
    fold = np.empty(len(label), dtype=np.int64)
    for members in (np.flatnonzero(label == side) for side in (0, 1)):
        fold[members] = np.arange(len(members)) * FOLDS // len(members)
    held_out = np.stack([counts.lift(fold != each)[0] for each in range(FOLDS)])[fold, counts.level]

    apparent, real = counts.separation(whole), counts.separation(held_out)
    return pl.Series(column.name, whole if apparent - real <= max(0.02, real / 4) else held_out)


class _Counts:
    """Each row's level, and its weight as a fraud or as a genuine row. The average fraud weighs 1."""

    def __init__(
        self, column: pl.Series, label: Array, weight: Array | None, cards: pl.Series | None
    ) -> None:
        spelled = _spelled(column)
        self.levels = spelled.unique().sort()
        self.level = spelled.cast(pl.Enum(self.levels)).to_physical().to_numpy()
        self._shared = self.levels.is_in(shared_levels(spelled, cards).implode()).to_numpy()
        weight = np.ones(len(label)) if weight is None else weight
        if total := (weight * label).sum():
            weight = weight * (np.count_nonzero(weight * label) / total)
        self.frauds, self.genuine = weight * label, weight * (1 - label)
        self._expected = weight * (self.frauds.sum() / (weight.sum() or 1))

    def lift(self, rows: Array | slice = slice(None)) -> tuple[Array, Array]:
        """Each level's value going by these rows, and whether it has its share of the fewest rows there."""
        level = self.level[rows]
        count = partial(np.bincount, level, minlength=len(self.levels))
        seen, frauds, expected = count(), count(self.frauds[rows]), count(self._expected[rows])
        common = self._shared & (seen * len(self.level) >= FEWEST_ROWS * len(level))
        return np.where(common, np.log((frauds + PRIOR_FRAUDS) / (expected + PRIOR_FRAUDS)), 0.0), common

    def by_level(self, values: Array, common: Array) -> dict[str, float]:
        """The values of the levels that a model may name."""
        # A rare 5 beside a common 05 is kept too, or scoring would take it for that level respelled.
        code = pl.select(plain_code(pl.lit(self.levels))).to_series()
        kept = code.is_in(code.filter(common).implode()).to_numpy()
        return dict(zip(self.levels.filter(kept), values[kept].astype(float).tolist(), strict=True))

    def separation(self, values: Array) -> float:
        """How much higher the values are on frauds than on genuine rows."""
        return float(np.average(values, weights=self.frauds) - np.average(values, weights=self.genuine))


def middle(column: pl.Series) -> float:
    """The median of a numeric column; 0 if it is all blank."""
    median = column.cast(pl.Float64).median()
    return median if isinstance(median, float) else 0.0


def _only_spellings(levels: Iterable[str]) -> pl.DataFrame:
    """The levels that alone spell some numeric code, with that code."""
    known = pl.DataFrame({"level": list(levels)}, {"level": pl.String}).with_columns(
        code=plain_code(pl.col("level"))
    )
    return known.filter(pl.col("code").str.contains("^[0-9]+$") & pl.col("code").is_unique())


def respelled(column: pl.Series, levels: Iterable[str]) -> pl.Series:
    """Numeric codes as `levels` write them, where only one of those is the same number.

    >>> respelled(pl.Series(["5", "5.0", "7", "007"]), ["05", "7", "07"]).to_list()
    ['05', '05', '7', '007']
    """
    known = _only_spellings(levels)
    if known.is_empty():
        return column
    written = column.unique().to_frame("level").with_columns(code=plain_code(pl.col("level")))
    changed = written.join(known, on="code").filter(pl.col("level") != pl.col("level_right"))
    return column.replace(changed["level"], changed["level_right"]) if changed.height else column


def pooled(column: pl.Series, levels: list[str]) -> pl.Series:
    """A category as text, with any level but these as `RARE`."""
    column = respelled(column.cast(pl.String), levels)
    return column.scatter((~column.is_in(levels)).arg_true(), RARE)


def _spelled(column: pl.Series) -> pl.Series:
    """Letter case does not make a level, and a blank is a level of its own."""
    return column.cast(pl.String).str.to_lowercase().fill_null("")
