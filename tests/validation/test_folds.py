from dataclasses import replace
from typing import ClassVar

import histories
import numpy as np
import polars as pl
import pytest
import replay
from histories import QUIET, REGIMES, START, examples, made_up, seeds
from hypothesis import given
from hypothesis import strategies as st
from replay import DAY, HOUR
from sklearn.base import BaseEstimator, ClassifierMixin

import fraudfold as ff


class Witness(ClassifierMixin, BaseEstimator):
    """Scores by the hint, and notes what each model had learnt from when it scored which rows."""

    notes: ClassVar[list] = []

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        self.learnt_ = dict(zip(X["serial"].to_list(), y.tolist(), strict=True))
        return self

    def decision_function(self, X):
        self.notes.append((self.learnt_, X["serial"].to_list()))
        return X["hint"].to_numpy()


def witnessed(history, **plan):
    Witness.notes.clear()
    tx = histories.read(history, serial="id")
    run = ff.backtest(
        tx, models=Witness(), features=["serial", "hint"], **histories.timing(history), **plan, **QUIET
    )
    unknown = {payment.id for payment in history.payments if payment.fraud is None}
    Witness.notes[:] = [(learnt, [i for i in ids if i not in unknown]) for learnt, ids in Witness.notes]
    return run


@pytest.mark.parametrize("regime", REGIMES)
@examples(8)
@given(
    seed=seeds,
    strategy=st.sampled_from(["prequential", "holdout", "repeated"]),
    delay=st.integers(1, 3),
    train=st.sampled_from([3 * DAY, 5 * DAY, None]),
    block=st.sampled_from([DAY, 3 * DAY, None]),
    off_midnight=st.booleans(),
)
def test_folds_and_daily_metrics_equal_the_replay(regime, seed, strategy, delay, train, block, off_midnight):
    history = made_up(seed, regime, rows=400, days=29, cards=30, delay=delay * DAY)
    shift = 6 * HOUR * (off_midnight and not history.dates_only)
    test_start, test, folds = START + 18 * DAY + shift, 3 * DAY - shift, 1 if strategy == "holdout" else 2
    plan = {"train": train or "all", "test": test, "block": block or "off", "folds": folds}
    run = witnessed(history, validation=strategy, test_start=test_start, top_k=3, **plan)

    windows = folds if strategy == "prequential" else 1
    stages = {
        "validation": (test_start - history.delay - windows * test, test_start),
        "test": (test_start, history.as_of),
    }
    for stage, (first, labels_at) in stages.items():
        described = [fold for fold in run.results["folds"] if fold["stage"] == stage]
        assert len(described) == folds
        for index, fold in enumerate(described):
            deployed = first + index % windows * test
            learnt = replay.training(history, deployed, train)
            if strategy == "repeated":
                learnt = replay.sampled(learnt, 0.7, index)
            rows, blocked = replay.assessed(history, deployed, test, block=block, labels_at=labels_at)

            scored = run.scores.filter(stage=stage, fold=index)
            assert scored.select("id", "label").rows() == [(row.id, row.fraud) for row in rows]
            counts = [fold[name] for name in ("start", "train_rows", "train_frauds", "blocked")]
            assert counts == [deployed.isoformat(), len(learnt), sum(learnt.values()), blocked]
            if any(learnt.values()):
                assert (learnt, [row.id for row in rows]) in Witness.notes

            score = dict(scored.select("id", "score").rows())
            by_card, by_row = (
                replay.daily(
                    rows, lambda row, score=score: score[row.id], 3, owner, (deployed, deployed + test)
                )
                for owner in (lambda row: row.card or row.id, lambda row: row.id)
            )
            figures = run.results["candidates"][0][stage]
            found = [
                figures[f"{m}@3"]["folds"][index] for m in ("card_precision", "card_recall", "precision")
            ]
            assert found == pytest.approx([*by_card, by_row[0]])


