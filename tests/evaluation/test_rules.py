"""Rules beside models, against a replay of one payment at a time."""

from collections import defaultdict
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from payments import codes, orders, quick, simulated
from sklearn.metrics import average_precision_score

import fraudfold as ff
from fraudfold.features.rules import parse_rules

RULES = {
    "large": "amount > 150",
    "huge": "TX_AMOUNT > 220",
    "burst": "card_payments_3h >= 3 AND hour BETWEEN 8 AND 20",
    "known terminal": "TERMINAL_ID_days_since_fraud < 10",
}


def late():
    return simulated(report_delay="3d").drop("TX_FRAUD_SCENARIO")


def text(run):
    return " ".join(str(run).split())


def by_name(run):
    return {each["name"]: each for each in run.results["rules"]}


@cache
def ruled():
    return quick(late(), rule=[f"{name}: {rule}" for name, rule in RULES.items()], models="logistic")


@cache
def replayed():
    """For each payment, the rules that it fires and the days since its keys' latest reports."""
    rows, paid, frauds = [], defaultdict(list), defaultdict(list)
    (reported,) = (name for name in late().columns if "REPORT" in name.upper())
    for row in late().sort("TX_DATETIME").iter_rows(named=True):
        now, amount, card = row["TX_DATETIME"], row["TX_AMOUNT"], row["CUSTOMER_ID"]
        keys = ("card", card), ("terminal", row["TERMINAL_ID"])
        recent = 1 + sum(now - timedelta(hours=3) < time < now for time in paid[card])
        known = any(report <= now and now - time < timedelta(days=10) for time, report in frauds[keys[1]])
        latest = (max((report for _, report in frauds[key] if report < now), default=None) for key in keys)
        keyed = sum(1 / (1 + (now - each) / timedelta(days=30)) for each in latest if each)
        fired = amount > 150, amount > 220, recent >= 3 and 8 <= now.hour <= 20, known
        rows.append({"id": row["TRANSACTION_ID"], "keyed": keyed, **dict(zip(RULES, fired, strict=True))})
        paid[card].append(now)
        for key in keys if row[reported] else ():
            frauds[key].append((now, row[reported]))
    return pl.DataFrame(rows, infer_schema_length=None).with_columns(
        pl.any_horizontal(*RULES).alias("all rules")
    )


def assessed(run, stage="test"):
    return run.scores.filter(stage=stage).join(replayed(), on="id")


def catch(rows):
    return {
        "alerts": rows.height,
        "tp": rows["label"].sum(),
        "value_caught": pytest.approx(rows.filter(label=1)["amount"].sum()),
    }


@pytest.mark.parametrize("stage", ["validation", "test"])
@pytest.mark.parametrize("alone", [False, True])
def test_each_rules_counts_are_those_of_a_replay(stage, alone):
    run = ff.evaluate(late(), rule=[f"{name}: {rule}" for name, rule in RULES.items()]) if alone else ruled()
    assert list(by_name(run)) == [*RULES, "all rules"]
    for name, found in by_name(run).items():
        replay = catch(assessed(run, stage).filter(name))
        assert {key: found[stage][key] for key in replay} == replay
        assert replay["alerts"]


def test_what_a_rule_alone_catches_and_what_the_model_does_with_as_many_alerts():
    rows = assessed(ruled()).sort("probability", descending=True)
    for name in RULES:
        found, others = by_name(ruled())[name], pl.any_horizontal(*(RULES.keys() - {name}))
        assert found["alone"] == catch(rows.filter(pl.col(name) & ~others))
        assert found["against_model"]["second"] == catch(rows.head(rows[name].sum()))
        added = rows.filter(name, alert=False)
        assert found["on_top"]["first"] == catch(added)
        assert found["on_top"]["second"] == catch(rows.filter(alert=False).head(added.height))
        for metric in ("alerts_per_day", "precision", "recall", "value_recall"):
            interval = found["intervals"][metric]
            assert interval["low"] <= found["test"][metric] == pytest.approx(interval["value"])
            assert interval["value"] <= interval["high"]


