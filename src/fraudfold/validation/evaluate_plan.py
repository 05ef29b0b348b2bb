"""A plan for scores that already exist: nothing is trained, so the two stages share the whole file."""

from dataclasses import replace
from datetime import datetime, timedelta

from fraudfold.data.parse.timezones import clock_time
from fraudfold.data.transactions import Transactions
from fraudfold.durations import floor, format_duration, format_span
from fraudfold.errors import InputError
from fraudfold.findings import Finding
from fraudfold.validation.auto_plan import Timeline, WindowSizes
from fraudfold.validation.folds import Stage, stage_folds
from fraudfold.validation.label_timing import frauds_of
from fraudfold.validation.options import WindowOptions
from fraudfold.validation.plan import (
    DEFAULT_FOLDS,
    Plan,
    check_classes,
    check_whole_days,
    note_short_delay,
    plan_delay,
    shorter_delays,
    staleness,
)
from fraudfold.validation.plan_errors import as_flags


def plan_for_scores(tx: Transactions, request: WindowOptions) -> Plan:
    """Choose on the earlier half of the mature rows and check on the later, one delay apart."""
    check_classes(tx)
    frauds = frauds_of(tx.rows)
    plan, lengths = plan_delay(tx, request, frauds), request.lengths()
    as_of, usual = plan.timing.as_of, plan.timing.delay
    if tx.first is None or tx.last is None or as_of is None:
        finding = Finding(
            "random_halves",
            f"{tx.name} has no time, so the threshold is chosen on a random half and checked on the other.",
            "Add a time column to see whether the threshold holds from one period to the next.",
            "note",
        )
        return replace(plan, strategy="halves", per_stage=1, findings=(finding,))

    start = clock_time(request.test_start, tx.timezone, "--test-start") if request.test_start else None
    if tx.dates_only:
        check_whole_days(tx.name, lengths, start)
    timeline = Timeline(tx.first, tx.last, as_of, tx.dates_only, frauds)
    grain, delay = timeline.grain, usual
    if timeline.mature(usual) - timeline.begin < 2 * usual:
        delay = next(iter(shorter_delays(plan, timeline)), usual)
    requested = WindowSizes(delay, request.folds, lengths["test"], test_start=start)
    end, (folds, test, room) = floor(timeline.mature(delay), grain), _windows(timeline, requested)
    if folds * test > room:
        raise InputError(
            f"{folds} × {format_duration(test)} do not fit. {tx.name} leaves "
            f"{format_span(max(room, timedelta()))} for each stage, after a {format_duration(delay)} delay "
            f"between them and another at the end. Try {_fix(timeline, requested)}."
        )

    start = start or end - folds * test
    starts: dict[Stage, tuple[datetime, datetime | None]] = {
        "validation": (start - delay - folds * test, start),
        "test": (start, None),
    }
    both = [
        fold
        for stage, (first, known) in starts.items()
        for fold in stage_folds(
            stage,
            start=first,
            folds=folds,
            train=timedelta(),
            delay=delay,
            test=test,
            block=lengths["block"],
            known=known,
        )
    ]
    timing = replace(plan.timing, delay=delay)
    plan = replace(
        plan,
        timing=timing,
        per_stage=folds,
        folds=tuple(both),
        test=test,
        block=lengths["block"],
        test_start=start,
    )
    plan = replace(plan, findings=tuple(staleness(tx, request, plan, frauds, end)))
    return note_short_delay(plan, usual, tx.name)


def _windows(timeline: Timeline, requested: WindowSizes) -> tuple[int, timedelta, timedelta]:
    """The number and length of each stage's windows, and the room that a stage has."""
    grain, begin, start = timeline.grain, timeline.begin + requested.delay, requested.test_start
    end = floor(timeline.mature(requested.delay), grain)
    room = min(start - begin, end - start) if start else (end - begin) / 2
    typical = requested.test or timeline.window(timeline.frauds, end)
    folds = requested.windows or min(max(room // typical, 1), DEFAULT_FOLDS)
    return folds, requested.test or max(room // folds // grain, 1) * grain, room


def _fix(timeline: Timeline, requested: WindowSizes) -> str:
    """Settings that fit, with a shorter delay only if nothing else will do."""
    for delay in (requested.delay, *timeline.token_delays(requested.delay)):
        folds, test, room = _windows(timeline, WindowSizes(delay))
        if folds * test <= room:
            start = floor(timeline.mature(delay), timeline.grain) - folds * test
            fields = ["windows", "test", *["test_start"] * bool(requested.test_start)]
            return as_flags(WindowSizes(delay, folds, test, test_start=start), fields, requested)
    return "`--time none`, which ignores time"
