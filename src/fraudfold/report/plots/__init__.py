"""The report's charts. Each is defined once, as plain values, for the page and for Python."""

from typing import Any

from fraudfold.report.plots import data as history
from fraudfold.report.plots import ranking, selection, study
from fraudfold.report.plots import thresholds as operating
from fraudfold.report.plots.chart import Chart, literal
from fraudfold.report.sentences import Results

_GROUPS = {
    "study": [study.study],
    "tradeoff": [operating.tradeoff],
    "promises": [operating.promises],
    "weights": [selection.weight_charts],
    "curves": [ranking.curves],
    "queue": [ranking.queue],
    "model": [ranking.importance, ranking.calibration],
    "segments": [operating.segments],
    "timeline": [history.timeline],
    "data": [history.by_day, history.by_hour, history.maturity],
}


def groups(results: Results) -> dict[str, list[Chart]]:
    """The charts that belong together, but for those of the searched parameters. A group may be empty."""
    return {name: [chart for draw in makers for chart in draw(results)] for name, makers in _GROUPS.items()}


def figures(results: Results) -> dict[str, Any]:
    """Every chart that these results allow, by name, as a Plotly figure."""
    from plotly.graph_objects import Figure

    charts = [chart for group in groups(results).values() for chart in group]
    charts += [
        chart for sweep in selection.sweeps(results) for chart in selection.sweep_charts(results, sweep)
    ]

    def standalone(chart: Chart) -> Any:
        # The page sets titles and legends in its own type; here the figure has to carry them.
        framed = {"title": {"text": literal(chart.title)}, "height": chart.height + 110, "template": "none"}
        return Figure(chart.data, chart.layout | framed | {"margin": {"l": 16, "r": 24, "t": 60, "b": 16}})

    return {chart.name: standalone(chart) for chart in charts}
