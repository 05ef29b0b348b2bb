"""The first screen: the answer in plain words, and how far to trust it."""

from typing import Any

from fraudfold.metrics.confusion import DAYS_IN
from fraudfold.report import comparisons, money, sentences
from fraudfold.report.format import percent, plural, quantity
from fraudfold.report.outcomes import MEASURES, MONTHLY, expected_sentence, monthly, outcomes
from fraudfold.results import policy_words
from fraudfold.results.schema import Interval, RunResult

MOST_WARNINGS = 3
_KINDS = {"backtest": "Backtest", "evaluate": "Evaluation of scores", "study": "Study"}


def headline(results: RunResult) -> dict[str, Any]:
    """All that the first screen says."""
    warnings = [each for each in results.findings if each.level == "warning"]
    split = {"alerts_per_day"} if results.actions else set()  # into reviews and declines
    return {
        "kind": "Evaluation of rules" if results.rules_only else _KINDS[results.kind],
        "answer": _answer(results),
        "optimistic": sentences.optimistic(results),
        "evidence": f"{sentences.evidence_sentence(results)} {expected_sentence(results)}".strip(),
        "tiles": [each for each in outcomes(results) if each.metric in MEASURES.keys() - MONTHLY - split],
        "sums": monthly(results),
        "unit": f"{money.currency(results)} a month".strip(),
        "verdicts": [(each, comparisons.LEADS[each], whom) for each, whom in comparisons.verdicts(results)],
        "ablations": comparisons.ablations(results),
        "judged_by": comparisons.judged_by(results),
        "claims": _claims(results),
        "warnings": warnings[:MOST_WARNINGS],
        "more_warnings": len(warnings[MOST_WARNINGS:]),
    }


def _answer(results: RunResult) -> str:
    threshold, test = results.threshold, results.threshold.test
    if threshold.value is None or (threshold.rank_by != "score" and not threshold.tuned.alerts + test.alerts):
        return "No alert would have paid for itself, so it raises none."
    if test.recall is None:
        return "The test stage holds no fraud, so there is no telling how much would be caught."
    blocked = results.total("test", "blocked_frauds")
    caught = (
        f"{'The rules' if results.rules_only else 'It'} would have caught {percent(test.recall)} of frauds"
    )
    if blocked:
        caught += " on cards not yet reported"
    if test["value_recall"] is not None:
        caught += f" and {percent(test['value_recall'])} of their value"
    if test["alerts_per_day"] is None:
        return f"{caught}, with {plural(test.alerts, 'alert')}."
    period = policy_words.period(threshold.parsed_policy)
    kinds = ("reviews", "declines") if results.actions else ("alerts",)
    counts = (f"{quantity((test[f'{kind}_per_day'] or 0) * DAYS_IN[period])} {kind}" for kind in kinds)
    caught += f", with {' and '.join(counts)} a {period}"
    if (saved := test["saved_per_month"]) is None:
        return f"{caught}."
    total = f"{quantity(abs(saved))} {money.currency(results)}".strip()
    return f"{caught}, and {'saved' if saved >= 0 else 'lost a further'} {total} a month."


def _claims(results: RunResult) -> dict[str, Interval]:
    """Average precision on the test stage and, where there is one, a shuffled split's beside it."""
    found = results.estimate("average_precision")
    if found.value is None:
        return {}
    replayed = results.kind != "evaluate" and results.folds[0].start
    claims = {"Replayed in time" if replayed else "Test stage": found}
    if results.shuffled and (claimed := results.shuffled.average_precision) is not None:
        claims["A shuffled split would claim"] = Interval(claimed, None, None)
    return claims
