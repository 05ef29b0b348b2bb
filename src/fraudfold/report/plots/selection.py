"""How the candidates differ: each metric against each searched parameter, and over fraud weights."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from fraudfold.report import comparisons, sentences, tables
from fraudfold.report.plots.chart import (
    GREY,
    SHARES,
    STAGES,
    Chart,
    Spec,
    axis,
    bars,
    line,
    literal,
    log_axis,
    named_axis,
    share_axis,
    tint,
    upright,
    whiskers,
)
from fraudfold.report.sentences import Results, capital, title

MOST_SWEEPS, MOST_NUMBERS, MOST_NAMES = 12, 60, 10


@dataclass(frozen=True)
class Sweep:
    """A searched parameter: its values in order, and at each the candidate that did best on validation."""

    name: str
    parameter: str
    values: list[Any]
    candidates: list[Results]
    note: str

    @property
    def numeric(self) -> bool:
        return all(map(_is_number, self.values))


def sweeps(results: Results) -> list[Sweep]:
    """The choice between models, and then each model's searched parameters, the selected model's first."""
    working = [each for each in comparisons.ranked(results) if not each["error"]]
    models: dict[str, list[Results]] = {}
    for each in working:
        models.setdefault(each["model"], []).append(each)
    what = "score" if results["kind"] == "evaluate" else "model"
    found = [_sweep(what, what, [(each["model"], each) for each in working])]
    for model, group in models.items():
        for names in _choices(group):
            parameter = ", ".join(names)
            tried = [(_value(each["params"], names), each) for each in group]
            found.append(_sweep(f"{model} {parameter}", parameter, tried))
    return [sweep for sweep in found if len(sweep.values) > 1]


def _choices(group: list[Results]) -> list[list[str]]:
    """Each parameter alone; but those with one value each, set on the same candidates, are one choice."""
    choices: dict[object, list[str]] = {}
    for name in dict.fromkeys(name for each in group for name in each["params"]):
        holders = tuple(name in each["params"] for each in group)
        fixed = len({each["params"][name] for each in group if name in each["params"]}) == 1
        choices.setdefault(holders if fixed else name, []).append(name)
    return list(choices.values())


def _value(params: Results, names: list[str]) -> Any:
    if names[0] not in params:
        return "default"
    return ", ".join(sentences.setting(params[name]) for name in names) if names[1:] else params[names[0]]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _sweep(name: str, parameter: str, tried: list[tuple[Any, Results]]) -> Sweep:
    """`tried` comes best first, so a cap keeps the best values and the selected candidate keeps its own."""
    best: dict[Any, Results] = {}
    for value, candidate in tried:
        best.setdefault(value, candidate)
    most = MOST_NUMBERS if all(map(_is_number, best)) else MOST_NAMES
    values = sorted(list(best)[:most], key=lambda v: (0, v, "") if _is_number(v) else (1, 0, str(v)))
    names = parameter.split(", ")
    varies = len({str({k: v for k, v in c["params"].items() if k not in names}) for _, c in tried}) > 1
    notes = [
        "For each value, the other settings are those that did best on validation." * varies,
        f"Showing the best {most} of {len(best):,} values." * (len(best) > most),
    ]
    return Sweep(name, parameter, values, [best[value] for value in values], " ".join(filter(None, notes)))


def sweep_charts(results: Results, sweep: Sweep) -> Iterator[Chart]:
    """One chart for each leading metric, that of the selection first."""
    x = sweep.values if sweep.numeric else list(range(len(sweep.values)))
    labels = [sentences.setting(value) for value in sweep.values]
    if not sweep.numeric:
        across = named_axis(sweep.parameter, labels, width=max(40 // len(x), 10))
    else:
        wide = x[0] > 0 and x[-1] >= 25 * x[0]
        across = log_axis(sweep.parameter, x) if wide else axis(sweep.parameter)
        places = [math.log(value) for value in x] if wide else x
        if len(x) <= 6 and min(b - a for a, b in pairwise(places)) > (places[-1] - places[0]) / 10:
            across |= {"tickvals": x, "ticktext": labels}
    chosen = [place for place, each in enumerate(sweep.candidates) if each["name"] == results["selected"]]
    shapes = [upright(x[place], "selected") for place in chosen]
    for metric in dict.fromkeys(
        [results["selection"]["metric"], *comparisons.leading_metrics(results, ks=3)]
    ):
        if data := [trace for stage in STAGES for trace in _series(results, sweep, x, stage, metric)]:
            words = capital(title(metric))
            yield Chart(
                f"{metric} by {sweep.name}",
                f"{words} by {sweep.parameter}",
                data,
                across,
                axis(words, hoverformat=".3f"),
                height=260,
                more={"shapes": shapes},
            )


def _measured(results: Results, candidate: Results, stage: str, metric: str) -> Results:
    if stage == "training":
        return candidate.get("train", {}).get("test", {}).get(metric, {})
    selection = results["selection"]
    # A policy's figure or a loss is pooled over the folds, and has no spread.
    if metric == selection["metric"] and (selection["by"] != metric or metric not in candidate[stage]):
        return {"mean": candidate["selection"][stage]}
    return candidate[stage].get(metric, {})


def _series(results: Results, sweep: Sweep, x: list[Any], stage: str, metric: str) -> Iterator[Spec]:
    """A line in a band over numbers; dots with whiskers, side by side, over names."""
    points = [
        (place, candidate["name"], found["mean"], 2 * (found.get("std") or 0))
        for place, candidate in zip(x, sweep.candidates, strict=True)
        if (found := _measured(results, candidate, stage, metric)).get("mean") is not None
    ]
    if not points:
        return
    at, names, mean, reach = (list(column) for column in zip(*points, strict=True))
    low, high = ([m + sign * r for m, r in zip(mean, reach, strict=True)] for sign in (-1, 1))
    if min(mean) >= 0 and max(mean) <= 1:
        low, high = [max(value, 0) for value in low], [min(value, 1) for value in high]
    pen = STAGES[stage]
    hover: Spec = {"text": [literal(name) for name in names], "hovertemplate": "%{text}<br>%{y}"}
    if not sweep.numeric:
        shift = {"validation": -0.12, "test": 0.12, "training": -0.3}[stage]
        spread: Spec = {"error_y": whiskers(mean, low, high, pen.colour)} if any(reach) else {}
        yield line(stage, [place + shift for place in at], mean, pen, mode="markers", **spread, **hover)
        return
    if any(reach):
        band: Spec = {
            "mode": "none",
            "fill": "toself",
            "fillcolor": tint(pen.colour, 0.13),
            "hoverinfo": "skip",
        }
        yield line(stage, at + at[::-1], high + low[::-1], pen, showlegend=False, **band)
    yield line(stage, at, mean, pen, dots=True, **hover)


def weight_charts(results: Results) -> Iterator[Chart]:
    """Precision, recall and F1 over fraud weights: at 0.5, and at the tuned threshold."""
    if not (everyone := tables.weight_sweep(results)):
        return
    swept = sentences.spaced(everyone, MOST_NAMES)
    weights = [sentences.setting(each["params"]["fraud_weight"]) for each in swept]
    looks = {
        "precision": (SHARES["precision"].colour, "/"),
        "recall": (SHARES["recall"].colour, ""),
        "f1": (GREY, "."),
    }
    for key, name, words in (
        ("at_half", "weights_at_half", "Alerting at the model’s own 0.5"),
        ("threshold", "weights_tuned", "Alerting at each weight’s tuned threshold"),
    ):
        data = [
            bars(
                title(metric),
                range(len(swept)),
                [each[key]["test"][metric] for each in swept],
                colour,
                hatch=hatch,
            )
            for metric, (colour, hatch) in looks.items()
        ]
        note = sentences.thinned(len(everyone), MOST_NAMES, "weights")
        yield Chart(
            name,
            words,
            data,
            named_axis("fraud_weight", weights),
            share_axis("Test stage", range=[0, 1]),
            note,
        )
