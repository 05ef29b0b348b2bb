"""Race the candidates over the validation folds, newest first, and finish only those that keep up."""

import math
from collections.abc import Sequence

import numpy as np

from fraudfold.backtesting.fold_fits import FoldFits
from fraudfold.data.transactions import Roles
from fraudfold.evaluation.measure import measure_alone
from fraudfold.evaluation.predictions import Predictions
from fraudfold.evaluation.selection import best, runners_up
from fraudfold.evaluation.stages import StageData
from fraudfold.evaluation.uncertainty import DEFAULT_METRIC, resample
from fraudfold.evaluation.validation_estimate import FINALISTS
from fraudfold.models.candidates import Candidate
from fraudfold.results.schema import Dropped


def race(
    fits: FoldFits, entrants: Sequence[Candidate], validation: StageData, roles: Roles
) -> dict[str, Dropped]:
    """Fit the finalists on every fold, and say by name how each of the others was dropped."""
    out, running, folds = dict[str, Dropped](), entrants, len(validation.splits)
    for count in _rounds(folds):
        if len(running) > 1:
            places = range(folds - count, folds)
            fits.fit(running, places)
            entries = [_entry(each, fits, places) for each in fits.sound(running)]
            out |= _behind(validation.newest(count), entries, roles, last=count == folds)
            running = [each for each in fits.sound(running) if each.name not in out]
    fits.fit(running)
    sound = fits.sound(entrants)
    # One that fails later must not have put others out.
    return race(fits, sound, validation, roles) if out and len(sound) < len(entrants) else out


def _entry(candidate: Candidate, fits: FoldFits, places: Sequence[int]) -> Predictions:
    scores = np.concatenate([fit.scores for fit in fits.of(candidate, places)])
    return Predictions(candidate.name, {"validation": scores}, candidate.spec.name)


def _rounds(folds: int) -> list[int]:
    """How many of the newest folds each round has seen.

    >>> _rounds(1), _rounds(4), _rounds(6)
    ([1], [1, 2, 4], [1, 2, 4, 6])
    """
    return sorted({min(2**power, folds) for power in range(folds.bit_length() + 1)})


def _behind(
    stage: StageData, running: Sequence[Predictions], roles: Roles, *, last: bool
) -> dict[str, Dropped]:
    """Those that the leader beats by a paired verdict; after the `last` round, all but the finalists too."""
    if len(running) < 2 or not 0 < stage.label.sum() < len(stage.label):
        return {}
    criteria, measured = stage.criteria, [measure_alone(each, stage) for each in running]
    leader = best(measured, criteria, "validation")
    if math.isnan(leader.selection_score["validation"]):
        return {}
    metric = criteria.metric if "@" in criteria.metric or criteria.metric == "roc_auc" else DEFAULT_METRIC
    scores = {each.name: each.scores["validation"] for each in measured}
    queues = {each.name: each.priorities["validation"] for each in measured}
    draws = resample(stage, scores, queues, roles, metrics=[metric])
    rivals = runners_up(measured, leader, criteria)
    close = [each for each in rivals if draws.compare(leader.name, each.name, metric).verdict != "better"]
    kept = close[: FINALISTS - 1] if last else close
    ahead = leader.name, leader.selection_score["validation"]
    return {
        each.name: Dropped(len(stage.splits), each.selection_score["validation"], *ahead)
        for each in rivals
        if each not in kept
    }
