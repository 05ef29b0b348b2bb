from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from payments import orders, quick
from sklearn.metrics import average_precision_score, roc_auc_score

import fraudfold as ff

ROWS = orders(3000).with_columns(trust=-pl.col("signal"), share=1.0 + pl.col("order_id") % 3)
PLAN = {"test_start": "2018-06-10", "test": "14d", "folds": 2, "delay": "7d"}


def scored(score="signal", rows=ROWS, **options):
    return ff.evaluate(rows, score=score, **(PLAN | options))


@cache
def signal():
    return scored()


def paired(a, b):
    return ff.compare(a, b).results["paired"]


def with_scores(*columns, **named):
    return replace(signal(), scores=signal().scores.with_columns(*columns, **named))


def test_the_figures_are_those_of_the_shared_rows_with_their_weights_and_each_scores_direction():
    a = scored("trust", reverse="trust", weight="share")
    b = scored("live", weight="share", test_start="2018-06-17")
    found = paired(a, b)
    starts = pl.datetime_range(pl.datetime(2018, 6, 17), pl.datetime(2018, 7, 1), "7d", eager=True)
    weeks = [
        ROWS.filter(pl.col("created_at").is_between(start, start + pl.duration(days=7), closed="left"))
        for start in starts
    ]
    assert (found["rows"], found["frauds"]) == (sum(map(len, weeks)), pl.concat(weeks)["is_fraud"].sum())
    for figures, metric in zip(found["metrics"], (average_precision_score, roc_auc_score), strict=True):
        for side, column in (("a", "signal"), ("b", "live")):
            weekly = [metric(week["is_fraud"], week[column], sample_weight=week["share"]) for week in weeks]
            assert figures[side] == pytest.approx(np.mean(weekly))
    assert (found["verdict"], paired(b, a)["verdict"]) == ("better", "worse")


@pytest.mark.parametrize(("key", "column"), [("card_id", "card"), ("merchant_id", "entity_1")])
def test_the_verdict_is_the_one_that_a_single_run_gives_with_its_keys_drawn_together(key, column):
    owner = pl.when(is_fraud=1).then(pl.col("order_id") // 60).otherwise(100 + pl.col("order_id") % 400)
    rows = ROWS.with_columns(owner.alias(key))
    both = scored(rows=rows, baseline="live")
    own = next(each for each in both.results["comparisons"] if each["name"] == "live")
    live = scored("live", rows)
    found = paired(both, live)["metrics"][0]
    assert found["difference"] == pytest.approx(own["difference"])
    assert found["high"] - found["low"] == pytest.approx(own["high"] - own["low"], rel=0.15)
    apart = paired(*(replace(run, scores=run.scores.drop(column)) for run in (both, live)))
    assert apart["metrics"][0]["high"] - apart["metrics"][0]["low"] < found["high"] - found["low"]
    assert ("Neither run stored" in str(apart["reason"])) == (key == "merchant_id")


def test_differences_come_by_topic_and_print_as_text():
    options = {"folds": 1, "features": ["signal"]}
    a = quick(ROWS, out="a", **options)
    options |= {"features": ["signal", "gappy"], "train": "20d", "models": "tree max_depth=2"}
    b = quick(ROWS[1:], rule="[bold]big: amount > 9", **options)
    found = ff.compare("a", b)
    changes = {(each["topic"], each["name"]): (each["a"], each["b"]) for each in found.results["differences"]}
    assert changes["data", "rows"] == (3000, 2999)
    assert changes["features", "features"] == (["signal"], ["signal", "gappy"])
    assert {key: pair for key, pair in changes.items() if key[0] in ("plan", "parameters", "versions")} == {
        ("plan", "train"): ("21d", "20d"),
        ("parameters", "max_depth"): (3, 2),
    }
    assert "[bold]big" in str(found)
    same = ff.compare(a, "a")
    assert same.results["differences"] == []
    assert "the same scores" in str(same)


NAMELESS = ROWS.drop("order_id")
RENUMBERED = ROWS[1:].with_columns(pl.col("order_id") - 1)
HIDDEN = ROWS.with_columns(is_fraud=pl.when(pl.col("order_id") % 50 > 0).then("is_fraud"))


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (lambda: scored(test_start="2018-07-09", test="7d", folds=1), "No row was tested by both"),
        (
            lambda: with_scores(label=pl.when(id=1900).then(1 - pl.col("label")).otherwise("label")),
            "labels of 1 of",
        ),
        (lambda: with_scores(weight=2.0), "weights of"),
        (lambda: with_scores(pl.col("id") // 2), "share their id"),
        (lambda: replace(signal(), scores=signal().scores.filter(label=0)), "both frauds and genuine"),
        (lambda: scored(rows=NAMELESS[1:]), "row numbers"),
        (lambda: scored(rows=RENUMBERED), "differ in time"),
        (lambda: scored("live", HIDDEN), "no known outcome"),
        (lambda: quick(ROWS, validation="repeated", features=["signal"]), "repeated validation"),
        (lambda: ff.backtest(ROWS, validation="shuffled", models="tree", folds=2), "shuffled validation"),
    ],
)
def test_a_doubtful_pairing_gets_a_reason_and_no_verdict(other, reason):
    found = ff.compare(signal(), other())
    assert found.results["paired"]["verdict"] == "cannot tell"
    assert reason in found.results["paired"]["reason"]
    assert "Cannot tell" in str(found)


def test_row_numbers_pair_only_where_the_rows_are_the_same():
    first = scored(rows=NAMELESS)
    assert paired(first, scored("live", NAMELESS))["verdict"] == "better"
    assert "row numbers" in paired(first, scored("live", NAMELESS.reverse()))["reason"]


def test_a_run_without_a_record_compares_and_says_what_is_unknown():
    folder = Path(__file__).parents[1] / "fixtures" / "format-1" / "boosted"
    again = ff.backtest(**ff.read_config(folder / "run.toml"), no_cache=True)
    found = ff.compare(folder, again)
    assert {each["topic"] for each in found.results["differences"]} <= {"model", "features", "versions"}
    assert found.results["paired"]["rows"] == again.scores.filter(stage="test").height
    assert "recorded for A." in str(found)


def test_only_runs_compare():
    for wrong, message in ((ROWS, "Cannot compare a DataFrame"), ("absent", "not a whole saved run")):
        with pytest.raises(ff.InputError, match=message):
            ff.compare(signal(), wrong)
