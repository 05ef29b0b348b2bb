"""The numbers and sentences that the terminal and the page share."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from datetime import datetime
from decimal import ROUND_FLOOR, Context
from typing import Any, TypeVar

from fraudfold.durations import EPOCH, format_time

Results = dict[str, Any]
Spell = Callable[[float | None], str]
Item = TypeVar("Item")

UNDEFINED = "n/a"
STUDIED = {"delay": "label delay", "train": "training length", "retrain": "retraining interval"}
_TITLES = {
    "roc_auc": "ROC AUC",
    "f1": "F1",
    "fbeta": "F-beta",
    "fpr": "false-positive rate",
    "mcc": "MCC",
    "g_mean": "G-mean",
}
_POLICIES = {
    "f1": "the best balance of precision and recall (F1)",
    "fbeta": "the best F-score with beta {bound}",
    "precision": "at least {share} of alerts being fraud",
    "recall": "catching at least {share} of frauds",
    "fpr": "alerting on at most {share} of genuine payments",
    "alerts": "at most {bound} alerts a day",
    "savings": "the least cost",
}
_DELAYS = {
    "given": "",
    "measured": " (measured)",
    "inferred": " (inferred)",
    "assumed": " (assumed)",
    "shortened": " (shortened to fit)",
}


def printable(text: object) -> str:
    """Text with its control and direction characters spelled out, so that it cannot act on a terminal."""

    def spelled(match: re.Match[str]) -> str:
        hidden = unicodedata.category(match[0]) in ("Cc", "Cf", "Cs", "Zl", "Zp")
        return match[0].encode("unicode_escape").decode() if hidden else match[0]

    return re.sub(r"[^ -~]", spelled, str(text))


def title(metric: str) -> str:
    """A metric's name in words."""
    return _TITLES.get(metric, metric.replace("_", " "))


def figure(value: float | None) -> str:
    """Three decimals for a share; fewer for larger numbers."""
    if value is None:
        return UNDEFINED
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.2f}" if abs(value) > 1 else f"{value:.3f}"


def percent(value: float | None) -> str:
    """A share with two significant digits or more. Only the whole is 100%."""
    if value is None:
        return UNDEFINED
    size = abs(value)
    if 0.995 <= size < 1:
        return f"{math.trunc(value * 1000) / 1000:.1%}"
    if 0 < size < 0.0001:
        return f"{value:.4%}"
    return f"{value:.{0 if size >= 0.1 or not size else 1 if size >= 0.01 else 2}%}"


def quantity(value: float | None) -> str:
    """A rate or a sum of money, with two significant digits or more."""
    if value is None:
        return UNDEFINED
    return f"{value:,.{0 if abs(value) >= 100 or not value else 1 if abs(value) >= 1 else 2}f}"


def count(value: float | None) -> str:
    """A whole number. Weights and repeats make fractions of counts, which are rounded."""
    return UNDEFINED if value is None else f"{value:,.0f}"


def cut(value: float | None) -> str:
    """A threshold, rounded down: 0.666667 would miss every score of two thirds. No score reaches None."""
    if value is None:
        return "∞"
    digits = max(6, len(f"{abs(value):.0f}") + 2)
    return f"{float(Context(digits, ROUND_FLOOR).create_decimal(repr(value))):.{digits}g}"


def plural(number: float, noun: str) -> str:
    """A count with its noun."""
    return f"{count(number)} {noun}{'s' * (round(number) != 1)}"


def capital(text: str) -> str:
    """Text with a capital first letter, and the rest as it is."""
    return text[:1].upper() + text[1:]


def listed(names: Sequence[str], most: int, *, between: str = ", ") -> str:
    """The first few names, and how many more there are."""
    return between.join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")


def setting(value: object) -> str:
    """A parameter's value."""
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def spaced(items: Sequence[Item], most: int) -> list[Item]:
    """All the items, or `most` of them evenly spaced from the first to the last."""
    if len(items) <= most:
        return list(items)
    return [items[round(place * (len(items) - 1) / (most - 1))] for place in range(most)]


