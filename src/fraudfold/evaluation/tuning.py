"""Choose a threshold on the validation stage, by the policy."""

import numpy as np

from fraudfold.columns import Array
from fraudfold.evaluation.stages import StageData
from fraudfold.metrics import ChosenPoint, Policy, best_threshold


def tune(stage: StageData, score: Array, policy: Policy) -> ChosenPoint:
    """The policy's threshold on all folds together."""
    return best_threshold(stage.label, score, policy=policy, **stage.pooled)


def cv_thresholds(stage: StageData, score: Array, policy: Policy) -> Array:
    """For each row, the threshold that the other parts would have chosen."""
    thresholds, sizes = np.empty(len(score)), np.diff(stage.bounds)
    days = stage.pooled["days"] and np.repeat(stage.days / sizes.clip(1), sizes)
    for part in np.flatnonzero(np.bincount(stage.parts)):
        own = stage.parts == part
        others = ~own if not own.all() else own
        params = stage.some(others)
        if stage.days:
            params["days"] *= days[others].sum() / days.sum()
        thresholds[own] = best_threshold(
            stage.label[others], score[others], policy=policy, **params
        ).threshold
    return thresholds
