"""How a model did in its backtest, in the few totals that a monitor holds it to."""

from datetime import datetime

import numpy as np
import polars as pl
from msgspec import Struct

from fraudfold.columns import Array
from fraudfold.durations import DAY, ticks
from fraudfold.serving.distributions import Distribution
from fraudfold.validation.maturity import Maturity


class Tally(Struct, frozen=True):
    """The `reports` of fraud among some payments, and the sum that was `due` by their probabilities and ages.

    `incidents` is how many independent reports would vary as much. `exposure` is what was due, had every
    probability been 1.
    """

    reports: float
    due: float
    incidents: float
    exposure: float

    @classmethod
    def of(cls, events: pl.DataFrame, due: float, exposure: float) -> "Tally":
        """`events` have a ``weight`` and a ``card``. Those of one card come together."""
        weight = pl.col("weight").cast(pl.Float64)
        alone = events.filter(pl.col("card").is_null()).select(weight)
        together = (
            events.drop_nulls("card").group_by("card").agg(weight.sum()).select("weight").sort("weight")
        )
        sizes = pl.concat([alone, together]).to_series().to_numpy()
        return cls(
            float(sizes.sum()), float(due), float(sizes.sum() ** 2 / ((sizes**2).sum() or 1)), float(exposure)
        )

    @property
    def per_incident(self) -> float:
        return max(self.reports / (self.incidents or 1), 1)


class ReportCurve(Struct, frozen=True):
    """`share[n]` of fraud is reported within n days, as told by so many `incidents`."""

    share: tuple[float, ...]
    incidents: float

    @classmethod
    def of(cls, maturity: Maturity) -> "ReportCurve":
        incidents = maturity.incidents or maturity.per_day * maturity.oldest / 10
        return cls(tuple((maturity.share / (1 + maturity.beyond)).round(4).tolist()), max(incidents, 1))

    def by(self, moment: datetime, time: pl.Series, *, dates_only: bool) -> Array:
        """The chance that a fraud at each time has been reported by that moment."""
        age = (ticks(moment) - time.dt.replace_time_zone(None).dt.epoch("us").to_numpy()) / ticks(DAY)
        return np.interp(age - dates_only, np.arange(len(self.share)), self.share)


class TrackRecord(Struct, frozen=True):
    """Of the backtest's assessed rows, and of the final training window's `inputs`.

    Attributes:
        alerted, other: The payments that raised an alert, and the rest.
        alerts: The test stage's alerts in place of reports, against all its payments.
        figures: The test stage's.
        curve: How soon frauds were reported, if the data showed that.
    """

    alerted: Tally
    other: Tally
    alerts: Tally
    figures: dict[str, float | None]
    alert_cost: float | None
    fraud_fee: float
    curve: ReportCurve | None
    inputs: dict[str, Distribution]


_NOTHING = Tally(0, 0, 0, 0)
NO_RECORD = TrackRecord(_NOTHING, _NOTHING, _NOTHING, {}, None, 0.0, None, {})
