"""One column of predictions measured on both stages: its metrics, its threshold and its selection score."""

import math
from dataclasses import dataclass, replace
from functools import partial

from msgspec.structs import asdict

from fraudfold.columns import Array
from fraudfold.evaluation.criteria import Criteria
from fraudfold.evaluation.predictions import Predictions
from fraudfold.evaluation.probabilities import Probabilities, priority, ranked_by_loss
from fraudfold.evaluation.stages import StageData, Stages, over_folds
from fraudfold.evaluation.threshold_tuning import tune
from fraudfold.metrics import ChosenPoint, OperatingPoint, brier, fit_calibrator, log_loss
from fraudfold.metrics.decisions import Priority
from fraudfold.metrics.registry import METRICS, lookup
from fraudfold.results.schema import CandidateResult, Metrics, Number, Point, ScorerResult, ScorerThreshold
from fraudfold.validation.folds import STAGES, Stage

_PER_FOLD = {"threshold", *(name for name, metric in METRICS.items() if metric.kind == "cell")}


@dataclass(frozen=True, eq=False)
class Evaluated:
    """Predictions with their metrics.

    Attributes:
        priorities: What its thresholds and queues order each stage's rows by.
        by_loss: What made expected losses of its scores; None if it is ranked by score.
        tuned: The operating point, chosen on the whole validation stage.
        thresholds: For each stage and fold, the tuned one on validation, and each fit's own after.
        points: Each stage's pooled metrics. Validation's are at thresholds that its rows had no say in.
        selection_score: Each stage's value of the metric that selects.
        within_bound: It kept the bound of the policy that selects.
    """

    predictions: Predictions
    metrics: dict[Stage, Metrics]
    priorities: dict[Stage, Priority]
    by_loss: Probabilities | None
    tuned: ChosenPoint
    thresholds: dict[Stage, list[float]]
    points: dict[Stage, OperatingPoint]
    at_half: dict[Stage, dict[str, Number]]
    selection_score: dict[Stage, float]
    within_bound: bool

    @property
    def name(self) -> str:
        return self.predictions.name

    @property
    def scores(self) -> dict[Stage, Array]:
        return self.predictions.scores

    def result(self) -> ScorerResult:
        points = (Point(**point.as_dict()) for point in self.points.values())
        return ScorerResult(
            name=self.name,
            error=None,
            validation=self.metrics["validation"],
            test=self.metrics["test"],
            threshold=ScorerThreshold(self.tuned.threshold, self.tuned.reached, *points),
            selection=dict(self.selection_score),
            at_half=self.at_half,
            train=self.predictions.train,
            all_rows=self.predictions.all_rows,
            reverse=self.predictions.reverse,
            fit_seconds=self.predictions.fit_seconds,
        )


def measure(predictions: Predictions, stages: Stages, criteria: Criteria) -> Evaluated:
    """Its metrics per fold, its threshold, and what that promises and then delivers."""
    validation, scores = stages["validation"], predictions.scores
    by_loss = ranked_by_loss(predictions, stages)
    priorities = {name: priority(scores[name], stage, by_loss) for name, stage in stages.items()}
    tuned_for = partial(tune, predictions, priorities["validation"], stages)
    tuned, thresholds, carried = tuned_for(criteria.policy)
    metrics, points, at_half = {}, {}, dict[Stage, dict[str, Number]]()
    for name, stage in stages.items():
        by_fold = stage.points(priorities[name], thresholds[name])
        folds = zip(stage.rankings(scores[name], priorities[name]), by_fold, strict=True)
        summaries = over_folds([ranked | point for ranked, point in folds])
        metrics[name] = {metric: summaries[metric] for metric in summaries if metric not in _PER_FOLD}
        points[name] = stage.point(priorities[name], thresholds[name])
        if predictions.default_thresholds:
            point = stage.point(Priority(scores[name]), predictions.default_thresholds[name])
            at_half[name] = {"precision": point.precision, "recall": point.recall, "f1": point.f1}

    metric, policy, chosen = criteria.metric, criteria.select_policy, tuned
    if policy:
        if policy != criteria.policy:
            chosen, thresholds, _ = tuned_for(policy)
        selection = {
            name: getattr(
                stage.point(priorities[name], thresholds[name], by_card=True, beta=policy.beta), metric
            )
            for name, stage in stages.items()
        }
    elif "probabilities" in lookup(metric).needs:
        calibrator = fit_calibrator(validation.label, scores["validation"], weight=validation.weight)
        loss = brier if metric == "brier" else log_loss
        selection = {n: loss(s.label, calibrator(scores[n]), weight=s.weight) for n, s in stages.items()}
    else:
        selection = {n: found[metric].mean if metric in found else math.nan for n, found in metrics.items()}
    within_bound, same = not policy or chosen.reached, validation.everywhere(tuned.threshold)
    used: dict[Stage, list[float]] = {"validation": same, "test": carried}
    return Evaluated(
        predictions, metrics, priorities, by_loss, tuned, used, points, at_half, selection, within_bound
    )


def measure_alone(predictions: Predictions, validation: StageData) -> Evaluated:
    """With no test stage. No validation figure depends on that, so validation stands in for it."""
    twice = replace(predictions, scores=dict.fromkeys(STAGES, predictions.scores["validation"]))
    return measure(twice, dict.fromkeys(STAGES, validation), validation.criteria)


def candidate_results(columns: list[Predictions], evaluated: list[Evaluated]) -> list[CandidateResult]:
    results, found = {each.predictions: each.result() for each in evaluated}, []
    for each in columns:
        if each.model is not None:
            result = results.get(each, ScorerResult(name=each.name, error=each.error, validation={}, test={}))
            about = {name: getattr(each, name) for name in ("model", "params", "full_params", "dropped")}
            found.append(CandidateResult(**asdict(result), **about))
    return found
