"""Durations as users write them, and instants as the kernels count them."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from fraudfold.errors import InputError

TICK = timedelta(microseconds=1)
MINUTE = timedelta(minutes=1)
HOUR = timedelta(hours=1)
DAY = timedelta(days=1)
EPOCH = datetime(1970, 1, 1)
LONGEST = 36_500 * DAY

_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "min": MINUTE, "s": timedelta(seconds=1)}

Duration = str | timedelta


def parse_duration(value: Duration, flag: str) -> timedelta:
    """Read a positive duration such as ``30min``, ``36h``, ``7d`` or ``4w``.

    >>> parse_duration("36h", "--delay")
    datetime.timedelta(days=1, seconds=43200)
    """
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif match := re.fullmatch(r"(\d+(?:\.\d+)?) ?(w|d|h|min|s)", str(value).strip().lower()):
        seconds = float(match[1]) * _UNITS[match[2]].total_seconds()
    else:
        raise InputError(
            f"`{flag} {value}` is not a duration. Write a number and a unit: 30min, 36h, 7d or 4w."
        )
    if not 1 <= seconds <= LONGEST.total_seconds():
        raise InputError(f"`{flag} {value}` must be above zero and at most 100 years, such as 7d.")
    return timedelta(seconds=round(seconds))


def parse_durations(values: Duration | Sequence[Duration], flag: str, *, most: int) -> tuple[timedelta, ...]:
    """Read several durations, listed or separated by commas, and give them shortest first."""
    values = values.split(",") if isinstance(values, str) else values
    given = [values] if isinstance(values, timedelta) else values
    lengths = tuple(sorted({parse_duration(value, flag) for value in given}))
    if not 1 <= len(lengths) <= most:
        raise InputError(f"{flag} takes 1 to {most} lengths, not {len(lengths)}. Try 1d,7d,30d.")
    return lengths


def format_duration(span: timedelta) -> str:
    """Write a duration in the largest unit, up to days, that is exact.

    >>> format_duration(timedelta(hours=36))
    '36h'
    """
    unit = next((name for name in ("d", "h", "min") if not span % _UNITS[name]), "s")
    return f"{span // _UNITS[unit]}{unit}"


def spell_duration(span: timedelta) -> str:
    """An exact duration, as it would follow "the last".

    >>> spell_duration(timedelta(hours=84)), spell_duration(timedelta(hours=1))
    ('84 hours', 'hour')
    """
    count, unit = re.split(r"(?<=\d)(?=\D)", format_duration(span))
    name = {"d": "day", "h": "hour", "min": "minute", "s": "second"}[unit]
    return name if count == "1" else f"{count} {name}s"


def ticks(moment: datetime | timedelta) -> int:
    """Microseconds in a duration, or from 1970 to a time without a zone."""
    return (moment - EPOCH if isinstance(moment, datetime) else moment) // TICK


def floor(moment: datetime, step: timedelta) -> datetime:
    """The last multiple of ``step`` at or before ``moment``."""
    return moment - (moment - EPOCH) % step


def format_span(span: timedelta) -> str:
    """A length of time for a sentence, rounded down.

    >>> format_span(timedelta(days=61, hours=5))
    '61 days'
    """
    sizes = {"day": DAY, "hour": HOUR, "minute": MINUTE}
    unit = next((name for name, size in sizes.items() if span >= 3 * size or not span % size), "minute")
    count = max(span // sizes[unit], 0)
    return f"{count:,} {unit}{'' if count == 1 else 's'}"


def format_time(moment: datetime) -> str:
    """A date, with its time of day unless that is midnight."""
    return f"{moment:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
