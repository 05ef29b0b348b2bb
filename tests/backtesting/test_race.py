import pytest
from payments import PLAN, orders, simulated, untimed
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

import fraudfold as ff
from fraudfold.backtesting import spec
from fraudfold.evaluation.validation_estimate import FINALISTS

OPTIONS = PLAN | {"folds": 4, "test": "5d", "no_cache": True}
HOPELESS = "tree max_depth=1 without=signal+gappy+live+country"


@pytest.fixture
def raced(monkeypatch):
    """A backtest whose default search is these models."""

    def run(models, rows=30_000, **options):
        monkeypatch.setattr(spec, "default_search", lambda *_, **__: models)
        return ff.backtest(orders(rows), **(OPTIONS | options))

    return run


def dropped(run):
    return {each["name"]: each["dropped"] for each in run.results["candidates"] if "dropped" in each}


def test_a_hopeless_candidate_goes_after_the_newest_fold_and_the_winner_is_as_without_a_race(raced):
    run = raced([HOPELESS, "logistic"])
    alone = {name: ff.backtest(orders(30_000), models=name, **OPTIONS) for name in (HOPELESS, "logistic")}
    newest = [each.scores.filter(stage="validation", fold=3) for each in alone.values()]
    behind, ahead = (pytest.approx(average_precision_score(each["label"], each["score"])) for each in newest)
    assert dropped(run) == {
        HOPELESS: {"folds": 1, "value": behind, "leader": "logistic", "leader_value": ahead}
    }
    assert run.scores.equals(alone["logistic"].scores)
    assert run.summary["dropped"].to_list() == [True, False]
    assert "failed" not in str(run)
    for shown in (" ".join(str(ff.open_run(run.save("run"))).split()), run.report()):
        assert "and so not tested: 1 at 0." in " ".join(shown.split())


def test_equals_are_not_dropped_until_only_the_finalists_are_wanted(raced):
    run = raced("logistic C=1,1.001,1.002,1.003,1.004,1.005", rows=3000)
    assert [each["folds"] for each in dropped(run).values()] == [4] * (6 - FINALISTS)
    assert all(each["value"] <= each["leader_value"] for each in dropped(run).values())


@pytest.mark.parametrize("options", [{}, {"select": "savings", "alert_cost": 2}, {"validation": "repeated"}])
def test_the_outcome_depends_on_neither_jobs_nor_the_cache(raced, options):
    models = [HOPELESS, "tree max_depth=2,5", "logistic"]
    runs = [raced(models, rows=9000, jobs=jobs, no_cache=False, **options) for jobs in (1, 2)]
    runs.append(raced(models, rows=9000, jobs=2, **options))
    assert HOPELESS in dropped(runs[0])
    assert untimed(runs[0].results) == untimed(runs[1].results) == untimed(runs[2].results)


class FailsOnOlderRows(LogisticRegression):
    def fit(self, X, y):
        if len(y) == self.max_iter:
            raise RuntimeError("out of luck")
        return super().fit(X.select("signal"), y)

    def predict_proba(self, X):
        return super().predict_proba(X.select("signal"))


def test_a_leader_that_fails_later_puts_nobody_out(raced):
    oldest = ff.inspect(orders(30_000), **OPTIONS).results["folds"][0]["train_rows"]
    run = raced([FailsOnOlderRows(max_iter=oldest), HOPELESS])
    assert (run.selected, dropped(run)) == (HOPELESS, {})
    assert "out of luck" in run.results["candidates"][0]["error"]


def test_models_that_the_user_names_get_every_figure():
    run = ff.backtest(orders(30_000), models=[HOPELESS, "logistic"], **OPTIONS)
    assert not run.summary["test_average_precision"].has_nulls()


@pytest.mark.parametrize(
    ("rate", "second"), [(0.08, "boosted num_leaves=31"), (0.3, "boosted_large keep_genuine=1")]
)
def test_the_default_search_has_large_trees_where_fraud_is_ample(rate, second):
    request = spec.BacktestRequest.check(spec.ExperimentOptions(**PLAN))
    first, other = request.for_data(ff.read(orders(30_000, rate))).candidates
    assert first.name == "boosted" and other.name.startswith(second)


@pytest.mark.parametrize(
    ("reports", "delay", "both"), [("3d", "14d", True), ("3d", "7d", False), (None, "14d", False)]
)
def test_the_default_search_tries_immature_rows_where_reports_can_label_some(reports, delay, both):
    options = spec.ExperimentOptions(**(PLAN | {"delay": delay, "test": "13d", "test_start": "2018-06-18"}))
    request = spec.BacktestRequest.check(options)
    candidates = request.for_data(ff.read(simulated(report_delay=reports))).candidates
    assert {each.immature for each in candidates} == {False, both}