@pytest.mark.parametrize("regime", REGIMES)
def test_the_final_model_learns_from_the_newest_mature_window(regime):
    history = made_up(0, regime, rows=400, days=29, cards=30)
    witnessed(history, train="5d", test="3d")
    assert replay.training(history, history.as_of, 5 * DAY) in [learnt for learnt, _ in Witness.notes]


def with_fraud(history, serial, *, day, reported):
    """One more fraud, on a card and at a shop of its own."""
    times = {"time": START + day * DAY, "reported": START + reported * DAY}
    fraud = replace(history.payments[0], id=serial, card=f"own{serial}", shop=serial, fraud=1, **times)
    return history.with_payments([*history.payments, fraud])


@pytest.fixture
def monthly():
    return made_up(0, "report times", rows=600, days=170, cards=100, delay=30 * DAY)


def learnt_on_day_100(history):
    run = witnessed(history, test_start=START + 100 * DAY, train="25d", test="10d", folds=1)
    assessed = run.scores.filter(stage="test")["id"].to_list()
    return next(learnt for learnt, ids in Witness.notes if ids == assessed)


def test_a_fraud_reported_after_deployment_trains_as_genuine(monthly):
    history = with_fraud(with_fraud(monthly, 1000, day=50, reported=110), 1001, day=50, reported=100)
    learnt = learnt_on_day_100(history)
    assert (learnt[1000], learnt[1001]) == (0, 1)


def test_a_late_report_is_fraud_in_the_test_stage_but_not_yet_in_validation(monthly):
    history = with_fraud(with_fraud(monthly, 1000, day=65, reported=110), 1001, day=105, reported=160)
    run = witnessed(history, test_start=START + 100 * DAY, train="25d", test="10d", folds=1)
    labels = run.scores.filter(pl.col("id") >= 1000).select("stage", "label")
    assert labels.rows() == [("validation", 0), ("test", 1)]


def test_a_young_fraud_is_not_trained_on_but_feeds_history_from_its_report(monthly):
    history = with_fraud(monthly, 1000, day=90, reported=95)
    assert 1000 not in learnt_on_day_100(history)

    later = [
        replace(history.payments[-1], id=2000 + day, time=START + day * DAY, fraud=0, reported=None)
        for day in (94, 95)
    ]
    tx = histories.read(history.with_payments([*history.payments, *later]))
    built = ff.build_features(tx, **histories.timing(history)).filter(pl.col("id") >= 1000)
    never, before, after = built["card_days_since_fraud"]
    assert (before, after) == (never, 5)


def test_a_blank_label_is_counted_and_never_assessed():
    history = made_up(0, "assumed delay", rows=400, days=29, cards=30)
    start = START + 20 * DAY
    three = [
        replace(history.payments[0], id=1000 + place, time=start, card=None, fraud=label)
        for place, label in enumerate([1, None, 0])
    ]
    others = [p for p in history.payments if p.fraud is not None and not start <= p.time < start + 3 * DAY]
    run = witnessed(history.with_payments(others + three), test_start=start, test="3d", folds=1)
    assert run.results["data"]["unknown"] == 1
    assert run.scores.filter(stage="test").select("id", "label").rows() == [(1000, 1), (1002, 0)]


def test_a_quiet_week_is_left_out_of_the_mean_and_noted():
    history = made_up(0, "assumed delay", rows=900, days=60, cards=60)
    quiet = START + 42 * DAY
    labels = [(p, int(p.fraud == 1 and not quiet <= p.time < quiet + 7 * DAY)) for p in history.payments]
    history = history.with_payments(replace(p, fraud=label, hint=float(label)) for p, label in labels)
    run = witnessed(history, test_start=quiet - 7 * DAY, test="7d", folds=2)
    figure = run.results["candidates"][0]["test"]["average_precision"]
    assert (figure["mean"], figure["folds"]) == (1.0, [1.0, None])
    assert "undefined_metric" in [finding.code for finding in run.findings]
