"""Labels: fraud, genuine or unknown."""

import re
from collections.abc import Sequence

import polars as pl

from fraudfold.data.infer.profile import Profile
from fraudfold.data.parse.ids import BLANKS
from fraudfold.data.schema import TOLERANCE, Schema
from fraudfold.data.vocabulary import DECLINED, FRAUD, GENUINE, NO, UNDECIDED, YES, meanings
from fraudfold.errors import InputError, suggest
from fraudfold.findings import Finding
from fraudfold.io.raw_table import RawTable, first_of, shown

_MOST_VALUES = 1_000
_APPROVED = "(?i)approv|accept|authori[sz]ed"
_VERDICT = {"status", "outcome", "result", "decided"}


def folded(values: pl.Series) -> pl.Series:
    """Values as they are compared: 1, 1.0 and True are alike, as are Fraud and FRAUD."""
    text = values.cast(pl.String).str.strip_chars(" \t\u00a0'\"").str.to_lowercase()
    text = text.str.replace(r"^(-?[0-9]+)[.,]0+$", "${1}").str.replace_all(r"\b[-_ ]+\b|\B_\B", " ")
    return text.replace({"true": "1", "false": "0"})


def spellings(values: Sequence[str]) -> list[str]:
    """What a user's values match, folded. Yes and no match in any spelling, but a lone letter is a code."""
    given = folded(pl.Series(values, dtype=pl.String)).to_list()
    words = [value for value in given if len(value) > 1 or value.isdigit()]
    return given + [each for alike in ((*YES, "1"), (*NO, "0")) if {*words} & {*alike} for each in alike]


def verdicts(values: pl.Series, fraud_values: Sequence[str]) -> tuple[pl.Series, pl.Series]:
    """The label that each value stands for, and whether it is understood, be it as unknown."""
    text = folded(values)
    # Beside a list of fraud types, "none" is an answer and not a blank.
    blanks = [blank.lower() for blank in BLANKS if not (fraud_values and blank.lower() == "none")]
    fraud = text.is_in(spellings(fraud_values) if fraud_values else FRAUD)
    unknown = (text.is_null() | text.is_in([*blanks, *UNDECIDED])) & ~fraud
    understood = unknown | fraud | text.is_in(GENUINE) | bool(fraud_values)
    return fraud.cast(pl.Int8).set(unknown | ~understood, None), understood


def read_labels(table: RawTable, name: str, layout: Schema) -> tuple[pl.Expr, pl.Expr | None]:
    """The label of each row, and where it is unreadable, if anywhere."""
    labels, unreadable, seen = [], [], set[str]()
    for cells in table.columns[name]:
        values = table.distinct(cells.raw)
        if values.len() > _MOST_VALUES:
            raise InputError(
                f"{name} cannot be the label: it has {values.len():,} different values. Check --label."
            )
        label, understood = verdicts(values, layout.fraud_values)
        fraud, genuine = (cells.raw.is_in(values.filter(label == side).implode()) for side in (1, 0))
        labels.append(pl.when(fraud | genuine).then(fraud.cast(pl.Int8)))
        if not understood.all():
            unreadable.append(cells.raw.is_in(values.filter(~understood).implode()))
        seen.update(values.cast(pl.String))
    label_of = table.pin(first_of(labels))
    wrong = pl.any_horizontal(unreadable).fill_null(False) if unreadable else None
    if wrong is None and (layout.settled or not layout.fraud_values):
        return label_of, None

    frauds, count = table.ask(label_of.sum(), pl.lit(0) if wrong is None else wrong.sum())
    listed = ", ".join(map(shown, sorted(seen)[:12])) + ", ..." * (len(seen) > 12)
    if layout.fraud_values and not frauds:
        raise InputError(
            f"`--fraud-value {layout.fraud_values[0]}` never occurs in {name}, which holds {listed}."
        )
    # Fraud is rare, so a few unreadable labels may well be the frauds themselves.
    if wrong is not None and count > min(TOLERANCE * table.size, table.size if layout.settled else frauds):
        raise InputError(
            f"The label {name} holds {listed}, and {count:,} rows are neither plainly fraud nor genuine, "
            f"such as {table.example(name, wrong)}. Say which values mean fraud with --fraud-value; "
            "all others are then genuine."
        )
    return label_of, wrong


def parse_rule(rule: str, table: RawTable) -> tuple[str, str]:
    column, equals, value = str(rule).partition("=")
    if not equals:
        raise InputError(
            f"`--unknown-if {rule}` must read COLUMN=VALUE, such as `--unknown-if state=DECLINED`."
        )
    return table.named(column, "--unknown-if"), value.strip()


def matches_rules(table: RawTable, layout: Schema) -> pl.Expr:
    """Where a rule of --unknown-if makes the label unknown."""
    matches = []
    for name, value in layout.unknown_if:
        text = table.text(name).fill_null("")
        values = table.distinct(text)
        alike = values.filter(folded(values).is_in(spellings([value])))
        if not alike.len() and not layout.settled:
            raise InputError(
                f"`--unknown-if {name}={value}`: no row has that value. {suggest(value, values.head(200))}"
            )
        matches.append(text.is_in(alike.implode()))
    return pl.any_horizontal(matches)


def tells_decision(column: Profile) -> bool:
    """Whether a column is named for the payment's own fate, and not a refund's, a check's or a login's."""
    words = column.words - {"tx", "flag", "final", "code", "name", "fraud"}
    name = column.name.lower().replace("block", "")  # as a name, "blocked" is as often said of the card
    of_approval = _says(_APPROVED, name) or _says(DECLINED, name)
    return bool(words) and words <= _VERDICT and ("decided" not in words or of_approval)


def declines(table: RawTable, name: str) -> list[str]:
    """The values of a column of decisions that plainly mean a decline, as they are written."""
    values = table.distinct(table.text(name))
    text = folded(values)
    no, yes = text.is_in([*NO, "0"]), text.is_in([*YES, "1"])
    if (no | yes | text.is_in([blank.lower() for blank in BLANKS])).all():
        if _says(DECLINED, name):
            return values.filter(yes).to_list()
        return values.filter(no).to_list() if _says(_APPROVED, name) else []
    return [value for value in values.filter(text.str.contains(DECLINED)) if _says(DECLINED, value)]


def _says(verdict: str, text: str) -> bool:
    """Whether it is said of the payment: unlike in "not declined", "CVV failed" or "refund rejected"."""
    before, *rest = re.split(verdict, text, maxsplit=1)
    negated = re.search(r"(?i)(?<![a-z])(?:not?|non|un|dis)[-_ ]?$", before)
    return (
        bool(rest) and not negated and not {"decided", "chargeback", "check", "aside"} & {*meanings(before)}
    )


def declined_note(declined: dict[str, list[str]], rows: int, frauds: int, *, labelled: bool) -> Finding:
    """What became of the declined payments. With `labelled`, they hold most of the file's frauds."""
    where = " or ".join([f"{name} = {value}" for name, values in declined.items() for value in values][:5])
    found = f"{rows:,} rows have {where}"
    if labelled:
        message = f"{found}. They hold most of the frauds, so their labels are taken as known."
        return Finding("declined_payments", message, "If they are not, name them with --unknown-if.", "note")
    message = f"{found}. Fraud on a declined payment rarely comes to light, so they count only as alerts."
    if frauds:
        message += f" So do the {frauds:,} frauds among them, which alone would flatter precision."
    return Finding(
        "declined_payments", message, "If their labels are all known, add --unknown-if none.", "note"
    )
