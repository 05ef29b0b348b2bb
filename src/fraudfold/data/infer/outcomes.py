"""Which columns follow from the decision or from the dispute, by their names or as twins of such columns."""

import re

import numpy as np
import polars as pl

from fraudfold.columns import Array
from fraudfold.data.infer.early_rows import early
from fraudfold.data.infer.profile import Profile
from fraudfold.data.parse.ids import spelled
from fraudfold.data.schema import Schema
from fraudfold.data.vocabulary import STOP_WORDS, name_words
from fraudfold.io.raw_table import RawTable

OUTCOME = "it is an outcome of the decision"
TELLS_LABEL = "it tells the label"
DISPUTE = "it describes the dispute, which comes later"

OWNERS = {"card", "account", "customer", "merchant", "device", "contact"}
# Whatever else a name says, these befall a payment. A login fails too, and a card is blocked.
_FATE = r"^(?:refund(?:ed)?|revers(?:ed|al)|declined?|refus(?:ed|al)|rejected)$|erstatt|rembours|reembols"
_OF_THIS_PAYMENT = {"fee", "tax", "discount"}
_WINDOW = r"(?i)(?<![0-9])[0-9]+[ _]?(?:[dhwmy]|min|hr|hour|day|week|month)s?(?![a-z])"
_SO_FAR = {"lifetime", "ever", "before", "earlier", "recent", "attempts", "n"}
_FEWEST_MARKED, _MOST_MARKED, _OVERLAP = 8, 0.4, 0.9


def known_beforehand(column: Profile) -> bool:
    """Whether the name is that of a check, a forecast or a summary of the past, as in refund_rate_30d."""
    words = column.without(_OF_THIS_PAYMENT)
    running_total = words & OWNERS and ("value" in words or "chargebacks" in name_words(column.name))
    return bool(words & {"measure", "check", *_SO_FAR} or running_total or re.search(_WINDOW, column.name))


def is_price_paid(column: Profile) -> bool:
    """An "amount paid" is the payment's own, unless it is zero or blank where nothing was paid."""
    if "paid" not in name_words(column.name) or not column.words & {"amount", "value"} or not column.numeric:
        return False
    return column.coverage * column.matches("[1-9]") > 0.99


def outcome_reason(column: Profile) -> str | None:
    """Why a column's name says that it is known only after the decision that the model is to make."""
    if known_beforehand(column) or is_price_paid(column):
        return None
    written, words = name_words(column.name), column.words - {"tx", "flag", "id", "name"}
    if any(re.search(_FATE, word) for word in written):
        return OUTCOME
    owned = column.without_agent & OWNERS
    of_fraud = "fraud" in words and words & {"status", "result", "outcome", "amount", "report"}
    if "chargeback" in words or (of_fraud and not owned):
        return DISPUTE
    if not words or owned:
        return None
    # A processor's fee, and so the net amount, is nil for a decline and grows with a dispute.
    charged = {"fee", "fees", "net"} & {*written}
    money = {"amount", "value", "converted", "later", "final", "tx"}
    if charged and column.without(charged | {"tax"}) - {"flag"} <= money:
        return OUTCOME
    status = "status" in words and "state" not in column.name.lower()
    settled = {"captured", "settled"} & {*written} and column.shape != "time"
    verdict = status or settled or words & {"outcome", "decided", "result"}
    known = {"outcome", "decided", "result", "status", "code", "fraud", "time", "date", *money}
    if verdict and (column.without_agent - {"flag", "id", "name"} <= known or "outcome" in words):
        return OUTCOME
    stopped = words & {"status", "result", "decided"} and column.matches(STOP_WORDS)
    passed = words <= {"status"} and column.matches(r"(?i)^(?:accept|approv|settl|succe)")
    return OUTCOME if stopped or passed else None


def twins(table: RawTable, schema: Schema, names: list[str]) -> dict[str, str]:
    """Those of the columns that mark the same rows as an outcome does, each with the reason to bar it."""
    barred = [name for name, why in schema.barred.items() if why in (OUTCOME, DISPUTE, TELLS_LABEL)]
    barred += filter(None, [schema.own_label_time])
    outcomes = {name: marks for name in barred if (marks := _marks(table, schema, name))}
    found = {}
    for name in names if outcomes else ():
        own = _marks(table, schema, name)
        for outcome, marks in outcomes.items():
            if any((a & b).sum() >= _OVERLAP * (a | b).sum() for a in own for b in marks):
                found[name] = f"it marks the same rows as {outcome}, which is known only afterwards"
                break
    return found


def _marks(table: RawTable, schema: Schema, name: str) -> list[Array]:
    """The minorities of rows that a column sets apart: as declined, by a value, or as unlike the amount."""
    cells = early(table, schema, spelled(table.text(name)).fill_null(""))
    commonest = cells.alias("cell").value_counts().sort("count", "cell", descending=True)["cell"].head(4)
    sets = [cells.str.contains(STOP_WORDS), *(cells == value for value in commonest)]
    if amount := schema.roles.amount:
        sets.append(cells == early(table, schema, spelled(table.text(amount)).fill_null("")))
    sides = (side for rows in map(pl.Series.to_numpy, sets) for side in (rows, np.logical_not(rows)))
    return [side for side in sides if _FEWEST_MARKED <= side.sum() <= _MOST_MARKED * len(side)]
