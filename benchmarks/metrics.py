"""Ranking and the all-thresholds table, against rapidstats and scikit-learn; and a backtest's intervals.

Run `python benchmarks/metrics.py [ranking] [table] [backtest]`; with no name it runs them all.
"""

import sys
from functools import partial

import numpy as np
import rapidstats
from measure import best, show
from sklearn import metrics as sk

from fraudfold import metrics

# rapidstats is asked only for figures that our table has too.
SHARED_COLUMNS = [
    "tp",
    "fp",
    "fn",
    "tn",
    "precision",
    "tpr",
    "fpr",
    "tnr",
    "fbeta",
    "balanced_accuracy",
    "mcc",
]


def scored(size, rate=0.007):
    random = np.random.default_rng(0)
    y = random.random(size) < rate
    return y, 1 / (1 + np.exp(4 - 3 * y - random.normal(size=size)))


def race(job, size, ours, calls=1, **rivals):
    y, score = scored(size)

    def repeat(call):
        for _ in range(calls):
            call(y, score)

    seconds = {
        name: best(partial(repeat, call), repeats=2) for name, call in {"ours": ours, **rivals}.items()
    }
    times = f", {calls:,} times" if calls > 1 else ""
    show(f"{job}, {size:,} scores{times}", seconds.pop("ours"), **seconds)


def both(*functions):
    return lambda y, score: [function(y, score) for function in functions]


def ranking():
    rivals = {
        "rapidstats": both(rapidstats.metrics.roc_auc, rapidstats.metrics.average_precision),
        "scikit_learn": both(sk.roc_auc_score, sk.average_precision_score),
    }
    race("ROC AUC and average precision", 10_000_000, metrics.ranking, **rivals)
    race("ROC AUC and average precision", 1_000, metrics.ranking, calls=500, **rivals)


def table():
    """scikit-learn gives only the four counts; ours has ten more figures."""
    rivals = {
        "rapidstats": partial(rapidstats.metrics.confusion_matrix_at_thresholds, metrics=SHARED_COLUMNS),
        "scikit_learn": sk.confusion_matrix_at_thresholds,
    }
    race("All thresholds", 10_000_000, metrics.threshold_table, **rivals)
    race("All thresholds", 1_000, metrics.threshold_table, calls=500, **rivals)


def backtest():
    """The call that a default backtest makes: five scores over four folds, one of them in full."""
    for size in 230_000, 8_000_000:
        y, score = scored(size, rate=0.0065)
        random = np.random.default_rng(1)
        day, amount = np.sort(random.integers(28, size=size)), random.lognormal(3.5, 1, size)
        card, terminal = random.integers(size // 50, size=size), random.integers(size // 25, size=size)
        rivals = {name: score * random.lognormal(size=size) for name in "bc"}
        call = partial(
            metrics.bootstrap,
            y,
            {"a": score, **rivals, "amount": amount, "random": np.zeros(size)},
            **{"fold": day // 7, "clusters": [card, terminal], "card": card, "day": day, "amount": amount},
            **{"days": 28, "ks": [100], "thresholds": {"a": 0.3}, "alert_cost": 5},
            metrics=["average_precision"],
            full=["a"],
        )
        show(f"A backtest's intervals, {size:,} rows", best(call, repeats=1, warm=size < 1_000_000))


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (ranking, table, backtest)}
    for name in sys.argv[1:] or jobs:
        jobs[name]()
