import sys
from typing import ClassVar

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline as resampling_pipeline
from payments import codes, orders, quick
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import fraudfold as ff
from fraudfold.models.backends.sklearn import configured, own_estimator


class Spy(ClassifierMixin, BaseEstimator):
    calls: ClassVar[list] = []

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        self.calls.append(("fit", X, y))
        return self

    def predict_proba(self, X):
        self.calls.append(("predict", X, None))
        score = 1 / (1 + np.exp(-np.asarray(X["signal"])))
        return np.column_stack([1 - score, score])


class Broken(Spy):
    def __init__(self, how="raise"):
        self.how = how

    def predict_proba(self, X):
        if self.how == "raise":
            raise RuntimeError("out of order")
        return np.full((len(X) - (self.how == "short"), 2), np.nan if self.how == "nan" else 0.5)


@pytest.fixture(autouse=True)
def _forget_calls():
    Spy.calls.clear()


@pytest.mark.parametrize("pandas", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), LogisticRegression()),
        HistGradientBoostingClassifier(max_iter=10),
        lightgbm.LGBMClassifier(n_estimators=10, verbose=-1),
        make_pipeline(StandardScaler(), LinearSVC()),
        resampling_pipeline(StandardScaler(), SMOTE(), LogisticRegression()),
        resampling_pipeline(SMOTE(), LogisticRegression(max_iter=1000)),
        xgboost.XGBClassifier(n_estimators=10, max_depth=2),
        make_pipeline(
            make_column_transformer(
                (OneHotEncoder(handle_unknown="ignore"), ["country"]), ("passthrough", ["signal"])
            ),
            LogisticRegression(),
        ),
    ],
    ids=["scaled", "hist", "lightgbm", "margins", "imblearn", "sampler first", "xgboost", "columns"],
)
def test_common_estimators_work_on_categories_and_blanks_and_can_be_saved(estimator, pandas):
    source = orders().to_pandas() if pandas else orders()
    run = quick(source, models=estimator)
    assert run.summary["test_roc_auc"][0] > 0.8
    new = orders().tail(50)
    assert ff.load(run.save("run")).score(new).equals(run.model.score(new))


def test_xgboost_needs_no_pyarrow(monkeypatch):
    monkeypatch.setattr(xgboost.data, "is_pyarrow_available", lambda: False)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    run = quick(orders(), models=xgboost.XGBClassifier(n_estimators=3), folds=1)
    assert run.model.score(orders().tail(3)).height == 3


@pytest.mark.parametrize("sampler", [SMOTE(), RandomOverSampler()])
def test_a_leading_sampler_does_to_a_polars_frame_what_it_does_to_a_pandas_one(sampler):
    features = ["signal", "amount" if isinstance(sampler, SMOTE) else "country"]
    for source in (orders(), orders().to_pandas()):
        quick(source, models=resampling_pipeline(sampler, Spy()), features=features, folds=1, jobs=1)
    fits = [(X, y) for call, X, y in Spy.calls if call == "fit"]
    (ours, our_labels), (theirs, their_labels) = fits[0], fits[len(fits) // 2]
    assert ours.equals(pl.from_pandas(theirs))
    assert np.array_equal(our_labels, their_labels)


def test_an_outlier_detectors_most_unusual_rows_score_highest():
    outliers = orders().with_columns(pl.col("signal") + 1.2 * pl.col("is_fraud"))
    run = quick(outliers, models=IsolationForest(n_estimators=20), features=["signal"])
    assert run.summary["test_roc_auc"][0] > 0.8


@pytest.mark.parametrize(("pandas", "kind"), [(False, pl.DataFrame), (True, pd.DataFrame)])
def test_the_from_user_code_gets_the_named_columns_as_they_are(pandas, kind):
    quick(orders().to_pandas() if pandas else orders(), models=Spy(), features=["country", "signal"])
    _, X, _ = Spy.calls[0]
    assert isinstance(X, kind)
    assert list(X.columns) == ["country", "signal"]
    assert "XX" in set(X["country"])
    assert set(X["signal"]) <= set(orders()["signal"])


@pytest.mark.parametrize(
    "models",
    [
        (Spy(), {"resample": "random_over"}),
        (Spy(), {"keep_genuine": 0.1}),
        resampling_pipeline(RandomOverSampler(), Spy()),
    ],
    ids=["resample", "keep_genuine", "pipeline"],
)
def test_remedies_change_the_training_rows_and_never_the_assessed_ones(models):
    run = quick(orders().to_pandas(), models=models, features=["signal"], folds=1, jobs=1)
    assert run.scores["id"].equals(quick(orders(), folds=1).scores["id"])
    signal = orders()["signal"].to_numpy()
    assessed = signal[run.scores.filter(stage="test")["id"].to_numpy()]
    place = next(i for i, (_, X, _) in enumerate(Spy.calls) if np.array_equal(X["signal"], assessed))
    _, trained_on, label = Spy.calls[place - 1]
    assert label.mean() > 0.35
    assert not np.isclose(np.asarray(trained_on["signal"])[:, None], assessed, rtol=0, atol=1e-12).any()


@pytest.mark.parametrize(
    ("how", "cause"), [("raise", "out of order"), ("nan", "NaN"), ("short", "scores for")]
)
def test_a_broken_candidate_is_shown_as_failed_and_never_wins(how, cause):
    run = quick(orders(), models={"broken": Broken(how), "stump": "tree max_depth=1"})
    assert run.selected == "stump max_depth=1"
    assert cause in run.results["candidates"][0]["error"]
    assert "candidate_failed" in codes(run)
    assert "failed" in str(run)
    with pytest.raises(ff.InputError, match=cause):
        quick(orders(), models=Broken(how))


def test_an_estimator_that_would_need_pickle_is_not_saved_but_still_scores():
    run = quick(orders(), models=Spy())
    folder = run.save("run")
    assert not (folder / "model").exists()
    assert "model_not_saved" in codes(ff.open_run(folder))
    assert run.model.score(orders().tail(3)).height == 3
    with pytest.raises(ff.InputError, match="without pickle"):
        run.model.save("model")


def test_estimators_are_seeded_kept_to_one_thread_and_left_untouched():
    mine = make_pipeline(StandardScaler(), RandomForestClassifier(n_jobs=-1))
    forest = configured(own_estimator("own", mine), {}, seed=7)[-1]
    assert (forest.random_state, forest.n_jobs) == (7, 1)
    assert (mine[-1].random_state, mine[-1].n_jobs) == (None, -1)
    assert (
        configured(own_estimator("own", lightgbm.LGBMClassifier(random_state=3)), {}, seed=7).get_params()[
            "random_state"
        ]
        == 3
    )
    assert configured(own_estimator("own", lightgbm.LGBMClassifier()), {}, seed=7).n_jobs == 1
