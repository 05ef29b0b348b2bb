"""A plan for scores that already exist: nothing is trained, so the two stages share the whole file."""

from dataclasses import replace
from datetime import timedelta
from functools import partial

from fraudfold.data.transactions import Transactions
from fraudfold.durations import format_duration, format_span
from fraudfold.findings import FindingType
from fraudfold.validation.advice import Adviser
from fraudfold.validation.auto_plan import Timeline, WindowSizes
from fraudfold.validation.folds import Schedule
from fraudfold.validation.fraud_counts import FraudCounter
from fraudfold.validation.label_delay import Survey, plan_delay
from fraudfold.validation.options import WindowOptions
from fraudfold.validation.plan import DEFAULT_FOLDS, Plan
from fraudfold.validation.plan_errors import PlanError
from fraudfold.validation.planner import check_classes, requested_sizes
from fraudfold.validation.short_plan import choose_schedule

RANDOM_HALVES = FindingType(
    "random_halves",
    "`evaluate` has no time to split on",
    "{file} has no time, so the threshold is chosen on a random half and checked on the other.",
    "Add a time column to see whether the threshold holds from one period to the next.",
    "note",
)


def plan_for_scores(tx: Transactions, options: WindowOptions) -> Plan:
    """Choose on the earlier half of the mature rows and check on the later, one delay apart."""
    check_classes(tx)
    return Adviser(partial(_plan, Survey(tx)), options).plan()


def _plan(survey: Survey, options: WindowOptions) -> Plan:
    tx = survey.tx
    labels = plan_delay(tx, options, survey)
    if (timeline := labels.timeline) is None:
        return replace(Plan.on(labels, "halves", 1), findings=(RANDOM_HALVES(file=tx.name),))

    delays = [delay := labels.timing.delay, *labels.shorter_delays(timeline)]
    if timeline.mature(delay) - timeline.begin < 2 * delay:
        delay = delays[:2][-1]
    requested = requested_sizes(tx, options, timeline, delay)
    count, (halves, room) = FraudCounter(timeline, labels.timing), _halves(timeline, requested)
    schedule = halves if halves.stage_length <= room else None
    if requested.open:
        untrained, nominal = replace(requested, train=timedelta()), labels.nominal
        schedule = choose_schedule(count, schedule, untrained, delays, nominal=nominal, most=DEFAULT_FOLDS)
    if schedule is None:
        raise PlanError(
            f"{halves.folds} × {format_duration(halves.test)} do not fit. {tx.name} leaves "
            f"{format_span(max(room, timedelta()))} for each stage, after a {format_duration(delay)} delay "
            "between them and another at the end.",
            delay=delay,
        )
    plan, end = (
        Plan.on(labels, "prequential", schedule.folds),
        timeline.floor(timeline.mature(schedule.delay)),
    )
    return plan.with_folds(tx, options, count, schedule, end)


def _halves(timeline: Timeline, requested: WindowSizes) -> tuple[Schedule, timedelta]:
    """Two equal stages with no training, which may not fit, and the room that a stage has."""
    period, start = timeline.period, requested.test_start
    gap, end = period.gap(requested.delay), timeline.floor(timeline.mature(requested.delay))
    span = period.between(timeline.begin, end)
    after = period.between(start, end) if start else (span - gap) / 2
    room = min(span - gap - after, after)
    typical = requested.test or timeline.test_length(timeline.frauds, end)
    folds = requested.folds or min(max(room // typical, 1), DEFAULT_FOLDS)
    test = requested.test or timeline.whole(room // folds)
    # Windows that do not fit stop at the file's start, since they could otherwise overflow the calendar.
    start = start or period.shift(end, -min(folds * test, max(span, timedelta())))
    return Schedule(requested.delay, folds, test, timedelta(), start, requested.block, period=period), room
