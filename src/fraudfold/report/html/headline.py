"""The first screen: the answer in plain words, and how far to trust it."""

from dataclasses import dataclass
from typing import Any

from fraudfold.metrics.registry import title
from fraudfold.report import comparisons, sentences
from fraudfold.report.format import capital, figure, percent, plural, quantity, span
from fraudfold.report.outcomes import MEASURES, expected_sentence, outcomes
from fraudfold.results.schema import RunResult

MOST_WARNINGS = 3
_TERMS = ("recall", "precision")
_KINDS = {"backtest": "Backtest", "evaluate": "Evaluation of scores", "study": "Study"}


@dataclass(frozen=True)
class Tile:
    """A leading figure. `term` is its technical name, where that differs."""

    metric: str
    words: str
    term: str
    value: str
    interval: str
    promised: str


@dataclass(frozen=True)
class Claim:
    """Average precision as one way of validating has it. `width` is its bar's, in percent."""

    words: str
    value: str
    interval: str
    width: float


def headline(results: RunResult) -> dict[str, Any]:
    """All that the first screen says."""
    warnings = [each for each in results.findings if each.level == "warning"]
    metrics = dict.fromkeys(title(each.metric) for each in results.comparisons)
    return {
        "kind": _KINDS[results.kind],
        "answer": _answer(results),
        "optimistic": sentences.optimistic(results),
        "evidence": f"{sentences.evidence_sentence(results)} {expected_sentence(results)}".strip(),
        "tiles": _tiles(results),
        "verdicts": [
            (verdict, comparisons.LEADS[verdict], whom) for verdict, whom in comparisons.verdicts(results)
        ],
        "judged_by": " or, where a bound was broken, ".join(
            sorted(metrics, key=lambda m: m == "average precision")
        ),
        "claims": _claims(results),
        "warnings": warnings[:MOST_WARNINGS],
        "more_warnings": len(warnings[MOST_WARNINGS:]),
    }


def _answer(results: RunResult) -> str:
    threshold, test = results.threshold, results.threshold.test
    if threshold.value is None:
        return "No alert would have paid for itself, so it raises none."
    if test.recall is None:
        return "The test stage holds no fraud, so there is no telling how much would be caught."
    blocked = results.total("test", "blocked_frauds")
    caught = f"It would have caught {percent(test.recall)} of frauds"
    if blocked:
        caught += " on cards not yet reported"
    if test["value_recall"] is not None:
        caught += f" and {percent(test['value_recall'])} of their value"
    if test["alerts_per_day"] is not None:
        return f"{caught}, with {quantity(test['alerts_per_day'])} alerts a day."
    return f"{caught}, with {plural(test.alerts, 'alert')}."


def _tiles(results: RunResult) -> list[Tile]:
    return [
        Tile(
            each.metric,
            capital(each.words),
            each.metric if each.metric in _TERMS else "",
            each.formatter(each.test.value),
            span(each.test.low, each.test.high, each.formatter),
            each.formatter(each.promised),
        )
        for each in outcomes(results)
        if each.metric in MEASURES
    ]


def _claims(results: RunResult) -> list[Claim]:
    """The test figure and, where there is one, a shuffled split's beside it."""
    found = results.estimate("average_precision")
    if found.value is None:
        return []
    replayed = results.kind != "evaluate" and results.folds[0].start
    figures = [("Replayed in time" if replayed else "Test stage", found.value, span(found.low, found.high))]
    if results.shuffled and (claimed := results.shuffled.average_precision) is not None:
        figures.append(("A shuffled split would claim", claimed, ""))
    return [
        Claim(words, figure(value), interval, round(100 * value, 1)) for words, value, interval in figures
    ]
