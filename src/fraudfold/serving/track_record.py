"""How a model did in its backtest, in the few totals that a monitor holds it to."""

import numpy as np
import polars as pl
from msgspec import Struct

from fraudfold.columns import Array
from fraudfold.validation.maturity import Maturity


class Tally(Struct, frozen=True):
    """The `reports` of fraud among some payments, and the sum that was `due` by their probabilities and ages.

    `incidents` is how many independent reports would vary as much.
    """

    reports: float
    due: float
    incidents: float


class ReportCurve(Struct, frozen=True):
    """`share[n]` of fraud is reported within n days, as told by so many `incidents`."""

    share: tuple[float, ...]
    incidents: float

    @classmethod
    def of(cls, maturity: Maturity) -> "ReportCurve":
        incidents = maturity.incidents or maturity.per_day * maturity.oldest / 10
        return cls(tuple((maturity.share / (1 + maturity.beyond)).round(4).tolist()), max(incidents, 1))

    def __call__(self, age: Array) -> Array:
        """By age in days."""
        return np.interp(age, np.arange(len(self.share)), self.share)


class TrackRecord(Struct, frozen=True):
    """Of the backtest's assessed rows.

    Attributes:
        alerted, other: The payments that raised an alert, and the rest.
        alert_rate, alerts: The share of the test stage's payments that raised one, and its effective count.
        curve: How soon frauds were reported, if the data showed that.
    """

    alerted: Tally
    other: Tally
    alert_rate: float
    alerts: float
    alert_cost: float | None
    curve: ReportCurve | None


def effective_count(weight: Array, card: pl.Series | None) -> float:
    """How many independent events would vary as much as these, of which each card's come together."""
    events = pl.DataFrame({"weight": weight}).with_columns(card=pl.lit(None) if card is None else card)
    alone = events.filter(pl.col("card").is_null())["weight"]
    sizes = pl.concat(
        [alone, events.drop_nulls("card").group_by("card").agg(pl.sum("weight"))["weight"].sort()]
    )
    return float(sizes.sum() ** 2 / ((sizes**2).sum() or 1))
