import re
from datetime import datetime, timedelta
from functools import cache

import numpy as np
import pytest
from histories import START
from hypothesis import example, given, settings
from hypothesis import strategies as st
from replay import DAY, HOUR

import fraudfold as ff
from fraudfold.errors import with_flags
from fraudfold.validation.options import SplitOptions
from fraudfold.validation.planner import make_plan
from fraudfold.validation.scores_plan import plan_for_scores

WEEK = 7 * DAY
UNITS = {"d": DAY, "h": HOUR, "m": HOUR / 60}


@pytest.fixture(scope="module")
def export(export):
    return cache(export)


def planned(tx, warm_up=timedelta(), **options):
    return make_plan(tx, SplitOptions(**options), warm_up=warm_up)


def assert_sound(plan, tx):
    """Every window lies in the file, holds only mature labels, and keeps its distance."""
    delay = plan.timing.delay
    validation, test = plan.folds[: -plan.per_stage], plan.folds[-plan.per_stage :]
    assert [{fold.stage for fold in each} for each in (validation, test)] == [{"validation"}, {"test"}]
    assert len(validation) == plan.per_stage or plan.strategy == "training"
    assert validation[-1].end + delay == test[0].start == plan.test_start
    assert max(test[-1].end, plan.final.train_end) <= plan.timing.as_of - delay
    assert test[-1].end <= tx.last + DAY
    for fold in test if plan.strategy == "training" else plan.folds:
        assert tx.first - DAY < fold.train_start < fold.train_end == fold.start - delay
        assert fold.end - fold.start == plan.test


@pytest.mark.parametrize("days", [2, 3, 6, 11, 20, 30, 45, 61, 90, 183, 365, 1096])
@pytest.mark.parametrize(("rows", "rate"), [(3000, 0.02), (60_000, 0.01)])
def test_any_file_gets_a_sound_plan_with_fraud_in_every_window(export, days, rows, rate):
    tx = export(days, rows, rate=rate)
    plan = planned(tx, 30 * DAY)
    assert_sound(plan, tx)
    assert plan.timing.as_of - plan.timing.delay - plan.folds[-1].end < DAY
    times = tx.rows.filter(fraud=1).collect()["time"]
    for fold in plan.folds:
        assert times.is_between(fold.train_start, fold.train_end).any()
        assert times.is_between(fold.start, fold.end).any()
    assert (plan.timing.delay < WEEK) == any("optimistic" in finding.message for finding in plan.findings)


def test_millions_of_rows_over_years_get_weekly_folds_and_the_capped_training(export):
    plan = planned(export(1096, 2_000_000, rate=0.005), 30 * DAY)
    assert (plan.per_stage, plan.test, plan.timing.delay, plan.train) == (4, WEEK, WEEK, 26 * WEEK)


def test_training_is_the_longest_that_fits_after_the_warm_up(export):
    tx = export(183, 60_000)
    assert planned(tx).folds[0].train_start == START
    assert planned(tx, 30 * DAY).folds[0].train_start == START + 30 * DAY + WEEK
    assert {fold.train_start for fold in planned(tx, 30 * DAY, train="all").folds} == {START}


@pytest.mark.parametrize(("weekly", "weeks"), [(40, 1), (16, 2), (8, 4)])
def test_windows_lengthen_until_they_hold_about_30_frauds(export, weekly, weeks):
    assert planned(export(700, 20_000, rate=weekly / 200)).test == weeks * WEEK


def test_many_frauds_on_a_few_cards_are_not_enough(export):
    assert planned(export(700, 20_000, rate=0.2, cards=5), block="off").test > WEEK


def test_a_shrinking_file_gives_up_folds_then_window_length_then_the_assumed_delay(export):
    plans = [
        planned(export(days, 400 * days, rate=0.1), validation="prequential")
        for days in (95, 80, 65, 50, 36, 30, 26, 20, 12, 5)
    ]
    for plan in plans:
        assert plan.test == WEEK or plan.per_stage == 1
        assert plan.timing.delay == WEEK or plan.test < WEEK
    assert [plan.per_stage for plan in plans[:4]] == [4, 3, 2, 1]
    assert [plan.delay_source for plan in plans] == ["assumed"] * 7 + ["shortened"] * 3
    assert plans[5].test < WEEK


def test_a_measured_delay_is_never_shortened_to_before_most_reports(export):
    tx = export(130, waits=lambda random, count: random.uniform(25, 36, count), rate=0.3)
    assert planned(tx).timing.delay == 35 * DAY
    with pytest.raises(ff.InputError, match="3 × 35d delay"):
        planned(tx, train="28d")


def test_with_the_test_start_given_later_reports_do_not_shape_the_windows(export):
    start = START + 300 * DAY

    def waits(random, count):
        return np.where(random.random(count) < 0.7, 200, 1)

    requested = {"test_start": start, "delay": "7d", "as_of": START + 700 * DAY}
    one, other = (
        planned(export(700, 20_000, rate=0.15, waits=waits, labelled=day), **requested) for day in (None, 300)
    )
    assert one.folds == other.folds


def length(text):
    parts = re.findall(r"([\d,]+) ?([dhm])", text)
    return sum((int(count.replace(",", "")) * UNITS[unit] for count, unit in parts), timedelta())


