"""Ordered, named rules for which column plays which part, by the meaning of its name and its values."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import takewhile
from typing import Any, Generic, NamedTuple, TypeVar

import polars as pl

from fraudfold.data.infer.profile import FEW, Profile
from fraudfold.data.labels.values import verdicts
from fraudfold.errors import InputError

MOST_ENTITIES = 3

_WHEN = {"time", "date", "created", "unix"}
_UNITS = {"day", "hour", "minute", "second", "milli"}
_REPORT = {"report", "fraud", "chargeback", "label"}
_AMOUNT = {"amount", "value"}
_HOLDERS = ("card", "account", "customer", "origin")
_ENTITIES = (("merchant", "destination"), ("device",), ("contact",), _HOLDERS, ("address",))
_KEYS = {word for sort in _ENTITIES for word in sort}
T = TypeVar("T")


class IdName(IntEnum):
    NONE = 0
    OTHER_ID = 1  # external_ref
    OTHER_TRANSACTION_ID = 2  # original_order_id
    ID = 3
    TRANSACTION_ID = 4


class Guess(NamedTuple):
    names: tuple[str, ...] = ()
    reason: str = ""

    @property
    def name(self) -> str | None:
        return self.names[0] if self.names else None


@dataclass(frozen=True)
class Rule(Generic[T]):
    """Of the columns that fit, the most preferred wins. Equals go by position, unless the rule `asks`."""

    name: str
    fits: Callable[[T], object]
    prefer: Callable[[T], Any] = lambda _: 0
    asks: bool = False


def ranked(columns: Sequence[T], rules: Sequence[Rule[T]]) -> list[T]:
    """All that fit a rule, best first."""
    fitting = (sorted(filter(rule.fits, columns), key=rule.prefer, reverse=True) for rule in rules)
    return list(dict.fromkeys(column for found in fitting for column in found))


def _first(columns: Sequence[Profile], rules: Sequence[Rule[Profile]], role: str, reason: str = "") -> Guess:
    """The winner of the first rule that any column fits. The rule's name is the reason, if none is given."""
    for rule in rules:
        if found := ranked(columns, [rule]):
            names = [column.name for column in found if rule.prefer(column) == rule.prefer(found[0])]
            if rule.asks and len(names) > 1:
                what = "time of the transaction" if role == "time" else role
                raise InputError(
                    f"{', '.join(names[:-1])} and {names[-1]} could each be the {what}. "
                    f"Choose one, as in `--{role} {shlex.quote(names[0])}`"
                )
            return Guess((names[0],), reason or rule.name)
    return Guess()


def _plain_time(column: Profile) -> bool:
    return column.shape == "time" and column.words <= _WHEN | {"tx"}


def _own_time(column: Profile) -> bool:
    return column.shape == "time" and not column.words & {"later", *_HOLDERS}


def _count(column: Profile) -> bool:
    return column.numeric and column.words <= _WHEN | _UNITS | {"tx", "step"}


def _of_transaction(column: Profile) -> tuple[bool, bool]:
    return "tx" in column.words, "created" not in column.words


# The first of these outrank a year, a month and a day in columns of their own. The others do not.
_CLEAR_TIMES: list[Rule[Profile]] = [
    Rule("plainly named times of day", lambda c: _plain_time(c) and c.timed, _of_transaction),
    Rule("Unix times", lambda c: _count(c) and c.words & _WHEN and c.is_unix),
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
        lambda c: _count(c) and len(c.words & _UNITS) == 1 and c.distinct > (31 if "day" in c.words else 60),
        asks=True,
    ),
    Rule(
        "named time, in an unknown form",
        lambda c: c.garbled and c.words & {"time", "date"} and c.words <= _WHEN | {"tx"},
        asks=True,
    ),
]


