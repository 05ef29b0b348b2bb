"""Lines, bars and rules."""

import math
from collections.abc import Sequence
from typing import Any

from fraudfold.report.plots.chart import Plotly, literal
from fraudfold.report.plots.colours import INK, Pen
from fraudfold.results.schema import Number

Values = Sequence[Any]


def line(name: str, x: Values, y: Values, pen: Pen, *, dots: bool = False, **more: Any) -> Plotly:
    """A series, with markers if asked for or if a line alone would not show."""
    return {
        "type": "scatter",
        "name": literal(name),
        "legendgroup": literal(name),
        "x": list(x),
        "y": list(y),
        "mode": "lines+markers" if dots or len(x) == 1 else "lines",
        "line": {"color": pen.colour, "dash": pen.dash, "width": pen.width},
        "marker": {"color": pen.colour, "symbol": pen.symbol, "size": 7},
        **more,
    }


def rings(name: str, x: Values, y: Values, **more: Any) -> Plotly:
    """Where a threshold lies on other series."""
    ring = {"symbol": "circle", "size": 11, "color": "white", "line": {"color": INK, "width": 2}}
    return line(name, x, y, Pen(INK), mode="markers", marker=ring, cliponaxis=False, **more)


def bars(name: str, x: Values, y: Values, colour: str, *, hatch: str = "", **more: Any) -> Plotly:
    """A series of bars; `hatch` is the cue beside the colour."""
    pattern = {"shape": hatch, "size": 6, "solidity": 0.25, "fgcolor": "white", "fillmode": "overlay"}
    marker = {"color": colour, **({"pattern": pattern} if hatch else {})}
    named = {"name": literal(name), "legendgroup": literal(name)}
    return {"type": "bar", **named, "x": list(x), "y": list(y), "marker": marker, **more}


def whiskers(values: Sequence[Number], low: Sequence[Number], high: Sequence[Number], colour: str) -> Plotly:
    """Error bars from `low` to `high`, where both are defined."""
    above, below = list(map(_distance, values, high)), list(map(_distance, values, low))
    look = {"color": colour, "thickness": 1.5, "width": 3}
    return {"array": above, "arrayminus": below, "symmetric": False, **look}


def _distance(value: Number, end: Number) -> Number:
    return None if value is None or end is None else abs(end - value)


def upright(x: float, label: str, across: Plotly, among: Sequence[float]) -> Plotly:
    """A vertical rule `among` the rising values of an axis, labelled above the plot so as to cover nothing.

    Plotly cuts a label off at the ends of the axis, so it runs from the rule towards the middle.
    """
    low, high = among[0], among[-1]
    middle = math.sqrt(low * high) if across.get("type") == "log" else (low + high) / 2
    rule = {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    words = {"text": label, "textposition": "end", "textangle": 0, "font": {"size": 11, "color": INK}}
    anchors = {"xanchor": "left" if x < middle else "right", "yanchor": "bottom", "padding": 2}
    return rule | {"line": {"color": INK, "width": 1, "dash": "dot"}, "label": words | anchors}
