"""Which disputes are about fraud, going by their reasons.

The codes are those of Visa, Mastercard, American Express and Discover.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from fraudfold.conditions import identifier, one_of, setting
from fraudfold.data.infer.profile import Profile
from fraudfold.data.parse import ids
from fraudfold.data.vocabulary import name_words
from fraudfold.errors import InputError
from fraudfold.findings import Finding, FindingType
from fraudfold.io.raw_table import shown

_MOST_REASONS = 200
_REASON = re.compile("reason|grund|motif|motivo|raison|cause")
_NOT_FRAUD = re.compile(
    r"\b(?:not?|non|kein|friendly|first party) ?(?:fraud|betrug)|counterfeit (?:merch|goods)"
)
_FRAUD = re.compile(
    r"fraud|betrug|unauthori[sz]ed|no cardholder authori|stolen|lost card|card lost|counterfeit|take ?over"
    r"|identity theft|skimm|phish|scam|card (?:not|never) rec|chip(?: pin)? liability"
)
_OTHER = re.compile(
    r"(?:not|non|never) ?(?:rec[ei]|deliver|provided|rendered|as described|processed)|duplicat|cancel|defect"
    r"|unacceptable|damaged|late present|(?:incorrect|wrong) amount|other means|processing error|insufficient"
    r"|subscription|recurring|refund|quality|unrecogni|^general$|nicht (?:erhalten|geliefert)|doppel"
    r"|non re[cç]u|no recibid|duplicad"
)
_FRAUD_CODE = re.compile(r"(?<![\w.])(?:10\.[1-5]|48(?:37|40|49|63|70|71)|fr?[0-9]{1,2}|ua0[0-9])(?![\w.])")
_OTHER_CODE = re.compile(r"(?<![\w.])(?:1[1-3]\.[0-9](?:\.[0-9])?|48[0-9]{2}|[cp][0-9]{2})(?![\w.])")

OTHER_DISPUTES = FindingType(
    "fraud_reasons",
    "Some disputes are not about fraud, and count as genuine",
    "Only the disputes in {file} with a fraud reason in {names} count as fraud[: {example}].",
    "Choose otherwise with --fraud-if.",
    "note",
)


class _Reasons(NamedTuple):
    """The values of a column: those that say fraud, those that plainly say something else, and the rest."""

    column: Profile
    fraud: list[str]
    other: list[str]
    unclear: list[str]


class FraudReasons(NamedTuple):
    """The condition for a fraud reason, if any occurs; `mixed` if other reasons plainly do.

    There is a `question` where the reasons could go either way.
    """

    condition: str
    mixed: bool
    why: str
    findings: list[Finding]
    question: InputError | None


def fraud_reasons(columns: Sequence[Profile]) -> FraudReasons:
    """Sort the reasons in these columns."""
    telling = [found for column in columns if (found := _sorted(column))]
    frauds, mixed = [found for found in telling if found.fraud], [found for found in telling if found.other]
    unsure = (f for f in telling if f.other or (len(f.unclear + f.fraud) > 1 and _unexplained(f, telling)))
    question = None if mixed and frauds else next(map(_question, unsure), None)
    condition = " OR ".join(one_of(found.column.name, found.fraud) for found in frauds)
    names = " or ".join(found.column.name for found in frauds)
    why, findings = f"the frauds are the disputes with a fraud reason in {names}", []
    if mixed:
        others = [value for found in mixed for value in found.other + found.unclear]
        example = (
            f"{_some([value for found in frauds for value in found.fraud])}. The rest have {_some(others)}"
        )
        findings.append(OTHER_DISPUTES(file=columns[0].table.name, names=names, example=example))
    return FraudReasons(condition, bool(mixed), why, findings, question)


def _some(values: Sequence[str]) -> str:
    return ", ".join(map(shown, values[:8])) + (f" and {len(values) - 8:,} more" if len(values) > 8 else "")


def _sorted(column: Profile) -> _Reasons | None:
    """None unless its name says reason, or it is a type of event that can be fraud, or holds both sorts."""
    table = column.table
    # Kinds of fraud are no reasons for a dispute, and nor are those for a decline.
    named = _REASON.search(column.name.lower()) and not column.words & {"fraud", "decided"}
    if column.shape in ("empty", "time", "clock", "boolean") or not (named or column.shape == "words"):
        return None
    if not named and column.distinct > _MOST_REASONS:
        return None
    found = _Reasons(column, [], [], [])
    for value in table.distinct(ids.category(table, column.name)):
        words, code = " ".join(name_words(value)), value.lower() if named else ""
        if _NOT_FRAUD.search(words):
            found.other.append(value)
        elif _FRAUD.search(words) or _FRAUD_CODE.search(code):
            found.fraud.append(value)
        else:
            (found.other if _OTHER.search(words) or _OTHER_CODE.search(code) else found.unclear).append(value)
    if named or (found.fraud and found.other and not column.varied):
        return found
    return found._replace(unclear=[]) if found.fraud and "code" in column.words else None


def _unexplained(found: _Reasons, telling: Sequence[_Reasons]) -> bool:
    """Whether a row has an unclear reason, and no other column says that it is fraud."""
    table = found.column.table
    rows = ids.category(table, found.column.name).is_in(found.unclear)
    for each in telling:
        rows &= ~ids.category(table, each.column.name).is_in(each.fraud).fill_null(False)
    return table.count(rows) > 0


def _question(found: _Reasons) -> InputError:
    column, rest = found.column, found.other + found.unclear
    some = one_of(column.name, found.fraud or rest[:1])
    table, name = column.table, column.name
    every = "TRUE" if table.count(ids.category(table, name).is_null()) else f"{identifier(name)} IS NOT NULL"
    return InputError(
        f"{name} in {table.name} holds {_some(rest)}, which "
        f"may not mean fraud. Say which rows do, as in {setting('--fraud-if', some)}, or "
        f"{setting('--fraud-if', every)} if all do."
    )
