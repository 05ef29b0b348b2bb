import copy
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from plotly.graph_objects import Figure

import fraudfold as ff
from fraudfold.report.plots.selection import sweep_charts, sweeps
from fraudfold.report.slider import stops
from fraudfold.results.json import from_json, to_json
from fraudfold.results.schema import RunResult


def test_figures_are_plotly_objects_with_titles_and_labelled_axes(swept):
    expected = {
        "thresholds",
        "precision_recall",
        "roc",
        "calibration",
        "daily",
        "by_k",
        "segments",
        "timeline",
    }
    expected |= {
        "importance",
        "maturity",
        "frauds_by_day",
        "fraud_by_hour",
        "weights_at_half",
        "recall by fold",
    }
    assert set(swept.figures) >= expected
    for figure in swept.figures.values():
        assert isinstance(figure, Figure)
        assert figure.layout.title.text and figure.layout.xaxis.title.text
        assert figure.layout.yaxis.title.text or figure.layout.yaxis.ticktext


@pytest.mark.parametrize("parameter", ["max_depth", "fraud_weight"])
@pytest.mark.parametrize("metric", ["average_precision", "roc_auc", "card_precision@10"])
def test_each_metric_is_drawn_against_each_parameter_with_its_band(swept, metric, parameter):
    figure, chosen = swept.figures[f"{metric} by tree {parameter}"], to_json(swept.typed().winner)
    value = chosen["params"][parameter]
    assert figure.layout.shapes[0].x0 == value
    stages = {"validation": chosen["validation"], "test": chosen["test"], "training": chosen["train"]["test"]}
    for stage, figures in stages.items():
        band, means = (trace for trace in figure.data if trace.name == stage)
        mean, reach = figures[metric]["mean"], 2 * figures[metric]["std"]
        assert means.y[means.x.index(value)] == mean
        edges = [y for x, y in zip(band.x, band.y, strict=True) if x == value]
        assert edges == pytest.approx([min(mean + reach, 1), max(mean - reach, 0)])


def test_models_and_values_that_are_not_numbers_get_named_ticks(swept):
    results = copy.deepcopy(swept.results)
    for each, (model, depth) in zip(
        results["candidates"], [("a", None), ("a", 10), ("a", 2), ("b", 1)], strict=False
    ):
        each |= {"model": model, "params": {"depth": depth}}
    results = from_json(results, RunResult)
    ticks = {each.name: next(sweep_charts(results, each)).x["ticktext"] for each in sweeps(results)}
    assert ticks == {"model": ["a", "b"], "a depth": ["2", "10", "None"]}


def test_the_explorers_counts_are_exact(payments):
    run = ff.evaluate(payments, score="live", alert_cost=2)
    rows, test = stops(run.typed()), run.scores.filter(stage="test")
    assert 100 < len(rows) < test["score"].n_unique() / 10
    for row in rows:
        alerted = test.filter(pl.col("score") >= row["threshold"])
        caught, missed = alerted["label"].sum(), test["label"].sum() - alerted["label"].sum()
        assert (row["tp"], row["fp"], row["fn"]) == (caught, alerted.height - caught, missed)
        assert row["tn"] == test.height - alerted.height - missed
        assert row["value_caught"] == pytest.approx(alerted.filter(label=1)["amount"].sum())
        assert row["cost"] == pytest.approx(2 * alerted.height + row["value_missed"])


def test_thinned_curves_keep_their_shape():
    random = np.random.default_rng(0)
    label = random.random(200_000) < 0.02
    run = ff.evaluate(
        pl.DataFrame({"label": label, "score": 2 * label + random.normal(size=len(label))}), score="score"
    )
    test = run.scores.filter(stage="test")
    exact, whole = (
        ff.metrics.ranking(test["label"], test["score"]),
        ff.metrics.roc_curve(test["label"], test["score"]),
    )
    roc, steps = run.figures["roc"].data[0], run.figures["precision_recall"].data[0]
    assert len(roc.x) < 250
    assert np.abs(np.interp(whole["fpr"], roc.x, roc.y) - whole["recall"].to_numpy()).max() < 0.02
    assert np.trapezoid(roc.y, roc.x) == pytest.approx(exact.roc_auc, abs=0.002)
    assert np.diff(steps.x) @ steps.y[1:] == pytest.approx(exact.average_precision, abs=0.01)


def test_the_timeline_shows_each_folds_windows(swept):
    training, waiting, _, test = swept.figures["timeline"].data
    last = swept.results["folds"][-1]
    assert (waiting.base[-1], test.base[-1]) == (last["train_end"], last["start"])
    assert training.base[-2:] == (last["train_start"], swept.results["model"]["train_start"])


def test_offsets_are_drawn_as_day_numbers(undated):
    assert {"timeline", "daily", "frauds_by_day"} <= set(undated.figures)
    assert not any("1970-" in figure.to_json() for figure in undated.figures.values())


def test_a_study_draws_its_arms_and_their_intervals(studied):
    arms, (drawn, _) = studied.results["study"]["arms"], studied.figures["study"].data
    assert list(drawn.y) == [arm["value"] for arm in arms]
    assert np.add(drawn.y, drawn.error_y.array) == pytest.approx([arm["high"] for arm in arms])
    assert [trace.name for trace in studied.figures["decay"].data] == ["retrained", "frozen"]


def test_settings_that_only_change_together_are_drawn_once(swept):
    first = to_json(swept.typed().winner)
    candidates = [first | {"params": {}}, first | {"name": "other", "params": {"leaves": 31, "extra": True}}]
    (sweep,) = sweeps(replace(swept, results=swept.results | {"candidates": candidates}).typed())
    assert (sweep.parameter, sweep.values) == ("leaves, extra", ["31, True", "default"])


def test_every_baseline_has_a_curve(payments):
    run = ff.evaluate(payments.with_columns(a="live", b=-pl.col("live")), score="live", baseline=["a", "b"])
    names = {trace.name for trace in run.figures["roc"].data}
    assert names >= {"the live score (a)", "the live score (b)", "largest amount first"}


def test_a_reversed_scores_curve_gives_thresholds_on_its_own_scale(payments):
    run = ff.evaluate(
        payments.with_columns(safe=-pl.col("live")), score="live", baseline="safe", reverse="safe"
    )
    ours, theirs = (trace.text[1] for trace in run.figures["roc"].data[:2])
    assert theirs == f"score ≤ -{float(ours.removeprefix('score ≥ ').removesuffix('<br>')):.3g}<br>"


def test_without_alerts_no_point_is_marked_as_chosen(silent):
    assert "chosen threshold" not in {trace.name for trace in silent.figures["roc"].data}
