import polars as pl
import pytest
from payments import orders, simulated

import fraudfold as ff


def test_inspect_shows_the_plan_that_a_backtest_then_runs():
    payments = simulated(report_delay="2d")
    seen, run = ff.inspect(payments), ff.backtest(payments, models="tree max_depth=1", no_cache=True)
    for part in ("data", "plan", "folds", "features", "dropped"):
        assert seen.results[part] == run.results[part]
    for words in (
        "By day",
        "By hour",
        "Maturity",
        "TX_FRAUD_SCENARIO (gives the label away)",
        "validation 1",
    ):
        assert words in str(seen)


def test_inspect_still_shows_the_data_when_no_plan_fits():
    seen = ff.inspect(orders(), train="900d")
    assert "6,000 rows" in str(seen)
    assert [finding["code"] for finding in seen.results["findings"]] == ["no_plan"]


def test_built_features_can_be_backtested_as_they_are():
    built = ff.build_features(simulated())
    assert built.columns[:5] == ["TRANSACTION_ID", "TX_DATETIME", "CUSTOMER_ID", "TERMINAL_ID", "TX_FRAUD"]
    options = {"models": "tree max_depth=5", "train": "14d", "no_cache": True}
    again = ff.backtest(built, features=built.columns[5:], **options)
    assert again.scores.equals(ff.backtest(simulated(), **options).scores)


def test_another_time_becomes_an_age_and_a_later_one_stays_out():
    days = pl.duration(days=pl.col("order_id") * 7919 % 400 + 1)
    built = ff.build_features(
        orders().with_columns(signup_at=pl.col("created_at") - days, closed_at=pl.col("created_at") + days)
    )
    assert built["hours_since_signup_at"].equals((orders()["order_id"] * 7919 % 400 + 1) * 24.0)
    assert not [name for name in built.columns if "closed" in name]


def test_a_keyword_that_only_backtest_takes_is_not_offered_as_its_own_correction():
    with pytest.raises(ff.InputError, match="no keyword test") as refusal:
        ff.build_features(orders(), test="7d")
    assert str(refusal.value).count("test") == 1
    with pytest.raises(ff.InputError, match="Did you mean windows"):
        ff.build_features(orders(), window="7d")


def test_the_offered_command_keeps_blocking_off():
    assert "--block off" in ff.inspect(orders(), block=None).results["command"]


def test_the_offered_command_has_a_placeholder_for_each_frame():
    frauds = orders().filter(is_fraud=1).select("order_id")
    frauds[:5].write_csv("first.csv")
    found = ff.inspect(orders().drop("is_fraud"), labels=["first.csv", frauds[5:]])
    assert found.results["command"].startswith("fraudfold backtest FILE ")
    assert "--labels first.csv --labels FILE" in found.results["command"]


def test_inspect_says_what_an_amount_would_add():
    frame = orders(600).rename({"amount": "kwota"})
    assert "adds the money figures" in str(ff.inspect(frame))
    assert "adds the money figures" not in str(ff.inspect(frame, amount="kwota"))
