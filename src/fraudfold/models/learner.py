"""What a candidate comes to: the library that fits it, any steps before that, and how it gets categories."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from fraudfold.errors import suggest
from fraudfold.models.backends.sklearn import configured, own_estimator
from fraudfold.models.base import CATEGORIES, Categories, InputNeeds, ModelSpec, Params
from fraudfold.models.candidates import Candidate
from fraudfold.models.catalogue import BACKENDS
from fraudfold.models.estimators import (
    class_of,
    is_plain_pipeline,
    is_sampler,
    module_of,
    parts_of,
    picks_rows,
    steps_of,
)

ENCODINGS = ("native", "target")
_OUT_OF_REACH = "its booster is inside another estimator, or is not its library's usual classifier"
_BY_COLUMN = ("sklearn.preprocessing._data", "sklearn.impute._base")


@dataclass(frozen=True, eq=False)
class Learner:
    """A candidate, ready to be fitted once. A user's own booster is a spec of its library's backend.

    Attributes:
        steps: The unfitted steps of a pipeline that come before the booster.
        needs: Those of the first step, or else of the model.
        native: The categories that the library is to split on; None if it is to get numbers.
        not_native: Why it gets numbers although it asked for categories.
        not_stopped: Why it cannot be given the rows that it asked to stop early on.
    """

    spec: ModelSpec
    params: Params
    needs: InputNeeds
    steps: Sequence[Any] = ()
    native: Categories | None = None
    not_native: str | None = None
    not_stopped: str | None = None

    @classmethod
    def of(cls, candidate: Candidate, seed: int) -> "Learner":
        spec, params, steps, inside = candidate.spec, candidate.library_params, [], []
        needs = spec.backend.needs(spec, params, seed)
        learner = cls(spec, params, needs)
        if spec.estimator is not None:
            estimator = configured(spec, params, seed)
            *steps, last = flat_steps(estimator)
            found = _booster(last)
            others = (part for part in parts_of(estimator) if not (found and part is last))
            inside = [each for part in others if (each := _booster(part) or _relative(part))]
            if found:
                spec, params = found
                own = needs if steps else spec.backend.needs(spec, params, seed)
                learner = cls(spec, params, own, steps)
        if any(each.backend.stops_early(settings) for each, settings in inside):
            learner = replace(learner, not_stopped=_OUT_OF_REACH)

        takes, choice = spec.backend.categories(spec, params), candidate.params.get(CATEGORIES)
        offers = [takes, *(each.backend.categories(each, settings) for each, settings in inside)]
        if not (choice == "native" if choice else any(offer and offer.asked for offer in offers)):
            return learner
        if takes is None:
            text = needs.raw and not candidate.imbalance.resampled  # then nothing is target-encoded
            why = _OUT_OF_REACH if inside else "it has no native categories"
            return learner if text else replace(learner, not_native=why)
        obstacle = _obstacle(candidate, learner)
        return replace(learner, native=None if obstacle else takes, not_native=obstacle)

    def last_step(self, seed: int) -> "Learner":
        return replace(self, steps=(), needs=self.spec.backend.needs(self.spec, self.params, seed))

    def categorical(self, columns: list[str], categories: list[str]) -> list[str]:
        """The columns to give as categories: those that are, and any that it lists by name, place or mask."""
        if self.native is None:
            return []
        listed = list(self.native.listed)
        if listed and all(isinstance(each, bool | np.bool_) for each in listed):
            if len(listed) != len(columns):
                raise ValueError(
                    f"its mask of categories has {len(listed)} values for {len(columns)} features"
                )
            listed = np.flatnonzero(listed).tolist()
        wanted = set(categories)
        for each in listed:
            name = (
                columns[int(each)] if isinstance(each, Integral) and int(each) < len(columns) else str(each)
            )
            if name not in columns:
                raise ValueError(f"its category {name} is not among the features. {suggest(name, columns)}")
            wanted.add(name)
        return [name for name in columns if name in wanted]


def flat_steps(estimator: Any) -> list[Any]:
    """A pipeline's steps, with those of any pipeline that it ends in."""
    if not is_plain_pipeline(estimator):
        return [estimator]
    *steps, last = steps_of(estimator)
    return [*steps, *flat_steps(last)]


def _booster(estimator: Any) -> tuple[ModelSpec, Params] | None:
    """An estimator as its library's backend and settings. A subclass may do anything, so it is left whole."""
    kind = class_of(estimator)
    for backend in BACKENDS.values():
        if backend.classifier == kind:
            return replace(own_estimator(kind[1], estimator), backend=backend), backend.settings(estimator)
    return None


def _relative(estimator: Any) -> tuple[ModelSpec, Params] | None:
    """The same for a boosting library's other estimators, which are fitted whole but can ask alike."""
    package, name = class_of(estimator)
    for backend in BACKENDS.values():
        if package in backend.modules and hasattr(estimator, "get_params"):
            return replace(own_estimator(name, estimator), backend=backend), estimator.get_params()
    return None


def _obstacle(candidate: Candidate, learner: Learner) -> str | None:
    """What would make numbers of the categories on their way to the library."""
    strategy = candidate.imbalance
    if strategy.resampled and (learner.steps or not strategy.draws_at_random):
        return f"resample={strategy.resample} needs numbers"
    for step in () if learner.needs.raw else learner.steps:
        if not (picks_rows(step) if is_sampler(step) else _by_column(step)):
            return f"{type(step).__name__}, earlier in its pipeline, needs numbers"
    return None


def _by_column(step: Any) -> bool:
    """Whether it does the same to the other columns without the categories."""
    return module_of(step) in _BY_COLUMN and type(step).__name__ not in ("Normalizer", "MissingIndicator")
