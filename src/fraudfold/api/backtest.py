"""`backtest`, the main job, and `demo`."""

from dataclasses import replace

from fraudfold.api.config import BacktestConfig, DemoConfig
from fraudfold.api.pipeline import run
from fraudfold.api.result import Backtest
from fraudfold.backtesting.run import run_backtest
from fraudfold.backtesting.spec import BacktestRequest
from fraudfold.data.read import read
from fraudfold.datasets.simulator import simulate
from fraudfold.options import keywords


@keywords(BacktestConfig)
def backtest(config: BacktestConfig) -> Backtest:
    """Replay history: select a model and threshold on one stage, and measure them on the next.

    The source may also be what `read` returned.
    """
    return run("backtest", config, BacktestRequest.for_data, run_backtest)


@keywords(DemoConfig)
def demo(config: DemoConfig) -> Backtest:
    """Simulate five months of payments on 1,000 cards, with late reports, and backtest the default search."""
    payments = simulate(cards=1000, terminals=2000, days=150, seed=config.seed, report_delay="3d")
    return backtest(replace(read(payments), name="simulated payments"), **config.values())
