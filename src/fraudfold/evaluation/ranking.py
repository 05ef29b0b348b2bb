"""The threshold-free metrics of one window's rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudfold.columns import CARD, LABEL, TIME, WEIGHT
from fraudfold.errors import check_count
from fraudfold.metrics import Days, ranking

RANKING = ("roc_auc", "average_precision")
DAILY = ("card_precision", "card_recall", "precision")


def metric_names(ks: Sequence[int], *, timed: bool, cards: bool) -> list[str]:
    """The threshold-free metrics that rows with these roles allow."""
    daily = DAILY if cards else DAILY[-1:]
    return [*RANKING, *(f"{name}@{k}" for k in ks for name in daily if timed)]


def labelled_weight(rows: pl.DataFrame) -> NDArray[Any] | None:
    """Each row's weight, which is 0 where its label is unknown; None if all are 1."""
    if rows[WEIGHT].null_count() == rows.height and not rows[LABEL].has_nulls():
        return None
    return (rows[WEIGHT].cast(pl.Float64).fill_null(1) * rows[LABEL].is_not_null()).to_numpy()


class RankingEvaluator:
    """Labelled rows, grouped once, against which any number of scores can be ranked."""

    def __init__(
        self,
        rows: pl.DataFrame,
        label: NDArray[Any],
        *,
        daily: bool = True,
        day_share: NDArray[Any] | None = None,
    ) -> None:
        self.label, self.weight = label, labelled_weight(rows)
        self.days = None
        if daily and len(label) and (self.weight is None or self.weight.any()):
            card = None if rows[CARD].null_count() == rows.height else rows[CARD]
            self.days = Days(label, day=rows[TIME], card=card, weight=self.weight, day_share=day_share)

    def __call__(self, score: NDArray[Any], ks: Sequence[int]) -> dict[str, float]:
        """Each threshold-free metric that is defined here."""
        if not len(score):
            return dict.fromkeys(RANKING, np.nan)
        ranked = ranking(self.label, score, weight=self.weight)
        figures = {"roc_auc": ranked.roc_auc, "average_precision": ranked.average_precision}
        if self.days and ks:
            table = self.days.top(score, ks)
            means = table.drop("day").fill_nan(None).group_by("k", maintain_order=True).mean()
            for row in means.iter_rows(named=True):
                figures |= {
                    f"{name}@{row['k']}": np.nan if row[name] is None else row[name]
                    for name in DAILY
                    if name in row
                }
        return figures


def top_ks(k: int | Sequence[int]) -> tuple[int, ...]:
    """Distinct daily capacities, checked, in the order given."""
    ks = k if isinstance(k, Sequence) else [k]
    return tuple(dict.fromkeys(check_count(each, "--top-k", most=10**9) for each in ks))
