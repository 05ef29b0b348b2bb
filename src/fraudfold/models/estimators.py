"""scikit-learn's tree, forest and logistic regression, and users' own estimators."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import get_tags

from fraudfold.models.catalogue import Array, Examples
from fraudfold.validation.scoring import fraud_scores

_KINDS = {"tree": DecisionTreeClassifier, "logistic": LogisticRegression, "forest": RandomForestClassifier}
_LIBRARIES = ("sklearn.", "imblearn.", "lightgbm.", "xgboost.")
_TAKE_TEXT = ("sklearn.compose", "sklearn.preprocessing._encoders", "sklearn.preprocessing._target_encoder")


def parameters(model: Any) -> list[str]:
    """The names that a catalogue model, or an estimator, accepts."""
    estimator = _KINDS[model]() if isinstance(model, str) else model
    return list(estimator.get_params()) if hasattr(estimator, "get_params") else []


def configured(model: Any, params: dict[str, Any], seed: int) -> Any:
    """A fresh estimator with these parameters, seeded wherever it was not, and on one thread."""
    estimator = _KINDS[model]() if isinstance(model, str) else clone(model, safe=False)
    if not hasattr(estimator, "get_params"):
        return estimator
    estimator.set_params(**clone(params, safe=False))
    settings = estimator.get_params()
    own = {name: name.rpartition("__")[2] for name in settings}
    seeds = {name: seed for name in own if own[name] == "random_state" and settings[name] is None}
    owners = {
        name: settings.get(name.rpartition("__")[0], estimator) for name in own if own[name] == "n_jobs"
    }
    # To scikit-learn None already means one thread, but to the boosting libraries it means all.
    threaded = [n for n, owner in owners.items() if settings[n] or not _module(owner).startswith("sklearn.")]
    return estimator.set_params(**seeds, **dict.fromkeys(threaded, 1))


def takes_raw_columns(estimator: Any) -> bool:
    """Whether any part picks or encodes columns itself, or is the user's own code."""
    parts = [estimator, *(estimator.get_params().values() if hasattr(estimator, "get_params") else ())]
    return any(
        not _module(part).startswith(_LIBRARIES)
        or _module(part).startswith(_TAKE_TEXT)
        or hasattr(part, "func")
        for part in parts
        if hasattr(part, "fit")
    )


def needs_values(estimator: Any) -> bool:
    """Whether blanks would reach a step that cannot take them."""
    for step in _steps(estimator):
        if _module(step).startswith("sklearn.impute"):
            return False
        if not get_tags(step).input_tags.allow_nan:
            return True
    return False


def fit(model: Any, params: dict[str, Any], examples: Examples) -> "Estimator":
    estimator = configured(model, params, examples.seed)
    if isinstance(model, str) and model == "logistic":
        estimator = make_pipeline(StandardScaler(), estimator)
    target, route = estimator, ""
    while hasattr(target, "steps"):
        route, target = f"{route}{target.steps[-1][0]}__", target.steps[-1][1]
    weights = {} if examples.weight is None else {f"{route}sample_weight": examples.weight}
    estimator.fit(_precise(estimator, examples.X), examples.y.astype(np.int64), **weights)
    return Estimator(estimator)


def restore(content: bytes) -> "Estimator":
    from fraudfold.models.trust import load_trusted

    return Estimator(load_trusted(content))


class Estimator:
    file = "estimator.skops"

    def __init__(self, estimator: Any) -> None:
        self._estimator = estimator
        self.probabilities = hasattr(estimator, "predict_proba")

    def scores(self, X: Any, sizes: Sequence[int | None]) -> list[Array]:
        if not any(sizes):
            return [fraud_scores(self._estimator, _precise(self._estimator, X))] * len(sizes)
        rows, total, found = np.ascontiguousarray(X), np.zeros(len(X)), {}
        for count, tree in enumerate(self._estimator.estimators_, start=1):
            total += tree.predict_proba(rows, check_input=False)[:, 1]
            if count in sizes:
                found[count] = total / count
        return [found[size or count] for size in sizes]

    def importance(self, size: int | None) -> Array | None:
        if size:
            return np.mean([tree.feature_importances_ for tree in self._estimator.estimators_[:size]], axis=0)
        *earlier, last = _steps(self._estimator)
        # After any step but a scaler or a sampler, the columns may no longer be ours.
        if not all(
            _module(step) == StandardScaler.__module__ or hasattr(step, "fit_resample") for step in earlier
        ):
            return None
        if earlier and hasattr(last, "coef_"):
            return np.abs(last.coef_).ravel()
        return getattr(last, "feature_importances_", None)

    def contributions(self, X: Any) -> None:
        return None

    def dump(self) -> bytes:
        from fraudfold.models.trust import dump_trusted

        estimator = self._estimator
        if _module(estimator).startswith("imblearn.pipeline"):
            # Samplers act only in training, and they hold training rows.
            estimator = Pipeline(
                [(name, step) for name, step in estimator.steps if not hasattr(step, "fit_resample")]
            )
        return dump_trusted(estimator)


def _precise(estimator: Any, X: Any) -> Any:
    """Logistic regression works at its input's precision, and in float32 high probabilities tie at 1."""
    return X.astype(np.float64) if isinstance(X, np.ndarray) and hasattr(estimator, "steps") else X


def _steps(estimator: Any) -> list[Any]:
    return [step for _, step in getattr(estimator, "steps", [("", estimator)]) if hasattr(step, "fit")]


def _module(part: Any) -> str:
    return type(part).__module__
