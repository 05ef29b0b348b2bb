"""What a threshold gives: over all thresholds, fold by fold, and in each segment."""

import math
from collections.abc import Iterator

from fraudfold.report import sentences, slider
from fraudfold.report.format import capital, percent
from fraudfold.report.outcomes import MEASURES, outcomes
from fraudfold.report.plots.axes import axis, log_axis, rows_axis, share_axis
from fraudfold.report.plots.chart import Chart, Plotly
from fraudfold.report.plots.colours import BLUE, LEVEL_PEN, SHARES, STAGE_PENS, VERMILION
from fraudfold.report.plots.marks import bars, line, rings, upright
from fraudfold.results.schema import RunResult
from fraudfold.validation.folds import STAGES, Stage

MOST_DOTS = 40


def tradeoff(results: RunResult) -> Iterator[Chart]:
    """What more alerts buy. The page moves the last trace with its slider."""
    stops = [stop for stop in slider.stops(results) if slider.workload(stop)]
    if not stops:
        return
    load = [slider.workload(stop) for stop in stops]
    shares = [name for name in slider.PLOTTED if name in stops[0]]
    data = [
        line(MEASURES[name][0], load, [stop[name] for stop in stops], SHARES[name], dots=len(stops) < 12)
        for name in shares
    ]
    chosen = [stop for stop in stops if stop["threshold"] == results.threshold.value]
    at = [slider.workload(stop) for stop in chosen]
    marks = [stop[name] for stop in chosen for name in shares]
    data.append(rings("threshold", at * len(shares), marks, showlegend=False, hoverinfo="skip"))
    x = log_axis("Alerts per day" if "alerts_per_day" in stops[0] else "Alerts", load)
    # A fixed range keeps the axis still while the slider moves.
    x["range"] = [math.log10(load[0] / 1.2), math.log10(load[-1] * 1.2)]
    shapes = [upright(place, "chosen", x, load) for place in at]
    y = share_axis("Test stage", range=[0, 1.03])
    yield Chart("thresholds", "What more alerts buy", data, x, y, height=340, more={"shapes": shapes})


def expectations(results: RunResult) -> Iterator[Chart]:
    """Each figure in every fold, beside what was expected."""
    before, size = (len(results.stage_folds(stage)) for stage in STAGES)
    if max(before, size) < 2:
        return
    x: dict[Stage, range] = {"validation": range(1, before + 1), "test": range(before + 1, before + size + 1)}
    dots = size <= MOST_DOTS
    shown = (range(1, before + 1), range(1, size + 1)) if size <= 6 else ([1], [1, size])
    across = axis(
        "Validation folds, then test folds",
        tickvals=[*shown[0], *(before + number for number in shown[1])],
        ticktext=[str(number) for stage in shown for number in stage],
        tickangle=0,
        showgrid=False,
    )
    for each in outcomes(results):
        if not any(each.folds["validation"] + each.folds["test"]):
            continue
        data = [line(s, x[s], each.folds[s], STAGE_PENS[s], dots=dots, hoverinfo="y+name") for s in x]
        data.append(line("expected", [0.5, before + size + 0.5], [each.expected] * 2, LEVEL_PEN))
        words = capital(each.words)
        rate = axis(words, rangemode="tozero", hoverformat=",.2~f")
        y = share_axis(words) if each.formatter is percent else rate
        yield Chart(f"{each.metric} by fold", words, data, across, y, height=220)


def segments(results: RunResult) -> Iterator[Chart]:
    """Where the frauds are, and how many of them are caught."""
    found = results.segments
    if not found or not (rows := [each for each in found.rows if each.frauds]):
        return
    places = range(len(rows))
    lying: Plotly = {"orientation": "h", "hoverinfo": "x+name"}
    data = [
        bars("caught", [each.tp for each in rows], places, BLUE, **lying),
        bars("missed", [each.fn for each in rows], places, VERMILION, hatch="/", **lying),
    ]
    x = axis("Frauds in the test stage", hoverformat=",.0f")
    y = rows_axis("", [sentences.segment_name(each, found) for each in rows])
    heading = f"Frauds caught and missed, by {found.column}"
    yield Chart("segments", heading, data, x, y, height=80 + 30 * len(rows), more={"barmode": "stack"})
