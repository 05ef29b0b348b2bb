import polars as pl
import pytest
from payments import codes, orders, quick
from sklearn import metrics

import fraudfold as ff


def test_champion_and_challenger_are_chosen_early_and_checked_late():
    run = ff.evaluate(
        orders(), score=["live", "signal"], policy="savings", rank_by="score", alert_cost=5, by="country"
    )
    assert [each["name"] for each in run.results["candidates"]] == ["live", "signal"]
    assert run.selected == "signal"
    assert {each["name"]: each["verdict"] for each in run.results["comparisons"]}["live"] == "better"
    validation, test = (run.scores.filter(stage=stage) for stage in ("validation", "test"))
    assert (test["time"].min() - validation["time"].max()).days >= 7
    assert (orders()["created_at"].max() - test["time"].max()).days >= 7
    assert validation.height + test.height > 0.8 * orders().height
    terms = {"amount": validation["amount"], "alert_cost": 5}
    assert (
        run.threshold
        == ff.metrics.best_threshold(
            validation["label"], validation["score"], policy="savings", **terms
        ).threshold
    )
    assert test["score"].equals(orders()["signal"].gather(test["id"]))


def test_the_scale_of_a_score_changes_only_the_threshold():
    plain, scaled = (
        ff.evaluate(orders().with_columns(s=pl.col("live") * k - 7), score="s") for k in (1, 1000)
    )
    assert plain.results["intervals"] == scaled.results["intervals"]
    assert scaled.threshold + 7 == 1000 * (plain.threshold + 7)


def test_labels_and_scores_alone_are_enough():
    run = ff.evaluate(orders().select("is_fraud", "signal"), score="signal")
    assert run.scores.height == orders().height
    assert "random_halves" in codes(run)
    whole = run.results["candidates"][0]["all_rows"]
    assert whole["roc_auc"] == pytest.approx(metrics.roc_auc_score(orders()["is_fraud"], orders()["signal"]))
    assert {path.name for path in run.save("run").iterdir()} == {
        "report.html",
        "results.json",
        "run.toml",
        "scores.parquet",
    }


def test_a_backtests_own_plan_gives_its_baselines_figures():
    backtest = quick(orders(), baseline="live").results
    evaluation = ff.evaluate(orders(), score="live", test="7d", folds=2, test_start="2018-07-01").results
    assert evaluation["candidates"][0]["test"] == backtest["baselines"][-1]["test"]
    assert set(evaluation) >= set(backtest) - {"importance", "shuffled", "model"}


def test_a_score_that_runs_backwards_is_pointed_out():
    assert "reversed_score" in codes(ff.evaluate(orders().with_columns(-pl.col("live")), score="live"))


@pytest.mark.parametrize("bad", [float("nan"), float("inf"), None])
@pytest.mark.parametrize("read_first", [False, True])
def test_a_score_that_is_no_number_is_an_error(bad, read_first):
    source = orders().with_columns(orders()["live"].clone().scatter(17, bad))
    with pytest.raises(ff.InputError, match="live"):
        ff.evaluate(ff.read(source) if read_first else source, score="live")


def test_windows_that_do_not_fit_are_refused_with_the_arithmetic():
    with pytest.raises(ff.InputError, match="4 × 30d do not fit"):
        ff.evaluate(orders(), score="live", folds=4, test="30d")
