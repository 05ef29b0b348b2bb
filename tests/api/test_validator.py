"""One candidate's validation figure, without the test stage."""

import runpy
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest
from payments import PLAN, orders, quick, simulated
from sklearn.naive_bayes import GaussianNB

import fraudfold as ff
from fraudfold.backtesting import scheduler

OPTIONS = PLAN | {"no_cache": True}
SMALL = "boosted n_estimators=10 keep_genuine=0.3 early_stopping_rounds=2"
SHUFFLED = dict.fromkeys(["train", "delay", "test", "test_start"]) | {"validation": "shuffled"}


@pytest.mark.parametrize(
    ("source", "model", "options"),
    [
        (simulated, SMALL, {"select": "card_precision@5"}),
        (orders, GaussianNB(), {"select": "log_loss"}),
        (orders, ("tree", {"max_depth": 3}), {"select": "savings", "alert_cost": 5}),
        (orders, SMALL, SHUFFLED | {"select": "precision:0.5"}),
    ],
)
def test_the_figure_is_the_backtests(source, model, options):
    validate = ff.validator(source(), **OPTIONS | options)
    expected = quick(source(), models=model, **options).results["selection"]["validation"]
    assert validate(model) == pytest.approx(expected, rel=1e-12)
    assert list(validate.by_fold(model))[-1] == (2, validate(model))
    assert validate.direction == ("minimize" if options["select"] == "log_loss" else "maximize")


def test_features_are_built_once_and_folds_are_fitted_only_when_they_are_asked_for(monkeypatch):
    first = quick(orders()).results["candidates"][0]["validation"]["average_precision"]["folds"][0]
    calls, build, run = [], scheduler.build_partition, scheduler.run_fit_task
    monkeypatch.setattr(scheduler, "build_partition", lambda *given: calls.append("build") or build(*given))
    monkeypatch.setattr(scheduler, "run_fit_task", lambda task: calls.append("fit") or run(task))
    validate = ff.validator(orders(), **OPTIONS)
    assert next(validate.by_fold("tree max_depth=3")) == (1, pytest.approx(first))
    assert calls == ["build", "fit"]
    validate("tree max_depth=2")
    assert calls == ["build", "fit", "fit", "fit"]


def test_declared_features_give_the_figure_of_a_backtest_with_native_categories():
    declared = {"feature": ["initial = LEFT(country, 1)", "usual = mean(signal) by country over 2d"]}
    model = "lightgbm n_estimators=10 categories=native without=none"
    run = quick(orders(), models=model, **declared)
    assert {"initial", "usual"} < set(run.model.features)
    figure = ff.validator(orders(), **OPTIONS, **declared)(model)
    assert figure == pytest.approx(run.results["selection"]["validation"])


def test_threads_and_the_test_stage_change_no_figure():
    tested = pl.col("created_at") >= datetime(2018, 7, 1)
    changed = orders().with_columns(
        pl.when(tested).then(pl.col(c).reverse()).otherwise(c) for c in ("is_fraud", "signal")
    )
    models = [f"tree max_depth={depth}" for depth in range(1, 5)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(ff.validator(changed, **OPTIONS), models))
    assert found == list(map(ff.validator(orders(), **OPTIONS), models))


def test_mistakes_are_refused_and_what_a_model_did_not_get_is_a_warning():
    with pytest.raises(ff.InputError, match="Leave out models="):
        ff.validator(orders(), models="tree")
    validate = ff.validator(orders(), **OPTIONS)
    for model, words in {
        "tree max_depth=2,3": "not 2",
        "tree features=columns": "Give features=",
        "tree without=signal": "takes no without=",
        "tree depth=2": "no parameter depth",
        "lightgbm categorical_feature=town": "town is not among",
    }.items():
        with pytest.raises(ff.InputError, match=words):
            validate(model)
    with pytest.warns(UserWarning, match="no native categories"):
        validate("tree categories=native")
    with pytest.warns(UserWarning, match="select nothing"):
        ff.validator(orders(), validation="training", delay="7d")


def test_the_optuna_example_ends_in_a_backtest_of_its_best_trial():
    tune = runpy.run_path(str(Path(__file__).parents[2] / "examples/optuna_search.py"))["tune"]
    study, run = tune(orders(), trials=3, **OPTIONS)
    assert run.results["selection"]["validation"] == pytest.approx(study.best_value)
