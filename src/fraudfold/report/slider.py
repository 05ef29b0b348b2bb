"""The stops of the threshold slider. They are worded here, so that the page's script only swaps text."""

from functools import partial
from typing import Any

from fraudfold.report.format import Formatter, count, threshold_text
from fraudfold.report.outcomes import MEASURES, SAVINGS
from fraudfold.results.schema import RunResult

READINGS: dict[str, tuple[str, Formatter]] = {
    **MEASURES,
    "value_caught": ("value caught", count),
    "value_missed": ("value missed", count),
    "cost": ("total cost", count),
    "savings": SAVINGS,
}
Stop = dict[str, Any]  # a threshold and its metrics, by name
PLOTTED = ("recall", "value_recall", "precision")
_CELLS = ("tp", "fp", "fn", "tn")


def stops(results: RunResult) -> list[Stop]:
    """The exact test figures at each threshold, from the fewest alerts to the most."""
    columns = results.charts.thresholds
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def workload(stop: Stop) -> float:
    """Alerts per day or, without days, alerts."""
    return stop.get("alerts_per_day", stop["tp"] + stop["fp"] + stop.get("unknown_alerts", 0))


def slider(results: RunResult) -> dict[str, Any] | None:
    """Where the slider starts, what it shows, and each stop's text and place in the chart."""
    if not (found := stops(results)):
        return None
    readings = {name: reading for name, reading in READINGS.items() if name in found[0]}
    threshold = partial(threshold_text, reverse=results.reversed)
    formatters: dict[str, Formatter] = {"threshold": threshold, **dict.fromkeys(_CELLS, count)}
    formatters |= {name: formatter for name, (_, formatter) in readings.items()}
    shown = []
    for stop in found:
        text = {name: formatter(stop[name]) for name, formatter in formatters.items()}
        shown.append({"text": text, "x": workload(stop), "y": [stop[n] for n in PLOTTED if n in stop]})
    start = [stop["threshold"] for stop in found].index(results.threshold.value)
    return {"start": start, "readings": {n: words for n, (words, _) in readings.items()}, "stops": shown}
