"""How a feature's value is put to an investigator."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import numpy as np

from fraudfold.durations import MINUTE, format_span

VAST = 100


@dataclass(frozen=True)
class Wording:
    """Templates of a phrase. The slots are {value}, its plural's {s}, and those of `FeatureSpec.phrase`.

    Attributes:
        text: For an ordinary value.
        negative: For one below zero, which is then written without its sign.
        special: For the values that also stand for something else, such as having no history.
        capped: For a time that has reached as far back as the feature looks, and so marks no event.
        vast: For a multiple of `VAST` or more, which is all that a usual amount of about zero can give.
        unit: What the value counts, if it is a time.
        percent: The value is a share.
        names: What to call the values 0, 1 and so on.
        usual: What follows the phrase, to compare it with the typical value.
    """

    text: str = "{name} is {value}"
    negative: str | None = None
    special: Mapping[float, str] = field(default_factory=dict)
    capped: str | None = None
    vast: str | None = None
    unit: timedelta | None = None
    percent: bool = False
    names: tuple[str, ...] = ()
    usual: str = " (usually {})"

    def phrase(self, value: Any, slots: Mapping[str, str], reach: timedelta) -> str:
        if value is None:
            return f"{slots['name']} is blank"
        template = self._special(value, reach) or self.text
        if self.negative and value < 0:
            template, value = self.negative, -value
        return template.format(value=self._written(value), s="" if value == 1 else "s", **slots)

    def comparison(self, value: Any, typical: Any, reach: timedelta) -> str:
        """The typical value, to follow the phrase; nothing where the phrase has no figure to set it by."""
        if typical is None or (value is not None and self._special(value, reach)):
            return ""
        nothing = self._special(typical, reach) and (typical == 0 or self.capped)
        return self.usual.format("none" if nothing else self._written(typical))

    def _special(self, value: Any, reach: timedelta) -> str | None:
        # History is held in float32, which can round a cap down.
        if self.capped and self.unit and value * self.unit >= reach * (1 - 1e-6):
            return self.capped
        return self.vast if self.vast and value >= VAST else self.special.get(value)

    def _written(self, value: Any) -> str:
        if self.names:
            return self.names[int(value)]
        if self.unit:
            span = timedelta(seconds=round(value * self.unit.total_seconds()))
            return format_span(span) if span >= MINUTE else "under a minute"
        if self.percent or self.vast:
            return f"{100.0 * value:.3g}%" if self.percent else f"{value:.3g}"
        return _short(value)


def _short(value: Any) -> str:
    """An amount keeps its cents, since 99.99 tells more than 100.

    >>> [_short(value) for value in (99.99, 150.0, 1234567.8, 0.0000123, "DE")]
    ['99.99', '150', '1,234,567.8', '0.0000123', 'DE']
    """
    if not isinstance(value, float):
        return str(value)
    if abs(value) < 1:
        return np.format_float_positional(value, precision=3, fractional=False, trim="-")
    return f"{value:{',' if abs(value) >= 10_000 else ''}.2f}".rstrip("0").rstrip(".")
