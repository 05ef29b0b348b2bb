"""Plans by frauds: short files, thin fraud, fraud in the wrong place, and dates a week or a month apart."""

import re
import shlex
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from histories import START
from payments import codes
from replay import DAY

import fraudfold as ff
from fraudfold.errors import with_flags
from fraudfold.validation.advice import Adviser
from fraudfold.validation.options import SplitOptions, WindowOptions
from fraudfold.validation.plan_errors import PlanError
from fraudfold.validation.planner import make_plan
from fraudfold.validation.scores_plan import plan_for_scores

QUICK = {"no_cache": True, "jobs": 1, "verbose": False}
TREE = QUICK | {"models": "tree max_depth=2"}


def payments(days, frauds, *, rows=4000, between=(0, np.inf), seed=0):
    random = np.random.default_rng(seed)
    day = np.sort(random.uniform(0, days, rows))
    fraud = np.zeros(rows, bool)
    fraud[random.choice(np.flatnonzero((between[0] <= day) & (day < between[1])), frauds, replace=False)] = (
        True
    )
    time = np.datetime64(START) + (day * 86_400).astype("timedelta64[s]")
    amount = random.lognormal(3 + fraud, 0.8).round(2)
    return pl.DataFrame(
        {"id": np.arange(rows), "time": time, "amount": amount, "is_fraud": fraud.astype(int)}
    )


def frauds_in(results, stage):
    return sum(fold["frauds"] for fold in results["folds"] if fold["stage"] == stage)


def followed(error):
    """The keywords of the first advice in a refusal."""
    last = with_flags(error.args[0]).rpartition(". ")[2].removesuffix(".").split(", or --")[0]
    flags = {name.replace("-", "_"): value for name, value in re.findall(r"--(\S+) (\S+)", last)}
    return flags | ({"folds": int(flags["folds"])} if "folds" in flags else {})


def late(random, count):
    return random.uniform(2, 20, count)


def slow(random, count):
    return random.uniform(5, 45, count)


@pytest.mark.parametrize(
    ("days", "frauds", "more"),
    [
        (28, 100, {}),
        (31, 100, {"dates_only": True}),
        (31, 360, {"waits": late}),
        (31, 360, {"waits": late, "labelled": 60}),
        (31, 2000, {"cards": 4000}),
        (45, 2000, {}),
        (60, 100, {}),
    ],
)
def test_a_month_or_two_tests_a_quarter_of_its_frauds(export, days, frauds, more):
    tx = export(days, 8000, rate=frauds / 8000, **more)
    results = ff.inspect(tx).results
    assert frauds_in(results, "test") >= tx.frauds / 4
    assert not results["plan"].get("selects", True) or frauds_in(results, "validation") >= 20
    assert "short_delay" not in [finding["code"] for finding in results["findings"]]

    plan, times = plan_for_scores(tx, SplitOptions(block="off")), tx.rows.filter(fraud=1).collect()["time"]
    assert times.is_between(plan.test_start, plan.folds[-1].end, "left").sum() >= tx.frauds / 4


def test_a_quarter_is_tested_though_reported_cards_are_blocked():
    rows = ff.simulate(cards=600, terminals=1200, days=75, seed=1)
    results = ff.inspect(rows.filter(pl.col("TX_DATETIME") >= datetime(2018, 5, 15))).results
    assert sum(fold["blocked_frauds"] for fold in results["folds"]) > results["data"]["frauds"] / 10
    assert frauds_in(results, "test") >= results["data"]["frauds"] / 4


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("frauds", "waits"), [(50, None), (400, slow)])
def test_scarce_or_slowly_reported_fraud_leaves_the_test_its_quarter(export, frauds, waits, seed):
    tx = export(31, 4000, rate=frauds / 4000, waits=waits, seed=seed)
    assert frauds_in(ff.inspect(tx).results, "test") >= tx.frauds / 4


def test_quick_reports_let_an_assumed_delay_give_way_to_the_test(export):
    tx = export(31, 4000, rate=0.05, cards=66, waits=lambda random, count: random.uniform(0, 3, count))
    results = ff.inspect(tx).results
    assert results["plan"]["delay_source"] == "shortened"
    assert frauds_in(results, "test") > frauds_in(ff.inspect(tx, delay="7d").results, "test")


