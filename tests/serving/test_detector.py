import json
import shutil
import zipfile
from datetime import datetime, timedelta
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import skops.io
from payments import orders, quick, simulated
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import fraudfold as ff
from fraudfold.models.trusted_types import load_trusted

T = datetime(2018, 7, 15)
TIME = pl.col("TX_DATETIME")
BOOSTED = "boosted n_estimators=30 keep_genuine=0.3"


def window(frame, start, days):
    return frame.filter(TIME.is_between(start, start + timedelta(days=days), closed="left"))


def unlabelled(frame):
    return frame.drop("TX_FRAUD", "TX_FRAUD_SCENARIO", "TX_REPORTED", strict=False)


@cache
def saved_at_t():
    return quick(models=BOOSTED, as_of=T, test_start=None).model


PAST, DAY = simulated().filter(TIME < T), unlabelled(window(simulated(), T, 1))


@pytest.mark.parametrize("spec", [BOOSTED, "logistic", "forest n_estimators=5", "xgboost n_estimators=5"])
@pytest.mark.parametrize("reports", [{}, {"report_delay": "2d"}], ids=["assumed", "reported"])
def test_a_model_saved_as_of_t_gives_the_scores_of_the_fold_at_t(spec, reports):
    payments = simulated(**reports)
    fold = quick(payments, models=spec, test_start=T, folds=1).scores.filter(stage="test")
    model = ff.load(quick(payments, models=spec, as_of=T, test_start=None).save("run") / "model")
    # With report times, news keeps arriving during the week, so the history has to run through it.
    history = payments.filter(T + timedelta(days=7 * bool(reports)) > TIME)
    scored = model.score(unlabelled(window(payments, T, 7)), history)
    assert scored["blocked"].any()
    assert scored.filter(~pl.col("blocked"))["id"].equals(fold["id"])
    assert scored.filter(~pl.col("blocked"))["score"].to_numpy() == pytest.approx(
        fold["score"].to_numpy(), abs=1e-7
    )


def test_a_day_scored_in_pieces_equals_the_day_scored_at_once():
    pieces = [
        saved_at_t().score(DAY[start : start + 150], [PAST, DAY[:start]] if start else PAST)
        for start in range(0, DAY.height, 150)
    ]
    assert pl.concat(pieces).equals(saved_at_t().score(DAY, PAST))


def test_files_in_any_format_and_order_score_like_frames():
    whole = saved_at_t().score(DAY, PAST)
    DAY.reverse().write_csv("new.csv")
    PAST.write_parquet("past.parquet")
    scored = saved_at_t().score("new.csv", "past.parquet").reverse()
    assert scored["id"].cast(int).equals(whole["id"])
    assert scored.select("score", "alert", "blocked").equals(whole.select("score", "alert", "blocked"))


def test_labels_may_come_in_a_file_of_frauds():
    frauds = PAST.filter(TX_FRAUD=1).select("TRANSACTION_ID")
    assert saved_at_t().score(DAY, unlabelled(PAST), labels=frauds).equals(saved_at_t().score(DAY, PAST))


def test_a_history_that_includes_the_new_rows_and_later_ones_changes_nothing():
    assert saved_at_t().score(DAY, simulated()).equals(saved_at_t().score(DAY, PAST))


def test_alerts_follow_the_threshold_and_probabilities_follow_the_scores():
    scored = saved_at_t().score(DAY, PAST).unique("score").sort("score")
    assert scored["alert"].equals(scored["score"] >= saved_at_t().threshold)
    assert (np.diff(scored["probability"]) > 0).all()
    assert saved_at_t().score(DAY, PAST, threshold=0)["alert"].all()


@pytest.mark.parametrize(
    ("rows", "history", "message"),
    [
        (DAY, None, r"needs 75 days of history, from 2018-05-01.*history="),
        (DAY, window(PAST, T - timedelta(days=10), 10), r"needs 75 days.*has 9 days"),
        (DAY, PAST.filter(T - timedelta(days=9) > TIME), r"9 days before the new rows"),
        (DAY.drop("TERMINAL_ID"), PAST, "no column TERMINAL_ID"),
        (DAY, PAST.drop("TX_AMOUNT"), "no column TX_AMOUNT"),
        (DAY, unlabelled(PAST), "needs past labels"),
    ],
)
def test_what_is_missing_is_named(rows, history, message):
    with pytest.raises(ff.InputError, match=message):
        saved_at_t().score(rows, history)


