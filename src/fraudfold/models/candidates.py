"""One model with one setting of its parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from fraudfold.features.choice import FeatureChoice
from fraudfold.models.base import CATEGORIES, N_ESTIMATORS, ModelSpec, Params
from fraudfold.models.imbalance import IMBALANCE_PARAMS, ImbalanceStrategy
from fraudfold.options import listed

OWN_PARAMS = (*IMBALANCE_PARAMS, "features", "without", "immature", CATEGORIES)  # the library takes the rest


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    spec: ModelSpec
    params: Params = field(default_factory=dict)

    @property
    def features(self) -> FeatureChoice:
        """Its own feature set, if it does not take the run's, and what it leaves out of that."""
        names = (name.strip() for text in listed(self.params.get("without")) for name in text.split("+"))
        return FeatureChoice(self.params.get("features"), tuple(names))

    @property
    def immature(self) -> bool:
        """Whether it also trains on rows that are younger than the delay."""
        return bool(self.params.get("immature"))

    @cached_property
    def imbalance(self) -> ImbalanceStrategy:
        settings = self.spec.defaults | self.params
        return ImbalanceStrategy(**{name: settings[name] for name in IMBALANCE_PARAMS if name in settings})

    @property
    def library_params(self) -> dict[str, Any]:
        """What goes to the library. The user's come last, so that they win over a default's alias."""
        defaults = {name: value for name, value in self.spec.defaults.items() if name not in self.params}
        return {name: value for name, value in (defaults | self.params).items() if name not in OWN_PARAMS}

    @property
    def n_estimators(self) -> int | None:
        """Its number of trees, where its first trees are exactly a smaller fit."""
        params = self.library_params
        size, seeded = params.get(N_ESTIMATORS), params.get("random_state", 0) is not None
        if not isinstance(size, Integral) or int(size) < 1:
            return None
        return int(size) if seeded and self.spec.backend.staged(self.spec, params) else None

    @property
    def cost(self) -> float:
        trees = self.library_params.get(N_ESTIMATORS, 100 if self.spec.cost < 0.5 else 1)
        return self.spec.cost * (trees if isinstance(trees, int) else 1)

    def plain_params(self) -> dict[str, Any]:
        """The parameters as JSON can hold them."""
        return {name: plain(value) for name, value in self.params.items()}

    def own_params(self) -> dict[str, Any]:
        """Those that fraudfold acts on itself, defaults included."""
        given = {name: self.params.get(name) for name in OWN_PARAMS} | {"immature": self.immature}
        return {name: plain(value) for name, value in (given | vars(self.imbalance)).items()}


def plain(value: Any) -> Any:
    """A number, text or None as it is; anything else as one line of text."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, str) or (isinstance(value, Real) and np.isfinite(float(value))):
        return value
    return " ".join(repr(value).split())


def shared_fit_groups(candidates: Sequence[Candidate]) -> list[list[Candidate]]:
    """Candidates that one fit can serve, largest first in each; the costliest come first in each strategy."""
    groups: dict[object, list[Candidate]] = {}
    for each in candidates:
        others = frozenset((name, repr(value)) for name, value in each.params.items() if name != N_ESTIMATORS)
        groups.setdefault((each.spec.name, others) if each.n_estimators else each.name, []).append(each)
    ordered = [sorted(group, key=lambda member: -(member.n_estimators or 0)) for group in groups.values()]
    return sorted(ordered, key=lambda group: (repr(group[0].imbalance), -group[0].cost))
