"""Turn what the user asked for, and what the data allow, into folds."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from fraudfold.columns import LABEL, REPORTED, TIME
from fraudfold.data.parse.timezones import clock_time
from fraudfold.data.transactions import Transactions
from fraudfold.durations import DAY, floor, format_duration, format_span, format_time
from fraudfold.errors import InputError, with_flags
from fraudfold.findings import Finding
from fraudfold.validation.auto_plan import WEEK, Timeline, WindowSizes
from fraudfold.validation.falloff import falloff_of
from fraudfold.validation.folds import Fold, stage_folds
from fraudfold.validation.label_delay import ASSUMED_DELAY, default_as_of, delay_of, stale_labels
from fraudfold.validation.label_timing import LabelTiming, frauds_of
from fraudfold.validation.maturity import DISPUTE_DAYS, Maturity, maturity_of
from fraudfold.validation.options import DelayOptions, SplitOptions
from fraudfold.validation.plan_errors import explain_no_fit

DEFAULT_FOLDS = 4
STALE_SHARE = 0.95


@dataclass(frozen=True, eq=False)
class Plan:
    """The folds of both stages and the label timing that they rest on. Without time order, no folds.

    Attributes:
        delay_source: "given", "measured" from report times, "inferred" from the fall-off of the fraud
            rate, "assumed", or "shortened" when the file was too short.
        final: Trains the model to keep, on the newest mature window.
        mature: Without folds, the time from which rows are too young to use.
    """

    strategy: str
    timing: LabelTiming
    delay_source: str
    per_stage: int
    folds: tuple[Fold, ...] = ()
    final: Fold | None = None
    mature: datetime | None = None
    train: timedelta | None = None
    test: timedelta | None = None
    block: timedelta | None = None
    test_start: datetime | None = None
    maturity: Maturity | None = None
    splitter: Any = None
    findings: tuple[Finding, ...] = field(default=(), repr=False)

    def unreported(self, start: datetime, end: datetime) -> tuple[float, float]:
        """The share of the fraud in [start, end) still unreported at the export: expected, and at most.

        The bound is at about 97.5%. Both are 0 with neither report times nor a fall-off to go by.
        """
        if self.maturity is None or self.timing.as_of is None:
            return 0.0, 0.0
        ages = (self.timing.as_of - end) / DAY, (self.timing.as_of - start) / DAY
        return self.maturity.missing(*ages), self.maturity.missing_at_most(*ages)


def plan_delay(tx: Transactions, request: DelayOptions, frauds: pl.DataFrame | None = None) -> Plan:
    """The part of a plan that needs no folds: export time, maturity and delay."""
    if frauds is None:
        frauds = frauds_of(tx.rows)
    delay, source = request.lengths()["delay"], "given"
    as_of = maturity = None
    if tx.first is not None:
        as_of = (
            clock_time(request.as_of, tx.timezone, "--as-of") if request.as_of else default_as_of(tx, frauds)
        )
        if request.as_of and as_of <= tx.first:
            raise InputError(
                f"`--as-of {request.as_of}` is before {tx.name} starts, on {format_time(tx.first)}."
            )
        maturity = maturity_of(frauds, as_of, dates_only=tx.dates_only)
        # Labels exported after the wait for the last row are final, so a fall in fraud is a real one.
        final = request.as_of and tx.last and as_of - tx.last >= (delay or DISPUTE_DAYS * DAY)
        if maturity is None and not final:
            maturity = falloff_of(tx, as_of)
    if delay is None:
        delay, source = (
            delay_of(tx, frauds, maturity, as_of) if maturity and as_of else (ASSUMED_DELAY, "assumed")
        )
    return Plan("prequential", LabelTiming(delay, tx.dates_only, as_of), source, 1, maturity=maturity)


def make_plan(
    tx: Transactions,
    request: SplitOptions,
    *,
    warm_up: timedelta = timedelta(),
    most_folds: int = DEFAULT_FOLDS,
) -> Plan:
    """Plan whatever `request` leaves open. Features need `warm_up`, and one delay, to fill their windows."""
    check_classes(tx)
    if tx.first is None and request.in_time:
        raise InputError(
            f"{tx.name} has no column that looks like a time. Name it with --time, or ignore time with "
            "`--validation shuffled`."
        )
    frauds = frauds_of(tx.rows)
    strategy = (
        request.validation if isinstance(request.validation, str) else type(request.validation).__name__
    )
    plan = replace(
        plan_delay(tx, request, frauds), strategy=strategy, per_stage=request.folds or DEFAULT_FOLDS
    )
    if not request.in_time:
        finding = Finding(
            "shuffled_split",
            "The folds ignore time, so models learn from the future and the figures are optimistic.",
            "Where there is a time column, use the default --validation prequential.",
            "warning",
        )
        splitter = None if isinstance(request.validation, str) else request.validation
        # A delay that is merely assumed leaves the file whole, as any other shuffled split would.
        dated = plan.timing.as_of if request.as_of or plan.delay_source != "assumed" else None
        mature = dated and dated - plan.timing.lag
        return replace(plan, splitter=splitter, mature=mature, findings=(finding,))

    as_of, lengths = plan.timing.as_of, request.lengths()
    assert tx.first and tx.last and as_of
    start = clock_time(request.test_start, tx.timezone, "--test-start") if request.test_start else None
    if tx.dates_only:
        check_whole_days(tx.name, lengths, start)
    known = frauds.filter((pl.col(REPORTED) <= min(start or as_of, as_of)).fill_null(True))
    timeline = Timeline(tx.first, tx.last, as_of, tx.dates_only, known)
    windows = request.folds if request.validation == "prequential" else 1
    requested = WindowSizes(plan.timing.delay, windows, lengths["test"], lengths["train"], start)
    warm_up = warm_up and warm_up + requested.delay
    shorter = shorter_delays(plan, timeline)
    layout = timeline.arrange(requested, most_windows=most_folds, warm_up=warm_up, shorter=shorter)
    if layout is None:
        raise InputError(
            explain_no_fit(timeline, requested, tx.name, one_window=request.validation != "prequential")
        )
    if start is None:
        genuine = tx.rows.filter(pl.col(LABEL) == 0).group_by(pl.col(TIME).dt.truncate(timeline.grain)).len()
        layout = timeline.avoid_gaps(
            layout, genuine.collect(engine="streaming"), train=requested.train, warm_up=warm_up
        )

    plan = _with_folds(plan, request, timeline, layout)
    findings = [*staleness(tx, request, plan, frauds, timeline.mature(layout.delay))]
    return note_short_delay(replace(plan, findings=tuple(findings)), requested.delay, tx.name)


def shorter_delays(plan: Plan, timeline: Timeline) -> list[timedelta]:
    """What may stand in for the plan's delay if the file is too short for it, longest first."""
    if plan.delay_source == "assumed":
        return timeline.token_delays(plan.timing.delay)
    return [plan.maturity.shortest_delay * DAY] if plan.maturity and plan.delay_source != "given" else []


