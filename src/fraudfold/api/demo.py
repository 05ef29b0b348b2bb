"""`demo`: a backtest on simulated data."""

from dataclasses import replace
from typing import Any

from fraudfold.api.backtest import backtest
from fraudfold.api.result import Backtest
from fraudfold.data import read
from fraudfold.datasets.simulator import simulate


def demo(*, seed: int = 0, **options: Any) -> Backtest:
    """Simulate five months of payments on 1,000 cards, with late reports, and backtest the default search."""
    payments = simulate(cards=1000, terminals=2000, days=150, seed=seed, report_delay="3d")
    tx = replace(read(payments), name="simulated payments")
    settings: dict[str, Any] = {"top_k": 20, "alert_cost": 5.0, "seed": seed}
    return backtest(tx, **(settings | options))
