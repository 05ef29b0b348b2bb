"""Every parameter of a fit, defaults included, as JSON can hold it and without the data that it may carry."""

import inspect
from collections.abc import Collection, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from fraudfold.models.backends.sklearn import SklearnModel, configured
from fraudfold.models.base import Backend, Params
from fraudfold.models.candidates import Candidate, plain
from fraudfold.models.estimators import named_parts
from fraudfold.models.learner import flat_steps

MODEL = "(model)"  # no parameter can have this name
_MOST_VALUES, _DEEPEST = 10, 6


def library_params(candidate: Candidate, fitted: Backend, seed: int, features: Collection[str]) -> Params:
    """What its library was given, overruled by what the `fitted` model says that it used."""
    spec, given, prefix = candidate.spec, candidate.library_params, ""
    kind = spec.backend.classifier[0]
    if spec.backend is SklearnModel:
        kind = estimator = configured(spec, given, seed)
        given, last = (
            estimator.get_params() if hasattr(estimator, "get_params") else {},
            flat_steps(estimator)[-1],
        )
        prefix = next((name for name, part in named_parts(estimator).items() if part is last), "")
    used = {prefix + name: value for name, value in fitted.full_params(candidate.n_estimators).items()}
    return {name: _described(value, features) for name, value in ({MODEL: kind} | given | used).items()}


def _described(value: Any, features: Collection[str], depth: int = 0) -> Any:
    """Objects are never asked for their own text, which may hold an address in memory, or rows."""

    def inner(part: Any) -> Any:
        return _described(part, features, depth + 1)

    if value is None or isinstance(value, str | Real | np.generic):
        return plain(value)
    # A class that was sent to a worker keeps its name, but not its qualified one.
    named = value if hasattr(value, "__qualname__") else type(value)
    name = f"{getattr(named, '__module__', '')}.{named.__name__}".removeprefix("builtins.")
    if named is value or hasattr(value, "get_params") or depth == _DEEPEST:
        return name
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "bif":
        value = value.tolist()
    if isinstance(value, Mapping | list | tuple | set | frozenset):
        if not _is_setting(value, features):
            return f"{name} of {len(value):,}"
        if isinstance(value, Mapping):
            return {str(inner(key)): inner(part) for key, part in value.items()}
        return [*map(inner, value)] if isinstance(value, list | tuple) else sorted(map(inner, value), key=str)
    if not hasattr(value, "__len__"):
        with suppress(ValueError, TypeError):  # a class from C may have no signature
            arguments = (key for key in inspect.signature(named).parameters if hasattr(value, key))
            return f"{name}({', '.join(f'{key}={inner(getattr(value, key))!r}' for key in arguments)})"
    return name


def _is_setting(values: Collection[Any], features: Collection[str]) -> bool:
    """A few values, or a name or a sign for each feature. Any longer list may come from the data."""
    if len(values) > max(_MOST_VALUES, len(features)):
        return False
    return len({str(each) for each in values}.difference(features)) <= _MOST_VALUES
