"""Score each account with a fit that never saw it.

A list of accounts with no report times labels their earlier payments and their later ones alike, so a model
could pass by recognising an account. Each split is fitted twice, on one half of the accounts for the other.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from fraudfold.backtesting.fit_task import FitResult
from fraudfold.columns import HALF, Array, literal_col
from fraudfold.validation.folds import Split


def half_of(key: str, seed: int) -> pl.Expr:
    """It depends on the key alone, so no label and no other row can change it."""
    return (literal_col(key).cast(pl.String).hash(seed) % 2 == 1).alias(HALF)


def halves(split: Split, half: Array) -> list[Split]:
    """A split that scores the rows of the first half, and one for those of the second."""
    parts = []
    for scored in (~half, half):
        train, assess = ~scored[split.train], scored[split.assess]
        parts.append(
            replace(
                split,
                train=split.train[train],
                train_label=split.train_label[train],
                assess=split.assess[assess],
                assess_label=split.assess_label[assess],
                recent=split.recent[scored[split.recent]],
                not_drawn=split.not_drawn // 2,
            )
        )
    return parts


def merged(split: Split, half: Array, first: FitResult, second: FitResult) -> FitResult:
    """The fits of `halves`, as if one had scored the whole split."""
    if first.error or second.error:
        return FitResult(error=first.error or second.error)

    def woven(in_second: Array, of_first: Array | None, of_second: Array | None) -> Array | None:
        if of_first is None or of_second is None or len(of_first) + len(of_second) < len(in_second):
            return None
        scores = np.empty(len(in_second))
        scores[~in_second], scores[in_second] = of_first, of_second
        return scores

    scores, recent = (
        woven(half[split.assess], first.scores, second.scores),
        woven(half[split.recent], first.recent, second.recent),
    )
    assert scores is not None
    return FitResult(
        scores,
        np.empty(0) if recent is None else recent,
        train_scores=woven(~half[split.train], first.train_scores, second.train_scores),
        importance=_mean(first.importance, second.importance),
        permuted=_mean(first.permuted, second.permuted),
        default_threshold=first.default_threshold or second.default_threshold,
        seconds=first.seconds + second.seconds,
        full_params=first.full_params or second.full_params,
        not_native=first.not_native or second.not_native,
        not_stopped=first.not_stopped or second.not_stopped,
    )


def _mean(*importances: Array | None) -> Array | None:
    found = [each for each in importances if each is not None]
    return np.mean(found, axis=0) if found else None
