"""Three small runs whose figures may only change on purpose. Run this file to store them afresh."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fraudfold as ff

STORED = Path(__file__).parent / "fixtures" / "golden.json"
JUDGED = {"alert_cost": 2, "top_k": 10, "folds": 2}


def payments():
    rows = ff.simulate(cards=150, terminals=300, days=120, seed=5, report_delay="3d")
    noise = np.random.default_rng(0).normal(size=rows.height)
    return rows.with_columns(
        live=(pl.col("TX_FRAUD") + pl.Series(noise)).round(3),
        channel=pl.format("shop {}", pl.col("TERMINAL_ID") % 2),
    )


RUNS = {
    "backtest": lambda: ff.backtest(
        payments(), models=["boosted n_estimators=20,40", "tree max_depth=3"], baseline="live", **JUDGED
    ),
    "evaluate": lambda: ff.evaluate(payments(), score="live", policy="alerts:3", by="channel", **JUDGED),
    "study": lambda: ff.study("delay", payments(), models="logistic", arms="1d,14d", **JUDGED),
}


def flat(value, path=""):
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from flat(each, f"{path}/{key}")
    else:
        yield path, value


def figures(run):
    """The decision and what it rests on, without timings and long tables."""
    kept = ("selected", "selection", "folds", "intervals", "expected", "comparisons", "shuffled", "model")
    results = run.results
    totals = run.scores.group_by("stage", "fold", maintain_order=True).agg(
        pl.col("label", "score", "probability", "alert").sum()
    )
    found = {name: results.get(name) for name in kept} | {
        "threshold": {part: results["threshold"][part] for part in ("value", "validation", "test")},
        "rivals": [each["selection"] for each in results["candidates"] + results["baselines"]],
        "segments": [each["recall"] for each in (results["segments"] or {}).get("rows", [])],
        "arms": [arm["against_reference"] for arm in results.get("study", {}).get("arms", [])],
        "findings": [each["code"] for each in results["findings"]],
        "scores": totals.rows(named=True),
    }
    return dict(flat(found))


@pytest.mark.parametrize("name", RUNS)
def test_the_figures_are_the_stored_ones(name):
    stored = json.loads(STORED.read_text())[name]
    near = {key: pytest.approx(value) if isinstance(value, float) else value for key, value in stored.items()}
    assert figures(RUNS[name]()) == near


if __name__ == "__main__":
    STORED.write_text(json.dumps({name: figures(run()) for name, run in RUNS.items()}, indent=0) + "\n")
