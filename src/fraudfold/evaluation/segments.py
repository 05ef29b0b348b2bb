"""The test metrics for each segment of one column, at the threshold that all of them share."""

from itertools import pairwise

import numpy as np
import polars as pl

from fraudfold.columns import CARD, Array
from fraudfold.data.shared_levels import shared_levels
from fraudfold.evaluation.stages import StageData
from fraudfold.metrics import ranking
from fraudfold.metrics.decisions import Priority
from fraudfold.results.schema import Segment, Segments

MOST_SEGMENTS = 30
THIN_FRAUDS = 30
FEWEST_ROWS = 5
OTHER, BLANK = "(other)", "(blank)"


def segments(test: StageData, score: Array, priority: Priority, threshold: float) -> Segments:
    """The segments of each column that was asked for."""
    rows = [
        row
        for name in test.criteria.by
        for row in _segments(test, test.rows[name], score, priority, threshold)
    ]
    return Segments(", ".join(test.criteria.by), rows)


def _segments(
    test: StageData, column: pl.Series, score: Array, priority: Priority, threshold: float
) -> list[Segment]:
    """The largest segments of many people, and the rest pooled. Numbers with many values go in fifths."""
    names, order = _names(column, test.rows[CARD])
    found = []
    for name in order:
        which = (names == name).to_numpy()
        label, point = test.label[which], test.point_of(which, priority, threshold, test.criteria.policy.beta)
        share = np.ones(len(label)) if test.share is None else test.share[which]
        share = share if test.unknown is None else share * ~test.unknown[which]
        rows, frauds = round(share.sum()), round(share @ label)
        ranked = ranking(label, score[which], weight=None if test.weight is None else test.weight[which])
        metrics, thin = vars(ranked) | point.as_dict(), frauds < THIN_FRAUDS
        found.append(Segment(column=column.name, value=name, rows=rows, frauds=frauds, thin=thin, **metrics))
    return found


def _names(column: pl.Series, cards: pl.Series) -> tuple[pl.Series, list[str]]:
    if column.dtype.is_numeric() and column.n_unique() > MOST_SEGMENTS:
        values = column.cast(pl.Float64).to_numpy()
        cuts = np.unique([float(f"{cut:.3g}") for cut in np.nanquantile(values, [0.2, 0.4, 0.6, 0.8])])
        between = (f"{low:g} to {high:g}" for low, high in pairwise(cuts))
        titles = [f"below {cuts[0]:g}", *between, f"{cuts[-1]:g} and up", BLANK]
        place = np.where(np.isnan(values), len(titles) - 1, np.searchsorted(cuts, values, side="right"))
        return pl.Series(titles).gather(place), [titles[index] for index in np.unique(place)]
    text = column.cast(pl.String)
    names = (text.str.strip_suffix(".0") if column.dtype.is_float() else text).fill_null(BLANK).rename("name")
    counts = names.value_counts().sort("count", "name", descending=[True, False])
    shared = shared_levels(names, cards, rows=FEWEST_ROWS)
    order = counts.filter(pl.col("name").is_in(shared.implode()))["name"].head(MOST_SEGMENTS).to_list()
    if len(order) < counts.height:
        names = pl.select(pl.when(names.is_in(order)).then(names).otherwise(pl.lit(OTHER))).to_series()
        order = list(dict.fromkeys([*order, OTHER]))
    return names, order
