"""A list of features as a plain value: enough to compute them again on other rows."""

from collections.abc import Container, Iterable
from datetime import timedelta
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from msgspec import Struct, structs

from fraudfold.columns import STAMP, TIME, literal_col
from fraudfold.data.parse.ids import unpadded, unpadded_text
from fraudfold.data.schema import Schema
from fraudfold.data.transactions import Transactions
from fraudfold.durations import HOUR, format_span, spell_duration
from fraudfold.features.history import HISTORY_FEATURES, HistoryFeature
from fraudfold.features.options import baseline_window
from fraudfold.features.wording import Wording

CLOCK = {"hour": pl.col(TIME).dt.hour(), "weekday": pl.col(TIME).dt.weekday()}
CLOCK |= {"weekend": (CLOCK["weekday"] >= 6).cast(pl.Int8), "night": (CLOCK["hour"] <= 6).cast(pl.Int8)}
ROW_FUNCTIONS = ("number", "category", *CLOCK, "hours_since", "cents")
FORMULAS = ("formula", "condition", "text")  # SQL that gives a number, true or false, and a category
_DAYS = ("", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_ROW_WORDINGS = {
    "category": Wording(usual=" (most often {})"),
    "hour": Wording("made in the hour from {value}", names=tuple(f"{h:02}:00" for h in range(24)), usual=""),
    "weekday": Wording("made on a {value}", names=_DAYS, usual=""),
    "weekend": Wording("made {value}", names=("on a weekday", "at the weekend"), usual=""),
    "night": Wording("made {value}", names=("at or after 07:00", "before 07:00"), usual=""),
    "hours_since": Wording("{value} since {column}", unit=HOUR),
    "cents": Wording("the amount ends in {value} hundredths", special={0: "the amount is whole"}, usual=""),
    "condition": Wording(names=("false", "true"), usual=""),
    "text": Wording(usual=" (most often {})"),
}
Holds = Literal["numbers", "times", "text"]


class Operand(Struct, frozen=True):
    """A `name` in a formula, and the feature it stands for. How it was typed holds for later rows too."""

    name: str
    feature: "Feature"
    holds: Holds
    is_key: bool


class Feature(Struct, frozen=True, rename={"function": "measure"}):
    """A `function` of a row, of the history of its `key` over a `window`, or of other features.

    Attributes:
        column: The one whose values it reads, in the row or in the history.
        key: The columns that rows must share to be in each other's history.
        sql, operands: A formula, and what its names stand for.
    """

    name: str
    function: str
    column: str | None = None
    window: timedelta = timedelta()
    key: tuple[str, ...] = ()
    sql: str = ""
    operands: tuple[Operand, ...] = ()

    def __post_init__(self) -> None:
        if self.function not in (*ROW_FUNCTIONS, *HISTORY_FEATURES, *FORMULAS):
            raise ValueError(f"unknown feature {self.function}")

    @property
    def leaves(self) -> list["Feature"]:
        """The features that a formula is made from in the end. Any other is its own."""
        return [leaf for operand in self.operands for leaf in operand.feature.leaves] or [self]

    @property
    def columns(self) -> list[str]:
        """The user's columns that it reads by name."""
        return [name for leaf in self.leaves for name in (*leaf.key, leaf.column) if name]

    @property
    def signature(self) -> str:
        """What a leaf is built as. Features that differ only in name share it."""
        return repr((self.function, self.column, self.window, self.key))

    @property
    def from_history(self) -> bool:
        return self.function in HISTORY_FEATURES

    @property
    def definition(self) -> HistoryFeature:
        """Its entry in the registry; an empty one if it needs no history."""
        return HISTORY_FEATURES.get(self.function, HistoryFeature(Wording()))

    @property
    def float_type(self) -> type[np.floating[Any]]:
        """A formula may compare a number with its own mean or maximum, which float32 would set apart."""
        return np.float64 if self.definition.of == "number" else np.float32

    @property
    def wording(self) -> Wording:
        return _ROW_WORDINGS.get(self.function, self.definition.wording)

    def named_apart(self, taken: Container[str]) -> "Feature":
        renamed = structs.replace(self, name=f"{self.name}_derived")
        return renamed.named_apart(taken) if self.name in taken else self

    def expression(self, schema: pl.Schema) -> pl.Expr:
        """The value of a feature that needs no other row or feature."""
        if self.function == "hours_since":
            hours = self.hours_since(schema)
            # A time after the transaction was not known at it.
            return pl.when(hours >= 0).then(hours).alias(self.name)
        if self.function == "cents":
            return ((literal_col(str(self.column)).cast(pl.Float64).abs() * 100).round() % 100).alias(
                self.name
            )
        # A key that was asked for as a quantity is still text.
        if self.function == "number" and self.column and schema[self.column] == pl.String:
            return literal_col(self.column).cast(pl.Float64, strict=False).alias(self.name)
        return CLOCK.get(self.function, literal_col(self.column or TIME)).alias(self.name)

    def hours_since(self, schema: pl.Schema) -> pl.Expr:
        """From the time in `column` to the transaction; negative if that time comes later."""
        column = str(self.column)
        zoned = getattr(schema[column], "time_zone", None) and getattr(schema[STAMP], "time_zone", None)
        now = pl.col(STAMP if zoned else TIME).dt.epoch("us")
        return (now - literal_col(column).dt.epoch("us")) / 3.6e9


class FeatureSpec(Struct, frozen=True, rename={"label_delay": "lag", "baseline_window": "memory"}):
    """Features in order. Labels are mature after `label_delay`, and usual amounts go back `baseline_window`.

    With `ties_by_id`, as in the earliest saved models, a run of frauds takes simultaneous rows as they come.
    The `caseless` columns are categories, whose letter case has no say in history. Nor have the
    leading zeros of the `codes`.
    """

    features: tuple[Feature, ...]
    label_delay: timedelta
    baseline_window: timedelta
    ties_by_id: bool = False
    caseless: tuple[str, ...] = ()
    codes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, tx: Transactions, features: Iterable[Feature], delay: timedelta, windows: tuple[timedelta, ...]
    ) -> Self:
        """For these data, and a run's delay and windows."""
        categories = tuple(name for name, kind in tx.kinds.items() if kind == "category")
        return cls(tuple(features), delay, baseline_window(windows), caseless=categories)

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def categories(self) -> list[str]:
        return [feature.name for feature in self.features if feature.function in ("category", "text")]

    @property
    def leaves(self) -> list[Feature]:
        """All that has to be built from rows, once each. Formulas are worked out from these."""
        return list({leaf.signature: leaf for each in self.features for leaf in each.leaves}.values())

    @property
    def keys(self) -> list[tuple[str, ...]]:
        """The keys whose history is used."""
        return list(dict.fromkeys(leaf.key for leaf in self.leaves if leaf.from_history))

    @property
    def columns(self) -> list[str]:
        """The user's columns that are read by name."""
        return list(dict.fromkeys(name for leaf in self.leaves for name in leaf.columns))

    @property
    def history_columns(self) -> list[str]:
        """Those that are read of earlier rows too."""
        return list(dict.fromkeys(name for leaf in self.leaves if leaf.from_history for name in leaf.columns))

    @property
    def lookback(self) -> timedelta:
        """How far back any feature looks."""
        return max(map(self.reach, self.leaves), default=timedelta())

    def matched(self, name: str, dtype: pl.DataType) -> pl.Expr:
        """A column as its values are matched with those of earlier rows."""
        column = literal_col(name)
        if dtype != pl.String:
            return column
        column = column.str.to_lowercase() if name in self.caseless else column
        return unpadded(column) if name in self.codes else column

    def matched_text(self, name: str, text: str) -> str:
        """`matched`, for one cell."""
        text = text.lower() if name in self.caseless else text
        return unpadded_text(text) if name in self.codes else text

    @property
    def passes(self) -> dict[tuple[str, ...], list[list[Feature]]]:
        """Each key's features, with those together that differ only in their windows."""
        found: dict[tuple[str, ...], dict[object, list[Feature]]] = {key: {} for key in self.keys}
        # Amounts come first, so that the payment counts can be read off the same pass.
        for leaf in sorted(self.leaves, key=lambda leaf: not leaf.definition.inputs):
            if leaf.from_history:
                found[leaf.key].setdefault((leaf.function, leaf.column), []).append(leaf)
        return {key: list(groups.values()) for key, groups in found.items()}

    def reach(self, feature: Feature) -> timedelta:
        """How far back this feature looks."""
        return (
            feature.window
            + (self.label_delay if feature.definition.uses_labels else timedelta())
            + (self.baseline_window if feature.definition.uses_baseline else timedelta())
        )

    def phrase(self, feature: Feature, value: Any, schema: Schema | None = None) -> str:
        """What this value of a feature says of its row. The schema tells which key is the card."""
        card, reach = schema and schema.roles.card, self.reach(feature)
        key = "this " + " and ".join("card" if name == card else name for name in feature.key)
        slots = {
            "name": feature.name,
            "column": str(feature.column),
            "key": key,
            "here": f"on {key}" if feature.key == (card,) else f"with {key}",
            "window": spell_duration(feature.window),
            "delay": format_span(self.label_delay),
            "reach": format_span(reach),
        }
        # Offsets from an unknown start have no true hour or day.
        offset = feature.function in CLOCK and schema and schema.time_format.dated is False
        return (Wording() if offset else feature.wording).phrase(value, slots, reach)

    @property
    def inputs(self) -> set[str]:
        """The canonical columns that history features read."""
        return {column for feature in self.leaves for column in feature.definition.inputs}

    @property
    def uses_labels(self) -> bool:
        return any(feature.definition.uses_labels for feature in self.leaves)
