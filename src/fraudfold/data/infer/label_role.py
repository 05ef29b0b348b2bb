"""Which columns hold the label and the report time."""

from collections.abc import Sequence
from typing import NamedTuple

from fraudfold.data.infer.fraud_reasons import FraudReasons
from fraudfold.data.infer.profile import FEW, Profile
from fraudfold.data.infer.rules import REPORT, UNITS, WHEN, Guess, Rule, first_match
from fraudfold.data.labels.values import verdicts
from fraudfold.data.parse.serials import names_a_date
from fraudfold.data.schema import Condition
from fraudfold.findings import Finding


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


def marks_disputes(column: Profile) -> bool:
    return "chargeback" in column.words and "fraud" not in column.words


def frauds_among(columns: Sequence[Profile], reasons: FraudReasons, fraud_values: Sequence[str]) -> Frauds:
    """A chargeback is a label only until a reason says that it was about something else."""
    explained = bool(reasons.condition or reasons.question or reasons.mixed) and not fraud_values
    of_disputes = [c for c in columns if explained and marks_disputes(c)]
    if (guess := label([column for column in columns if column not in of_disputes])).names:
        return Frauds(guess)
    if reasons.question:
        raise reasons.question
    if reasons.mixed:
        return by_reason(reasons)
    return Frauds(label(list(filter(is_label, of_disputes))))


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
