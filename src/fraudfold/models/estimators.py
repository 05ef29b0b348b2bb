"""Look inside scikit-learn estimators, and copy them."""

import copy
from typing import Any

import polars as pl

from fraudfold.columns import Array


def module_of(part: Any) -> str:
    return type(part).__module__


def class_of(part: Any) -> tuple[str, str]:
    """Its package and its class's name, which tell what it is without importing any library."""
    return module_of(part).partition(".")[0], type(part).__name__


def named_parts(estimator: Any) -> dict[str, Any]:
    """The estimator and all those inside it, each under the prefix of its parameters."""
    inside = estimator.get_params() if hasattr(estimator, "get_params") else {}
    found = {"": estimator} | {f"{name}__": part for name, part in inside.items()}
    return {prefix: part for prefix, part in found.items() if hasattr(part, "fit")}


def parts_of(estimator: Any) -> list[Any]:
    return list(named_parts(estimator).values())


def steps_of(estimator: Any) -> list[Any]:
    """A pipeline's steps that do something. Any other estimator is its own only step."""
    return [step for _, step in getattr(estimator, "steps", [("", estimator)]) if hasattr(step, "fit")]


def is_plain_pipeline(part: Any) -> bool:
    """Whether it does nothing but run its steps, which cannot be said of a subclass."""
    return class_of(part) in (("sklearn", "Pipeline"), ("imblearn", "Pipeline"))


def is_sampler(step: Any) -> bool:
    return hasattr(step, "fit_resample")


def fresh(value: Any) -> Any:
    """scikit-learn's `clone`, which by itself refuses a CatBoost estimator that holds a list."""
    from sklearn.base import clone

    if module_of(value).startswith("catboost.") and hasattr(value, "get_params"):
        return type(value)().set_params(**value.get_params())
    if is_plain_pipeline(value):
        value = copy.copy(value)
        value.steps = [(name, fresh(step)) for name, step in value.steps]
        return value
    return clone(value, safe=False)


def resampled(sampler: Any, X: Any, y: Array) -> tuple[Any, Array]:
    """Apply a pipeline's sampler, which would take a Polars frame for a pandas one."""
    if not isinstance(X, pl.DataFrame):
        return sampler.fit_resample(X, y)
    rows, y = sampler.fit_resample(X.to_numpy(), y)
    if hasattr(sampler, "sample_indices_"):
        return X[sampler.sample_indices_], y
    return pl.DataFrame(dict(zip(X.columns, rows.T.tolist(), strict=True)), strict=False), y


def picks_rows(sampler: Any) -> bool:
    """Whether all that a sampler gives are rows that it was given."""
    if type(sampler).__name__ == "RandomOverSampler":
        return sampler.shrinkage is None
    return module_of(sampler).startswith("imblearn.under_sampling._prototype_selection")
