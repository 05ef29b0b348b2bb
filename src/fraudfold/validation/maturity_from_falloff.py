"""Infer the maturity curve, without report times, from how the fraud rate falls off in the newest rows.

The frauds among rows of age a are taken as quasi-Poisson around volume × rate × trend × F(a), with F a
log-normal curve. Every F and trend on a grid is weighed by its likelihood, which gives the curve, its error,
and the odds against a rate that merely changed.
"""

from datetime import datetime

import numpy as np
import polars as pl

from fraudfold.columns import CARD, LABEL, TIME, WEIGHT
from fraudfold.data.transactions import Transactions
from fraudfold.durations import DAY, ticks
from fraudfold.metrics.inputs import Floats
from fraudfold.validation.maturity import Maturity, incident_size

_LOOKBACK = 365  # days before the newest fraud; the rate of earlier years says little about today's
_SPREADS = np.array([0.001, 0.1, 0.25, 0.4, 0.6, 0.8, 1.0, 1.2, 1.5])  # from a hard cut-off to a long tail
_TRENDS = np.linspace(-3, 3, 25)  # the change in the log of the rate from one end of the file to the other
_LULLS = (0.25, 0.5, 0.75)  # what is left of the rate when an attack ends; late labels leave nothing
_STEADY_ODDS, _LULL_ODDS = 8, 0.3  # against a fall-off, before the rows are seen


def falloff_of(tx: Transactions, as_of: datetime) -> Maturity | None:
    """The curve that explains why the newest rows hold so little fraud; None if they do not."""
    from scipy.special import logsumexp, ndtr, softmax

    days = _by_age(tx, as_of)
    if days.height < 7:
        return None
    age, volume = days["age"].to_numpy(), days["volume"].to_numpy()
    frauds = _without_bursts(days["frauds"].to_numpy(), volume)
    newest, oldest = int(age[frauds > 0][0]), int(age[-1])

    medians = np.append(np.geomspace(0.5, 2 * oldest, 80), max(newest, 0.5))
    median, spread = (each.reshape(-1, 1) for each in np.meshgrid(medians, _SPREADS))

    def curves(ages: Floats) -> Floats:
        return ndtr(np.log(ages.clip(1e-9) / median) / spread)

    # A stray early label must not rule a curve out.
    late = curves(age + 0.5).clip(1e-3)
    exposure = volume * np.exp(np.outer(_TRENDS, age / oldest))
    likelihood = _log_likelihood(late, exposure, frauds)
    curve, trend = np.unravel_index(likelihood.argmax(), likelihood.shape)
    dispersion = _dispersion(frauds, late[curve] * exposure[trend])

    def weighed(shapes: Floats) -> Floats:
        tempered = _log_likelihood(shapes, exposure, frauds) / dispersion
        return logsumexp(tempered - 2 * np.log1p(2 * _TRENDS**2), axis=1) - np.log(len(shapes))

    posterior = weighed(late)
    steady = weighed(np.ones((1, len(age))))[0]
    lull = logsumexp(weighed(np.vstack([left + (1 - left) * late for left in _LULLS])))
    if logsumexp(posterior) < np.logaddexp(steady + np.log(_STEADY_ODDS), lull + np.log(_LULL_ODDS)):
        return None

    weights, each = softmax(posterior), curves(np.arange(oldest + 1.0))
    share = weights @ each
    lower = np.quantile(each, 0.025, axis=0, weights=weights, method="inverted_cdf")
    length = int(np.searchsorted(lower, 0.999)) + 1
    per_day = frauds.sum() / dispersion / (weights @ late).sum()
    return Maturity(share[:length], lower[:length], oldest, float(per_day))


def _by_age(tx: Transactions, as_of: datetime) -> pl.DataFrame:
    """Volume and fraud by whole days of age, youngest first. A card's frauds of one day count as one."""
    happened = pl.col(TIME).to_physical() + (ticks(DAY) - 1 if tx.dates_only else 0)
    age, weight = (ticks(as_of) - happened) // ticks(DAY), pl.col(WEIGHT).fill_null(1.0)
    rows = tx.rows.filter(pl.col(LABEL).is_not_null()).select(CARD, LABEL, age=age, weight=weight)
    rows = rows.filter(pl.col("age") >= 0, pl.col("weight") > 0)
    volume = rows.group_by("age").agg(volume=pl.col("weight").sum()).collect(engine="streaming")
    frauds = rows.filter(pl.col(LABEL) == 1).collect(engine="streaming")
    together = incident_size(pl.col("age"))
    counted = frauds.select("age", frauds=pl.col("weight") / pl.col("weight").mean() / together)
    days = volume.join(counted.group_by("age").sum(), on="age", how="left").sort("age")
    newest = pl.col("age").filter(pl.col("frauds").is_not_null()).min()
    # Rounding drops the last bits, which depend on the order in which threads added the weights.
    sums = pl.col("volume", "frauds").fill_null(0.0).round_sig_figs(7)
    return days.filter(pl.col("age") <= newest + _LOOKBACK).with_columns(sums)


def _without_bursts(frauds: Floats, volume: Floats) -> Floats:
    """Cap each week's rate: one attack would otherwise pass for the usual rate, or drown the fall-off."""
    week = np.arange(len(frauds)) // 7
    rate = np.bincount(week, frauds) / np.bincount(week, volume)
    cap = 1.5 * np.quantile(rate[rate > 0], 0.75)
    return frauds * (cap / np.maximum(rate, cap))[week]


def _log_likelihood(shapes: Floats, exposure: Floats, frauds: Floats) -> Floats:
    """For each shape and trend, that of the frauds' ages given their number, so that the rate drops out."""
    where = (np.log(shapes) @ frauds)[:, None] + np.log(exposure) @ frauds
    return where - frauds.sum() * np.log(shapes @ exposure.T)


def _dispersion(frauds: Floats, shape: Floats) -> float:
    """How many times Poisson's variance the counts have, over the span of days at which that is worst."""
    expected, worst = shape * frauds.sum() / shape.sum(), 1.0
    for span in (1, 3, 7, 14, 28):
        block = np.arange(len(frauds)) // span
        seen, due = np.bincount(block, frauds), np.bincount(block, expected)
        # Blocks in which next to nothing is due say nothing about the variance.
        telling = due >= 1
        if (freedom := telling.sum() - 3) >= 3:
            worst = max(worst, float(((seen - due) ** 2 / due)[telling].sum() / freedom))
    return worst
