"""Turn what the user asked for, and what the data allow, into a plan."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

import polars as pl

from fraudfold.columns import LABEL, REPORTED, TIME
from fraudfold.conditions import identifier, setting
from fraudfold.data.parse.timezones import clock_time
from fraudfold.data.transactions import Transactions
from fraudfold.durations import format_duration, format_span, format_time
from fraudfold.errors import InputError
from fraudfold.findings import FindingType
from fraudfold.validation.advice import Adviser
from fraudfold.validation.auto_plan import Timeline, WindowSizes
from fraudfold.validation.folds import Fold, Schedule
from fraudfold.validation.fraud_counts import FraudCounter
from fraudfold.validation.label_delay import Survey, plan_delay
from fraudfold.validation.options import SplitOptions, WindowOptions
from fraudfold.validation.period import WEEK, Period
from fraudfold.validation.plan import DEFAULT_FOLDS, Plan
from fraudfold.validation.plan_errors import NoTime, PlanError, Settings, no_fit
from fraudfold.validation.short_plan import choose_schedule, short_schedule

SHUFFLED_SPLIT = FindingType(
    "shuffled_split",
    "The folds ignore time",
    "Payments were split for testing without regard to time, so models learn from the future and the "
    "figures are optimistic.",
    "If the payments have times, test them in order of time, with the default --validation prequential.",
)


def make_plan(
    tx: Transactions,
    options: SplitOptions,
    *,
    warm_up: timedelta = timedelta(),
    most_folds: int = DEFAULT_FOLDS,
    advise: bool = True,
) -> Plan:
    """Plan whatever `options` leave open. Features need `warm_up`, and one delay, to fill their windows."""
    check_classes(tx)
    planner = partial(_plan, Survey(tx), warm_up, most_folds)
    return Adviser(planner, options).plan() if advise else planner(options)


def _plan(survey: Survey, warm_up: timedelta, most_folds: int, options: SplitOptions) -> Plan:
    tx = survey.tx
    labels, kind = plan_delay(tx, options, survey), options.validation or "prequential"
    strategy, splitter = (kind, None) if isinstance(kind, str) else (type(kind).__name__, kind)
    plan = Plan.on(labels, strategy, options.folds or DEFAULT_FOLDS)
    if not options.in_time:
        return _shuffled(tx, options, replace(plan, splitter=splitter))
    if (timeline := labels.timeline) is None:
        cause = f"{tx.name} has no column that looks like a time. If it has one, name it with --time."
        raise NoTime(cause, "Otherwise ignore time with", {"validation": "shuffled"})

    requested = requested_sizes(tx, options, timeline, labels.timing.delay)
    if tx.schema.undated_key:
        requested = replace(requested, block=None)
    if kind in ("holdout", "repeated"):
        requested = replace(requested, folds=1)
    # Frauds reported after the test start must not shape the windows.
    known = pl.col(REPORTED) <= min(requested.test_start or timeline.as_of, timeline.as_of)
    seen = replace(timeline, frauds=timeline.frauds.filter(known.fill_null(True)))
    warm_up, shorter = warm_up and warm_up + requested.delay, labels.shorter_delays(seen)
    count, delays = FraudCounter(seen, labels.timing), [requested.delay, *shorter]
    all_open = requested.open and options.validation is None and options.train is None
    if kind == "training":
        found = (short_schedule(count, replace(requested, delay=each), most=most_folds) for each in delays)
        schedule = next(filter(None, found), None)
    else:
        schedule = seen.find_schedule(requested, most_folds=most_folds, warm_up=warm_up, shorter=shorter)
        if schedule and requested.test_start is None:
            schedule = timeline.avoid_gaps(schedule, train=requested.train, warm_up=warm_up)
        if all_open:
            nominal = labels.nominal
            schedule = choose_schedule(count, schedule, requested, delays, nominal=nominal, most=most_folds)
    if schedule is None:
        one = kind == "training" or (all_open and not short_schedule(count, requested, most=most_folds))
        raise no_fit(seen, requested, tx.name, stages=1 if one else 2)

    if kind == "repeated":
        schedule = replace(schedule, folds=plan.per_stage, train_share=options.sample)
    train = timeline.begin if options.train == "all" else schedule.train
    recent = min(timeline.period.gap(schedule.delay), max(2 * schedule.test, WEEK))
    schedule = replace(schedule, train=train, recent=recent)
    plan = replace(
        plan,
        strategy=strategy if schedule.edges is None else "training",
        final=_final_fold(timeline, schedule, recent),
        train=train if isinstance(train, timedelta) else None,
    )
    count = replace(count, timeline=timeline)
    return _with_immature(plan.with_folds(tx, options, count, schedule, timeline.mature(schedule.delay)))


def _with_immature(plan: Plan) -> Plan:
    """Report times let a fit learn from younger rows, all but the week's that show its scale."""
    assert plan.final and plan.final.recent
    week, reports = plan.period.gap(WEEK), plan.maturity and plan.maturity.reports
    if (
        plan.strategy not in ("prequential", "holdout")
        or not reports
        or plan.period.gap(plan.timing.delay) <= week
    ):
        return plan

    def extended(fold: Fold, end: datetime) -> Fold:
        return replace(fold, immature_end=max(plan.period.shift(end, -week), fold.train_end))

    folds = tuple(extended(fold, fold.start) for fold in plan.folds)
    return replace(plan, folds=folds, final=extended(plan.final, plan.final.recent[1]))