@pytest.mark.parametrize("spec", [BOOSTED, "logistic"])
def test_the_queue_has_each_days_top_unblocked_cards_with_reasons(spec):
    model, new = quick(models=spec, as_of=T, test_start=None).model, unlabelled(window(simulated(), T, 3))
    queue, scored = model.score(new, PAST, top_k=5), model.score(new, PAST)
    best = (
        scored.filter(~pl.col("blocked"))
        .group_by("card", day=pl.col("time").dt.date())
        .agg(pl.col("score").max())
    )
    assert queue["rank"].to_list() == [1, 2, 3, 4, 5] * 3
    for (day,), rows in queue.group_by("day"):
        assert (
            rows["score"].to_list() == best.filter(day=day)["score"].sort(descending=True).head(5).to_list()
        )
        assert rows["card"].is_unique().all()
    assert all(1 <= len(reasons.split("; ")) <= 3 and reasons for reasons in queue["reasons"])
    assert queue["reasons"].str.contains("this card").any()
    assert not queue["reasons"].str.contains("CUSTOMER_ID|TERMINAL_ID_").any()


def test_the_main_reason_for_a_huge_payment_is_its_amount():
    huge = DAY.head(1).with_columns(TX_AMOUNT=pl.lit(5000.0), CUSTOMER_ID=pl.lit(10**6))
    model = quick(models=BOOSTED, features="columns", as_of=T, test_start=None).model
    assert model.score(huge, PAST, top_k=1)["reasons"][0].startswith("TX_AMOUNT is 5000")


def test_a_model_without_history_features_needs_no_history():
    assert quick(orders()).model.score(orders().drop("is_fraud").tail(1)).height == 1


@pytest.mark.parametrize("spec", [BOOSTED, "tree max_depth=3"])
def test_a_saved_model_holds_no_pickle_and_refuses_any_damage(spec):
    folder = quick(models=spec).model.save("model")
    for file in folder.iterdir():
        content = file.read_bytes()
        members = (
            [zipfile.ZipFile(file).read(n) for n in zipfile.ZipFile(file).namelist()]
            if zipfile.is_zipfile(file)
            else [content]
        )
        assert not any(member.startswith(b"\x80") for member in members)
        for damaged in (content[: len(content) // 2], content.replace(b"0", b"1", 1), b"", None):
            file.unlink() if damaged is None else file.write_bytes(damaged)
            with pytest.raises(ff.InputError, match=r"damaged|not a saved model"):
                ff.load(folder)
        file.write_bytes(content)
    assert ff.load(folder).name == spec


def test_a_newer_format_asks_for_an_upgrade():
    manifest = saved_at_t().save("model") / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 3}))
    with pytest.raises(ff.InputError, match=r"format 3.*Upgrade"):
        ff.load("model")


def test_untrusted_types_and_trees_with_bad_links_are_refused():
    for stranger in (shutil.which, partial(shutil.which), partial(np.add, shutil.which)):
        with pytest.raises(ValueError, match=r"shutil\.which"):
            load_trusted(skops.io.dumps(FunctionTransformer(stranger)))
    tree = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    tree.tree_.children_left[0] = 99
    with pytest.raises(ValueError, match="linked wrongly"):
        load_trusted(skops.io.dumps(tree))


@pytest.mark.parametrize("name", ["boosted", "tree"])
def test_models_of_format_1_still_give_their_scores(name):
    folder = Path(__file__).parents[1] / "fixtures" / "format-1"
    expected = pl.read_csv(folder / f"{name}-scores.csv")
    scored = ff.load(folder / name).score(folder / "new.csv", folder / "history.parquet")
    for column in ("score", "probability"):
        assert scored[column].to_numpy() == pytest.approx(expected[column].to_numpy(), abs=1e-9)
    assert scored.select("alert", "blocked").equals(expected.select("alert", "blocked"))


@pytest.mark.filterwarnings("error")
def test_a_doubt_about_the_report_time_is_not_raised_again_at_each_scoring():
    rows = simulated().with_columns(TX_REPORTED=pl.when(pl.col("TX_FRAUD") == 1).then(TIME))
    run = quick(rows, delay="7d")
    assert "instant_reports" in [finding.code for finding in run.findings]
    assert run.model.score(unlabelled(rows[-5:]), history=rows[:-5]).height == 5


def test_a_history_whose_report_times_became_the_payments_is_warned_of():
    def reported(days):
        when = pl.when(pl.col("TX_FRAUD") == 1).then(TIME + pl.duration(days=days))
        return simulated().with_columns(TX_REPORTED=when)

    model, rows = ff.load(quick(reported(3)).model.save("model")), reported(0)
    with pytest.warns(UserWarning, match="reported on the day it happened"):
        model.score(unlabelled(rows[-5:]), history=rows[:-5])
