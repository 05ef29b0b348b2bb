from datetime import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from payments import orders, quick
from sklearn.base import BaseEstimator, ClassifierMixin

from fraudfold.evaluation.threshold_transfer import Target, rescaled, threshold_for

RECENT = np.arange(1000) / 1000


def point(*, hits, threshold):
    """100 alerts in 1,000 rows, of which `hits` are fraud."""
    return Target(threshold, 0.1, hits / 100)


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
    assert "is moved to suit the saved model" in " ".join(str(run).split())


def test_the_saved_model_is_checked_on_rows_that_it_has_not_seen_even_if_all_are_mature():
    run = quick(orders(), models="logistic", as_of="2019-01-01")
    model = run.results["model"]
    unseen = orders().filter(pl.col("created_at") >= datetime.fromisoformat(model["train_end"]))
    assert model["newest"]["rows"] == unseen.height > 300


def test_a_large_tie_below_the_threshold_does_not_blow_up_the_intervals():
    found = quick(models="tree max_depth=2").results["intervals"]["alerts_per_day"]
    assert found["value"] < found["high"] < 20 * found["value"]


@pytest.mark.parametrize("times", [0, 4])
def test_a_wave_or_lull_of_fraud_in_the_last_week_is_not_taken_for_a_change_of_scale(times):
    rows = orders(30_000, rate=0.02).with_columns(pl.col("signal") + 2.5 * pl.col("is_fraud"))
    wave = (pl.col("created_at") >= datetime(2018, 7, 23)) & (pl.col("is_fraud") == 1)
    changed = pl.concat([rows.filter(~wave), *[rows.filter(wave)] * times]).drop("order_id")
    run = quick(changed, models="logistic", features=["signal"])
    alerts = run.model.score(rows.drop("is_fraud"))["alert"]
    hits = (alerts & (rows["is_fraud"] == 1)).sum()
    assert min(hits / alerts.sum(), hits / rows["is_fraud"].sum()) > 0.7
    assert "model_alert_rate" in {finding.code for finding in run.findings}


def test_labels_missing_at_random_do_not_move_the_threshold():
    rows = orders(30_000).with_columns(pl.when(pl.col("order_id") % 2 == 0).then("is_fraud"))
    run = quick(rows, models="logistic", policy="alerts:20")
    assert run.model.score(rows.drop("is_fraud"))["alert"].sum() / 120 == pytest.approx(20, rel=0.15)


class Fussy(Shifting):
    def decision_function(self, X):
        return np.where(X["signal"].to_numpy() > 100, np.nan, X["signal"].to_numpy())


def test_a_row_after_the_test_stage_cannot_fail_a_candidate():
    rows = orders().with_columns(pl.col("signal") + 1000 * (pl.col("order_id") == 5990))
    run = quick(rows, models=Fussy(), features=["signal"])
    assert run.results["candidates"][0]["error"] is None
    assert run.model is None
    assert "model_not_saved" in {finding.code for finding in run.findings}
