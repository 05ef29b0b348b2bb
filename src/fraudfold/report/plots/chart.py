"""A chart as plain values, which the page draws and Python wraps."""

import html
import re
from dataclasses import dataclass, field
from typing import Any

from fraudfold.report.format import printable
from fraudfold.report.plots.colours import INK

Plotly = dict[str, Any]

FONT = "-apple-system, BlinkMacSystemFont, 'Segoe UI', Roboto, Arial, sans-serif"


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
