"""What a shuffled split would have claimed for the selected model.

The comparison is like for like: rows of the test stage are assessed, and as many rows are trained on as in a
fold. But they are drawn from around the assessed ones, with final labels and no card blocked.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from fraudfold.data.transactions import LABEL
from fraudfold.engine.jobs import Fit
from fraudfold.engine.ledger import DRAW
from fraudfold.metrics import ranking
from fraudfold.models.catalogue import Array
from fraudfold.validation import Fold, Plan, Split
from fraudfold.validation.shuffled import deal

PARTS, ENOUGH_FRAUDS = 4, 300


def pool_of(plan: Plan) -> Fold:
    """The stretch to shuffle, as a fold that trains on all of it and assesses the test stage."""
    first, last = plan.folds[plan.per_stage], plan.folds[-1]
    needed = last.train_end - last.train_start + (last.end - first.start) / PARTS
    return Fold("test", 0, min(first.start, last.end - needed), last.end, first.start, last.end)


def shuffled_from(pool: Split, ledger: pl.DataFrame, *, train_rows: int, seed: int) -> list[Split]:
    """Splits that each assess a random quarter of the test stage; as many as hold enough frauds."""
    label = ledger[LABEL].to_numpy()
    # The later bits of a row's draw: independent of its undersampling, and of which other rows are in play.
    chance = ledger[DRAW].to_numpy() * 2**12 % 1
    take = min(math.ceil(PARTS * ENOUGH_FRAUDS / max(pool.label.sum(), 1)), PARTS)
    splits: list[Split] = []
    for _, hand in deal(pool.assess, pool.label, parts=PARTS, take=take, seed=seed):
        assess = hand.astype(np.uint32)
        rest = np.setdiff1d(pool.train, assess, assume_unique=True)
        share = min(train_rows / max(len(rest) + pool.thinned, 1), 1)
        train = rest[chance[rest] < share]
        thinned = round(pool.thinned * share)
        splits.append(Split("test", len(splits), train, label[train], assess, label[assess], thinned=thinned))
    return splits


def claimed(splits: Sequence[Split], fits: Sequence[Fit], weight: Array | None) -> dict[str, Any] | None:
    """The ranking figures of those splits together."""
    if not splits or any(fit.error for fit in fits):
        return None
    label, rows = (np.concatenate([getattr(split, part) for split in splits]) for part in ("label", "assess"))
    scores = np.concatenate([fit.scores for fit in fits])
    ranked = ranking(label, scores, weight=None if weight is None else weight[rows])
    return {**vars(ranked), "rows": len(label), "frauds": label.sum()}
