"""A plan for scores that already exist: nothing is trained, so the two stages share the whole file."""

from dataclasses import replace
from datetime import timedelta

from fraudfold.data.transactions import Transactions
from fraudfold.durations import floor, format_duration, format_span
from fraudfold.errors import InputError
from fraudfold.findings import FindingType
from fraudfold.validation.auto_plan import Timeline, WindowSizes
from fraudfold.validation.folds import Schedule
from fraudfold.validation.label_delay import plan_delay
from fraudfold.validation.options import WindowOptions
from fraudfold.validation.plan import DEFAULT_FOLDS, Plan, check_classes, requested_sizes
from fraudfold.validation.plan_errors import as_flags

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
    labels = plan_delay(tx, options)
    if (timeline := labels.timeline) is None:
        return replace(Plan.on(labels, "halves", 1), findings=(RANDOM_HALVES(file=tx.name),))

    usual = delay = labels.timing.delay
    if timeline.mature(usual) - timeline.begin < 2 * usual:
        delay = next(iter(labels.shorter_delays(timeline)), usual)
    requested = requested_sizes(tx, options, delay)
    schedule, room = _schedule(timeline, requested)
    if schedule.stage_length > room:
        raise InputError(
            f"{schedule.folds} × {format_duration(schedule.test)} do not fit. {tx.name} leaves "
            f"{format_span(max(room, timedelta()))} for each stage, after a {format_duration(delay)} delay "
            f"between them and another at the end. Try {_fix(timeline, requested)}."
        )
    schedule = replace(schedule, block=options.durations().block)
    plan, end = Plan.on(labels, "prequential", schedule.folds), floor(timeline.mature(delay), timeline.grain)
    return plan.with_folds(tx, options, timeline, schedule, end)


def _schedule(timeline: Timeline, requested: WindowSizes) -> tuple[Schedule, timedelta]:
    """A schedule with no training, which may not fit, and the room that a stage has."""
    grain, begin, start = timeline.grain, timeline.begin + requested.delay, requested.test_start
    end = floor(timeline.mature(requested.delay), grain)
    room = min(start - begin, end - start) if start else (end - begin) / 2
    typical = requested.test or timeline.test_length(timeline.frauds, end)
    folds = requested.folds or min(max(room // typical, 1), DEFAULT_FOLDS)
    test = requested.test or max(room // folds // grain, 1) * grain
    # Windows that do not fit stop at the file's start, since they could otherwise overflow the calendar.
    start = start or end - min(folds * test, max(end - timeline.begin, timedelta()))
    return Schedule(requested.delay, folds, test, timedelta(), start), room


def _fix(timeline: Timeline, requested: WindowSizes) -> str:
    """Settings that fit, with a shorter delay only if nothing else will do."""
    for delay in (requested.delay, *timeline.nominal_delays(requested.delay)):
        schedule, room = _schedule(timeline, WindowSizes(delay))
        if schedule.stage_length <= room:
            fields = ["folds", "test", "test_start"] if requested.test_start else ["folds", "test"]
            return as_flags(schedule, fields, requested)
    return "`--time none`, which ignores time"
