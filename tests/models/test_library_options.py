"""Unusual settings give the library's own scores, or fail that one candidate."""

import numpy as np
import polars as pl
import pytest
import xgboost
from payments import orders, quick

from fraudfold.models.candidates import shared_fit_groups
from fraudfold.models.search import expand
from fraudfold.models.serialization import SerializedModel
from fraudfold.models.training import Training

TABLE = orders().select("amount", "signal", pl.col("gappy").fill_null(-999))
LABEL = orders()["is_fraud"].to_numpy().astype(np.int8)


@pytest.mark.parametrize(
    ("name", "value", "kept"),
    [("missing", -999, 1), ("booster", "gblinear", 1), ("objective", "binary:logitraw", 0.2)],
)
def test_xgboost_gives_its_own_scores_before_and_after_saving(name, value, kept):
    model = Training(TABLE, LABEL, negative_sample_rate=kept).fit(
        expand(f"xgboost n_estimators=9 {name}={value}")[0]
    )
    X = model.preprocessor(TABLE)
    own = xgboost.XGBClassifier(n_estimators=9, n_jobs=1, **{name: value}).fit(X, LABEL)
    for each in (model, SerializedModel(SerializedModel(model).files).model):
        assert each.scores(X)[0] == pytest.approx(own.predict_proba(X)[:, 1], abs=1e-6)


def test_rounds_that_add_no_tree_still_count_in_a_shared_fit():
    (family,) = shared_fit_groups(
        expand("lightgbm n_estimators=10,40 min_split_gain=100 colsample_bytree=0.3")
    )
    shared, alone = (Training(TABLE, LABEL).fit(member) for member in family)
    X = shared.preprocessor(TABLE)
    assert alone.fitted.dump().count(b"\nTree=") < 10
    assert np.array_equal(shared.scores(X, [10])[0], alone.scores(X)[0])
    assert np.array_equal(shared.fitted.importance(10), alone.fitted.importance(None))


@pytest.mark.parametrize("spec", ["xgboost booster=gblinear", "lightgbm linear_tree=true"])
def test_linear_boosters_run_and_give_a_queue(spec):
    multiclass = ["lightgbm objective=multiclass num_class=2", "xgboost objective=multi:softprob"]
    run = quick(orders(), models=[f"{each} n_estimators=3" for each in (spec, *multiclass)], folds=1)
    assert run.summary["error"].is_null().to_list() == [True, False, False]
    assert run.model.score(orders().tail(9), top_k=1).height
