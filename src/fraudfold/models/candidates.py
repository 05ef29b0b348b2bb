"""One model with one setting of its parameters."""

from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from fraudfold.models.catalogue import CATALOGUE, OWN, SIZE, ModelSpec
from fraudfold.models.imbalance import IMBALANCE_PARAMS, ImbalanceStrategy


@dataclass(frozen=True, eq=False)
class Candidate:
    """`model` is a name in the catalogue, or the user's name for their own `estimator`."""

    name: str
    model: str
    params: dict[str, Any] = field(default_factory=dict)
    estimator: Any = None

    @property
    def entry(self) -> ModelSpec:
        return CATALOGUE[self.model] if self.estimator is None else OWN

    @property
    def features(self) -> str | None:
        """Its own feature set, if it does not take the run's."""
        return self.params.get("features")

    @cached_property
    def remedy(self) -> ImbalanceStrategy:
        settings = self.entry.defaults | self.params
        return ImbalanceStrategy(**{name: settings[name] for name in IMBALANCE_PARAMS if name in settings})

    @property
    def library_params(self) -> dict[str, Any]:
        """What goes to the library. The user's come last, so that they win over a default's alias."""
        defaults = {name: value for name, value in self.entry.defaults.items() if name not in self.params}
        return {
            name: value
            for name, value in (defaults | self.params).items()
            if name not in (*IMBALANCE_PARAMS, "features")
        }

    @property
    def size(self) -> int | None:
        """Its number of trees, where its first trees are exactly a smaller fit."""
        params = self.library_params
        size = params.get(SIZE)
        if self.estimator is not None or not isinstance(size, Integral) or int(size) < 1:
            return None
        # Dart rescales earlier trees, LightGBM's forest averages, and an alias would overrule the size.
        rescaled = any(
            str(value).lower() in ("dart", "rf", "random_forest", "gblinear") for value in params.values()
        )
        aliased = any(
            name.startswith(
                ("num_iter", "num_tree", "num_round", "num_boost", "nrounds", "n_iter", "max_iter")
            )
            for name in params
        )
        return (
            None
            if rescaled or aliased or ("random_state" in params and params["random_state"] is None)
            else int(size)
        )

    @property
    def cost(self) -> float:
        trees = self.library_params.get(SIZE, 100 if self.entry.cost < 0.5 else 1)
        return self.entry.cost * (trees if isinstance(trees, int) else 1)

    def plain_params(self) -> dict[str, Any]:
        """The parameters as JSON can hold them."""
        return {name: plain(value) for name, value in self.params.items()}


def plain(value: Any) -> Any:
    """A number, text or None as it is; anything else as one line of text."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, str) or (isinstance(value, Real) and np.isfinite(float(value))):
        return value
    return " ".join(repr(value).split())
