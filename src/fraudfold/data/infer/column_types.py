"""What each column holds, and which columns follow from the decision."""

import polars as pl

from fraudfold.data.infer.profile import FEW, Profile
from fraudfold.data.parse.numbers import numbers
from fraudfold.data.schema import TOLERANCE, Schema
from fraudfold.data.transactions import Kind
from fraudfold.data.typed_rows import strays
from fraudfold.data.vocabulary import STOP_WORDS, meanings
from fraudfold.io.raw_table import RawTable

OUTCOME = "it is an outcome of the decision"

_MOST_LEVELS = 20  # of a numeric column that one stray word turns into a category
_NO_OUTCOME = {"measure", "check", "card", "account", "customer", "merchant", "device", "contact"}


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
    _, words, filled, levels = strays(table, name, found.value, found.unreadable & usable)
    return words > 0 and (levels <= _MOST_LEVELS or words > max(1, TOLERANCE * filled))
