from datetime import datetime

import pytest
from payments import PLAN, quick, simulated
from sklearn.metrics import average_precision_score

import fraudfold as ff

OPTIONS = PLAN | {"models": "tree max_depth=4", "no_cache": True}


def arms(kind, source=None, **options):
    run = ff.study(kind, simulated() if source is None else source, **(OPTIONS | options))
    return run, {
        arm["name"]: arm["test"]["average_precision"]["folds"] for arm in run.results["study"]["arms"]
    }


def figures(run):
    return run.results["candidates"][0]["test"]["average_precision"]["folds"]


def test_each_training_length_gives_what_a_backtest_with_it_would():
    run, found = arms("train", arms="7d,21d,40d")
    assert found == {train: figures(quick(**(OPTIONS | {"train": train}))) for train in ("7d", "21d", "40d")}
    assert run.results["study"]["reference"] == "40d"
    assert "7d of training" in str(run)


def test_a_delay_changes_what_is_known_but_not_the_rows():
    run, found = arms("delay", arms="1d,14d", block="off")
    assert found == {
        d: figures(quick(**(OPTIONS | {"delay": d, "block": "off"}))) for d in ("1d", "7d", "14d")
    }
    # A backtest with faster labels would block more cards. A study does not.
    run, found = arms("delay", arms="1d")
    assert found["7d"] == figures(run)
    assert found["1d"] != figures(quick(**(OPTIONS | {"delay": "1d"})))


def test_with_report_times_the_reference_is_the_labels_as_they_came():
    run, found = arms("delay", simulated(report_delay="3d"))
    assert list(found) == ["1d", "3d", "7d", "14d", "28d", "as reported"]
    assert found["as reported"] == figures(run)
    assert "as they really came" in run.results["study"]["sentence"]


def test_a_frozen_model_is_the_first_folds_model_on_later_windows():
    options = {"folds": 3, "block": "off"}
    run, found = arms("retrain", **options)
    assert list(found) == ["7d", "14d", "never"]
    assert found["7d"] == figures(run)
    frozen = quick(**(OPTIONS | options | {"folds": 1, "test": "21d"})).scores.filter(stage="test")
    weeks = frozen.group_by((frozen["time"] - datetime(2018, 7, 1)).dt.total_days() // 7, maintain_order=True)
    assert found["never"] == pytest.approx(
        [average_precision_score(week["label"], week["score"]) for _, week in weeks]
    )
    assert found["14d"] == [*found["never"][:2], found["7d"][2]]
    oldest = run.results["study"]["decay"][-1]
    assert (oldest["frozen"]["average_precision"], oldest["fresh"]["average_precision"]) == (
        found["never"][2],
        found["7d"][2],
    )


def test_an_open_training_length_gives_way_to_the_longest_delay():
    usual, _ = arms("delay", arms="1d", train=None)
    demanding, _ = arms("delay", arms="75d", train=None)
    assert demanding.results["plan"]["train"] == "16d" != usual.results["plan"]["train"]


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("dealy", {}, "Did you mean delay"),
        ("train", {"arms": "7d,200d"}, "200d does not fit.*84 days"),
        ("train", {"arms": "7d"}, "at least two"),
        ("retrain", {"arms": "10d"}, "whole windows"),
        ("delay", {"validation": "shuffled"}, "in time"),
    ],
)
def test_impossible_studies_say_why(kind, options, message):
    with pytest.raises(ff.InputError, match=message):
        arms(kind, **options)


def test_retraining_is_studied_on_several_windows_where_a_backtest_would_take_one():
    month = ff.simulate(cards=150, terminals=300, days=31)
    assert ff.inspect(month).results["plan"]["folds"] == 1
    run = ff.study("retrain", month, models="tree max_depth=4", no_cache=True)
    assert [arm["name"] for arm in run.results["study"]["arms"]][2:] == ["never"]


@pytest.mark.parametrize(
    ("kind", "options", "culprit"),
    [
        ("retrain", {"folds": 1}, "folds"),
        ("retrain", {"arms": "10d"}, "arms"),
        ("train", {"arms": "7d"}, "arms"),
    ],
)
def test_a_study_that_does_not_fit_names_the_flag_without_which_it_does(kind, options, culprit):
    with pytest.raises(ff.InputError, match=f"Leave out {culprit}=.$"):
        arms(kind, **options)
    assert len(arms(kind, **{culprit: None})[1]) > 1


def test_a_study_is_not_told_to_shuffle():
    with pytest.raises(ff.InputError, match=r"name it with time=.*cannot support") as refusal:
        ff.study("delay", simulated(), time="none")
    assert "shuffled" not in str(refusal.value)
