"""Blind to the future: nothing that comes after a moment changes what was computed before it."""

from dataclasses import replace

import histories
import numpy as np
import polars as pl
import pytest
from histories import QUIET, REGIMES, START, examples, made_up, reported_late, seeds
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from replay import DAY, HOUR

import fraudfold as ff

TEST_START = START + 24 * DAY
PLAN = {"train": "8d", "test": "3d", "folds": 2, "test_start": TEST_START, "windows": ["1d", "4d"]}
MODELS = [
    "boosted n_estimators=20 keep_genuine=0.5",
    "boosted n_estimators=20",
    "logistic keep_genuine=0.7 fraud_weight=balanced",
    "tree max_depth=5",
]
DECLARED = [
    *(f"{agg}_of = {agg}(amount) by card over 3d" for agg in ("count", "sum", "mean", "std", "min", "max")),
    "shops = distinct(shop) by card over 2d",
    "first_use = new(card) by shop+channel over 5d",
    "risk = fraud_rate() by channel over 2d",
    "mixed = amount / sum_of + risk * card_days_since_fraud",
]


def month(seed, regime, rows=1500):
    return made_up(seed, regime, rows=rows, days=36, cards=rows // 6, rate=0.2)


def another_future(history, moment, seed, regime):
    """Rows from `moment` on are changed, deleted and added, and labels not yet reported are drawn again."""
    random = np.random.default_rng(seed)
    strangers = month(seed + 1, regime, len(history.payments)).payments
    payments = [replace(p, id=p.id + 10_000) for p in strangers if p.time >= moment and random.random() < 0.6]
    for payment in history.payments:
        if payment.time >= moment:
            changed = replace(payment, amount=1e6 * random.random(), channel="new", hint=9.0, shop=0)
            payments += [[], [payment], [changed]][random.integers(3)]
            continue
        report = history.report_time(payment)
        could_be_reported = history.report_times or history.mature_at(payment) > moment
        if payment.fraud is not None and could_be_reported and (report is None or report > moment):
            redrawn = replace(payment, fraud=int(random.random() < 0.4))
            payment = reported_late(history, redrawn, random, moment + 6 * HOUR)
        payments.append(payment)
    return history.with_payments(payments[place] for place in random.permutation(len(payments)))


def backtest(history, columns=None, **options):
    tx = histories.read(history, **(columns or {}))
    return ff.backtest(tx, **histories.timing(history), **(PLAN | options), **QUIET)


def assert_same_before(moment, one, other, *, exact=True):
    before = pl.col("time") < moment
    assert one.filter(before).height
    assert_frame_equal(one.filter(before), other.filter(before), check_exact=exact, rel_tol=0, abs_tol=1e-6)
    assert not one.equals(other)


@pytest.mark.parametrize("regime", REGIMES)
@examples(5)
@given(seed=seeds, quarters=st.integers(20, 130), features=st.sampled_from(["auto", "handbook"]))
def test_no_feature_depends_on_what_comes_later(regime, seed, quarters, features):
    history, moment = month(seed, regime, rows=300), START + quarters * 6 * HOUR
    one, other = (
        ff.build_features(
            histories.read(each), features=features, feature=DECLARED, **histories.timing(each)
        ).drop("fraud")
        for each in (history, another_future(history, moment, seed, regime))
    )
    assert_same_before(moment, one, other)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("regime", ["assumed delay", "report times", "dates alone, report dates"])
@examples(2)
@given(seed=seeds, quarters=st.integers(80, 104), strategy=st.sampled_from(["prequential", "repeated"]))
def test_no_score_depends_on_what_comes_later(model, regime, seed, quarters, strategy):
    history = month(seed, regime)
    moment = START + quarters * 6 * HOUR
    one, other = (
        backtest(each, models=model, validation=strategy).scores.select(
            "stage", "fold", "id", "time", "score"
        )
        for each in (history, another_future(history, moment, seed, regime))
    )
    assert one.filter(pl.col("time") < moment)["score"].n_unique() > 1
    # BLAS rounds the last bit of a product by where its row falls in the batch.
    assert_same_before(moment, one, other, exact=not model.startswith("logistic"))


@pytest.mark.parametrize("regime", REGIMES)
@examples(2)
@given(seed=seeds, policy=st.sampled_from(["f1", "precision:0.5", "alerts:5"]))
def test_screening_selection_and_threshold_are_settled_at_the_test_start(regime, seed, policy):
    history = month(seed, regime)
    # Each of these would be screened otherwise, in one of the two futures, if the future were read.
    columns = {"launched": pl.col("channel").eq_missing("new"), "echo": pl.col("hint").clip(8) - 8}

    def settled(history):
        run = backtest(history, columns, models=[MODELS[0], "tree max_depth=2,4"], policy=policy)
        results = run.results
        choices = {name: results[name] for name in ("dropped", "features", "selected")}
        standings = [candidate["validation"] for candidate in results["candidates"]]
        point = [results["threshold"][part] for part in ("tuned", "validation")]
        first = results["threshold"]["folds"][PLAN["folds"]]
        point.append((first["stage"], first["threshold"]))
        return run.scores, (choices, standings, point)

    (one, chosen), (other, again) = map(settled, (history, another_future(history, TEST_START, seed, regime)))
    assert chosen == again
    assert {"launched", "echo"} <= set(chosen[0]["dropped"])
    assert_same_before(TEST_START, one, other)


@pytest.mark.parametrize("declared", [None, DECLARED], ids=["built in", "declared"])
def test_the_default_search_is_as_blind(declared):
    history = month(0, "report times")
    one, other = (
        backtest(each, feature=declared)
        for each in (history, another_future(history, TEST_START, 0, "report times"))
    )
    assert one.selected == other.selected
    assert one.results["threshold"]["tuned"] == other.results["threshold"]["tuned"]
    assert_same_before(TEST_START, one.scores, other.scores)


def test_a_column_is_screened_on_labels_as_known_at_the_test_start():
    """It marks only frauds reported later, which hindsight would take for a give-away."""
    history = month(0, "report times")
    late = [
        replace(p, reported=TEST_START + DAY) if p.fraud and p.id % 20 and p.time < TEST_START else p
        for p in history.payments
    ]
    tx = histories.read(
        history.with_payments(late), mark=(pl.col("reported") == TEST_START + DAY).fill_null(False)
    )
    for test_start, kept in ((TEST_START, True), (TEST_START + 2 * DAY, False)):
        plan = PLAN | histories.timing(history) | {"test_start": test_start}
        assert ("mark" in ff.inspect(tx, **plan).results["features"]) == kept


@pytest.mark.parametrize("policy", ["savings", "alerts:35/week"])
def test_no_decision_in_money_and_no_rule_depends_on_what_comes_later(policy):
    history, moment = month(0, "report times"), TEST_START + DAY
    options = {"models": MODELS[1], "policy": policy, "alert_cost": 3, "decline_cost": "20+10%"}
    options["rule"] = "card_days_since_fraud < 9 OR card_payments_1d > 1"
    one, other = (
        backtest(each, **options) for each in (history, another_future(history, moment, 0, "report times"))
    )
    assert one.threshold == other.threshold
    assert one.scores["action"].n_unique() > 1
    assert (
        one.results["rules"][0]["validation"]["alerts"]
        == other.results["rules"][0]["validation"]["alerts"]
        > 0
    )
    assert_same_before(moment, one.scores.drop("label"), other.scores.drop("label"))
