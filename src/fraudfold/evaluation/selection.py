"""Measure every contender on both stages, and select on validation alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fraudfold.columns import AMOUNT, Array
from fraudfold.errors import InputError
from fraudfold.evaluation.criteria import PROBABILITY_METRICS, Criteria
from fraudfold.evaluation.stages import StageData, Thresholds, over_folds
from fraudfold.evaluation.threshold_transfer import Target, threshold_for
from fraudfold.metrics import ChosenPoint, Policy, brier, fit_calibrator, log_loss
from fraudfold.validation.folds import Stage

RANDOM, LARGEST_AMOUNT = "random", "largest amount first"
_PER_FOLD = ("threshold", "tp", "fp", "fn", "tn")

Stages = dict[Stage, StageData]


@dataclass(frozen=True, eq=False)
class Predictions:
    """Scores for both stages' rows: of a candidate, a score column or a baseline. Or why there are none.

    Attributes:
        about: What to report beside its figures, such as its parameters.
        halves: For each stage and fold, the score that the model itself called 0.5.
        recent: For each test fold, that fit's scores on the latest rows before its deployment.
        later: The last validation fit's scores on those rows of each test fold, and of the final model.
        column: The scores are the user's own.
    """

    name: str
    scores: dict[Stage, Array] = field(default_factory=dict)
    about: dict[str, Any] = field(default_factory=dict)
    halves: dict[Stage, list[float]] | None = None
    error: str | None = None
    recent: list[Array] = field(default_factory=list)
    later: list[Array] = field(default_factory=list)
    column: bool = False


@dataclass(frozen=True, eq=False)
class CandidateResult:
    """A contender with its figures.

    Attributes:
        tuned: The operating point, chosen on the whole validation stage.
        thresholds: For each stage and fold, the tuned one on validation, and each fit's own after.
        standing: Each stage's selection figure.
    """

    contender: Predictions
    figures: dict[str, Any]
    tuned: ChosenPoint | None = None
    thresholds: dict[Stage, list[float]] = field(default_factory=dict)
    standing: dict[Stage, float] = field(default_factory=dict)
    within_bound: bool = True


def baselines(stages: Stages, criteria: Criteria, *, amounts: bool) -> list[Predictions]:
    """What there is without a model. Equal scores share every tie, and so stand for random order."""
    found = [Predictions(RANDOM, {name: np.zeros(stage.rows.height) for name, stage in stages.items()})]
    if amounts:
        found.append(Predictions(LARGEST_AMOUNT, column_scores(stages, AMOUNT)))
    for column in criteria.baseline:
        name = f"column {column}" if column in (RANDOM, LARGEST_AMOUNT) else column
        found.append(Predictions(name, column_scores(stages, column), column=True))
    return found


def column_scores(stages: Stages, column: str) -> dict[Stage, Array]:
    """A column's values on each stage's rows."""
    return {name: stage.rows[column].cast(float).fill_null(0).to_numpy() for name, stage in stages.items()}


def measure(contender: Predictions, stages: Stages, criteria: Criteria) -> CandidateResult:
    """Its figures per fold, its threshold, and what that promises and then delivers."""
    figures: dict[str, Any] = {"name": contender.name, **contender.about, "error": contender.error}
    if contender.error:
        return CandidateResult(contender, figures | {name: {} for name in stages})
    validation, scores = stages["validation"], contender.scores
    tuned, left_out, carried = _tune(contender, stages, criteria.policy)
    thresholds: dict[Stage, Thresholds] = {"validation": left_out, "test": carried}
    figures["threshold"] = {"value": tuned.threshold, "reached": tuned.reached}
    for name, stage in stages.items():
        points = stage.points(scores[name], thresholds[name])
        folds = [ranked | point for ranked, point in zip(stage.rankings(scores[name]), points, strict=True)]
        figures[name] = {
            metric: values for metric, values in over_folds(folds).items() if metric not in _PER_FOLD
        }
        figures["threshold"][name] = stage.point(scores[name], thresholds[name]).as_dict()
        if contender.halves:
            point = stage.point(scores[name], contender.halves[name])
            figures.setdefault("at_half", {})[name] = {
                "precision": point.precision,
                "recall": point.recall,
                "f1": point.f1,
            }

    metric, within_bound = criteria.metric, True
    if criteria.select_policy:
        chosen, cuts = tuned, thresholds
        if criteria.select_policy != criteria.policy:
            chosen, held, theirs = _tune(contender, stages, criteria.select_policy)
            cuts = {"validation": held, "test": theirs}
        within_bound, beta = chosen.reached, criteria.select_policy.beta
        standing = {
            n: getattr(s.point(scores[n], cuts[n], by_card=True, beta=beta), metric)
            for n, s in stages.items()
        }
    elif metric in PROBABILITY_METRICS:
        calibrator = fit_calibrator(validation.label, scores["validation"], weight=validation.weight)
        loss = brier if metric == "brier" else log_loss
        standing = {n: loss(s.label, calibrator(scores[n]), weight=s.weight) for n, s in stages.items()}
    else:
        standing = {name: figures[name].get(metric, {"mean": math.nan})["mean"] for name in stages}
    by_fold: dict[Stage, list[float]] = {
        "validation": [tuned.threshold] * len(validation.splits),
        "test": carried,
    }
    return CandidateResult(
        contender,
        figures | {"selection": standing},
        tuned,
        by_fold,
        standing,
        within_bound,
    )


def earlier_alerts(contender: Predictions, validation: StageData, target: Target) -> list[Array]:
    """The last validation fit's alerts on each later fit's recent rows, at its own version of the point."""
    last, weight = validation.folds[-1], validation.pooled["weight"]
    own = contender.scores["validation"][last], None if weight is None else weight[last]
    threshold = threshold_for(target, *own) if contender.later else target.threshold
    return [scores >= threshold for scores in contender.later]


def _tune(contender: Predictions, stages: Stages, policy: Policy) -> tuple[ChosenPoint, Array, list[float]]:
    """The policy's point; a threshold for each validation row that it had no say in; and each test fold's."""
    validation, score = stages["validation"], contender.scores["validation"]
    tuned = validation.tune(score, policy)
    target = validation.target(tuned)
    carried = stages["test"].carry(target, contender.recent, earlier_alerts(contender, validation, target))
    return tuned, validation.cv_thresholds(score, policy), carried


def select(candidates: Sequence[CandidateResult], criteria: Criteria) -> CandidateResult:
    """The best on validation, of those that keep the policy's bound if any do. The first wins a tie."""
    working = [each for each in candidates if not each.contender.error]
    if not working:
        first = candidates[0].contender
        subject = (
            f"All {len(candidates)} candidates failed. The first, {first.name},"
            if candidates[1:]
            else first.name
        )
        raise InputError(f"{subject} gave {first.error}. Correct it, or try another model.")
    best = max(working, key=lambda each: (each.within_bound, criteria.merit(each.standing["validation"])))
    if math.isnan(best.standing["validation"]):
        raise InputError(
            f"{criteria.select} is undefined on the validation stage. Select by another metric, or lengthen "
            "--test."
        )
    return best


def runners_up(
    candidates: Sequence[CandidateResult], selected: CandidateResult, criteria: Criteria
) -> list[CandidateResult]:
    """The other candidates that worked, best on validation first."""
    others = (each for each in candidates if each.standing and each is not selected)
    return sorted(others, key=lambda each: -criteria.merit(each.standing["validation"]))


def hindsight(
    candidates: Sequence[CandidateResult], selected: CandidateResult, criteria: Criteria
) -> dict[str, Any]:
    """What it cost not to know the test stage when selecting."""
    working = [selected, *(each for each in candidates if not each.contender.error)]
    best = max(working, key=lambda each: (each.within_bound, criteria.merit(each.standing["test"])))
    return {
        "by": criteria.select,
        "metric": criteria.metric,
        "validation": selected.standing["validation"],
        "test": selected.standing["test"],
        "best_in_hindsight": best.contender.name,
        "cost": abs(best.standing["test"] - selected.standing["test"]),
    }
