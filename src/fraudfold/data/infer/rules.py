"""Ordered, named rules for which column plays which part, by the meaning of its name and its values."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Generic, NamedTuple, TypeVar

from fraudfold.data.infer.outcomes import is_price_paid
from fraudfold.data.infer.profile import FEW, Profile
from fraudfold.errors import InputError

MOST_ENTITIES = 3

WHEN = {"time", "date", "created", "unix"}
UNITS = {"day", "hour", "minute", "second", "milli"}
REPORT = {"report", "fraud", "chargeback", "label"}
_AMOUNT = {"amount", "value"}
HOLDERS = ("card", "account", "customer", "origin")
_ENTITIES = (("merchant", "destination"), ("device",), ("contact",), HOLDERS, ("address",))
KEYS = {word for sort in _ENTITIES for word in sort}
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


def first_match(
    columns: Sequence[Profile], rules: Sequence[Rule[Profile]], role: str, reason: str = ""
) -> Guess:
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


def amount(columns: Sequence[Profile]) -> Guess:
    def plain(column: Profile) -> bool:
        return column.words <= _AMOUNT | {"tx", "converted", "currency"}

    def summable(column: Profile) -> tuple[bool, ...]:
        """A converted amount can be added up whatever the currencies, so it wins where they differ."""
        return ("converted" in column.words) == mixed, "amount" in column.words, is_price_paid(column)

    mixed = any(column.distinct > 1 for column in _currencies(columns))
    rules: list[Rule[Profile]] = [
        Rule("named amount or value", lambda c: c.words & _AMOUNT and plain(c) and c.numeric, summable),
        Rule("named as some amount", lambda c: "amount" in c.words and c.numeric, summable),
        Rule("named amount, in an unknown form", lambda c: "amount" in c.words and plain(c) and c.garbled),
    ]
    return first_match(
        list(filter(_own_money, columns)), rules, "amount", "it holds numbers, and its name says amount"
    )


def _own_money(column: Profile) -> bool:
    """Not a refund, a limit or the like."""
    return not column.words & (REPORT | {"measure", "decided", "time", "date"}) or is_price_paid(column)


def _currencies(columns: Sequence[Profile]) -> list[Profile]:
    named = (c for c in columns if "currency" in c.words and not c.words & (_AMOUNT | {"measure", "flag"}))
    return [c for c in named if c.matches(r"^(?:[A-Za-z ]+|[0-9]{2,3}|.)$") > 0.9]


def currency(columns: Sequence[Profile], chosen: Profile, *, usual: bool) -> Guess:
    """The column that names the currency of the chosen amount. `usual` says that it is the main amount."""

    def stems(column: Profile) -> set[str]:
        """What sets it apart from other amounts or currencies: "received" goes with "receiving"."""
        return {word[:4] for word in column.words - _AMOUNT - {"currency", "tx", "code", "id", "name"}}

    extra, unconverted = stems(chosen), "converted" not in chosen.words
    found, order = _currencies(columns), list(chosen.table.columns)
    amounts = [c.name for c in columns if c.words & _AMOUNT and c.numeric and _own_money(c)]
    amounts = sorted({chosen.name, *amounts}, key=order.index)
    paired = found[amounts.index(chosen.name)] if len(found) == len(amounts) > 1 else None
    rules: list[Rule[Profile]] = [
        Rule("named like the amount", lambda c: stems(c) == extra and (usual or extra)),
        Rule("in the same place among the currencies", lambda c: unconverted and c is paired),
        Rule("the main amount's", lambda c: usual and unconverted and not (stems(c) and extra)),
    ]
    return first_match(found, rules, "currency", f"it names the currency of {chosen.name}")


def id_name(column: Profile) -> IdName:
    """How much a name sounds like that of a transaction's id."""
    named = "id" in column.words or column.words in ({"tx"}, {"tx", "code"})
    if not named or column.words & (WHEN | KEYS | {"measure", "chargeback", "fraud", "report"}):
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
    found = _keys(columns, [[holder] for holder in HOLDERS], 0.25)
    # Different people share a name, but an id with far fewer values is not theirs: the shop's account, say.
    people = next((c.distinct for c in found if "name" in c.words), 0)
    found.sort(key=lambda c: (2 * c.distinct < people, "name" in c.words))
    return Guess(tuple(c.name for c in found[:1]), "its name says card or customer, and its values repeat")


def unique_holder(columns: Sequence[Profile]) -> str | None:
    """The first column that would be the card if its values repeated."""
    return next((column.name for column in columns if _keys([column], [HOLDERS], 0)), None)


def entities(columns: Sequence[Profile]) -> Guess:
    """Keys that repeat, one of each sort: a merchant's id makes its name redundant."""
    sorts: dict[frozenset[str], str] = {}
    for column in _keys(columns, _ENTITIES, 0.05):
        if column.numeric and "id" not in column.words and column.filled >= FEW and column.top_share > 0.5:
            continue  # a type of device, say, and not one device
        sort = column.words & KEYS
        sorts.setdefault(frozenset([column.name]) if "contact" in sort else sort, column.name)
    return Guess(tuple(sorts.values())[:MOST_ENTITIES], "keys that repeat, such as merchants and devices")