def _shuffled(tx: Transactions, options: SplitOptions, plan: Plan) -> Plan:
    # A delay that is merely assumed leaves the file whole, as any other shuffled split would.
    dated = plan.timing.as_of if options.as_of or plan.delay_source != "assumed" else None
    mature, rows = dated and dated - plan.timing.lag, plan.timing.apply(tx.rows)
    rows = rows.filter(pl.col(TIME) <= mature) if mature else rows
    counts = rows.select(frauds=pl.col(LABEL).cast(pl.Int64).sum(), rows=pl.col(LABEL).count())
    frauds, labelled = counts.collect(engine="streaming").row(0)
    # Each test fold takes one of each class, and validation needs one to train on and one to assess.
    if (spare := min(frauds, labelled - frauds) - 2) < (0 if plan.splitter else plan.per_stage):
        whose = f"Labels are mature until {format_time(mature)}, which leaves" if mature else f"{tx.name} has"
        cause = (
            f"{whose} {labelled:,} rows and {frauds:,} frauds: too few for {plan.per_stage} shuffled folds."
        )
        raise PlanError(
            cause, answer={"folds": spare} if spare > 0 else {}, delay=plan.timing.delay if mature else None
        )
    return replace(plan, mature=mature, findings=(SHUFFLED_SPLIT(),))


def requested_sizes(
    tx: Transactions, options: WindowOptions, timeline: Timeline, delay: timedelta
) -> WindowSizes:
    """The user's own choices, checked against the data."""
    durations = options.durations()
    start = clock_time(options.test_start, tx.timezone, "--test-start") if options.test_start else None
    if tx.dates_only:
        check_whole_days(tx.name, durations._asdict(), start, Period())
    if timeline.period.coarse:
        check_whole_days(tx.name, {"train": durations.train, "test": durations.test}, start, timeline.period)
    return WindowSizes(delay, options.folds, durations.test, durations.train, start, durations.block)


def _final_fold(timeline: Timeline, schedule: Schedule, recent: timedelta) -> Fold:
    # Even where all labels are mature, the newest rows are kept out of training, to show the fit's scale.
    end, now = timeline.mature(timedelta()), timeline.as_of
    newest = timeline.period.shift(end, -recent)
    mature = min(timeline.mature(schedule.delay), newest)
    if timeline.dates_only:
        mature = timeline.floor(mature)
    start, block_start = schedule.train_start(mature), now - schedule.block if schedule.block else None
    return Fold("test", 0, start, mature, now, now, block_start, recent=(newest, end))


def check_classes(tx: Transactions) -> None:
    """Refuse rows that are all fraud or all genuine."""
    genuine = tx.size - tx.frauds - tx.unknown
    if not tx.frauds or not genuine:
        fix = "Export both kinds, or check --label and --fraud-value."
        if not tx.frauds and tx.schema.links:
            fix = "The file in --labels lists no fraud among them. Check that it has rows for these dates."
        if not tx.frauds and tx.schema.label_files.lookback:
            fix = "No payment was made that shortly before its account's report. Leave out --lookback."
        if tx.frauds and tx.unknown and (name := tx.roles.label) and not tx.schema.links:
            every = setting("--fraud-if", f"{identifier(name)} IS NOT NULL")
            fix = f"If the {tx.unknown:,} rows without a label are genuine, add {every}."
        raise InputError(
            f"{tx.name} has only one class: {tx.frauds:,} frauds and {genuine:,} genuine rows. {fix}"
        )


def check_whole_days(
    name: str,
    lengths: dict[str, timedelta | None],
    start: datetime | None,
    period: Period,
    *,
    start_name: str = "test_start",
) -> None:
    """Refuse parts of a day where transactions have dates alone, or of a longer `period` where it is one."""
    step = period.length
    odd = {flag: span for flag, span in lengths.items() if span and span % step}
    unmet = [f"`--{flag} {format_duration(span)}`" for flag, span in odd.items()]
    answer: Settings = {flag: max(round(span / step), 1) * step for flag, span in odd.items()}
    if start and start != period.floor(start, step):
        unmet.append(f"a start at {format_time(start)}")
        answer[start_name] = period.floor(start, step)
    if unmet:
        has = f"dates {format_span(step)} apart" if period.coarse else "dates but no times of day"
        lead = f"Use whole {'periods' if period.coarse else 'days'}, for example"
        raise PlanError(f"{name} has {has}, so {unmet[0]} cannot be met.", lead, answer)
