"""Measure every contender on both stages, and select on validation alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fraudfold.data.transactions import AMOUNT
from fraudfold.engine.criteria import PROBABILITY_METRICS, Criteria
from fraudfold.engine.stages import StageRows, over_folds
from fraudfold.errors import InputError
from fraudfold.metrics import ChosenPoint, brier, fit_calibrator, log_loss
from fraudfold.models.catalogue import Array
from fraudfold.validation import Stage

RANDOM, LARGEST_AMOUNT = "random", "largest amount first"
_PER_FOLD = ("threshold", "tp", "fp", "fn", "tn")

Stages = dict[Stage, StageRows]


@dataclass(frozen=True, eq=False)
class Contender:
    """Scores for both stages' rows: of a candidate, a score column or a baseline. Or why there are none.

    Attributes:
        about: What to report beside its figures, such as its parameters.
        halves: For each stage and fold, the score that the model itself called 0.5.
    """

    name: str
    scores: dict[Stage, Array] = field(default_factory=dict)
    about: dict[str, Any] = field(default_factory=dict)
    halves: dict[Stage, list[float]] | None = None
    error: str | None = None


@dataclass(frozen=True, eq=False)
class Measured:
    """A contender with its figures. `standing` holds each stage's selection figure."""

    contender: Contender
    figures: dict[str, Any]
    tuned: ChosenPoint | None = None
    left_out: list[float] = field(default_factory=list)
    standing: dict[Stage, float] = field(default_factory=dict)
    within_bound: bool = True


def baselines(stages: Stages, criteria: Criteria, *, amounts: bool) -> list[Contender]:
    """What there is without a model. Equal scores share every tie, and so stand for random order."""
    scores = {RANDOM: {name: np.zeros(stage.rows.height) for name, stage in stages.items()}}
    columns = ({LARGEST_AMOUNT: AMOUNT} if amounts else {}) | (
        {criteria.baseline: criteria.baseline} if criteria.baseline else {}
    )
    for title, column in columns.items():
        scores[title] = {
            name: stage.rows[column].cast(float).fill_null(0).to_numpy() for name, stage in stages.items()
        }
    return [Contender(name, by_stage) for name, by_stage in scores.items()]


def measure(contender: Contender, stages: Stages, criteria: Criteria) -> Measured:
    """Its figures per fold, its threshold, and what that promises and then delivers."""
    figures: dict[str, Any] = {"name": contender.name, **contender.about, "error": contender.error}
    if contender.error:
        return Measured(contender, figures | {name: {} for name in stages})
    validation, scores = stages["validation"], contender.scores
    tuned = validation.tune(scores["validation"], criteria.policy)
    left_out = validation.thresholds_left_out(scores["validation"], criteria.policy, tuned.threshold)
    thresholds = {"validation": left_out, "test": [tuned.threshold] * len(stages["test"].splits)}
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
        chosen, held = tuned, left_out
        if criteria.select_policy != criteria.policy:
            chosen = validation.tune(scores["validation"], criteria.select_policy)
            held = validation.thresholds_left_out(
                scores["validation"], criteria.select_policy, chosen.threshold
            )
        cuts, within_bound = {"validation": held, "test": [chosen.threshold]}, chosen.reached
        beta = criteria.select_policy.beta
        standing = {
            n: getattr(s.point(scores[n], cuts[n], by_card=True, beta=beta), metric)
            for n, s in stages.items()
        }
    elif metric in PROBABILITY_METRICS:
        calibrator = fit_calibrator(
            validation.label, scores["validation"], weight=validation.pooled["weight"]
        )
        loss = brier if metric == "brier" else log_loss
        standing = {
            n: loss(s.label, calibrator(scores[n]), weight=s.pooled["weight"]) for n, s in stages.items()
        }
    else:
        standing = {name: figures[name].get(metric, {"mean": math.nan})["mean"] for name in stages}
    return Measured(contender, figures | {"selection": standing}, tuned, left_out, standing, within_bound)


def select(candidates: Sequence[Measured], criteria: Criteria) -> Measured:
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


def hindsight(candidates: Sequence[Measured], selected: Measured, criteria: Criteria) -> dict[str, Any]:
    """What it cost not to know the test stage when selecting."""
    working = [selected, *(each for each in candidates if not each.contender.error)]
    best = max(working, key=lambda each: criteria.merit(each.standing["test"]))
    return {
        "by": criteria.select,
        "metric": criteria.metric,
        "validation": selected.standing["validation"],
        "test": selected.standing["test"],
        "best_in_hindsight": best.contender.name,
        "cost": abs(best.standing["test"] - selected.standing["test"]),
    }
