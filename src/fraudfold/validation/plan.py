"""Turn what the user asked for, and what the data allow, into folds."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from fraudfold.columns import REPORTED, TIME
from fraudfold.data.parse.timezones import clock_time
from fraudfold.data.transactions import Transactions
from fraudfold.durations import DAY, floor, format_duration, format_span, format_time
from fraudfold.errors import InputError
from fraudfold.findings import Finding, FindingType
from fraudfold.validation.auto_plan import WEEK, Timeline, WindowSizes
from fraudfold.validation.folds import Fold, Schedule
from fraudfold.validation.label_delay import LabelDelay, plan_delay, stale_labels
from fraudfold.validation.label_timing import LabelTiming
from fraudfold.validation.maturity import Maturity
from fraudfold.validation.options import SplitOptions, WindowOptions
from fraudfold.validation.plan_errors import explain_no_fit

DEFAULT_FOLDS = 4
STALE_SHARE = 0.95
SHUFFLED_SPLIT = FindingType(
    "shuffled_split",
    "The folds ignore time",
    "The folds ignore time, so models learn from the future and the figures are optimistic.",
    "Where there is a time column, use the default --validation prequential.",
)
SHORT_DELAY = FindingType(
    "short_delay",
    "The file is too short for the assumed or inferred delay, so a shorter one is used",
    "The labelled part of {file} is too short for a {usual} label delay, so labels are assumed to arrive "
    "after {delay}. The figures are optimistic.",
    "Export at least {length} with labels, or give your real delay with --delay.",
)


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
    maturity: Maturity | None
    per_stage: int
    folds: tuple[Fold, ...] = ()
    final: Fold | None = None
    mature: datetime | None = None
    train: timedelta | None = None
    test: timedelta | None = None
    block: timedelta | None = None
    test_start: datetime | None = None
    splitter: Any = None
    findings: tuple[Finding, ...] = field(default=(), repr=False)

    @classmethod
    def on(cls, labels: LabelDelay, strategy: str, per_stage: int) -> "Plan":
        """A plan on that label timing, with no folds yet."""
        return cls(strategy, labels.timing, labels.delay_source, labels.maturity, per_stage)

    def unreported(self, start: datetime, end: datetime) -> tuple[float, float]:
        """The share of the fraud in [start, end) still unreported at the export: expected, and at most.

        The bound is at about 97.5%. Both are 0 with neither report times nor a fall-off to go by.
        """
        if self.maturity is None or self.timing.as_of is None:
            return 0.0, 0.0
        ages = (self.timing.as_of - end) / DAY, (self.timing.as_of - start) / DAY
        return self.maturity.missing(*ages), self.maturity.missing_at_most(*ages)

    def with_folds(
        self, tx: Transactions, options: WindowOptions, timeline: Timeline, schedule: Schedule, end: datetime
    ) -> "Plan":
        """The plan with both stages' folds, saying so if its labels look stale or its delay was shortened.

        `end` is that of the mature rows.
        """
        folds = (*schedule.stage_folds("validation"), *schedule.stage_folds("test"))
        findings, last_fraud, usual = [], timeline.frauds[TIME][-1], self.timing.delay
        # Report times date the labels and decide when each is known, so a shorter wait flatters nothing.
        reports = self.maturity and self.maturity.reports
        stale = last_fraud < end and self.unreported(end, end)[0] >= STALE_SHARE
        if stale and not (options.as_of or reports):
            # Refuse to assess rows that stale labels would pass off as genuine; warn if only training is hit.
            findings.append(stale_labels(tx, timeline, refuse=last_fraud < folds[-1].end))
        if schedule.delay != usual and not reports:
            was, now = format_duration(usual), format_duration(schedule.delay)
            findings.append(SHORT_DELAY(file=tx.name, usual=was, delay=now, length=format_span(5 * usual)))
        return replace(
            self,
            timing=replace(self.timing, delay=schedule.delay),
            delay_source=self.delay_source if schedule.delay == usual else "shortened",
            per_stage=schedule.folds,
            folds=folds,
            test=schedule.test,
            block=schedule.block,
            test_start=schedule.test_start,
            findings=tuple(findings),
        )


def make_plan(
    tx: Transactions,
    options: SplitOptions,
    *,
    warm_up: timedelta = timedelta(),
    most_folds: int = DEFAULT_FOLDS,
) -> Plan:
    """Plan whatever `options` leave open. Features need `warm_up`, and one delay, to fill their windows."""
    check_classes(tx)
    labels, kind = plan_delay(tx, options), options.validation
    strategy, splitter = (kind, None) if isinstance(kind, str) else (type(kind).__name__, kind)
    plan = Plan.on(labels, strategy, options.folds or DEFAULT_FOLDS)
    if not options.in_time:
        # A delay that is merely assumed leaves the file whole, as any other shuffled split would.
        dated = plan.timing.as_of if options.as_of or plan.delay_source != "assumed" else None
        mature = dated and dated - plan.timing.lag
        return replace(plan, splitter=splitter, mature=mature, findings=(SHUFFLED_SPLIT(),))
    if (timeline := labels.timeline) is None:
        raise InputError(
            f"{tx.name} has no column that looks like a time. Name it with --time, or ignore time with "
            "`--validation shuffled`."
        )

    requested = requested_sizes(tx, options, labels.timing.delay)
    if kind != "prequential":
        requested = replace(requested, folds=1)
    # Frauds reported after the test start must not shape the windows.
    known = pl.col(REPORTED) <= min(requested.test_start or timeline.as_of, timeline.as_of)
    seen = replace(timeline, frauds=timeline.frauds.filter(known.fill_null(True)))
    warm_up, shorter = warm_up and warm_up + requested.delay, labels.shorter_delays(seen)
    schedule = seen.find_schedule(requested, most_folds=most_folds, warm_up=warm_up, shorter=shorter)
    if schedule is None:
        raise InputError(explain_no_fit(seen, requested, tx.name, one_window=kind != "prequential"))
    if requested.test_start is None:
        schedule = seen.avoid_gaps(schedule, tx.rows, train=requested.train, warm_up=warm_up)

    if kind == "repeated":
        schedule = replace(schedule, folds=plan.per_stage, train_share=options.sample)
    train = timeline.begin if options.train == "all" else schedule.train
    recent = min(schedule.delay, max(2 * schedule.test, WEEK))
    block = None if tx.schema.undated_key else options.durations().block
    schedule = replace(schedule, train=train, block=block, recent=recent)
    final = _final_fold(timeline, schedule, recent)
    plan = replace(plan, final=final, train=train if isinstance(train, timedelta) else None)
    return plan.with_folds(tx, options, timeline, schedule, timeline.mature(schedule.delay))


def requested_sizes(tx: Transactions, options: WindowOptions, delay: timedelta) -> WindowSizes:
    """The user's own choices, checked against the data."""
    durations = options.durations()
    start = clock_time(options.test_start, tx.timezone, "--test-start") if options.test_start else None
    if tx.dates_only:
        check_whole_days(tx.name, durations._asdict(), start)
    return WindowSizes(delay, options.folds, durations.test, durations.train, start)


def _final_fold(timeline: Timeline, schedule: Schedule, recent: timedelta) -> Fold:
    # Even where all labels are mature, the newest rows are kept out of training, to show the fit's scale.
    end, now = timeline.mature(timedelta()), timeline.as_of
    mature = min(timeline.mature(schedule.delay), end - recent)
    if timeline.dates_only:
        mature = floor(mature, DAY)
    start, block_start = schedule.train_start(mature), now - schedule.block if schedule.block else None
    return Fold("test", 0, start, mature, now, now, block_start, recent=(end - recent, end))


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
        partial.append(f"a start at {format_time(start)}")
    if partial:
        raise InputError(
            f"{name} has dates but no times of day, so {partial[0]} cannot be met. Use whole days."
        )
