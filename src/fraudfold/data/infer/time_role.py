"""Which columns hold the time of the transaction."""

from collections.abc import Sequence
from itertools import takewhile

import polars as pl

from fraudfold.data.infer.profile import Profile
from fraudfold.data.infer.rules import HOLDERS, REPORT, UNITS, WHEN, Guess, Rule, first_match


def _plain_time(column: Profile) -> bool:
    return column.shape == "time" and column.words <= WHEN | {"tx"}


def _own_time(column: Profile) -> bool:
    return column.shape == "time" and not column.words & {"later", *HOLDERS}


def _count(column: Profile) -> bool:
    return column.numeric and column.words <= WHEN | UNITS | {"tx", "step"}


def _of_transaction(column: Profile) -> tuple[bool, bool]:
    return "tx" in column.words, "created" not in column.words


# The first of these outrank a year, a month and a day in columns of their own. The others do not.
_CLEAR_TIMES: list[Rule[Profile]] = [
    Rule("plainly named times of day", lambda c: _plain_time(c) and c.timed, _of_transaction),
    Rule("Unix times", lambda c: _count(c) and c.words & WHEN and c.is_unix),
    Rule("plainly named dates", _plain_time, _of_transaction),
]
_OTHER_TIMES: list[Rule[Profile]] = [
    Rule(
        "a count named time, date or step",
        lambda c: _count(c) and c.words & {"time", "date", "step"} and "hour" not in c.words,
        lambda c: "day" not in c.words,
    ),
    Rule("times named after the transaction", lambda c: _own_time(c) and "tx" in c.words, lambda c: c.timed),
    Rule("times of any name", _own_time, lambda c: c.timed, asks=True),
    Rule("times of the settlement or the account", lambda c: c.shape == "time", asks=True),
    Rule(
        "a count of one unit, too varied to be a part of a date",
        lambda c: _count(c) and len(c.words & UNITS) == 1 and c.distinct > (31 if "day" in c.words else 60),
        asks=True,
    ),
    Rule(
        "named time, in an unknown form",
        lambda c: c.garbled and c.words & {"time", "date"} and c.words <= WHEN | {"tx"},
        asks=True,
    ),
]


def time(columns: Sequence[Profile]) -> Guess:
    """One column of times; or dates and a time of day; or year, month and day; or a count of time."""
    own = [column for column in columns if not column.words & (REPORT | {"aside", "measure"})]
    name = first_match(own, _CLEAR_TIMES, "time").name
    if not name and len(calendar := _parts(columns, "year", "month", "day")) == 3:
        parts = calendar + _time_of_day(columns)
        return Guess(tuple(c.name for c in parts), "they are the parts of a date and time")
    if not (name := name or first_match(own, _OTHER_TIMES, "time").name):
        return Guess()
    best = next(column for column in own if column.name == name)
    clock = [] if best.timed or best.is_unix else [c for c in _time_of_day(columns) if c is not best]
    if clock and (best.shape == "time" or clock[0].shape == "clock"):
        return Guess((name, *(c.name for c in clock)), "they hold a date and a time of day")
    return Guess((name,), "it holds times" if best.shape == "time" else "its name says time")


def _parts(columns: Sequence[Profile], *words: str) -> list[Profile]:
    """The numeric column named for each part of a time, up to the first that has none."""
    found = (next((c for c in columns if c.words - {"tx", "date"} == {w} and c.numeric), None) for w in words)
    return list(filter(None, takewhile(bool, found)))


def _time_of_day(columns: Sequence[Profile]) -> list[Profile]:
    plain = [c for c in columns if c.words <= WHEN | {"tx", "hour", "day"} and c.words & {"time", "hour"}]
    digits = pl.col("cell").str.zfill(6).str.contains(r"^(?:[01][0-9]|2[0-3])[0-5][0-9][0-5][0-9]$")
    return (
        [c for c in plain if c.shape == "clock"][:1]
        or _parts(columns, "hour", "minute", "second")
        or [c for c in plain if "day" not in c.words and c.share(digits) > 0.95][:1]
    )
