from datetime import datetime

import polars as pl
import pytest
from payments import orders, simulated

import fraudfold as ff


def precision(run, stage="test"):
    return run.summary.filter("selected")[f"{stage}_average_precision"][0]


def test_history_is_chosen_where_it_helps_and_beats_the_handbooks_features():
    payments = simulated(cards=500, terminals=1000, seed=5)
    run = ff.backtest(payments, folds=2, no_cache=True)
    assert "features=auto" in run.selected
    assert precision(run) > precision(
        ff.backtest(payments, folds=2, features="handbook", models="boosted", no_cache=True)
    )


@pytest.mark.parametrize(("rows", "rate"), [(3000, 0.2), (3000, 0.02), (60_000, 0.001)])
def test_the_default_search_finds_a_signal_in_few_rows_or_rare_fraud(rows, rate):
    run = ff.backtest(orders(rows, rate), no_cache=True)
    assert run.summary.filter("selected")["test_roc_auc"][0] > 0.75


def test_the_planned_stages_avoid_a_gap_in_the_export():
    gap = pl.col("created_at").is_between(datetime(2018, 7, 5), datetime(2018, 7, 25))
    source = orders().filter(~gap | (pl.col("is_fraud") == 1))
    folds = ff.inspect(source, folds=1, test="14d").results["folds"]
    assert all(fold["rows"] - fold["frauds"] >= 100 for fold in folds)


@pytest.mark.parametrize(
    ("name", "options", "counts"),
    [
        ("banksim", {"time_unit": "d"}, (20_000, 240)),
        ("paysim", {}, (51_392, 1392)),
        ("ecommerce", {}, (30_189, 2867)),
        ("payments", {"labels": "payments_chargebacks.csv", "as_of": "2019-01-21"}, (5430, 223)),
        ("scored_orders", {}, (30_000, 6144)),
    ],
)
def test_every_public_sample_runs_with_at_most_the_flag_that_it_asks_for(
    shared, monkeypatch, name, options, counts
):
    monkeypatch.chdir(shared / "data/samples")
    run = ff.backtest(f"{name}.csv", models="boosted n_estimators=10", no_cache=True, **options)
    assert (run.results["data"]["rows"], run.results["data"]["frauds"]) == counts
    assert precision(run) > 0
