"""The small tables behind the report's charts of the test stage. None of them names a card or a row."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fraudfold.columns import Array
from fraudfold.evaluation.measure import Evaluated
from fraudfold.evaluation.stages import StageData
from fraudfold.evaluation.threshold_transfer import on_one_scale
from fraudfold.metrics import brier, log_loss, reliability
from fraudfold.metrics.decisions import Priority
from fraudfold.metrics.registry import METRICS
from fraudfold.results.schema import Calibration, ChartData, Curve, ReliabilityBin, TopK

MOST_CURVES = 6
CURVE_POINTS = 200
_CAPACITIES = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)


def chart_data(
    test: StageData, drawn: Sequence[Evaluated], priority: Priority, threshold: float
) -> ChartData:
    """A curve for each of `drawn`, and the thresholds and daily metrics of the first, which was selected.

    `priority` is that one's, with its folds on the scale of `threshold`.
    """
    if not test.label.any() or test.label.all():
        return ChartData()
    curves, tables = [], []
    for each in drawn:
        pooled = priority
        if each is not drawn[0]:
            pooled = on_one_scale(
                test, each.priorities["test"], each.thresholds["test"], each.tuned.threshold
            )
        table = test.table(pooled, points=CURVE_POINTS)
        points = table.select(pl.col("recall", "precision", "fpr").round_sig_figs(5)).to_dict(as_series=False)
        # In full, a baseline's can be a single payment's amount.
        rough = table["threshold"].round_sig_figs(3 if each.predictions.kind == "baseline" else 6)
        curves.append(Curve(each.name, each.predictions.kind, **points, threshold=[*rough]))
        tables.append(table)

    stops = np.union1d(tables[0]["threshold"].to_numpy(), [threshold])[::-1]
    explored = test.table(priority, thresholds=stops)
    columns = ["threshold", *(name for name in explored.columns[1:] if METRICS[name].slider)]
    daily, by_k = _top_k(test, priority.value) if test.in_time and test.criteria.ks else ([], [])
    volume = test.daily_volume if daily else None
    return ChartData(curves, explored.select(columns).to_dict(as_series=False), daily, by_k, volume)


def calibration(test: StageData, probability: Array) -> Calibration:
    given, weight = (test.label, probability), test.weight
    bins = [ReliabilityBin(**row) for row in reliability(*given, weight=weight).to_dicts()]
    return Calibration(brier(*given, weight=weight), log_loss(*given, weight=weight), bins)


def _top_k(test: StageData, score: Array) -> tuple[list[TopK], list[TopK]]:
    """Each day's queue at the first capacity, and the mean queue at each."""
    # A queue longer than the day has empty slots, which would count as misses.
    ks = sorted(k for k in {*test.criteria.ks, *_CAPACITIES} if k <= max(test.daily_volume, 1))
    tables = [
        evaluator.days.top(score[fold], ks).fill_nan(None).with_columns(fold=index)
        for index, (evaluator, fold) in enumerate(zip(test.evaluators, test.folds, strict=True))
        if evaluator.days
    ]
    if not tables:
        return [], []
    table = pl.concat(tables, how="diagonal")
    first = table.filter(pl.col("k") == min(test.criteria.ks[0], ks[-1]))
    by_day = first.drop("fold").group_by("k", "day").mean().sort("day")
    by_fold = table.drop("day").group_by("k", "fold").mean().sort("k", "fold")
    by_k = by_fold.drop("fold").group_by("k").mean().sort("k")
    return [TopK(**row) for row in by_day.to_dicts()], [TopK(**row) for row in by_k.to_dicts()]
