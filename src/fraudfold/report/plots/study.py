"""A study's arms, and how a frozen model ages."""

from collections.abc import Iterator

from fraudfold.metrics.registry import title
from fraudfold.report import sentences
from fraudfold.report.format import capital
from fraudfold.report.plots.axes import axis, named_axis
from fraudfold.report.plots.chart import Chart
from fraudfold.report.plots.colours import BLUE, LEVEL_PEN, VERMILION, Pen
from fraudfold.report.plots.marks import line, whiskers
from fraudfold.results.schema import RunResult


def study(results: RunResult) -> Iterator[Chart]:
    """The metric in each arm with its interval; for retraining, also against the model's age."""
    if not (found := results.study):
        return
    arms, metric, studied = found.arms, found.metric, sentences.STUDIED[found.kind]
    names, values, low, high = zip(*((a.name, a.value, a.low, a.high) for a in arms), strict=True)
    if all(value is None for value in values):
        return
    words, reference = capital(title(metric)), values[names.index(found.reference)]
    y = axis(words, rangemode="tozero", hoverformat=".3f")
    spread, places = whiskers(values, low, high, BLUE), range(len(arms))
    data = [
        line("test stage, with 95% interval", places, values, Pen(BLUE), mode="markers", error_y=spread),
        line(f"level of {found.reference}", [-0.5, len(arms) - 0.5], [reference] * 2, LEVEL_PEN),
    ]
    note = "Arms share their test rows, so a verdict can be clear where intervals overlap."
    yield Chart("study", f"{words} by {studied}", data, named_axis(capital(studied), names), y, note)
    if ages := found.decay:
        days = [age.days for age in ages]
        fresh, frozen = [age.fresh.get(metric) for age in ages], [age.frozen.get(metric) for age in ages]
        data = [
            line("retrained", days, fresh, Pen(BLUE), dots=True),
            line("frozen", days, frozen, Pen(VERMILION, "dash", "square"), dots=True),
        ]
        note = "The gap is what age costs. Greater ages rest on fewer windows."
        yield Chart("decay", "How a frozen model ages", data, axis("Days since deployment"), y, note)
