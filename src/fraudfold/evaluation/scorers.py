"""The scorers that need no fitting: columns of scores, and the baselines."""

from dataclasses import dataclass, replace

import polars as pl

from fraudfold.columns import AMOUNT, literal_col
from fraudfold.data.transactions import Roles
from fraudfold.evaluation.criteria import Criteria
from fraudfold.evaluation.predictions import Predictions, Scorer
from fraudfold.evaluation.stages import Stages
from fraudfold.results.schema import LARGEST_AMOUNT, RANDOM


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


def baselines(criteria: Criteria, roles: Roles) -> list[Scorer]:
    """What there is without a model."""
    found: list[Scorer] = [ColumnScorer(Predictions(RANDOM), None)]
    if roles.amount:
        found.append(ColumnScorer(Predictions(LARGEST_AMOUNT), AMOUNT))
    for column in criteria.baseline:
        name = f"column {column}" if column in (RANDOM, LARGEST_AMOUNT) else column
        found.append(
            ColumnScorer(Predictions(name, from_user=column, reverse=column in criteria.reverse), column)
        )
    return found
