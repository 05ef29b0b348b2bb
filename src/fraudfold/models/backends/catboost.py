"""CatBoost, through its extra."""

from collections.abc import Sequence
from inspect import signature
from typing import Any, Self

import numpy as np

from fraudfold.columns import Array
from fraudfold.errors import require
from fraudfold.models.base import Backend, Categories, ModelSpec, Params, TrainingData

# Threads are fraudfold's to share out, and nothing here may print, or reach the network or other files.
_FIXED = {"thread_count": 1, "logging_level": "Silent", "allow_writing_files": False}
_OVERRULED = {"verbose", "silent", "verbose_eval", "metric_period", "train_dir", "output_borders"}
_OVERRULED |= {
    "save_snapshot",
    "snapshot_file",
    "snapshot_interval",
    "node_type",
    "node_port",
    "file_with_hosts",
}
_REFUSED = {"input_borders", "text_features", "embedding_features"}
_ROUNDS = ("iterations", "n_estimators", "num_boost_round", "num_trees")
_STOPPING = ("early_stopping_rounds", "od_wait", "od_pval", "od_type", "use_best_model")
# Unless they are given, CatBoost chooses these by the number of rounds.
_BY_ROUNDS = ("learning_rate", "leaf_estimation_iterations", "max_ctr_complexity")


def _catboost() -> Any:
    return require("catboost", "`--model catboost`")


def contained(params: Params, seed: int) -> Params:
    """These settings, seeded if they were not, silent, on one thread and without files."""
    kept = {name: value for name, value in params.items() if value is not None and name not in _OVERRULED}
    return kept | _FIXED | ({} if kept.keys() & {"random_seed", "random_state"} else {"random_seed": seed})


def _without(params: Params, *names: str) -> Params:
    return {name: value for name, value in params.items() if name not in names}


def _pool(X: Any, categorical: Sequence[int], names: Sequence[str], y: Any = None, weight: Any = None) -> Any:
    if categorical:
        import pandas  # CatBoost depends on it, and takes no category from an array of floats

        X = pandas.DataFrame(X).astype(dict.fromkeys(categorical, np.int32))
    columns = {"cat_features": list(categorical) or None, "feature_names": list(names) or None}
    return _catboost().Pool(X, y, weight=weight, thread_count=1, **columns)


def _train(params: Params, data: TrainingData, held_out: TrainingData | None = None) -> Any:
    train, *watched = (_pool(d.X, d.categorical, d.names, d.y, d.weight) for d in (data, held_out) if d)
    settings = contained(_without(params, "cat_features"), data.seed)
    return _catboost().CatBoostClassifier().set_params(**settings).fit(train, eval_set=watched or None)


class CatBoostModel(Backend):
    file, optional = "catboost.cbm", True
    modules = distributions = ("catboost",)
    classifier = ("catboost", "CatBoostClassifier")

    def __init__(self, model: Any) -> None:
        self._model = model

    @classmethod
    def load(cls) -> None:
        _catboost()

    @classmethod
    def parameters(cls, spec: ModelSpec) -> list[str]:
        return [name for name in signature(_catboost().CatBoostClassifier).parameters if name not in _REFUSED]

    @classmethod
    def categories(cls, spec: ModelSpec, params: Params) -> Categories:
        return Categories.of(True, params.get("cat_features"))

    @classmethod
    def stops_early(cls, params: Params) -> bool:
        return any(params.get(name) not in (None, False, "None") for name in _STOPPING)

    @classmethod
    def stopped(cls, spec: ModelSpec, params: Params, data: TrainingData, held_out: TrainingData) -> Params:
        model = _train(_without(params, "eval_fraction"), data, held_out)
        chosen = {name: value for name, value in model.get_all_params().items() if name in _BY_ROUNDS}
        given = _without(params, *_ROUNDS, "eval_fraction")
        rounds = {"iterations": model.tree_count_}
        return (_without(chosen, "learning_rate") if given.get("eta") else chosen) | given | rounds

    @classmethod
    def fit(cls, spec: ModelSpec, params: Params, data: TrainingData) -> Self:
        model = _train(_without(params, *_STOPPING), data)
        # Without these, equal fits are equal files.
        for name in ("model_guid", "train_finish_time"):
            del model.get_metadata()[name]
        return cls(model)

    @classmethod
    def restore(cls, content: bytes) -> Self:
        return cls(_catboost().CatBoostClassifier().load_model(blob=content))

    def scores(self, X: Any, sizes: Sequence[int | None]) -> list[Array]:
        return [self._model.predict_proba(self._rows(X), thread_count=1)[:, 1]] * len(sizes)

    def full_params(self, size: int | None) -> Params:
        return dict(sorted((self._model.get_all_params() | _FIXED).items()))

    def importance(self, size: int | None) -> Array:
        return self._model.get_feature_importance(type="PredictionValuesChange", thread_count=1)

    def contributions(self, X: Array) -> Array:
        return self._model.get_feature_importance(self._rows(X), type="ShapValues", thread_count=1)

    def dump(self) -> bytes:
        # What `save_model` writes, which needs a path.
        return self._model._serialize_model()

    def _rows(self, X: Any) -> Any:
        return _pool(X, self._model.get_cat_feature_indices(), self._model.feature_names_)


# CatBoost would otherwise store counts for combinations of levels, which may each be one card's.
MODELS = [ModelSpec("catboost", CatBoostModel, 0.1, {"max_ctr_complexity": 1})]
