"""`immature=true`: training runs on to a week before deployment, with the labels that have come by then."""

from datetime import datetime, timedelta

import histories
import numpy as np
import polars as pl
import pytest
import replay
from histories import QUIET, START, made_up
from payments import orders, quick, simulated
from replay import DAY
from sklearn.base import BaseEstimator, ClassifierMixin
from test_promises import another_future, assert_same_before

import fraudfold as ff

PLAN = {"train": "10d", "test": "4d", "folds": 2, "test_start": START + 42 * DAY, "windows": "1d", **QUIET}
MODEL = "boosted n_estimators=20 immature=true"


def history_of(regime):
    return made_up(0, regime, rows=1800, days=64, cards=300, rate=0.3, delay=10 * DAY)


def backtest(history, columns=None, **options):
    return ff.backtest(
        histories.read(history, **(columns or {})), **histories.timing(history), **PLAN, **options
    )


@pytest.mark.parametrize("regime", ["report times", "dates alone, report dates"])
def test_it_trains_on_the_replays_rows_and_labels(regime):
    history, seen = history_of(regime), []

    class Spy(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            seen.append(dict(zip(X["serial"].cast(int), y.tolist(), strict=True)))
            self.classes_ = np.array([0, 1])
            return self

        def predict_proba(self, X):
            return np.full((len(X), 2), 0.5)

    models = (Spy(), {"immature": [True, False]})
    run = backtest(
        history, {"serial": pl.col("id").cast(float)}, models=models, features=["serial"], train_metrics=True
    )
    for fold in run.typed().folds:
        past, received = history.at(fold.start)
        known, mature = (
            {payment.id for _, payment in received},
            replay.training(history, fold.start, 10 * DAY),
        )
        young = (p for p in past if p.fraud is not None and 7 * DAY < fold.start - p.time <= 10 * DAY)
        assert mature in seen
        assert mature | {payment.id: int(payment.id in known) for payment in young} in seen


def test_no_score_or_threshold_depends_on_what_comes_later():
    history, moment = history_of("report times"), PLAN["test_start"] + DAY
    one, other = (
        backtest(each, models=MODEL) for each in (history, another_future(history, moment, 0, "report times"))
    )
    assert_same_before(
        moment, *(run.scores.select("stage", "id", "time", "score", "alert") for run in (one, other))
    )


def test_the_saved_model_is_the_folds_and_shows_its_scale_on_the_week_that_it_did_not_learn():
    rows, deployed = simulated(report_delay="3d"), datetime(2018, 7, 1)
    options = {"models": MODEL, "delay": "14d", "block": "off", "folds": 1}
    fold = quick(rows, **options).scores.filter(stage="test")
    run = quick(rows, as_of=deployed, test_start=None, **options)
    week = pl.col("TX_DATETIME").is_between(deployed - timedelta(days=7), deployed, "left")
    assert run.typed().model.train_end == deployed - timedelta(days=7)
    assert run.typed().model.newest.rows == rows.filter(week).height
    new = rows.filter(pl.col("TRANSACTION_ID").is_in(fold["id"].implode()))
    scored = run.model.score(new, rows.filter(pl.col("TX_DATETIME") <= fold["time"].max()))
    assert scored["score"].to_numpy() == pytest.approx(fold["score"].to_numpy(), abs=1e-7)


def test_the_validator_and_a_study_take_it_too():
    rows, plan = (
        simulated(report_delay="3d"),
        {"delay": "14d", "train": "21d", "test": "20d", "folds": 1, **QUIET},
    )
    run = ff.study("delay", rows, models=MODEL, arms="1d", **plan)
    assert ff.validator(rows, **plan)(MODEL) == run.results["selection"]["validation"]
    assert (
        run.results["study"]["arms"][-1]["test"]["roc_auc"] == run.results["candidates"][0]["test"]["roc_auc"]
    )


@pytest.mark.parametrize(
    ("source", "options"),
    [(orders, {"delay": "14d"}), (lambda: simulated(report_delay="3d"), {"delay": "7d"})],
)
def test_it_is_refused_where_it_could_add_nothing(source, options):
    with pytest.raises(ff.InputError, match="immature=true needs report times, a delay of over a week"):
        quick(source(), models=MODEL, **options)


def test_it_is_true_or_false():
    with pytest.raises(ff.InputError, match="must be true or false"):
        quick(models="tree immature=yes")


def test_the_summary_and_the_page_say_that_it_trained_beyond_the_folds_windows():
    rows = simulated(report_delay="3d")
    for model, said in ((MODEL, True), ("tree max_depth=2", False)):
        run = quick(rows, models=model, delay="14d", folds=1, features="columns")
        for shown in (str(run), run.report()):
            assert ("also trains on the wait for labels" in shown) == said
