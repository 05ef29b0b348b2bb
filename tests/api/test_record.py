import json
import re
import shutil
import tomllib
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
import pytest
from payments import orders, quick, untimed
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import fraudfold as ff

CODES = ("data_differ", "plan_differs", "settings_differ", "versions_differ", "not_recorded")
ROWS = orders(1500)
small = partial(quick, ROWS, folds=1, features=["signal", "amount"])


def told(run):
    return {each["code"]: each["level"] for each in run.results["findings"] if each["code"] in CODES}


def message(run, code):
    return next(each.message for each in run.findings if each.code == code)


def again(folder="project/runs/first", **changes):
    return ff.evaluate(**(ff.read_config(f"{folder}/run.toml") | changes))


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    project = tmp_path_factory.mktemp("record") / "project"
    project.mkdir()
    ROWS.write_csv(project / "orders.csv")
    rule = "listed: order_id = 41114111"
    ff.evaluate(project / "orders.csv", score="live", rule=rule, folds=1, out=project / "runs/first")
    return project


@pytest.fixture
def first(stored):
    """A copy of that project, in the working directory."""
    return ff.open_run(shutil.copytree(stored, Path("project")) / "runs/first")


def test_the_record_has_what_was_resolved_but_no_condition_or_path(first, stored):
    record = first.results["record"]
    assert record["versions"]["polars"] == pl.__version__
    wanted = {"delay": "7d", "policy": "f1", "label": "is_fraud", "seed": 0, "block": "off"}
    assert record["settings"].items() >= wanted.items()
    assert first.results["plan"]["test_start"].startswith(record["settings"]["test_start"])
    assert not re.search(f"41114111|{stored}", Path("project/runs/first/results.json").read_text())


def test_a_moved_project_reruns_on_its_own_data_and_says_nothing(first):
    Path("deep").mkdir()
    Path("project").rename("deep/moved")
    run = again("deep/moved/runs/first")
    assert Path(tomllib.loads(run.config)["source"]).samefile("deep/moved/orders.csv")
    assert untimed(run.results) == untimed(first.results)


def test_a_run_copied_alone_finds_its_data_or_says_that_they_are_others(first, stored):
    shutil.copytree("project/runs/first", "elsewhere/runs/first")
    assert ff.read_config("elsewhere/runs/first/run.toml")["source"] == str(stored / "orders.csv")
    ROWS.with_columns(pl.col("amount") + 1).write_csv("elsewhere/orders.csv")
    assert told(again("elsewhere/runs/first")) == {"data_differ": "warning"}


def test_a_run_saved_again_elsewhere_still_names_its_data(first):
    assert Path(ff.read_config(first.save("copy") / "run.toml")["source"]).samefile("project/orders.csv")


def test_a_shorter_file_is_a_warning_about_the_data_and_the_plan_whatever_else_was_asked(first):
    ROWS.head(1300).write_csv("project/orders.csv")
    run = again(policy="recall:0.5")
    assert told(run) == {"data_differ": "warning", "plan_differs": "warning", "settings_differ": "note"}
    assert re.search(r"1,300 rows .* against 1,500", message(run, "data_differ"))
    assert f"test_start was {first.results['plan']['test_start'][:10]}" in message(run, "plan_differs")


def test_new_labels_are_told_from_new_rows(first):
    ROWS.with_columns(pl.max_horizontal("is_fraud", pl.col("order_id") < 5)).write_csv("project/orders.csv")
    assert "the rows are the same" in message(again(), "data_differ")


def test_what_was_asked_for_is_only_stated_and_quotes_no_condition(first):
    ROWS.head(1300).write_csv("other.csv")
    run = again(source="other.csv", folds=2, rule="listed: order_id = 5")
    assert told(run) == dict.fromkeys(CODES[:3], "note")
    assert "folds was 1 and is 2" in message(run, "plan_differs")
    assert "41114111" not in json.dumps(run.results)


def test_other_versions_and_a_missing_record_are_notes_and_a_damaged_one_is_refused(first):
    path = Path("project/runs/first/run.toml")
    text = path.read_text()
    path.write_text(text.replace(f'polars = "{pl.__version__}"', 'polars = "0.1"'))
    assert f"polars was 0.1 and is {pl.__version__}." in message(again(), "versions_differ")
    path.write_text(text.partition("[record]")[0])
    assert told(again()) == {"not_recorded": "note"}
    path.write_text(text.replace("data_hash", "hash"))
    with pytest.raises(ff.InputError, match="record is damaged"):
        again()


def test_inspect_checks_the_data_and_the_plan():
    small(out="run")
    settings = ff.read_config("run/run.toml")
    assert told(ff.inspect(ROWS, **settings)) == {}
    assert told(ff.inspect(ROWS[1:], **settings | {"test": "6d"})) == {
        "data_differ": "warning",
        "plan_differs": "note",
    }


def full_params(models, **options):
    return [each["full_params"] for each in small(models=models, **options).results["candidates"]]


def test_full_parameters_have_each_librarys_defaults_also_from_a_shared_fit_and_the_cache():
    models = ["tree max_depth=2", "boosted n_estimators=2,3", "xgboost n_estimators=2,3"]
    found = tree, fewer, more, xgboost, _ = full_params(models, seed=4, no_cache=False)
    assert tree.items() >= DecisionTreeClassifier(max_depth=2, random_state=4).get_params().items()
    assert (fewer["num_iterations"], more["num_iterations"], xgboost["n_estimators"]) == (2, 3, 2)
    assert fewer["min_data_in_leaf"] == lightgbm.LGBMClassifier().min_child_samples
    assert (fewer["num_leaves"], fewer["seed"], fewer["keep_genuine"]) == (7, 4, "auto")
    assert (xgboost["max_depth"], xgboost["learning_rate"]) == (6, 0.3)  # as its manual has them
    assert full_params(models, seed=4, no_cache=False) == found


class Remembering(LogisticRegression):
    def __init__(self, cards=(), table=None, splits=None, token=None):
        super().__init__()
        self.cards, self.table, self.splits, self.token = cards, table, splits, token


def test_an_own_estimators_parameters_are_text_without_rows_or_addresses():
    cards = list(range(41110000, 41110025))
    own = Remembering(cards, pl.DataFrame({"card": cards[:2]}), PredefinedSplit(cards), object())
    boosted = lightgbm.LGBMClassifier(n_estimators=2, class_weight={0: 1, 1: 3})
    steps = FunctionTransformer(lambda rows: np.asarray(rows)), boosted
    odd, pipeline = full_params([own, make_pipeline(*steps)])
    assert not re.search("4111|0x", json.dumps([odd, pipeline]))
    assert odd["cards"] == "list of 25"
    assert pipeline["functiontransformer__func"].endswith("<lambda>")
    assert pipeline["lgbmclassifier__class_weight"] == {"0": 1, "1": 3}
    assert pipeline["lgbmclassifier__max_bin"] == 255
