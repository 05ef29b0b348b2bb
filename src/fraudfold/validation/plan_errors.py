"""Why no plan can be made: the refusal, and the arithmetic of a schedule that does not fit."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from fraudfold.durations import DAY, format_duration, format_span, format_time
from fraudfold.errors import InputError
from fraudfold.options import flag_name
from fraudfold.validation.auto_plan import Timeline, WindowSizes

Settings = dict[str, Any]


class PlanError(InputError):
    """A refusal whose advice is still to be tried, by an `Adviser`.

    Attributes:
        answer: The settings that would meet the `cause`, if it suggests any. `lead` introduces them.
        delay: The delay in force, of which a shorter one may do.
    """

    def __init__(
        self, cause: str, lead: str = "Try", answer: Settings | None = None, delay: timedelta | None = None
    ) -> None:
        super().__init__(f"{cause} {lead} {as_flags(answer)}." if answer else cause)
        self.cause, self.lead, self.answer, self.delay = cause, lead, answer or {}, delay


class NoTime(PlanError):
    """The time column may only have gone unrecognised, so the data are not known to fall short."""


def no_fit(timeline: Timeline, requested: WindowSizes, name: str, *, stages: int) -> PlanError:
    """With `stages` 1, validation lies in the training period and takes no time of its own."""
    folds = requested.folds or 1
    subject = f"{folds} folds do not fit. They need" if folds > 1 else "Even one fold does not fit. It needs"
    return PlanError(f"{subject} {_arithmetic(timeline, requested, name, stages)}.", delay=requested.delay)


def _arithmetic(timeline: Timeline, requested: WindowSizes, name: str, stages: int) -> str:
    """What the shortest schedule with these settings needs, against what there is."""
    folds, period = requested.folds or 1, timeline.period
    test, train = requested.test or timeline.grain, requested.train or (3 - stages) * timeline.grain
    stage, each, gap = folds * test, f"{folds} × {format_duration(test)}", period.gap(requested.delay)
    before = f"{format_duration(train)} training" + (f", {each} validation" if stages == 2 else "")
    delay, mature = format_duration(gap), timeline.mature(requested.delay)
    if requested.test_start is None:
        # Labels exported long after the last transaction spare the file its last delay.
        waits = mature != timeline.end
        delays = stages + waits
        need = train + stages * stage + delays * gap
        have = period.between(timeline.begin, timeline.floor(mature)) + waits * gap
        apart = waits and abs(timeline.as_of - timeline.last) > timeline.grain
        until = f" up to the export of its labels on {format_time(timeline.as_of)}" if apart else ""
        return (
            f"{_exactly(need)} ({before}, {each} test, {delays} × {delay} delay) "
            f"and {name} spans {_exactly(max(have, timedelta()))}{until}"
        )
    start = format_time(requested.test_start)
    if stage > period.between(requested.test_start, mature):
        limit = f"{name} ends on {format_time(timeline.last)}"
        if mature != timeline.end:
            until = f"{format_time(mature)} (the export time less {delay} delay)"
            limit = f"the labels of {name} are mature only until {until}"
        return f"{_exactly(stage)} ({each} test) from {start}, and {limit}"
    return (
        f"{_exactly(train + (stages - 1) * stage + stages * gap)} ({before}, {stages} × {delay} delay) "
        f"before {start}, and {name} starts on {format_time(timeline.begin)}"
    )


def as_flags(settings: Settings) -> str:
    return " ".join(f"`{flag_name(name)} {setting_text(value)}`" for name, value in settings.items())


def leave_out(names: Sequence[str]) -> str:
    """The advice to do without these settings, less its full stop."""
    lead = "If the labels were exported later, leave" if "as_of" in names else "Leave"
    return f"{lead} out {' and '.join(map(flag_name, names))}"


def _exactly(span: timedelta) -> str:
    """Rounding could make what is needed look like what there is."""
    days, rest = divmod(span, DAY)
    if not rest:
        return format_span(span)
    return f"{format_span(days * DAY)} {format_duration(rest)}" if days else format_duration(rest)


def setting_text(value: object) -> str:
    """A setting as its flag takes it."""
    if isinstance(value, datetime):
        return value.isoformat() if value.second else format_time(value).replace(" ", "T")
    return format_duration(value) if isinstance(value, timedelta) else str(value)
