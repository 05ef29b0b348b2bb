"""Guesses at which column plays which part, from the meaning of its name and the look of its values."""

import shlex
from collections.abc import Callable, Sequence
from typing import NamedTuple

import polars as pl

from fraudfold.data.infer.profile import FEW, Profile
from fraudfold.data.labels.values import verdicts
from fraudfold.errors import InputError

MOST_ENTITIES = 3

_WHEN = {"time", "date", "created", "unix"}
_UNITS = {"day", "hour", "minute", "second", "milli"}
_REPORT = {"report", "fraud", "chargeback", "label"}
_HOLDERS = {"card": 5, "account": 4, "customer": 3, "origin": 2}
_ENTITIES = {
    "merchant": 6,
    "destination": 6,
    "device": 5,
    "contact": 4,
    **dict.fromkeys(_HOLDERS, 3),
    "address": 1,
}


class Guess(NamedTuple):
    names: tuple[str, ...] = ()
    reason: str = ""

    @property
    def name(self) -> str | None:
        return self.names[0] if self.names else None


def _ranked(columns: Sequence[Profile], rank: Callable[[Profile], float]) -> list[Profile]:
    """The columns of positive rank, best first."""
    return sorted((column for column in columns if rank(column) > 0), key=rank, reverse=True)


def _best(columns: Sequence[Profile], rank: Callable[[Profile], float], reason: str) -> Guess:
    return next((Guess((column.name,), reason) for column in _ranked(columns, rank)), Guess())


def _question(role: str, flag: str, columns: Sequence[Profile]) -> InputError:
    names = [column.name for column in columns]
    return InputError(
        f"{', '.join(names[:-1])} and {names[-1]} could each be the {role}. "
        f"Choose one, as in `{flag} {shlex.quote(names[0])}`"
    )


def time(columns: Sequence[Profile]) -> Guess:
    """One column of times; or dates and a time of day; or year, month and day; or a count of time."""

    def rank(column: Profile) -> float:
        words = column.words
        if words & (_REPORT | {"aside", "measure"}):
            return 0
        if column.shape == "time":
            if words <= _WHEN | {"tx"}:
                return 4 + column.timed + 0.2 * ("tx" in words) + 0.1 * ("created" not in words)
            if "later" in words or words & _HOLDERS.keys():
                return 0.5
            return 1 + ("tx" in words) + 0.5 * column.timed
        if column.shape in ("number", "digits") and words <= _WHEN | _UNITS | {"tx", "step"}:
            if words & _WHEN and column.is_unix:
                return 4.9
            if words & {"time", "date", "step"} and "hour" not in words:
                return 3 - 0.1 * ("day" in words)
            return 0.4 * (len(words & _UNITS) == 1 and column.distinct > 60 - 29 * ("day" in words))
        return 0.3 * (column.garbled and bool(words & {"time", "date"}) and words <= _WHEN | {"tx"})

    def part(word: str) -> list[Profile]:
        return [c for c in columns if c.words - {"tx", "date"} == {word} and c.shape in ("number", "digits")][
            :1
        ]

    def time_of_day() -> list[Profile]:
        plain = [
            c for c in columns if c.words <= _WHEN | {"tx", "hour", "day"} and c.words & {"time", "hour"}
        ]
        if clocks := [c for c in plain if c.shape == "clock"]:
            return clocks[:1]
        if part("hour"):
            return part("hour") + (part("minute") and part("minute") + part("second"))
        digits = pl.col("cell").str.zfill(6).str.contains(r"^(?:[01][0-9]|2[0-3])[0-5][0-9][0-5][0-9]$")
        return [c for c in plain if "day" not in c.words and c.share(digits) > 0.95][:1]

    ranked = _ranked(columns, rank)
    calendar = part("year") + part("month") + part("day")
    if len(calendar) == 3 and not (ranked and rank(ranked[0]) >= 4):
        return Guess(tuple(c.name for c in calendar + time_of_day()), "they are the parts of a date and time")
    if not ranked:
        return Guess()
    best = ranked[0]
    if len(tied := [column for column in ranked if rank(column) == rank(best) < 2]) > 1:
        raise _question("time of the transaction", "--time", tied)
    clock = [] if best.timed or best.is_unix else [c for c in time_of_day() if c is not best]
    if clock and (best.shape == "time" or clock[0].shape == "clock"):
        return Guess((best.name, *(c.name for c in clock)), "they hold a date and a time of day")
    return Guess((best.name,), "it holds times" if best.shape == "time" else "its name says time")


def label_columns(columns: Sequence[Profile]) -> list[Profile]:
    """The columns whose name and values are both those of a label."""
    return [c for c in columns if _named_as_label(c) and _holds_labels(c)]


def _named_as_label(column: Profile) -> bool:
    return bool(column.words & _REPORT - {"report"}) and column.words <= _REPORT | {"flag", "tx", "status"}


def _holds_labels(column: Profile) -> bool:
    return verdicts(column.values, ())[1].sum() > 0.9 * column.values.len()


def label(columns: Sequence[Profile]) -> Guess:
    """Two plausible labels are a question. A column that only has the name is the last resort."""
    loosely = [
        column
        for column in columns
        if column.words & {"fraud", "chargeback"}
        and not column.words & {"measure", "decided", "final", "code"}
    ]
    for found, reason in (
        (label_columns(columns), "its name and its values are those of a label"),
        (
            [c for c in loosely if _holds_labels(c)],
            "its name mentions fraud and its values are those of a label",
        ),
        (
            [c for c in columns if _named_as_label(c) and c.shape != "time" and c.distinct < FEW],
            "its name says so",
        ),
    ):
        if len(found) > 1:
            raise _question("label", "--label", found)
        if found:
            return Guess((found[0].name,), reason)
    return Guess()


