"""From the reports so far to the final figures.

A payment with probability p has been reported with chance p × F, where F is the share of fraud reported by
its age. Reports so far, over the sum of those, estimate by what factor p is out; and that factor carries
over to the fraud still to be reported. Alerted payments and the others each have their own. Intervals come
from draws of the curve, of the factors, and of what is still to come.
"""

import numpy as np
import polars as pl

from fraudfold.columns import Array
from fraudfold.results.monitoring import AgainstExpected
from fraudfold.results.schema import Interval
from fraudfold.serving.track_record import ReportCurve, Tally

DRAWS = 20_000
_CURVE_ERROR = 2.5  # in log odds, for one incident: a share of one half has a standard error of 2 there
_REFIT_ERROR = 0.1  # on a log scale, between the backtest's fits and the saved one
_TYPICAL_FRAUDS = 10  # what the model's own guess at fraud's amounts counts for, beside those reported
_STEPS = 21  # of the curve's error


def _interval(part: Array, whole: Array | int = 1) -> Interval:
    """Of a ratio: that of the means, and the middle 95% of the draws. None where it is mostly undefined."""
    part, whole = np.broadcast_arrays(part, whole)
    if (defined := whole > 0).mean() < 0.5:
        return Interval(None, None, None)
    low, high = np.quantile(part[defined] / whole[defined], [0.025, 0.975]).tolist()
    return Interval(float(np.clip(part.mean() / whole.mean(), low, high)), low, high)


class Rate:
    """Events against those `due`, which may be draws, beside the same in the backtest.

    Attributes:
        usual: The backtest's events over those due.
        least, most: Draws of the ratio of the two rates, whose quantiles are Poisson's exact bounds.
        level: What the backtest's rate per payment would have due, over what the probabilities have. It is
            far from 1 where the saved fit's are on another level than the tested fits'.
    """

    def __init__(self, now: Tally, due: Array | float, then: Tally, random: np.random.Generator) -> None:
        self.now, self.size = now, max(now.per_incident, then.per_incident)
        known = then.reports > 0 and then.due > 0
        self.usual = then.reports / then.due if known else 1.0
        self.level = now.exposure / then.exposure * then.due / now.due if known and now.due else 1.0
        error = random.normal(0, _REFIT_ERROR, DRAWS)
        before = random.gamma(then.incidents + 0.5, 1 / (then.incidents or 1), DRAWS) if known else 1.0
        expected = np.maximum(due * self.usual * before * np.exp(error), 1e-9) / self.size
        self.least, self.most = (
            random.gamma(now.reports / self.size + n, 1, DRAWS) / expected for n in (0, 1)
        )

    def against_expected(self) -> AgainstExpected:
        count, expected = round(self.now.reports), self.now.due * self.usual
        if not expected:
            return AgainstExpected(count, expected)
        bounds = float(np.quantile(self.least, 0.025)), float(np.quantile(self.most, 0.975))
        return AgainstExpected(count, expected, Interval(count / expected, *bounds))


class Stratum:
    """Payments with their ``probability``, ``reported_share`` (F), ``fraud`` so far, ``loss`` and ``card``.

    Attributes:
        frauds, value: Draws of their final count and loss.
    """

    def __init__(
        self, rows: pl.DataFrame, then: Tally, curve_error: Array, random: np.random.Generator
    ) -> None:
        p, share, fraud, loss = (
            rows[n].to_numpy() for n in ("probability", "reported_share", "fraud", "loss")
        )
        steps = np.linspace(curve_error.min(), curve_error.max() + 1e-9, _STEPS)
        odds = np.exp(steps)
        due = np.interp(
            curve_error, steps, [(p * share * each / (1 + share * (each - 1))).sum() for each in odds]
        )
        # Where the curve expects nothing yet, a report is a fraud for certain but no evidence of a rate.
        timely = rows.filter("fraud", pl.col("reported_share") > 0)
        self.rate = rate = Rate(
            Tally.of(timely.with_columns(weight=1.0), (p * share).sum(), share.sum()), due, then, random
        )

        factor = random.gamma(1 + timely.height / rate.size, 1 / (1 / rate.usual + due / rate.size))
        lump = max(rate.size - 1, 1e-6)
        coming = random.poisson(random.gamma(factor * np.maximum(p.sum() - due, 0) / lump, lump))
        coming = np.clip(coming - (fraud.sum() - timely.height), 0, (~fraud).sum())
        self.rows, self.frauds = rows.height, fraud.sum() + coming
        self.value = loss[fraud].sum() + self._value(
            coming, loss, fraud + _TYPICAL_FRAUDS * p / (p.sum() or 1), random
        )

    def _value(self, coming: Array, loss: Array, weight: Array, random: np.random.Generator) -> Array:
        """The sum of so many frauds' losses, whose mean is itself an estimate."""
        if not (weight * loss).sum():
            return 0 * coming
        mean = np.average(loss, weights=weight)
        spread = np.average((loss - mean) ** 2, weights=weight) / mean**2 + 1e-9
        relative = spread * (1 / np.maximum(coming, 1) + 1 / weight.sum())
        return coming * mean * random.gamma(1 / relative, relative)


def curve_errors(curve: ReportCurve | None, random: np.random.Generator) -> Array:
    """Draws of how far the curve is out, in log odds."""
    return random.normal(0, _CURVE_ERROR / np.sqrt(curve.incidents) if curve else 0, DRAWS)


def estimates(alerted: Stratum, other: Stratum, spent: float | None, *, money: bool) -> dict[str, Interval]:
    """The period's final figures."""
    frauds, lost = alerted.frauds + other.frauds, alerted.value + other.value
    found = {
        "precision": _interval(alerted.frauds, alerted.rows),
        "recall": _interval(alerted.frauds, frauds),
        "fraud_rate": _interval(frauds, alerted.rows + other.rows),
        "frauds": _interval(frauds),
    }
    if not money:
        return found
    found |= {
        "value_recall": _interval(alerted.value, lost),
        "lost": _interval(lost),
        "caught": _interval(alerted.value),
    }
    return found if spent is None else found | {"saved": _interval(alerted.value - spent)}
