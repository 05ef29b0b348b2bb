"""A study's arms, and how a frozen model ages."""

from collections.abc import Iterator

from fraudfold.report import sentences
from fraudfold.report.plots.chart import BLUE, INK, VERMILION, Chart, Pen, axis, line, named_axis, whiskers
from fraudfold.report.sentences import Results, capital, title


def study(results: Results) -> Iterator[Chart]:
    """The metric in each arm with its interval; for retraining, also against the model's age."""
    if not (found := results.get("study")):
        return
    arms, metric, studied = found["arms"], found["metric"], sentences.STUDIED[found["kind"]]
    names, values, low, high = ([arm[key] for arm in arms] for key in ("name", "value", "low", "high"))
    if all(value is None for value in values):
        return
    words, reference = capital(title(metric)), values[names.index(found["reference"])]
    y = axis(words, rangemode="tozero", hoverformat=".3f")
    spread = whiskers(values, low, high, BLUE)
    data = [
        line(
            "test stage, with 95% interval",
            range(len(arms)),
            values,
            Pen(BLUE),
            mode="markers",
            error_y=spread,
        ),
        line(
            f"level of {found['reference']}",
            [-0.5, len(arms) - 0.5],
            [reference] * 2,
            Pen(INK, "dot", width=1.2),
        ),
    ]
    note = "Arms share their test rows, so a verdict can be clear where intervals overlap."
    yield Chart("study", f"{words} by {studied}", data, named_axis(capital(studied), names), y, note)
    if ages := found["decay"]:
        days = [age["days"] for age in ages]
        data = [
            line(name, days, [age[key].get(metric) for age in ages], pen, dots=True)
            for name, key, pen in (
                ("retrained", "fresh", Pen(BLUE)),
                ("frozen", "frozen", Pen(VERMILION, "dash", "square")),
            )
        ]
        note = "The gap is what age costs. Greater ages rest on fewer windows."
        yield Chart("decay", "How a frozen model ages", data, axis("Days since deployment"), y, note)
