"""XGBoost, through its extra."""

import json
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from fraudfold.columns import Array
from fraudfold.errors import require
from fraudfold.models.base import Backend, ModelSpec, Params, TrainingData


def _xgboost() -> Any:
    return require("xgboost", "`--model xgboost`")


class XGBoostModel(Backend):
    file, optional = "xgboost.json", True
    modules, distributions = ("xgboost",), ("xgboost", "xgboost-cpu")

    def __init__(self, booster: Any) -> None:
        learner = json.loads(booster.save_config())["learner"]
        if int(learner["learner_model_param"]["num_class"]) > 1:
            raise ValueError("a multiclass objective gives no single score")
        self._booster, self._linear = booster, learner["gradient_booster"]["name"] == "gblinear"
        self._missing = float(booster.attr("missing") or "nan")
        self.probabilities = (booster.attr("objective") or "binary:logistic").endswith(":logistic")

    @classmethod
    def load(cls) -> None:
        _xgboost()

    @classmethod
    def parameters(cls, spec: ModelSpec) -> list[str]:
        return list(_xgboost().XGBClassifier().get_params())

    @classmethod
    def staged(cls, spec: ModelSpec, params: Params) -> bool:
        return str(params.get("booster")).lower() not in ("dart", "gblinear")

    @classmethod
    def fit(cls, spec: ModelSpec, params: Params, data: TrainingData) -> Self:
        classifier = _xgboost().XGBClassifier(**({"random_state": data.seed} | params | {"n_jobs": 1}))
        booster = classifier.fit(data.X, data.y, sample_weight=data.weight).get_booster()
        # A booster's attributes are saved with it, unlike the classifier's settings.
        booster.set_attr(missing=str(classifier.missing), objective=str(classifier.objective))
        return cls(booster)

    @classmethod
    def restore(cls, content: bytes) -> Self:
        return cls(_xgboost().Booster(model_file=bytearray(content)))

    def scores(self, X: Array, sizes: Sequence[int | None]) -> list[Array]:
        rows = _xgboost().DMatrix(X, missing=self._missing, nthread=1)
        found = (self._booster.predict(rows, iteration_range=(0, size or 0)) for size in sizes)
        return [score.astype(np.float64) for score in found]

    def importance(self, size: int | None) -> Array | None:
        if self._linear:
            return None
        booster = self._booster[:size] if size else self._booster
        gains = booster.get_score(importance_type="total_gain")
        return np.array([gains.get(f"f{place}", 0.0) for place in range(booster.num_features())])

    def contributions(self, X: Array) -> Array:
        return self._booster.predict(_xgboost().DMatrix(X, missing=self._missing), pred_contribs=True)

    def dump(self) -> bytes:
        return bytes(self._booster.save_raw("json"))


MODELS = [ModelSpec("xgboost", XGBoostModel, 0.02)]
