"""Splits that ignore time: stratified random ones, or those of a scikit-learn splitter."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fraudfold.columns import CARD, LABEL, ROW, Array
from fraudfold.errors import InputError
from fraudfold.validation.folds import STAGES, Labels, Split

Pair = tuple[Array, Array]  # positions to train on, and to assess


def shuffled_splits(rows: pl.DataFrame, *, folds: int, seed: int, splitter: Any = None) -> list[Split]:
    """Both stages for labelled rows. A third of them is assessed in the test stage, unless `splitter` says.

    Validation is a stratified cross-validation among the rows that the test stage never assesses or, if a
    splitter leaves too few of those, among the training rows of its first split.
    """
    label = rows[LABEL].to_numpy()
    everything = np.arange(len(label))
    if splitter is None:
        tests = stratified_folds(everything, label, parts=3 * folds, take=folds, seed=seed)
    else:
        tests = _splitter_pairs(splitter, rows)
    untested = np.setdiff1d(everything, np.concatenate([assess for _, assess in tests]))
    pool = untested if 4 * len(untested) >= len(label) else tests[0][0]
    validations = stratified_folds(pool, label[pool], parts=max(len(tests), 3), take=len(tests), seed=seed)
    return [
        Split(stage, index, train.astype(np.uint32), label[train], assess.astype(np.uint32), label[assess])
        for stage, pairs in zip(STAGES, (validations, tests), strict=True)
        for index, (train, assess) in enumerate(pairs)
    ]


def sharing_unknown(
    rows: pl.DataFrame, split: Callable[[pl.DataFrame], list[Split]], *, seed: int
) -> list[Split]:
    """Split the labelled rows, and have each split score the same share of the others."""
    if not rows[LABEL].has_nulls():
        return split(rows)
    known = rows[LABEL].is_not_null()
    labelled, others = (flags.arg_true().to_numpy() for flags in (known, ~known))
    others, label = np.random.default_rng(seed).permutation(others), rows[LABEL].fill_null(0).to_numpy()
    splits, used = [], 0
    for each in split(rows.filter(known)):
        count = round(len(others) * len(each.assess) / len(labelled))
        assess = np.union1d(labelled[each.assess], others.take(range(used, used + count), mode="wrap"))
        train = labelled[each.train]
        splits.append(replace(each, train=train, assess=assess, assess_label=label[assess], unknown=count))
        used += count
    return splits


def halves(rows: pl.DataFrame, *, seed: int) -> list[Split]:
    """A random half of the labelled rows for each stage, with nothing to train on."""
    label = rows[LABEL].to_numpy()
    pairs = stratified_folds(np.arange(len(label)), label, parts=2, take=2, seed=seed)
    both = zip(STAGES, (assess.astype(np.uint32) for _, assess in pairs), strict=True)
    return [Split(stage, 0, half[:0], label[:0], half, label[half]) for stage, half in both]


def stratified_folds(positions: Array, label: Labels, *, parts: int, take: int, seed: int) -> list[Pair]:
    """Divide each class evenly into `parts`; pair each of the first `take` with all the other rows."""
    order = np.random.default_rng(seed).permutation(len(label))
    order = order[np.argsort(-label[order], kind="stable")]
    part = np.empty(len(label), dtype=np.int32)
    part[order] = np.arange(len(label)) % parts
    return [(positions[part != index], positions[part == index]) for index in range(take)]


def _splitter_pairs(splitter: Any, rows: pl.DataFrame) -> list[Pair]:
    """The splitter sees rows in the source's own order, as it would outside fraudfold."""
    source_order = rows[ROW].arg_sort().to_numpy()
    label = rows[LABEL].to_numpy()[source_order]
    groups = None
    if "Group" in type(splitter).__name__ and rows[CARD].null_count() < rows.height:
        groups = rows[CARD].rank("dense").fill_null(0).to_numpy()[source_order]
    try:
        pairs = list(splitter.split(np.zeros((len(label), 1)), label, groups))
    except ValueError as error:
        raise InputError(f"{splitter!r} cannot split these {len(label):,} rows: {error}") from error
    return [(np.sort(source_order[train]), np.sort(source_order[assess])) for train, assess in pairs]
