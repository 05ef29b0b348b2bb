"""What is assessed: a table with a column of scores from each scorer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import polars as pl

from fraudfold.columns import Array
from fraudfold.evaluation.stages import Stages
from fraudfold.results.schema import Dropped, Metrics, Number, ScorerKind
from fraudfold.validation.folds import Stage


@dataclass(frozen=True, eq=False)
class Fired:
    """Whether each rule holds, in a column each.

    Attributes:
        stages: For each stage's rows.
        frauds, unknown: For the whole file's frauds, and its other rows with no label.
    """

    stages: dict[Stage, pl.DataFrame]
    frauds: pl.DataFrame
    unknown: pl.DataFrame


@dataclass(frozen=True, eq=False)
class Predictions:
    """One column of the table: scores for both stages' rows, or the `error` that left none.

    Attributes:
        model, params, full_params: What a candidate is. A baseline has no model.
        dropped: How it lost a race, and so has no scores.
        from_user: The user's column that the scores come from, if any. They may have been acted on.
        reverse: Lower is riskier in that column, so `scores` are its negatives.
        threshold: One that is given, and so is never tuned.
        default_thresholds: For each stage and fold, the score that the model itself called 0.5.
        recent: For each test fold, that fit's scores on the latest rows before its deployment.
        later: The last validation fit's scores on those rows of each test fold, and of the final model.
        fit_seconds, train, all_rows: Reported as they are, beside its metrics.
    """

    name: str
    scores: dict[Stage, Array] = field(default_factory=dict)
    model: str | None = None
    params: dict[str, Any] = field(default_factory=dict)
    full_params: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    dropped: Dropped | None = None
    from_user: str | None = None
    reverse: bool = False
    threshold: float | None = None
    default_thresholds: dict[Stage, list[float]] = field(default_factory=dict)
    recent: list[Array] = field(default_factory=list)
    later: list[Array] = field(default_factory=list)
    fit_seconds: float | None = None
    train: dict[Stage, Metrics] = field(default_factory=dict)
    all_rows: dict[str, Number] = field(default_factory=dict)

    @property
    def kind(self) -> ScorerKind:
        return "baseline" if self.model is None else "candidate"


class Scorer(Protocol):
    """Anything that scores rows: a search over models, a column of scores, a baseline."""

    def predict(self, stages: Stages) -> Sequence[Predictions]:
        """Several, where one piece of work gives several."""


@dataclass(frozen=True, eq=False)
class PredictionTable:
    """The assessed rows of both stages, and every scorer's scores for them, and the rules that they fired."""

    stages: Stages
    columns: list[Predictions]
    fired: Fired | None = None

    @classmethod
    def collect(
        cls, stages: Stages, scorers: Sequence[Scorer], fired: Fired | None = None
    ) -> "PredictionTable":
        return cls(stages, [column for scorer in scorers for column in scorer.predict(stages)], fired)
