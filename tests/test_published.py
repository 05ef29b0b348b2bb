"""The examples against the figures that their sources published. Skipped without the public data."""

import json
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

import fraudfold as ff
from fraudfold.durations import DAY
from fraudfold.validation.label_delay import plan_delay
from fraudfold.validation.options import SplitOptions

EXAMPLES = Path(__file__).parents[1] / "examples"
SIZES = {
    "validation": [(66_864, 57_182), (67_574, 57_800), (66_954, 57_931), (66_928, 58_505)],
    "test": [(67_240, 58_264), (66_975, 57_937), (67_080, 58_337), (67_049, 57_604)],
}
KEYS = ["strategy", "stage", "rows", "max_depth", "metric"]

chapter, weights = (
    SimpleNamespace(**runpy.run_path(str(EXAMPLES / name)))
    for name in ("handbook_trees.py", "class_weights.py")
)


@pytest.fixture(scope="module")
def published(shared):
    return pl.read_parquet(shared / "data/handbook/features.parquet")


@pytest.fixture(scope="module")
def raw(shared):
    return shared / "data/handbook/transactions.parquet"


@pytest.fixture(scope="module")
def expected(shared):
    return pl.read_csv(shared / "expected/handbook_trees.csv")


def prequential(expected, stage, depth):
    rows = expected.filter(strategy="prequential", stage=stage, rows="assessed", max_depth=depth)
    return dict(rows.select("metric", "expected").rows())


def sizes(results, stage):
    return [(fold["train_rows"], fold["rows"]) for fold in results["folds"] if fold["stage"] == stage]


@pytest.mark.parametrize(
    ("strategy", "depths"), [("holdout", [2, 7, 20]), ("repeated", [3]), ("prequential", [2, 4])]
)
def test_a_backtest_reproduces_the_validation_chapter(published, expected, strategy, depths):
    run = chapter.backtest(published, strategy, depths, no_cache=True)
    wanted = expected.filter(pl.col("max_depth").is_in(depths), strategy=strategy)
    both = wanted.join(chapter.figures(run), on=KEYS)
    assert both.height == wanted.height > 0
    for row in both.iter_rows(named=True):
        tolerance = 1e-3 if row["max_depth"] > 10 else 1e-6
        assert [row["mean"], row["std"]] == pytest.approx(
            [row["expected"], row["expected_std"]], abs=tolerance
        )
    if strategy == "prequential":
        assert {stage: sizes(run.results, stage) for stage in SIZES} == SIZES


@pytest.mark.parametrize(
    ("stage", "start", "depth"), [("validation", "2018-07-04", 3), ("test", "2018-08-08", 2)]
)
def test_a_plain_grid_search_reproduces_it_too(published, expected, stage, start, depth):
    roles = {"time": "TX_DATETIME", "card": "CUSTOMER_ID"}
    X, y = published.select(*roles.values(), *chapter.FEATURES), published["TX_FRAUD"]
    cv = ff.Prequential(**roles, start=start, train="7d", delay="7d", test="7d", folds=4)
    assert [(len(train), len(assess)) for train, assess in cv.split(X, y)] == SIZES[stage]

    pick = FunctionTransformer(lambda rows: rows.select(chapter.FEATURES))
    pipeline = Pipeline([("pick", pick), *chapter.PIPELINE.steps])
    search = GridSearchCV(
        pipeline, {"tree__max_depth": [depth]}, cv=cv, scoring=ff.scorer(**roles), refit=False
    )
    results = search.fit(X, y).cv_results_
    found = {metric: results[f"mean_test_{metric}"][0] for metric in chapter.METRICS}
    assert found == pytest.approx(prequential(expected, stage, depth), abs=1e-6)


@pytest.mark.slow
def test_one_command_on_the_raw_data_comes_close(raw, expected):
    flags = ["--features", "handbook", "--model", "tree max_depth=2,3,4", "--train", "7d"]
    flags += ["--test-start", "2018-08-08", "--no-cache", "--out", "run"]
    subprocess.run([sys.executable, "-m", "fraudfold", "backtest", raw, *flags], check=True)
    results = json.loads(Path("run/results.json").read_text())
    for stage in SIZES:
        assert sizes(results, stage) == SIZES[stage]
        for depth, candidate in zip((2, 3, 4), results["candidates"], strict=True):
            found = {metric: candidate[stage][metric]["mean"] for metric in chapter.METRICS}
            assert found == pytest.approx(prequential(expected, stage, depth), abs=0.003)


def test_our_features_are_the_published_ones(raw, published):
    built = ff.build_features(raw, features="handbook")
    assert built.columns[-15:] == chapter.FEATURES
    ours = published.select("TRANSACTION_ID").join(built, on="TRANSACTION_ID", maintain_order="left")
    same_second = published.select("CUSTOMER_ID", "TX_DATETIME").is_duplicated()
    assert same_second.sum() <= 58
    for name in chapter.FEATURES:
        rows = ~(same_second & name.startswith("CUSTOMER_ID"))
        np.testing.assert_allclose(
            ours[name].filter(rows), published[name].filter(rows), rtol=2**-23, atol=1e-9, err_msg=name
        )


def test_the_scenario_and_the_time_counters_are_left_out_and_named(raw):
    inspection = ff.inspect(raw)
    assert inspection.results["dropped"] == {
        "TX_FRAUD_SCENARIO": "gives the label away",
        "TX_TIME_SECONDS": "merely counts time",
        "TX_TIME_DAYS": "merely counts time",
    }
    assert not set(inspection.results["dropped"]) & set(inspection.results["features"])
    assert all(name in repr(inspection) for name in inspection.results["dropped"])


def test_the_class_weight_study_is_reproduced_for_logistic_regression(shared):
    found = weights.sweep(shared / "data/ulb/creditcard.csv.gz", [weights.LOGISTIC], no_cache=True)
    wanted = pl.read_csv(shared / "expected/ulb_class_weights.csv").filter(model="logistic").drop("model")
    np.testing.assert_allclose(found.select(wanted.columns), wanted, atol=0.005, rtol=0)
    assert found["fraud_weight"][found["f1"].arg_max()] == 10


def test_real_reports_give_a_delay_over_a_year_and_a_question_over_two_months(shared):
    """Nine in ten of the first two months' frauds took up to 49 days, which those months alone hide."""
    folder = shared / "data/reported"
    tx = ff.read(folder / "transactions.csv", labels=folder / "labels.csv")
    assert 28 * DAY <= plan_delay(tx, SplitOptions()).timing.delay <= 35 * DAY
    with pytest.raises(ff.InputError, match="too young"):
        plan_delay(tx, SplitOptions(as_of=tx.first + 60 * DAY))
