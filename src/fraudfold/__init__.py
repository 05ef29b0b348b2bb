"""Backtest fraud models the way history happened, with labels that arrive late."""

import lazy_loader

# The names in __init__.pyi load on first use, so that `fraudfold --help` does not wait for Polars.
_lazy, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version("fraudfold")
    return _lazy(name)
