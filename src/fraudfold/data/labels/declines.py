"""Payments that were plainly declined, whose labels cannot be known."""

import re
import shlex
from collections.abc import Sequence

from fraudfold.data.infer.early_rows import early_cells
from fraudfold.data.infer.outcomes import OWNERS, VERDICT, known_beforehand
from fraudfold.data.infer.profile import Profile
from fraudfold.data.labels.values import folded
from fraudfold.data.parse.ids import BLANKS
from fraudfold.data.schema import Schema
from fraudfold.data.vocabulary import (
    APPROVED,
    DECLINE_WORDS,
    DECLINED,
    FAILED,
    NO,
    PAID_WORDS,
    REFUNDED,
    REFUSED_WORDS,
    STOP_WORDS,
    YES,
    meanings,
)
from fraudfold.findings import Finding, FindingType
from fraudfold.io.raw_table import RawTable

DECLINED_PAYMENTS = FindingType(
    "declined_payments",
    "[Declined payments](labels.md#declined-payments) count only as alerts",
    "{rows:,} rows [have {example}|were declined]. Fraud on a declined payment rarely comes to light, so "
    "they can raise alerts but count as neither fraud nor genuine.{more}",
    "If you know which of them were fraud, count them with --unknown-if none.",
    "note",
)
DECLINED_FRAUDS = FindingType(
    "declined_payments",
    "Declined payments hold most frauds, and keep their labels",
    "{rows:,} rows [have {example}|were declined]. They hold most of the frauds, so whether each was fraud "
    "is taken as known.",
    "If it is not known, have them count as neither fraud nor genuine: name them with --unknown-if.",
    "note",
)
POSSIBLE_DECLINES = FindingType(
    "possible_declines",
    "A column of another name holds approvals and declines",
    "{name} holds approvals and declines, so it is taken for an outcome of the payment. If payments "
    "were declined, fraud among them may have gone unseen, and good alerts can look false. Those rows count "
    "as fraud or genuine as recorded[, unless you add {example}].",
    "If they are declined payments, have them count as neither: name them with --unknown-if. If the column "
    "is known before the payment, let models use it with --include {col} --unknown-if none.",
)

_APPROVED_WORDS = "(?i)approv|accept|succe|genehmigt|aprobad|aprovad|approuv"
# What else gets approved or declined.
_SUBJECTS = {*OWNERS, "chargeback", "aside", "address", "application", "loan", "insurance", "offer", "dcc"}
_SUBJECTS |= {"passport", "document", "identity", "login", "consent", "cookies", "permission", "subscription"}


def tells_decision(column: Profile) -> bool:
    """Whether the name is that of the payment's own fate, and not of a refund's, a check's or an offer's."""
    # Short of who did it, "blocked" is as often said of the card.
    verdicts = {*APPROVED, *DECLINED, *FAILED, *(["blocked"] if "by" in column.written else [])}
    allowed = {*verdicts, *VERDICT - {"decided"}, "tx", "flag", "final", "code", "name", "fraud", "bank"}
    return bool(column.words & VERDICT) and column.says_only(allowed)


def label_tells_decision(label: Profile, fraud_values: Sequence[str]) -> bool:
    """Whether a label such as Settled, Chargeback or Refused tells declines that do not count as fraud."""
    if label.shape != "words" or any(_says(DECLINE_WORDS, str(value)) for value in fraud_values):
        return False
    return bool(fraud_values and declines(label.table, [label.name]))


def decisions_by_value(table: RawTable, schema: Schema, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """If no name tells the declines, the columns whose early rows surely do, or else those that may.

    Settled beside Refused is a payment's fate. Approved beside Declined could be said of any application.
    """
    columns = [Profile(table, name) for name in names]
    for name, cells in declines(table, [c.name for c in columns if tells_decision(c)]).items():
        if early_cells(table, schema, name).is_in(cells).any():
            return [], []
    columns = [c for c in columns if schema.kinds[c.name] == "category" and not _of_another(c)]
    if sure := [c.name for c in columns if _holds_fates(c, schema, PAID_WORDS)]:
        return sure, []
    return [], [c.name for c in columns if _holds_fates(c, schema, _APPROVED_WORDS)]


def _of_another(column: Profile) -> bool:
    return bool(column.words & _SUBJECTS or column.written & REFUNDED or known_beforehand(column))


def _holds_fates(column: Profile, schema: Schema, passed: str) -> bool:
    cells = early_cells(column.table, schema, column.name).drop_nulls()
    paid, refused, stopped = (cells.str.contains(words) for words in (passed, REFUSED_WORDS, STOP_WORDS))
    return paid.any() and refused.sum() >= 0.01 * len(cells) and (paid | stopped).sum() >= 0.8 * len(cells)


def possible_declines(table: RawTable, names: Sequence[str]) -> list[Finding]:
    """A warning for each column whose declines may be of payments, with the flags that say they are."""
    found = []
    for name, values in declines(table, names).items():
        flags = shlex.join(word for value in sorted(values) for word in ("--unknown-if", f"{name}={value}"))
        found.append(POSSIBLE_DECLINES(name=name, col=shlex.quote(name), example=flags))
    return found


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
        return values.filter(no).to_list() if _says("(?i)" + "|".join(APPROVED), name) else []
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
    more = (
        f" That includes {frauds:,} frauds: counting only them would flatter the figures." if frauds else ""
    )
    return (DECLINED_FRAUDS if labelled else DECLINED_PAYMENTS)(rows=rows, example=where, more=more)
