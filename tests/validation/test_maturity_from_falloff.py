import numpy as np
import polars as pl
import pytest
from histories import START
from late_labels import advice, world
from replay import DAY

import fraudfold as ff
from fraudfold.validation.options import SplitOptions
from fraudfold.validation.planner import make_plan
from fraudfold.validation.scores_plan import plan_for_scores

PLANNERS = pytest.mark.parametrize("planner", [make_plan, plan_for_scores])
FINAL_LABELS = {
    "steady": {"daily": 20},
    "scarce": {"daily": 0.5},
    "clustered": {"daily": 8, "size": 8},
    "rising": {"daily": 5, "rate": lambda day: np.exp(day / 100)},
    "falling": {"daily": 20, "rate": lambda day: np.exp(-day / 100)},
    "an attack that ended": {"daily": 20, "rate": lambda day: 1 + 5 * ((day > 70) & (day < 90))},
    "halved of late": {"daily": 50, "rate": lambda day: np.where(day > 100, 0.5, 1)},
}


@pytest.mark.parametrize("kind", FINAL_LABELS)
def test_final_labels_keep_the_assumed_delay(kind):
    for seed in range(6):
        plan = make_plan(world(seed, 120, **FINAL_LABELS[kind]).tx, SplitOptions())
        assert (plan.timing.delay, plan.delay_source) == (7 * DAY, "assumed")
        assert plan.unreported(START, START + 120 * DAY) == (0, 0)


@PLANNERS
@pytest.mark.parametrize(
    ("days", "late"),
    [
        (90, {"median": 3}),
        (240, {"median": 10, "size": 3}),
        (240, {"median": 10, "rate": lambda day: np.exp(day / 200)}),
        (365, {"median": 20}),
        (365, {"median": 45, "spread": 0.4}),
    ],
)
def test_the_delay_is_read_from_the_fall_off(planner, days, late):
    ratios = []
    for seed in range(5):
        made = world(seed, days, 40, **late)
        plan = planner(made.tx, SplitOptions())
        assert made.unreported(plan.folds[-1]) < 0.25
        assert plan.delay_source == ("inferred" if plan.timing.delay > 7 * DAY else "assumed")
        ratios.append(plan.timing.delay / DAY / made.delay)
    assert np.median(ratios) == pytest.approx(1, abs=0.25)


@PLANNERS
def test_labels_that_all_take_a_month_give_that_month(planner):
    plan = planner(world(0, 180, 20, median=30, spread=0).tx, SplitOptions())
    assert plan.delay_source == "inferred"
    assert 30 * DAY <= plan.timing.delay <= 31 * DAY


def test_an_inferred_delay_is_not_cut_just_to_test_more_of_an_early_wave():
    tx = world(0, 56, 60, median=4, rate=lambda day: 1 + 20 * (day < 5)).tx
    plan = make_plan(tx, SplitOptions())
    assert (plan.delay_source, plan.findings) == ("inferred", ())


def test_a_delay_too_long_for_two_stages_is_shortened_and_called_optimistic():
    made = world(0, 240, 100, median=25)
    assert make_plan(made.tx, SplitOptions()).delay_source == "inferred"
    plan = make_plan(made.tx, SplitOptions(validation="prequential"))
    assert (plan.delay_source, [finding.code for finding in plan.findings]) == ("shortened", ["short_delay"])
    assert made.unreported(plan.folds[-1]) < 0.3


@PLANNERS
@pytest.mark.parametrize(("median", "spread"), [(30, 1), (45, 0.3), (45, 0)])
def test_a_fall_off_longer_than_the_file_can_wait_is_a_question_whose_answer_works(planner, median, spread):
    for seed in range(3):
        tx = world(seed, 90, 30, median=median, spread=spread).tx
        with pytest.raises(ff.InputError) as question:
            planner(tx, SplitOptions())
        assert planner(tx, SplitOptions(**advice(question.value, "falls off|look older"))).folds


def test_one_month_with_late_labels_runs_and_knows_what_it_lacks():
    made = world(0, 30, 60, median=10)
    plan = make_plan(made.tx, SplitOptions())
    last = plan.folds[-1]
    assert 0.2 < plan.unreported(last.start, last.end)[0] < plan.unreported(last.start, last.end)[1]
    assert made.unreported(last) < plan.unreported(last.start, last.end)[1]


def test_keeping_more_of_the_newest_genuine_rows_is_no_fall_off():
    """Unweighted, the newest weeks' fraud rate is a small fraction of the earlier one."""
    made = world(0, 120, 0.5, kept=lambda day: np.where(day > 90, 1, 0.01))
    assert make_plan(made.tx, SplitOptions()).maturity is None
    unweighted = ff.read(made.tx.rows.select("time", "fraud").collect())
    assert make_plan(unweighted, SplitOptions(delay="7d", as_of=START + 120 * DAY)).maturity


def test_rows_whose_label_is_unknown_are_no_fall_off():
    rows = world(0, 120, 20).tx.rows.select("time", "fraud").collect()
    blank = rows.with_columns(fraud=pl.when(pl.col("time") < START + 115 * DAY).then("fraud"))
    assert make_plan(ff.read(blank), SplitOptions()).maturity is None
