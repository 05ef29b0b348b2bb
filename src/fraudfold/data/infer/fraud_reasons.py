"""Which disputes are about fraud, going by their reasons.

The codes are those of Visa, Mastercard, American Express and Discover.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from fraudfold.conditions import identifier, one_of, setting
from fraudfold.data.infer.profile import FEW, Profile
from fraudfold.data.parse import ids
from fraudfold.data.vocabulary import name_words
from fraudfold.errors import InputError
from fraudfold.findings import Finding, FindingType
from fraudfold.io.raw_table import shown

_MOST_UNCLEAR = 0.1  # the share of disputes whose reason may be taken as no fraud without being understood
_REASON = re.compile("reason|grund|motif|motivo|raison|cause")
_NOT_FRAUD = re.compile(
    r"\b(?:not?|non|kein|pas|friendly|first party) ?(?:a |de |es )?(?:fraud|betrug)"
    r"|counterfeit (?:merch|goods)"
)
_FRAUD = re.compile(
    r"fraud(?! (?:team|desk|dep|ops))|betrug|unauthori[sz]ed|no cardholder authori|stolen|lost card"
    r"|card lost|counterfeit|take ?over"
    r"|identity theft|skimming|phishing|\bscam\b|card (?:not|never) rec|chip(?: pin)? liability"
)
_OTHER = re.compile(
    r"(?:not|non|never) ?(?:rec[ei]|deliver|provided|rendered|as described|processed)|duplicat|cancel|defect"
    r"|unacceptable|damaged|late present|(?:incorrect|wrong) amount|other means|processing error|insufficient"
    r"|subscription|recurring|refund|quality|unrecogni|^general$|nicht (?:erhalten|geliefert)|doppel"
    r"|non recu|no recibid|duplicad"
)
_FRAUD_CODE = re.compile(r"(?<![\w.])(?:10\.[1-5]|48(?:37|40|49|63|70|71)|fr?[0-9]{1,2}|ua0[0-9])(?![\w.])")
_OTHER_CODE = re.compile(r"(?<![\w.])(?:1[1-3]\.[0-9](?:\.[0-9])?|48[0-9]{2}|[cp][0-9]{2})(?![\w.])")

OTHER_DISPUTES = FindingType(
    "fraud_reasons",
    "Some [disputes](labels.md#disputes) are not about fraud, and count as genuine",
    "Only the disputes in {file} with a fraud reason in {names} count as fraud[: {example}].",
    "If that is wrong, say which disputes are fraud with --fraud-if.",
    "note",
)


class _Values(NamedTuple):
    """Those of a column that say fraud, those that plainly say something else, and the rest."""

    column: Profile
    fraud: list[str]
    other: list[str]
    unclear: list[str]


class FraudReasons(NamedTuple):
    """The condition for a fraud reason, if any occurs. It is `mixed` if other reasons plainly do.

    There is a `question` where the reasons could go either way.
    """

    condition: str
    mixed: bool
    why: str
    findings: list[Finding]
    question: InputError | None


def is_reason(column: Profile) -> bool:
    """Whether it is named for why a payment was disputed, and not for why one was declined."""
    return bool(_REASON.search(column.name.lower())) and "decided" not in column.words


def fraud_reasons(columns: Sequence[Profile], *, listed: bool, whole: bool) -> FraudReasons:
    """Sort the reasons in these columns, of a table whose every row is `listed` as a dispute or not.

    Columns named as reasons decide. One named as a type adds its frauds, such as a notification of fraud.
    Any other that says fraud of some rows alone is a question, if there is no reason to go by.
    So is having no fraud at all, if these are the `whole` of the labels and not one file or week of them.
    """
    # A column named for fraud holds kinds of it, such as a card that was not received.
    fit = [
        c
        for c in columns
        if c.shape in ("words", "prose", "number", "digits")
        and c.words & {"fraud", "chargeback"} != {"fraud"}
    ]
    reasons = [_classified(column) for column in fit if is_reason(column)]
    few = (
        c for c in fit if not is_reason(c) and c.distinct <= FEW and ("code" in c.words or c.shape == "words")
    )
    rest = [values for values in map(_classified, few) if values.fraud and not _is_label(values.column)]
    types = [values for values in rest if "code" in values.column.words]
    deciding, telling = reasons or types or rest, reasons + types
    if not deciding:
        return FraudReasons("", False, "", [], None)

    def rows(columns: Sequence[_Values], side: str) -> pl.Expr:
        found = (ids.category(table, v.column.name).is_in(getattr(v, side)).fill_null(False) for v in columns)
        return pl.any_horizontal(pl.lit(False), *found)

    table = deciding[0].column.table
    fraud = rows(telling or rest, "fraud")
    other = rows(deciding, "other") & ~fraud
    frauds, others, unclear = table.aggregate(
        fraud.sum(), other.sum(), (rows(deciding, "unclear") & ~other & ~fraud).sum()
    )
    main = max(deciding, key=lambda values: (bool(values.other), len(values.fraud), len(values.unclear)))
    condition = " OR ".join(one_of(v.column.name, v.fraud) for v in telling or rest if v.fraud)
    names = " or ".join(values.column.name for values in telling if values.fraud) or main.column.name
    understood = (frauds or not whole) and telling and unclear <= _MOST_UNCLEAR * (frauds + others + unclear)
    settled = understood if others else not unclear
    if len(main.fraud) > FEW and others + unclear:  # free text, which is too long to list and may be personal
        word = next((found[0] for value in main.fraud if (found := _FRAUD.search(value.lower()))), "fraud")
        condition, settled = f"{identifier(main.column.name)} ILIKE '%{word}%'", False
    chosen = [value for values in telling for value in values.fraud]
    example = f"{_some(chosen) or 'none has one'}. The rest have {_some(main.other + main.unclear)}"
    return FraudReasons(
        condition,
        bool(others),
        f"the frauds are the disputes with a fraud reason in {names}",
        [OTHER_DISPUTES(file=table.name, names=names, example=example)] if others else [],
        None if settled else _question(main, condition, listed),
    )


def _is_label(column: Profile) -> bool:
    return "chargeback" in column.words and column.words <= {"chargeback", "flag"}


def _classified(column: Profile) -> _Values:
    found, coded = _Values(column, [], [], []), is_reason(column) or "code" in column.words
    for value in column.table.distinct(ids.category(column.table, column.name)):
        words, code = " ".join(name_words(value)), value.lower() if coded else ""
        if _NOT_FRAUD.search(words):
            found.other.append(value)
        elif _FRAUD.search(words) or _FRAUD_CODE.search(code):
            found.fraud.append(value)
        else:
            (found.other if _OTHER.search(words) or _OTHER_CODE.search(code) else found.unclear).append(value)
    if not found.other:  # then it says no more than a blank
        found.unclear[:] = [value for value in found.unclear if value.lower() != "chargeback"]
    return found


def _some(values: Sequence[str]) -> str:
    return ", ".join(map(shown, values[:8])) + (f" and {len(values) - 8:,} more" if len(values) > 8 else "")


def _question(values: _Values, condition: str, listed: bool) -> InputError:
    table, name, doubtful = values.column.table, values.column.name, values.unclear + values.other
    some, every = condition or one_of(name, doubtful[:1]), f"{identifier(name)} IS NOT NULL"
    if listed and table.count(ids.category(table, name).is_null()):
        every += f" OR {identifier(name)} IS NULL"
    return InputError(
        f"{name} in {table.name} holds {_some(doubtful)}, which may not mean fraud. Say which rows do, as in "
        f"{setting('--fraud-if', some)}, or {setting('--fraud-if', every)} if all do."
    )
