"""The rows in play, in time order, and the splits among them.

Only rows that some fold trains on or assesses are held, and only their roles. Features are built for these
rows alone, and everything else refers to them by position.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudfold.columns import (
    AMOUNT,
    CARD,
    ID,
    LABEL,
    REPORTED,
    ROW,
    STAMP,
    TIME,
    WEIGHT,
    in_order,
    literal_col,
)
from fraudfold.data.transactions import Transactions
from fraudfold.execution.executor import Executor
from fraudfold.features.build import PARTITION_ROWS
from fraudfold.models.imbalance import ImbalanceStrategy
from fraudfold.validation.folds import Fold, Split, split_rows

DRAW = "ff:draw"


@dataclass(frozen=True)
class _Slice:
    """A stretch of time to read, and the share of genuine rows to keep in each window."""

    rows: pl.LazyFrame
    shares: tuple[tuple[datetime, datetime, float], ...]
    ordered: bool
    seed: int


def collect_fold_data(
    tx: Transactions,
    rows: pl.LazyFrame,
    folds: Sequence[Fold],
    *,
    frauds: pl.DataFrame,
    remedies: Sequence[ImbalanceStrategy],
    extra: Sequence[str],
    seed: int,
    workers: Executor,
) -> tuple[pl.DataFrame, list[Split]]:
    """The rows that these folds need (all of them, without folds), and each fold's split.

    Args:
        rows: The rows of `tx`, with report times, as the workers can read them.
        frauds: The reports that block cards.
        remedies: Those of all candidates. A genuine row that none of them would draw is left out.
        extra: Columns of the user's to carry along.
    """
    columns = [
        ROW,
        ID,
        TIME,
        STAMP,
        CARD,
        AMOUNT,
        WEIGHT,
        LABEL,
        REPORTED,
        *map(literal_col, dict.fromkeys(extra)),
    ]
    rows = rows.select(columns)
    if tx.roles.weight is None:
        rows = rows.with_columns(pl.lit(None).alias(WEIGHT))  # a column of this type takes no memory
    slices, sizes = [_Slice(rows, (), tx.ordered, seed)], [0] * len(folds)
    if folds:
        shares, sizes = _training_shares(rows, folds, remedies)
        shares += [(*span, 1.0) for fold in folds for span in ((fold.start, fold.end), fold.recent) if span]
        first, last = min(start for start, *_ in shares), max(end for _, end, _ in shares)
        count = -(-tx.size // PARTITION_ROWS)
        edges = [first + (last - first) * place / count for place in range(count)] + [last]
        within = (pl.col(TIME).is_between(start, end, closed="left") for start, end in pairwise(edges))
        slices = [_Slice(rows.filter(span), tuple(shares), tx.ordered, seed) for span in within]
    ledger = pl.concat(
        [frame for _, frame in sorted(workers.run(_read, slices), key=lambda done: done[0])], rechunk=False
    )
    splits = [split_rows(fold, ledger, frauds) for fold in folds]
    return ledger, [
        replace(s, thinned=max(size - len(s.train), 0)) for s, size in zip(splits, sizes, strict=True)
    ]


def negative_sample_rate(remedy: ImbalanceStrategy, split: Split) -> float:
    """The chance that one of the split's genuine training rows is drawn."""
    frauds = int(split.train_label.sum())
    return remedy.negative_sample_rate(frauds=frauds, genuine=split.train_rows - frauds)


def _training_shares(
    rows: pl.LazyFrame, folds: Sequence[Fold], remedies: Sequence[ImbalanceStrategy]
) -> tuple[list[tuple[datetime, datetime, float]], list[int]]:
    """Each training window with the largest share of it that a candidate draws, and its full size."""
    if any(fold.sample for fold in folds) or any(remedy.keep_genuine in (None, 1) for remedy in remedies):
        return [(fold.train_start, fold.train_end, 1.0) for fold in folds], [0] * len(folds)
    counts = {}
    for place, fold in enumerate(folds):
        inside = pl.col(TIME).is_between(fold.train_start, fold.train_end, closed="left")
        inside &= pl.col(LABEL).is_not_null()
        counts[f"rows {place}"] = inside.sum()
        counts[f"frauds {place}"] = (inside & (pl.col(REPORTED) <= fold.start)).sum()
    totals = rows.select(**counts).collect(engine="streaming").row(0)
    shares = [
        (
            fold.train_start,
            fold.train_end,
            max(r.negative_sample_rate(frauds=frauds, genuine=size - frauds) for r in remedies),
        )
        for fold, size, frauds in zip(folds, totals[::2], totals[1::2], strict=True)
    ]
    return shares, list(totals[::2])


def _read(piece: _Slice) -> Iterator[pl.DataFrame]:
    rows = piece.rows.collect(engine="streaming")
    if not piece.ordered:
        rows = in_order(rows)
    draw = _draws(rows[TIME].to_physical().fill_null(0).to_numpy(), piece.seed)
    keep = rows[LABEL].fill_null(0).to_numpy() == 1 if piece.shares else np.ones(rows.height, dtype=np.bool_)
    for start, end, share in piece.shares:
        window = slice(*rows[TIME].search_sorted(pl.Series([start, end]), side="left"))
        keep[window] |= draw[window] < share
    yield rows.with_columns(pl.Series(DRAW, draw)).filter(keep).rechunk()


def _draws(time: NDArray[np.int64], seed: int) -> NDArray[np.float32]:
    """A uniform number per row from its time, its place among rows at that time, and the seed alone.

    So no later row can change it, and all folds and workers agree on which genuine rows are drawn. The
    mixing is SplitMix64's (Steele, Lea and Flood, 2014).
    """
    place = np.arange(len(time))
    place -= np.maximum.accumulate(np.where(np.diff(time, prepend=time[:1]) != 0, place, 0))
    state = np.zeros(len(time), dtype=np.uint64)
    for part in (np.uint64(seed), time.view(np.uint64), place.view(np.uint64)):
        state += part
        state += np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            state ^= state >> np.uint64(shift)
            state *= np.uint64(factor)
    return (state >> np.uint64(40)).astype(np.float32) / np.float32(2**24)
