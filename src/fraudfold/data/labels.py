"""Labels: fraud, genuine or unknown."""

import shlex
from collections.abc import Sequence

import polars as pl

from fraudfold.data.keys import BLANKS
from fraudfold.data.layout import TOLERANCE, Layout
from fraudfold.data.table import Table, first_of, shown
from fraudfold.data.transactions import LABEL
from fraudfold.data.vocabulary import DECLINED, FRAUD, GENUINE, NO, UNDECIDED, YES
from fraudfold.errors import InputError, suggest
from fraudfold.findings import Finding

_MOST_VALUES = 1_000


def folded(values: pl.Series) -> pl.Series:
    """Values as they are compared: 1, 1.0, True and yes are alike, as are Fraud and FRAUD."""
    text = values.cast(pl.String).str.strip_chars(" \t\u00a0'\"").str.to_lowercase()
    text = text.str.replace(r"^(-?[0-9]+)[.,]0+$", "${1}").str.replace_all(r"\b[-_ ]+\b|\B_\B", " ")
    return text.replace(dict.fromkeys(YES, "1") | dict.fromkeys(NO, "0"))


def verdicts(values: pl.Series, fraud_values: Sequence[str]) -> tuple[pl.Series, pl.Series]:
    """The label that each value stands for, and whether it is understood, be it as unknown."""
    text = folded(values)
    # Beside a list of fraud types, "none" is an answer and not a blank.
    blanks = [blank.lower() for blank in BLANKS if not (fraud_values and blank.lower() == "none")]
    fraud = text.is_in(folded(pl.Series(fraud_values, dtype=pl.String)).to_list() if fraud_values else FRAUD)
    unknown = (text.is_null() | text.is_in([*blanks, *UNDECIDED])) & ~fraud
    understood = unknown | fraud | text.is_in(GENUINE) | bool(fraud_values)
    return fraud.cast(pl.Int8).set(unknown | ~understood, None), understood


def read_labels(table: Table, name: str, layout: Layout) -> tuple[pl.Expr, pl.Expr | None]:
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
            f"--fraud-value {layout.fraud_values[0]} never occurs in {name}, which holds {listed}."
        )
    # Fraud is rare, so a few unreadable labels may well be the frauds themselves.
    if wrong is not None and count > min(TOLERANCE * table.size, table.size if layout.settled else frauds):
        raise InputError(
            f"The label {name} holds {listed}, and {count:,} rows are neither plainly fraud nor genuine, "
            f"such as {table.example(name, wrong)}. Say which values mean fraud with --fraud-value; "
            "all others are then genuine."
        )
    return label_of, wrong


def parse_rule(rule: str, table: Table) -> tuple[str, str]:
    column, equals, value = str(rule).partition("=")
    if not equals:
        raise InputError(f"--unknown-if {rule} must read COLUMN=VALUE, such as --unknown-if state=DECLINED.")
    return table.named(column, "--unknown-if"), value.strip()


def matches_rules(table: Table, layout: Layout) -> pl.Expr:
    """Where a rule of --unknown-if makes the label unknown."""
    matches = []
    for name, value in layout.unknown_if:
        text = table.text(name).fill_null("")
        values = table.distinct(text)
        alike = values.filter(folded(values) == folded(pl.Series([value]))[0])
        if not alike.len() and not layout.settled:
            raise InputError(
                f"--unknown-if {name}={value}: no row has that value. {suggest(value, values.head(200))}"
            )
        matches.append(text.is_in(alike.implode()))
    return pl.any_horizontal(matches)


def declined_payments(rows: pl.LazyFrame, name: str) -> Finding | None:
    """A finding if this outcome column shows declined payments that still count as genuine."""
    counts = rows.filter(pl.col(LABEL) == 0).group_by(value=pl.col(name)).len().collect(engine="streaming")
    values = counts["value"].cast(pl.String).str.strip_suffix(".0")
    declined = values.str.contains(DECLINED) & ~values.str.contains(
        r"(?i)^(?:not?|non|un)[-_ ]?(?:decl|block|canc)"
    )
    if values.drop_nulls().is_in(["0", "1"]).all():
        if pl.Series([name]).str.contains(DECLINED)[0]:
            declined = values == "1"
        elif pl.Series([name]).str.contains("(?i)approved|accepted|authori[sz]ed")[0]:
            declined = values == "0"
    found = (
        counts.with_columns(value=values)
        .filter(declined)
        .sort("len", "value", descending=[True, False])
        .head(5)
    )
    if not found.height:
        return None
    return Finding(
        "declined_payments",
        f"{found['len'].sum():,} rows have {name} = {' or '.join(found['value'])} and count as genuine. "
        "A payment that was stopped can never be charged back, so its true label is unknown.",
        "Add " + " ".join(f"--unknown-if {shlex.quote(f'{name}={value}')}" for value in found["value"]),
    )
