"""Store scikit-learn models without pickle: skops, and a fixed list of trusted types."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import skops.io

# skops trusts scikit-learn's estimators and NumPy's arrays already. These hold data only, except for
# `check_array` and the partial of it that histogram boosting keeps. skops checks a partial's function too.
TRUSTED = [
    "collections.OrderedDict",
    "functools.partial",
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.tree._tree.Tree",
    "sklearn.utils.validation.check_array",
    "xgboost.core.Booster",
    "xgboost.sklearn.XGBClassifier",
]
# Where neighbours, support vector machines and other kernel methods keep the rows that they were fitted on.
_ROWS = {"_fit_X", "support_vectors_", "X_fit_", "X_train_", "X_", "component_indices_"}


def dump_trusted(estimator: Any) -> bytes:
    """Serialise an estimator, unless it holds training rows or `load_trusted` would refuse it."""
    for part in _parts(estimator, set()):
        if _ROWS & getattr(part, "__dict__", {}).keys():
            raise ValueError(f"{type(part).__name__} keeps the rows that it was trained on")
    content = skops.io.dumps(estimator)
    _refuse_strangers(content)
    return content


def load_trusted(content: bytes) -> Any:
    """Rebuild an estimator from trusted types alone."""
    _refuse_strangers(content)
    estimator = skops.io.loads(content, trusted=TRUSTED)
    # skops checks types, not contents, and scikit-learn follows a tree's links without looking.
    for part in _parts(estimator, set()):
        if hasattr(part, "children_left"):
            _check_links(part.children_left, part.children_right, part.children_left != -1)
            if part.feature.max() >= part.n_features or (part.feature[part.children_left != -1] < 0).any():
                raise ValueError("a tree refers to a feature that does not exist")
        elif type(part).__name__ == "TreePredictor":
            _check_links(part.nodes["left"], part.nodes["right"], part.nodes["is_leaf"] == 0)
    return estimator


def _refuse_strangers(content: bytes) -> None:
    if strangers := sorted(set(skops.io.get_untrusted_types(data=content)) - set(TRUSTED)):
        raise ValueError(f"it holds {strangers[0]}, which is not among the types that are safe to load")


def _check_links(left: Any, right: Any, inner: Any) -> None:
    node = np.arange(len(inner))
    if not len(node) or any(((child <= node) | (child >= len(node)))[inner].any() for child in (left, right)):
        raise ValueError("a tree's nodes are linked wrongly")


def _parts(value: Any, seen: set[int]) -> Iterator[Any]:
    if id(value) in seen or isinstance(value, type):
        return
    seen.add(id(value))
    yield value
    if isinstance(value, np.ndarray):
        inside = value.ravel().tolist() if value.dtype == object else []
    elif isinstance(value, list | tuple):
        inside = list(value)
    else:
        inside = list((value if isinstance(value, dict) else getattr(value, "__dict__", {})).values())
    for part in inside:
        yield from _parts(part, seen)
