"""From a metric's value in each draw to a 95% interval, and from two metrics to a verdict."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fraudfold.errors import InputError, suggest
from fraudfold.metrics.inputs import Floats
from fraudfold.metrics.registry import LOWER_IS_BETTER, Metric, lookup

_NOISE = 1e-12
_NONE_SEEN = -math.log(0.025)  # the Poisson mean that gives a count of zero one time in forty
_UNSEEN = 1 / 3  # of a cluster; set by simulation


@dataclass(frozen=True)
class Replicates:
    """One metric of one score, in every replicate of the rows.

    Attributes:
        estimate: On the rows as they are.
        expected: Once the estimate's known biases are allowed for.
        drawn: In each draw.
        clusters: The effective number of clusters of fraud behind it.
        trials: The evidence behind a share of exactly 0 or 1, which no draw can move.
        unit: What one more row would add to a count of zero.
    """

    estimate: float
    expected: float
    drawn: Floats
    clusters: float
    trials: float
    unit: float = 0.0


@dataclass(frozen=True)
class Comparison:
    """The first score's metric minus the second's, its 95% interval, and how the first fares."""

    difference: float
    low: float
    high: float
    verdict: Literal["better", "worse", "too close to call"]


class Draws:
    """The metrics of several scores on the same resampled rows. `bootstrap` makes one."""

    def __init__(self, by_score: dict[str, dict[str, Replicates]], clusters: float, incidents: int) -> None:
        self._by_score, self._incidents = by_score, incidents
        self.clusters = clusters
        """The effective number of independent clusters of fraud. Below about 10, intervals are rough."""

    def metrics(self, name: str = "score") -> list[str]:
        """The metrics that were drawn for a score."""
        if name not in self._by_score:
            raise InputError(f"There is no score named {name!r}. {suggest(name, self._by_score)}")
        return list(self._by_score[name])

    def estimate(self, name: str, metric: str) -> float:
        """Its value on the rows as they are."""
        return self._replicates(name, metric).estimate

    def expected(self, name: str, metric: str) -> float:
        """Its value allowing for unreported fraud, and for how few frauds or sampled rows flatter it."""
        return self._replicates(name, metric).expected

    def interval(self, name: str, metric: str, *, error: float = 0.0) -> tuple[float, float]:
        """The 95% interval around `expected`, stretched to hold `estimate`. NaN if that is undefined.

        `error` is a further standard error, from causes that the draws do not show.
        """
        found = self._replicates(name, metric)
        spent = self.expected(name, "spent_per_month") if lookup(metric).kind == "net" else 0.0
        low, high = _interval(found, lookup(metric), error, spent)
        if math.isnan(low + found.estimate):
            return math.nan, math.nan
        return min(low, found.estimate), max(high, found.estimate, _NONE_SEEN * found.unit or high)

    def compare(self, a: str, b: str, metric: str) -> Comparison:
        """Whether score `a` is better than score `b`, judged on the same draws. Lower cost is better."""
        first, second = self._replicates(a, metric), self._replicates(b, metric)
        difference = first.estimate - second.estimate
        # A bootstrap variance is too small by (n - 1) / n. Wilson's interval is wide enough to absorb that.
        critical = _critical_value(first.clusters) * math.sqrt(1 + 1 / _freedom(first.clusters))
        spread, skewed = _spread(first.drawn - second.drawn), metric == "average_precision"
        # Draws cannot disagree over one incident, or a few alike. A sign test would need six to agree.
        too_few = first.clusters < (2 if spread > _NOISE else 6) or (skewed and self._incidents < 6)
        margin = math.nan if too_few else critical * spread
        low, high = difference - margin, difference + margin
        if skewed and not math.isnan(margin):
            low, high = _by_ratio(first, second, critical)
        if widest := {"share": 1.0, "correlation": 2.0}.get(lookup(metric).kind):
            low, high = np.clip([low, high], -widest, widest).tolist()
        if not (low > _NOISE or high < -_NOISE):
            return Comparison(difference, low, high, "too close to call")
        ahead = (difference > 0) != (metric in LOWER_IS_BETTER)
        return Comparison(difference, low, high, "better" if ahead else "worse")

    def _replicates(self, name: str, metric: str) -> Replicates:
        if metric not in (drawn := self.metrics(name)):
            hint = suggest(metric, drawn) if drawn else "It has none."
            raise InputError(f"The metric {metric!r} was not drawn for {name!r}. {hint}")
        return self._by_score[name][metric]


def _interval(found: Replicates, metric: Metric, error: float, spent: float) -> tuple[float, float]:
    value = found.expected
    spread, critical = math.hypot(_spread(found.drawn), error), _critical_value(found.clusters)
    if math.isnan(value + spread + critical):
        return math.nan, math.nan
    if metric.kind in ("cell", "count", "money", "net"):
        # Net money is as skewed as all the money that moves, caught or spent.
        low, high = _positive(value + 2 * spent, critical * spread)
        return low - 2 * spent, high - 2 * spent
    if metric.kind == "gain":
        low, high = _positive(1 - value, critical * spread)
        return 1 - high, 1 - low
    if metric.kind == "correlation":
        return max(value - critical * spread, -1.0), min(value + critical * spread, 1.0)
    variance = value * (1 - value)
    per_trial = spread**2 / variance if variance > _NOISE else 1 / found.trials
    low, high = _wilson(value, critical**2 * per_trial)
    if metric.name == "roc_auc" and low > 0.5:
        # A high ROC AUC is set by a few badly missed incidents. A period that happens to have none looks
        # both better and surer than it is, so room is left for part of one more, ranked at chance.
        low -= (low - 0.5) * _UNSEEN / (found.clusters + 1)
    return low, high


def _by_ratio(first: Replicates, second: Replicates, critical: float) -> tuple[float, float]:
    """The interval of a difference between values that a few frauds can multiply, but not make negative.

    It is Hesterberg's expanded percentile interval of their ratio, with the smaller value held as it is.
    """
    from scipy.special import ndtr

    ours, theirs = (each.drawn * each.expected / np.nanmean(each.drawn) for each in (first, second))
    logs = np.nanquantile(np.log(ours / theirs), ndtr([-critical, critical]))
    low, high = np.sign(logs) * np.expm1(np.abs(logs)) * min(first.estimate, second.estimate)
    difference = first.estimate - second.estimate
    return min(low, difference), max(high, difference)


def _spread(errors: Floats) -> float:
    defined = errors[~np.isnan(errors)]
    return float(defined.std(ddof=1)) if len(defined) > 1 else math.nan


def _freedom(clusters: float) -> float:
    return max(clusters - 1, 1.0)


def _critical_value(clusters: float) -> float:
    """How many standard errors make 95%: more with few clusters, when the error is itself uncertain."""
    from scipy.special import stdtrit

    return float(stdtrit(_freedom(clusters), 0.975))


def _wilson(share: float, slack: float) -> tuple[float, float]:
    """Wilson's interval, where `slack` is the squared critical value over the effective number of trials."""
    share = min(max(share, 0.0), 1.0)
    centre = (share + slack / 2) / (1 + slack)
    margin = math.sqrt(slack * share * (1 - share) + slack**2 / 4) / (1 + slack)
    return min(max(centre - margin, 0.0), share), max(min(centre + margin, 1.0), share)


def _positive(total: float, margin: float) -> tuple[float, float]:
    """An interval that is even on a log scale, as suits a total with a long upper tail."""
    if total <= 0:
        return 0.0, margin
    # Past a margin as large as the total, the exponential would outgrow any data, so it goes on straight.
    factor = math.exp(min(margin / total, 1.0)) * max(margin / total, 1.0)
    return total / factor, total * factor
