"""How far the metrics may move between the test stage and deployment, beyond the luck of who was hit."""

import math
from collections.abc import Sequence

import numpy as np

from fraudfold.evaluation.measure import Evaluated
from fraudfold.evaluation.stages import Stages
from fraudfold.evaluation.threshold_transfer import on_one_scale
from fraudfold.metrics.thresholds import AlertCounter

LEARNING = 0.15  # the relative change in alerts, or in a precision's odds, with e times the training


def deployment_errors(stages: Stages, selected: Evaluated) -> dict[str, float]:
    """A standard error for each metric that a change in the fraud rate, or another fit, would move."""
    test, tuned = stages["test"], selected.tuned
    drift, learnt = _fraud_rate_change(stages), LEARNING * test.growth
    errors = {
        metric: math.hypot(drift, learnt) * found.mean * (1 - found.mean)
        for metric, found in selected.metrics["test"].items()
        if "precision" in metric and found.mean is not None
    }
    if not math.isfinite(tuned.threshold):
        return errors
    priority = on_one_scale(test, selected.priorities["test"], selected.thresholds["test"], tuned.threshold)
    score = priority.value
    weight = test.full_weight
    ends = [counter(score >= tuned.threshold, priority.decline) for counter in drifted(stages)]
    pairs = [ends] if ends else []
    if any(recent := [len(scores) for scores in selected.predictions.recent]):
        # The saved model is another fit, whose threshold is checked against the alerts in its recent rows.
        alerted = weight[score >= tuned.threshold]
        alerts = max(alerted.sum() ** 2 / (alerted**2).sum() if alerted.any() else 0, 1)
        checked = max(alerts * np.mean(recent) / len(score), 1)
        error = math.hypot(checked**-0.5, learnt)
        counts = max(len(alerted), 1) * np.exp([-2 * error, 2 * error])
        ranks = counts.round().astype(int).clip(1, len(score))
        thresholds = np.partition(score, -ranks)[-ranks]
        fewer, more = test.table(priority, thresholds=thresholds).to_dicts()
        # A large tie carries the alerts far past the rank asked for; only that part of the way counts.
        reached = np.count_nonzero(score >= thresholds[1]) - np.count_nonzero(score >= thresholds[0])
        part = min((ranks[1] - ranks[0]) / max(reached, 1), 1.0)
        pairs.append([fewer, {name: fewer[name] + part * (more[name] - fewer[name]) for name in more}])
    return errors | standard_errors(pairs)


def drifted(stages: Stages) -> list[AlertCounter]:
    """The test stage with two standard errors less fraud, and more; nothing if the rate is steady."""
    test, drift = stages["test"], _fraud_rate_change(stages)
    return [test.counter(weight=test.full_weight * np.exp(z * drift * test.label)) for z in (-2, 2) if drift]


def standard_errors(pairs: Sequence[Sequence[dict[str, float]]]) -> dict[str, float]:
    """From each independent cause's metrics at two standard errors either way."""
    names = pairs[0][0] if pairs else ()
    return {n: math.hypot(*(np.nan_to_num(high[n] - low[n]) / 4 for low, high in pairs)) for n in names}


def _fraud_rate_change(stages: Stages) -> float:
    """The change in the log of the fraud rate from one stage to the next, less what chance explains.

    Deployment is about as far on again.
    """
    before, after = stages["validation"], stages["test"]
    if not after.in_time or not after.label.any():
        return 0.0
    rates = [max(float(np.average(s.label, weights=s.weight)), np.finfo(float).tiny) for s in (before, after)]
    change = math.log(rates[1] / rates[0])
    chance = sum(1 / np.sum(s.label * (1 if s.share is None else s.share)) for s in (before, after))
    return math.sqrt(max(change**2 - 4 * chance, 0.0))
