"""What validation promises: each part judged by the candidate and threshold that the rest would choose."""

from collections.abc import Sequence

import numpy as np

from fraudfold.columns import Array
from fraudfold.evaluation.measure import Evaluated
from fraudfold.evaluation.ranking import RankingEvaluator
from fraudfold.evaluation.stages import StageData, Thresholds
from fraudfold.evaluation.threshold_tuning import cv_thresholds
from fraudfold.metrics.counting import mean_defined
from fraudfold.metrics.decisions import Priority

FINALISTS = 4


def promise(validation: StageData, ranked: Sequence[Evaluated]) -> tuple[Priority, Thresholds]:
    """Each validation row's priority and threshold. `ranked` has the selected candidate, then its runners-up.

    The winner of a close contest was lucky on these rows, so its own metrics would promise too much.
    """
    finalists, criteria = ranked[:FINALISTS], validation.criteria
    priorities = [each.priorities["validation"] for each in finalists]
    if finalists[0].predictions.threshold is not None:
        return priorities[0], finalists[0].thresholds["validation"]
    priority, thresholds = priorities[0], cv_thresholds(validation, priorities[0], criteria.policy)
    if len(finalists) == 1:
        return priority, thresholds
    winners = np.argmax([_selection_scores(validation, each) for each in finalists], axis=0)
    for rival in set(winners) - {0}:
        won = (winners == rival)[validation.parts]
        theirs = cv_thresholds(validation, priorities[rival], criteria.policy)
        priority, thresholds = priority.where(won, priorities[rival]), np.where(won, theirs, thresholds)
    return priority, thresholds


def _selection_scores(stage: StageData, evaluated: Evaluated) -> list[float]:
    """How it would have stood in the selection without each part."""
    criteria, score, priority = (
        stage.criteria,
        evaluated.scores["validation"],
        evaluated.priorities["validation"],
    )
    without = (stage.parts != part for part in range(stage.parts.max() + 1))
    if policy := criteria.select_policy:
        thresholds = cv_thresholds(stage, priority, policy)
        points = (stage.point_of(others, priority, thresholds[others], policy.beta) for others in without)
        return [criteria.sort_key(getattr(point, criteria.metric)) for point in points]

    def by_ranking(others: Array) -> float:
        metrics = evaluated.metrics["validation"]
        metric = criteria.metric if criteria.metric in metrics else "average_precision"
        values = list(metrics[metric].folds)
        for index, fold in enumerate(stage.folds):
            if not (some := others[fold]).all():
                rows, label = stage.rows[fold].filter(some), stage.label[fold][some]
                rest = RankingEvaluator(rows, label, daily="@" in metric)
                found = rest(score[fold][some], criteria.ks, priority.value[fold][some])
                values[index] = found.get(metric, np.nan)
        return float(np.nan_to_num(mean_defined(np.array(values)), nan=-np.inf))

    return [by_ranking(others) for others in without]
