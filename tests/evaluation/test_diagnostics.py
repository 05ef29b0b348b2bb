import re
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest
from payments import codes, orders, quick, simulated

import fraudfold as ff

MANY = orders(30_000)
LATE = pl.col("created_at") >= datetime(2018, 6, 25)
TESTED = pl.col("created_at") >= datetime(2018, 7, 1)
FRAUD = pl.col("is_fraud") == 1
TAIL = pl.col("created_at") >= datetime(2018, 7, 23)


def test_a_sound_run_raises_no_warning():
    assert [f.code for f in quick(MANY, models="logistic").findings if f.level == "warning"] == []


@pytest.mark.parametrize(
    ("code", "source", "options"),
    [
        ("few_frauds", orders(), {}),
        ("grid_edge", MANY, {"models": "tree max_depth=1,2,3"}),
        ("close_call", MANY, {"models": "logistic C=1,2"}),
        ("fraud_rate_drift", MANY.filter(~LATE | FRAUD | (pl.col("order_id") % 3 == 0)), {}),
        ("alert_drift", MANY.with_columns(pl.col("signal") + 1.5 * TESTED), {}),
        ("policy_missed", MANY.with_columns(pl.col("signal") + 1.5 * TESTED), {"policy": "precision:0.7"}),
        ("promise_missed", MANY.with_columns(pl.col("signal") * ~TESTED), {}),
        ("model_alert_rate", MANY.with_columns(pl.col("signal") + 3 * TAIL), {}),
        ("policy_unreachable", MANY, {"policy": "precision:0.99", "models": "tree max_depth=1"}),
        ("no_alerts_pay", MANY, {"policy": "savings", "alert_cost": 1e6}),
        ("baseline_not_beaten", MANY, {"features": ["gappy"], "baseline": "signal"}),
        ("suspected_leak", MANY.with_columns(note=FRAUD.cast(int)), {"include": "note"}),
        ("heavy_blocking", MANY.with_columns(card=pl.col("order_id") % 500), {"card": "card"}),
        ("nothing_to_learn", MANY.filter(~FRAUD | (pl.col("created_at").dt.week() != 25)), {"train": "5d"}),
        ("immature_labels", simulated(report_delay="8d"), {"delay": "2d", "test_start": None}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_doubt_is_raised_when_there_are_grounds(code, source, options):
    run = quick(source, **({"models": "logistic"} | options))
    assert code in codes(run)
    assert code in run.report()


def test_a_winner_that_fades_is_pointed_out():
    fading = MANY.with_columns(pl.col("signal") * ~LATE)
    run = ff.evaluate(fading, score=["signal", "live"], test_start="2018-07-01")
    assert run.selected == "signal"
    assert "rival_better" in codes(run)


def test_the_saved_models_alert_rate_is_that_of_scoring_the_newest_rows():
    run = quick(MANY, models="logistic")
    check = run.results["model"]["newest"]
    assert check["alert_rate"] == pytest.approx(
        run.model.score(MANY.tail(check["rows"]))["alert"].mean(), abs=1e-3
    )


def test_every_finding_comes_from_the_catalogue():
    made = [
        path.name
        for path in Path(ff.__file__).parent.rglob("*.py")
        if re.search(r"\bFinding\(", path.read_text())
    ]
    assert made == ["findings.py"]
