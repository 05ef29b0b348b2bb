"""How far probabilities can be believed."""

import numpy as np
import polars as pl

from fraudfold.metrics.counting import ratio
from fraudfold.metrics.inputs import Column, Floats, Rows, refuse

# Nearly all rows have a tiny probability, so equal widths would put them in one bin, and equal counts
# would put all the alerts in one.
_EDGES = np.array([0, 0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 1])


def _check(y: Column, p: Column, weight: Column) -> tuple[Rows, Floats]:
    rows = Rows.check(y, weight)
    chance = rows.scores(p, "p")
    refuse((chance < 0) | (chance > 1), chance, "Probabilities must be from 0 to 1 (see fit_calibrator)")
    return rows, chance


def _mean(rows: Rows, values: Floats) -> float:
    if rows.weight is None:
        return float(ratio(values.sum(), len(rows)))
    return float(ratio((values * rows.weight).sum(), rows.weight.sum()))


def brier(y: Column, p: Column, *, weight: Column = None) -> float:
    """The mean squared difference between the probability of fraud `p` and the label."""
    rows, chance = _check(y, p, weight)
    return _mean(rows, (chance - rows.fraud) ** 2)


def log_loss(y: Column, p: Column, *, weight: Column = None) -> float:
    """The mean of minus the natural log of the probability given to what happened.

    As in scikit-learn, a probability of 0 counts as float64's epsilon, so that the loss is finite.
    """
    rows, chance = _check(y, p, weight)
    tiny = np.finfo(np.float64).eps
    return _mean(rows, -np.log(np.clip(np.where(rows.fraud, chance, 1 - chance), tiny, 1 - tiny)))


def reliability(y: Column, p: Column, *, weight: Column = None) -> pl.DataFrame:
    """The `predicted` beside the `observed` fraud rate, in bins of probability that narrow towards zero.

    A bin runs from `low` up to but not including `high`, bar the last, which includes 1. `rows` and `frauds`
    are sums of weights. Empty bins are left out.
    """
    rows, chance = _check(y, p, weight)
    place = np.searchsorted(_EDGES[1:-1], chance, "right")
    mass = np.ones(len(rows)) if rows.weight is None else rows.weight
    masses = mass, mass * chance, mass * rows.fraud
    total, expected, frauds = (np.bincount(place, each, len(_EDGES) - 1) for each in masses)
    rates = {"predicted": ratio(expected, total), "observed": ratio(frauds, total)}
    table = pl.DataFrame({"low": _EDGES[:-1], "high": _EDGES[1:], "rows": total, **rates, "frauds": frauds})
    return table.filter(total > 0)
