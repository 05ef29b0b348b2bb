"""What a run states comes true. `benchmarks/truth.py` runs every world, on many more seeds."""

from dataclasses import replace
from datetime import datetime, timedelta

import deployment
import numpy as np
import polars as pl
import pytest
from payments import codes, orders, quick, simulated
from sklearn.metrics import average_precision_score
from worlds import WORLDS, World

import fraudfold as ff

SMALL = {"models": "boosted n_estimators=60 learning_rate=0.15 max_bin=63", "jobs": 1}


@pytest.fixture(autouse=True)
def _fewer_shops(monkeypatch):
    monkeypatch.setattr(deployment, "FRAUDS", 1500)


def text(run):
    return " ".join(str(run).split())


def test_a_deployed_model_does_what_its_backtest_stated():
    steady = [
        world for world in WORLDS.values() if world.growth == 1 and world.days > 31 and world.frauds > 1
    ]
    runs = [deployment.deploy(world, 0, **SMALL) for world in steady]
    assert np.mean([list(deployment.held(*each).values()) for each in runs]) >= 0.9
    assert np.mean([deployment.alert_ratio(*each) <= 1.5 for each in runs]) >= 0.9
    assert "better" not in [deployment.verdict(run, "ideal") for run, _ in runs]
    assert (
        min(deployment.reported_within_delay(w, 0, run) for w, (run, _) in zip(steady, runs, strict=True))
        > 0.7
    )


def test_a_score_that_declined_payments_is_not_beaten_by_hiding_its_own_catches():
    world = World(orders=800, frauds=25, declined=0.02)
    export = world.export(world.orders_of(0), ["twin", "live"])
    run = ff.evaluate(export, score="twin", baseline="live")
    against = next(each for each in run.results["comparisons"] if each["name"] == "live")
    assert against["low"] > 0
    assert (against["verdict"], deployment.verdict(run, "random")) == ("cannot tell", "better")
    assert "no_verdict" in codes(run)
    assert "Cannot tell against" in text(run)
    assert "Cannot tell against" in run.report()


def test_labels_missing_at_random_leave_a_verdict_alone():
    rows = orders(30_000).with_columns(pl.when(pl.col("order_id") % 5 > 0).then("is_fraud"))
    assert deployment.verdict(ff.evaluate(rows, score="signal", baseline="live"), "live") == "better"


@pytest.mark.parametrize(
    "how", [{}, {"validation": "repeated"}, {"validation": "shuffled", "test_start": None}]
)
def test_payments_with_unknown_labels_use_up_the_alert_budget(how):
    rows = orders(30_000).with_columns(pl.when(pl.col("live") < 620).then("is_fraud"))
    run = quick(rows, models="logistic", policy="alerts:20", **how)
    deployed = run.model.score(rows.drop("is_fraud"))["alert"].sum() / 120
    stated = run.results["threshold"]["test"]
    assert (deployed, stated["alerts_per_day"]) == pytest.approx((20, 20), rel=0.25)
    assert stated["alerts"] == pytest.approx(stated["tp"] + stated["fp"] + stated["unknown_alerts"])
    assert stated["unknown_alerts"] > stated["alerts"] / 3
    assert not run.scores["label"].has_nulls()


def test_frauds_among_declined_payments_do_not_flatter_precision():
    rows = orders(30_000).with_columns(status=pl.when(pl.col("signal") > 2).then(pl.lit("declined")))
    run, explicit = (ff.evaluate(rows, score="signal", unknown_if=rule) for rule in (None, "status=declined"))
    assert run.results["data"]["frauds"] == rows["is_fraud"].sum()
    assert run.results["threshold"] == explicit.results["threshold"]


def test_intervals_allow_for_fraud_that_is_still_unreported():
    world = World(days=200, orders=700, frauds=25, strength=4, wait=10, report_times=True)
    run, _ = deployment.evaluate(world, 0, "ideal")
    final = world.orders_of(0).select("fraud", id="order_id")
    tested = run.scores.filter(stage="test").join(final, on="id")
    true = {
        "precision": tested.filter("alert")["fraud"].mean(),
        "average_precision": average_precision_score(tested["fraud"], tested["score"]),
    }
    assert all(deployment.held(run, true).values())
    measured, expected = run.results["intervals"]["precision"]["value"], run.results["expected"]["precision"]
    assert abs(expected - true["precision"]) < abs(measured - true["precision"]) / 2


