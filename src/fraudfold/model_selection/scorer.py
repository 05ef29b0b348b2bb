"""Fraud metrics as a scikit-learn scorer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudfold.columns import CARD, LABEL, ROW, TIME, WEIGHT
from fraudfold.errors import InputError, check_count, suggest
from fraudfold.metrics import Days, ranking
from fraudfold.model_selection.frames import transactions_of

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


def fraud_scores(estimator: Any, X: Any) -> NDArray[np.float64]:
    """A fitted estimator's output for its last class, which is fraud for labels 0 and 1."""
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X), dtype=np.float64)[:, -1]
    method = estimator.decision_function if hasattr(estimator, "decision_function") else estimator.predict
    output = np.asarray(method(X), dtype=np.float64).ravel()
    # scikit-learn's outlier detectors give their highest values to the most normal rows.
    kind = estimator.__sklearn_tags__().estimator_type if hasattr(estimator, "__sklearn_tags__") else None
    return -output if kind == "outlier_detector" else output


@dataclass(frozen=True, eq=False)
class _Scorer:
    time: str
    card: str | None
    ks: tuple[int, ...]
    metric: str | None
    clock: dict[str, str | None]

    def __repr__(self) -> str:
        given = {"time": self.time, "card": self.card, "k": self.ks, "metric": self.metric, **self.clock}
        return f"scorer({', '.join(f'{name}={value!r}' for name, value in given.items() if value)})"

    def __call__(self, estimator: Any, X: Any, y: Any) -> dict[str, float] | float:
        tx = transactions_of(X, y, time=self.time, card=self.card, **self.clock)
        rows = tx.rows.select(ROW, TIME, CARD, LABEL, WEIGHT).drop_nulls(LABEL).collect()
        position = rows[ROW].to_numpy()
        score = fraud_scores(estimator, X)[position]
        # Classes are sorted, so "fraud" comes before "legit" and the last class is the genuine one.
        genuine = np.asarray(y).ravel()[position[rows[LABEL].to_numpy() == 0]]
        if len(genuine) and list(getattr(estimator, "classes_", []))[1:] == [genuine[0]]:
            score = -score
        found = RankingEvaluator(rows, rows[LABEL].to_numpy())(score, self.ks)
        names = metric_names(self.ks, timed=True, cards=self.card is not None)
        figures = {name: found.get(name, np.nan) for name in names}
        return figures[self.metric] if self.metric else figures


def scorer(
    *,
    time: str,
    card: str | None = None,
    k: int | Sequence[int] = 100,
    metric: str | None = None,
    timezone: str | None = None,
    time_unit: str | None = None,
    date_order: str | None = None,
) -> _Scorer:
    """A ``scoring`` argument for scikit-learn that reads days and cards from columns of X.

    It gives ``roc_auc``, ``average_precision``, ``precision@k`` and, with `card`, ``card_precision@k`` and
    ``card_recall@k``, all from one prediction. With `metric` it gives that one number instead.
    """
    ks = top_ks(k)
    names = metric_names(ks, timed=True, cards=card is not None)
    if metric is not None and metric not in names:
        raise InputError(f"The scorer has no metric {metric}. {suggest(metric, names)}")
    clock = {"timezone": timezone, "time_unit": time_unit, "date_order": date_order}
    return _Scorer(time, card, ks, metric, clock)


def top_ks(k: int | Sequence[int]) -> tuple[int, ...]:
    """Distinct daily capacities, checked, in the order given."""
    ks = k if isinstance(k, Sequence) else [k]
    return tuple(dict.fromkeys(check_count(each, "--top-k", most=10**9) for each in ks))
