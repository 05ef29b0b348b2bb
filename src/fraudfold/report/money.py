"""The decision in money: a month's totals, and each action's part."""

import re
from typing import NamedTuple

from fraudfold.data.vocabulary import CURRENCY_CODES
from fraudfold.report.format import count, percent, quantity, span
from fraudfold.report.text_table import TextTable
from fraudfold.results.schema import Interval, Overview, RunResult

MONTHLY = {
    "lost_per_month": "lost without it",
    "caught_per_month": "caught",
    "spent_per_month": "spent",
    "saved_per_month": "saved",
}


class Sum(NamedTuple):
    metric: str
    words: str
    found: Interval


def currency(results: Overview) -> str:
    """That of the amounts, as a column of currencies or the amount's own name gives it; or nothing."""
    words = re.findall("[A-Z]{3}(?![a-z])|(?<![A-Za-z])[a-z]{3}$", results.data.roles.amount or "")
    known = results.data.currencies or [word.upper() for word in words if word.upper() in CURRENCY_CODES]
    return known[0] if len(known) == 1 else ""


def monthly(results: RunResult) -> list[Sum]:
    """As many of the four as the data and the costs allow."""
    return [Sum(m, words, results.estimate(m)) for m, words in MONTHLY.items() if m in results.threshold.test]


def money_sentence(results: RunResult) -> str:
    if not (sums := monthly(results)):
        return ""
    unit, last = currency(results), sums[-1].found
    figures = ", ".join(f"{quantity(each.found.value)} {each.words}" for each in sums)
    interval = span(last.low, last.high, quantity)
    return f"{unit or 'Money'} a month: {figures}{interval and f' ({interval})'}. {basis_sentence(results)}"


def basis_sentence(results: RunResult) -> str:
    """What the sums take for granted."""
    threshold = results.threshold
    terms = ["a month is 30 days like the test stage's", "an alert on a fraud stops it"]
    if threshold.fraud_fee:
        terms.append(f"a missed fraud costs its amount plus {threshold.fraud_fee:,g}")
    if threshold.alert_cost is not None:
        terms.append(
            f"{'a review' if threshold.decline_cost else 'an alert'} costs {threshold.alert_cost:,g}"
        )
    if threshold.decline_cost:
        fixed, share = threshold.decline_cost
        parts = [f"{fixed:,g}"] * bool(fixed or not share) + [f"{100 * share:g}% of its amount"] * bool(share)
        terms.append(f"declining a genuine payment costs {' plus '.join(parts)}")
    sentence = f"This takes it that {', '.join(terms[:-1])}, and {terms[-1]}."
    if threshold.alert_cost is None:
        return f"{sentence} What alerts cost was not given (--alert-cost), so nothing is taken off."
    if unknown := threshold.test["unknown_alerts"]:
        return f"{sentence} The {count(unknown)} alerts on payments with no label neither cost nor save here."
    return sentence


def expected_loss_sentence(results: RunResult) -> str:
    """What a run that ranks by score would have caught with its alerts, had it ranked by expected loss."""
    own, other = results.threshold.test, results.threshold.by_expected_loss
    if other is None or own["value_recall"] is None:
        return ""
    return (
        f"Ranked by expected loss (--rank-by expected_loss), as many alerts would have caught "
        f"{percent(other['value_recall'])} of the fraud value and {percent(other.recall)} of frauds, against "
        f"{percent(own['value_recall'])} and {percent(own.recall)} by score."
    )


def actions(results: RunResult) -> TextTable | None:
    """Each action's payments and money over the test stage."""
    if not results.actions:
        return None
    rows = []
    for each in results.actions:
        saved = 0.0 if each.action == "allow" else each.caught - each.cost
        sums = each.payments, each.amount, each.frauds, each.caught, each.cost, saved
        rows.append([each.action, *map(count, sums)])
    headings = ["action", "payments", "their\namount", "frauds", "fraud\ncaught", "cost", "saved"]
    note = "Test stage totals. Allowing costs the fraud let through; declining costs on genuine payments."
    return TextTable(headings, rows, note=note, spare=("their\namount", "fraud\ncaught"))
