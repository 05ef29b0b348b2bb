"""What the validation stage led one to expect of the threshold, and what it then gave."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import structs

from fraudfold.durations import DAY
from fraudfold.metrics.registry import title
from fraudfold.report.format import Formatter, figure, percent, quantity
from fraudfold.results.schema import FoldPoint, Interval, Number, Point, RunResult
from fraudfold.validation.folds import STAGES, Stage

MEASURES: dict[str, tuple[str, Formatter]] = {
    "alerts_per_day": ("alerts per day", quantity),
    "reviews_per_day": ("reviews per day", quantity),
    "declines_per_day": ("declines per day", quantity),
    "recall": ("frauds caught", percent),
    "value_recall": ("fraud value caught", percent),
    "precision": ("alerts that are fraud", percent),
    "saved_per_month": ("saved per month", quantity),
}
SAVINGS = "savings ratio", percent
MONTHLY: dict[str, tuple[str, Formatter]] = {
    "lost_per_month": ("lost without it", quantity),
    "caught_per_month": ("caught", quantity),
    "spent_per_month": ("spent", quantity),
    "saved_per_month": ("saved", quantity),
}


@dataclass(frozen=True)
class Outcome:
    """One figure at the threshold. `folds` has each stage's values."""

    metric: str
    words: str
    formatter: Formatter
    expected: float | None
    test: Interval
    folds: dict[Stage, list[float | None]]


def shown_measures(results: RunResult) -> dict[str, tuple[str, Formatter]]:
    """Those of `MEASURES` that a run has. Without a month's money, the savings ratio stands in for it."""
    test = results.threshold.test
    every = MEASURES if "saved_per_month" in test else MEASURES | {"savings": SAVINGS}
    return {name: measure for name, measure in every.items() if name in test}


def outcomes(results: RunResult) -> Iterator[Outcome]:
    """The figures a fraud team plans by, as far as the data allow them, and any that the policy bounds."""
    threshold, measures = results.threshold, shown_measures(results)
    if bounded := threshold.parsed_policy.bounded:
        measures.setdefault(bounded, (title(bounded), percent))
    yield from _outcomes(results, measures)
    if "cost" in threshold.test and "saved_per_month" not in threshold.test:
        yield _cost(results, _points(results))


def monthly(results: RunResult) -> list[Outcome]:
    """As many of a month's four sums as the data and the costs allow."""
    return list(_outcomes(results, MONTHLY))


def _points(results: RunResult) -> dict[Stage, list[FoldPoint]]:
    return {stage: [each for each in results.threshold.folds if each.stage == stage] for stage in STAGES}


def _outcomes(results: RunResult, measures: dict[str, tuple[str, Formatter]]) -> Iterator[Outcome]:
    threshold, points = results.threshold, _points(results)
    for metric, (words, formatter) in measures.items():
        if metric in threshold.test:
            folds = {stage: [point[metric] for point in some] for stage, some in points.items()}
            # Counting alerts takes no labels, so the rows that chose the threshold hardly flatter it.
            expected = (threshold.tuned if metric.endswith("_per_day") else threshold.validation)[metric]
            yield Outcome(metric, words, formatter, expected, results.estimate(metric), folds)


def unsteady_sentence(results: RunResult) -> str:
    """What to say where the expected shares belong to a very different number of alerts."""
    chosen, left_out = results.threshold.tuned.alerts, results.threshold.validation.alerts
    if max(chosen, left_out) <= 2 * min(chosen, left_out):
        return ""
    return (
        "Except for the number of alerts, the expected figures are for thresholds chosen with part of "
        f"validation left out. Those alerted far {'more' if left_out > chosen else 'less'} often than this "
        "one, so go by the test stage."
    )


def expected_sentence(results: RunResult) -> str:
    """The figures that are known to be off as measured, and what to expect of them."""
    spelled = {"average_precision": ("average precision", figure), **MEASURES}
    off = {
        metric: expected
        for metric in spelled
        if (expected := results.expected.get(metric)) is not None
        and (value := results.intervals[metric].value) is not None
        and abs(expected - value) > max(0.03 * abs(value), 0.001)
    }
    if not off:
        return ""
    unreported = results.unreported or 0
    causes = [f"the {percent(unreported)} of fraud still unreported"] if unreported >= 0.005 else []
    if causes and results.plan.maturity and not results.plan.maturity.reports:
        causes[0] += " (if the fall-off in the newest rows is late labels)"
    if results.data.roles.weight:
        causes.append("the sampling of rows")
    if off.get("average_precision", 1) < (results.intervals["average_precision"].value or 0):
        causes.append("how few frauds a fold has")
    figures = ", ".join(f"{spelled[name][0]} {spelled[name][1](value)}" for name, value in off.items())
    return f"Allowing for {' and '.join(causes or ['chance'])}, as the intervals do, expect: {figures}."


def _cost(results: RunResult, points: dict[Stage, list[FoldPoint]]) -> Outcome:
    """Cost as a rate, since a stage's total says nothing beside one fold's."""
    threshold = results.threshold
    windows = {(f.stage, f.fold): (f.start, f.end) for f in results.folds if f.start and f.end}

    def rate(cost: Number, point: Point, folds: list[FoldPoint]) -> Number:
        size = (point.tp + point.fp + point.fn + point.tn) / 1000
        if windows:
            # Repeats assess the same window, which counts once.
            size = sum((end - start) / DAY for start, end in {windows[f.stage, f.fold] for f in folds})
        return cost / size if size and cost is not None else None

    expected = rate(threshold.validation["cost"], threshold.validation, points["validation"])
    test = (rate(each, threshold.test, points["test"]) for each in structs.astuple(results.estimate("cost")))
    folds = {stage: [rate(point["cost"], point, [point]) for point in some] for stage, some in points.items()}
    words = "cost per day" if windows else "cost per 1,000 rows"
    return Outcome("cost", words, quantity, expected, Interval(*test), folds)