def test_the_promise_from_one_window_is_no_better_than_what_follows():
    def shortfall(seed):
        export = World(days=30, orders=300).export(
            World(days=30, orders=300).orders_of(seed), ["live", "twin"]
        )
        threshold = ff.evaluate(export, score=["live", "twin"], delay="7d").results["threshold"]
        return [threshold[stage]["f1"] - threshold["test"]["f1"] for stage in ("tuned", "validation")]

    in_sample, promised = np.mean([shortfall(seed) for seed in range(40)], axis=0)
    assert abs(promised) < 0.03 < in_sample


def test_a_skewed_figure_is_better_than_random_when_every_draw_says_so():
    """Half of the frauds come from one device, so average precision swings far, but never down to chance."""
    random = np.random.default_rng(1)
    rows = orders(30_000, rate=0.004)
    ring = (rows["is_fraud"] == 1).to_numpy() & (random.random(rows.height) < 0.5)
    score = random.normal(1.8 * rows["is_fraud"].to_numpy() + 1.5 * ring)
    rows = rows.with_columns(device_id=np.where(ring, 0, random.integers(1, 300, rows.height)), score=score)
    run = ff.evaluate(rows, score="score")
    assert run.results["fraud_clusters"] < 6
    assert deployment.verdict(run, "random") == "better"


@pytest.mark.parametrize(
    "options",
    [
        {"policy": "alerts:3", "select": "value_recall"},
        {"select": "precision:0.8"},
        {"select": "recall"},
        {"policy": "recall:0.5", "select": "value_recall"},
    ],
)
def test_random_order_does_not_win_by_alerting_on_everything(options):
    assert deployment.verdict(ff.evaluate(orders(30_000), score="signal", **options), "random") == "better"


def test_a_rival_that_breaks_the_bound_is_no_winner():
    coarse = orders(30_000).with_columns(live=(pl.col("signal") > 1).cast(int))
    run = ff.evaluate(coarse, score="amount", baseline="live", select="alerts:3")
    assert deployment.verdict(run, "live") == "cannot tell"
    assert "live ranks better, but missed the aim of at most 3 alerts a day" in text(run)


def test_shuffling_is_not_credited_with_what_blocking_does():
    """Nothing can leak, but the frauds of a few marked cards recur, and are easy."""
    random = np.random.default_rng(1)
    card = random.integers(1500, size=30_000)
    rows = orders(30_000, rate=0.02).with_columns(card_id=card, marked=(card < 30).astype(int))
    rows = rows.with_columns((pl.col("is_fraud") == 1) | ((card < 30) & (random.random(30_000) < 0.8)))
    run = quick(rows, models="logistic features=columns")
    assert sum(fold["blocked_frauds"] for fold in run.results["folds"] if fold["stage"] == "test") > 30
    assert abs(deployment.shuffled_gain(run)) < 0.03


def test_shuffling_is_credited_with_what_it_leaks():
    rows = simulated().with_columns(shop=pl.format("s{}", "TERMINAL_ID")).drop("TERMINAL_ID")
    assert deployment.shuffled_gain(quick(rows, features=["shop"], entity="none", **SMALL)) > 0.1


def test_a_threshold_that_never_fires_is_pointed_out_and_leaves_room_for_some_alerts():
    early = (pl.col("created_at") < datetime(2018, 5, 1)) & (pl.col("is_fraud") == 1)
    run = ff.evaluate(orders().with_columns(live=early.cast(int)), score="live")
    days = 4 * int(run.results["plan"]["test"].removesuffix("d"))
    assert run.results["intervals"]["alerts_per_day"] == pytest.approx(
        {"value": 0, "low": 0, "high": 3.69 / days}, abs=1e-3
    )
    assert "No alert was raised on the test stage" in text(run)


