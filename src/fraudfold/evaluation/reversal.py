"""Scores where lower is riskier. They are assessed negated, and shown on their own scale again."""

import shlex
from collections.abc import Iterator
from typing import TypeVar

from msgspec.structs import replace

from fraudfold.findings import Finding, FindingType
from fraudfold.results.schema import Point, RunResult, ScorerResult, ScorerThreshold

AnyPoint = TypeVar("AnyPoint", bound=Point)
AnyScorer = TypeVar("AnyScorer", bound=ScorerResult)
AnyThreshold = TypeVar("AnyThreshold", bound=ScorerThreshold)

REVERSED_SCORE = FindingType(
    "reversed_score",
    "A score's ROC AUC is below 0.45",
    "{column} seems to run backwards: it puts a fraud above a genuine payment only {roc_auc:.0%} of the "
    "time. Higher was taken as riskier, so its figures may be far too low.",
    "If its lower scores are meant to be the riskier ones, add --reverse {quoted}.",
)
WRONGLY_REVERSED = FindingType(
    "reversed_score",
    "A score's ROC AUC is below 0.45 once it is reversed",
    "Lower scores of {column} were taken as riskier, as asked, but that puts a fraud ahead of a genuine "
    "payment only {roc_auc:.0%} of the time. Its figures may be far too low.",
    "Its higher scores seem to be the riskier ones. Leave out --reverse {quoted}.",
)


def wrong_way_round(result: RunResult, columns: dict[str, str]) -> Iterator[Finding]:
    """A warning for each of the user's scores that ranks frauds last. `columns` has each scorer's."""
    for each in (each for each in (*result.candidates, *result.baselines) if each.name in columns):
        stages = [metrics["roc_auc"].mean for metrics in each.stages.values()]
        areas = [each.all_rows["roc_auc"]] if each.all_rows else stages
        if all(area is not None and area < 0.45 for area in areas):
            column, finding = columns[each.name], WRONGLY_REVERSED if each.reverse else REVERSED_SCORE
            yield finding(column=column, quoted=shlex.quote(column), roc_auc=areas[-1])


def on_own_scales(result: RunResult) -> RunResult:
    """The result with every threshold of a reversed score on that column's scale."""
    if result.threshold.rank_by != "score":
        return result
    candidates, baselines = [*map(_scorer, result.candidates)], [*map(_scorer, result.baselines)]
    turned = {each.name for each in (*candidates, *baselines) if each.reverse}
    curves = [
        replace(each, threshold=[*map(_negated, each.threshold)]) if each.name in turned else each
        for each in result.charts.curves
    ]
    charts = replace(result.charts, curves=curves)
    result = replace(result, candidates=candidates, baselines=baselines, charts=charts)
    if not result.winner.reverse:
        return result
    chosen, stops = result.threshold, result.charts.thresholds
    return replace(
        result,
        threshold=replace(_threshold(chosen), tuned=_point(chosen.tuned), folds=[*map(_point, chosen.folds)]),
        charts=replace(result.charts, thresholds=stops | {"threshold": [*map(_negated, stops["threshold"])]}),
        segments=result.segments and replace(result.segments, rows=[*map(_point, result.segments.rows)]),
    )


def _negated(value: float | None) -> float | None:
    return None if value is None else 0.0 - value  # unlike -value, never -0


def _point(point: AnyPoint) -> AnyPoint:
    return replace(point, threshold=_negated(point.threshold))


def _threshold(each: AnyThreshold) -> AnyThreshold:
    return replace(
        each, value=_negated(each.value), validation=_point(each.validation), test=_point(each.test)
    )


def _scorer(each: AnyScorer) -> AnyScorer:
    return replace(each, threshold=_threshold(each.threshold)) if each.reverse and each.threshold else each
