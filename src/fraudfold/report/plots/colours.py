"""Colours, and the line styles that say the same without them."""

from dataclasses import dataclass

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
INK, GREY, PALE, RULE = "#1b2430", "#6b7480", "#c5cbd3", "#e9ecf0"
SLATE = "#a5acb6"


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
CANDIDATE_PENS = (
    Pen(BLUE, width=3),
    Pen(ORANGE, "dash", width=1.5),
    Pen(GREEN, "dot", width=1.5),
    Pen(PURPLE, "dashdot", width=1.5),
    Pen(SKY, "longdash", width=1.5),
    Pen(VERMILION, "longdashdot", width=1.5),
)
BASELINE_PENS = (Pen(INK, width=1.2), Pen(GREY, "dash", width=1.2))
REFERENCE_PEN = Pen(PALE, "dot")
LEVEL_PEN = Pen(INK, "dot", width=1.2)


def tint(colour: str, opacity: float) -> str:
    """A colour that lets others show through."""
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"
