"""LightGBM."""

import re
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from fraudfold.columns import Array
from fraudfold.models.base import N_ESTIMATORS, Backend, Categories, ModelSpec, Params, TrainingData
from fraudfold.models.lightgbm_predict import Trees

# Threads are fraudfold's to share out, and nothing here may reach the network or other files.
_FIXED = {"num_threads": 1, "verbosity": -1}
_STOPPING = ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change")
_REFUSED = {
    *("machines", "num_machines", "machine_list_filename", "local_listen_port", "tree_learner"),
    *("config", "data", "valid", "forcedsplits_filename", "forcedbins_filename", "parser_config_file"),
}
# Settings that are known to play no part in binning. Candidates that differ only in these share it.
_AFTER_BINNING = {
    *("num_iterations", "learning_rate", "num_leaves", "max_depth", "lambda_l1", "lambda_l2"),
    *("feature_fraction", "feature_fraction_bynode", "bagging_fraction", "bagging_freq", "max_delta_step"),
    *("min_gain_to_split", "min_sum_hessian_in_leaf", "path_smooth", "extra_trees"),
    *("scale_pos_weight", "is_unbalance"),
}
# Below this many tree visits LightGBM's own prediction is done before Numba has loaded.
_WORTH_COMPILING = 3_000_000


@cache
def _main_names() -> dict[str, str]:
    from lightgbm.basic import _ConfigAliases

    aliases = _ConfigAliases._get_all_param_aliases()
    return {alias: main for main, names in aliases.items() for alias in names if main not in _REFUSED}


def _by_main_name(params: Params) -> Params:
    return {_main_names().get(name, name): value for name, value in params.items()}


def _train(params: Params, data: TrainingData, held_out: TrainingData | None = None, **options: Any) -> Any:
    import lightgbm
    from sklearn.utils.class_weight import compute_sample_weight

    settings = {"objective": "binary", "seed": data.seed, "deterministic": True}
    settings |= _by_main_name(params) | _FIXED
    settings.setdefault("force_col_wise", not settings.get("force_row_wise"))
    settings.pop("categorical_feature", None)
    if held_out is None:
        settings |= {"metric": "None", "early_stopping_round": 0}
    binning = repr(sorted(item for item in settings.items() if item[0] not in _AFTER_BINNING))
    class_weight = settings.pop("class_weight", None)

    def dataset(rows: TrainingData, reference: Any = None) -> Any:
        weight, categorical = rows.weight, list(rows.categorical) or "auto"
        if class_weight is not None:
            weight = compute_sample_weight(class_weight, rows.y) * (1 if weight is None else weight)
        return lightgbm.Dataset(
            rows.X, rows.y, reference, weight=weight, categorical_feature=categorical, params=settings
        )

    if binning not in data.shared:
        data.shared[binning] = dataset(data)
    rounds = settings.pop("num_iterations", 100)
    watched = held_out and [dataset(held_out, data.shared[binning])]
    return lightgbm.train(settings, data.shared[binning], rounds, valid_sets=watched, **options)


