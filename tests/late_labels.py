"""Exports whose frauds are reported late, together with the truth that they hide."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
from histories import START
from replay import DAY

import fraudfold as ff


@dataclass(frozen=True)
class World:
    """The export, and for every fraud, reported or not, its day and its wait in days."""

    tx: ff.Transactions
    days: int
    day: np.ndarray
    wait: np.ndarray

    @property
    def delay(self):
        return np.quantile(self.wait, 0.9)

    def unreported(self, fold):
        inside = ((fold.start - START) / DAY <= self.day) & (self.day < (fold.end - START) / DAY)
        return (self.day + self.wait >= self.days)[inside].mean()


def world(seed, days, daily, *, median=0, spread=1.0, size=1, rate=None, kept=None, report_times=False):
    """About `daily` frauds a day, times `rate` of the day, in runs of about `size` reported together.

    Waits are log-normal. Of the genuine rows, `kept` of the day are exported, with weights to match.
    """
    random, calendar = np.random.default_rng(seed), np.arange(days)
    begun = np.repeat(calendar, random.poisson(daily / size * (rate(calendar) if rate else 1), len(calendar)))
    card = np.repeat(np.arange(len(begun)), random.geometric(1 / size, len(begun)))
    day = begun[card] + random.random(len(card))
    ended = np.full(len(begun), -np.inf)
    np.maximum.at(ended, card, day)
    reported = (ended + median * random.lognormal(0, spread, len(begun)))[card]

    genuine = np.linspace(0, days - 1e-5, 40 * days)
    chance = kept(genuine) if kept else np.ones(len(genuine))
    drawn = random.random(len(genuine)) < chance
    genuine, weight = genuine[drawn], 100 / chance[drawn]

    def moment(name):
        return pl.lit(START) + pl.duration(seconds=(pl.col(name) * DAY.total_seconds()).cast(pl.Int64))

    frauds = pl.DataFrame({"time": day, "card": card, "fraud": reported < days, "reported": reported})
    others = pl.DataFrame({"time": genuine, "card": -1 - np.arange(len(genuine)), "weight": weight})
    rows = pl.concat([frauds, others], how="diagonal").with_columns(
        pl.col("fraud").fill_null(False),
        pl.col("weight").fill_null(1.0),
        time=moment("time"),
        reported=pl.when("fraud").then(moment("reported")),
    )
    roles = {name: name for name in ("time", "card", "weight")} | {"label": "fraud"}
    if not report_times:
        rows = rows.drop("reported")
    tx = ff.read(rows, **roles, label_time="reported" if report_times else None)
    return World(tx, days, day, reported - day)


def advice(question, cause):
    """The settings that a question offers, which must name this cause."""
    assert re.search(cause, str(question))
    return dict(re.findall(r'(\w+)="([^"]+)"', str(question)))
