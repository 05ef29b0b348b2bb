"""Which columns hold the label and the report time."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fraudfold.data.infer.fraud_reasons import FraudReasons
from fraudfold.data.infer.profile import FEW, Profile
from fraudfold.data.infer.rules import REPORT, UNITS, WHEN, Guess, Rule, first_match
from fraudfold.data.labels.conditions import as_text
from fraudfold.data.labels.values import verdicts
from fraudfold.data.parse.serials import names_a_date
from fraudfold.data.schema import Condition
from fraudfold.data.vocabulary import meanings
from fraudfold.findings import Finding, FindingType
from fraudfold.io.raw_table import RawTable

LABELS_CHANGED = FindingType(
    "labels_changed",
    "In scoring, a [history's labels](labels.md#a-saved-models-history) are read otherwise than in training",
    "{file} does not give its labels as the training data did, so its frauds are taken from {source}.",
    "If that is wrong, say which rows are fraud with --fraud-if.",
)


def is_label(column: Profile) -> bool:
    return _named_as_label(column) and _holds_labels(column)


def _named_as_label(column: Profile) -> bool:
    return bool(column.words & REPORT - {"report"}) and column.words <= REPORT | {"flag", "tx", "status"}


def _holds_labels(column: Profile) -> bool:
    return verdicts(column.values, ())[1].sum() > 0.9 * column.values.len()


def _mentions_fraud(column: Profile) -> bool:
    words = column.words
    return bool(words & {"fraud", "chargeback"}) and not words & {"measure", "decided", "final", "code"}


def _holds_ids(column: Profile) -> bool:
    return column.distinct == column.filled > 2 and "tx" in column.words


_LABELS: list[Rule[Profile]] = [
    Rule("its name and its values are those of a label", is_label, asks=True),
    Rule(
        "its name mentions fraud and its values are those of a label",
        lambda c: _mentions_fraud(c) and _holds_labels(c),
        asks=True,
    ),
    Rule(
        "its name says so",
        lambda c: (
            _named_as_label(c)
            and c.shape != "time"
            and c.distinct < FEW
            and not (_holds_ids(c) or holds_reports(c))
        ),
        asks=True,
    ),
]


def label(columns: Sequence[Profile]) -> Guess:
    return first_match(columns, _LABELS, "label")


class Frauds(NamedTuple):
    """A label, or else a condition. With neither, every dispute is a fraud."""

    label: Guess = Guess()
    fraud_if: tuple[Condition, ...] = ()
    findings: Sequence[Finding] = ()


class Named(NamedTuple):
    """What the user said of one table's frauds."""

    fraud_if: tuple[Condition, ...]
    label: str | None
    fraud_values: Sequence[str]


class Trained(NamedTuple):
    """Where a saved model's training found the frauds of such a table: in a column, by reason, or neither."""

    label: str | None
    by_reason: bool


def frauds_in(
    table: RawTable,
    columns: Sequence[Profile],
    reasons: Callable[[], FraudReasons],
    named: Named,
    trained: Trained | None,
) -> Frauds:
    """The first source of labels that the table has, in training and in scoring alike.

    First comes what the user named, then a label of fraud among `columns`, then the reasons of disputes, and
    last a chargeback flag among `columns`.
    """
    if named.fraud_if:
        why = f"the frauds are the rows of {table.name} with {' or '.join(map(as_text, named.fraud_if))}"
        return Frauds(Guess((), why), named.fraud_if)
    if named.label:
        return Frauds(Guess((named.label,), "given"))
    flags = [] if named.fraud_values else [column for column in columns if marks_disputes(column.name)]
    before = trained or Trained(None, False)
    kept = Guess((before.label,), "as in training") if before.label else Guess()
    if kept.names and kept.name not in [column.name for column in flags]:
        return Frauds(kept)
    told = reasons()
    # Such a table holds other disputes, even in a week that shows none.
    found = _guessed(columns, flags, told._replace(mixed=told.mixed or before.by_reason), kept)
    if not trained or trained == (found.label.name, bool(found.fraud_if)):
        return found
    changed = LABELS_CHANGED(file=table.name, source=found.label.name or "the reasons of its disputes")
    return found._replace(findings=[changed, *found.findings])


def marks_disputes(name: str) -> bool:
    """Whether a label of this name is a chargeback flag, which says nothing of why."""
    return {"chargeback", "fraud"} & {*meanings(name)} == {"chargeback"}


def _guessed(
    columns: Sequence[Profile], flags: Sequence[Profile], reasons: FraudReasons, otherwise: Guess
) -> Frauds:
    if not (reasons.condition or reasons.question or reasons.mixed):
        return Frauds(guess if (guess := label(columns)).names else otherwise)
    if (guess := label([column for column in columns if column not in flags])).names:
        return Frauds(guess)
    if reasons.question:
        raise reasons.question
    if reasons.mixed:
        return by_reason(reasons)
    return Frauds(label(list(filter(is_label, flags))))


def by_reason(reasons: FraudReasons) -> Frauds:
    return Frauds(Guess((), reasons.why), (reasons.condition or "FALSE",), reasons.findings)


def holds_reports(column: Profile) -> bool:
    words, says_time = column.words, bool(column.words & (WHEN | {"step"}))
    if not words & REPORT or words & {"measure", "aside"}:
        return False
    # Counted from an unknown start, a time shows by its name alone, as in reported_at.
    says_time |= column.numeric and names_a_date(column.name) and column.matches("^[01]$") < 1
    if column.numeric:
        return not words & UNITS if says_time else "report" in words and "id" not in words and column.is_unix
    if column.shape == "empty":
        return says_time or "report" in words or names_a_date(column.name)
    return column.shape == "time" or (says_time and column.garbled)


def label_time(columns: Sequence[Profile]) -> Guess:
    def signs(column: Profile) -> int:
        """Each word for a report is one, and so is having no other word."""
        return len(column.words & REPORT - {"label"}) + (column.words <= REPORT | WHEN | {"tx", "flag"})

    rule = Rule("it holds times, and its name says they are of reports", holds_reports, signs)
    return first_match(columns, [rule], "label-time")
