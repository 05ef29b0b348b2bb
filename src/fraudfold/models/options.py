"""The options of the search."""

from dataclasses import dataclass
from typing import Any

from fraudfold.options import Options, option


@dataclass(frozen=True, kw_only=True)
class SearchOptions(Options):
    models: Any = option(
        None,
        "SPEC",
        "A model, such as boosted, boosted_large, tree, logistic, forest, lightgbm, xgboost or catboost, and "
        'its grid: "tree max_depth=2,3,4". Default: a small race of boosted trees.',
        repeat=True,
        python="Or an estimator, a pair of either and its grid, a list of such, or a dict that names them.",
    )
    search: int | None = option(None, "N", "Try N random settings of each model, instead of its whole grid.")
    train_metrics: bool = option(False, "", "Also measure on the training rows, to show overfitting.")