def test_the_first_screen_says_how_many_frauds_were_on_cards_already_reported():
    run = quick()
    window = pl.col("TX_DATETIME").is_between(datetime(2018, 7, 1), datetime(2018, 7, 15), "left")
    everything, assessed = (
        simulated().filter(window)["TX_FRAUD"].sum(),
        run.scores.filter(stage="test")["label"].sum(),
    )
    sentence = f"hold {everything:,} frauds, but {everything - assessed:,} were on cards already reported."
    assert sentence in text(run)
    assert sentence in run.report()


def test_the_daily_queue_agrees_with_the_slider_on_part_of_a_day():
    start = datetime(2018, 4, 1)
    rows = orders(30_000).with_columns(created_at=start + (pl.col("created_at") - start) / 60)
    run = ff.evaluate(
        rows, score="signal", test="6h", folds=1, delay="1h", test_start=start + timedelta(hours=30)
    )
    top = run.scores.filter(stage="test").top_k(50, by="score")
    by_k = {row["k"]: row["precision"] for row in run.results["charts"]["by_k"]}
    assert by_k[200] == pytest.approx(top["label"].mean())


def test_no_queue_is_shown_that_is_longer_than_the_day():
    run = ff.evaluate(orders(), score="signal")
    assert max(row["k"] for row in run.results["charts"]["by_k"]) in (20, 50)
    assert "@100" not in text(run)


def test_a_shuffled_split_leaves_immature_rows_alone():
    rows = simulated(report_delay="3d")
    run = ff.backtest(rows, validation="shuffled", as_of="2018-06-01", delay="7d", models="tree max_depth=2")
    mature = rows.filter(pl.col("TX_DATETIME") <= datetime(2018, 5, 25))
    assert run.scores["time"].max() <= datetime(2018, 5, 25)
    assert run.results["model"]["train_rows"] == mature.height


def test_every_baseline_and_segment_column_is_used_whatever_its_name():
    rows = orders().with_columns(random="signal", band=pl.col("amount") > 20)
    run = ff.evaluate(rows, score="amount", baseline=["random", "live"], by=["country", "band"])
    found = {each["name"]: each["test"]["roc_auc"]["mean"] for each in run.results["baselines"]}
    assert found["random"] == 0.5 < found["live"] < found["column random"]
    segments = pl.DataFrame(run.results["segments"]["rows"]).group_by("column").agg(pl.col("rows").sum())
    assert dict(segments.rows()) == dict.fromkeys(["country", "band"], run.scores.filter(stage="test").height)
    assert "country: DE" in text(run)


def test_counts_and_small_gaps_read_as_english():
    run = quick(orders(), models="logistic C=1,1.0001,1.0002")
    assert "both other candidates" in text(run)
    results = run.results | {"selection": run.results["selection"] | {"best_in_hindsight": "b", "cost": 1e-5}}
    assert "ahead by less than 0.001" in text(replace(run, results=results))


def test_a_window_with_no_labels_at_all_still_counts_its_alerts():
    rows = orders().with_columns(pl.when(pl.col("created_at") < datetime(2018, 7, 8)).then("is_fraud"))
    last = quick(rows, models="logistic").results["threshold"]["folds"][-1]
    assert last["alerts"] == last["unknown_alerts"] > 0


def test_a_fall_in_fraud_is_real_where_the_labels_were_exported_long_after():
    late = (pl.col("created_at") >= datetime(2018, 7, 1)) & (pl.col("is_fraud") == 1)
    rows = orders(30_000).filter(~late | (pl.col("order_id") % 8 == 0))
    assert ff.evaluate(rows, score="signal", as_of="2019-07-01").results["unreported"] == 0


def test_late_labels_are_noticed_though_they_were_exported_a_week_after_the_last_row():
    world = World(days=200, frauds=20, wait=18)
    export = world.export(world.orders_of(0), ["live"]).filter(pl.col("created_at") < datetime(2024, 7, 11))
    with pytest.raises(ff.InputError, match="falls off among the newest rows"):
        ff.evaluate(export, score="live", as_of="2024-07-19")
