"""scikit-learn's tree, forest and logistic regression, and users' own estimators."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudfold.columns import Array
from fraudfold.models.backends.catboost import CatBoostModel, contained
from fraudfold.models.base import Backend, Categories, InputNeeds, ModelSpec, Params, TrainingData
from fraudfold.models.estimators import (
    class_of,
    fresh,
    is_sampler,
    module_of,
    named_parts,
    parts_of,
    resampled,
    steps_of,
)

_CLASSES = {
    "tree": "sklearn.tree:DecisionTreeClassifier",
    "logistic": "sklearn.linear_model:LogisticRegression",
    "forest": "sklearn.ensemble:RandomForestClassifier",
}
_LIBRARIES = ("sklearn.", "imblearn.", "lightgbm.", "xgboost.", "catboost.")
_KEEP_LEVELS = ("sklearn.preprocessing._encoders", "sklearn.preprocessing._target_encoder")
_TAKE_TEXT = ("sklearn.compose", *_KEEP_LEVELS)


def fraud_scores(estimator: Any, X: Any) -> NDArray[np.float64]:
    """A fitted estimator's output for its last class, which is fraud for labels 0 and 1."""
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X), dtype=np.float64)[:, -1]
    method = estimator.decision_function if hasattr(estimator, "decision_function") else estimator.predict
    output = np.asarray(method(X), dtype=np.float64).ravel()
    # scikit-learn's outlier detectors give their highest values to the most normal rows.
    kind = estimator.__sklearn_tags__().estimator_type if hasattr(estimator, "__sklearn_tags__") else None
    return -output if kind == "outlier_detector" else output


def _template(spec: ModelSpec) -> Any:
    return resolve_name(_CLASSES[spec.name])() if spec.estimator is None else spec.estimator


def configured(spec: ModelSpec, params: Params, seed: int) -> Any:
    """A fresh estimator with these parameters, seeded wherever it was not, and on one thread."""
    estimator = fresh(_template(spec))
    if not hasattr(estimator, "get_params"):
        return estimator
    estimator.set_params(**{name: fresh(value) for name, value in params.items()})
    for part in _catboost_parts(estimator).values():
        wanted = contained(part.get_params(), seed)
        part.__init__()  # it has no other way to unset a parameter
        part.set_params(**wanted)
    _select_categories_as_text(estimator)
    settings = estimator.get_params()
    own = {name: name.rpartition("__")[2] for name in settings}
    seeds = {name: seed for name in own if own[name] == "random_state" and settings[name] is None}
    owners = {n: settings.get(n.rpartition("__")[0], estimator) for n in own if own[n] == "n_jobs"}
    # To scikit-learn None already means one thread, but to the boosting libraries it means all.
    threaded = [
        n for n, owner in owners.items() if settings[n] or not module_of(owner).startswith("sklearn.")
    ]
    return estimator.set_params(**seeds, **dict.fromkeys(threaded, 1))


def _select_categories_as_text(estimator: Any) -> None:
    """Categories arrive as text, so a `make_column_selector` of pandas' category type would find none."""
    for part in parts_of(estimator):
        for *_, selector in part.transformers if class_of(part) == ("sklearn", "ColumnTransformer") else ():
            for name in ("dtype_include", "dtype_exclude"):
                kinds = getattr(selector, name, None)
                kinds = kinds if isinstance(kinds, list | tuple) else [kinds]
                if "category" in map(str, kinds):
                    setattr(selector, name, [*kinds, "object", "string"])


def _catboost_parts(estimator: Any) -> dict[str, Any]:
    """They list only the parameters that were set."""
    return {name: part for name, part in named_parts(estimator).items() if module_of(part) == "catboost.core"}


def _takes_raw_columns(estimator: Any) -> bool:
    """Whether any part picks or encodes columns itself, or is the user's own code."""
    for part in parts_of(estimator):
        module = module_of(part)
        if not module.startswith(_LIBRARIES) or module.startswith(_TAKE_TEXT) or hasattr(part, "func"):
            return True
    return False


def _needs_values(estimator: Any) -> bool:
    """Whether blanks would reach a step that cannot take them."""
    from sklearn.utils import get_tags

    for step in steps_of(estimator):
        if module_of(step).startswith("sklearn.impute"):
            return False
        if not get_tags(step).input_tags.allow_nan:
            return True
    return False


