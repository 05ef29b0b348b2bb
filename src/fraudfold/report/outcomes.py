"""What the threshold promised on the validation stage, and what it then gave."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from fraudfold.durations import DAY
from fraudfold.metrics import parse_policy
from fraudfold.report import sentences
from fraudfold.report.sentences import Results, Spell, percent, quantity

MEASURES: dict[str, tuple[str, Spell]] = {
    "alerts_per_day": ("alerts per day", quantity),
    "recall": ("frauds caught", percent),
    "value_recall": ("fraud value caught", percent),
    "precision": ("alerts that are fraud", percent),
    "savings": ("savings", percent),
}


@dataclass(frozen=True)
class Outcome:
    """One figure at the threshold. `test` has a value, low and high; `folds` has each stage's values."""

    metric: str
    words: str
    spell: Spell
    promised: float | None
    test: Results
    folds: dict[str, list[float | None]]


def outcomes(results: Results) -> Iterator[Outcome]:
    """The figures a fraud team plans by, as far as the data allow them, and any that the policy bounds."""
    threshold, measures = results["threshold"], dict(MEASURES)
    if bounded := parse_policy(threshold["policy"]).bounded:
        measures.setdefault(bounded, (sentences.title(bounded), percent))
    points = {s: [each for each in threshold["folds"] if each["stage"] == s] for s in ("validation", "test")}
    for metric, (words, spell) in measures.items():
        if metric in threshold["test"]:
            folds = {stage: [point[metric] for point in some] for stage, some in points.items()}
            test = sentences.estimate(results, metric)
            yield Outcome(metric, words, spell, threshold["validation"][metric], test, folds)
    if "cost" in threshold["test"]:
        yield _cost(results, points)


def expected_sentence(results: Results) -> str:
    """The figures that are known to be off as measured, and what to expect of them."""
    spelled = {"average_precision": ("average precision", sentences.figure), **MEASURES}
    off = {
        metric: expected
        for metric in spelled
        if (expected := results.get("expected", {}).get(metric)) is not None
        and (value := results["intervals"][metric]["value"]) is not None
        and abs(expected - value) > max(0.03 * abs(value), 0.001)
    }
    if not off:
        return ""
    unreported = results["unreported"]
    causes = [f"the {percent(unreported)} of fraud still unreported"] if unreported >= 0.005 else []
    if causes and not results["plan"]["maturity"]["reports"]:
        causes[0] += " (if the fall-off in the newest rows is late labels)"
    if results["data"]["roles"]["weight"]:
        causes.append("the sampling of rows")
    if off.get("average_precision", 1) < results["intervals"]["average_precision"]["value"]:
        causes.append("how few frauds a fold has")
    figures = ", ".join(f"{spelled[name][0]} {spelled[name][1](value)}" for name, value in off.items())
    return f"Allowing for {' and '.join(causes or ['chance'])}, as the intervals do, expect: {figures}."


def _cost(results: Results, points: dict[str, list[Results]]) -> Outcome:
    """Cost as a rate, since a stage's total says nothing beside one fold's."""
    threshold = results["threshold"]
    daily = "alerts_per_day" in threshold["test"] and results["folds"][0]["start"]
    windows = {(fold["stage"], fold["fold"]): (fold["start"], fold["end"]) for fold in results["folds"]}

    def rate(cost: float | None, point: Results, folds: list[Results]) -> float | None:
        if daily:
            # Repeats assess the same window, which counts once.
            edges = {windows[fold["stage"], fold["fold"]] for fold in folds}
            size = sum((datetime.fromisoformat(b) - datetime.fromisoformat(a)) / DAY for a, b in edges)
        else:
            size = sum(point[cell] for cell in ("tp", "fp", "fn", "tn")) / 1000
        return cost / size if size and cost is not None else None

    total = sentences.estimate(results, "cost")
    return Outcome(
        "cost",
        "cost per day" if daily else "cost per 1,000 rows",
        quantity,
        rate(threshold["validation"]["cost"], threshold["validation"], points["validation"]),
        {end: rate(cost, threshold["test"], points["test"]) for end, cost in total.items()},
        {stage: [rate(point["cost"], point, [point]) for point in some] for stage, some in points.items()},
    )
