"""What a fitted model's scores owe to each feature, for any model."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from fraudfold.columns import Array
from fraudfold.errors import InputError
from fraudfold.models.training import Model

PERMUTED_SCORES, FEWEST_PERMUTED, MOST_PERMUTED = 30_000, 200, 2_000
NEAR_CERTAIN = 1e-3
_BATCH_CELLS = 4_000_000


def contributions(model: Model, table: pl.DataFrame, typical: dict[str, Any], *, orders: int) -> Array:
    """For each row, each feature's part in its score and then a base value, which together add up to it.

    They are in log odds, unless the scores are not probabilities. They are the library's SHAP values, or
    else Shapley values against the `typical` row, sampled in so many `orders` and their reverses.
    """
    from scipy.special import expit

    X = model.preprocessor(table)
    if model.preprocessor.keeps(table.columns) and (own := model.fitted.contributions(X)) is not None:
        own = own.astype(np.float64)
        if odds := model.fitted.probabilities:
            own[:, -1] += math.log(model.negative_sample_rate)
        total = own.sum(axis=1)
        # Under some objectives, what the library divides up is not the log odds.
        if np.allclose(expit(total) if odds else total, model.scores(X)[0], rtol=1e-3, atol=1e-5):
            return own
    try:
        return _shapley(model, table, typical, orders)
    except Exception as error:  # a user's estimator may raise anything
        raise InputError(
            "This model's scores cannot be explained: that takes rows made of real and typical values, and "
            f"on those it raised {type(error).__name__}. Make it take any combination of values."
        ) from error


def _shapley(model: Model, table: pl.DataFrame, typical: dict[str, Any], orders: int) -> Array:
    """Turn the typical row into each row one feature at a time, and credit each with its step."""
    from scipy.special import logit

    rows, width = table.shape
    plain = table.select(pl.lit(typical[c.name]).cast(c.dtype, strict=False).alias(c.name) for c in table)
    turn = np.random.default_rng(0).permuted(np.tile(np.arange(width), (orders, 1)), axis=1)
    turn = np.vstack([turn, width - 1 - turn])

    def sources(row: Array, order: Array, steps: Array) -> Array:
        return np.where(steps > turn[order].T, row, rows)

    path = _mixed_scores(model, pl.concat([table, plain]), (rows, len(turn), width + 1), sources)
    if model.fitted.probabilities:
        # Trees give exactly 0 and 1, which have no log odds.
        low = path.min(axis=(1, 2), where=path > 0, initial=NEAR_CERTAIN, keepdims=True)
        high = path.max(axis=(1, 2), where=path < 1, initial=1 - NEAR_CERTAIN, keepdims=True)
        path = logit(path.clip(low, high))
    parts = np.take_along_axis(np.diff(path), turn[np.newaxis], axis=2).mean(axis=1)
    return np.column_stack([parts, path[:, 0, 0]])


def permutation_importance(model: Model, table: pl.DataFrame, score: Array) -> Array:
    """How far the `score` of a sample of these rows moves, on average, when each feature is shuffled.

    It needs no labels, so a fold with few frauds measures as well as any. A quarter of the sample are the
    highest scores, since a random one would hardly hold a row that raises an alert.
    """
    size = min(max(PERMUTED_SCORES // table.width, FEWEST_PERMUTED), MOST_PERMUTED)
    random = np.random.default_rng(0)
    highest, rest = np.split(np.argsort(-score, kind="stable"), [size // 4])
    sample = np.concatenate([highest, random.permutation(rest)[: size - len(highest)]])
    other = random.permutation(len(sample))

    def sources(feature: Array, row: Array) -> Array:
        return np.where(np.arange(table.width)[:, np.newaxis] == feature, other[row], row)

    shuffled = _mixed_scores(model, table[sample], (table.width, len(sample)), sources)
    return np.abs(shuffled - score[sample]).mean(axis=1)


def _mixed_scores(
    model: Model, pool: pl.DataFrame, shape: tuple[int, ...], sources: Callable[..., Array]
) -> Array:
    """The score of a made-up row for each index into `shape`.

    Given indices, `sources` lists for each feature the rows of the pool to take it from. Models score one
    large table far faster than many small ones, so the rows go in batches.
    """
    places, scores = np.arange(math.prod(shape)), []
    for batch in np.array_split(places, -(-len(places) * pool.width // _BATCH_CELLS)):
        picks = sources(*np.unravel_index(batch, shape))
        mixed = pl.DataFrame([column.gather(rows) for column, rows in zip(pool, picks, strict=True)])
        scores += model.scores(model.preprocessor(mixed))
    return np.concatenate(scores).reshape(shape)
