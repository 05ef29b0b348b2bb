"""Fraud metrics as a scikit-learn scorer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fraudfold.columns import CARD, LABEL, ROW, TIME, WEIGHT
from fraudfold.errors import InputError, suggest
from fraudfold.evaluation.ranking import RankingEvaluator, top_ks
from fraudfold.metrics.registry import ranking_metrics
from fraudfold.models.backends.sklearn import fraud_scores
from fraudfold.sklearn_compat.frames import CLOCK_OPTIONS, transactions_of


@dataclass(frozen=True, eq=False)
class _SklearnScorer:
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
        names = ranking_metrics(self.ks, cards=self.card is not None)
        metrics = {name: found.get(name, np.nan) for name in names}
        return metrics[self.metric] if self.metric else metrics


def scorer(
    *,
    time: str,
    card: str | None = None,
    k: int | Sequence[int] = 100,
    metric: str | None = None,
    timezone: str | None = None,
    time_unit: str | None = None,
    date_order: str | None = None,
    time_format: str | None = None,
) -> _SklearnScorer:
    """A ``scoring`` argument for scikit-learn that reads days and cards from columns of X.

    It gives ``roc_auc``, ``average_precision``, ``precision@k`` and, with `card`, ``card_precision@k`` and
    ``card_recall@k``, all from one prediction. With `metric` it gives that one number instead.
    """
    ks = top_ks(k, "--k")
    names = ranking_metrics(ks, cards=card is not None)
    if metric is not None and metric not in names:
        raise InputError(f"The scorer has no metric {metric}. {suggest(metric, names)}")
    clock = dict(zip(CLOCK_OPTIONS, (timezone, time_unit, date_order, time_format), strict=True))
    return _SklearnScorer(time, card, ks, metric, clock)