def test_a_shortened_delay_says_what_it_was_and_why(export):
    seen = ff.inspect(export(31, 4000, rate=0.05, cards=66, waits=lambda random, n: random.uniform(0, 3, n)))
    assert "(shortened from 7d to leave enough to test on)" in " ".join(str(seen).split())
    assert "full_delay" not in ff.inspect(export(31, 4000)).results["plan"]


def test_where_blocking_puts_a_quarter_out_of_reach_as_many_as_can_be_are_tested(export):
    tx = export(31, 6000, rate=0.2, cards=330)
    by_hand = ff.inspect(tx, validation="training", folds=3, test="5d").results
    assert frauds_in(by_hand, "test") <= frauds_in(ff.inspect(tx).results, "test") < tx.frauds / 4


def test_a_short_file_gets_the_default_model_and_a_threshold_from_held_out_blocks():
    rows = payments(31, 300)
    run = ff.backtest(rows, **QUICK)
    results, start = run.results, datetime.fromisoformat(run.results["plan"]["test_start"])
    assert [each["name"] for each in results["candidates"]] == ["boosted"]
    assert "no_selection" in codes(run)
    assert "figures can be optimistic" in " ".join(str(run).split())
    mature = rows.filter(pl.col("time") < start - 7 * DAY)
    assert sorted(run.scores.filter(stage="validation")["id"]) == mature["id"].to_list()
    for fold in results["folds"][:-1]:
        assert fold["train_rows"] + fold["rows"] == mature.height
        assert fold["train_frauds"] + fold["frauds"] == mature["is_fraud"].sum()


def test_nothing_unknown_at_the_test_start_shapes_that_threshold():
    rows, plan = payments(31, 300), {"validation": "training", "test_start": START + 15 * DAY, "delay": "7d"}
    other = rows.with_columns(
        is_fraud=pl.when(pl.col("time") < START + 8 * DAY).then("is_fraud").otherwise(pl.col("id") % 9 == 0),
        amount=pl.when(pl.col("time") < START + 15 * DAY).then("amount").otherwise(1 / pl.col("amount")),
    )
    one, two = (ff.backtest(each, **plan, **TREE).results["threshold"] for each in (rows, other))
    assert (one["tuned"], one["validation"]) == (two["tuned"], two["validation"])
    assert one["test"] != two["test"]


def test_frauds_unreported_at_the_test_start_do_not_size_its_windows():
    rows = payments(200, 60, rows=20_000)
    wave = pl.col("time").is_between(START + 60 * DAY, START + 130 * DAY) & (pl.col("id") % 4 == 0)
    options = SplitOptions(
        validation="training", test_start=START + 130 * DAY, delay="70d", as_of="2040-01-01"
    )
    one, two = (
        make_plan(ff.read(each), options)
        for each in (rows, rows.with_columns(pl.col("is_fraud") | wave.cast(int)))
    )
    assert one.folds == two.folds


def test_a_short_file_can_be_studied_for_retraining():
    study = ff.study("retrain", payments(31, 300), **TREE).results["study"]
    assert study["arms"][-1]["name"] == "never"


@pytest.mark.parametrize(("days", "frauds", "plan"), [(31, 400, {}), (120, 150, {"folds": 1, "test": "7d"})])
def test_without_enough_to_select_on_the_first_model_is_kept(days, frauds, plan, tmp_path):
    useless = "tree min_samples_leaf=5000"
    run = ff.backtest(payments(days, frauds), models=[useless, "logistic"], **plan, **QUICK)
    first, second = (each["selection"]["validation"] for each in run.results["candidates"])
    assert first < second
    assert run.selected == useless
    assert "kept for being the first" in " ".join(str(run).split())
    run.save(tmp_path / "run")
    cause = "validation has too few frauds" if plan else "no separate validation stage"
    assert f"{cause} to select on" in (tmp_path / "run" / "report.html").read_text()


def test_ten_years_of_thin_fraud_are_trained_on_for_years():
    folds = ff.inspect(payments(3650, 151)).results["folds"]
    assert min(fold["train_frauds"] for fold in folds) >= 50


