from datetime import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from payments import orders, quick
from sklearn.base import BaseEstimator, ClassifierMixin

import fraudfold as ff
from fraudfold.engine.refits import rescaled, threshold_for

RECENT = np.arange(1000) / 1000


def point(*, hits, threshold):
    """100 alerts in 1,000 rows, of which `hits` are fraud."""
    label = np.arange(1000) >= 1000 - hits
    return ff.metrics.at_threshold(label, RECENT - 0.9 + threshold + 1e-9, threshold)


@pytest.mark.parametrize(
    ("hits", "threshold", "alerts"),
    [(0, 0.5, 100), (0, 0.99, 100), (100, 0.87, 130), (100, 0.5, 150), (100, 0.99, 67), (40, 0.5, 120)],
)
def test_only_the_alerts_that_are_fraud_may_come_and_go(hits, threshold, alerts):
    moved = threshold_for(point(hits=hits, threshold=threshold), RECENT, None)
    assert (moved <= RECENT).sum() == alerts
    assert (moved == threshold) == (alerts == 130)


def test_a_threshold_stays_where_ties_leave_no_better_one():
    assert threshold_for(point(hits=0, threshold=0.5), np.zeros(1000), None) == 0.5


def test_recent_rows_count_by_their_weight():
    weight = np.where(RECENT >= 0.5, 3.0, 1.0)
    moved = threshold_for(point(hits=0, threshold=0.5), RECENT, weight)
    assert weight[moved <= RECENT].sum() == pytest.approx(200, abs=2)


@given(st.lists(st.floats(0, 1), min_size=1), st.floats(0, 1), st.floats(0, 1))
def test_rescaling_keeps_the_alerts(scores, threshold, to):
    scores = np.array(scores)
    assert np.array_equal(rescaled(scores, threshold, to) >= to, scores >= threshold)


class Shifting(ClassifierMixin, BaseEstimator):
    """Ranks by the signal alone, on a scale that rises with the rows it was trained on."""

    def fit(self, X, y):
        self.classes_, self.offset_ = np.array([0, 1]), len(y) / 4000
        return self

    def decision_function(self, X):
        return X["signal"].to_numpy() + self.offset_


def test_alerts_and_probabilities_survive_a_refit_on_another_scale():
    rows = orders(30_000)
    run = quick(rows, models=Shifting(), features=["signal"], train="all", policy="alerts:20")
    threshold, month = run.results["threshold"], orders(30_000, seed=1)
    scored = run.model.score(month.drop("is_fraud"))
    unmoved = (scored["score"] >= threshold["tuned"]["threshold"]).sum() / 120
    assert unmoved > 80
    assert run.threshold == run.model.threshold
    assert scored["alert"].sum() / 120 == pytest.approx(20, rel=0.35)
    assert threshold["test"]["alerts_per_day"] == pytest.approx(20, rel=0.35)
    assert scored["probability"].sum() == pytest.approx(month["is_fraud"].sum(), rel=0.35)
    assert "is moved for the saved model" in " ".join(str(run).split())


def test_the_saved_model_is_checked_on_rows_that_it_has_not_seen_even_if_all_are_mature():
    run = quick(orders(), models="logistic", as_of="2019-01-01")
    model = run.results["model"]
    unseen = orders().filter(pl.col("created_at") >= datetime.fromisoformat(model["train_end"]))
    assert model["newest"]["rows"] == unseen.height > 300


def test_a_large_tie_below_the_threshold_does_not_blow_up_the_intervals():
    found = quick(models="tree max_depth=2").results["intervals"]["alerts_per_day"]
    assert found["value"] < found["high"] < 20 * found["value"]
