"""What the names in rules and declared features stand for, and which of those may be read."""

import re
import shlex
from collections.abc import Collection
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import polars as pl
from msgspec import structs

from fraudfold import conditions
from fraudfold.data.read import column_named
from fraudfold.data.transactions import Transactions
from fraudfold.durations import LONGEST, parse_duration
from fraudfold.errors import InputError, suggest
from fraudfold.features import formulas
from fraudfold.features.admission import leak_in
from fraudfold.features.options import FeatureOptions
from fraudfold.features.presets import by_role, derived_features
from fraudfold.features.proposals import proposal_named
from fraudfold.features.screening import Screening, tells_label
from fraudfold.features.spec import Feature, Holds, Operand
from fraudfold.io.raw_table import find_name
from fraudfold.options import listed


class Reader(NamedTuple):
    """A rule or a declared feature, with its SQL or other `text`."""

    kind: str
    name: str
    text: str

    def __str__(self) -> str:
        return f"rule “{self.name}”" if self.kind == "rule" else f"feature {self.name}"

    @property
    def flag(self) -> str:
        return f"--{self.kind}"


class Namespace:
    """The columns, roles and features of some data. `scores` may be read although they are barred.

    Attributes:
        declared: The user's features so far, which hide built-in ones of the same name.
    """

    def __init__(
        self, tx: Transactions, options: FeatureOptions, scores: Collection[str], screening: Screening
    ) -> None:
        self.tx, self.declared = tx, dict[str, Feature]()
        allowed = {*scores, *(column_named(tx, name, "--include") for name in listed(options.include))}
        self._barred = {
            name: why for name, why in (tx.barred | screening.leaks).items() if name not in allowed
        }
        self._windows, self._types = options.window_lengths(), tx.rows.collect_schema()
        self._sampled, self._derived = screening.sampled_by_label, cache(partial(derived_features, tx))

    def column(self, name: str) -> str | None:
        """The column of that name, or else in that role."""
        return find_name(name, self.tx.kinds) or find_name(by_role(self.tx, name), self.tx.kinds)

    def find(self, name: str, reader: Reader) -> Feature:
        """A column, a role or a feature. A feature's name may end in any window, and start with `card`."""
        tx = self.tx
        if column := self.column(name):
            return Feature(column, "category", column)  # which takes the cells as they are
        known = self._derived(self._windows)
        with suppress(InputError):
            known = self._derived((parse_duration(name.rpartition("_")[2], ""),)) | known
        proposed = (proposal_named(tx, each, self._windows[-1]) for each in (name, by_role(tx, name)))
        for features in (self.declared, known, {each.name: each for each in proposed if each}):
            if found := find_name(name, features) or find_name(by_role(tx, name), features):
                feature = features[found]
                # A model's time since an event stops at its window, which bounds the history that scoring
                # needs. A rule may ask about any length of time.
                uncapped = reader.kind == "rule" and feature.wording.capped
                return structs.replace(feature, window=LONGEST) if uncapped else feature
        compared = re.search(rf"[=(,]\s*\"?{re.escape(name)}", reader.text)
        quotes = " Text goes in single quotes." if compared and reader.kind == "rule" else ""
        columns = (column for column in tx.kinds if not tells_label(tx, column))
        readable = [*filter(self.column, ("amount", "card")), *self.declared, *columns, *known]
        if card := tx.roles.card:
            readable += ["card" + each.removeprefix(card) for each in known if each.startswith(f"{card}_")]
        earlier = " declared before it" if reader.kind == "feature" else ""
        raise InputError(
            f"The {reader} names {name}, which is no column of {tx.name} and no feature{earlier}. "
            f"{suggest(name, readable)}{quotes}"
        )

    def check(self, feature: Feature, reader: Reader) -> None:
        """Refuse what is not known when the payment is made."""
        tx, lead = self.tx, f"The {reader} cannot read"
        if cause := leak_in(tx, feature, sampled=self._sampled):
            raise InputError(f"{cause} Or leave out the {reader}.")
        for column in tx.schema.parts(*feature.columns):
            if tells_label(tx, column) or column == tx.roles.weight:
                raise InputError(
                    f"{lead} {column}, which tells the label. Leave it out of the {reader.kind}."
                )
            if column in self._barred:
                raise InputError(
                    f"{lead} {column}: {self._barred[column]}. If it is known when the payment is made, add "
                    f"`--include {shlex.quote(column)}`."
                )

    def formula(self, reader: Reader) -> Feature:
        """The reader's SQL as a feature, once it has been tried on a made-up row."""
        rule, operands = reader.kind == "rule", []
        for name in conditions.parse(reader.text, reader.flag).columns:
            self.check(feature := self.find(name, reader), reader)
            is_key = self.tx.kinds.get(feature.name) == "key"
            dtype = self._type(feature)
            holds: Holds = "numbers" if dtype.is_numeric() else "times" if dtype.is_temporal() else "text"
            operands.append(Operand(name, feature, holds, is_key))
        function = "condition" if rule else "formula"
        formula = Feature(reader.name, function, sql=reader.text, operands=tuple(operands))
        formulas.parsed(formula, reader.flag)
        row = {leaf.signature: pl.Series([1]).cast(self._type(leaf)) for leaf in formula.leaves}
        try:
            dtype = formulas.FeatureValues(row).unchecked(formula).dtype
        except formulas.FAULTS as error:
            raise _unworkable(reader, error) from None
        if dtype == pl.Boolean:
            return structs.replace(formula, function="condition")
        if rule or not (dtype.is_numeric() or dtype == pl.String):
            raise _unworkable(reader, f"it gives {dtype}")
        return formula if dtype.is_numeric() else structs.replace(formula, function="text")

    def _type(self, feature: Feature) -> pl.DataType:
        if feature.function == "category":
            return self._types[feature.name]
        return pl.String() if feature.function == "text" else pl.Float64()


def _unworkable(reader: Reader, error: BaseException | str) -> InputError:
    if reader.kind == "rule":
        return conditions.not_a_condition(reader.text, reader.flag, error)
    return InputError(
        f"The {reader} cannot be worked out: {conditions.cause_of(error)}. Do arithmetic on numbers alone, "
        "and compare like with like."
    )