def time(columns: Sequence[Profile]) -> Guess:
    """One column of times; or dates and a time of day; or year, month and day; or a count of time."""
    own = [column for column in columns if not column.words & (_REPORT | {"aside", "measure"})]
    name = _first(own, _CLEAR_TIMES, "time").name
    if not name and len(calendar := _parts(columns, "year", "month", "day")) == 3:
        parts = calendar + _time_of_day(columns)
        return Guess(tuple(c.name for c in parts), "they are the parts of a date and time")
    if not (name := name or _first(own, _OTHER_TIMES, "time").name):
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
    plain = [c for c in columns if c.words <= _WHEN | {"tx", "hour", "day"} and c.words & {"time", "hour"}]
    digits = pl.col("cell").str.zfill(6).str.contains(r"^(?:[01][0-9]|2[0-3])[0-5][0-9][0-5][0-9]$")
    return (
        [c for c in plain if c.shape == "clock"][:1]
        or _parts(columns, "hour", "minute", "second")
        or [c for c in plain if "day" not in c.words and c.share(digits) > 0.95][:1]
    )


def is_label(column: Profile) -> bool:
    return _named_as_label(column) and _holds_labels(column)


def _named_as_label(column: Profile) -> bool:
    return bool(column.words & _REPORT - {"report"}) and column.words <= _REPORT | {"flag", "tx", "status"}


def _holds_labels(column: Profile) -> bool:
    return verdicts(column.values, ())[1].sum() > 0.9 * column.values.len()


def _mentions_fraud(column: Profile) -> bool:
    words = column.words
    return bool(words & {"fraud", "chargeback"}) and not words & {"measure", "decided", "final", "code"}


_LABELS: list[Rule[Profile]] = [
    Rule("its name and its values are those of a label", is_label, asks=True),
    Rule(
        "its name mentions fraud and its values are those of a label",
        lambda c: _mentions_fraud(c) and _holds_labels(c),
        asks=True,
    ),
    Rule(
        "its name says so", lambda c: _named_as_label(c) and c.shape != "time" and c.distinct < FEW, asks=True
    ),
]


def label(columns: Sequence[Profile]) -> Guess:
    return _first(columns, _LABELS, "label")


def _holds_reports(column: Profile) -> bool:
    words, says_time = column.words, bool(column.words & (_WHEN | {"step"}))
    if not words & _REPORT or words & {"measure", "aside"}:
        return False
    if column.numeric:
        return not words & _UNITS if says_time else "report" in words and "id" not in words and column.is_unix
    if column.shape == "empty":
        return says_time or "report" in words
    return column.shape == "time" or (says_time and column.garbled)


def label_time(columns: Sequence[Profile]) -> Guess:
    def signs(column: Profile) -> int:
        """Each word for a report is one, and so is having no other word."""
        return len(column.words & _REPORT - {"label"}) + (column.words <= _REPORT | _WHEN | {"tx", "flag"})

    rule = Rule("it holds times, and its name says they are of reports", _holds_reports, signs)
    return _first(columns, [rule], "label-time")


def amount(columns: Sequence[Profile]) -> Guess:
    def plain(column: Profile) -> bool:
        return column.words <= _AMOUNT | {"tx", "converted", "currency"}

    def summable(column: Profile) -> tuple[bool, bool]:
        """A converted amount can be added up whatever the currencies, so it wins where they differ."""
        return ("converted" in column.words) == mixed, "amount" in column.words

    mixed = any(column.distinct > 1 for column in _currencies(columns))
    rules: list[Rule[Profile]] = [
        Rule("named amount or value", lambda c: c.words & _AMOUNT and plain(c) and c.numeric, summable),
        Rule("named as some amount", lambda c: "amount" in c.words and c.numeric, summable),
        Rule("named amount, in an unknown form", lambda c: "amount" in c.words and plain(c) and c.garbled),
    ]
    own = [c for c in columns if not c.words & (_REPORT | {"measure", "decided", "time", "date"})]
    return _first(own, rules, "amount", "it holds numbers, and its name says amount")


def _currencies(columns: Sequence[Profile]) -> list[Profile]:
    named = (c for c in columns if "currency" in c.words and not c.words & (_AMOUNT | {"measure", "flag"}))
    return [c for c in named if c.matches(r"^(?:[A-Za-z ]+|[0-9]{2,3}|.)$") > 0.9]


