import re

import pytest
from histories import START
from replay import DAY

import fraudfold as ff
from fraudfold.validation.options import SplitOptions
from fraudfold.validation.planner import make_plan
from fraudfold.validation.scores_plan import plan_for_scores


@pytest.mark.parametrize("planner", [make_plan, plan_for_scores])
def test_a_stale_label_file_is_a_question_whose_answer_works(export, planner):
    tx = export(200, labelled=140)
    with pytest.raises(ff.InputError, match="labels look older") as question:
        planner(tx, SplitOptions())
    plan = planner(tx, SplitOptions(as_of=re.search(r'as_of="(\S+)"\.', str(question.value))[1]))
    assert START + 130 * DAY <= plan.folds[-1].end <= START + 133 * DAY


@pytest.mark.parametrize("planner", [make_plan, plan_for_scores])
def test_a_given_delay_does_not_excuse_stale_labels(export, planner):
    with pytest.raises(ff.InputError, match="labels look older"):
        planner(export(200, labelled=170), SplitOptions(delay="7d"))


def test_stale_labels_after_the_test_stage_are_a_warning(export):
    plan = make_plan(
        export(200, labelled=140), SplitOptions(test_start=START + 80 * DAY, test="7d", delay="7d")
    )
    assert [finding.code for finding in plan.findings] == ["stale_labels"]


def test_report_times_date_a_stale_label_file_by_themselves(export):
    tx = export(300, labelled=200, waits=lambda random, count: random.exponential(3, count))
    plan = make_plan(tx, SplitOptions())
    assert START + 197 * DAY < plan.timing.as_of <= START + 200 * DAY
    assert plan.final.train_end == plan.timing.as_of - plan.timing.delay


@pytest.mark.parametrize("seed", range(5))
def test_a_lull_in_rare_fraud_is_not_staleness(export, seed):
    assert not make_plan(export(200, rate=0.003, seed=seed), SplitOptions()).findings


def test_dates_alone_are_exported_at_the_end_of_the_last_day(export):
    assert make_plan(export(100, dates_only=True), SplitOptions()).folds[-1].end == START + 93 * DAY


def test_an_export_time_before_the_data_is_refused(export):
    with pytest.raises(ff.InputError, match='as_of="2020-01-01" is before'):
        make_plan(export(100), SplitOptions(as_of="2020-01-01"))
