"""The numbers and sentences that the terminal and the page share."""

import re
import unicodedata
from datetime import datetime
from typing import Any

from fraudfold.durations import EPOCH, format_time

Results = dict[str, Any]

UNDEFINED = "n/a"
_TITLES = {
    "roc_auc": "ROC AUC",
    "f1": "F1",
    "fbeta": "F-beta",
    "fpr": "false-positive rate",
    "mcc": "MCC",
    "g_mean": "G-mean",
}
_DELAYS = {
    "given": "",
    "measured": " (measured)",
    "assumed": " (assumed)",
    "shortened": " (assumed, optimistic)",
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
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}" if abs(value) > 1 else f"{value:.3f}"


def percent(value: float | None) -> str:
    """A share with two significant digits or more."""
    if value is None:
        return UNDEFINED
    return (
        f"{value:.0%}"
        if abs(value) >= 0.1 or not value
        else f"{value:.1%}"
        if abs(value) >= 0.01
        else f"{value:.2%}"
    )


def moment(iso: str, results: Results) -> str:
    """A time as a date or, where times are offsets from an unknown start, as a day number."""
    time = datetime.fromisoformat(iso)
    if results["data"]["dated"]:
        return format_time(time)
    return f"day {(time - EPOCH).days} {time:%H:%M}".removesuffix(" 00:00")


def selected(results: Results) -> Results:
    """The selected candidate's entry."""
    return next(each for each in results["candidates"] if each["name"] == results["selected"])


def with_interval(results: Results, metric: str, spell: Any = figure) -> str:
    """The selected candidate's test figure, and its 95% interval where there is one."""
    found = results["intervals"].get(metric)
    if found is None:
        pooled = results["threshold"]["test"]
        return spell(
            pooled[metric] if metric in pooled else selected(results)["test"].get(metric, {}).get("mean")
        )
    if found["low"] is None or found["high"] is None:
        return spell(found["value"])
    return f"{spell(found['value'])} ({spell(found['low'])} to {spell(found['high'])})"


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
        return f"{plan['strategy'].capitalize() if plan['strategy'].islower() else plan['strategy']} splits, which ignore time."
    steps = [f"wait {plan['delay']}{_DELAYS[plan['delay_source']]} for labels", f"assess {plan['test']}"]
    if plan["train"]:
        steps.insert(0, "train on all history" if plan["train"] == "all" else f"train on {plan['train']}")
    unit = "repeat" if plan["strategy"] == "repeated" else "fold"
    count = f"{plan['folds']} {unit}{'s' * (plan['folds'] > 1)}"
    blocking = (
        f" Cards reported in the last {plan['block']} are blocked."
        if plan["block"] and results["data"]["roles"]["card"]
        else ""
    )
    text = ", ".join(steps)
    return f"{text[0].upper()}{text[1:]}. {count} to select on, then {plan['folds']} to test from {moment(plan['test_start'], results)}.{blocking}"


def threshold_sentence(results: Results) -> str:
    """When the model alerts."""
    threshold = results["threshold"]
    if threshold["value"] is None:
        return f"No alerts (policy {threshold['policy']})"
    return f"Alert at score ≥ {threshold['value']:.6g} (policy {threshold['policy']})"


def verdicts(results: Results, *, most: int = 3) -> list[str]:
    """How the selected candidate fares against the baselines and rivals, one sentence per verdict."""
    leads = {"better": "Better than", "worse": "Worse than", "too close to call": "Too close to call against"}
    sentences = []
    for verdict, lead in leads.items():
        found = sorted(
            (each for each in results["comparisons"] if each["verdict"] == verdict),
            key=lambda each: each["kind"],
        )
        if names := [each["name"] for each in found]:
            more = f" and {len(names) - most} more" if names[most:] else ""
            sentences.append(f"{lead} {'; '.join(names[:most])}{more}.")
    return sentences


def optimistic(results: Results) -> bool:
    """Whether the plan itself flatters the model."""
    return any(finding["code"] in ("short_delay", "shuffled_split") for finding in results["findings"])


def left_out_sentence(results: Results) -> str:
    """The columns that no model sees, grouped by reason."""
    by_reason: dict[str, list[str]] = {}
    for column, reason in results["dropped"].items():
        by_reason.setdefault(reason, []).append(column)
    return "; ".join(
        f"{', '.join(columns[:8])}{f' and {len(columns) - 8} more' if columns[8:] else ''} ({reason})"
        for reason, columns in by_reason.items()
    )
