"""Threshold policies: read one, and find the threshold it asks for."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fraudfold.errors import InputError, suggest
from fraudfold.metrics.confusion import DAYS_IN, ConfusionMetrics, MetricParams
from fraudfold.metrics.counting import SortedScores
from fraudfold.metrics.inputs import Column, Flags, Floats, Rows, finite
from fraudfold.metrics.registry import LOWER_IS_BETTER, METRICS
from fraudfold.metrics.thresholds import OperatingPoint, alert_metrics

# Sums of weights differ in their last digits with the order of adding. That must decide no tie or bound.
_NOISE = 1e-11

# kind: the metric it optimises, the metric it bounds, an example
_KINDS = {
    "f1": ("f1", None, "f1"),
    "fbeta": ("fbeta", None, "fbeta:2"),
    "precision": ("recall", "precision", "precision:0.8"),
    "recall": ("precision", "recall", "recall:0.8"),
    "fpr": ("recall", "fpr", "fpr:0.01"),
    "alerts": ("recall", "alerts_per_day", "alerts:100"),
    "savings": ("savings", None, "savings"),
}
POLICIES = tuple(_KINDS)
"""The kinds of policy: what may stand before the colon."""


@dataclass(frozen=True)
class Policy:
    """A rule for choosing a threshold: the highest `metric`, with the metric `bounded` within `bound`."""

    text: str
    metric: str
    bounded: str | None = None
    bound: float | None = None
    beta: float = 1.0

    @property
    def needs_amount(self) -> bool:
        """Whether it needs amounts, and with them the cost of an alert."""
        return self.metric == "savings"

    @property
    def needs_days(self) -> bool:
        """Whether it needs the number of days that the rows span."""
        return self.bounded in ("alerts_per_day", "reviews_per_day")

    @property
    def limits_reviews(self) -> bool:
        """Whether it holds reviews down by their cost or by a daily budget, and not by a rate of errors."""
        return self.needs_amount or self.needs_days

    def with_declines(self) -> "Policy":
        """Nobody has to look at a decline, so a budget is then one of reviews."""
        return replace(self, bounded="reviews_per_day") if self.needs_days else self

    def missed_by(self, realised: float) -> bool:
        """Whether the bounded metric fell 10% below a lower bound, or 25% above an upper one."""
        if self.bound is None:
            return False
        if self.bounded in LOWER_IS_BETTER:
            return realised > 1.25 * self.bound
        return realised < 0.9 * self.bound

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, kw_only=True)
class ChosenPoint(OperatingPoint):
    """The point a policy chose. `reached` is False if the policy could not be met and this is the nearest."""

    reached: bool


def names_policy(text: str) -> bool:
    """Whether it is meant as a policy. `recall` without a bound is the metric."""
    kind, colon, _ = text.partition(":")
    return kind in _KINDS and (bool(colon) or _KINDS[kind][2] == kind)


def parse_policy(text: str | Policy) -> Policy:
    """Read `f1`, `fbeta:2`, `precision:0.8`, `recall:0.8`, `fpr:0.01`, `alerts:100` or `savings`.

    A budget of alerts is for a day, unless it ends in `/week` or `/month`.

    >>> parse_policy("fpr:1%")
    Policy(text='fpr:0.01', metric='recall', bounded='fpr', bound=0.01, beta=1.0)
    """
    if isinstance(text, Policy):
        return text
    kind, colon, argument = (part.strip() for part in str(text).lower().partition(":"))
    if kind not in _KINDS:
        examples = [example for *_, example in _KINDS.values()]
        raise InputError(f"There is no policy {text!r}. {suggest(str(text), examples)}")
    metric, bounded, example = _KINDS[kind]
    if example == kind:
        if colon:
            raise InputError(f"The policy {kind} takes no number, so write {kind}, not {text}.")
        return Policy(kind, metric)
    is_share = bounded is not None and METRICS[bounded].is_share
    period = "day"
    if kind == "alerts" and "/" in argument:
        argument, period = (part.strip() for part in argument.split("/", 1))
        if period not in DAYS_IN:
            raise InputError(f"The policy {text!r} takes /day, /week or /month, as in alerts:400/month.")
    try:
        value = float(argument[:-1] + "e-2" if is_share and argument.endswith("%") else argument)
    except ValueError:
        value = math.nan
    if not (0 <= value <= 1 if is_share else 0 < value < math.inf):
        needed = "from 0 to 1" if is_share else "above 0"
        raise InputError(f"The policy {text!r} needs a plain number {needed}, as in {example}.")
    text = f"{kind}:{value:.15g}/{period}".removesuffix("/day")
    return (
        Policy(text, metric, bounded, value / DAYS_IN[period])
        if bounded
        else Policy(text, metric, beta=value)
    )


def best_threshold(
    y: Column,
    score: Column,
    *,
    policy: str | Policy = "f1",
    weight: Column = None,
    amount: Column = None,
    card: Column = None,
    time: Column = None,
    days: float | None = None,
    alert_cost: float | None = None,
    beta: float = 1.0,
    unknown: Column = None,
    in_money: bool = False,
) -> ChosenPoint:
    """The threshold that `policy` asks for, with the metrics of `at_threshold` there.

    Every distinct score is a candidate, and the highest wins a tie. Under `savings` the threshold is infinite
    if alerting on nothing costs least. If no threshold keeps the bound, or there is no fraud to choose by,
    `reached` is False and the nearest point is taken. An `fbeta` policy overrides `beta`.

    With `in_money` the scores are expected losses, and two policies need no labels. `savings` alerts where
    they exceed the cost of an alert, and a budget takes as many of those as it allows.

    >>> point = best_threshold([1, 1, 0, 1, 0], [0.9, 0.8, 0.8, 0.6, 0.5], policy="precision:0.7")
    >>> point.threshold, point.precision, point.recall
    (0.6, 0.75, 1.0)
    """
    policy = parse_policy(policy)
    rows = Rows.check(y, weight, amount, unknown)
    params = MetricParams.check(rows, days, alert_cost, policy.beta if policy.metric == "fbeta" else beta)
    if policy.needs_amount and amount is None:
        raise InputError(f"The policy {policy} needs amounts. Give --amount.")
    if policy.needs_amount and rows.amount is not None and len(rows) and np.isnan(rows.amount).all():
        raise InputError(f"The policy {policy} needs amounts, but all {len(rows):,} are blank.")
    if policy.needs_amount and alert_cost is None:
        raise InputError(f"The policy {policy} needs the cost of an alert. Give --alert-cost.")
    if policy.needs_days and days is None:
        raise InputError(f"The policy {policy} needs to know how many days the rows span. Give days=.")
    scores = finite(score, "score")
    choose = _worth_a_review if in_money and policy.limits_reviews else _choose
    threshold, reached = choose(SortedScores(rows, scores), policy, params)
    metrics = alert_metrics(rows, scores >= threshold, params, card, time)
    return ChosenPoint(threshold=threshold, reached=reached, **metrics)


def _worth_a_review(ranked: SortedScores, policy: Policy, params: MetricParams) -> tuple[float, bool]:
    # Even a free review gains nothing where nothing is at stake.
    least = params.alert_cost or float(np.finfo(float).tiny)
    if policy.bound is None:
        return least, True
    candidates = np.append(ranked.every()[0], least)
    candidates = candidates[candidates >= least]
    within = _at_least(-ConfusionMetrics(ranked.at(candidates), params)["alerts_per_day"], -policy.bound)
    return float(candidates[max(int(within.sum()) - 1, 0)]), bool(within[0])


def _choose(ranked: SortedScores, policy: Policy, params: MetricParams) -> tuple[float, bool]:
    # Lowering a threshold past genuine rows alone helps no policy, so only the frauds' scores can win,
    # or the top score when none of them will do.
    abstain = [np.inf] if policy.needs_amount or not len(ranked.scores) else []
    candidates = np.concatenate([abstain, ranked.scores[-1:], ranked.steps()])
    if not len(ranked.fraud_scores):
        return float(candidates[0]), False
    metrics = ConfusionMetrics(ranked.at(candidates), params)
    allowed, reached = np.ones(len(candidates), dtype=bool), True
    if policy.bounded is not None and policy.bound is not None:
        sign = -1 if policy.bounded in LOWER_IS_BETTER else 1
        # Only the false-positive rate can be undefined here, with no genuine row to alert on.
        held = sign * np.nan_to_num(metrics[policy.bounded])
        allowed = _at_least(held, sign * policy.bound)
        if not (reached := bool(allowed.any())):
            allowed = _at_least(held, held.max())
    # Cost ranks as savings do, and is defined even when alerts are free.
    objective = -metrics["cost"] if policy.needs_amount else metrics[policy.metric]
    best = allowed & _at_least(objective, objective[allowed].max())
    return float(candidates[best.argmax()]), reached


def _at_least(values: Floats, floor: float) -> Flags:
    return values >= floor - _NOISE * abs(floor)