class LightGBMModel(Backend):
    """A booster, with the number of trees that it had after each round."""

    file = "lightgbm.txt"
    modules = distributions = ("lightgbm",)
    classifier = ("lightgbm", "LGBMClassifier")

    def __init__(self, booster: Any, trees_after: dict[int | None, int]) -> None:
        if booster.num_model_per_iteration() > 1:
            raise ValueError("a multiclass objective gives no single score")
        self._booster, self._trees_after = booster, trees_after
        # With a function for its objective, it names none and gives raw margins.
        self.probabilities = "\nobjective=" in booster.model_to_string(num_iteration=1)

    @classmethod
    def parameters(cls, spec: ModelSpec) -> list[str]:
        return [*_main_names(), "class_weight"]

    @classmethod
    def staged(cls, spec: ModelSpec, params: Params) -> bool:
        # Dart rescales earlier trees, a forest averages, and an alias would overrule the size.
        rescaled = any(str(value).lower() in ("dart", "rf", "random_forest") for value in params.values())
        aliases = ("num_iter", "num_tree", "num_round", "num_boost", "nrounds", "n_iter", "max_iter")
        return not (rescaled or cls.stops_early(params) or any(name.startswith(aliases) for name in params))

    @classmethod
    def settings(cls, estimator: Any) -> Params:
        estimator._n_classes = 2  # which its `fit` would count first
        own = {N_ESTIMATORS: estimator.n_estimators, "class_weight": estimator.class_weight}
        given = estimator._process_params("fit")
        # Of one setting's several names LightGBM heeds the first in its list, and `fit` the last given.
        ranked = {name: given.pop(name) for name in reversed(_main_names()) if name in given}
        return own | {"categorical_feature": "auto"} | given | ranked

    @classmethod
    def categories(cls, spec: ModelSpec, params: Params) -> Categories:
        given = _by_main_name(params).get("categorical_feature")
        if not isinstance(given, str):
            return Categories.of(given is not None, given)
        words = [] if given in ("auto", "") else given.removeprefix("name:").split(",")
        return Categories.of(True, [int(word) if word.isdecimal() else word for word in words])

    @classmethod
    def stops_early(cls, params: Params) -> bool:
        return any(params.get(name) not in (None, 0, -1) for name in _STOPPING)

    @classmethod
    def stopped(
        cls, spec: ModelSpec, params: Params, data: TrainingData, held_out: TrainingData
    ) -> Params | None:
        if any(str(value).lower() == "dart" for value in params.values()):
            return None
        rounds = _train(params, data, held_out).best_iteration
        return _by_main_name(params) | {"num_iterations": rounds} if rounds > 0 else None

    @classmethod
    def fit(cls, spec: ModelSpec, params: Params, data: TrainingData) -> Self:
        # A round that finds no split adds no tree, so a smaller fit is not always that many trees.
        trees: dict[int | None, int] = {}

        def count(state: Any) -> None:
            trees[state.iteration + 1] = state.model.current_iteration()

        return cls(_train(params, data, callbacks=[count]), trees)

    @classmethod
    def restore(cls, content: bytes) -> Self:
        import lightgbm

        return cls(lightgbm.Booster(model_str=content.decode()), {})

    def scores(self, X: Array, sizes: Sequence[int | None]) -> list[Array]:
        stops = [self._trees_after.get(size, self._booster.current_iteration()) for size in sizes]
        if isinstance(X, np.ndarray) and len(X) * sum(stops) >= _WORTH_COMPILING and self._trees is not None:
            return self._trees.scores(X, stops)
        return [np.asarray(self._booster.predict(X, num_iteration=stop, num_threads=1)) for stop in stops]

    def full_params(self, size: int | None) -> Params:
        return self._params | ({"num_iterations": size} if size else {})

    def importance(self, size: int | None) -> Array:
        return self._booster.feature_importance("gain", iteration=self._trees_after.get(size))

    def contributions(self, X: Array) -> Array | None:
        if "\nis_linear=1\n" in self._booster.model_to_string():
            return None
        return np.asarray(self._booster.predict(X, pred_contrib=True))

    def dump(self) -> bytes:
        # Each feature's least and greatest value is one person's, and prediction needs neither.
        ranges = "feature_infos=" + " ".join(["none"] * self._booster.num_feature())
        return re.sub("(?m)^feature_infos=.*", ranges, self._booster.model_to_string(), count=1).encode()

    @cached_property
    def _params(self) -> Params:
        """A booster lists its defaults only once it has been read back."""
        return self.restore(self._booster.model_to_string(num_iteration=1).encode())._booster.params

    @cached_property
    def _trees(self) -> Trees | None:
        return Trees.parse(self._booster.model_to_string())


_BOOSTED = {
    "keep_genuine": "auto",
    "n_estimators": 300,
    "learning_rate": 0.04,
    "num_leaves": 7,
    "max_bin": 4095,  # fraud lives in the tails, which LightGBM's usual 255 bins lump together
    "reg_lambda": 10.0,
    "colsample_bytree": 0.5,
    "max_delta_step": 2.0,
}
_LARGE = {
    "n_estimators": 400,
    "learning_rate": 0.05,
    "num_leaves": 63,
    "max_bin": 255,
    "colsample_bytree": 0.2,
}
MODELS = [
    ModelSpec("boosted", LightGBMModel, 0.02, _BOOSTED),
    ModelSpec("boosted_large", LightGBMModel, 0.03, _BOOSTED | _LARGE),
    ModelSpec("lightgbm", LightGBMModel, 0.02),
]
