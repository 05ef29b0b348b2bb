"""What a shuffled split would have claimed for the selected model.

The comparison is like for like: the test stage's own rows are assessed, and as many rows are trained on as in
a fold. But they are drawn from around the assessed ones, with final labels.
"""

import math
from collections.abc import Sequence
from dataclasses import astuple

import numpy as np
import polars as pl

from fraudfold.backtesting.fit_task import FitResult
from fraudfold.columns import DRAW, LABEL, Array
from fraudfold.evaluation.stages import StageData
from fraudfold.metrics import Ranking, ranking
from fraudfold.metrics.counting import mean_defined
from fraudfold.results.schema import ShuffledBenchmark
from fraudfold.validation.folds import Fold, Split
from fraudfold.validation.plan import Plan
from fraudfold.validation.shuffled import stratified_folds

PARTS, ENOUGH_FRAUDS = 4, 300


def shuffled_pool(plan: Plan) -> Fold:
    """The stretch to shuffle, as a fold that trains on all of it."""
    first, last = plan.test_folds[0], plan.folds[-1]
    needed = last.train_end - last.train_start + (last.end - first.start) / PARTS
    return Fold("test", 0, min(first.start, last.end - needed), last.end, last.end, last.end)


def shuffled_from(pool: Split, tested: Sequence[Split], fold_rows: pl.DataFrame, *, seed: int) -> list[Split]:
    """Splits that each assess a random quarter of the test stage's rows; as many as hold enough frauds."""
    label = fold_rows[LABEL].fill_null(0).to_numpy()
    rows = np.intersect1d(np.concatenate([split.assess for split in tested]), pool.train)
    # The later bits of a row's draw: independent of its undersampling, and of which other rows are held.
    chance = fold_rows[DRAW].to_numpy() * 2**12 % 1
    take = min(math.ceil(PARTS * ENOUGH_FRAUDS / max(label[rows].sum(), 1)), PARTS)
    splits: list[Split] = []
    for _, part in stratified_folds(rows, label[rows], parts=PARTS, take=take, seed=seed):
        assess = part.astype(np.uint32)
        rest = np.setdiff1d(pool.train, assess, assume_unique=True)
        share = min(tested[-1].train_rows / max(len(rest) + pool.not_drawn, 1), 1)
        train = rest[chance[rest] < share]
        sides = train, label[train], assess, label[assess]
        splits.append(Split("test", len(splits), *sides, not_drawn=round(pool.not_drawn * share)))
    return splits


def shuffled_benchmark(
    splits: Sequence[Split], fits: Sequence[FitResult], test: StageData, replayed: Array
) -> ShuffledBenchmark | None:
    """The test stage's ranking metrics, plus what shuffling gained over `replayed` on its own rows."""
    if not splits or any(fit.error for fit in fits):
        return None
    rows = np.concatenate([split.assess for split in splits])
    order, positions = np.argsort(rows), np.concatenate([split.assess for split in test.splits])
    drawn = np.isin(positions, rows)
    scores = np.concatenate([fit.scores for fit in fits])[order]
    shuffled = np.zeros(len(positions))
    shuffled[drawn] = scores[np.searchsorted(rows[order], positions[drawn])]

    def mean(score: Array, weight: Array | None) -> Array:
        ranked = (
            ranking(test.label[fold], score[fold], weight=None if weight is None else weight[fold])
            for fold in test.folds
        )
        return mean_defined(np.array([astuple(each) for each in ranked]))

    some = drawn * (1.0 if test.weight is None else test.weight)
    metrics = (mean(replayed, test.weight) + mean(shuffled, some) - mean(replayed, some)).clip(0, 1)
    frauds = sum(split.assess_label.sum() for split in splits)
    return ShuffledBenchmark(**vars(Ranking(*metrics)), rows=len(rows), frauds=frauds)
