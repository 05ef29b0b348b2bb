"""The models that can be asked for by name, and what each library has to provide."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import Any, Protocol

from fraudfold.columns import Array
from fraudfold.errors import InputError

SIZE = "n_estimators"


@dataclass(frozen=True, eq=False)
class TrainingData:
    """What a library fits on. `shared` lets candidates on the same examples reuse prepared data."""

    X: Any
    y: Array
    weight: Array | None
    seed: int
    shared: dict[Any, Any] = field(default_factory=dict)


class Fitted(Protocol):
    """A fitted model. A size is a number of leading trees to use; None is the whole model."""

    file: str
    probabilities: bool

    def scores(self, X: Any, sizes: Sequence[int | None]) -> list[Array]: ...

    def importance(self, size: int | None) -> Array | None: ...

    def contributions(self, X: Any) -> Array | None: ...

    def dump(self) -> bytes: ...


@dataclass(frozen=True)
class ModelSpec:
    """A named model.

    Attributes:
        home: The module here that wraps its library, with ``parameters``, ``fit`` and ``restore``.
        cost: A rough time per tree or fit, relative to the others, so that long fits can go first.
        defaults: Settings that differ from the library's own.
        needs_values: It cannot take missing values.
    """

    home: str
    cost: float
    defaults: dict[str, Any] = field(default_factory=dict)
    needs_values: bool = False


CATALOGUE = {
    "boosted": ModelSpec(
        "lightgbm",
        0.02,
        {
            "keep_genuine": "auto",
            "n_estimators": 300,
            "learning_rate": 0.04,
            "num_leaves": 7,
            # Fraud lives in the tails, which LightGBM's usual 255 bins lump together.
            "max_bin": 4095,
            "reg_lambda": 10.0,
            "colsample_bytree": 0.5,
            "max_delta_step": 2.0,
        },
    ),
    "tree": ModelSpec("sklearn", 1.0),
    "logistic": ModelSpec("sklearn", 0.5, {"max_iter": 1000}, needs_values=True),
    "forest": ModelSpec("sklearn", 0.4),
    "lightgbm": ModelSpec("lightgbm", 0.02),
    "xgboost": ModelSpec("xgboost", 0.02),
}
OWN = ModelSpec("sklearn", 10.0)
HOMES = {"lightgbm.txt": "lightgbm", "xgboost.json": "xgboost", "estimator.skops": "sklearn"}


def library(home: str) -> ModuleType:
    """Import a library's wrapper on first use: each takes a second or more."""
    if home == "xgboost":
        require("xgboost", "--model xgboost")
    return import_module(f"fraudfold.models.backends.{home}")


def require(extra: str, wanted_by: str, module: str | None = None) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module or extra)
    except ImportError as error:
        raise InputError(
            f"{wanted_by} needs the {extra} extra. In the fraudfold folder, run: pip install '.[{extra}]'"
        ) from error
