"""Numbers, names and times as text."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from datetime import date, datetime
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import TypeVar

from fraudfold.durations import EPOCH, format_time
from fraudfold.results.monitoring import MonitorResult
from fraudfold.results.schema import Interval, Overview

Formatter = Callable[[float | None], str]
Item = TypeVar("Item")

UNDEFINED = "n/a"


def printable(text: object) -> str:
    """Text with its control and direction characters spelled out, so that it cannot act on a terminal."""

    def spelled(match: re.Match[str]) -> str:
        hidden = unicodedata.category(match[0]) in ("Cc", "Cf", "Cs", "Zl", "Zp")
        return match[0].encode("unicode_escape").decode() if hidden else match[0]

    return re.sub(r"[^ -~]", spelled, str(text))


def figure(value: float | None) -> str:
    """Three decimals for a share; fewer for larger numbers."""
    if value is None:
        return UNDEFINED
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.2f}" if abs(value) > 1 else f"{value:.3f}"


def percent(value: float | None) -> str:
    """A share with two significant digits or more. Only the whole is 100%."""
    if value is None:
        return UNDEFINED
    size = abs(value)
    if 0.995 <= size < 1:
        return f"{math.trunc(value * 1000) / 1000:.1%}"
    if not round(size, 6):
        return "0%"
    if size < 0.0001:
        return f"{value:.4%}"
    return f"{value:.{0 if size >= 0.1 else 1 if size >= 0.01 else 2}%}"


def quantity(value: float | None) -> str:
    """A rate or a sum of money, with two significant digits or more."""
    if value is None:
        return UNDEFINED
    return f"{value:,.{0 if abs(value) >= 100 or not value else 1 if abs(value) >= 1 else 2}f}"


def count(value: float | None) -> str:
    """A whole number. Weights and repeats make fractions of counts, which are rounded."""
    return UNDEFINED if value is None else f"{value:,.0f}"


def threshold_text(value: float | None, *, reverse: bool = False) -> str:
    """A threshold, rounded down: 0.666667 would miss every score of two thirds. No score reaches None.

    Where lower is riskier, it is rounded up.
    """
    if value is None:
        return "−∞" if reverse else "∞"
    digits = max(6, len(f"{abs(value):.0f}") + 2)
    rounded = Context(digits, ROUND_CEILING if reverse else ROUND_FLOOR).create_decimal(repr(value))
    return f"{float(rounded):.{digits}g}"


def plural(number: float, noun: str) -> str:
    """A count with its noun."""
    return f"{count(number)} {noun}{'' if round(number) == 1 else 's'}"


def capital(text: str) -> str:
    """Text with a capital first letter, and the rest as it is."""
    return text[:1].upper() + text[1:]


def first_few(names: Sequence[str], most: int, *, between: str = ", ") -> str:
    """The first few names, and how many more there are."""
    return between.join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")


def parameter_text(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def spaced(items: Sequence[Item], most: int) -> list[Item]:
    """All the items, or `most` of them evenly spaced from the first to the last."""
    if len(items) <= most:
        return list(items)
    return [items[round(place * (len(items) - 1) / (most - 1))] for place in range(most)]


def thinned(total: int, most: int, things: str) -> str:
    """What to say where `spaced` has left some out."""
    return f"Showing {most} of {total:,} {things}; results.json has all." if total > most else ""


def span(low: float | None, high: float | None, formatter: Formatter = figure) -> str:
    """An interval, or nothing where it is undefined."""
    return "" if low is None or high is None else f"{formatter(low)} to {formatter(high)}"


def bracketed(found: Interval, formatter: Formatter = figure) -> str:
    """A value, and in brackets its interval where it has one."""
    interval = span(found.low, found.high, formatter)
    return formatter(found.value) + (f" ({interval})" if interval else "")


def moment(time: date, results: Overview | MonitorResult) -> str:
    """A time as a date or, where times are offsets from an unknown start, as a day number."""
    time = time if isinstance(time, datetime) else datetime(time.year, time.month, time.day)
    if results.data.dated:
        return format_time(time)
    return f"day {(time - EPOCH).days} at {time:%H:%M}".removesuffix(" at 00:00")
