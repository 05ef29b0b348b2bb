"""Explain a schedule that does not fit: its arithmetic, and settings that would."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from fraudfold.durations import DAY, floor, format_duration, format_span, format_time
from fraudfold.options import flag_name
from fraudfold.validation.auto_plan import Timeline, WindowSizes
from fraudfold.validation.folds import Schedule


def explain_no_fit(timeline: Timeline, requested: WindowSizes, name: str, *, one_window: bool) -> str:
    """The message. With `one_window`, the number of windows is the strategy's and no flag changes it."""
    folds = requested.folds or 1
    subject = f"{folds} folds do not fit. They need" if folds > 1 else "Even one fold does not fit. It needs"
    fields = ("test", "train", "test_start") if one_window else ("folds", "test", "train", "test_start")
    given = [field for field in fields if getattr(requested, field)]
    fixes = ", or ".join(_fixes(timeline, requested, given)) or "a longer export, or `--validation shuffled`"
    return f"{subject} {_arithmetic(timeline, requested, name)}. Try {fixes}."


def _arithmetic(timeline: Timeline, requested: WindowSizes, name: str) -> str:
    """What the shortest schedule with these settings needs, against what there is."""
    folds = requested.folds or 1
    test, train = requested.test or timeline.grain, requested.train or timeline.grain
    stage, each = folds * test, f"{folds} × {format_duration(test)}"
    before = f"{format_duration(train)} training, {each} validation"
    delay, mature = format_duration(requested.delay), timeline.mature(requested.delay)
    if requested.test_start is None:
        # Labels exported long after the last transaction spare the file its last delay.
        delays = 2 if mature == timeline.end else 3
        need = train + 2 * stage + delays * requested.delay
        have = floor(mature, timeline.grain) + (delays - 2) * requested.delay - timeline.begin
        apart = delays == 3 and abs(timeline.as_of - timeline.last) > timeline.grain
        until = f" up to the export of its labels on {format_time(timeline.as_of)}" if apart else ""
        return (
            f"{_exactly(need)} ({before}, {each} test, {delays} × {delay} delay) "
            f"and {name} spans {_exactly(max(have, timedelta()))}{until}"
        )
    start = format_time(requested.test_start)
    if requested.test_start + stage > mature:
        limit = f"{name} ends on {format_time(timeline.last)}"
        if mature != timeline.end:
            until = f"{format_time(mature)} (the export time less {delay} delay)"
            limit = f"the labels of {name} are mature only until {until}"
        return f"{_exactly(stage)} ({each} test) from {start}, and {limit}"
    return (
        f"{_exactly(train + stage + 2 * requested.delay)} ({before}, 2 × {delay} delay) before {start}, "
        f"and {name} starts on {format_time(timeline.begin)}"
    )


def _fixes(timeline: Timeline, requested: WindowSizes, given: list[str]) -> list[str]:
    """Changes of one setting, if any is enough; otherwise of all that were given, and last of the delay."""

    def reopening(fields: list[str], shorter: Sequence[timedelta] = ()) -> str | None:
        blank: dict[str, Any] = dict.fromkeys(fields)
        opened, most = replace(requested, **blank), requested.folds or 1
        found = timeline.find_schedule(opened, most_folds=most, warm_up=timedelta(), shorter=shorter)
        return as_flags(found, fields, requested) if found else None

    if singles := [fix for field in given if (fix := reopening([field]))]:
        return singles[:2]
    fix = reopening(given) or reopening(given, timeline.nominal_delays(requested.delay))
    return [fix] if fix else []


def as_flags(schedule: Schedule, fields: list[str], requested: WindowSizes) -> str:
    """The flags that set these fields, and the delay if it is not the one requested."""
    flags = {flag_name(field): getattr(schedule, field) for field in fields}
    if schedule.delay != requested.delay:
        flags["--delay"] = schedule.delay
    return " ".join(f"`{flag} {_written(value)}`" for flag, value in flags.items())


def _exactly(span: timedelta) -> str:
    """Rounding could make what is needed look like what there is."""
    days, rest = divmod(span, DAY)
    if not rest:
        return format_span(span)
    return f"{format_span(days * DAY)} {format_duration(rest)}" if days else format_duration(rest)


def _written(value: int | timedelta | datetime) -> str:
    if isinstance(value, datetime):
        return value.isoformat() if value.second else format_time(value).replace(" ", "T")
    return format_duration(value) if isinstance(value, timedelta) else str(value)
