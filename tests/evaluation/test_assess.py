from functools import cache

import numpy as np
import polars as pl
import pytest
from payments import codes, orders, quick, simulated, untimed
from sklearn import metrics

import fraudfold as ff


@cache
def depths(**options):
    return quick(orders(), models="tree max_depth=1,3,12", baseline="live", folds=3, **options)


def chosen(run):
    return next(each for each in run.results["candidates"] if each["name"] == run.selected)


def test_the_metrics_are_scikit_learns_on_the_saved_scores():
    run = depths()
    for (stage,), rows in run.scores.group_by("stage"):
        folds = [fold for _, fold in rows.group_by("fold", maintain_order=True)]
        for name, oracle in (
            ("average_precision", metrics.average_precision_score),
            ("roc_auc", metrics.roc_auc_score),
        ):
            values = [oracle(fold["label"], fold["score"]) for fold in folds]
            expected = {"mean": np.mean(values), "std": np.std(values), "folds": values}
            assert all(
                chosen(run)[stage][name][key] == pytest.approx(value) for key, value in expected.items()
            )
    test = run.scores.filter(stage="test")
    cuts = [fold["threshold"] for fold in run.results["threshold"]["folds"] if fold["stage"] == "test"]
    assert test["alert"].equals(test["score"] >= pl.Series(cuts).gather(test["fold"]))
    realised = run.results["threshold"]["test"]
    assert realised["precision"] == pytest.approx(metrics.precision_score(test["label"], test["alert"]))
    assert realised["alerts_per_day"] == pytest.approx(test["alert"].sum() / 21)
    assert run.results["calibration"]["brier"] == pytest.approx(
        metrics.brier_score_loss(test["label"], test["probability"])
    )


def test_validation_selects_and_hindsight_says_what_that_cost():
    run = depths()
    summary = run.summary
    assert run.selected == summary["candidate"][summary["validation_average_precision"].arg_max()]
    tested = summary["test_average_precision"]
    assert run.results["selection"]["cost"] == pytest.approx(
        tested.max() - tested.filter(summary["selected"])[0]
    )


@pytest.mark.parametrize(
    "policy", ["f1", "fbeta:2", "precision:0.5", "recall:0.8", "fpr:0.05", "alerts:3", "savings"]
)
def test_the_threshold_is_tuned_on_validation_and_its_promise_leaves_each_window_out(policy):
    plan = {"delay": "7d", "test": "7d", "folds": 3}
    run = ff.evaluate(orders(), score="signal", policy=policy, rank_by="score", alert_cost=4, **plan)
    rows = run.scores.filter(stage="validation")

    def tuned(rows):
        params = {"amount": rows["amount"], "days": 7 * rows["fold"].n_unique(), "alert_cost": 4}
        return ff.metrics.best_threshold(rows["label"], rows["score"], policy=policy, **params).threshold

    assert run.threshold == tuned(rows)
    alerts = pl.concat(
        [rows.filter(fold=i)["score"] >= tuned(rows.filter(pl.col("fold") != i)) for i in range(3)]
    )
    assert run.results["threshold"]["validation"]["recall"] == pytest.approx(
        metrics.recall_score(rows["label"], alerts)
    )
    tested = [fold["threshold"] for fold in run.results["threshold"]["folds"] if fold["stage"] == "test"]
    assert tested == [run.threshold] * 3


@pytest.mark.parametrize(
    ("select", "best"),
    [
        ("roc_auc", max),
        ("precision@5", max),
        ("mcc", max),
        ("fpr:0.02", max),
        ("fbeta:2", max),
        ("cost", min),
        ("brier", min),
    ],
)
def test_any_metric_or_policy_selects(select, best):
    run = depths(select=select, alert_cost=4)
    assert (
        run.selected
        == best(run.results["candidates"], key=lambda each: each["selection"]["validation"])["name"]
    )
    assert run.results["threshold"]["policy"] == (
        select if ":" in select else "savings" if select == "cost" else "f1"
    )


def test_baselines_are_judged_on_the_same_rows_and_the_live_score_is_no_feature():
    run = depths()
    test = run.scores.filter(stage="test").join(orders(), left_on="id", right_on="order_id")
    folds = [fold for _, fold in test.sort("fold").group_by("fold", maintain_order=True)]
    found = {each["name"]: each["test"]["average_precision"]["folds"] for each in run.results["baselines"]}
    for name, column in (("live", "live"), ("largest amount first", "amount")):
        assert found[name] == pytest.approx(
            [metrics.average_precision_score(f["label"], f[column]) for f in folds]
        )
    assert found["random"] == pytest.approx([fold["label"].mean() for fold in folds])
    assert "live" not in run.results["features"]


def test_verdicts_tell_a_real_gap_from_none():
    run = quick(orders(), models="logistic C=1,1.1", folds=3)
    verdicts = {each["name"]: each["verdict"] for each in run.results["comparisons"]}
    assert verdicts.pop("random") == verdicts.pop("largest amount first") == "better"
    assert list(verdicts.values()) == ["too close to call"]
    interval = run.results["intervals"]["average_precision"]
    assert interval["low"] < interval["value"] < interval["high"]
    assert interval["value"] == pytest.approx(chosen(run)["test"]["average_precision"]["mean"])


@pytest.mark.parametrize("remedy", ["fraud_weight=100", "keep_genuine=0.2", "resample=smote"])
def test_probabilities_expect_about_as_many_frauds_as_there_are_whatever_the_remedy(remedy):
    test = quick(
        orders(30_000),
        models=f"forest n_estimators=15 max_depth=5 {remedy}",
        test="14d",
        test_start="2018-06-20",
    ).scores.filter(stage="test")
    assert test["probability"].sum() == pytest.approx(test["label"].sum(), rel=0.15)


