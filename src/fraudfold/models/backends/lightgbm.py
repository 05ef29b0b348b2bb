"""LightGBM."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import lightgbm
import numpy as np
from lightgbm.basic import _ConfigAliases
from sklearn.utils.class_weight import compute_sample_weight

from fraudfold.columns import Array
from fraudfold.models.catalogue import TrainingData

# Threads are fraudfold's to share out, and nothing here may reach the network or other files.
_FIXED = {"num_threads": 1, "verbosity": -1, "metric": "None"}
_REFUSED = {
    *("machines", "num_machines", "machine_list_filename", "local_listen_port", "tree_learner"),
    *("config", "data", "valid", "forcedsplits_filename", "forcedbins_filename", "parser_config_file"),
}
# Settings that are known to play no part in binning. Candidates that differ only in these share it.
_AFTER_BINNING = {
    *("num_iterations", "learning_rate", "num_leaves", "max_depth", "lambda_l1", "lambda_l2"),
    *("feature_fraction", "feature_fraction_bynode", "bagging_fraction", "bagging_freq", "max_delta_step"),
    *(
        "min_gain_to_split",
        "min_sum_hessian_in_leaf",
        "path_smooth",
        "extra_trees",
        "scale_pos_weight",
        "is_unbalance",
    ),
}
# Below this many tree visits LightGBM's own prediction is done before Numba has loaded.
_WORTH_COMPILING = 3_000_000


@cache
def _main_names() -> dict[str, str]:
    aliases = _ConfigAliases._get_all_param_aliases()
    return {alias: main for main, names in aliases.items() for alias in names if main not in _REFUSED}


def parameters(model: str) -> list[str]:
    return [*_main_names(), "class_weight"]


def fit(model: str, params: dict[str, Any], examples: TrainingData) -> "LightGBMModel":
    settings = {"objective": "binary", "seed": examples.seed, "deterministic": True, "force_col_wise": True}
    settings |= {_main_names().get(name, name): value for name, value in params.items()} | _FIXED
    binning = repr(sorted((name, value) for name, value in settings.items() if name not in _AFTER_BINNING))
    weight = examples.weight
    if (class_weight := settings.pop("class_weight", None)) is not None:
        weight = compute_sample_weight(class_weight, examples.y) * (1 if weight is None else weight)
    if binning not in examples.shared:
        examples.shared[binning] = lightgbm.Dataset(examples.X, examples.y, weight=weight, params=settings)
    rounds = settings.pop("num_iterations", 100)
    # A round that finds no split adds no tree, so a smaller fit is not always that many trees.
    trees: dict[int | None, int] = {}

    def count(state: Any) -> None:
        trees[state.iteration + 1] = state.model.current_iteration()

    return LightGBMModel(lightgbm.train(settings, examples.shared[binning], rounds, callbacks=[count]), trees)


def restore(content: bytes) -> "LightGBMModel":
    return LightGBMModel(lightgbm.Booster(model_str=content.decode()), {})


class LightGBMModel:
    """A booster, with the number of trees that it had after each round."""

    file = "lightgbm.txt"
    probabilities = True

    def __init__(self, booster: lightgbm.Booster, trees_after: dict[int | None, int]) -> None:
        if booster.num_model_per_iteration() > 1:
            raise ValueError("a multiclass objective gives no single score")
        self._booster, self._trees_after = booster, trees_after

    def scores(self, X: Array, sizes: Sequence[int | None]) -> list[Array]:
        stops = [self._trees_after.get(size, self._booster.current_iteration()) for size in sizes]
        if len(X) * sum(stops) >= _WORTH_COMPILING and self._trees is not None:
            return self._trees.scores(X, stops)
        return [np.asarray(self._booster.predict(X, num_iteration=stop, num_threads=1)) for stop in stops]

    def importance(self, size: int | None) -> Array:
        return self._booster.feature_importance("gain", iteration=self._trees_after.get(size))

    def contributions(self, X: Array) -> Array | None:
        if "\nis_linear=1\n" in self._booster.model_to_string():
            return None
        return np.asarray(self._booster.predict(X, pred_contrib=True))[:, :-1]

    def dump(self) -> bytes:
        return self._booster.model_to_string().encode()

    @cached_property
    def _trees(self) -> Any:
        from fraudfold.models.lightgbm_predict import Trees

        return Trees.parse(self._booster.model_to_string())