def thinned(total: int, most: int, things: str) -> str:
    """What to say where `spaced` has left some out."""
    return f"Showing {most} of {total:,} {things}; results.json has all." if total > most else ""


def span(low: float | None, high: float | None, spell: Spell = figure) -> str:
    """An interval, or nothing where it is undefined."""
    return "" if low is None or high is None else f"{spell(low)} to {spell(high)}"


def bracketed(found: Results, spell: Spell = figure) -> str:
    """A ``value``, and in brackets its ``low`` and ``high`` where it has them."""
    interval = span(found["low"], found["high"], spell)
    return spell(found["value"]) + (f" ({interval})" if interval else "")


def moment(iso: str, results: Results) -> str:
    """A time as a date or, where times are offsets from an unknown start, as a day number."""
    time = datetime.fromisoformat(iso)
    if results["data"]["dated"]:
        return format_time(time)
    return f"day {(time - EPOCH).days} at {time:%H:%M}".removesuffix(" at 00:00")


def selected(results: Results) -> Results:
    """The selected candidate's entry."""
    return next(each for each in results["candidates"] if each["name"] == results["selected"])


def estimate(results: Results, metric: str) -> Results:
    """The selected candidate's test ``value``, with the ``low`` and ``high`` of its 95% interval or None."""
    pooled = results["threshold"]["test"]
    value = pooled[metric] if metric in pooled else selected(results)["test"].get(metric, {}).get("mean")
    # Never alerting catches nothing for certain, whatever an interval for a share of zero would allow.
    certain = metric in pooled and results["threshold"]["value"] is None
    found = None if certain else results["intervals"].get(metric)
    return found or {"value": value, "low": None, "high": None}


def roles(results: Results) -> list[tuple[str, str, str]]:
    """Each role that has a column: its name, the column, and why that was taken."""
    data = results["data"]
    return [
        (title(role), ", ".join(name) if isinstance(name, list) else name, data["reasons"].get(role, ""))
        for role, name in data["roles"].items()
        if name
    ]


def data_sentence(results: Results) -> str:
    """Size, fraud rate and span."""
    data = results["data"]
    parts = [f"{data['rows']:,} rows"]
    if labelled := data["rows"] - data["unknown"]:
        parts.append(f"{data['frauds']:,} frauds ({percent(data['frauds'] / labelled)})")
    parts += [
        f"{data[key]:,} {words}"
        for key, words in (("unknown", "unknown"), ("set_aside", "set aside"))
        if data[key]
    ]
    if data["first"]:
        first, last = (moment(data[end][:10], results) for end in ("first", "last"))
        parts.append(f"{first} to {last}" + (f" ({data['timezone']})" if data["timezone"] else ""))
    return ", ".join(parts)


def plan_sentence(results: Results) -> str:
    """The lengths of a fold, and where the test stage lies."""
    plan = results["plan"]
    if plan["test_start"] is None:
        if plan["strategy"] == "halves":
            return "Choose on a random half of the rows, check on the other."
        return f"{capital(plan['strategy'])} splits, which ignore time."
    steps = [f"wait {plan['delay']}{_DELAYS[plan['delay_source']]} for labels", f"assess {plan['test']}"]
    if plan["train"]:
        steps.insert(0, "train on all history" if plan["train"] == "all" else f"train on {plan['train']}")
    folds = plural(plan["folds"], "repeat" if plan["strategy"] == "repeated" else "fold")
    sentences = [
        f"{capital(', '.join(steps))}.",
        f"{folds} to select on, then {plan['folds']} to test from {moment(plan['test_start'], results)}.",
    ]
    if plan["block"] and results["data"]["roles"]["card"]:
        sentences.append(f"Cards reported in the last {plan['block']} are blocked.")
    return " ".join(sentences)


