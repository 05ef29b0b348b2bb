"""A list of features as a plain value: enough to compute them again on other rows."""

from collections.abc import Container
from dataclasses import dataclass, replace
from datetime import timedelta

import polars as pl

from fraudfold.columns import STAMP, TIME, literal_col

ROW_MEASURES = ("number", "category", "hour", "weekday", "weekend", "night", "hours_since")
AMOUNT_MEASURES = (
    "mean_amount",
    "amount_over_usual",
    "amount_in_spreads",
    "peak_over_usual",
    "last_fraud_amount",
)
CARD_MEASURES = ("cards", "days_since_this_card")
LAGGED_MEASURES = (
    "mature_payments",
    "fraud_share",
    "fraud_rate",
    "days_since_fraud",
    "last_fraud_amount",
    "fraud_run",
    "fraud_run_days",
    "days_since_genuine",
)
MEASURES = (
    *ROW_MEASURES,
    *dict.fromkeys((*AMOUNT_MEASURES, *CARD_MEASURES, *LAGGED_MEASURES)),
    "payments",
    "hours_since_payment",
    "days_active",
)


@dataclass(frozen=True)
class Feature:
    """A `measure` of a row, or of the history of its key in `column` over a `window`."""

    name: str
    measure: str
    column: str | None = None
    window: timedelta = timedelta()

    def __post_init__(self) -> None:
        if self.measure not in MEASURES:
            raise ValueError(f"unknown feature {self.measure}")

    @property
    def from_history(self) -> bool:
        return self.measure not in ROW_MEASURES

    def named_apart(self, taken: Container[str]) -> "Feature":
        return replace(self, name=f"{self.name}_derived").named_apart(taken) if self.name in taken else self

    def expression(self, schema: pl.Schema) -> pl.Expr:
        """The value of a feature that needs no other row."""
        clock, own = pl.col(TIME).dt, literal_col(self.column or TIME)
        match self.measure:
            case "hour":
                value = clock.hour()
            case "weekday":
                value = clock.weekday()
            case "weekend":
                value = (clock.weekday() >= 6).cast(pl.Int8)
            case "night":
                value = (clock.hour() <= 6).cast(pl.Int8)
            case "hours_since":
                hours = self.hours_since(schema)
                # A time after the transaction was not known at it.
                value = pl.when(hours >= 0).then(hours)
            case _:
                value = own
        return value.alias(self.name)

    def hours_since(self, schema: pl.Schema) -> pl.Expr:
        """From the time in `column` to the transaction; negative if that time comes later."""
        column = str(self.column)
        zoned = getattr(schema[column], "time_zone", None) and getattr(schema[STAMP], "time_zone", None)
        now = pl.col(STAMP if zoned else TIME).dt.epoch("us")
        return (now - literal_col(column).dt.epoch("us")) / 3.6e9


@dataclass(frozen=True)
class FeatureSpec:
    """Features in order. Labels are mature after `lag`, and usual amounts go back `memory`.

    With `ties_by_id`, as in the earliest saved models, a run of frauds takes simultaneous rows as they come.
    """

    features: tuple[Feature, ...]
    lag: timedelta
    memory: timedelta
    ties_by_id: bool = False

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def categories(self) -> list[str]:
        return [feature.name for feature in self.features if feature.measure == "category"]

    @property
    def keys(self) -> list[str]:
        """The columns whose history is used."""
        return list(dict.fromkeys(str(feature.column) for feature in self.features if feature.from_history))

    @property
    def columns(self) -> list[str]:
        """The user's columns that are read by name."""
        return list(dict.fromkeys(feature.column for feature in self.features if feature.column))

    @property
    def reach(self) -> timedelta:
        """How far back any feature looks."""
        extra = {"peak_over_usual": self.memory} | dict.fromkeys(LAGGED_MEASURES, self.lag)
        return max((f.window + extra.get(f.measure, timedelta()) for f in self.features), default=timedelta())

    def uses(self, measures: tuple[str, ...]) -> bool:
        return any(feature.measure in measures for feature in self.features)
