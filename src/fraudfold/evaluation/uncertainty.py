"""Intervals for the selected candidate's test figures, and its verdict against each rival and baseline."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import polars as pl

from fraudfold.columns import CARD, LABEL, ROW, TIME, Array
from fraudfold.data.transactions import Roles
from fraudfold.evaluation.criteria import Criteria
from fraudfold.evaluation.deployment_error import further_errors
from fraudfold.evaluation.selection import CandidateResult, Stages
from fraudfold.evaluation.stages import FOLD, StageData
from fraudfold.metrics import Draws, bootstrap, roc_auc

DRAWS = 1000
CANNOT_TELL = "cannot tell"
RANKING = "average_precision"
_MOST_CLUSTER_KEYS = 3


def uncertainty(
    stages: Stages, selected: CandidateResult, groups: dict[str, list[CandidateResult]], roles: Roles
) -> dict[str, Any]:
    """The ``intervals`` and ``comparisons`` of results.json. `groups` has the contenders of each kind."""
    test = stages["test"]
    if not test.label.any():
        return {"intervals": {}, "comparisons": [], "fraud_clusters": 0}
    everyone = {f"{kind}: {m.contender.name}": m for kind, group in groups.items() for m in group if m.tuned}
    ours = next(key for key, each in everyone.items() if each is selected)
    metric = _fair_metric(test.criteria)
    rivals = {key: each for key, each in everyone.items() if key != ours}
    at_threshold = metric != RANKING and test.criteria.select_policy is not None
    # Figures at thresholds compare only where both keep the same bound.
    keeps = {key: not at_threshold or _keeps_bound(m, test.criteria) for key, m in everyone.items()}
    metrics = {key: metric if keeps[ours] and keeps[key] else RANKING for key in rivals}

    def draw(stage: StageData, keys: Sequence[str], full: Sequence[str] = ()) -> Draws:
        scores = {key: everyone[key].contender.scores["test"] for key in keys}
        thresholds = {key: test.per_row(everyone[key].thresholds["test"]) for key in keys}
        wanted = list(dict.fromkeys([metric, *metrics.values()]))
        return resample(stage, scores, roles, metrics=wanted, thresholds=thresholds, full=full)

    draws = draw(test, list(everyone), full=[ours])
    declining = [key for key, rival in rivals.items() if _declined(test, selected, rival)]
    extremes = cache(lambda label: draw(_assuming(test, label), [ours, *declining]))
    comparisons = []
    for key, rival in rivals.items():
        found = draws.compare(ours, key, metrics[key])
        verdict, reason = str(found.verdict), None
        if key in declining:
            genuine, fraud = (extremes(label).compare(ours, key, metrics[key]).verdict for label in (0, 1))
            if not verdict == genuine == fraud:
                verdict = CANNOT_TELL
                reason = (
                    "Payments with no label are among the highest scored, as when a score has declined them. "
                    f"If all were fraud, {selected.contender.name} is {fraud}; if none were, {genuine}."
                )
        if keeps[ours] != keeps[key] and verdict == ("worse" if keeps[ours] else "better"):
            verdict, breaker = CANNOT_TELL, rival if keeps[ours] else selected
            reason = f"{breaker.contender.name} ranks better, but did not keep to {test.criteria.policy}."
        about = {"name": rival.contender.name, "kind": key.partition(":")[0], "metric": metrics[key]}
        comparisons.append(about | vars(found) | {"verdict": verdict, "reason": reason})

    # Totals over repeats mean nothing, and without alerts nothing at the threshold is uncertain.
    assert selected.tuned
    certain = () if math.isfinite(selected.tuned.threshold) else selected.figures["threshold"]["test"]
    skipped = {*certain, *(() if test.share is None else ("cost",))}
    errors = further_errors(stages, selected)
    intervals = {
        each: interval(draws, ours, each, errors.get(each, 0.0))
        for each in draws.metrics(ours)
        if each not in skipped
    }
    expected = {each: draws.expected(ours, each) for each in intervals}
    evidence = {"expected": expected, "fraud_clusters": draws.clusters, "unreported": test.unreported[0]}
    return {"intervals": intervals, "comparisons": comparisons, **evidence}


def _fair_metric(criteria: Criteria) -> str:
    """The selection figure, unless alerting on everything or on next to nothing would win by it."""
    metric, policy = criteria.metric, criteria.policy
    if criteria.select_policy is None:
        return metric if "@" in metric or metric == "roc_auc" else RANKING
    fair = metric in ("f1", "savings") or (policy.bounded and metric.removeprefix("value_") == policy.metric)
    return metric if fair and criteria.select_policy == policy else RANKING


def _keeps_bound(measured: CandidateResult, criteria: Criteria) -> bool:
    policy = criteria.policy
    if policy.bounded is None:
        return True
    return measured.within_bound and not policy.missed_by(
        measured.figures["threshold"]["test"][policy.bounded]
    )


def _declined(test: StageData, selected: CandidateResult, rival: CandidateResult) -> bool:
    """Whether the rival is a user's score, and it or ours is beyond chance higher where labels are unknown.

    Such a score has hidden its own best catches, so the labelled rows alone are unfair to it.
    """
    if test.unknown is None or not rival.contender.column:
        return False
    # Three standard errors of the Mann-Whitney statistic.
    chance = 0.5 + 3 * math.sqrt(len(test.unknown) / (12 * test.unknown.sum() * (~test.unknown).sum()))
    given = [each.contender for each in (selected, rival) if each.contender.column]
    return any(roc_auc(test.unknown, each.scores["test"]) > chance for each in given)


def _assuming(test: StageData, label: int) -> StageData:
    return replace(test, rows=test.rows.with_columns(pl.col(LABEL).fill_null(label)))


def cluster_keys(roles: Roles) -> list[str]:
    """The entities by which fraud may gather, beside the card."""
    return list(roles.entities[:_MOST_CLUSTER_KEYS])


def resample(
    stage: StageData,
    scores: dict[str, Array],
    roles: Roles,
    *,
    metrics: Sequence[str],
    thresholds: dict[str, Any] | None = None,
    full: Sequence[str] = (),
) -> Draws:
    """Paired draws of the stage's clusters of fraud."""
    rows, criteria = stage.rows, stage.criteria
    keys = [rows[key] for key in ([CARD] if roles.card else []) + cluster_keys(roles)]
    # Repeats of a row are one piece of evidence, so they must be drawn together.
    clusters = keys or ([] if stage.share is None else [rows[ROW]])
    daily: dict[str, Any] = {}
    if stage.in_time:
        daily = {"day": rows[TIME], "day_share": stage.day_share, "ks": criteria.ks}
    # Rows keep their whole weight, as each fold's figures need. Over all repeats' days, rates are the same.
    terms: dict[str, Any] = stage.terms(slice(None)) | {"days": stage.days and sum(stage.days)}
    return bootstrap(
        stage.label,
        scores,
        fold=rows[FOLD],
        clusters=clusters,
        card=rows[CARD] if roles.card else None,
        thresholds=thresholds,
        beta=criteria.policy.beta,
        unreported=stage.unreported,
        metrics=metrics,
        full=full,
        draws=DRAWS,
        seed=criteria.seed,
        **terms,
        **daily,
    )


def interval(draws: Draws, name: str, metric: str, error: float = 0.0) -> dict[str, float]:
    """A figure with its 95% interval."""
    low, high = draws.interval(name, metric, error=error)
    return {"value": draws.estimate(name, metric), "low": low, "high": high}