def assert_adds_up(message, tx):
    need, terms, rest = re.search(r"needs? (.+?) \((.+?)\) (.+)\. Try", message).groups()
    counted = re.findall(r"(?:(\d+) × )?(\d+[a-z]+) [a-z]+", terms)
    assert length(need) == sum((int(count or 1) * length(each) for count, each in counted), timedelta())
    times = [datetime.fromisoformat(each) for each in re.findall(r"\d{4}-\d\d-\d\d(?: \d\d:\d\d)?", rest)]
    if "spans" in rest:
        have = length(rest.partition("spans")[2].partition(" up to")[0])
        assert abs(have - (max(times[0] if times else tx.last, START) - START)) < 2 * DAY
    else:
        have = times[1] - times[0] if rest.startswith("from") else times[0] - times[1]
    assert have < length(need)


def lengths(*days):
    return st.none() | st.sampled_from(days).map(lambda count: count * DAY)


@settings(max_examples=150)
@example(days=11, validation="holdout", requested={"train": 2 * DAY, "test": 2 * DAY, "delay": 1.5 * DAY})
@given(
    days=st.sampled_from([2, 9, 25, 61, 150, 500]),
    validation=st.sampled_from(["prequential", "prequential", "holdout", "repeated"]),
    requested=st.fixed_dictionaries(
        {
            "train": lengths(0.25, 3, 7, 30, 200),
            "delay": lengths(0.5, 1.5, 7, 30),
            "test": lengths(0.25, 1.5, 7, 28),
            "folds": st.none() | st.integers(1, 12),
            "test_start": st.none() | st.integers(-20, 300).map(lambda half: START + half * DAY / 2),
            "as_of": st.none() | st.sampled_from([20, 70, 900]).map(lambda day: START + day * DAY),
        }
    ),
)
def test_settings_are_kept_or_refused_with_true_arithmetic_and_fixes_that_fit(
    export, days, validation, requested
):
    tx = export(days)
    requested = requested | {"validation": validation} | ({"folds": None} if validation == "holdout" else {})
    try:
        plan = planned(tx, 30 * DAY, **requested)
    except ff.InputError as error:
        if "frauds lie from" not in error.args[0]:
            assert_adds_up(with_flags(error.args[0]), tx)
        for fix in with_flags(error.args[0]).partition(". Try ")[2].removesuffix(".").split(", or "):
            flags = {flag.replace("-", "_"): value for flag, value in re.findall(r"--(\S+) (\S+)", fix)}
            assert flags
            assert validation == "prequential" or "folds" not in flags
            flags |= {"folds": int(flags["folds"])} if "folds" in flags else {}
            assert_sound(planned(tx, 30 * DAY, **(requested | flags)), tx)
    else:
        assert_sound(plan, tx)
        used = vars(plan) | vars(plan.timing) | {"folds": plan.per_stage, "validation": plan.strategy}
        assert all(used[name] == value for name, value in requested.items() if value)


def test_the_error_reads_as_a_sum_and_two_ways_out(export):
    with pytest.raises(ff.InputError) as error:
        planned(export(62), folds=4, train="7d", test="7d")
    assert re.fullmatch(
        r"4 folds do not fit\. They need 84 days \(7d training, 4 × 7d validation, 4 × 7d test, "
        r'3 × 7d delay\) and .+ spans 61 days\. Try folds=2, or test="4d"\.',
        str(error.value),
    )


@pytest.mark.parametrize("planner", [make_plan, plan_for_scores])
@pytest.mark.parametrize("requested", [{"test": "36h"}, {"delay": "12h"}, {"test_start": "2024-05-01T06:00"}])
def test_dates_alone_take_whole_days(export, planner, requested):
    with pytest.raises(ff.InputError, match="Use whole days"):
        planner(export(100, dates_only=True), SplitOptions(**requested))


@pytest.mark.parametrize("days", [2, 9, 25, 61, 500])
def test_existing_scores_are_chosen_on_the_earlier_part_and_checked_a_delay_later(export, days):
    plan = plan_for_scores(export(days), SplitOptions())
    validation, test = plan.folds[: -plan.per_stage], plan.folds[-plan.per_stage :]
    assert validation[0].start >= START
    assert validation[-1].end + plan.timing.delay == test[0].start == validation[0].labels_as_of
    assert test[-1].end <= plan.timing.as_of - plan.timing.delay


@pytest.mark.parametrize(
    "requested", [{"folds": 2, "test": "28d"}, {"test_start": "2024-03-03"}, {"delay": "40d"}, {"folds": 400}]
)
def test_windows_that_do_not_fit_existing_scores_come_with_a_fix_that_does(export, requested):
    tx = export(61)
    with pytest.raises(ff.InputError, match="not fit") as error:
        plan_for_scores(tx, SplitOptions(**requested))
    flags = re.findall(
        r"--(\S+) (\S+)", with_flags(error.value.args[0]).partition(". Try ")[2].removesuffix(".")
    )
    fix = {flag.replace("-", "_"): int(value) if flag == "folds" else value for flag, value in flags}
    assert plan_for_scores(tx, SplitOptions(**(requested | fix))).folds


@pytest.mark.parametrize(
    ("requested", "message"),
    [
        ({"validation": "prequentail"}, "Did you mean prequential"),
        ({"validation": "holdout", "folds": 3}, "one fold, not 3"),
        ({"validation": ff.HoldOut(time="t", start="2024-01-01")}, "to backtest itself"),
        ({"delay": "0d"}, "above zero"),
        ({"train": 7}, "not a duration"),
        ({"folds": 0}, "whole number"),
        ({"sample": 1.5}, "at most 1"),
    ],
)
def test_settings_that_mean_nothing_are_refused(requested, message):
    with pytest.raises(ff.InputError, match=message):
        SplitOptions(**requested)


def test_a_stage_of_millennia_is_refused_like_any_other(export):
    with pytest.raises(ff.InputError, match="400 folds do not fit"):
        planned(export(62), folds=400, test="36000d")