def test_a_key_with_a_reported_fraud_is_a_baseline_wherever_there_are_keys():
    baseline = next(
        each for each in ruled().results["baselines"] if each["name"] == "a key with a reported fraud"
    )
    folds = assessed(ruled()).sort("fold").partition_by("fold")
    replay = [average_precision_score(fold["label"], fold["keyed"]) for fold in folds]
    assert baseline["test"]["average_precision"]["folds"] == pytest.approx(replay)
    assert len(ff.evaluate(orders(), score="signal").results["baselines"]) == 2


@pytest.mark.parametrize("name", ["rule #2", "high risk #2", "card-testing -- old", "amount > 220"])
def test_a_name_may_look_like_a_comment_or_a_condition(name):
    assert parse_rules(f"{name}: amount > 300", None) == ((name, "amount > 300"),)


def test_rules_change_no_score_and_are_rerun_without_their_file():
    Path("rules.txt").write_text("# today's\n\nlarge: amount > 150\n  -- old\nTX_AMOUNT < 2\n")
    run = quick(late(), rules="rules.txt", rule="x # 1: hour = 3", models="logistic", out="run")
    assert list(by_name(run)) == ["x # 1", "large", "rule 3", "all rules"]
    assert run.scores.equals(ruled().scores)
    Path("rules.txt").unlink()
    assert (
        ff.backtest(late(), **ff.read_config("run/run.toml")).results["rules"]
        == ff.open_run("run").results["rules"]
    )


def test_of_two_rules_that_cover_each_other_only_the_noisier_can_go():
    rules = {
        "tight": "signal > 2",
        "noisy": "signal > 2 OR (noise AND amount > 20)",
        "own": "gappy > 2.5",
        "never": "country = 'de'",
    }
    rows = orders().with_columns(noise=(pl.col("is_fraud") == 0) & (pl.col("order_id") % 9 == 0))
    run = ff.evaluate(rows, rule=[f"{name}: {rule}" for name, rule in rules.items()])
    assert [name for name, each in by_name(run).items() if each["droppable"]] == ["noisy", "never"]
    assert "Could all go at no loss: noisy; never." in text(run)
    assert "silent_rule" in codes(run)
    assert run.scores["alert"].sum() == sum(
        by_name(run)["all rules"][stage]["alerts"] for stage in ("validation", "test")
    )


def test_a_rule_is_needed_for_frauds_that_no_stage_counts():
    """Cards already reported are not assessed, just because a rule like this one has stopped them."""
    run = quick(late(), rule=["hot: card_days_since_fraud < 5", "large: amount > 220"])
    assert (by_name(run)["hot"]["test"]["tp"], by_name(run)["hot"]["droppable"]) == (0, False)
    first = (pl.col("is_fraud") == 1) & (pl.col("order_id") < 100)
    run = quick(orders().with_columns(early=first), rule=["early: early", "large: amount > 900"])
    assert (by_name(run)["early"]["frauds_in_file"], by_name(run)["early"]["droppable"]) == (
        orders().filter(first).height,
        False,
    )


def test_a_time_since_an_event_does_not_stop_at_the_models_window():
    rules = [
        "ever: card_days_since_fraud < 500",
        "dormant: TERMINAL_ID_days_since_this_card BETWEEN 40 AND 500",
    ]
    run = ff.evaluate(late(), rule=rules)
    ever, dormant = (by_name(run)[name]["test"] for name in ("ever", "dormant"))
    gap = pl.col("TX_DATETIME").diff().over("CUSTOMER_ID", "TERMINAL_ID")
    rows = (
        late()
        .sort("TX_DATETIME")
        .with_columns(gap=gap)
        .filter(pl.col("TRANSACTION_ID").is_in(run.scores.filter(stage="test")["id"].implode()))
    )
    assert dormant["alerts"] == (rows["gap"] >= timedelta(days=40)).sum() > 0
    assert 0 < ever["alerts"] < rows.height


def test_a_rule_that_fires_on_most_payments_is_pointed_out():
    assert "blanket_rule" in codes(ff.evaluate(orders(), rule=["any: amount > 0", "large: amount > 90"]))


