"""The data, the plan and the folds as plain values, and the step that makes any result fit for JSON."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl

from fraudfold.columns import LABEL, TIME
from fraudfold.data.transactions import Transactions
from fraudfold.durations import format_duration
from fraudfold.validation.folds import Split
from fraudfold.validation.plan import Plan

FORMAT = 1


def describe_data(tx: Transactions) -> dict[str, Any]:
    """Counts, roles, and volume and fraud by day and by hour."""
    by: dict[str, list[dict[str, Any]]] = {"day": [], "hour": []}
    if tx.first is not None:
        counts = {
            "rows": pl.len(),
            "labelled": pl.col(LABEL).count(),
            "frauds": pl.col(LABEL).cast(pl.Int64).sum(),
        }
        hours = tx.rows.group_by(pl.col(TIME).dt.truncate("1h")).agg(**counts).collect(engine="streaming")
        keys = {"day": pl.col(TIME).dt.date()} | ({} if tx.dates_only else {"hour": pl.col(TIME).dt.hour()})
        for name, key in keys.items():
            by[name] = hours.group_by(key.alias(name)).agg(pl.col(*counts).sum()).sort(name).to_dicts()
    return {
        "name": tx.name,
        "rows": tx.size,
        "frauds": tx.frauds,
        "unknown": tx.unknown,
        "set_aside": tx.set_aside.height,
        "first": tx.first,
        "last": tx.last,
        "timezone": tx.timezone,
        "dated": tx.dated,
        "currencies": tx.currencies,
        "roles": asdict(tx.roles),
        "reasons": tx.reasons,
        "by_day": by["day"],
        "by_hour": by["hour"],
    }


def describe_plan(plan: Plan) -> dict[str, Any]:
    """Lengths and starts, and the maturity curve with the share of fraud it says the last window lacks."""
    maturity = None
    if plan.maturity:
        last = plan.folds[-1] if plan.folds else None
        missing, at_most = plan.unreported(last.start, last.end) if last else (None, None)
        maturity = {
            "share": plan.maturity.share,
            "reports": plan.maturity.reports,
            "incidents": plan.maturity.incidents,
            "settled": plan.maturity.settled,
            "median_days": plan.maturity.days_until(0.5),
            "p90_days": plan.maturity.days_until(0.9),
            "missing": missing,
            "missing_at_most": at_most,
        }
    return {
        "strategy": plan.strategy,
        "folds": plan.per_stage,
        "delay": plan.timing.delay,
        "delay_source": plan.delay_source,
        "train": plan.train or (plan.final and "all"),
        "test": plan.test,
        "block": plan.block,
        "test_start": plan.test_start,
        "as_of": plan.timing.as_of,
        "maturity": maturity,
    }


def describe_splits(splits: Sequence[Split]) -> list[dict[str, Any]]:
    """Each fold's windows and counts."""
    return [
        {
            "stage": split.stage,
            "fold": split.index,
            **{
                edge: split.fold and getattr(split.fold, edge)
                for edge in ("start", "end", "train_start", "train_end")
            },
            "train_rows": split.train_rows,
            "train_frauds": split.train_label.sum(),
            "rows": len(split.assess) - split.unknown,
            **({"unknown": split.unknown} if split.unknown else {}),
            "frauds": split.label.sum(),
            "blocked": split.blocked,
            "blocked_frauds": split.blocked_frauds,
        }
        for split in splits
    ]


def jsonable(value: Any) -> Any:
    """Times and durations as text, NumPy's values as Python's, and anything undefined or infinite as None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: jsonable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(each) for each in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, timedelta):
        return format_duration(value)
    return value.isoformat() if isinstance(value, date) else value
