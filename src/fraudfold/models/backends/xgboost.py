"""XGBoost, through its extra."""

import copy
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np

from fraudfold.columns import Array
from fraudfold.errors import require
from fraudfold.models.base import N_ESTIMATORS, Backend, Categories, ModelSpec, Params, TrainingData


def _xgboost() -> Any:
    return require("xgboost", "`--model xgboost`")


def _stops(callback: Any) -> bool:
    return isinstance(callback, _xgboost().callback.EarlyStopping)


def _train(params: Params, data: TrainingData, **options: Any) -> Any:
    settings = {"random_state": data.seed} | params | {"n_jobs": 1}
    settings.pop("nthread", None)
    kinds = ["c" if place in data.categorical else "q" for place in range(data.X.shape[1])]
    settings |= {"enable_categorical": "c" in kinds, "feature_types": kinds if "c" in kinds else None}
    # It gets a matrix, so constraints have to go by place.
    if isinstance(signs := settings.get("monotone_constraints"), dict):
        by_place = {_place(name, data): sign for name, sign in signs.items()}
        settings["monotone_constraints"] = tuple(by_place.get(place, 0) for place in range(len(kinds)))
    if isinstance(groups := settings.get("interaction_constraints"), list | tuple):
        settings["interaction_constraints"] = str(
            [[_place(name, data) for name in group] for group in groups]
        )
    settings["callbacks"] = copy.deepcopy(settings.get("callbacks"))  # they keep state from fit to fit
    classifier = _xgboost().XGBClassifier(**settings)
    return classifier.fit(data.X, data.y, sample_weight=data.weight, verbose=False, **options)


def _place(name: Any, data: TrainingData) -> int:
    if isinstance(name, str) and name not in data.names:
        raise ValueError(f"its constraints name {name}, which is not among the features")
    return data.names.index(name) if isinstance(name, str) else int(name)


def _leaves(config: Params) -> Iterator[tuple[str, Any]]:
    """The settings in its nested configuration, which writes every number as text, and floats in 32 bits."""
    for name, value in config.items():
        if isinstance(value, dict):
            yield from _leaves(value)
        elif isinstance(value, str):
            with suppress(ValueError):
                value = int(value) if value.lstrip("-").isdecimal() else float(str(np.float32(value)))
            yield name, value


class XGBoostModel(Backend):
    file, optional = "xgboost.json", True
    modules, distributions = ("xgboost",), ("xgboost", "xgboost-cpu")
    classifier = ("xgboost", "XGBClassifier")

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
        return str(params.get("booster")).lower() not in ("dart", "gblinear") and not cls.stops_early(params)

    @classmethod
    def categories(cls, spec: ModelSpec, params: Params) -> Categories:
        places = [place for place, kind in enumerate(params.get("feature_types") or ()) if kind == "c"]
        return Categories.of(bool(params.get("enable_categorical") or places), places)

    @classmethod
    def stops_early(cls, params: Params) -> bool:
        return bool(params.get("early_stopping_rounds")) or any(map(_stops, params.get("callbacks") or ()))

    @classmethod
    def stopped(cls, spec: ModelSpec, params: Params, data: TrainingData, held_out: TrainingData) -> Params:
        weights = None if held_out.weight is None else [held_out.weight]
        classifier = _train(params, data, eval_set=[(held_out.X, held_out.y)], sample_weight_eval_set=weights)
        return params | {N_ESTIMATORS: classifier.best_iteration + 1}

    @classmethod
    def fit(cls, spec: ModelSpec, params: Params, data: TrainingData) -> Self:
        callbacks = [each for each in params.get("callbacks") or () if not _stops(each)]
        classifier = _train(params | {"early_stopping_rounds": None, "callbacks": callbacks or None}, data)
        booster = classifier.get_booster()
        # XGBoost takes a function's output for log odds.
        objective = "binary:logistic" if callable(classifier.objective) else str(classifier.objective)
        # A booster's attributes are saved with it, unlike the classifier's settings.
        booster.set_attr(missing=str(classifier.missing), objective=objective)
        return cls(booster)

    @classmethod
    def restore(cls, content: bytes) -> Self:
        return cls(_xgboost().Booster(model_file=bytearray(content)))

    def scores(self, X: Array, sizes: Sequence[int | None]) -> list[Array]:
        rows = self._rows(X)
        found = (self._booster.predict(rows, iteration_range=(0, size or 0)) for size in sizes)
        return [score.astype(np.float64) for score in found]

    def full_params(self, size: int | None) -> Params:
        learner = json.loads(self._booster.save_config())["learner"]
        del learner["learner_model_param"]  # what it learnt, and not what it was told
        known = _xgboost().XGBClassifier().get_params()
        used = {name: value for name, value in _leaves(learner) if name in known}
        return used | {N_ESTIMATORS: size or self._booster.num_boosted_rounds()}

    def importance(self, size: int | None) -> Array | None:
        if self._linear:
            return None
        booster = self._booster[:size] if size else self._booster
        gains = booster.get_score(importance_type="total_gain")
        return np.array([gains.get(f"f{place}", 0.0) for place in range(booster.num_features())])

    def contributions(self, X: Array) -> Array:
        return self._booster.predict(self._rows(X), pred_contribs=True)

    def dump(self) -> bytes:
        return bytes(self._booster.save_raw("json"))

    def _rows(self, X: Any) -> Any:
        kinds = {"feature_types": self._booster.feature_types, "enable_categorical": True}
        return _xgboost().DMatrix(X, missing=self._missing, nthread=1, **kinds)


MODELS = [ModelSpec("xgboost", XGBoostModel, 0.02)]