def test_labels_missing_at_random_mark_no_rule_and_a_test_stage_without_any_is_no_crash():
    rule = ["hot: card_days_since_fraud < 14"]
    rows = late().with_columns(pl.when(pl.col("TRANSACTION_ID") % 20 > 0).then("TX_FRAUD"))
    assert not any(each["hidden"] for each in quick(rows, rule=rule).results["rules"])
    rows = orders().with_columns(pl.when(pl.col("created_at") < datetime(2018, 7, 1)).then("is_fraud"))
    found = quick(rows, rule="amount > 50").results["rules"][0]["test"]
    assert found["alerts"] == found["unknown_alerts"] > 0


def test_a_rule_reads_an_outcome_once_it_is_included():
    rows = orders().with_columns(refund_date=pl.when(pl.col("order_id") % 9 == 0).then("created_at"))
    assert ff.evaluate(rows, rule="refund_date IS NOT NULL", include="refund_date").scores["alert"].any()


def test_a_weak_rule_does_not_win_because_the_models_own_catches_were_declined():
    rows = orders(30_000).with_columns(status=pl.when(pl.col("signal") > 1.9).then(pl.lit("declined")))
    found = by_name(ff.evaluate(rows, score="signal", rule="weak: signal BETWEEN 1 AND 1.15"))["weak"]
    assert found["against_model"]["low"] > 0
    assert found["against_model"]["verdict"] == "cannot tell"


def test_a_rule_adds_to_the_model_only_if_it_beats_the_models_next_alerts():
    lots = np.random.default_rng(5).random(30_000)
    rows = orders(30_000).with_columns(
        tip=pl.Series(lots) < 0.002 + 0.2 * pl.col("is_fraud"), coin=lots > 0.97
    )
    found = by_name(run := ff.evaluate(rows, score="signal", rule=["tip: tip", "coin: coin"]))
    assert [found[name]["on_top"]["verdict"] for name in ("tip", "coin")] == ["better", "worse"]
    assert found["coin"]["on_top"]["first"]["tp"] > 0
    assert "Worth keeping beside the model: tip." in text(run)


def test_a_rule_that_declines_payments_is_neither_dropped_nor_called_worse():
    rows = orders(30_000).with_columns(status=pl.when(pl.col("gappy") > 2).then(pl.lit("declined")))
    run = ff.evaluate(rows, score="signal", rule=["stop: gappy > 2", "large: amount > 100"])
    stop, large = (by_name(run)[name] for name in ("stop", "large"))
    assert (stop["hidden"], stop["droppable"], stop["test"]["tp"], stop["test"]["precision"]) == (
        True,
        False,
        0,
        None,
    )
    assert stop["against_model"]["high"] < 0
    assert (stop["against_model"]["verdict"], large["against_model"]["verdict"]) == ("cannot tell", "worse")
    assert "stop †" in text(run)


