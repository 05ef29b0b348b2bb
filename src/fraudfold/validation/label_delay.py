"""How far the labels can be trusted: the export time and the delay."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache, cached_property, partial
from typing import NamedTuple

import polars as pl

from fraudfold.columns import DECLINED, LABEL, REPORTED, TIME
from fraudfold.data.parse.timezones import clock_time
from fraudfold.data.transactions import Transactions
from fraudfold.durations import DAY, TICK, floor, format_span, format_time
from fraudfold.findings import Finding, FindingType
from fraudfold.validation.auto_plan import Timeline
from fraudfold.validation.label_timing import LabelTiming, frauds_of
from fraudfold.validation.maturity import DISPUTE_DAYS, FEWEST_REPORTS, Maturity, maturity_of
from fraudfold.validation.maturity_from_falloff import falloff_of
from fraudfold.validation.options import DelayOptions
from fraudfold.validation.period import Period
from fraudfold.validation.plan_errors import PlanError, Settings

ASSUMED_DELAY = 7 * DAY
_SAY_WHEN = "Say when the labels were exported, for example"
STALE_LABELS = FindingType(
    "stale_labels",
    "Fraud stops implausibly early, after the test stage",
    "{cause} The fraud records look out of date, so later frauds may count as genuine and mislead the saved "
    "model.",
    "Say when the fraud records were exported, for example --as-of {date}.",
)


class LabelDelay(NamedTuple):
    """What a plan rests on, with `delay_source` as there. Without a time there is no `timeline`."""

    timing: LabelTiming
    delay_source: str
    maturity: Maturity | None = None
    timeline: Timeline | None = None

    @property
    def nominal(self) -> bool:
        """Whether only a lack of time may cut the delay, since no report times speak for a shorter one."""
        if not (self.maturity and self.maturity.reports):
            return self.delay_source != "given"
        return self.delay_source == "assumed" and self.maturity.delay * DAY >= self.timing.delay

    def shorter_delays(self, timeline: Timeline) -> list[timedelta]:
        """What may stand in for the delay if the file is too short for it, longest first."""
        if self.delay_source == "assumed":
            return timeline.nominal_delays(self.timing.delay)
        if not self.maturity or self.delay_source == "given":
            return []
        shorter = {self.maturity.shortest_delay * DAY}
        shorter |= {_room(timeline)} if self.maturity.reports and _exported_late(timeline) else set()
        return sorted((each for each in shorter if each < self.timing.delay), reverse=True)


class Survey:
    """What planning reads from the rows. Each is read once, however many plans are tried."""

    def __init__(self, tx: Transactions) -> None:
        self.tx = tx
        self.falloff, self.genuine = cache(partial(falloff_of, tx)), cache(partial(_genuine_rows, tx))

    @cached_property
    def frauds(self) -> pl.DataFrame:
        return frauds_of(self.tx.rows, LABEL, DECLINED)

    @cached_property
    def period(self) -> Period:
        return Period.of(self.tx)


def _genuine_rows(tx: Transactions, step: timedelta) -> pl.DataFrame:
    genuine = tx.rows.filter(pl.col(LABEL) == 0, ~pl.col(DECLINED))
    return genuine.group_by(pl.col(TIME).dt.truncate(step)).len().collect(engine="streaming")


def plan_delay(tx: Transactions, options: DelayOptions, survey: Survey | None = None) -> LabelDelay:
    """The export time, the maturity curve and the delay."""
    survey = survey or Survey(tx)
    given = options.durations().delay
    delay, source = (given, "given") if given else (ASSUMED_DELAY, "assumed")
    if tx.first is None or tx.last is None:
        return LabelDelay(LabelTiming(delay, tx.dates_only), source)
    frauds, period = survey.frauds, survey.period
    end = period.shift(tx.last, period.length) if tx.dates_only else tx.last
    if not options.as_of:
        as_of = _newest_report(frauds, tx) or end
    elif (as_of := clock_time(options.as_of, tx.timezone, "--as-of")) <= tx.first:
        cause = f"`--as-of {options.as_of}` is before {tx.name} starts, on {format_time(tx.first)}."
        raise PlanError(cause, _SAY_WHEN, {"as_of": floor(end + DAY - TICK, DAY)})
    timeline = Timeline(tx.first, tx.last, as_of, tx.dates_only, frauds, survey.genuine, period)
    # The curves count from the end of a date's day; a week or a month ends this much later.
    rest = period.longest - DAY
    maturity = maturity_of(frauds.with_columns(pl.col(TIME) + rest), as_of, dates_only=tx.dates_only)
    # Labels exported after the wait for the last row are final, so a fall in fraud is a real one.
    final = options.as_of and as_of - tx.last >= (given or DISPUTE_DAYS * DAY)
    if maturity is None and not final:
        maturity = survey.falloff(as_of - rest)
    if maturity and not given:
        delay, source = _delay_of(tx, timeline, maturity)
    timing = LabelTiming(delay, tx.dates_only, as_of, period=period.longest)
    return LabelDelay(timing, source, maturity, timeline)


def _newest_report(frauds: pl.DataFrame, tx: Transactions) -> datetime | None:
    newest = frauds[REPORTED].max()
    if not isinstance(newest, datetime):
        return None
    newest = max(newest, tx.labels_until or newest)
    ends_its_day = floor(newest + TICK, DAY) == newest + TICK
    return newest + TICK if ends_its_day else newest


def _delay_of(tx: Transactions, timeline: Timeline, maturity: Maturity) -> tuple[timedelta, str]:
    """The wait by which nine frauds in ten have been reported, and its source; or a question."""
    if maturity.settled and maturity.reports:
        return maturity.delay * DAY, "measured"
    # A fall-off shows the quick reports better than the slow, so it never shortens the usual wait.
    if maturity.settled and maturity.delay * DAY > ASSUMED_DELAY:
        return maturity.delay * DAY, "inferred"
    # Where no longer wait would fit, no answer could make the plan safer.
    if maturity.settled or _room(timeline) <= ASSUMED_DELAY:
        return ASSUMED_DELAY, "assumed"
    if maturity.incidents >= FEWEST_REPORTS and _exported_late(timeline):
        return max(maturity.delay * DAY, _room(timeline)), "measured"

    lead = "Export more months, or say how long to wait before a payment counts as genuine, for example"
    if not maturity.reports:
        if timeline.as_of - timeline.frauds[TIME][-1] > _room(timeline):
            stale_labels(tx, timeline, _room(timeline), refuse=True)
        cause = (
            f"The fraud rate in {tx.name} falls off among the newest rows, as if reports took about "
            f"{maturity.days_until(0.5)} days, and the file is too short to wait for most of them."
        )
    elif maturity.incidents < FEWEST_REPORTS:
        cause = f"{tx.name} has too few report times ({maturity.incidents}) to tell how late labels arrive."
    elif any(link.by_key and link.time for link in tx.schema.links) and not tx.schema.label_files.lookback:
        cause = (
            f"Each report of an account marks all its earlier payments in {tx.name} as fraud, so there is no "
            "telling how late labels arrive. Say how far back a report reaches, for example `--lookback 30d`."
        )
        lead = "Or say how long to wait before a payment counts as genuine, for example"
    else:
        age = f"its oldest reported fraud is {maturity.oldest} days old"
        cause = f"{tx.name} is too young ({age}) to tell how late labels arrive."
    # The curve's own delay is only a lower bound here, so a short one must not be offered.
    example = min(max(maturity.delay, 30) * DAY, _room(timeline))
    raise PlanError(cause, lead, {"delay": example})


def _exported_late(timeline: Timeline) -> bool:
    """Whether even the newest rows have waited for their labels as long as any plan has room to."""
    return timeline.as_of - timeline.last >= _room(timeline) > timedelta()


def stale_labels(tx: Transactions, timeline: Timeline, delay: timedelta, *, refuse: bool) -> Finding:
    """The warning that fraud stops long before the transactions do or, with `refuse`, that as an error."""
    day = floor(timeline.frauds[TIME][-1], DAY)
    cause = (
        f"The last fraud in {tx.name} is on {format_time(day)}, but transactions go on for another "
        f"{format_span(timeline.last - day)}."
    )
    # Labels that are late as well as old would meet a second question.
    date, earlier = format_time(day + DAY), falloff_of(tx, day + DAY)
    room = _room(replace(timeline, as_of=day + DAY))
    more = [f"--delay {room.days}d"] if earlier and not earlier.settled and room > ASSUMED_DELAY else []
    if refuse:
        answer: Settings = {"as_of": day + DAY} | ({"delay": room} if more else {})
        cause += " The labels look older than the transactions."
        raise PlanError(cause, "Say when they were exported, for example", answer, delay)
    return STALE_LABELS(cause=cause, date=" ".join([date, *more]))


def _room(timeline: Timeline) -> timedelta:
    """The longest delay, in whole days, that leaves two fifths of the file to train on and assess."""
    return min((timeline.as_of - timeline.first) / 5, 0.3 * (timeline.last - timeline.first)) // DAY * DAY
