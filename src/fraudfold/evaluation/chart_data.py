"""The small tables behind the report's charts of the test stage. None of them names a card or a row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from fraudfold.evaluation.selection import CandidateResult
from fraudfold.evaluation.stages import StageData
from fraudfold.metrics import threshold_table

MOST_CURVES = 6
CURVE_POINTS = 200
_CAPACITIES = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
_EXPLORED = ("tp", "fp", "fn", "tn", "precision", "recall", "f1", "fpr", "alerts_per_day", "unknown_alerts")
_MONEY = ("value_recall", "value_caught", "value_missed", "cost", "savings")


def chart_data(
    test: StageData,
    candidates: Sequence[CandidateResult],
    baselines: Sequence[CandidateResult],
    score: Any,
    threshold: float,
) -> dict[str, Any]:
    """Curves for the leading candidates, and the selected one's thresholds and daily figures.

    The selected candidate comes first. `score` has its folds on the scale of `threshold`.
    """
    if not test.label.any() or test.label.all():
        return {}
    curves, tables = [], []
    for each in (*candidates[:MOST_CURVES], *baselines):
        assert each.tuned
        pooled = score
        if each is not candidates[0]:
            pooled = test.on_one_scale(
                each.contender.scores["test"], each.thresholds["test"], each.tuned.threshold
            )
        table = threshold_table(test.label, pooled, points=CURVE_POINTS, **test.pooled)
        points = table.select(pl.col("recall", "precision", "fpr").round_sig_figs(5)).to_dict(as_series=False)
        curves.append(
            {"name": each.contender.name, "kind": "baseline" if each in baselines else "candidate", **points}
        )
        tables.append(table)

    stops = np.union1d(tables[0]["threshold"].to_numpy(), [threshold])[::-1]
    explored = threshold_table(test.label, score, thresholds=stops, **test.pooled)
    columns = ["threshold", *(name for name in (*_EXPLORED, *_MONEY) if name in explored.columns)]
    return {
        "curves": curves,
        "thresholds": explored.select(columns).to_dict(as_series=False),
        **_daily(test, score),
    }


def _daily(test: StageData, score: Any) -> dict[str, Any]:
    if not test.in_time:
        return {}
    # A queue longer than the day has empty slots, which would count as misses.
    ks = sorted(k for k in {*test.criteria.ks, *_CAPACITIES} if k <= max(test.daily_volume, 1))
    tables = [
        measure.days.top(score[fold], ks).fill_nan(None).with_columns(fold=index)
        for index, (measure, fold) in enumerate(zip(test.evaluators, test.folds, strict=True))
        if measure.days
    ]
    if not tables:
        return {}
    table = pl.concat(tables, how="diagonal")
    by_day = (
        table.filter(pl.col("k") == min(test.criteria.ks[0], ks[-1]))
        .drop("fold")
        .group_by("k", "day")
        .mean()
        .sort("day")
    )
    by_k = (
        table.drop("day")
        .group_by("k", "fold")
        .mean()
        .sort("k", "fold")
        .drop("fold")
        .group_by("k")
        .mean()
        .sort("k")
    )
    return {"daily": by_day.to_dicts(), "by_k": by_k.to_dicts(), "daily_volume": test.daily_volume}
