"""The threshold-free metrics of one window's rows."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import polars as pl

from fraudfold.columns import CARD, LABEL, TIME, WEIGHT, Array
from fraudfold.errors import check_count
from fraudfold.metrics import Days, ranking
from fraudfold.metrics.registry import AREAS, ranking_metrics
from fraudfold.metrics.top_k import check_ks


def labelled_weight(rows: pl.DataFrame) -> Array | None:
    """Each row's weight, which is 0 where its label is unknown; None if all are 1."""
    if rows[WEIGHT].null_count() == rows.height and not rows[LABEL].has_nulls():
        return None
    return (rows[WEIGHT].cast(pl.Float64).fill_null(1) * rows[LABEL].is_not_null()).to_numpy()


class RankingEvaluator:
    """Labelled rows, grouped once, against which any number of scores can be ranked."""

    def __init__(
        self, rows: pl.DataFrame, label: Array, *, daily: bool = True, day_share: Array | None = None
    ) -> None:
        self.label, self.weight = label, labelled_weight(rows)
        self.days = None
        if daily and len(label) and (self.weight is None or self.weight.any()):
            card = None if rows[CARD].null_count() == rows.height else rows[CARD]
            self.days = Days(label, day=rows[TIME], card=card, weight=self.weight, day_share=day_share)

    def __call__(self, score: Array, ks: Sequence[int], queue: Array | None = None) -> dict[str, float]:
        """Each threshold-free metric that is defined here. Days are ordered by any `queue`."""
        if not len(score):
            return dict.fromkeys(AREAS, np.nan)
        metrics = asdict(ranking(self.label, score, weight=self.weight))
        if self.days and ks:
            by_day = self.days.top(score if queue is None else queue, ks).drop("day").fill_nan(None)
            for row in by_day.group_by("k", maintain_order=True).mean().to_dicts():
                means = {f"{name}@{row['k']}": np.nan if mean is None else mean for name, mean in row.items()}
                metrics |= {name: means[name] for name in ranking_metrics(ks, cards=True) if name in means}
        return metrics


def top_ks(k: int | Sequence[int], flag: str = "--top-k") -> tuple[int, ...]:
    """`check_ks` for the option, which may be one number and is named by its flag."""
    ks = k if isinstance(k, Sequence) and not isinstance(k, str) else [k]
    return check_ks(check_count(each, flag, most=10**9) for each in ks)