def test_the_half_cut_is_on_the_uncorrected_scores():
    run = quick(orders(), models="logistic keep_genuine=0.1")
    test = run.scores.filter(stage="test")
    assert chosen(run)["at_half"]["test"]["recall"] == pytest.approx(
        metrics.recall_score(test["label"], test["score"] >= 1 / 11)
    )


def test_row_weights_give_the_metrics_of_the_rows_that_they_stand_for():
    weighted = orders().with_columns(w=3 - 2 * pl.col("is_fraud"))
    repeated = weighted.select(pl.all().repeat_by("w").explode()).drop("w", "order_id")
    options = {"models": "logistic", "features": ["signal", "amount"], "top_k": 9, "alert_cost": 2}
    ours, theirs = quick(weighted, weight="w", **options), quick(repeated, **options)
    for metric in ("average_precision", "roc_auc", "precision@9", "alerts_per_day", "savings"):
        assert chosen(ours)["test"][metric]["mean"] == pytest.approx(
            chosen(theirs)["test"][metric]["mean"], rel=0.02
        )


def test_repeats_of_one_window_do_not_multiply_its_alerts():
    once = quick(validation="holdout", folds=None)
    repeated = quick(validation="repeated", folds=3, sample=1.0)
    assert repeated.results["threshold"]["test"] == pytest.approx(once.results["threshold"]["test"])
    assert repeated.results["intervals"]["recall"] == pytest.approx(
        once.results["intervals"]["recall"], abs=0.03
    )


def test_segments_add_up_to_the_whole_and_thin_ones_are_marked():
    results = depths(by="COUNTRY").results
    segments = {each["value"]: each for each in results["segments"]["rows"]}
    assert set(segments) == {"DE", "FR", "US", "XX", "(blank)"}
    for count in ("tp", "fp", "fn", "alerts_per_day"):
        assert sum(each[count] for each in segments.values()) == pytest.approx(
            results["threshold"]["test"][count]
        )
    assert [name for name, each in segments.items() if not each["thin"]] == ["XX"]


def test_a_number_with_many_values_is_cut_into_fifths():
    rows = [each["rows"] for each in depths(by="amount").results["segments"]["rows"]]
    assert rows == pytest.approx([sum(rows) / 5] * 5, rel=0.1)


def test_training_metrics_show_overfitting_and_change_nothing_else():
    plain, trained = (
        quick(orders(), models="tree keep_genuine=0.9", train_metrics=flag) for flag in (False, True)
    )
    assert chosen(trained)["train"]["test"]["roc_auc"]["mean"] > 0.95
    assert codes(trained) - codes(plain) == {"overfitting"}
    assert trained.scores.equals(plain.scores)


def test_a_shuffled_split_claims_more_where_fraud_clusters():
    run = quick(simulated(cards=500, terminals=1000), models="lightgbm n_estimators=40", features="handbook")
    assert (
        run.results["shuffled"]["average_precision"] > chosen(run)["test"]["average_precision"]["mean"] + 0.1
    )


def test_a_candidates_metrics_do_not_depend_on_its_rivals_or_the_threads():
    spec = "boosted n_estimators=20 keep_genuine=0.2"
    alone = quick(models=spec, jobs=1)
    crowd = quick(
        models=[spec, "boosted n_estimators=40 keep_genuine=0.2,0.6", "tree max_depth=2 features=columns"]
    )
    assert untimed(crowd.results)["candidates"][0] == untimed(alone.results)["candidates"][0]
    assert (
        quick(models=[spec, "tree max_depth=1 features=columns"]).results["shuffled"]
        == alone.results["shuffled"]
    )
    assert crowd.results["folds"] == alone.results["folds"]
    assert untimed(quick(models=spec, jobs=2).results) == untimed(alone.results)


def test_amounts_in_several_currencies_are_never_added_up():
    mixed = orders().with_columns(currency=pl.Series(["EUR", "JPY"] * 3000))
    run = quick(mixed)
    assert "value_recall" not in run.results["threshold"]["test"]
    assert "mixed_currencies" in codes(run)
    with pytest.raises(ff.InputError, match=r"several currencies \(EUR, JPY\).*amount="):
        quick(mixed, policy="savings", alert_cost=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policy": "savings"}, "alert_cost="),
        ({"policy": "savings", "alert_cost": 1, "amount": "none"}, "leave out policy= and alert_cost=."),
        ({"select": "savings", "amount": "none"}, "need amounts.* leave out select=.$"),
        ({"alert_cost": 1, "amount": "none"}, "leave out alert_cost=.$"),
        ({"policy": "alerts:5", "time": "none"}, "need times.* leave out policy=.$"),
        ({"policy": "precision:2"}, "from 0 to 1"),
        ({"alert_cost": -1}, "0 or more"),
        ({"select": "auc"}, "neither a metric nor a policy"),
        ({"select": "card_precision@10"}, "needs cards.* leave out select="),
        ({"select": "precision@10", "validation": "shuffled"}, "folds in time"),
        ({"by": "order_id"}, "segments"),
        ({"by": "countri"}, "Did you mean country"),
        ({"top_k": 0}, "whole number"),
        ({"jobs": 0}, "jobs="),
        ({"modles": "tree"}, "Did you mean models"),
        ({"features": ["is_fraud"]}, "tells the label"),
        ({"features": "handbook"}, "card="),
        ({"models": None, "search": 3}, "draws from a grid"),
    ],
)
def test_impossible_requests_say_why(options, message):
    with pytest.raises(ff.InputError, match=message):
        quick(orders(), **options)
