"""How the candidates differ: each metric against each searched parameter, and over fraud weights."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, get_args

from fraudfold.metrics.registry import title
from fraudfold.report import comparisons, tables
from fraudfold.report.format import capital, parameter_text, spaced, thinned
from fraudfold.report.plots.axes import axis, log_axis, named_axis, share_axis
from fraudfold.report.plots.chart import Chart, Plotly, literal
from fraudfold.report.plots.colours import GREY, SHARES, STAGE_PENS, tint
from fraudfold.report.plots.marks import bars, line, upright, whiskers
from fraudfold.results.schema import CandidateResult, MetricSummary, RunResult

Line = Literal["validation", "test", "training"]
MOST_SWEEPS, MOST_NUMBERS, MOST_NAMES = 12, 60, 10


@dataclass(frozen=True)
class Sweep:
    """A searched parameter: its values in order, and at each the candidate that did best on validation."""

    name: str
    parameter: str
    values: list[Any]
    candidates: list[CandidateResult]
    note: str

    @property
    def numeric(self) -> bool:
        return all(map(_is_number, self.values))


def sweeps(results: RunResult) -> list[Sweep]:
    """The choice between models, and then each model's searched parameters, the selected model's first."""
    working = [each for each in results.ranked() if each.threshold]
    models: dict[str, list[CandidateResult]] = {}
    for each in working:
        models.setdefault(each.model, []).append(each)
    what = "score" if results.kind == "evaluate" else "model"
    found = [_sweep(what, what, [(each.model, each) for each in working])]
    for model, group in models.items():
        for names in _choices(group):
            parameter = ", ".join(names)
            tried = [(_value(each.params, names), each) for each in group]
            found.append(_sweep(f"{model} {parameter}", parameter, tried))
    return [sweep for sweep in found if len(sweep.values) > 1]


def _choices(group: list[CandidateResult]) -> list[list[str]]:
    """Each parameter alone; but those with one value each, set on the same candidates, are one choice."""
    choices: dict[object, list[str]] = {}
    for name in dict.fromkeys(name for each in group for name in each.params):
        holders = tuple(name in each.params for each in group)
        fixed = len({each.params[name] for each in group if name in each.params}) == 1
        choices.setdefault(holders if fixed else name, []).append(name)
    return list(choices.values())


def _value(params: dict[str, Any], names: list[str]) -> Any:
    if names[0] not in params:
        return "default"
    return ", ".join(parameter_text(params[name]) for name in names) if names[1:] else params[names[0]]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _sweep(name: str, parameter: str, tried: list[tuple[Any, CandidateResult]]) -> Sweep:
    """`tried` comes best first, so a cap keeps the best values and the selected candidate keeps its own."""
    best: dict[Any, CandidateResult] = {}
    for value, candidate in tried:
        best.setdefault(value, candidate)
    most = MOST_NUMBERS if all(map(_is_number, best)) else MOST_NAMES
    values = sorted(list(best)[:most], key=lambda v: (0, v, "") if _is_number(v) else (1, 0, str(v)))
    names = parameter.split(", ")
    varies = len({str({k: v for k, v in c.params.items() if k not in names}) for _, c in tried}) > 1
    notes = [
        "For each value, the other settings are those that did best on validation." if varies else "",
        f"Showing the best {most} of {len(best):,} values." if len(best) > most else "",
    ]
    return Sweep(name, parameter, values, [best[value] for value in values], " ".join(filter(None, notes)))


def sweep_charts(results: RunResult, sweep: Sweep) -> Iterator[Chart]:
    """One chart for each leading metric, that of the selection first."""
    x = sweep.values if sweep.numeric else list(range(len(sweep.values)))
    labels = [parameter_text(value) for value in sweep.values]
    if not sweep.numeric:
        across = named_axis(sweep.parameter, labels, width=max(40 // len(x), 10))
    else:
        wide = x[0] > 0 and x[-1] >= 25 * x[0]
        across = log_axis(sweep.parameter, x) if wide else axis(sweep.parameter)
        places = [math.log(value) for value in x] if wide else x
        if len(x) <= 6 and min(b - a for a, b in pairwise(places)) > (places[-1] - places[0]) / 10:
            across |= {"tickvals": x, "ticktext": labels}
    chosen = [place for place, each in enumerate(sweep.candidates) if each.name == results.selected]
    shapes = [upright(x[place], "selected", across, x) for place in chosen]
    for metric in dict.fromkeys([results.selection.metric, *comparisons.leading_metrics(results, ks=3)]):
        if data := [trace for stage in get_args(Line) for trace in _series(results, sweep, x, stage, metric)]:
            words = capital(title(metric))
            name, heading = f"{metric} by {sweep.name}", f"{words} by {sweep.parameter}"
            y = axis(words, hoverformat=".3f")
            yield Chart(name, heading, data, across, y, height=260, more={"shapes": shapes})


def _measured(
    results: RunResult, candidate: CandidateResult, stage: Line, metric: str
) -> MetricSummary | None:
    if stage == "training":
        return candidate.train.get("test", {}).get(metric)
    selection = results.selection
    # A policy's figure or a loss is pooled over the folds, and has no spread.
    if metric == selection.metric and (selection.by != metric or metric not in candidate.stages[stage]):
        return MetricSummary(candidate.selection[stage], None, [])
    return candidate.stages[stage].get(metric)


def _series(results: RunResult, sweep: Sweep, x: list[Any], stage: Line, metric: str) -> Iterator[Plotly]:
    """A line in a band over numbers; dots with whiskers, side by side, over names."""
    points = [
        (place, candidate.name, found.mean, 2 * (found.std or 0))
        for place, candidate in zip(x, sweep.candidates, strict=True)
        if (found := _measured(results, candidate, stage, metric)) and found.mean is not None
    ]
    if not points:
        return
    at, names, mean, reach = (list(column) for column in zip(*points, strict=True))
    low, high = ([m + sign * r for m, r in zip(mean, reach, strict=True)] for sign in (-1, 1))
    if min(mean) >= 0 and max(mean) <= 1:
        low, high = [max(value, 0) for value in low], [min(value, 1) for value in high]
    pen = STAGE_PENS[stage]
    hover: Plotly = {"text": [literal(name) for name in names], "hovertemplate": "%{text}<br>%{y}"}
    if not sweep.numeric:
        shift = {"validation": -0.12, "test": 0.12, "training": -0.3}[stage]
        spread: Plotly = {"error_y": whiskers(mean, low, high, pen.colour)} if any(reach) else {}
        yield line(stage, [place + shift for place in at], mean, pen, mode="markers", **spread, **hover)
        return
    if any(reach):
        band: Plotly = {"mode": "none", "fill": "toself", "fillcolor": tint(pen.colour, 0.13)}
        yield line(stage, at + at[::-1], high + low[::-1], pen, showlegend=False, **band, hoverinfo="skip")
    yield line(stage, at, mean, pen, dots=True, **hover)


def weight_charts(results: RunResult) -> Iterator[Chart]:
    """Precision, recall and F1 over fraud weights: at 0.5, and at the tuned threshold."""
    if not (everyone := tables.weight_sweep(results)):
        return
    swept = spaced(everyone, MOST_NAMES)
    weights = [parameter_text(each.params["fraud_weight"]) for each in swept]
    precision, recall = SHARES["precision"].colour, SHARES["recall"].colour
    looks = {"precision": (precision, "/"), "recall": (recall, ""), "f1": (GREY, ".")}
    at_half = [each.at_half["test"] for each in swept]
    tuned = [each.threshold.test for each in swept if each.threshold]
    x, y = named_axis("fraud_weight", weights), share_axis("Test stage", range=[0, 1])
    for points, name, words in (
        (at_half, "weights_at_half", "Alerting at the model’s own 0.5"),
        (tuned, "weights_tuned", "Alerting at each weight’s tuned threshold"),
    ):
        data = [
            bars(title(metric), range(len(swept)), [point[metric] for point in points], colour, hatch=hatch)
            for metric, (colour, hatch) in looks.items()
        ]
        yield Chart(name, words, data, x, y, thinned(len(everyone), MOST_NAMES, "weights"))
