"""XGBoost, through its extra."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import xgboost

from fraudfold.columns import Array
from fraudfold.models.catalogue import TrainingData


def parameters(model: str) -> list[str]:
    return list(xgboost.XGBClassifier().get_params())


def fit(model: str, params: dict[str, Any], examples: TrainingData) -> "XGBoostModel":
    classifier = xgboost.XGBClassifier(**({"random_state": examples.seed} | params | {"n_jobs": 1}))
    booster = classifier.fit(examples.X, examples.y, sample_weight=examples.weight).get_booster()
    # A booster's attributes are saved with it, unlike the classifier's settings.
    booster.set_attr(missing=str(classifier.missing), objective=str(classifier.objective))
    return XGBoostModel(booster)


def restore(content: bytes) -> "XGBoostModel":
    return XGBoostModel(xgboost.Booster(model_file=bytearray(content)))


class XGBoostModel:
    file = "xgboost.json"

    def __init__(self, booster: xgboost.Booster) -> None:
        learner = json.loads(booster.save_config())["learner"]
        if int(learner["learner_model_param"]["num_class"]) > 1:
            raise ValueError("a multiclass objective gives no single score")
        self._booster, self._linear = booster, learner["gradient_booster"]["name"] == "gblinear"
        self._missing = float(booster.attr("missing") or "nan")
        self.probabilities = (booster.attr("objective") or "binary:logistic").endswith(":logistic")

    def scores(self, X: Array, sizes: Sequence[int | None]) -> list[Array]:
        rows = xgboost.DMatrix(X, missing=self._missing, nthread=1)
        return [
            self._booster.predict(rows, iteration_range=(0, size or 0)).astype(np.float64) for size in sizes
        ]

    def importance(self, size: int | None) -> Array | None:
        if self._linear:
            return None
        booster = self._booster[:size] if size else self._booster
        gains = booster.get_score(importance_type="total_gain")
        return np.array([gains.get(f"f{place}", 0.0) for place in range(booster.num_features())])

    def contributions(self, X: Array) -> Array:
        return self._booster.predict(xgboost.DMatrix(X, missing=self._missing), pred_contribs=True)[:, :-1]

    def dump(self) -> bytes:
        return bytes(self._booster.save_raw("json"))
