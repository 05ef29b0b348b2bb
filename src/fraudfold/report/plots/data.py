"""The data in time: where the folds lie, volume and fraud, and how late reports come."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import numpy as np

from fraudfold.durations import DAY, parse_duration
from fraudfold.report import sentences
from fraudfold.report.activity import Activity
from fraudfold.report.format import moment, spaced, thinned
from fraudfold.report.plots.axes import axis, instant, rows_axis, share_axis, time_axis
from fraudfold.report.plots.chart import Chart, Plotly
from fraudfold.report.plots.colours import BLUE, GREY, PALE, SLATE, STAGE_PENS, VERMILION, Pen, tint
from fraudfold.report.plots.marks import bars, line, upright
from fraudfold.results.schema import RunResult, TrainingWindow
from fraudfold.validation.folds import STAGES

MOST_FOLDS, MOST_BARS = 24, 200


def timeline(results: RunResult) -> Iterator[Chart]:
    """Each fold's training window, delay and assessed window; and the saved model's training window."""
    everyone = results.folds
    if not everyone[0].start:
        return
    folds = spaced(everyone, MOST_FOLDS)
    names = [f"{fold.stage} {fold.fold + 1}" for fold in folds]
    rows: list[TrainingWindow] = [*folds, results.model] if results.model else [*folds]
    names += ["saved model"] if results.model else []

    def windows(name: str, edges: Sequence[Sequence[datetime | None]], colour: str, **more: object) -> Plotly:
        found = [
            (place, start, end) for place, (start, end) in enumerate(edges) if start and end and start < end
        ]
        # A bar's length on a date axis is in milliseconds.
        unit = DAY / 86_400_000 if results.data.dated else DAY
        return bars(name, [(b - a) / unit for _, a, b in found], [place for place, _, _ in found], colour) | {
            "orientation": "h",
            "base": [instant(start, results) for _, start, _ in found],
            "hovertext": [f"{moment(a, results)} to {moment(b, results)}" for _, a, b in found],
            "hoverinfo": "text+name",
            **more,
        }

    assessed = {s: [(fold.start if fold.stage == s else None, fold.end) for fold in folds] for s in STAGES}
    data = [windows(f"assessed: {s}", assessed[s], STAGE_PENS[s].colour) for s in STAGES]
    if results.kind != "evaluate":
        data[:0] = [
            windows("training", [(row.train_start, row.train_end) for row in rows], PALE),
            windows("waiting for labels", [(fold.train_end, fold.start) for fold in folds], GREY, width=0.1),
        ]
    note = thinned(len(everyone), MOST_FOLDS, "folds")
    x, more = time_axis(results) | {"showgrid": True}, {"barmode": "overlay", "bargap": 0.35}
    y, height = rows_axis("", names), 80 + 26 * len(rows)
    yield Chart("timeline", "Timeline of the folds", data, x, y, note, height, more)


def by_day(results: RunResult) -> Iterator[Chart]:
    """Volume and fraud over the whole file, with both stages shaded."""
    if len(days := results.data.by_day) < 3:
        return
    pooled, first = (
        Activity.of(days, most=MOST_BARS, period=results.plan.period),
        datetime.fromisoformat(str(days[0].day)),
    )
    middles = (first + (place + 0.5) * pooled.step * DAY for place in range(len(pooled.volume)))
    x = [instant(middle, results) for middle in middles]
    note = f"Each bar is the mean of {pooled.step} days." if pooled.step > 1 else ""
    more = {"shapes": list(_stages(results)), "bargap": 0}
    series = ("transactions", pooled.volume, SLATE), ("frauds", pooled.frauds, VERMILION)
    for name, values, colour in series:
        data, words = [bars(name, x, values.round(3).tolist(), colour, showlegend=False)], name.capitalize()
        y = axis(f"{words} per day", range=[0, 1.15 * float(values.max()) or 1])
        yield Chart(f"{name}_by_day", f"{words} by day", data, time_axis(results), y, note, 240, more)


def _stages(results: RunResult) -> Iterator[Plotly]:
    for stage in STAGES:
        if (start := results.stage_folds(stage)[0].start) and (end := results.stage_folds(stage)[-1].end):
            x0, x1 = instant(start, results), instant(end, results)
            label = {"text": stage, "textposition": "top right" if stage == "validation" else "top left"}
            box = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "x0": x0, "x1": x1}
            look = {"fillcolor": tint(STAGE_PENS[stage].colour, 0.15), "line": {"width": 0}}
            yield {**box, **look, "label": label | {"font": {"size": 11}}}


def by_hour(results: RunResult) -> Iterator[Chart]:
    """Volume and the fraud rate around the clock."""
    if len(hours := results.data.by_hour) < 2:
        return
    pooled = Activity.of(hours, most=24)
    words = "Hour of day" if results.data.dated else "Hour of day, counted from the start of the data"
    x = axis(words, dtick=3, showgrid=False)
    rate = [None if np.isnan(value) else value for value in pooled.rate.tolist()]
    for name, heading, values, colour, y in (
        ("transactions_by_hour", "Transactions by hour", pooled.volume.tolist(), SLATE, axis("Transactions")),
        ("fraud_by_hour", "Fraud rate by hour", rate, VERMILION, share_axis("Transactions that are fraud")),
    ):
        yield Chart(name, heading, [bars("", range(24), values, colour, showlegend=False)], x, y, height=240)


def maturity(results: RunResult) -> Iterator[Chart]:
    """The share of frauds reported by each age, and the delay that the folds wait."""
    plan = results.plan
    if not (found := plan.maturity):
        return
    days, delay = range(len(found.share)), parse_duration(plan.delay, "--delay") / DAY
    data = [line("reported", days, found.share, Pen(BLUE), showlegend=False)]
    x = axis("Days since the transaction", rangemode="tozero")
    y, note = share_axis("Frauds reported", range=[0, 1.03]), sentences.maturity_sentence(found)
    more = {"shapes": [upright(delay, f"delay {plan.delay}", x, days)]}
    yield Chart("maturity", "How late labels arrive", data, x, y, note, 240, more)
