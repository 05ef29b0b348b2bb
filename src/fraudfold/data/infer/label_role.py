"""Which columns hold the label and the report time."""

from collections.abc import Sequence

from fraudfold.data.infer.profile import FEW, Profile
from fraudfold.data.infer.rules import REPORT, UNITS, WHEN, Guess, Rule, first_match
from fraudfold.data.labels.values import verdicts


def is_label(column: Profile) -> bool:
    return _named_as_label(column) and _holds_labels(column)


def _named_as_label(column: Profile) -> bool:
    return bool(column.words & REPORT - {"report"}) and column.words <= REPORT | {"flag", "tx", "status"}


def _holds_labels(column: Profile) -> bool:
    return verdicts(column.values, ())[1].sum() > 0.9 * column.values.len()


def _mentions_fraud(column: Profile) -> bool:
    words = column.words
    return bool(words & {"fraud", "chargeback"}) and not words & {"measure", "decided", "final", "code"}


_LABELS: list[Rule[Profile]] = [
    Rule("its name and its values are those of a label", is_label, asks=True),
    Rule(
        "its name mentions fraud and its values are those of a label",
        lambda c: _mentions_fraud(c) and _holds_labels(c),
        asks=True,
    ),
    Rule(
        "its name says so", lambda c: _named_as_label(c) and c.shape != "time" and c.distinct < FEW, asks=True
    ),
]


def label(columns: Sequence[Profile]) -> Guess:
    return first_match(columns, _LABELS, "label")


def _holds_reports(column: Profile) -> bool:
    words, says_time = column.words, bool(column.words & (WHEN | {"step"}))
    if not words & REPORT or words & {"measure", "aside"}:
        return False
    if column.numeric:
        return not words & UNITS if says_time else "report" in words and "id" not in words and column.is_unix
    if column.shape == "empty":
        return says_time or "report" in words
    return column.shape == "time" or (says_time and column.garbled)


def label_time(columns: Sequence[Profile]) -> Guess:
    def signs(column: Profile) -> int:
        """Each word for a report is one, and so is having no other word."""
        return len(column.words & REPORT - {"label"}) + (column.words <= REPORT | WHEN | {"tx", "flag"})

    rule = Rule("it holds times, and its name says they are of reports", _holds_reports, signs)
    return first_match(columns, [rule], "label-time")