@pytest.mark.parametrize(
    ("rule", "holds"),
    [
        ("foreign = 'Yes'", pl.col("foreign") == "Yes"),
        ("NOT foreign", pl.col("foreign") == "No"),
        ("mode IN (81, 1)", pl.col("mode").is_in(["81", "01"])),
        ("mode = '01'", pl.col("mode") == "01"),
        ("country <> 'DE'", pl.col("country") != "DE"),
        ("gappy IS NULL", pl.col("gappy").is_null()),
        ("LIVE = '600'", pl.col("live") == 600),
        ("items / 2 > 1", pl.col("items") > 2),
        ("email ILIKE '%7@X.com'", pl.col("order_id") % 10 == 7),
        ("hours_since_signup < 30", pl.col("created_at") - pl.col("signup") < timedelta(hours=30)),
        ("signup = '2018-07-01T00:00:00'", pl.col("signup") == datetime(2018, 7, 1)),
        (
            "created_at < '2018-07-01T06:00'",
            pl.col("created_at") < datetime(2018, 7, 1, 6),
        ),
        ("signup <= '2018-07-01'", pl.col("signup") <= datetime(2018, 7, 1)),
    ],
)
def test_a_rule_reads_a_column_as_the_export_writes_it(rule, holds):
    number = pl.col("order_id")
    rows = orders().with_columns(
        foreign=pl.when(number % 3 == 0).then(pl.lit("Yes")).otherwise(pl.lit("No")),
        mode=pl.Series(["81", "01", "05"] * 2000),
        items=number % 5,
        email=pl.format("a{}@x.com", number),
        signup=pl.col("created_at").dt.truncate("1d") - pl.duration(days=number % 4),
    )
    rows.write_csv("orders.csv")
    run = ff.evaluate("orders.csv", rule=rule, time="created_at")
    ids = set(run.scores.filter("alert")["id"].cast(int))
    assert ids == set(rows.filter(holds)["order_id"]) & set(run.scores["id"].cast(int))
    assert ids


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("a: amout > 3", "Did you mean amount"),
        ("a: country = DE", "Text goes in single quotes"),
        ("a: amount > > 3", "from character 10"),
        ("a: amount + 1", "not true or false"),
        ("a: amount = 'many'", "holds numbers"),
        ("a: created_at > '20/05/2018'", "holds times"),
        ("a: code = 7", "gives the label away.*include="),
        ("a: amount > 50 --40", "has a comment"),
        ("amount > 220 # was: amount > 300", "has a comment"),
        ("amount > 220 -- old: amount > 300", "has a comment"),
        ("email IS NULL #was: amount > 300", "has a comment"),
        ("a: TRUE", "names no column"),
        ("a: is_fraud = 1", "tells the label"),
        ("a: reported_at IS NOT NULL", "tells the label"),
        ("a: hours_since_reported_at > 0", "no column"),
        ('a: "ff:label" = 1', "no column"),
        ("a: refund_amount > 0", "outcome of the decision.*include="),
        ("a: amount > AVG(amount)", "calls AVG"),
        ("a: order_id IN (SELECT id FROM read_csv('x.csv'))", "calls read_csv"),
        (["a: amount > 1", "a: amount > 2"], "name a is taken"),
        ("all rules: amount > 1", "is taken"),
    ],
)
def test_a_rule_that_cannot_be_run_or_could_see_the_answer_is_refused_before_any_fit(
    rule, words, monkeypatch
):
    monkeypatch.delattr("fraudfold.backtesting.scheduler.run_fit_task")
    fraud = pl.col("is_fraud") == 1
    rows = orders().with_columns(
        reported_at=pl.when(fraud).then(pl.col("created_at") + timedelta(days=2)),
        refund_amount=fraud * 2.0,
        code=fraud * (pl.col("order_id") % 2) * 7,
    )
    with pytest.raises(ff.InputError, match=words):
        quick(rows, rule=rule)


def test_history_that_an_export_has_spoilt_is_no_more_open_to_rules_than_to_models():
    rows = late().with_columns(weight=pl.when(pl.col("TX_FRAUD") == 1).then(1).otherwise(20))
    for rule, words in (
        ("card_payments_1d > 3", "sampled at different rates"),
        ("weight = 1", "tells the label"),
    ):
        with pytest.raises(ff.InputError, match=words):
            ff.evaluate(rows, weight="weight", rule=rule)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_of_rules_is_read_however_it_was_saved(encoding):
    Path("rules.txt").write_bytes(
        "größer: amount > 50\r\n\"Bob's: country IN ('XX', 'DE')\"\r\n".encode(encoding)
    )
    assert list(by_name(ff.evaluate(orders(), rules="rules.txt"))) == ["größer", "Bob's", "all rules"]


def test_a_fault_in_a_file_is_placed_and_rules_alone_take_no_policy():
    Path("rules.txt").write_text("a: amount > 1\n\nb: amount >\n")
    for options, words in (
        ({"rules": "rules.txt"}, "Line 3 of rules.txt"),
        ({"rule": "rules.txt"}, "Give it with rules="),
        ({"rules": "missing.txt"}, "Cannot read"),
        ({"rules": ["a: amount > 1"]}, "use rule="),
        ({"rule": "amount > 1", "policy": "f1"}, "never tuned"),
        ({}, "nothing to assess"),
    ):
        with pytest.raises(ff.InputError, match=words):
            ff.evaluate(orders(), **options)


def test_the_page_and_the_results_name_a_rule_as_text_and_never_quote_its_condition():
    run = ff.evaluate(orders(), rule=["<b>list</b>: order_id IN (987654321, 5)", "order_id = 987654321"])
    assert "&lt;b&gt;list" in run.report()
    assert "987654321" not in run.report() + str(run.results)
