"""The decision in money: a month's totals, and each action's part."""

from fraudfold.data.vocabulary import CURRENCY_CODES, name_words
from fraudfold.report.format import bracketed, count, percent, quantity
from fraudfold.report.outcomes import monthly
from fraudfold.report.text_table import TextTable
from fraudfold.results.schema import Overview, RunResult


def currency(results: Overview) -> str:
    """That of the amounts, as a column of currencies or the amount's own name gives it; or nothing."""
    named = [word.upper() for word in name_words(results.data.roles.amount or "") if word in CURRENCY_CODES]
    known = results.data.currencies or named
    return known[0] if len(known) == 1 else ""


def money_sentence(results: RunResult) -> str:
    """A month's sums, and the share of the loss that is saved."""
    if not (sums := monthly(results)):
        return ""
    unit, (*first, last) = currency(results), sums
    figures = ", ".join(f"{quantity(each.test.value)} {each.words}" for each in first)
    sentence = f"A month{unit and f', in {unit}'}: {figures}, {bracketed(last.test, quantity)} {last.words}"
    lost, saved = first[0].test.value, results.threshold.test["saved_per_month"] or 0
    share = f", which is {percent(saved / lost)} of that loss" if lost and saved > 0 else ""
    return f"{sentence}{share}. {basis_sentence(results)}"


def basis_sentence(results: RunResult) -> str:
    """What the sums take for granted."""
    threshold = results.threshold
    terms = ["an alert on a fraud stops it"]
    if threshold.fraud_fee:
        terms.append(f"a missed fraud costs its amount plus {threshold.fraud_fee:,.10g}")
    if threshold.alert_cost is not None:
        terms.append(
            f"{'a review' if threshold.decline_cost else 'an alert'} costs {threshold.alert_cost:,.10g}"
        )
    if threshold.decline_cost:
        fixed, share = threshold.decline_cost
        parts = [f"{fixed:,.10g}"] * bool(fixed or not share) + [f"{100 * share:g}% of its amount"] * bool(
            share
        )
        terms.append(f"declining a genuine payment costs {' plus '.join(parts)}")
    sentence = (
        f"For 30 days like those tested, if {', '.join(terms[:-1])}{' and ' * bool(terms[1:])}{terms[-1]}."
    )
    if threshold.alert_cost is None:
        return f"{sentence} No cost of an alert was given (--alert-cost), so none is taken off."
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
    note += "" if results.actions[-1].payments else " Declining was never the cheapest action."
    return TextTable(headings, rows, note=note, spare=("their\namount", "fraud\ncaught"))
