"""Labels: fraud, genuine or unknown."""

from collections.abc import Sequence

import polars as pl

from fraudfold.data.parse.ids import BLANKS
from fraudfold.data.schema import TOLERANCE
from fraudfold.data.vocabulary import FRAUD, GENUINE, NO, UNDECIDED, YES
from fraudfold.errors import InputError
from fraudfold.io.raw_table import RawTable, first_of, memoised, shown

_MOST_VALUES = 1_000


def folded(values: pl.Series) -> pl.Series:
    """Values as they are compared: 1, 1.0 and True are alike, as are Fraud and FRAUD."""
    text = values.cast(pl.String).str.strip_chars(" \t\u00a0'\"").str.to_lowercase()
    text = text.str.replace(r"^(-?[0-9]+)[.,]0+$", "${1}").str.replace_all(r"\b[-_ ]+\b|\B_\B", " ")
    return text.replace({"true": "1", "false": "0"})


def synonyms(values: Sequence[str]) -> list[str]:
    """What a user's values match, folded. Yes and no match in any spelling, but a lone letter is a code."""
    given = folded(pl.Series(values, dtype=pl.String)).to_list()
    words = [value for value in given if len(value) > 1 or value.isdigit()]
    return given + [each for alike in ((*YES, "1"), (*NO, "0")) if {*words} & {*alike} for each in alike]


def verdicts(values: pl.Series, fraud_values: Sequence[str]) -> tuple[pl.Series, pl.Series]:
    """The label that each value stands for, and whether it is understood, be it as unknown."""
    text = folded(values)
    # Beside a list of fraud types, "none" is an answer and not a blank.
    blanks = [blank.lower() for blank in BLANKS if not (fraud_values and blank.lower() == "none")]
    fraud = text.is_in(synonyms(fraud_values) if fraud_values else FRAUD)
    unknown = (text.is_null() | text.is_in([*blanks, *UNDECIDED])) & ~fraud
    understood = unknown | fraud | text.is_in(GENUINE) | bool(fraud_values)
    return fraud.cast(pl.Int8).set(unknown | ~understood, None), understood


@memoised
def read_labels(table: RawTable, name: str, fraud_values: Sequence[str]) -> tuple[pl.Expr, pl.Expr | None]:
    """The label of each row, and where it is unreadable, if anywhere."""
    labels, unreadable = [], []
    for cells in table.columns[name]:
        values = table.distinct(cells.raw)
        if values.len() > _MOST_VALUES:
            raise InputError(
                f"{name} cannot be the label: it has {values.len():,} different values. Check --label."
            )
        label, understood = verdicts(values, fraud_values)
        fraud, genuine = (cells.raw.is_in(values.filter(label == side).implode()) for side in (1, 0))
        labels.append(pl.when(fraud | genuine).then(fraud.cast(pl.Int8)))
        if not understood.all():
            unreadable.append(cells.raw.is_in(values.filter(~understood).implode()))
    label_of = table.materialize(first_of(labels))
    wrong = pl.any_horizontal(unreadable).fill_null(False) if unreadable else None
    if wrong is not None and table.aggregate(label_of.sum(), wrong.sum())[1] > TOLERANCE * table.size:
        raise _unclear(table, name, wrong)
    return label_of, wrong


def check_labels(table: RawTable, name: str, fraud_values: Sequence[str]) -> None:
    """What holds for the labels to learn from, though not for every stretch of a model's history."""
    label, wrong = read_labels(table, name, fraud_values)
    if fraud_values and not table.count(label):
        raise InputError(
            f"`--fraud-value {fraud_values[0]}` never occurs in {name}, "
            f"which holds {values_shown(table, name)}."
        )
    if wrong is not None:
        frauds, count = table.aggregate(label.sum(), wrong.sum())
        if count > frauds:  # fraud is rare, so a few unreadable labels may well be the frauds themselves
            raise _unclear(table, name, wrong)


def values_shown(table: RawTable, name: str) -> str:
    seen = sorted({value for c in table.columns[name] for value in table.distinct(c.raw).cast(pl.String)})
    return ", ".join(map(shown, seen[:12])) + (", ..." if len(seen) > 12 else "")


def _unclear(table: RawTable, name: str, wrong: pl.Expr) -> InputError:
    return InputError(
        f"The label {name} holds {values_shown(table, name)}, and {table.count(wrong):,} rows are neither "
        f"plainly fraud nor genuine, such as {table.example(name, wrong)}. Say which values mean fraud with "
        "--fraud-value, or which rows with --fraud-if."
    )