def note_short_delay(plan: Plan, usual: timedelta, name: str) -> Plan:
    """The plan, saying so if it had to take a shorter delay than the usual one."""
    if plan.timing.delay == usual:
        return plan
    plan = replace(plan, delay_source="shortened")
    # Report times still decide when each fraud is known, so the shorter wait flatters nothing.
    if plan.maturity and plan.maturity.reports:
        return plan
    finding = Finding(
        "short_delay",
        f"The labelled part of {name} is too short for a {format_duration(usual)} label delay, so labels "
        f"are assumed to arrive after {format_duration(plan.timing.delay)}. The figures are optimistic.",
        f"Export at least {format_span(5 * usual)} with labels, or give your real delay with --delay.",
        "warning",
    )
    return replace(plan, findings=(*plan.findings, finding))


def _with_folds(plan: Plan, request: SplitOptions, timeline: Timeline, layout: WindowSizes) -> Plan:
    assert layout.windows and layout.test and layout.train and layout.test_start
    repeated, expanding = request.validation == "repeated", request.train == "all"
    block = request.lengths()["block"]
    count = plan.per_stage if repeated else layout.windows
    recent = min(layout.delay, max(2 * layout.test, WEEK))
    alike: dict[str, Any] = {
        "folds": count,
        "train": timeline.begin if expanding else layout.train,
        "delay": layout.delay,
        "test": layout.test,
        "block": block,
        "sample": request.sample if repeated else None,
    }
    validation_start = layout.test_start - layout.delay - layout.windows * layout.test
    folds = [
        *stage_folds("validation", start=validation_start, known=layout.test_start, **alike),
        *stage_folds("test", start=layout.test_start, recent=recent, **alike),
    ]
    # Even where all labels are mature, the newest rows are kept out of training, to show the fit's scale.
    end = timeline.mature(timedelta())
    mature = min(timeline.mature(layout.delay), end - recent)
    if timeline.dates_only:
        mature = floor(mature, DAY)
    train_start = timeline.begin if expanding else mature - layout.train
    now = timeline.as_of
    final = Fold(
        "test", 0, train_start, mature, now, now, now - block if block else None, recent=(end - recent, end)
    )
    return replace(
        plan,
        timing=replace(plan.timing, delay=layout.delay),
        per_stage=count,
        folds=tuple(folds),
        final=final,
        train=None if expanding else layout.train,
        test=layout.test,
        block=block,
        test_start=layout.test_start,
    )


def staleness(
    tx: Transactions, request: DelayOptions, plan: Plan, frauds: pl.DataFrame, mature: datetime
) -> list[Finding]:
    """Refuse to assess rows that stale labels would pass off as genuine; warn if only training is hit."""
    # Labels with report times date themselves.
    dated = request.as_of or (plan.maturity and plan.maturity.reports)
    if dated or frauds[TIME][-1] >= mature or plan.unreported(mature, mature)[0] < STALE_SHARE:
        return []
    cause, remedy = stale_labels(tx, frauds)
    if frauds[TIME][-1] < plan.folds[-1].end:
        raise InputError(f"{cause} {remedy}")
    return [
        Finding(
            "stale_labels",
            f"{cause} The test stage ends earlier, but the saved model may suffer.",
            with_flags(remedy),
            "warning",
        )
    ]


def check_classes(tx: Transactions) -> None:
    """Refuse rows that are all fraud or all genuine."""
    genuine = tx.size - tx.frauds - tx.unknown
    if not tx.frauds or not genuine:
        raise InputError(
            f"{tx.name} has only one class: {tx.frauds:,} frauds and {genuine:,} genuine rows. Export both "
            "kinds, or check --label and --fraud-value."
        )


def check_whole_days(name: str, lengths: dict[str, timedelta | None], start: datetime | None) -> None:
    """Refuse parts of a day where transactions have dates alone."""
    partial = [f"`--{flag} {format_duration(span)}`" for flag, span in lengths.items() if span and span % DAY]
    if start and start != floor(start, DAY):
        partial.append(f"`--test-start {format_time(start)}`")
    if partial:
        raise InputError(
            f"{name} has dates but no times of day, so {partial[0]} cannot be met. Use whole days."
        )