def label_time(columns: Sequence[Profile]) -> Guess:
    def rank(column: Profile) -> float:
        words = column.words
        if not words & _REPORT or words & {"measure", "aside"}:
            return 0
        says_time = bool(words & (_WHEN | {"step"}))
        if column.shape in ("number", "digits"):
            fits = (
                not words & _UNITS
                if says_time
                else "report" in words and "id" not in words and column.is_unix
            )
        elif column.shape == "empty":
            fits = says_time or "report" in words
        else:
            fits = column.shape == "time" or (says_time and column.garbled)
        plain = words <= _REPORT | _WHEN | {"tx", "flag"}
        return 1 + len(words & {"report", "fraud", "chargeback"}) + plain if fits else 0

    return _best(columns, rank, "it holds times, and its name says they are of reports")


def amount(columns: Sequence[Profile]) -> Guess:
    def rank(column: Profile) -> float:
        words = column.words
        if not words & {"amount", "value"} or words & (_REPORT | {"measure", "decided", "time", "date"}):
            return 0
        other = words - {"amount", "value", "tx", "converted", "currency"}
        if column.shape not in ("number", "digits"):
            return 0.1 * (column.garbled and "amount" in words and not other)
        if other and "amount" not in words:
            return 0
        # A converted amount can be added up whatever the currencies, so it wins where they differ.
        converted = (0.5 if mixed else -0.5) * ("converted" in words)
        return 3 + ("amount" in words) * 0.4 + converted - 2 * bool(other)

    mixed = any(column.distinct > 1 for column in _currencies(columns))
    return _best(columns, rank, "it holds numbers, and its name says amount")


def _currencies(columns: Sequence[Profile]) -> list[Profile]:
    named = [
        c for c in columns if "currency" in c.words and not c.words & {"amount", "value", "measure", "flag"}
    ]
    return [c for c in named if c.share(pl.col("cell").str.contains(r"^(?:[A-Za-z ]+|[0-9]{2,3}|.)$")) > 0.9]


def currency(columns: Sequence[Profile], chosen: Profile, *, usual: bool) -> Guess:
    """The column that names the currency of the chosen amount. `usual` says that it is the main amount."""

    def rank(column: Profile) -> float:
        plain = {"amount", "value", "currency", "tx", "code", "id", "name"}
        if column.words - plain == chosen.words - plain and (usual or column.words - plain):
            return 2
        return (
            usual and "converted" not in chosen.words and not (column.words - plain and chosen.words - plain)
        )

    return _best(_currencies(columns), rank, f"it names the currency of {chosen.name}")


def id_rank(column: Profile) -> float:
    """How much a name sounds like that of a transaction's id."""
    words = column.words
    if "id" not in words and words != {"tx"} and words != {"tx", "code"}:
        return 0
    if words & (_WHEN | _ENTITIES.keys() | {"measure", "chargeback", "fraud", "report"}):
        return 0
    other = words - {"id", "tx", "code"}
    return 1 + 2 * (not other) + ("tx" in words)


def could_be_key(column: Profile) -> bool:
    return column.shape in ("number", "digits", "words") and column.whole


def ids(columns: Sequence[Profile]) -> list[Profile]:
    """Candidates for the transaction's id, best first. Overlapping exports repeat each once or twice."""
    return [
        column
        for column in _ranked(columns, id_rank)
        if could_be_key(column) and column.companions < (3 if id_rank(column) > 2 else 0.2)
    ]


def _key_rank(column: Profile, ranks: dict[str, int], least_companions: float) -> float:
    # IEEE-style numbered keys (card1) count, but the last four digits and the like have a "measure" word.
    words = {word for word in column.words if word not in ("id", "tx", "name", "1")}
    if not words or not words <= ranks.keys() | (
        _HOLDERS.keys() if "destination" in words & ranks.keys() else set()
    ):
        return 0
    if not could_be_key(column) and not ("contact" in words and column.shape == "number"):
        return 0
    if column.filled >= FEW:
        least = 1 if "id" in column.words else min(20, column.filled / 20)
        if column.distinct <= least or column.companions < least_companions:
            return 0
    return max(ranks.get(word, 0) for word in words) + 0.5 * ("id" in column.words) - 0.1 * len(words)


def card(columns: Sequence[Profile]) -> Guess:
    return _best(
        columns,
        lambda column: _key_rank(column, _HOLDERS, 0.25),
        "its name says card or customer, and its values repeat",
    )


def unique_holders(columns: Sequence[Profile]) -> list[str]:
    """Columns that would be the card if their values repeated."""
    return [column.name for column in columns if _key_rank(column, _HOLDERS, 0)]


def entities(columns: Sequence[Profile]) -> Guess:
    """Keys that repeat, one of each sort: a merchant's id makes its name redundant."""
    sorts: dict[frozenset[str], str] = {}
    for column in _ranked(columns, lambda column: _key_rank(column, _ENTITIES, 0.05)):
        sort = column.words.intersection(_ENTITIES)
        sorts.setdefault(frozenset([column.name]) if "contact" in sort else sort, column.name)
    return Guess(tuple(sorts.values())[:MOST_ENTITIES], "keys that repeat, such as merchants and devices")
