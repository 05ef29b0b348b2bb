"""Small online shops whose final labels and next month are known.

Fraud here is account takeover: someone makes a burst of orders on one customer's account within two days.
Three signals hint at it, all the more for a clumsy thief, and thieves spend more. Each shop has customers of
its own, so further shops are further draws of the same world.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.stats import gamma

START = np.datetime64("2024-01-01", "us")
MONTH = 30
ALERT_COST = 10.0


@dataclass(frozen=True)
class World:
    """How a shop's orders, frauds and labels come about, and what its export holds.

    Attributes:
        days, orders: The length of the export, and the genuine orders in a day.
        frauds: In a day, at the export's end.
        burst: The mean number of frauds in one takeover. Above 1, the export names the customers.
        strength: How far a fraud's signals stand out, in standard deviations.
        growth: The fraud rate at the export's end over that at its start.
        wait: The median days until a fraud is reported, or None if each takes a week.
        report_times: The export says when.
        declined: The share of orders that the live score stops. They are never reported.
        sampled: The export keeps one genuine order in this many.
        filled_later: It has a flag and a time that were set after the fraud.
        noise: It has two categories that mean nothing.
    """

    days: int = 120
    orders: int = 200
    frauds: float = 5.0
    burst: float = 1.0
    strength: float = 1.3
    growth: float = 1.0
    wait: float | None = None
    report_times: bool = False
    declined: float = 0.0
    sampled: int = 1
    filled_later: bool = False
    noise: bool = False

    def orders_of(self, seed, shop=0, since=0):
        """All that happens in one shop, from day `since` through the month after the export."""
        random = np.random.default_rng([seed, shop])
        span, customers = self.days + MONTH, 15 * self.orders
        genuine = random.poisson(self.orders * (span - since))
        most = self.growth ** (MONTH / self.days)
        start = random.uniform(
            since - 2, span, random.poisson(most * self.frauds / self.burst * (span - since + 2))
        )
        start = start[random.random(len(start)) * most < self.growth ** (start / self.days - 1)]
        takeover = np.repeat(np.arange(len(start)), random.geometric(1 / self.burst, len(start)))

        def column(of_genuine, of_takeovers):
            return np.r_[of_genuine, of_takeovers[takeover]]

        fraud = column(np.zeros(genuine, bool), np.ones(len(start), bool))
        size = len(fraud)
        day = column(random.uniform(since, span, genuine), start) + fraud * random.uniform(0, 2, size)
        clumsy = column(np.zeros(genuine), self.strength * random.gamma(4, 1 / 4, len(start)))
        signals = random.normal(size=(size, 3)) + clumsy[:, None]
        wait = 7.0 if self.wait is None else self.wait * random.lognormal(0, 0.8, len(start))
        best = signals.sum(axis=1) / 3**0.5
        amount = random.lognormal(3.8 + 0.3 * self.strength * fraud, 0.8).round(2)
        live, twin = (best + random.normal(0, 0.7, size) for _ in range(2))
        # The ideal score is also told a takeover's later orders, so that no history beats it.
        later = np.r_[np.zeros(genuine), np.diff(takeover, prepend=-1) == 0]
        orders = pl.DataFrame(
            {
                "order_id": shop * 10**7 + random.permutation(size),
                "created_at": _time(day),
                "customer_id": shop * customers
                + column(
                    random.integers(customers, size=genuine), random.integers(customers, size=len(start))
                ),
                "amount": amount,
                "distance": np.exp(signals[:, 0]).round(3),
                "typing_speed": signals[:, 1].round(3),
                "basket_risk": signals[:, 2].round(3),
                "channel": random.choice(["web", "app", "phone"], size),
                "postcode": np.char.add("P", random.integers(400, size=size).astype(str)),
                "city": np.char.add("C", random.integers(400, size=size).astype(str)),
                "live": live,
                "twin": twin,
                "challenger": best + random.normal(0, 1.0, size),
                "useless": random.normal(size=size),
                "ideal": self._log_odds(best, amount) + 10 * later,
                "stopped": live > np.quantile(live, 1 - self.declined),
                "fraud": fraud,
                "reported_at": _time(column(np.zeros(genuine), start + 2 + wait) if self.wait else day + 7),
                "kept": fraud | (random.random(size) * self.sampled < 1),
                "noticed": fraud & (random.random(size) < 0.7),
                "password_age": random.integers(1, 900, size),
            }
        )
        return orders.filter(pl.col("created_at").is_between(_time(since), _time(span), "left")).sort(
            "created_at"
        )

    def _log_odds(self, signal, amount):
        """The likelihood ratio, which no model of one order beats."""
        clumsy = self.strength * gamma.ppf((np.arange(20) + 0.5) / 20, 4, scale=1 / 4) * 3**0.5
        by_signal = np.log(np.exp(np.outer(signal, clumsy) - clumsy**2 / 2).mean(axis=1))
        return by_signal + 0.3 * self.strength * np.log(amount) / 0.8**2

    @property
    def probability(self):
        """Each order's true chance of being fraud, where frauds come singly and at a steady rate."""
        shift = 0.3 * self.strength
        prior = np.log(self.frauds / self.orders) - shift * (3.8 + shift / 2) / 0.8**2
        return 1 / (1 + (-pl.col("ideal") - prior).exp())

    @property
    def end(self):
        return _time(self.days)

    def export(self, orders, scores=()):
        """The file that a user would have at the export's end."""
        known = pl.col("fraud") & ~pl.col("stopped") & (pl.col("reported_at") < self.end)
        columns = {"is_fraud": known.cast(pl.Int8)}
        if self.report_times:
            columns["reported_at"] = pl.when(known).then("reported_at")
        if self.declined:
            columns["status"] = pl.when("stopped").then(pl.lit("declined")).otherwise(pl.lit("approved"))
        if self.sampled > 1:
            columns["weight"] = pl.when(known).then(1).otherwise(self.sampled)
        past = orders.filter(pl.col("created_at") < self.end, pl.col("kept"))
        if self.sampled > 1:
            # A fraud that nobody has reported is sampled like any genuine order.
            past = past.filter(known | ~pl.col("fraud") | (pl.col("order_id") % self.sampled == 0))
        return past.select(*self._inputs(known & pl.col("noticed")), *scores, **columns)

    def next_month(self, orders):
        """The orders after the export, as they look at the moment that each is made."""
        return orders.filter(pl.col("created_at") >= self.end).select(self._inputs(pl.lit(False)))

    def history(self, orders):
        """The orders before it in full, with every report at its time."""
        whole = replace(self, sampled=1)
        return whole.export(orders)

    def _inputs(self, noticed):
        names = ["order_id", "created_at", "amount", "distance", "typing_speed", "basket_risk", "channel"]
        names += ["customer_id"] if self.burst > 1 else []
        names += ["postcode", "city"] if self.noise else []
        inputs = [pl.col(name) for name in names]
        if self.filled_later:
            earlier = pl.col("created_at") - pl.duration(days="password_age")
            inputs.append(
                pl.when(noticed).then("reported_at").otherwise(earlier).alias("password_changed_at")
            )
            inputs.append(noticed.cast(pl.Int8).alias("account_locked"))
        return inputs


def _time(day):
    return START + (np.asarray(day) * 86_400).astype("timedelta64[s]")


WORLDS = {
    "steady": World(),
    "late labels, report times": World(days=180, wait=6, report_times=True),
    "late labels, no report times": World(days=240, wait=15),
    "declined payments": World(declined=0.015, frauds=7),
    "sampled export": World(orders=1500, frauds=15, burst=2, strength=1.6, sampled=20),
    "columns filled in later": World(filled_later=True),
    "noise categories": World(noise=True),
    "scarce fraud": World(days=240, orders=120, frauds=0.8),
    "clustered fraud": World(days=150, orders=150, frauds=6, burst=4),
    "rising fraud": World(growth=4, frauds=8),
    "weak model": World(strength=0.5),
    "strong model": World(strength=3.0),
    "one month": World(days=31, orders=600, frauds=12),
}