class SklearnModel(Backend):
    file = "estimator.skops"
    modules = ("sklearn.ensemble", "sklearn.linear_model", "sklearn.pipeline", "sklearn.preprocessing")
    distributions = ("scikit-learn",)
    classifier = ("sklearn", "HistGradientBoostingClassifier")

    def __init__(self, estimator: Any) -> None:
        self._estimator = estimator
        self.probabilities = hasattr(estimator, "predict_proba")

    @classmethod
    def parameters(cls, spec: ModelSpec) -> list[str]:
        listed = list(own.get_params()) if hasattr(own := _template(spec), "get_params") else []
        return listed + [
            part + name for part in _catboost_parts(own) for name in CatBoostModel.parameters(spec)
        ]

    @classmethod
    def categories(cls, spec: ModelSpec, params: Params) -> Categories | None:
        if class_of(spec.estimator) != cls.classifier:
            return None
        given = params["categorical_features"]
        return Categories.of(given is not None, None if isinstance(given, str) else given, params["max_bins"])

    @classmethod
    def needs(cls, spec: ModelSpec, params: Params, seed: int) -> InputNeeds:
        if spec.estimator is None:
            return InputNeeds(filled=spec.name == "logistic")
        raw = _takes_raw_columns(estimator := configured(spec, params, seed))
        # An encoder that is not given its levels keeps all that it is shown, and is saved with them.
        settings = [
            part.categories for part in parts_of(estimator) if module_of(part).startswith(_KEEP_LEVELS)
        ]
        given = [categories for categories in settings if not isinstance(categories, str)]
        listed = tuple(tuple(map(str, levels)) for categories in given for levels in categories)
        filled, pooled = not raw and _needs_values(estimator), len(given) < len(settings)
        return InputNeeds(frame=True, raw=raw, filled=filled, pooled=pooled, listed=listed if pooled else ())

    @classmethod
    def staged(cls, spec: ModelSpec, params: Params) -> bool:
        return spec.estimator is None

    @classmethod
    def fit(cls, spec: ModelSpec, params: Params, data: TrainingData) -> Self:
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        if class_of(spec.estimator) == cls.classifier:
            params = params | {"categorical_features": list(data.categorical) or None}
        estimator = configured(spec, params, data.seed)
        if spec.estimator is None and spec.name == "logistic":
            estimator = make_pipeline(StandardScaler(), estimator)
        target, route = estimator, ""
        while hasattr(target, "steps"):
            route, target = f"{route}{target.steps[-1][0]}__", target.steps[-1][1]
        weights = {} if data.weight is None else {f"{route}sample_weight": data.weight}
        X, y = data.X, data.y.astype(np.int64)
        while isinstance(X, pl.DataFrame) and is_sampler(first := steps_of(estimator)[0]):
            X, y = resampled(first, X, y)
            estimator.steps = [(name, step) for name, step in estimator.steps if step is not first]
        estimator.fit(_input(estimator, X), y, **weights)
        return cls(estimator)

    @classmethod
    def restore(cls, content: bytes) -> Self:
        from fraudfold.models.trusted_types import load_trusted

        return cls(load_trusted(content))

    def scores(self, X: Any, sizes: Sequence[int | None]) -> list[Array]:
        if not any(sizes):
            return [fraud_scores(self._estimator, _input(self._estimator, X))] * len(sizes)
        rows, total, found = np.ascontiguousarray(X), np.zeros(len(X)), {}
        for count, tree in enumerate(self._estimator.estimators_, start=1):
            total += tree.predict_proba(rows, check_input=False)[:, 1]
            if count in sizes:
                found[count] = total / count
        return [found[size or count] for size in sizes]

    def full_params(self, size: int | None) -> Params:
        return self._estimator.get_params() if class_of(self._estimator) == self.classifier else {}

    def importance(self, size: int | None) -> Array | None:
        if size:
            return np.mean([tree.feature_importances_ for tree in self._estimator.estimators_[:size]], axis=0)
        *earlier, last = steps_of(self._estimator)
        # After any step but a scaler or a sampler, the columns may no longer be ours.
        transformers = [step for step in earlier if not is_sampler(step)]
        if any(module_of(step) != "sklearn.preprocessing._data" for step in transformers):
            return None
        # Coefficients compare only on standardised columns.
        if transformers and getattr(transformers[-1], "with_std", False) and hasattr(last, "coef_"):
            return np.abs(last.coef_).ravel()
        return getattr(last, "feature_importances_", None)

    def dump(self) -> bytes:
        from sklearn.pipeline import Pipeline

        from fraudfold.models.trusted_types import dump_trusted

        estimator = self._estimator
        if module_of(estimator).startswith("imblearn.pipeline"):
            # Samplers act only in training, and they hold training rows.
            steps = [(name, step) for name, step in estimator.steps if not is_sampler(step)]
            estimator = Pipeline(steps)
        return dump_trusted(estimator)


def _input(estimator: Any, X: Any) -> Any:
    """The rows in a form that the estimator can take, and as it was fitted on them."""
    lightgbm = any(kind.__module__.startswith("lightgbm.") for kind in type(steps_of(estimator)[0]).__mro__)
    if lightgbm and isinstance(X, pl.DataFrame) and pl.String in X.dtypes:  # it would abort the process
        raise ValueError("a subclass of LightGBM's cannot take text. Put an encoder before it in a pipeline")
    # XGBoost reads a Polars frame only through pyarrow, which it does not install.
    if isinstance(X, pl.DataFrame) and any(module_of(p).startswith("xgboost.") for p in parts_of(estimator)):
        needs_names = _takes_raw_columns(estimator) or hasattr(estimator, "feature_names_in_")
        X = X if needs_names else X.to_numpy()
    # Logistic regression works at its input's precision, and in float32 high probabilities tie at 1.
    return X.astype(np.float64) if isinstance(X, np.ndarray) and hasattr(estimator, "steps") else X


def own_estimator(name: str, estimator: Any) -> ModelSpec:
    return ModelSpec(name, SklearnModel, 10.0, estimator=estimator)


MODELS = [
    ModelSpec("tree", SklearnModel, 1.0),
    ModelSpec("logistic", SklearnModel, 0.5, {"max_iter": 1000}),
    ModelSpec("forest", SklearnModel, 0.4),
]
