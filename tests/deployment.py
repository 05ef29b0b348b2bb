"""Hold what a run states against what then happens in a world whose truth is known."""

import math

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score
from worlds import ALERT_COST, MONTH

import fraudfold as ff

FRAUDS = 5000
FIGURES = ("alerts_per_day", "precision", "recall", "value_recall", "savings", "average_precision")
MONEY = tuple(f"{name}_per_month" for name in ("lost", "caught", "spent", "saved"))
DECLINE_COST, BUDGET = 25.0, 3
DECISIONS = {
    "savings": {"policy": "savings"},
    "budget": {"policy": f"alerts:{BUDGET}", "rank_by": "expected_loss"},
    "three actions": {"decline_cost": DECLINE_COST},
}


def truth(orders, days):
    """The figures with final labels. Stopped orders raise alerts, and have no label to be judged by."""
    known = orders.filter(~pl.col("stopped"))
    fraud, alert, amount = (known[name].to_numpy() for name in ("fraud", "alert", "amount"))
    loss, missed = amount[fraud].sum(), amount[fraud & ~alert].sum()
    declined = (known["action"] == "decline").to_numpy() if "action" in known.columns else alert & False
    spent = ALERT_COST * (alert & ~declined).sum() + DECLINE_COST * (declined & ~fraud).sum()
    sums = (each * MONTH / days for each in (loss, loss - missed, spent, loss - missed - spent))
    return dict(zip(MONEY, sums, strict=True)) | {
        "alerts_per_day": orders["alert"].sum() / days,
        "precision": fraud[alert].mean() if alert.any() else math.nan,
        "recall": alert[fraud].mean(),
        "value_recall": 1 - missed / loss,
        "savings": 1 - (spent + missed) / min(loss, ALERT_COST * len(fraud)),
        "average_precision": average_precision_score(fraud, known["score"]),
    }


def held(run, true):
    """For each figure, whether its interval holds the truth."""
    found = run.results["intervals"]
    return {
        name: bool(
            name in found
            and found[name]["low"] is not None
            and found[name]["low"] <= value <= found[name]["high"]
        )
        for name, value in true.items()
        if not math.isnan(value)
    }


def more_shops(world, seed, *, history):
    """The orders of enough other shops that their next month's own luck is small, and its days of traffic."""
    count = math.ceil(FRAUDS / world.frauds / MONTH)
    shops = (world.orders_of(seed, shop, 0 if history else world.days) for shop in range(1, count + 1))
    return pl.concat(shops).sort("created_at"), count * MONTH


def options(world):
    return {"alert_cost": ALERT_COST, "weight": "weight" if world.sampled > 1 else None, "verbose": False}


def deploy(world, seed, **more):
    """Backtest the export, and run the saved model for a month. The run, and that month's true figures."""
    export = world.export(world.orders_of(seed), scores=["ideal"])
    run = ff.backtest(export, baseline="ideal", **({"no_cache": True} | options(world) | more))
    model, keyed = ff.load(run.model.save("model", overwrite=True)), world.burst > 1
    shops, days = more_shops(world, seed, history=keyed)
    history = world.history(shops) if keyed else None
    scored = model.score(world.next_month(shops), history=history).filter(~pl.col("blocked"))
    outcome = shops.select("fraud", "stopped", id="order_id")
    return run, truth(scored.join(outcome, on="id"), days)


def evaluate(world, seed, score, baseline=()):
    """Assess scores that the export has. The run, and its threshold's true figures in the next month."""
    export = world.export(world.orders_of(seed), scores=[score, *baseline])
    run = ff.evaluate(export, score=score, baseline=baseline, **options(world))
    month, days = more_shops(world, seed, history=False)
    return run, truth(month.with_columns(score=score, alert=pl.col(score) >= run.threshold), days)


def share_of_best(world, seed, decision, *, ideal=False):
    """What the saved model's decisions save next month, over what the true probabilities' would.

    With `ideal`, the model is a monotone function of the true odds, so only calibrating and deciding can err.
    """
    orders, (shops, days) = world.orders_of(seed), more_shops(world, seed, history=False)
    only = {"features": ["ideal"], "models": "logistic"} if ideal else {}
    export = world.export(orders, scores=["ideal"] if ideal else [])
    run = ff.backtest(export, **options(world), **DECISIONS[decision], **only, jobs=1)
    month = shops.filter(pl.col("created_at") >= world.end)
    scored = run.model.score(world.next_month(shops).with_columns(month["ideal"]))
    p, amount = month.select(world.probability).to_series().to_numpy(), month["amount"].to_numpy()
    gains = {"allow": 0 * p, "review": p * amount - ALERT_COST}
    if decision == "three actions":
        gains["decline"] = p * amount - (1 - p) * DECLINE_COST
    action = scored["action"] if "action" in scored.columns else np.where(scored["alert"], "review", "allow")
    gained = sum(gain[np.asarray(action) == name].sum() for name, gain in gains.items())
    best = np.sort(np.max([*gains.values()], axis=0))[::-1]
    # A budget that is overrun must not pass for skill.
    most = max(BUDGET * days, scored["alert"].sum()) if decision == "budget" else None
    return gained / best[:most].sum()


def verdict(run, name):
    return next(each["verdict"] for each in run.results["comparisons"] if each["name"] == name)


def alert_ratio(run, true):
    """Deployed alerts a day over those stated, or the reverse if that is larger."""
    stated, deployed = run.results["threshold"]["test"]["alerts_per_day"], true["alerts_per_day"]
    return max(stated / deployed, deployed / stated) if stated and deployed else math.inf


def reported_within_delay(world, seed, run):
    """The share of fraud that is truly reported within the delay that the run states."""
    frauds = world.orders_of(seed).filter("fraud")
    delay = np.timedelta64(ff.durations.parse_duration(run.results["plan"]["delay"], "delay"))
    return float(((frauds["reported_at"] - frauds["created_at"]).to_numpy() <= delay).mean())


def shuffled_gain(run):
    """What the run says a shuffled split adds to average precision."""
    results = run.results
    return results["shuffled"]["average_precision"] - results["intervals"]["average_precision"]["value"]
