"""Scores as probabilities, in each fit, and as what a threshold or a queue then orders by."""

from dataclasses import dataclass

import numpy as np

from fraudfold.columns import Array
from fraudfold.evaluation.predictions import Predictions
from fraudfold.evaluation.stages import StageData, Stages
from fraudfold.evaluation.threshold_transfer import Target, fold_thresholds
from fraudfold.metrics import Calibrator, OperatingPoint, fit_calibrator
from fraudfold.metrics.decisions import Priority
from fraudfold.results.schema import RANDOM

ANCHOR_ALERTS = 3  # per fraud: enough to count in a few days, and where most decisions are close


@dataclass(frozen=True, eq=False)
class Probabilities:
    """The calibrator of the validation stage. In a later fit, it moves as the `anchor`'s threshold does.

    Attributes:
        carried: Where that threshold lies in each test fold.
    """

    calibrator: Calibrator
    anchor: Target
    carried: list[float]

    @classmethod
    def fit(
        cls, predictions: Predictions, stages: Stages, anchor: OperatingPoint | None = None
    ) -> "Probabilities":
        """Without a threshold on the scores to be the anchor, one is set amid the suspect rows."""
        validation, score = stages["validation"], predictions.scores["validation"]
        if anchor is None:
            share = min(ANCHOR_ALERTS * np.average(validation.label, weights=validation.weight), 0.5)
            anchor = validation.point(Priority(score), validation.everywhere(validation.top(score, share)))
        calibrator = fit_calibrator(validation.label, score, weight=validation.weight)
        return cls(calibrator, Target.of(anchor, validation), fold_thresholds(predictions, stages, anchor))

    def at(self, threshold: float) -> Calibrator:
        """For a fit that reaches the anchor at this threshold."""
        return self.calibrator.moved(self.anchor.threshold, threshold)

    def of(self, score: Array, stage: StageData) -> Array:
        """For a stage's scores."""
        if stage.splits[0].stage == "validation":
            return self.calibrator(score)
        folds = zip(stage.folds, self.carried, strict=True)
        return np.concatenate([self.at(threshold)(score[fold]) for fold, threshold in folds])


def ranked_by_loss(predictions: Predictions, stages: Stages) -> Probabilities | None:
    """What makes expected losses of these scores, if those are to be ranked. Random order stays random."""
    random = (predictions.kind, predictions.name) == ("baseline", RANDOM)
    return Probabilities.fit(predictions, stages) if stages["test"].criteria.by_loss and not random else None


def priority(score: Array, stage: StageData, probabilities: Probabilities | None) -> Priority:
    """Of a stage's scores, given what `ranked_by_loss` found."""
    costs = stage.criteria.costs
    if probabilities:
        return costs.priority(probabilities.of(score, stage), stage.amount)
    return Priority(score, decline=None if costs.decline is None else np.full(len(score), np.nan))
