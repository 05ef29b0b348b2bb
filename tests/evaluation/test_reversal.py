"""Scores where lower is riskier."""

import polars as pl
import pytest

import fraudfold as ff
from tests.payments import codes, orders, quick


def trusted():
    return orders().with_columns(trust=1000 - pl.col("live"))


def test_a_reversed_score_gives_its_mirrors_figures_on_its_own_scale():
    run = ff.evaluate(trusted(), score="trust", reverse="TRUST", by="country", out="run")
    mirror = ff.evaluate(trusted(), score="live", by="country")
    assert run.results["intervals"] == mirror.results["intervals"]
    assert run.threshold == ff.open_run("run").threshold == 1000 - mirror.threshold
    assert run.scores["score"].equals(1000 - mirror.scores["score"])
    assert run.scores["alert"].equals(run.scores["score"] <= run.threshold)

    def thresholds(value, key=None):
        if isinstance(value, dict):
            return [each for name, part in value.items() for each in thresholds(part, name)]
        if isinstance(value, list):
            return [each for part in value for each in thresholds(part, key)]
        return [value] if key == "threshold" and value is not None else []

    def of_the_score(results):
        charts = results["charts"] | {"curves": results["charts"]["curves"][:1]}
        threshold = results["threshold"] | {"by_expected_loss": None}
        return thresholds(results | {"baselines": [], "charts": charts, "threshold": threshold})

    own, other = (of_the_score(each.results) for each in (run, mirror))
    assert own == [1000 - value for value in other]
    assert f"Alert at score ≤ {run.threshold:g}," in str(run)
    assert f'≤ <b data-reading="threshold">{run.threshold:g}<' in run.report()
    assert ff.evaluate(**ff.read_config("run/run.toml"), source=trusted()).threshold == run.threshold


def test_the_finding_says_which_way_to_turn_a_score():
    for options, advice in (({}, "add --reverse trust"), ({"reverse": "live"}, "Leave out --reverse live")):
        run = ff.evaluate(trusted(), score=["trust", "live"], **options)
        assert any(advice in finding.remedy for finding in run.findings)


def test_a_baseline_can_be_reversed():
    assert "reversed_score" in codes(quick(trusted().drop("live"), baseline="trust"))
    run = quick(trusted(), baseline=["trust", "live"], reverse="trust")
    trust, live = run.results["baselines"][-2:]
    assert trust["test"] == live["test"]
    assert trust["threshold"]["value"] == 1000 - live["threshold"]["value"]
    assert "reversed_score" not in codes(run)
    assert "Alert at score ≥" in str(run)


def test_only_a_score_can_be_reversed():
    with pytest.raises(ff.InputError, match=r'reverse="trust" is not a score.*baseline="trust"'):
        quick(trusted(), reverse="trust")
