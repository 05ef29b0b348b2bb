"""Intervals for the selected candidate's test metrics, and its verdict against each rival and baseline."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, TypedDict

import polars as pl

from fraudfold.columns import CARD, LABEL, ROW, TIME, Array
from fraudfold.data.transactions import Roles
from fraudfold.evaluation.criteria import Criteria
from fraudfold.evaluation.deployment_error import deployment_errors
from fraudfold.evaluation.measure import Evaluated
from fraudfold.evaluation.stages import FOLD, StageData, Stages
from fraudfold.metrics import Draws, bootstrap, roc_auc
from fraudfold.metrics.decisions import Priority
from fraudfold.metrics.registry import lookup
from fraudfold.results.policy_words import aim
from fraudfold.results.schema import Ablation, Interval, Number, RivalComparison, Verdict

DRAWS = 1000
DEFAULT_METRIC = "average_precision"
_MOST_CLUSTER_KEYS = 3


class Uncertainty(TypedDict):
    """These parts of a `RunResult`."""

    intervals: dict[str, Interval]
    comparisons: list[RivalComparison]
    ablations: list[Ablation]
    fraud_clusters: float
    expected: dict[str, Number]
    unreported: float | None


def uncertainty(stages: Stages, selected: Evaluated, evaluated: list[Evaluated], roles: Roles) -> Uncertainty:
    """`evaluated` has the selected candidate too."""
    test = stages["test"]
    if not test.label.any():
        return Uncertainty(
            intervals={}, comparisons=[], ablations=[], fraud_clusters=0, expected={}, unreported=None
        )
    everyone = {f"{each.predictions.kind}: {each.name}": each for each in evaluated}
    ours = next(key for key, each in everyone.items() if each is selected)
    metric = _fair_metric(test.criteria)
    rivals = {key: each for key, each in everyone.items() if key != ours}
    at_threshold = "threshold" in lookup(metric).needs
    # Metrics at thresholds compare only where both keep the same bound.
    keeps = {key: not at_threshold or _keeps_bound(m, test.criteria) for key, m in everyone.items()}
    wanted = list(dict.fromkeys([metric, metric if all(keeps.values()) else DEFAULT_METRIC]))

    def draw(stage: StageData, keys: Sequence[str], full: Sequence[str] = ()) -> Draws:
        scores = {key: everyone[key].scores["test"] for key in keys}
        thresholds = {key: test.per_row(everyone[key].thresholds["test"]) for key in keys}
        priorities = {key: everyone[key].priorities["test"] for key in keys}
        return resample(stage, scores, priorities, roles, metrics=wanted, thresholds=thresholds, full=full)

    draws = draw(test, list(everyone), full=[ours])
    declining = [key for key, rival in rivals.items() if _declined(test, selected, rival)]
    extremes = cache(lambda label: draw(assuming(test, label), [ours, *declining]))

    def compare(first: str, second: str) -> RivalComparison:
        one, rival = everyone[first], everyone[second]
        by = metric if keeps[first] and keeps[second] else DEFAULT_METRIC
        found = draws.compare(first, second, by)
        verdict: Verdict = found.verdict
        reason = None
        if second in declining:
            verdict, either = whatever_the_labels(verdict, extremes, first, second, by)
            hidden = "Some of the highest scored payments have no known outcome, as when they were declined."
            reason = either and f"{hidden} If all were fraud, {one.name} is {either}."
        if keeps[first] != keeps[second] and verdict == ("worse" if keeps[first] else "better"):
            verdict, breaker = "cannot tell", rival if keeps[first] else one
            reason = f"{breaker.name} ranks better, but missed the aim of {aim(test.criteria.policy)}."
        about = verdict, rival.name, rival.predictions.kind, by, reason
        return RivalComparison(found.difference, found.low, found.high, *about)

    comparisons, ablations = [compare(ours, key) for key in rivals], []
    for first, second, without in _with_and_without(everyone):
        found = compare(first, second)
        names = without, everyone[first].name, found.name, found.metric, found.reason
        ablations.append(Ablation(found.difference, found.low, found.high, found.verdict, *names))

    # Totals over repeats mean nothing, and without alerts nothing at the threshold is uncertain.
    certain = () if math.isfinite(selected.tuned.threshold) else selected.points["test"].as_dict()
    skipped = {*certain, *(() if test.share is None else ("cost",))}
    errors = deployment_errors(stages, selected)
    uncertain = [each for each in draws.metrics(ours) if each not in skipped]
    intervals = {each: interval(draws, ours, each, errors.get(each, 0.0)) for each in uncertain}
    return Uncertainty(
        intervals=intervals,
        comparisons=comparisons,
        ablations=ablations,
        fraud_clusters=draws.clusters,
        expected={each: draws.expected(ours, each) for each in intervals},
        unreported=test.unreported[0],
    )


def _with_and_without(everyone: dict[str, Evaluated]) -> Iterator[tuple[str, str, str]]:
    """Each candidate that goes without features, after its twin that has them, and the features."""
    settings = {
        key: (each.predictions.model, each.predictions.params | {"without": None})
        for key, each in everyone.items()
    }
    for key, each in everyone.items():
        if without := each.predictions.params.get("without"):
            for twin, other in everyone.items():
                if settings[twin] == settings[key] and not other.predictions.params.get("without"):
                    yield twin, key, without


def _fair_metric(criteria: Criteria) -> str:
    """The selection metric, unless alerting on everything or on next to nothing would win by it.

    Decisions in money are judged in money, unless another ranking metric than the usual one was asked for.
    """
    metric, policy = criteria.metric, criteria.policy
    usual = DEFAULT_METRIC
    if criteria.by_loss and policy.limits_reviews:
        usual = "value_recall" if criteria.alert_cost is None else "savings"
    if criteria.select_policy is None:
        return metric if "@" in metric or metric == "roc_auc" else usual
    fair = metric in ("f1", "savings", "saved_per_month") or (
        policy.bounded and metric.removeprefix("value_") == policy.metric
    )
    return metric if fair and criteria.select_policy == policy else usual


def _keeps_bound(evaluated: Evaluated, criteria: Criteria) -> bool:
    policy = criteria.policy
    if policy.bounded is None:
        return True
    return evaluated.within_bound and not policy.missed_by(getattr(evaluated.points["test"], policy.bounded))


def _declined(test: StageData, selected: Evaluated, rival: Evaluated) -> bool:
    """Whether the rival is a user's score, and it or ours is beyond chance higher where labels are unknown.

    Such a score has hidden its own best catches, so the labelled rows alone are unfair to it.
    """
    if test.unknown is None or not rival.predictions.from_user:
        return False
    # Three standard errors of the Mann-Whitney statistic.
    chance = 0.5 + 3 * math.sqrt(len(test.unknown) / (12 * test.unknown.sum() * (~test.unknown).sum()))
    given = [each.predictions for each in (selected, rival) if each.predictions.from_user]
    return any(roc_auc(test.unknown, each.scores["test"]) > chance for each in given)


def whatever_the_labels(
    verdict: Verdict, assumed: Callable[[int], Draws], first: str, second: str, metric: str
) -> tuple[Verdict, str | None]:
    """The verdict if it stands with every unknown label `assumed` to be 0, and 1. Else also those two."""
    genuine, fraud = (assumed(label).compare(first, second, metric).verdict for label in (0, 1))
    if verdict == genuine == fraud:
        return verdict, None
    return "cannot tell", f"{fraud}; if none were, {genuine}"


def assuming(test: StageData, label: int) -> StageData:
    return replace(test, rows=test.rows.with_columns(pl.col(LABEL).fill_null(label)))


def cluster_keys(roles: Roles) -> list[str]:
    """The entities by which fraud may gather, beside the card."""
    return list(roles.entities[:_MOST_CLUSTER_KEYS])


def resample(
    stage: StageData,
    scores: dict[str, Array],
    priorities: dict[str, Priority],
    roles: Roles,
    *,
    metrics: Sequence[str],
    thresholds: dict[str, Any] | None = None,
    alerts: dict[str, pl.Series] | None = None,
    full: Sequence[str] = (),
) -> Draws:
    """Paired draws of the stage's clusters of fraud."""
    rows, criteria = stage.rows, stage.criteria
    keys = [rows[key] for key in ([CARD] if roles.card else []) + cluster_keys(roles)]
    # Repeats of a row are one piece of evidence, so they must be drawn together.
    clusters = keys or ([] if stage.share is None else [rows[ROW]])
    # Rows keep their whole weight, as each fold's metrics need. Over all repeats' days, rates are the same.
    params: dict[str, Any] = stage.params(slice(None)) | {"days": stage.days and sum(stage.days)}
    if stage.in_time:
        params |= {"day": rows[TIME], "day_share": stage.day_share, "ks": criteria.ks}
    return bootstrap(
        stage.label,
        scores,
        fold=rows[FOLD],
        clusters=clusters,
        card=rows[CARD] if roles.card else None,
        thresholds=thresholds,
        queues={name: each.value for name, each in priorities.items() if each.in_money},
        declines={name: each.decline for name, each in priorities.items() if each.decline is not None},
        alerts=alerts,
        beta=criteria.policy.beta,
        unreported=stage.unreported,
        metrics=metrics,
        full=full,
        draws=DRAWS,
        seed=criteria.seed,
        **params,
    )


def interval(draws: Draws, name: str, metric: str, error: float = 0.0) -> Interval:
    """A metric's value with its 95% interval."""
    return Interval(draws.estimate(name, metric), *draws.interval(name, metric, error=error))