def currency(columns: Sequence[Profile], chosen: Profile, *, usual: bool) -> Guess:
    """The column that names the currency of the chosen amount. `usual` says that it is the main amount."""
    plain = _AMOUNT | {"currency", "tx", "code", "id", "name"}
    extra = chosen.words - plain
    unconverted = "converted" not in extra
    rules: list[Rule[Profile]] = [
        Rule("named like the amount", lambda c: c.words - plain == extra and (usual or extra)),
        Rule("the main amount's", lambda c: usual and unconverted and not (c.words - plain and extra)),
    ]
    return _first(_currencies(columns), rules, "currency", f"it names the currency of {chosen.name}")


def id_name(column: Profile) -> IdName:
    """How much a name sounds like that of a transaction's id."""
    named = "id" in column.words or column.words in ({"tx"}, {"tx", "code"})
    if not named or column.words & (_WHEN | _KEYS | {"measure", "chargeback", "fraud", "report"}):
        return IdName.NONE
    if column.words <= {"id", "tx", "code"}:
        return IdName.TRANSACTION_ID if "tx" in column.words else IdName.ID
    return IdName.OTHER_TRANSACTION_ID if "tx" in column.words else IdName.OTHER_ID


def could_be_key(column: Profile) -> bool:
    return column.shape in ("number", "digits", "words") and column.whole


_IDS: list[Rule[Profile]] = [
    # Overlapping exports repeat each id once or twice.
    Rule("named id and no more", lambda c: id_name(c) >= IdName.ID and c.mean_duplicates < 3, id_name),
    Rule("named as some id, and unique", lambda c: id_name(c) and c.mean_duplicates < 0.2, id_name),
]


def ids(columns: Sequence[Profile]) -> tuple[str, ...]:
    """Candidates for the transaction's id, best first."""
    return tuple(column.name for column in ranked(columns, _IDS) if could_be_key(column))


def _keys(columns: Sequence[Profile], sorts: Sequence[Sequence[str]], min_duplicates: float) -> list[Profile]:
    """The keys named for these sorts and nothing else, by sort: ids first, then the briefest names."""

    def words(column: Profile) -> frozenset[str]:
        # IEEE-style numbered keys (card1) count, but the last four digits and the like have a "measure" word.
        return column.words - {"id", "tx", "name", "1"}

    def is_key(column: Profile) -> bool:
        if not could_be_key(column) and not ("contact" in column.words and column.shape == "number"):
            return False
        least = 1 if "id" in column.words else min(20, column.filled / 20)
        return column.filled < FEW or (column.distinct > least and column.mean_duplicates >= min_duplicates)

    def rule(sort: Sequence[str]) -> Rule[Profile]:
        name = " or ".join(sort)
        return Rule(name, lambda c: c.words & {*sort}, lambda c: ("id" in c.words, -len(words(c))))

    named = [column for column in columns if words(column) <= {word for sort in sorts for word in sort}]
    return list(filter(is_key, ranked(named, [rule(sort) for sort in sorts])))


def card(columns: Sequence[Profile]) -> Guess:
    found = _keys(columns, [[holder] for holder in _HOLDERS], 0.25)
    return Guess(tuple(c.name for c in found[:1]), "its name says card or customer, and its values repeat")


def unique_holder(columns: Sequence[Profile]) -> str | None:
    """The first column that would be the card if its values repeated."""
    return next((column.name for column in columns if _keys([column], [_HOLDERS], 0)), None)


def entities(columns: Sequence[Profile]) -> Guess:
    """Keys that repeat, one of each sort: a merchant's id makes its name redundant."""
    sorts: dict[frozenset[str], str] = {}
    for column in _keys(columns, _ENTITIES, 0.05):
        sort = column.words & _KEYS
        sorts.setdefault(frozenset([column.name]) if "contact" in sort else sort, column.name)
    return Guess(tuple(sorts.values())[:MOST_ENTITIES], "keys that repeat, such as merchants and devices")
