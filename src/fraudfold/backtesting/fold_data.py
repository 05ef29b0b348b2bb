"""The rows of the folds, in time order, and the splits among them.

Only rows that some fit trains on or scores are held, and only their roles. Features are built for these
rows alone, and everything else refers to them by position.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudfold.backtesting.cross_fitting import half_of
from fraudfold.columns import DRAW, ID, INPUT_COLUMNS, LABEL, ROW, TIME, WEIGHT, in_order, literal_col
from fraudfold.data.transactions import Transactions
from fraudfold.errors import InputError
from fraudfold.evaluation.criteria import Criteria
from fraudfold.evaluation.stages import StageData, Stages
from fraudfold.evaluation.uncertainty import cluster_keys
from fraudfold.execution.executor import Executor
from fraudfold.features.build import PARTITION_ROWS
from fraudfold.models.imbalance import ImbalanceStrategy
from fraudfold.validation.folds import STAGES, Fold, Split, split_rows
from fraudfold.validation.label_timing import labels_as_of
from fraudfold.validation.plan import Plan
from fraudfold.validation.short_plan import SELECTION_FRAUDS

_Shares = list[tuple[datetime, datetime, float]]  # windows, and the share of genuine rows to keep in each


class FoldData(NamedTuple):
    """The rows of the folds, and each fold as positions among them."""

    rows: pl.DataFrame
    splits: list[Split]

    def stages(self, criteria: Criteria, plan: Plan) -> Stages:
        """Each stage's assessed rows, with the criteria settled on the validation stage."""
        splits = {name: [split for split in self.splits if split.stage == name] for name in STAGES}
        stages = {name: StageData.gather(self.rows, splits[name], criteria, plan) for name in STAGES}
        validation = stages["validation"]
        labels = validation.rows[LABEL]
        # The planner cannot foresee what a user's splitter does.
        if not 0 < labels.sum() < labels.count():
            raise InputError(
                f"The validation stage has {labels.count():,} rows and {labels.sum():,} frauds, so there is "
                "nothing to set a threshold by. Export more of both classes."
            )
        frauds = (validation.label * (1 if validation.share is None else validation.share)).sum()
        criteria = replace(criteria, selects=plan.selects and round(frauds) >= SELECTION_FRAUDS)
        if criteria.fit_k and validation.in_time:
            criteria = criteria.for_volume(validation.daily_volume)
        return {name: replace(stage, criteria=criteria) for name, stage in stages.items()}


def collect_fold_data(
    tx: Transactions,
    rows: pl.LazyFrame,
    folds: Sequence[Fold],
    frauds: pl.DataFrame,
    criteria: Criteria,
    executor: Executor,
    *,
    imbalances: Sequence[ImbalanceStrategy] = (),
    extra: Sequence[str] = (),
    immature: bool = False,
) -> FoldData:
    """The rows that these folds need (all of them, without folds), and each fold's split.

    Args:
        rows: The rows of `tx`, with report times, as the workers can read them.
        frauds: The reports that block cards.
        imbalances: Those of all candidates. A genuine row that none of them would draw is left out.
        extra: Columns of the user's to carry along, beside those that assessment needs.
        immature: Give each split its `immature` twin, where its fold has one.
    """
    twins = {f: replace(f, train_end=f.immature_end) for f in folds if immature and f.immature_end}
    asked, folds = folds, [*folds, *twins.values()]
    own = dict.fromkeys([*cluster_keys(tx.roles), *criteria.by, *criteria.baseline, *extra])
    half = [half_of(key, criteria.seed)] if (key := tx.schema.undated_key) else []
    rows = rows.select(ROW, ID, *INPUT_COLUMNS, *map(literal_col, own), *half)
    seed, imbalances = criteria.seed, imbalances or [ImbalanceStrategy()]
    if tx.roles.weight is None:
        rows = rows.with_columns(pl.lit(None).alias(WEIGHT))  # a column of this type takes no memory
    slices, shares, sizes = [rows], _Shares(), list[int]()
    if folds:
        shares, sizes = _training_shares(rows, folds, imbalances)
        shares += [(*span, 1.0) for fold in folds for span in ((fold.start, fold.end), fold.recent) if span]
        first, last = min(start for start, *_ in shares), max(end for _, end, _ in shares)
        count = -(-tx.size // PARTITION_ROWS)
        edges = [first + (last - first) * place / count for place in range(count)] + [last]
        within = (pl.col(TIME).is_between(start, end, closed="left") for start, end in pairwise(edges))
        slices = [rows.filter(span) for span in within]
    frames = dict(executor.run(partial(_read, shares, tx.ordered, seed), slices))
    found = pl.concat([frames[place] for place in sorted(frames)], rechunk=False)
    cut = zip((split_rows(fold, found, frauds) for fold in folds), sizes, strict=True)
    splits = {s.fold: replace(s, not_drawn=max(size - len(s.train), 0)) for s, size in cut}
    return FoldData(found, [replace(splits[fold], immature=splits.get(twins.get(fold))) for fold in asked])


def _training_shares(
    rows: pl.LazyFrame, folds: Sequence[Fold], imbalances: Sequence[ImbalanceStrategy]
) -> tuple[_Shares, list[int]]:
    """Each training window with the largest share of it that a candidate draws, and its full size."""
    if any(fold.train_share for fold in folds) or any(each.keep_genuine in (None, 1) for each in imbalances):
        return [(fold.train_start, fold.train_end, 1.0) for fold in folds], [0] * len(folds)
    counts = {}
    for place, fold in enumerate(folds):
        counts[f"rows {place}"] = fold.trained_on.sum()
        counts[f"frauds {place}"] = (fold.trained_on & (labels_as_of(fold.trained_at) == 1)).sum()
    totals = rows.select(**counts).collect(engine="streaming").row(0)
    shares = []
    for fold, size, frauds in zip(folds, totals[::2], totals[1::2], strict=True):
        rates = (each.negative_sample_rate(frauds=frauds, genuine=size - frauds) for each in imbalances)
        shares.append((fold.train_start, fold.train_end, max(rates)))
    return shares, list(totals[::2])


def _read(shares: _Shares, ordered: bool, seed: int, part: pl.LazyFrame) -> pl.DataFrame:
    rows = part.collect(engine="streaming")
    if not ordered:
        rows = in_order(rows)
    draw = _draws(rows[TIME].to_physical().fill_null(0).to_numpy(), seed)
    keep = rows[LABEL].fill_null(0).to_numpy() == 1 if shares else np.ones(rows.height, dtype=np.bool_)
    for start, end, share in shares:
        window = slice(*rows[TIME].search_sorted(pl.Series([start, end]), side="left"))
        keep[window] |= draw[window] < share
    return rows.with_columns(pl.Series(DRAW, draw)).filter(keep).rechunk()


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
