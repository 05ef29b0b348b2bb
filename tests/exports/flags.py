"""A command, and the flags that someone might give it before knowing what the export can bear."""

from datetime import datetime

from exports.chance import Chance
from exports.times import DAY, ZONES

_MODELS = [
    *["boosted n_estimators=10"] * 12,
    "tree max_depth=2,4",
    "logistic",
    "forest n_estimators=5",
    "boosted n_estimators=10 keep_genuine=0.5",
    ["tree max_depth=3", "boosted n_estimators=5,10"],
]
_POLICIES = ["f1", "fbeta:2", "precision:0.8", "recall:0.8", "fpr:0.01", "alerts:3", "savings"]
_SELECT = ["roc_auc", "card_precision@10", "precision@5", "f1", "recall:0.5", "savings"]


def draw_command(chance, export):
    commands = {"backtest": 9, "inspect": 5, "evaluate": 4, "build_features": 2, "study": 1}
    scores = [name for name in ("risk_score", "trust") if name in export.columns]
    if not scores:
        del commands["evaluate"]
    (command,) = chance.choices(list(commands), list(commands.values()))

    groups = [_timing(chance, export)]
    if command != "build_features":
        groups += [_plan(chance, export), _assessment(chance, export, scores)]
    if command != "evaluate":
        groups += [_features(chance, export)]
    if command not in ("evaluate", "build_features"):
        groups += [_training(chance)]
    eagerness = chance.pick(0, 0.05, 0.12, 0.12, 0.25)
    flags = {name: value for group in groups for name, value in group.items() if chance.odds(eagerness)}
    flags = {name: value for name, value in flags.items() if value is not None} | _reading(chance, export)

    if command == "evaluate":
        flags["score"] = [name for name in scores if name != flags.get("baseline")] or scores
    elif command != "build_features":
        flags["models"] = None if chance.odds(0.02) else chance.choice(_MODELS)
    if "trust" in [flags.get("baseline"), *flags.get("score", [])] and chance.odds(0.8):
        flags["reverse"] = "trust"
    if "savings" in (flags.get("policy"), flags.get("select")) and chance.odds(0.7):
        flags["alert_cost"] = 2.0
    if command == "study":
        flags["kind"] = chance.pick("delay", "train", "retrain")
        flags |= {"arms": chance.pick("1d,7d", "7d,14d", "14d,60d")} if chance.odds(0.3) else {}
    if command != "build_features":
        flags |= _money_and_rules(Chance(f"{export}{flags}"), scores)
    return command, flags


def _money_and_rules(chance, scores):
    flags = {
        "rank_by": chance.pick("score", "expected_loss"),
        "fraud_fee": 15.0,
        "decline_cost": chance.pick("10", "2+5%"),
        "rule": [f"high {name}: {name} > 0.8" for name in scores],
    }
    return {name: value for name, value in flags.items() if value and chance.odds(0.07)}


def _reading(chance, export):
    """Some of the true answers, given unasked."""
    told = chance.pick(0, 0, 0.3, 0.9)
    flags = {name: value for name, value in export.answers.items() if chance.odds(told)}
    if export.labelled == "accounts" and chance.odds(0.25):
        flags["lookback"] = chance.pick("3d", "30d")
    if "channel" in export.columns and chance.odds(0.08):
        flags["unknown_if"] = chance.pick("channel=moto", "channel = 'moto'", "channel ILIKE 'MO%'")
    optional = {"timezone": chance.choice(ZONES), "card": "none", "lazy": True}
    optional |= {"category": "mcc"} if "mcc" in export.columns else {}
    return flags | {name: value for name, value in optional.items() if chance.odds(0.06)}


def _date(chance, export, least, most):
    start = export.times[0] if export.spelling.dated else datetime(1970, 1, 1)
    return f"{start + chance.uniform(least, most) * export.days * DAY:%Y-%m-%d}"


def _timing(chance, export):
    delay = chance.pick("12h", "1d", "3d", "7d", "14d", "30d", "90d")
    return {"delay": delay, "as_of": _date(chance, export, 0.6, 1.6)}


def _plan(chance, export):
    return {
        "test": chance.pick("12h", "1d", "3d", "7d", "2w", "30d"),
        "folds": chance.pick(1, 2, 3, 6),
        "test_start": _date(chance, export, 0.3, 1),
        "block": chance.pick("off", "1d", "30d"),
    }


def _training(chance):
    return {
        "train": chance.pick("3d", "14d", "4w", "90d", "all"),
        "validation": chance.pick("prequential", "training", "holdout", "repeated", "shuffled"),
        "sample": chance.pick(0.3, 0.9),
        "train_metrics": True,
        "seed": chance.randrange(100),
    }


def _assessment(chance, export, scores):
    segments = [name for name in ("channel", "channel", "currency") if name in export.columns]
    return {
        "policy": chance.choice(_POLICIES),
        "select": chance.choice(_SELECT),
        "top_k": chance.pick(1, 10, [5, 50]),
        "alert_cost": chance.pick(0.0, 5.0),
        "baseline": chance.choice(scores or [None]),
        "by": chance.choice([*segments, *chance.some(export.extras, min(len(export.extras), 2))] or [None]),
    }


def _features(chance, export):
    extras = list(export.extras) or [None]
    return {
        "features": chance.pick("columns", "columns", "handbook", chance.choice(extras)),
        "windows": chance.pick("1h,1d", "7d", "1d,90d"),
        "include": chance.choice(extras),
        "exclude": chance.choice(extras),
    }