def evidence_sentence(results: Results) -> str:
    """What the test figures were measured on, and what in those dates they leave out."""
    folds = [fold for fold in results["folds"] if fold["stage"] == "test"]
    repeats = len(folds) if results["plan"]["strategy"] == "repeated" else 1
    frauds, rows, blocked, unknown = (
        sum(fold.get(key, 0) for fold in folds) / repeats
        for key in ("frauds", "rows", "blocked_frauds", "unknown")
    )
    sentence = f"Tested on {plural(frauds, 'fraud')} in {plural(rows, 'transaction')}"
    if folds[0]["start"]:
        first, last = moment(folds[0]["start"], results), moment(folds[-1]["end"], results)
        sentence += f" from {first} until {last}, which had no part in the choice."
    else:
        sentence += ", split without regard to time."
    if unknown:
        sentence += f" Declined or unlabelled, {count(unknown)} more count only as alerts."
    if blocked:
        whole = f"Those dates {'otherwise ' if unknown else ''}hold {plural(frauds + blocked, 'fraud')}"
        sentence += f" {whole}, but {count(blocked)} were on cards already reported."
    return sentence


def policy_phrase(results: Results) -> str:
    """What the threshold was chosen for."""
    kind, _, bound = results["threshold"]["policy"].partition(":")
    return _POLICIES[kind].format(bound=bound, share=f"{float(bound or 0) * 100:g}%")


def threshold_sentence(results: Results) -> str:
    """When the model alerts."""
    threshold = results["threshold"]
    rule = "No alerts" if threshold["value"] is None else f"Alert at score ≥ {cut(threshold['value'])}"
    sentence = (
        f"{rule}, {'chosen for' if threshold['reached'] else 'the nearest to'} {policy_phrase(results)}."
    )
    if (tuned := threshold["tuned"]["threshold"]) != threshold["value"]:
        sentence += f" It was {cut(tuned)} on validation, and is moved to suit the saved model's scale."
    return sentence


def hindsight_sentence(results: Results) -> str:
    """What it cost to choose without seeing the test stage."""
    selection = results["selection"]
    if len(results["candidates"]) == 1 or selection["cost"] is None:
        return ""
    if selection["best_in_hindsight"] == results["selected"]:
        return "It is also the best in hindsight."
    gain = figure(selection["cost"]) if round(selection["cost"], 3) else "less than 0.001"
    return (
        f"In hindsight {selection['best_in_hindsight']} was ahead by {gain} in {title(selection['metric'])}."
    )


def maturity_sentence(maturity: Results | None) -> str:
    """How soon frauds are reported."""
    if maturity is None:
        return "No report times, so every fraud is taken to be known after the delay."
    share = maturity["share"]
    steps = [f"{percent(share[days])} in {days}d" for days in (1, 3, 7, 14, 30, 60, 90) if days < len(share)]
    if maturity["reports"]:
        count, incidents = maturity["reports"], maturity.get("incidents", maturity["reports"])
        subject = f"{count:,} frauds" if incidents == count else f"{incidents:,} incidents ({count:,} frauds)"
        steps.append(f"all in {len(share) - 1}d")
        sentence = f"Of {subject} reported so far: {', '.join(steps)}."
    else:
        sentence = (
            "No report times, but the fraud rate falls off among the newest rows as if frauds were "
            f"reported: {', '.join(steps)}. If the labels are older than the transactions, give --as-of."
        )
    if maturity["missing"] is not None:
        most = maturity.get("missing_at_most")
        bound = "" if most is None else f", and perhaps {percent(most)}"
        sentence += (
            f" The last test window may still lack {percent(maturity['missing'])} of its fraud{bound}."
        )
    return sentence


def segment_name(segment: Results, segments: Results) -> str:
    """A segment's value, after its column where there are several."""
    column = segment.get("column", segments["column"])
    return segment["value"] if column == segments["column"] else f"{column}: {segment['value']}"


def optimistic(results: Results) -> bool:
    """Whether the plan itself flatters the model."""
    return any(finding["code"] in ("short_delay", "shuffled_split") for finding in results["findings"])


def left_out_sentence(results: Results) -> str:
    """The columns that no model sees, grouped by reason."""
    by_reason: dict[str, list[str]] = {}
    for column, reason in results["dropped"].items():
        by_reason.setdefault(reason, []).append(column)
    return "; ".join(f"{listed(columns, 8)} ({reason})" for reason, columns in by_reason.items())
