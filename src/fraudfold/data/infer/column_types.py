"""What each column holds, which columns follow from the decision, and the columns typed accordingly."""

import polars as pl

from fraudfold.data.infer.profile import FEW, Profile
from fraudfold.data.parse import ids as keys
from fraudfold.data.parse.numbers import Numbers, numbers
from fraudfold.data.parse.times import TimeFormat, read_times
from fraudfold.data.schema import TOLERANCE, Schema
from fraudfold.data.transactions import Kind
from fraudfold.data.vocabulary import STOPPED, meanings
from fraudfold.errors import InputError
from fraudfold.findings import Finding
from fraudfold.io.raw_table import RawTable

OUTCOME = "it is an outcome of the decision"

_MOST_LEVELS = 20  # of a numeric column that one stray word turns into a category


def kind_of(column: Profile) -> Kind:
    """The kind of a column that has no role."""
    shape, words = column.shape, column.words
    if shape in ("time", "clock"):
        return "time"
    if shape == "prose":
        return "text"
    if shape in ("boolean", "empty"):
        return "number" if shape == "boolean" else "text"
    if "id" in words and words <= {"id", "tx"} and column.whole:
        return "key"
    last = meanings(column.name)[-1:]
    derived = words & {"measure", "amount", "flag"} or not column.whole
    if shape == "number":
        if words == {"contact", "address"} or words == {"contact"}:
            return "key" if column.distinct > FEW else "number"
        if derived or not (last == ("id",) or "code" in words):
            return "number"
    if last == ("id",) and "code" not in words:
        return "key" if column.distinct > min(FEW, column.filled / 2) else "category"
    return "key" if column.varied and "code" not in words else "category"


def outcome_reason(column: Profile) -> str | None:
    """Why a column is known only after the decision that the model is to make, if it is."""
    words = column.words - {"tx", "flag", "id", "name"}
    if not words or words & {
        "measure",
        "check",
        "card",
        "account",
        "customer",
        "merchant",
        "device",
        "contact",
    }:
        return None
    if "chargeback" in words or (
        "fraud" in words and words & {"status", "result", "outcome", "amount", "report"}
    ):
        return "it describes the dispute, which comes later"
    verdict = words & {"outcome", "decided", "result"} or (
        "status" in words and "state" not in column.name.lower()
    )
    known = {"outcome", "decided", "result", "status", "final", "code", "fraud", "amount", "time", "date"}
    if verdict and (words <= known or "outcome" in words):
        return OUTCOME
    if words & {"status", "result", "decided"} and column.share(pl.col("cell").str.contains(STOPPED)):
        return OUTCOME
    if words <= {"status"} and column.share(
        pl.col("cell").str.contains(r"(?i)^(?:accept|approv|settl|succe)")
    ):
        return OUTCOME
    return None


def typed(table: RawTable, layout: Schema, name: str, usable: pl.Expr) -> pl.Expr:
    """A column as its kind. A guess of "number" that the whole column refutes is revised in the layout.

    Cells outside the `usable` rows, such as a line of totals, refute nothing.
    """
    kind = layout.kinds[name]
    if kind == "key":
        value, mangled, blanked = keys.key(table, name)
        if mangled is not None and name in layout.key_parts:
            layout.findings.append(_mangled(table, name, mangled, blanked))
        return value
    if kind == "category":
        return keys.category(table, name)
    if kind == "number":
        found = numbers(table, name, layout.decimal, usual=layout.usual_decimal)
        return _number_or_category(table, layout, name, found, usable)
    if kind == "time":
        return _other_time(table, layout, name)
    return keys.without(table.text(name), [""])


def _number_or_category(
    table: RawTable, layout: Schema, name: str, found: Numbers, usable: pl.Expr
) -> pl.Expr:
    if found.unreadable is None:
        return found.value
    wrong = found.unreadable & usable
    words = wrong & ~table.text(name).str.contains(
        r"(?i)^[+-]?inf(?:inity)?$|^#"
    )  # nor a spreadsheet's #DIV/0!
    count, worded, filled, levels = table.ask(
        wrong.sum(), words.sum(), found.value.count(), found.value.approx_n_unique()
    )
    if worded and not layout.settled and (levels <= _MOST_LEVELS or worded > max(1, TOLERANCE * filled)):
        layout.kinds[name] = "category"
        return keys.category(table, name)
    if count:
        message = (
            f"{name} is read as numbers, and its cells that are not ({count:,}) as blanks, "
            f"such as {table.example(name, wrong)}."
        )
        layout.findings.append(
            Finding("not_numbers", message, f"If it holds codes, add --category {name}.", "note")
        )
    return found.value


def _other_time(table: RawTable, layout: Schema, name: str) -> pl.Expr:
    """A time that plays no part is never worth a question: where it is unclear, it stays text."""
    spelling = TimeFormat(order=layout.spelling.order, zone=layout.spelling.zone, dates_only=False)
    try:
        stamp = read_times(table, (name,), spelling, insist=False).stamp
        if table.ask(stamp.count())[0]:
            return stamp
    except InputError:
        pass
    return keys.without(table.text(name))


def _mangled(table: RawTable, name: str, mangled: pl.Expr, blanked: bool) -> Finding:
    fate = "are read as blank, since different ids" if blanked else "are kept as written, though a few ids"
    return Finding(
        "mangled_ids",
        f"In {table.ask(mangled.sum())[0]:,} rows {name} was rounded as a number, such as "
        f"{table.example(name, mangled)}. These {fate} may now look alike.",
        keys.EXPORT_AS_TEXT,
        "warning" if blanked else "note",
    )
