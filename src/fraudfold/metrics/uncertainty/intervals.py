"""From a figure's value in each draw to a 95% interval, and from two figures to a verdict."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fraudfold.errors import InputError, suggest
from fraudfold.metrics.checks import Floats
from fraudfold.metrics.registry import LOWER_IS_BETTER, Metric, lookup

_NOISE = 1e-12
_NONE_SEEN = -math.log(0.025)  # the Poisson mean that gives a count of zero one time in forty
_UNSEEN = 1 / 3  # of a cluster; set by simulation


@dataclass(frozen=True)
class Sample:
    """One figure of one score.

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
    """The first score's figure minus the second's, its 95% interval, and how the first fares."""

    difference: float
    low: float
    high: float
    verdict: Literal["better", "worse", "too close to call"]


class Draws:
    """The figures of several scores on the same resampled rows. `bootstrap` makes one."""

    def __init__(self, samples: Mapping[str, Mapping[str, Sample]], clusters: float, incidents: int) -> None:
        self._samples, self._incidents = samples, incidents
        self.clusters = clusters
        """The effective number of independent clusters of fraud. Below about 10, intervals are rough."""

    def metrics(self, name: str = "score") -> list[str]:
        """The figures that were drawn for a score."""
        if name not in self._samples:
            raise InputError(f"There is no score named {name!r}. {suggest(name, self._samples)}")
        return list(self._samples[name])

    def estimate(self, name: str, metric: str) -> float:
        """The figure on the rows as they are."""
        return self._sample(name, metric).estimate

    def expected(self, name: str, metric: str) -> float:
        """The figure allowing for unreported fraud, and for how few frauds or sampled rows flatter it."""
        return self._sample(name, metric).expected

    def interval(self, name: str, metric: str, *, error: float = 0.0) -> tuple[float, float]:
        """The 95% interval around `expected`, stretched to hold `estimate`. NaN if that is undefined.

        `error` is a further standard error, from causes that the draws do not show.
        """
        sample = self._sample(name, metric)
        low, high = _interval(sample, lookup(metric), error)
        if math.isnan(low + sample.estimate):
            return math.nan, math.nan
        return min(low, sample.estimate), max(high, sample.estimate, _NONE_SEEN * sample.unit or high)

    def compare(self, a: str, b: str, metric: str) -> Comparison:
        """Whether score `a` is better than score `b`, judged on the same draws. Lower cost is better."""
        first, second = self._sample(a, metric), self._sample(b, metric)
        difference = first.estimate - second.estimate
        # A bootstrap variance is too small by (n - 1) / n. Wilson's interval is wide enough to absorb that.
        reach = _reach(first.clusters) * math.sqrt(1 + 1 / _freedom(first.clusters))
        spread, skewed = _spread(first.drawn - second.drawn), metric == "average_precision"
        # Draws cannot disagree over one incident, or a few alike. A sign test would need six to agree.
        too_few = first.clusters < (2 if spread > _NOISE else 6) or (skewed and self._incidents < 6)
        margin = math.nan if too_few else reach * spread
        low, high = difference - margin, difference + margin
        if skewed and not math.isnan(margin):
            low, high = _by_ratio(first, second, reach)
        if widest := {"share": 1.0, "correlation": 2.0}.get(lookup(metric).kind):
            low, high = np.clip([low, high], -widest, widest).tolist()
        if not (low > _NOISE or high < -_NOISE):
            return Comparison(difference, low, high, "too close to call")
        ahead = (difference > 0) != (metric in LOWER_IS_BETTER)
        return Comparison(difference, low, high, "better" if ahead else "worse")

    def _sample(self, name: str, metric: str) -> Sample:
        if metric not in (drawn := self.metrics(name)):
            hint = suggest(metric, drawn) if drawn else "It has none."
            raise InputError(f"The metric {metric!r} was not drawn for {name!r}. {hint}")
        return self._samples[name][metric]


def _interval(sample: Sample, metric: Metric, error: float) -> tuple[float, float]:
    value = sample.expected
    spread, reach = math.hypot(_spread(sample.drawn), error), _reach(sample.clusters)
    if math.isnan(value + spread + reach):
        return math.nan, math.nan
    if metric.is_total:
        return _positive(value, reach * spread)
    if metric.kind == "gain":
        low, high = _positive(1 - value, reach * spread)
        return 1 - high, 1 - low
    if metric.kind == "correlation":
        return max(value - reach * spread, -1.0), min(value + reach * spread, 1.0)
    variance = value * (1 - value)
    per_trial = spread**2 / variance if variance > _NOISE else 1 / sample.trials
    low, high = _wilson(value, reach**2 * per_trial)
    if metric.name == "roc_auc" and low > 0.5:
        # A high ROC AUC is set by a few badly missed incidents. A period that happens to have none looks
        # both better and surer than it is, so room is left for part of one more, ranked at chance.
        low -= (low - 0.5) * _UNSEEN / (sample.clusters + 1)
    return low, high


def _by_ratio(first: Sample, second: Sample, reach: float) -> tuple[float, float]:
    """The interval of a difference between figures that a few frauds can multiply, but not make negative.

    It is Hesterberg's expanded percentile interval of their ratio, with the smaller figure held as it is.
    """
    from scipy.special import ndtr

    ours, theirs = (each.drawn * each.expected / np.nanmean(each.drawn) for each in (first, second))
    logs = np.nanquantile(np.log(ours / theirs), ndtr([-reach, reach]))
    low, high = np.sign(logs) * np.expm1(np.abs(logs)) * min(first.estimate, second.estimate)
    difference = first.estimate - second.estimate
    return min(low, difference), max(high, difference)


def _spread(errors: Floats) -> float:
    defined = errors[~np.isnan(errors)]
    return float(defined.std(ddof=1)) if len(defined) > 1 else math.nan


def _freedom(clusters: float) -> float:
    return max(clusters - 1, 1.0)


def _reach(clusters: float) -> float:
    """How many standard errors make 95%: more with few clusters, when the error is itself uncertain."""
    from scipy.special import stdtrit

    return float(stdtrit(_freedom(clusters), 0.975))


def _wilson(share: float, slack: float) -> tuple[float, float]:
    """Wilson's interval, where `slack` is the squared reach over the effective number of trials."""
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
