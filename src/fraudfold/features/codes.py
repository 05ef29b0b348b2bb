"""Whole numbers that the labels show to be codes."""

import numpy as np
import polars as pl

from fraudfold.columns import Array

_CLEAR = 1.5  # standard errors, in each half of the rows
_FEWEST_JUMPS, _BY_CHANCE = 3, 0.015  # each way; and the share of steps that may jump by luck


def risk_zigzags(values: pl.Series, label: Array) -> bool:
    """Whether the fraud rate jumps both up and down, several times, from one whole number to the next.

    Along a quantity it has a trend or a bend. The rows are in time order, and a jump must show in both their
    halves, so that one incident makes none.
    """
    filled = values.is_not_null().to_numpy()
    levels, level = np.unique(values.drop_nulls().cast(pl.Float64).to_numpy(), return_inverse=True)
    if len(levels) <= 2 * _FEWEST_JUMPS or (levels % 1).any():
        return False
    halves = zip(np.array_split(level, 2), np.array_split(label[filled], 2), strict=True)
    steps = np.array([_steps(*half, len(levels)) for half in halves])
    jumps = min((steps > _CLEAR).all(axis=0).sum(), (steps < -_CLEAR).all(axis=0).sum())
    return bool(jumps >= _FEWEST_JUMPS + int(_BY_CHANCE * len(levels)))


def _steps(level: Array, label: Array, levels: int) -> Array:
    """The change in fraud rate from each level to the next, in standard errors; 0 if either has no rows."""
    rows, frauds = np.bincount(level, minlength=levels), np.bincount(level, label, minlength=levels)
    with np.errstate(divide="ignore", invalid="ignore"):
        pooled = (frauds[1:] + frauds[:-1]) / (rows[1:] + rows[:-1])
        error = np.sqrt(pooled * (1 - pooled) * (1 / rows[1:] + 1 / rows[:-1]))
        return np.nan_to_num(np.diff(frauds / rows) / error)
