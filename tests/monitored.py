"""Deploy a model in a world whose reports take twelve days at the median, and monitor it."""

from dataclasses import replace

import numpy as np
import polars as pl
from worlds import ALERT_COST, World

import fraudfold as ff

# A takeover is reported from its end, so its orders wait a day more than `wait` on average.
LATE = World(days=300, orders=120, wait=11, report_times=True)
WORLDS = {
    "steady": LATE,
    "weak model": replace(LATE, strength=0.7),
    "strong model": replace(LATE, strength=2.5),
    "clustered fraud": replace(LATE, burst=2, frauds=8),
}


def trained(world, seed, **options):
    export = world.export(world.orders_of(seed))
    return ff.backtest(
        export, as_of=world.end.item(), alert_cost=ALERT_COST, no_cache=True, verbose=False, **options
    ).model


def month(world, seed, *, attack=False):
    """The orders after the export. An attack doubles fraud among them, and moves no input."""
    orders = world.orders_of(seed).filter(pl.col("created_at") >= world.end)
    random = np.random.default_rng([seed, 1])
    hit = pl.Series(random.random(orders.height) < attack * world.frauds / world.orders) & ~orders["fraud"]
    wait = pl.Series(86_400 * (1 + world.wait * random.lognormal(0, 0.8, orders.height))).cast(int)
    reported = pl.when(hit).then(pl.col("created_at") + pl.duration(seconds=wait)).otherwise("reported_at")
    return orders.with_columns(fraud=pl.col("fraud") | hit, reported_at=reported)


def monitor(model, world, seed, orders, days):
    """The check on that day, and the final figures of the orders that it covers."""
    later = replace(world, days=world.days + days)
    past = world.orders_of(seed).filter(pl.col("created_at") < world.end)
    known, history = (
        later.export(orders),
        later.export(past) if model.history_needed or model.blocks else None,
    )
    check = ff.monitor(model, known, history=history, as_of=later.end.item())
    scored = model.score(known, None if history is None else pl.concat([history, known])).filter(
        ~pl.col("blocked")
    )
    rows = scored.join(orders.select("fraud", id="order_id"), on="id")
    fraud, alert, amount = (rows[name].to_numpy() for name in ("fraud", "alert", "amount"))
    caught = amount[fraud & alert].sum()
    return check, {
        "precision": fraud[alert].mean(),
        "recall": alert[fraud].mean(),
        "fraud_rate": fraud.mean(),
        "value_recall": caught / amount[fraud].sum(),
        "lost": amount[fraud].sum(),
        "saved": caught - ALERT_COST * alert.sum(),
    }


def held(check, final):
    found = check.results["estimates"]
    return {
        name: found[name]["low"] - 1e-9 <= true <= found[name]["high"] + 1e-9 for name, true in final.items()
    }
