"""Which features a model may learn from, given the columns that they read and how the data were exported."""

import shlex
from collections.abc import Iterator

from fraudfold.columns import AMOUNT, CARD
from fraudfold.data.transactions import Transactions
from fraudfold.errors import InputError
from fraudfold.features.formulas import parsed
from fraudfold.features.history import HistoryFeature
from fraudfold.features.screening import EXCLUDED, Screening
from fraudfold.features.spec import Feature
from fraudfold.io.raw_table import find_name


def leak_in(tx: Transactions, feature: Feature, *, sampled: bool) -> str | None:
    """How the way that these data were exported would let a feature tell the label."""
    if sampled and feature.from_history:
        return (
            f"{feature.name} comes from history, which would give the label away: {tx.roles.weight} shows "
            "that frauds and genuine rows were sampled at different rates. Export every row."
        )
    if (key := tx.schema.undated_key) and feature.definition.uses_labels:
        return (
            f"{feature.name} comes from labels, which would give the answer away: the frauds are listed "
            f"by {key}, with no report times. Export the report times."
        )
    return None


def check_named(tx: Transactions, screening: Screening, features: list[Feature]) -> None:
    """Naming a feature overrules what screening saw in the values, but not --exclude or a barred column."""
    for feature in features:
        for column in sorted(sources(tx, feature) & screening.dropped.keys()):
            reason = screening.dropped[column]
            if reason == EXCLUDED:
                raise InputError(
                    f"{feature.name} is in --features, and needs {column}, which is in --exclude. Leave it "
                    "out of one."
                )
            if reason == tx.barred.get(column):
                raise InputError(
                    f"{column} is left out: {reason}. Leave it out of --features, or add "
                    f"`--include {shlex.quote(column)}`."
                )


def check_declared(tx: Transactions, screening: Screening, feature: Feature, taken: list[str]) -> None:
    """What a model may not learn from, although a rule may read it."""
    lead = f"The feature {feature.name}"
    if find_name(feature.name, taken):
        raise InputError(f"{lead} has the name of a built-in one. Give it another.")
    for leaf in feature.leaves:
        if cause := leak_in(tx, leaf, sampled=screening.sampled_by_label):
            raise InputError(f"{cause} Or leave out the feature {feature.name}.")
    for column in sorted(sources(tx, feature) & screening.excluded):
        if (reason := screening.dropped[column]) == EXCLUDED:
            raise InputError(f"{lead} needs {column}, which is in --exclude. Leave it out of one.")
        raise InputError(
            f"{lead} needs {column}, which is left out: {reason}. If it is known when the payment is made, "
            f"add `--include {shlex.quote(column)}`."
        )
    for column in _values_shown(feature):
        if column in tx.personal and column not in (each.column for each in screening.kept):
            raise InputError(
                f"{lead} could put values of {column} in the saved model: {tx.personal[column]}. Use it only "
                "in a condition, in LENGTH, as a key, or in count, distinct or new."
            )


def _values_shown(feature: Feature) -> Iterator[str]:
    """The columns whose values could be read off the feature's, and so off a model's splits and levels."""
    if feature.function == "category" or feature.definition.of == "number":
        yield str(feature.column)
    elif feature.function in ("formula", "text"):
        shown = parsed(feature).shown
        for operand in feature.operands:
            yield from _values_shown(operand.feature) if operand.name in shown else ()


def sources(tx: Transactions, feature: Feature) -> set[str]:
    """The file's columns that a feature is made from."""
    columns = (
        *feature.columns,
        *(name for leaf in feature.leaves for name in role_columns(tx, leaf.definition)),
    )
    return {part for name in columns if name for part in (name, *tx.compounds.get(name, ()))}


def role_columns(tx: Transactions, definition: HistoryFeature) -> list[str | None]:
    return [{AMOUNT: tx.roles.amount, CARD: tx.roles.card}[name] for name in definition.inputs]
