"""A chart as plain values, which the page draws and Python wraps, and the style that all charts share."""

import html
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

from fraudfold.durations import DAY, EPOCH
from fraudfold.report.format import printable
from fraudfold.results.schema import RunResult

Plotly = dict[str, Any]

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
INK, GREY, PALE, RULE = "#1b2430", "#6b7480", "#c5cbd3", "#e9ecf0"
FONT = "-apple-system, BlinkMacSystemFont, 'Segoe UI', Roboto, Arial, sans-serif"
# The year goes on a line of its own, or months run into each other on a phone.
_DATE_TICKS = {"tickangle": 0, "tickformatstops": [{"dtickrange": ["M1", "M6"], "value": "%b\n%Y"}]}


@dataclass(frozen=True)
class Pen:
    """A colour, with a line style and a marker that say the same without it."""

    colour: str
    dash: str = "solid"
    symbol: str = "circle"
    width: float = 2


STAGE_PENS = {
    "validation": Pen(ORANGE, "dash", "square"),
    "test": Pen(BLUE),
    "training": Pen(GREY, "dot", "triangle-up"),
}
SHARES = {
    "recall": Pen(BLUE),
    "value_recall": Pen(GREEN, "dot", "diamond"),
    "precision": Pen(VERMILION, "dash", "square"),
}


@dataclass(frozen=True)
class Chart:
    """`name` is its key in Python. `title` and `note` are plain text; names in `data` are `literal`."""

    name: str
    title: str
    data: list[Plotly]
    x: Plotly
    y: Plotly
    note: str = ""
    height: int = 290
    more: Plotly = field(default_factory=dict)

    @property
    def layout(self) -> Plotly:
        return {
            "xaxis": self.x,
            "yaxis": self.y,
            "height": self.height,
            "margin": {"l": 8, "r": 16, "t": 20, "b": 8},
            "font": {"family": FONT, "size": 12, "color": INK},
            "paper_bgcolor": "white",
            "plot_bgcolor": "white",
            "hovermode": "closest",
            "hoverlabel": {"bgcolor": "white", "font": {"color": INK}, "namelength": -1},
            **self.more,
        }


def literal(text: object, *, width: int | None = None) -> str:
    """Text that Plotly shows as it is, not as tags, a template or TeX. A `width` fits it into two lines."""
    words = printable(text)
    escaped = "<br>".join(html.escape(part, quote=False) for part in _two_lines(words, width or len(words)))
    return re.sub(r"[{$]", lambda match: f"&#{ord(match[0])};", escaped)


def _two_lines(words: str, width: int) -> list[str]:
    """Break after a space or an underscore. The end of a long name is kept, as it tells it from its kin."""
    if len(words) <= width:
        return [words]
    end = max(words.rfind(mark, width // 3, width) for mark in " _") + 1 or width
    rest = words[end:]
    return [words[:end], rest if len(rest) <= width else f"…{rest[1 - width :]}"]


def axis(title: str, **options: Any) -> Plotly:
    """A labelled axis that makes room for its own text."""
    return {
        "title": {"text": literal(title), "standoff": 8, "font": {"size": 12, "color": GREY}},
        "automargin": True,
        "gridcolor": RULE,
        "zeroline": False,
        "showline": True,
        "linecolor": PALE,
        "exponentformat": "none",
        "separatethousands": True,
        **options,
    }


def share_axis(title: str, **options: Any) -> Plotly:
    """An axis of percentages from zero."""
    return axis(
        title,
        **({"tickangle": 0, "tickformat": ".3~%", "hoverformat": ".2~%", "rangemode": "tozero"} | options),
    )


def log_axis(title: str, values: Sequence[float | None], **options: Any) -> Plotly:
    """A logarithmic axis with round ticks, since Plotly's own are bare digits between the powers of ten."""
    positive = [value for value in values if value and value > 0] or [1]
    low, high = math.floor(math.log10(min(positive))), math.ceil(math.log10(max(positive)))
    ratio = max(positive) / min(positive)
    steps = (1, 2, 5) if ratio < 50 else (1, 3) if ratio < 1000 else (1,)
    ticks = [step * 10.0**power for power in range(low, high + 1) for step in steps]
    return axis(f"{title} (log scale)", **({"type": "log", "tickvals": ticks, "tickformat": ",~g"} | options))


def named_axis(title: str, names: Sequence[object], *, width: int = 22, **options: Any) -> Plotly:
    """Names at 0, 1, 2 and so on. Plotly's categories would merge names that wrap or shorten alike."""
    places = {"tickvals": list(range(len(names))), "ticktext": [literal(name, width=width) for name in names]}
    return axis(title, **(places | {"range": [-0.5, len(names) - 0.5], "showgrid": False} | options))


def rows_axis(title: str, names: Sequence[object], *, width: int = 22) -> Plotly:
    """Names from top to bottom."""
    return named_axis(title, names, width=width, range=[len(names) - 0.5, -0.5], ticklabelstandoff=6)


def time_axis(results: RunResult) -> Plotly:
    """The axis for values from `instant`."""
    if results.data.dated:
        zone = results.data.timezone
        return axis("Date" + (f" ({zone})" if zone else ""), type="date", showgrid=False, **_DATE_TICKS)
    return axis("Days from the start of the data", showgrid=False, hoverformat=".2~f")


def instant(time: date, results: RunResult) -> str | float:
    """A time as it is or, where times are offsets from an unknown start, as a number of days."""
    return time.isoformat() if results.data.dated else (datetime.fromisoformat(str(time)) - EPOCH) / DAY


def line(
    name: str, x: Sequence[Any], y: Sequence[Any], pen: Pen, *, dots: bool = False, **more: Any
) -> Plotly:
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


def bars(
    name: str, x: Sequence[Any], y: Sequence[Any], colour: str, *, hatch: str = "", **more: Any
) -> Plotly:
    """A series of bars; `hatch` is the cue beside the colour."""
    pattern = {
        "pattern": {"shape": hatch, "size": 6, "solidity": 0.25, "fgcolor": "white", "fillmode": "overlay"}
    }
    marker = {"color": colour, **(pattern if hatch else {})}
    named = {"name": literal(name), "legendgroup": literal(name)}
    return {"type": "bar", **named, "x": list(x), "y": list(y), "marker": marker, **more}


def whiskers(
    values: Sequence[float | None], low: Sequence[float | None], high: Sequence[float | None], colour: str
) -> Plotly:
    """Error bars from `low` to `high`, where both are defined."""
    above, below = (
        [
            None if value is None or end is None else abs(end - value)
            for value, end in zip(values, ends, strict=True)
        ]
        for ends in (high, low)
    )
    return {
        "array": above,
        "arrayminus": below,
        "symmetric": False,
        "color": colour,
        "thickness": 1.5,
        "width": 3,
    }


def upright(x: float, label: str) -> Plotly:
    """A vertical rule, labelled above the plot where the label can cover nothing."""
    rule = {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    words = {"text": label, "textposition": "end", "textangle": 0, "font": {"size": 11, "color": INK}}
    anchors = {"xanchor": "center", "yanchor": "bottom", "padding": 2}
    return rule | {"line": {"color": INK, "width": 1, "dash": "dot"}, "label": words | anchors}


def tint(colour: str, opacity: float) -> str:
    """A colour that lets others show through."""
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"
