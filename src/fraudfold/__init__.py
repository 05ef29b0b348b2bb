"""Backtest fraud models the way history happened, with labels that arrive late."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fraudfold import metrics as metrics
    from fraudfold.api.backtest import backtest as backtest
    from fraudfold.api.demo import demo as demo
    from fraudfold.api.evaluate import evaluate as evaluate
    from fraudfold.api.inspect import Inspection as Inspection
    from fraudfold.api.inspect import build_features as build_features
    from fraudfold.api.inspect import inspect as inspect
    from fraudfold.api.result import Backtest as Backtest
    from fraudfold.api.result import open_run as open_run
    from fraudfold.api.run_toml import read_config as read_config
    from fraudfold.api.study import study as study
    from fraudfold.data import read as read
    from fraudfold.data.transactions import Transactions as Transactions
    from fraudfold.datasets.simulator import simulate as simulate
    from fraudfold.errors import InputError as InputError
    from fraudfold.findings import Finding as Finding
    from fraudfold.model_selection.scorer import scorer as scorer
    from fraudfold.model_selection.splitters import HoldOut as HoldOut
    from fraudfold.model_selection.splitters import Prequential as Prequential
    from fraudfold.model_selection.splitters import RepeatedHoldOut as RepeatedHoldOut
    from fraudfold.serving.detector import Detector as Detector
    from fraudfold.serving.detector import load as load

# Names load on first use, so that `fraudfold --help` does not wait for Polars and scikit-learn.
_HOMES = {
    "Backtest": "api.result",
    "Detector": "models",
    "Finding": "findings",
    "HoldOut": "validation",
    "InputError": "errors",
    "Inspection": "api.inspecting",
    "Prequential": "validation",
    "RepeatedHoldOut": "validation",
    "Transactions": "data",
    "backtest": "api.backtesting",
    "build_features": "api.inspecting",
    "demo": "api.demonstration",
    "evaluate": "api.evaluating",
    "inspect": "api.inspecting",
    "load": "models",
    "open_run": "api.result",
    "read": "data",
    "read_config": "api.config",
    "scorer": "validation",
    "simulate": "data",
    "study": "api.studying",
}
__all__ = ["metrics", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return import_module("fraudfold.metrics")
    if name == "__version__":
        return import_module("importlib.metadata").version("fraudfold")
    if name in _HOMES:
        return getattr(import_module(f"fraudfold.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'fraudfold' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
