"""What each column holds, which columns follow from the decision, and the columns typed accordingly."""

from contextlib import suppress
from typing import Any

import polars as pl

from fraudfold.data.infer.profile import FEW, Profile
from fraudfold.data.parse import ids
from fraudfold.data.parse.numbers import numbers
from fraudfold.data.parse.times import TimeFormat, read_times
from fraudfold.data.schema import TOLERANCE, Schema
from fraudfold.data.transactions import Kind
from fraudfold.data.vocabulary import STOP_WORDS, meanings
from fraudfold.errors import InputError
from fraudfold.findings import Finding, FindingType
from fraudfold.io.raw_table import RawTable

OUTCOME = "it is an outcome of the decision"

_MOST_LEVELS = 20  # of a numeric column that one stray word turns into a category
_NO_OUTCOME = {"measure", "check", "card", "account", "customer", "merchant", "device", "contact"}
_NO_WORD = r"(?i)^[+-]?inf(?:inity)?$|^#"  # infinity, or a spreadsheet's #DIV/0!

MANGLED_IDS = FindingType(
    "mangled_ids",
    "A spreadsheet rounded ids, as in `3.5E+18`",
    "In {rows:,} rows {name} was rounded as a number[, such as {example}]. These {fate} may now look alike.",
    ids.EXPORT_AS_TEXT,
)
NOT_NUMBERS = FindingType(
    "not_numbers",
    "Stray words in a numeric column became blanks",
    "{name} is read as numbers, and its cells that are not ({count:,}) as blanks[, such as {example}].",
    "If it holds codes, add --category {name}.",
    "note",
)


def kind_of(column: Profile) -> Kind:
    """The kind of a column that has no role."""
    shape, words = column.shape, column.words
    if shape in ("time", "clock"):
        return "time"
    if shape in ("prose", "empty"):
        return "text"
    if shape == "boolean":
        return "number"
    if "id" in words and words <= {"id", "tx"} and column.whole:
        return "key"
    last = meanings(column.name)[-1:]
    derived = words & {"measure", "amount", "flag"} or not column.whole
    if shape == "number":
        if words in ({"contact", "address"}, {"contact"}):
            return "key" if column.distinct > FEW else "number"
        if derived or not (last == ("id",) or "code" in words):
            return "number"
    if last == ("id",) and "code" not in words:
        return "key" if column.distinct > min(FEW, column.filled / 2) else "category"
    return "key" if column.varied and "code" not in words else "category"


def outcome_reason(column: Profile) -> str | None:
    """Why a column is known only after the decision that the model is to make, if it is."""
    words = column.words - {"tx", "flag", "id", "name"}
    if not words or words & _NO_OUTCOME:
        return None
    of_fraud = "fraud" in words and words & {"status", "result", "outcome", "amount", "report"}
    if "chargeback" in words or of_fraud:
        return "it describes the dispute, which comes later"
    status = "status" in words and "state" not in column.name.lower()
    verdict = status or words & {"outcome", "decided", "result"}
    known = {"outcome", "decided", "result", "status", "final", "code", "fraud", "amount", "time", "date"}
    if verdict and (words <= known or "outcome" in words):
        return OUTCOME
    stopped = words & {"status", "result", "decided"} and column.matches(STOP_WORDS)
    passed = words <= {"status"} and column.matches(r"(?i)^(?:accept|approv|settl|succe)")
    return OUTCOME if stopped or passed else None


def is_category(table: RawTable, schema: Schema, name: str, usable: pl.Expr) -> bool:
    """Whether words refute the guess of "number". Those outside the `usable` rows, as in totals, do not."""
    found = numbers(table, name, schema.decimal, schema.usual_decimal)
    if found.unreadable is None:
        return False
    _, words, filled, levels = _strays(table, name, found.value, found.unreadable & usable)
    return words > 0 and (levels <= _MOST_LEVELS or words > max(1, TOLERANCE * filled))


def _strays(table: RawTable, name: str, value: pl.Expr, wrong: pl.Expr) -> tuple[int, ...]:
    words = wrong & ~table.text(name).str.contains(_NO_WORD)
    return table.aggregate(wrong.sum(), words.sum(), value.count(), value.approx_n_unique())


def typed(table: RawTable, schema: Schema, name: str, usable: pl.Expr) -> tuple[pl.Expr, list[Finding]]:
    """A column as its kind."""
    kind, roles = schema.kinds[name], schema.roles
    if kind == "key":
        value, mangled, blanked = ids.key(table, name)
        if mangled is None or name not in schema.parts(roles.id, roles.card, *roles.entities):
            return value, []
        fate = (
            "are read as blank, since different ids" if blanked else "are kept as written, though a few ids"
        )
        about: dict[str, Any] = {"rows": table.count(mangled), "example": table.example(name, mangled)}
        return value, [MANGLED_IDS(name=name, fate=fate, level=None if blanked else "note", **about)]
    if kind == "number":
        value, unreadable, _ = numbers(table, name, schema.decimal, schema.usual_decimal)
        if unreadable is None or not (count := _strays(table, name, value, unreadable & usable)[0]):
            return value, []
        return value, [NOT_NUMBERS(name=name, count=count, example=table.example(name, unreadable & usable))]
    if kind == "time":
        return _other_time(table, schema.time_format, name), []
    return ids.category(table, name) if kind == "category" else ids.without(table.text(name), [""]), []


def _other_time(table: RawTable, like: TimeFormat, name: str) -> pl.Expr:
    """A time that plays no part is never worth a question: where it is unclear, it stays text."""
    form = TimeFormat(order=like.order, zone=like.zone, pattern=like.pattern, dates_only=False)
    with suppress(InputError):
        stamp = read_times(table, (name,), form, insist=False).stamp
        if table.count(stamp.is_not_null()):
            return stamp
    return ids.without(table.text(name))
