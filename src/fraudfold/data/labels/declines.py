"""Payments that were plainly declined, whose labels cannot be known."""

import re
from collections.abc import Sequence

from fraudfold.data.infer.profile import Profile
from fraudfold.data.labels.values import folded
from fraudfold.data.parse.ids import BLANKS
from fraudfold.data.vocabulary import DECLINE_WORDS, NO, YES, meanings
from fraudfold.findings import Finding, FindingType
from fraudfold.io.raw_table import RawTable

_APPROVED = "(?i)approv|accept|authori[sz]ed"
_VERDICT = {"status", "outcome", "result", "decided"}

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
    """Whether a column is named for the payment's own fate, and not a refund's, a check's or a login's."""
    words = column.words - {"tx", "flag", "final", "code", "name", "fraud"}
    name = column.name.lower().replace("block", "")  # as a name, "blocked" is as often said of the card
    of_approval = _says(_APPROVED, name) or _says(DECLINE_WORDS, name)
    return bool(words) and words <= _VERDICT and ("decided" not in words or of_approval)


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
