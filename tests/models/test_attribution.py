import numpy as np
import polars as pl
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as resampling_pipeline
from payments import orders, quick
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.inspection import permutation_importance as sklearn_importance
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from fraudfold.backtesting import fit_task
from fraudfold.models import attribution
from fraudfold.models.attribution import contributions, permutation_importance
from fraudfold.models.search import expand
from fraudfold.models.training import Training

TABLE = pl.DataFrame(np.random.default_rng(0).normal(size=(2000, 4)), list("abcd"))


class Known(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict_proba(self, X):
        score = expit(np.asarray(X["a"] * X["b"] + 2 * X["c"]))
        return np.column_stack([1 - score, score])


def known():
    return Training(TABLE, np.arange(2000) % 2).fit(expand(Known())[0])


def shares(run):
    return {each["feature"]: each["share"] for each in run.results["importance"]}


@pytest.mark.parametrize("cells", [50, 10**6])
def test_an_interaction_is_shared_equally_and_an_unused_feature_gets_nothing(cells, monkeypatch):
    monkeypatch.setattr(attribution, "_BATCH_CELLS", cells)
    rows, half = TABLE.head(5), pl.col("a") * pl.col("b") / 2
    expected = rows.select(a=half, b=half, c=2 * (pl.col("c") - 1), d=0, base=2).to_numpy()
    typical = {"a": 0.0, "b": 0.0, "c": 1.0, "d": 0.0}
    assert contributions(known(), rows, typical, orders=2) == pytest.approx(expected)


def test_permutation_importance_is_scikit_learns_with_the_scores_as_the_target():
    def moved(estimator, X, score):
        return -np.abs(estimator.predict_proba(X)[:, 1] - score).mean()

    score = Known().predict_proba(TABLE)[:, 1]
    theirs = sklearn_importance(Known(), TABLE.to_pandas(), score, scoring=moved, random_state=0)
    assert permutation_importance(known(), TABLE, score) == pytest.approx(theirs.importances_mean, rel=0.05)


@pytest.mark.parametrize(
    "model",
    [
        HistGradientBoostingClassifier(max_iter=10, max_depth=2),
        GaussianNB(),
        make_pipeline(
            make_column_transformer((OneHotEncoder(), ["country"]), ("passthrough", ["signal"])),
            LogisticRegression(),
        ),
        resampling_pipeline(SMOTE(), LogisticRegression(max_iter=1000)),
        "xgboost booster=gblinear n_estimators=10",
    ],
    ids=["hist", "bayes", "columns", "unscaled", "linear booster"],
)
def test_every_estimator_gets_importances(model):
    # The noise is small, so it has a large coefficient and no effect.
    source = orders().with_columns(
        noise=np.random.default_rng(1).normal(0, 0.01, 6000), signal=10 * pl.col("signal")
    )
    found = shares(quick(source, models=model, features=["noise", "country", "signal"], folds=1))
    assert list(found) == ["signal", "country", "noise"]
    assert sum(found.values()) == pytest.approx(1)


def test_only_a_selected_candidate_without_its_own_importances_is_permuted(monkeypatch):
    calls = []
    monkeypatch.setattr(fit_task, "permutation_importance", lambda *arguments: calls.append(arguments))
    plain = quick(orders(), models=[GaussianNB(), HistGradientBoostingClassifier(max_iter=1, max_depth=1)])
    assert (len(calls), shares(plain)) == (1, {})
    assert shares(quick(orders(), models=ExtraTreesClassifier(3)))
    assert len(calls) == 1
    monkeypatch.undo()
    assert quick(orders(), models=GaussianNB()).scores.equals(plain.scores)


def test_importances_depend_on_neither_the_other_candidates_nor_jobs_nor_the_cache():
    expected, both = shares(quick(orders(), models=GaussianNB(), jobs=1)), [GaussianNB(), "tree max_depth=1"]
    for models in (both, both, GaussianNB()):
        assert shares(quick(orders(), models=models, jobs=2, no_cache=False)) == expected