@pytest.mark.parametrize(
    "rows", [payments(31, 300), payments(200, 40), payments(120, 100, between=(85, 113))], ids=range(3)
)
def test_the_offered_command_runs_the_same_plan(rows):
    seen = ff.inspect(rows).results
    words = shlex.split(seen["command"])[3:]
    flags = {name[2:].replace("-", "_"): value for name, value in zip(words[::2], words[1::2], strict=True)}
    run = ff.backtest(rows, **(flags | {"folds": int(flags["folds"])}), **TREE)
    assert run.results["folds"] == seen["folds"]


def test_the_test_stage_moves_to_where_the_fraud_is_and_says_that_it_stops():
    results = ff.inspect(payments(3, 120, between=(0, 1.2))).results
    assert frauds_in(results, "test") >= 30
    assert datetime.fromisoformat(results["folds"][-1]["end"]) < START + 1.25 * DAY
    assert "stale_labels" in [finding["code"] for finding in results["findings"]]


@pytest.mark.parametrize("options", [{}, {"test": "18h"}, {"folds": 2}])
def test_fraud_that_no_plan_can_use_is_said_to_lie_where_it_does(options):
    rows = payments(3, 8, between=(0, 1.2))
    seen = ff.inspect(rows, **options).results
    (finding,) = (each for each in seen["findings"] if each["code"] == "no_plan")
    assert seen["command"] is None
    assert f"8 frauds lie from {rows.filter(is_fraud=1)['time'][0]:%Y-%m-%d %H:%M}" in finding["message"]
    with pytest.raises(ff.InputError, match="8 frauds lie"):
        ff.backtest(rows, **options, **TREE)


@pytest.mark.parametrize(
    ("days", "options"),
    [
        (180, {"delay": "100d"}),
        (31, {"delay": "30d"}),
        (31, {"folds": 4, "test": "7d", "delay": "7d"}),
        (31, {"validation": "training", "test": "20d", "delay": "7d"}),
        (100, {"as_of": "2001-01-01"}),
    ],
)
def test_advice_leads_to_a_run(days, options):
    rows = payments(days, 240)
    with pytest.raises(ff.InputError) as error:
        ff.backtest(rows, **options, **TREE)
    assert frauds_in(ff.backtest(rows, **(options | followed(error.value)), **TREE).results, "test")


def test_the_delay_on_offer_is_near_the_longest_that_fits():
    with pytest.raises(ff.InputError) as error:
        make_plan(ff.read(payments(180, 240)), SplitOptions(delay="100d"))
    assert 50 <= int(followed(error.value)["delay"].removesuffix("d")) < 90


def test_a_plan_that_no_settings_spell_out_is_not_called_impossible():
    tx = ff.read(payments(365, 60, between=(250, 340)))
    with pytest.raises(ff.InputError, match=r"Leave out folds=.$"):
        plan_for_scores(tx, WindowOptions(folds=2, as_of=START + 385 * DAY))
    assert plan_for_scores(tx, WindowOptions(as_of=START + 385 * DAY)).folds


def test_a_short_file_whose_fraud_stops_is_offered_a_shorter_delay():
    rows = payments(14, 120, between=(4, 8))
    with pytest.raises(ff.InputError, match=r"older than the transactions.*as_of=.*delay=") as error:
        ff.backtest(rows, **TREE)
    assert frauds_in(ff.backtest(rows, **followed(error.value), **TREE).results, "test")


def test_a_delay_that_hides_another_question_is_not_blamed_on_the_data():
    tx = ff.read(payments(180, 150, between=(20, 65)))
    with pytest.raises(ff.InputError, match=r"Leave out test= and delay=.$"):
        make_plan(tx, SplitOptions(delay="90d", test="30d"))
    with pytest.raises(ff.InputError, match="older than the transactions") as error:
        make_plan(tx, SplitOptions())
    assert make_plan(tx, SplitOptions(**followed(error.value))).folds


def test_two_frauds_cannot_support_a_backtest():
    with pytest.raises(ff.InputError, match="cannot support a backtest") as error:
        make_plan(ff.read(payments(100, 2)), SplitOptions())
    assert "--" not in error.value.args[0]


