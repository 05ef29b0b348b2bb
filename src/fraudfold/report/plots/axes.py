"""The axes that all charts share."""

import math
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

from fraudfold.durations import DAY, EPOCH
from fraudfold.report.plots.chart import Plotly, literal
from fraudfold.report.plots.colours import GREY, PALE, RULE
from fraudfold.results.monitoring import MonitorResult
from fraudfold.results.schema import RunResult

# The year goes on a line of its own, or months run into each other on a phone.
_DATE_TICKS = {"tickangle": 0, "tickformatstops": [{"dtickrange": ["M1", "M6"], "value": "%b\n%Y"}]}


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
    shares = {"tickangle": 0, "tickformat": ".3~%", "hoverformat": ".2~%", "rangemode": "tozero"}
    return axis(title, **(shares | options))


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


def time_axis(results: RunResult | MonitorResult) -> Plotly:
    """The axis for values from `instant`."""
    if results.data.dated:
        zone = results.data.timezone
        return axis("Date" + (f" ({zone})" if zone else ""), type="date", showgrid=False, **_DATE_TICKS)
    return axis("Days from the start of the data", showgrid=False, hoverformat=".2~f")


def instant(time: date, results: RunResult | MonitorResult) -> str | float:
    """A time as it is or, where times are offsets from an unknown start, as a number of days."""
    return time.isoformat() if results.data.dated else (datetime.fromisoformat(str(time)) - EPOCH) / DAY
