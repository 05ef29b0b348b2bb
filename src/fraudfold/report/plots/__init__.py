"""The report's charts. Each is defined once, as plain values, for the page and for Python."""

from typing import Any

from fraudfold.report.plots import data, ranking, selection, study, thresholds
from fraudfold.report.plots.chart import Chart, literal
from fraudfold.results.schema import RunResult

_GROUPS = {
    "study": [study.study],
    "tradeoff": [thresholds.tradeoff],
    "expectations": [thresholds.expectations],
    "weights": [selection.weight_charts],
    "curves": [ranking.curves],
    "queue": [ranking.queue],
    "model": [ranking.importance, ranking.calibration],
    "segments": [thresholds.segments],
    "timeline": [data.timeline],
    "data": [data.by_day, data.by_hour, data.maturity],
}


def groups(results: RunResult) -> dict[str, list[Chart]]:
    """The charts that belong together, but for those of the searched parameters. A group may be empty."""
    return {name: [chart for draw in makers for chart in draw(results)] for name, makers in _GROUPS.items()}


def figures(results: RunResult) -> dict[str, Any]:
    """Every chart that these results allow, by name, as a Plotly figure."""
    from plotly.graph_objects import Figure

    charts = [chart for group in groups(results).values() for chart in group]
    for sweep in selection.sweeps(results):
        charts += selection.sweep_charts(results, sweep)
    found, margin = {}, {"l": 16, "r": 24, "t": 60, "b": 16}
    for chart in charts:
        # The page sets titles and legends in its own type; here the figure has to carry them.
        framed = {"title": {"text": literal(chart.title)}, "height": chart.height + 110, "template": "none"}
        found[chart.name] = Figure(chart.data, chart.layout | framed | {"margin": margin})
    return found
