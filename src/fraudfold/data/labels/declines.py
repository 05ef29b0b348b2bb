"""Payments that were plainly declined, whose labels cannot be known."""

import re
from collections.abc import Sequence

from fraudfold.data.infer.outcomes import OWNERS, known_beforehand
from fraudfold.data.infer.profile import FEW, Profile
from fraudfold.data.labels.values import folded
from fraudfold.data.parse.ids import BLANKS
from fraudfold.data.vocabulary import DECLINE_WORDS, NO, YES, meanings, name_words
from fraudfold.findings import Finding, FindingType
from fraudfold.io.raw_table import RawTable

_APPROVED = "(?i)approv|accept|authori[sz]ed"
_VERDICT = {"status", "outcome", "result", "decided"}
_REFUSED = "(?i)declin|refus|reject|denied|abgelehnt|rechaz|denegad|recusad"
_NO_PAYMENT = "(?i)refund|log_?[io]n|cookie|consent|offer"
# Values that only a payment takes, and values that a login or a document takes too.
_PAID = (
    r"(?i)^(?:settled|captured|authori[sz]ed|paid|refunded|charge[d ]*back|bezahlt|gebucht|pagad[oa]|payé)\b"
)
_PASSED = "(?i)^(?:approv|aprob|aprov|accept|succe|complet|genehmigt|fraud|ok$)"

DECLINED_PAYMENTS = FindingType(
    "declined_payments",
    "[Declined payments](labels.md#declined-payments) count only as alerts",
    "{rows:,} rows [have {example}|were declined]. Fraud on a declined payment rarely comes to light, so "
    "they count only as alerts.{more}",
    "If their labels are all known, add --unknown-if none.",
    "note",
)
DECLINED_FRAUDS = FindingType(
    "declined_payments",
    "Declined payments hold most frauds, and keep their labels",
    "{rows:,} rows [have {example}|were declined]. They hold most of the frauds, so their labels are taken "
    "as known.",
    "If they are not, name them with --unknown-if.",
    "note",
)


def tells_decision(column: Profile) -> bool:
    """Whether a column holds the payment's own fate, and not a refund's, a check's or a login's."""
    words = column.without_agent - {"tx", "flag", "final", "code", "name", "fraud"}
    name = column.name.lower()
    if "by" not in name_words(column.name):
        name = name.replace("block", "")  # as a name, "blocked" is as often said of the card
    of_approval = _says(_APPROVED, name) or _says(DECLINE_WORDS, name)
    if words and words <= _VERDICT and ("decided" not in words or of_approval):
        return True
    return not _of_something_else(column) and (_says(_REFUSED, name) or _holds_fates(column))


def label_tells_decision(label: Profile, fraud_values: Sequence[str]) -> bool:
    """Whether a label such as Settled, Chargeback or Refused tells declines that do not count as fraud."""
    return not any(_says(DECLINE_WORDS, str(value)) for value in fraud_values) and _holds_fates(label)


def _of_something_else(column: Profile) -> bool:
    others = column.without_agent & {*OWNERS, "chargeback", "aside", "address"}
    return bool(others or known_beforehand(column) or re.search(_NO_PAYMENT, column.name))


def _holds_fates(column: Profile) -> bool:
    """Declines beside values such as Settled or Approved. "Failed" beside "passed" could be any check."""
    if column.shape != "words" or column.distinct > FEW or not column.holds(DECLINE_WORDS):
        return False
    return column.holds(_PAID) or (column.holds(_REFUSED.replace("reject|", "")) and column.holds(_PASSED))


def declines(table: RawTable, names: Sequence[str]) -> dict[str, list[str]]:
    """For the columns of decisions that have any, the values that plainly mean a decline, as written."""
    return {name: values for name in names if (values := _declines(table, name))}


def _declines(table: RawTable, name: str) -> list[str]:
    values = table.distinct(table.text(name))
    text = folded(values)
    no, yes = text.is_in([*NO, "0"]), text.is_in([*YES, "1"])
    if (no | yes | text.is_in([blank.lower() for blank in BLANKS])).all():
        if _says(DECLINE_WORDS, name):
            return values.filter(yes).to_list()
        return values.filter(no).to_list() if _says(_APPROVED, name) else []
    return [value for value in values.filter(text.str.contains(DECLINE_WORDS)) if _says(DECLINE_WORDS, value)]


def _says(verdict: str, text: str) -> bool:
    """Whether it is said of the payment: unlike in "not declined", "CVV failed" or "refund rejected"."""
    before, *rest = re.split(verdict, text, maxsplit=1)
    negated = re.search(r"(?i)(?<![a-z])(?:not?|non|un|dis)[-_ ]?$", before)
    of_another = {"decided", "chargeback", "check", "aside"} & {*meanings(before)}
    return bool(rest) and not negated and not of_another


def declined_note(declined: dict[str, list[str]], rows: int, frauds: int, *, labelled: bool) -> Finding:
    """What became of the declined payments. With `labelled`, they hold most of the file's frauds."""
    where = " or ".join([f"{name} = {value}" for name, values in declined.items() for value in values][:5])
    more = f" So do the {frauds:,} frauds among them, which alone would flatter precision." if frauds else ""
    return (DECLINED_FRAUDS if labelled else DECLINED_PAYMENTS)(rows=rows, example=where, more=more)
