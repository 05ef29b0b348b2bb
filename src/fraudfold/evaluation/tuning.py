"""Cross-validated thresholds, so that no validation row is judged at one that it helped to choose."""

import numpy as np

from fraudfold.columns import Array
from fraudfold.evaluation.stages import StageData
from fraudfold.metrics import Policy, best_threshold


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
        chosen = best_threshold(stage.label[others], score[others], policy=policy, **params)
        thresholds[own] = chosen.threshold
    return thresholds
