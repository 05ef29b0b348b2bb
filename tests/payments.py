"""Small data sets and comparisons that tests of whole runs share."""

from datetime import datetime, timedelta
from functools import cache

import numpy as np
import polars as pl

import fraudfold as ff

PLAN = {"train": "21d", "delay": "7d", "test": "7d", "folds": 2, "test_start": "2018-07-01"}


@cache
def simulated(**options):
    """About 45,000 payments over 120 days from 2018-04-01."""
    return ff.simulate(**({"cards": 200, "terminals": 400, "days": 120, "seed": 1} | options))


@cache
def orders(rows=6000, rate=0.08, seed=0):
    """Orders with no card: numbers, a category, blanks in both, and a live score."""
    random = np.random.default_rng(seed)
    label = random.random(rows) < rate
    country = np.where(
        random.random(rows) < 0.15 + 0.35 * label, "XX", random.choice(["DE", "FR", "US"], rows)
    )
    seconds = np.sort(random.integers(0, 120 * 86_400, rows))
    return pl.DataFrame(
        {
            "order_id": np.arange(rows),
            "created_at": [datetime(2018, 4, 1) + timedelta(seconds=int(s)) for s in seconds],
            "amount": np.round(random.lognormal(3 + 0.5 * label, 1), 2),
            "signal": random.normal(1.5 * label, 1),
            "gappy": pl.Series(np.where(random.random(rows) < 0.2, np.nan, random.normal(label, 1))).fill_nan(
                None
            ),
            "country": pl.Series(country).scatter(np.arange(0, rows, 37), None),
            "live": np.round(500 + 100 * random.normal(0.8 * label, 1)),
            "is_fraud": label.astype(int),
        }
    )


def quick(source=None, **options):
    """A backtest with a fixed plan and no cache."""
    defaults = PLAN | {"models": "tree max_depth=3", "no_cache": True}
    return ff.backtest(simulated() if source is None else source, **(defaults | options))


def untimed(results):
    """Results without fit times, nor whether each role was guessed or given."""
    candidates = [{k: v for k, v in each.items() if k != "fit_seconds"} for each in results["candidates"]]
    return results | {"candidates": candidates, "data": results["data"] | {"reasons": None}}


def codes(run):
    return {finding.code for finding in run.findings}
