"""Runs that decide by expected loss."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

import deployment
import numpy as np
import polars as pl
import pytest
from payments import codes, orders, quick, simulated
from sklearn.metrics import average_precision_score
from worlds import World

import fraudfold as ff

SAVINGS = {"policy": "savings", "alert_cost": 6}
ACTIONS = {"alert_cost": 6, "decline_cost": "8+10%", "fraud_fee": 15}
LOGISTIC = {"models": "logistic features=columns"}


def on_test(run):
    return run.scores.filter(stage="test")


def text(run):
    return " ".join(str(run).split())


def cheapest(rows):
    p, amount = rows["probability"].to_numpy(), rows["amount"].to_numpy()
    costs = [p * (amount + 15), np.full(len(p), 6), (1 - p) * (8 + 0.1 * amount)]
    return np.array(["allow", "review", "decline"])[np.argmin(costs, axis=0)].tolist()


@pytest.mark.parametrize(
    "how", [{}, {"validation": "repeated"}, {"validation": "shuffled", "test_start": None}]
)
def test_savings_alert_where_the_expected_loss_exceeds_the_cost(how):
    run = quick(orders(), **LOGISTIC, **SAVINGS, fraud_fee=3, **how)
    for rows in (run.scores, run.model.score(orders().drop("is_fraud"))):
        assert rows["expected_loss"].to_list() == pytest.approx(rows["probability"] * (rows["amount"] + 3))
        assert rows["alert"].equals(rows["expected_loss"] > 6)
        assert "action" not in rows.columns
    assert run.threshold == run.model.threshold == 6


def test_the_money_of_a_month_is_that_of_the_test_rows():
    run = quick(orders(), **LOGISTIC, **SAVINGS, by="country")
    rows, stated = on_test(run), run.results["threshold"]["test"]
    lost, caught = (rows.filter(label=1, **which)["amount"].sum() for which in ({}, {"alert": True}))
    spent = 6 * rows["alert"].sum()
    sums = [stated[f"{name}_per_month"] for name in ("lost", "caught", "spent", "saved")]
    assert sums == pytest.approx([each * 30 / 14 for each in (lost, caught, spent, caught - spent)])
    assert sum(each["saved_per_month"] for each in run.results["segments"]["rows"]) == pytest.approx(sums[3])
    stops = pl.DataFrame(run.results["charts"]["thresholds"]).filter(threshold=6)
    assert stops["saved_per_month"].item() == pytest.approx(
        run.results["intervals"]["saved_per_month"]["value"]
    )
    assert f"{sums[0]:,.0f} lost without it" in text(run)


def test_average_precision_stays_the_scores_and_the_daily_queue_goes_by_expected_loss():
    run = quick(orders(), **LOGISTIC, **SAVINGS, top_k=3, folds=1)
    rows, figures = on_test(run), run.results["candidates"][0]["test"]
    assert figures["average_precision"]["mean"] == pytest.approx(
        average_precision_score(rows["label"], rows["score"])
    )
    top = rows.group_by(pl.col("time").dt.date()).agg(pl.col("label").top_k_by("expected_loss", 3).mean())
    assert figures["precision@3"]["mean"] == pytest.approx(top["label"].mean())
    assert run.results["intervals"]["precision@3"]["value"] == pytest.approx(top["label"].mean())
    day = orders().drop("is_fraud").filter(pl.col("created_at") < datetime(2018, 4, 2))
    queue = run.model.score(day, top_k=5)
    assert queue["id"].equals(run.model.score(day).sort("expected_loss", descending=True)["id"].head(5))


def test_three_actions_are_the_cheapest_and_add_up():
    run = quick(orders(), **LOGISTIC, **ACTIONS, out="run")
    for rows in (run.scores, ff.load("run").score(orders().drop("is_fraud"))):
        assert rows["action"].to_list() == cheapest(rows)
        assert rows["alert"].equals(rows["action"] != "allow")
    rows, totals = on_test(run), {each["action"]: each for each in run.results["actions"]}
    for action, each in totals.items():
        own = rows.filter(action=action)
        assert (each["payments"], each["frauds"]) == (own.height, own["label"].sum())
        assert each["amount"] == pytest.approx(own["amount"].sum())
        assert own.height
    assert totals["decline"]["cost"] == pytest.approx(
        (8 + 0.1 * rows.filter(action="decline", label=0)["amount"]).sum()
    )
    assert sum(each["cost"] for each in totals.values()) == pytest.approx(
        run.results["threshold"]["test"]["cost"]
    )
    assert ff.backtest(**ff.read_config("run/run.toml"), source=orders()).scores.equals(run.scores)


def test_under_a_budget_reviews_go_where_they_gain_most_and_declines_are_free_of_it():
    run = quick(orders(30_000), **LOGISTIC, **ACTIONS, policy="alerts:35/week")
    rows = run.scores.filter(stage="validation")
    p, amount = rows["probability"], rows["amount"]
    gain = pl.select(pl.min_horizontal(p * (amount + 15), (1 - p) * (8 + 0.1 * amount))).to_series()
    reviewed = rows["action"] == "review"
    assert reviewed.sum() == 70 < rows["alert"].sum()
    assert gain.filter(reviewed).min() > gain.filter(~reviewed).max() > 6
    assert "policy_missed" not in codes(run)
    assert "at most 35 reviews a week" in text(run)


@pytest.mark.parametrize(
    ("options", "ranking"),
    [
        ({}, "score"),
        ({"policy": "alerts:3"}, "score"),
        ({"policy": "savings"}, "expected_loss"),
        ({"select": "value_recall"}, "expected_loss"),
        ({"select": "savings", "policy": "alerts:3"}, "expected_loss"),
        ({"policy": "savings", "rank_by": "score"}, "score"),
        ({"select": "alerts:3", "rank_by": "Expected loss"}, "expected_loss"),
    ],
)
def test_money_in_the_policy_or_the_selection_ranks_by_expected_loss(options, ranking):
    run = ff.evaluate(orders(), score=["signal", "live"], alert_cost=6, **options)
    assert run.results["threshold"]["rank_by"] == ranking
    assert on_test(run)["alert"].equals(on_test(run)[ranking] >= run.threshold)
    assert ("Ranked by expected loss" in text(run)) == (ranking == "score")


def test_a_run_by_score_says_what_as_many_alerts_by_expected_loss_would_catch():
    run = ff.evaluate(orders(), score="signal")
    rows = on_test(run)
    top = rows.top_k(rows["alert"].sum(), by=pl.col("probability") * pl.col("amount"))
    share = top.filter(label=1)["amount"].sum() / rows.filter(label=1)["amount"].sum()
    assert run.results["threshold"]["by_expected_loss"]["value_recall"] == pytest.approx(share)
    assert f"would have caught {share:.0%} of the fraud value" in text(run)


def test_as_many_alerts_are_as_many_where_expected_losses_tie():
    rows = orders().with_columns(pl.col("signal").round(), amount=pl.col("order_id") % 2 * 10 + 10.0)
    threshold = ff.evaluate(rows, score="signal").results["threshold"]
    assert threshold["by_expected_loss"]["alerts"] == threshold["test"]["alerts"]


def test_arms_whose_scores_tie_raise_the_backtests_alerts():
    options = {"models": "tree max_depth=8", "policy": "recall:0.8", "arms": "2d,7d,28d", "no_cache": True}
    run = ff.study("train", orders(), **options)
    alerts = [arm["threshold"]["alerts"] for arm in run.results["study"]["arms"]]
    assert alerts == [run.results["threshold"]["test"]["alerts"]] * 3


@pytest.mark.parametrize(("cost", "metric"), [(None, "value_recall"), (6, "savings")])
def test_a_decision_in_money_gets_its_verdict_in_money(cost, metric):
    run = ff.evaluate(
        orders(30_000), score="signal", policy="alerts:10", rank_by="expected_loss", alert_cost=cost
    )
    against = next(each for each in run.results["comparisons"] if each["name"] == "largest amount first")
    assert (against["metric"], against["verdict"]) == (metric, "better")


def test_a_doubtful_saving_and_a_change_in_the_fraud_value_are_warnings():
    run = ff.evaluate(orders(), score="signal", alert_cost=24)
    saved = run.results["intervals"]["saved_per_month"]
    assert saved["low"] < 0 < saved["value"]
    assert codes(run) & {"loses_money", "fraud_value_drift"} == {"loses_money"}
    larger = pl.col("amount") * pl.when(pl.col("order_id") < 3000).then(5).otherwise(1)
    assert "fraud_value_drift" in codes(ff.evaluate(orders().with_columns(larger), score="signal"))


def test_selecting_by_money_saved_alerts_where_that_pays():
    assert ff.evaluate(orders(), score="signal", select="saved_per_month", alert_cost=3).threshold == 3


def test_a_reversed_score_has_the_expected_losses_of_its_mirror():
    rows = orders().with_columns(trust=-pl.col("signal"))
    run, mirror = (
        ff.evaluate(rows, **each, **SAVINGS)
        for each in ({"score": "trust", "reverse": "trust"}, {"score": "signal"})
    )
    assert run.scores.drop("score").equals(mirror.scores.drop("score"))
    assert run.threshold == 6
    assert "≤" not in str(run)


def test_a_studys_own_arm_has_the_backtests_figures_and_the_report_names_it():
    options = {"models": "tree max_depth=4", "folds": 2, "arms": "1d,7d", "delay": "7d", "no_cache": True}
    run = ff.study("delay", simulated(), **options, **ACTIONS)
    study = run.results["study"]
    faster, own = study["arms"]
    assert (own["name"], study["shown"]) == ("7d", "7d")
    assert own["threshold"]["saved_per_month"] == run.results["threshold"]["test"]["saved_per_month"]
    assert own["high"] == run.results["intervals"]["average_precision"]["high"]
    assert faster["threshold"]["value_caught"] != own["threshold"]["value_caught"]
    assert "The rest of this report is for the arm “7d”" in run.report()


def test_a_rerun_of_format_1_keeps_ranking_by_score():
    Path("run.toml").write_text('format = 1\npolicy = "savings"\nalert_cost = 6.0\nscore = "signal"\n')
    run = ff.evaluate(orders(), **ff.read_config("run.toml"))
    assert run.scores["alert"].equals(run.scores["score"] >= run.threshold)


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        ("no amounts", {"rank_by": "expected_loss"}, "need amounts.*leave out rank_by="),
        ("no amounts", {"fraud_fee": 5}, "need amounts.*leave out fraud_fee="),
        ("no amounts", {"decline_cost": 5, "alert_cost": 1}, "need amounts.*decline_cost="),
        ("all", {"decline_cost": 5}, "alert_cost=5"),
        ("all", {"decline_cost": -5, "alert_cost": 1}, "0 or more"),
        ("all", {"fraud_fee": -1}, "fraud_fee=-1 must be 0 or more"),
        ("all", {"alert_cost": "dear"}, "must be 0 or more"),
        ("all", {"rank_by": "loss"}, "expected_loss"),
        ("all", {"policy": "alerts:400/year"}, "/day, /week or /month"),
        ("all", ACTIONS | {"policy": "f1"}, "no say to f1"),
        ("all", ACTIONS | {"rank_by": "score"}, "rank_by=.expected_loss"),
    ],
)
def test_costs_that_cannot_be_used_are_refused_before_any_fit(rows, options, words, monkeypatch):
    monkeypatch.delattr("fraudfold.backtesting.scheduler.run_fit_task")
    with pytest.raises(ff.InputError, match=words):
        quick(orders() if rows == "all" else orders().drop("amount"), **options)


def test_a_model_that_weighs_amounts_needs_them_in_one_currency_even_if_no_feature_does():
    rows = orders().with_columns(currency=pl.lit("EUR"))
    run = quick(rows, models="logistic", features=["signal"], **SAVINGS)
    assert "EUR a month" in run.report()
    new = rows.drop("is_fraud")
    for changed, words in (
        (new.drop("amount"), "no column amount"),
        (new.with_columns(pl.col("amount") * 100), "amount"),
        (new.with_columns(currency=pl.Series(["EUR", "JPY"] * 3000)), "several currencies"),
    ):
        with pytest.raises(ff.InputError, match=words):
            run.model.score(changed)


def test_where_no_review_pays_none_is_made_and_the_report_says_so():
    run = ff.evaluate(orders(), score="signal", policy="savings", alert_cost=1e6)
    assert not run.scores["alert"].any()
    assert "no_alerts_pay" in codes(run)
    assert "No alert would have paid for itself" in run.report()


def test_the_headline_gives_money_and_no_ratio_and_a_loss_is_called_one():
    run = ff.evaluate(orders().rename({"amount": "Amount (GBP)"}), score="signal", alert_cost=500)
    first_screen = run.report().partition('<section id="answer">')[2].partition("</section>")[0]
    saved = run.results["threshold"]["test"]["saved_per_month"]
    assert f"lost a further {-saved:,.0f} GBP a month" in first_screen
    assert "savings" not in first_screen.lower()
    assert "loses_money" in codes(run)


@pytest.mark.parametrize("decision", deployment.DECISIONS)
def test_decisions_on_a_score_that_knows_the_truth_save_nearly_all_that_can_be_saved(decision, monkeypatch):
    monkeypatch.setattr(deployment, "FRAUDS", 1500)
    assert deployment.share_of_best(replace(World(), frauds=10), 0, decision, ideal=True) > 0.95


@pytest.mark.slow
def test_real_payments_with_late_reports_save_money_and_keep_to_a_budget(shared):
    tx = ff.read(shared / "data/reported/transactions.csv", labels=shared / "data/reported/labels.csv")

    def test_stage(**options):
        return ff.backtest(tx, **options).results["threshold"]["test"]

    assert test_stage(policy="savings", alert_cost=2)["savings"] > 0.45
    assert test_stage(policy="savings", alert_cost=5)["savings"] > 0.25
    budgeted = test_stage(policy="alerts:400/month", rank_by="expected_loss")
    assert budgeted["value_recall"] > 0.7
    assert 30 * budgeted["alerts_per_day"] == pytest.approx(400, rel=0.2)
