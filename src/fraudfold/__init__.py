"""Backtest fraud models the way history happened, with labels that arrive late."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fraudfold import metrics as metrics
    from fraudfold.data import Transactions as Transactions
    from fraudfold.data import read as read
    from fraudfold.data import simulate as simulate
    from fraudfold.errors import InputError as InputError

# Names load on first use, so that `fraudfold --help` does not wait for Polars and scikit-learn.
_HOMES = {
    "InputError": "errors",
    "Transactions": "data",
    "read": "data",
    "simulate": "data",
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
