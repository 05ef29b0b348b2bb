"""The scorers that need no fitting: columns of scores, the rules together, and the baselines."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fraudfold.columns import AMOUNT, CARD, REPORTED, TIME, Array, literal_col
from fraudfold.data.transactions import Transactions
from fraudfold.evaluation.criteria import Criteria
from fraudfold.evaluation.predictions import Fired, Predictions, Scorer
from fraudfold.evaluation.stages import Stages
from fraudfold.evaluation.uncertainty import cluster_keys
from fraudfold.features.rules import ALL_RULES
from fraudfold.results.schema import LARGEST_AMOUNT, RANDOM, REPORTED_KEY
from fraudfold.validation.label_timing import frauds_of


@dataclass(frozen=True)
class ColumnScorer:
    """A column's values as scores. With no column all rows tie, which stands for random order."""

    template: Predictions
    column: str | None

    def predict(self, stages: Stages) -> list[Predictions]:
        score = literal_col(self.column).cast(float).fill_null(0) if self.column else pl.zeros(pl.len())
        score = 0 - score if self.template.reverse else score
        scores = {name: stage.rows.select(score).to_series().to_numpy() for name, stage in stages.items()}
        return [replace(self.template, scores=scores)]


@dataclass(frozen=True, eq=False)
class RulesScorer:
    """How many rules each row fires. One is enough for an alert."""

    fired: Fired

    def predict(self, stages: Stages) -> list[Predictions]:
        scores = {
            name: fired.sum_horizontal().cast(float).to_numpy() for name, fired in self.fired.stages.items()
        }
        return [Predictions(ALL_RULES, scores, model=ALL_RULES, threshold=1.0)]


@dataclass(frozen=True, eq=False)
class ReportedKeyScorer:
    """Each of a row's `keys` on which a fraud has been reported adds to its score, most if that is recent."""

    frauds: pl.DataFrame
    keys: list[str]

    def predict(self, stages: Stages) -> list[Predictions]:
        scores = {
            name: np.sum([self._of(stage.rows, key) for key in self.keys], axis=0)
            for name, stage in stages.items()
        }
        return [Predictions(REPORTED_KEY, scores)]

    def _of(self, rows: pl.DataFrame, key: str) -> Array:
        named = literal_col(key).alias("key")
        reports = self.frauds.select(named, REPORTED).drop_nulls().sort(REPORTED)
        asked = (
            rows.select(named, TIME).with_row_index("place").join(reports, on="key", how="semi").sort(TIME)
        )
        how: dict[str, Any] = {"by": "key", "allow_exact_matches": False, "check_sortedness": False}
        latest = asked.join_asof(reports, left_on=TIME, right_on=REPORTED, **how).drop_nulls()
        score = np.zeros(rows.height)
        score[latest["place"]] = 1 / (
            1 + (latest[TIME] - latest[REPORTED]).to_numpy() / np.timedelta64(30, "D")
        )
        return score


def baselines(criteria: Criteria, tx: Transactions, rows: pl.LazyFrame) -> list[Scorer]:
    """What there is without a model. `rows` have a report time on every fraud."""
    roles = tx.roles
    found: list[Scorer] = [ColumnScorer(Predictions(RANDOM), None)]
    if roles.amount:
        found.append(ColumnScorer(Predictions(LARGEST_AMOUNT), AMOUNT))
    # A list of accounts with no report times would only be compared with itself.
    if (roles.card or roles.entities) and tx.first and not tx.schema.undated_key:
        entities = cluster_keys(roles)
        found.append(ReportedKeyScorer(frauds_of(rows, *entities), [CARD] * bool(roles.card) + entities))
    for column in criteria.baseline:
        name = f"column {column}" if column in (RANDOM, LARGEST_AMOUNT, REPORTED_KEY) else column
        found.append(
            ColumnScorer(Predictions(name, from_user=column, reverse=column in criteria.reverse), column)
        )
    return found