@pytest.mark.parametrize(("every", "days"), [("1w", 140), ("30d", 240), ("1mo", 243), ("1mo", 1400)])
def test_weeks_and_months_are_kept_whole_and_waited_for_from_their_end(every, days):
    rows = payments(days, 400).with_columns(pl.col("time").dt.truncate(every).dt.date())
    starts = rows["time"].unique().sort().cast(pl.Datetime("us"))
    run = ff.backtest(rows, top_k=100, **TREE)  # as a stored run.toml may have it
    for fold in run.results["folds"]:
        edges = {
            name: datetime.fromisoformat(fold[name]) for name in ("train_start", "train_end", "start", "end")
        }
        assert all(edge in starts for edge in edges.values())
        assert fold["frauds"]
        if fold["stage"] == "test":
            assert edges["start"] - edges["train_end"] >= 7 * DAY
            trained = rows.filter(pl.col("time").is_between(edges["train_start"], edges["train_end"], "left"))
            assert fold["train_frauds"] == trained["is_fraud"].sum()
    stands_for = {"1w": "7d:", "30d": "30d:", "1mo": "1 calendar month"}[every]
    assert f"Each date stands for {stands_for}" in " ".join(str(run).split())
    assert "weekday" not in run.results["features"]
    assert run.model.delay >= starts.diff().max() + 6 * DAY
    assert not [name for name in run.results["candidates"][0]["test"] if "@" in name]
    with pytest.raises(ff.InputError, match="no daily queue"):
        ff.backtest(rows, select="precision@10", **TREE)
    with pytest.raises(ff.InputError, match="whole periods") as error:
        ff.backtest(rows, test="10d", **TREE)
    assert ff.inspect(rows, **followed(error.value)).results["command"]


@pytest.mark.parametrize(("daily", "given", "k"), [(30, None, 5), (30, 100, 100), (700, None, 100)])
def test_the_default_queue_fits_the_days_before_the_test(daily, given, k):
    rows = payments(40, 400, rows=40 * daily)
    busy = rows.filter(pl.col("time") >= START + 25 * DAY)
    rows = pl.concat([rows, *(busy.with_columns(pl.col("id") + n * 10**6) for n in (1, 2))])
    plan = {"test_start": START + 25 * DAY, "delay": "3d"}
    run = ff.evaluate(rows.with_columns(risk=pl.col("amount").log()), score="risk", top_k=given, **plan)
    assert {name.partition("@")[2] for name in run.results["candidates"][0]["test"]} == {"", str(k)}


@pytest.mark.parametrize(("days", "validation"), [(3, None), (1, "shuffled")])
def test_an_early_export_time_is_not_blamed_on_the_data(days, validation):
    tx = ff.read(payments(120, 300, rows=2000))
    with pytest.raises(ff.InputError, match=r"exported later, leave out as_of=.$"):
        make_plan(tx, SplitOptions(as_of=START + days * DAY, validation=validation))
    assert make_plan(tx, SplitOptions(validation=validation))


def test_a_shuffled_backtest_is_not_refused_as_one_in_time():
    with pytest.raises(ff.InputError, match=r"cannot support a backtest\. "):
        make_plan(ff.read(payments(100, 1)), SplitOptions(validation="shuffled"))


def test_short_arms_are_offered_where_the_usual_ones_do_not_fit():
    rows = payments(14, 60, rows=1000)
    with pytest.raises(ff.InputError, match=r"Try arms=") as error:
        ff.study("delay", rows, **TREE)
    assert len(ff.study("delay", rows, **followed(error.value), **TREE).results["study"]["arms"]) > 1


def test_an_answer_that_meets_a_second_refusal_is_offered_with_its_answer():
    def planner(options):
        if not options.delay:
            raise PlanError("The delay is unknown.", answer={"delay": 9 * DAY})
        if options.block != "off":
            raise PlanError("Every card is blocked.", answer={"block": "off"})
        return "a plan"

    with pytest.raises(ff.InputError, match=r'unknown. Try delay="9d", block="off".$'):
        Adviser(planner, SplitOptions()).plan()
