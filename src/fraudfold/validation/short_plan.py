"""Where two stages would starve each other: give the test its frauds, and validate in what comes before."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache

import polars as pl

from fraudfold.columns import LABEL, REPORTED, TIME
from fraudfold.validation.auto_plan import Timeline, WindowSizes
from fraudfold.validation.folds import Schedule
from fraudfold.validation.fraud_counts import FraudCounter, Held
from fraudfold.validation.period import WEEK

SELECTION_FRAUDS = 20  # the fewest that may decide between candidates
FEW_FRAUDS = 10  # a plan of one stage learns from fewer only so that the test stage gets its share
FEWEST_FRAUDS = 5
LEAST_TESTED, AMPLY_TESTED = 0.26, 1 / 3  # the first is safely a quarter
# Beyond both, a test stage need not hold any share of the frauds.
SHORT_FILE, SHORT_STAGE = 9 * WEEK, 2 * WEEK
BLOCKS = 5


def choose_schedule(
    count: FraudCounter,
    usual: Schedule | None,
    sizes: WindowSizes,
    delays: Sequence[timedelta],
    *,
    nominal: bool,
    most: int,
) -> Schedule | None:
    """The `usual` two stages if both have fraud enough; else a short schedule, at the longest delay that can.

    `sizes` has the training length 0 where nothing is trained. `nominal` is as in `LabelDelay`.
    """
    timeline, fallbacks = count.timeline, []
    span = timeline.end - timeline.begin

    def ample(schedule: Schedule, held: Held) -> bool:
        long = span > SHORT_FILE and schedule.stage_length >= SHORT_STAGE
        return long or held.test >= LEAST_TESTED * timeline.labelled_frauds

    for delay in delays:
        if usual and usual.delay == delay:
            held = count(usual)
            fewest = min(held.validation, held.test, held.training if usual.train else held.test)
            # An assumed delay is cut to suit two stages, which then have all the room there is.
            cut = nominal and delay in timeline.nominal_delays(delays[0])
            if (cut or ample(usual, held)) and fewest >= SELECTION_FRAUDS and not held.lack:
                return usual
        short = short_schedule(count, replace(sizes, delay=delay), most=most)
        if short and not (held := count(short)).lack and _enough(held):
            # Cutting a nominal delay flatters the figures, so only a lack of time calls for it.
            if nominal and (ample(short, held) or short.stage_length >= span / 4):
                return short
            if ample(short, held) and held.validation >= FEW_FRAUDS:
                return short
            fallbacks.append((_merit(timeline, held), short))
    return max(fallbacks, key=lambda each: each[0])[1] if fallbacks else usual


def short_schedule(count: FraudCounter, sizes: WindowSizes, *, most: int) -> Schedule | None:
    """A test stage that ends with the mature rows or, if fraud stops in its first half, with the fraud."""
    timeline = count.timeline
    found = _ending(count, sizes, timeline.mature(sizes.delay), most)
    if found is None or sizes.test_start or count(found).test < FEW_FRAUDS:
        return found
    end = timeline.period.shift(timeline.floor(timeline.frauds[TIME][-1]), timeline.grain)
    stops = end < found.test_start + found.stage_length / 2
    return (_ending(count, sizes, end, most) if stops else None) or found


def _ending(count: FraudCounter, sizes: WindowSizes, end: datetime, most: int) -> Schedule | None:
    """With the usual number of folds if that tests a quarter of the frauds, else with what tests most."""
    # Shorter windows block fewer cards, since each starts afresh.
    more = [] if sizes.folds or sizes.test_start or not sizes.block else range(most, 1, -1)
    tried = []
    for folds in (sizes.folds, *more):
        if schedules := list(_lengthening(count.timeline, replace(sizes, folds=folds), end, most)):
            schedule, held = _by_share(count, schedules)
            tried.append((_merit(count.timeline, held), schedule))
            if held.test >= LEAST_TESTED * count.timeline.labelled_frauds or not held.blocked:
                break
    return max(tried, key=lambda each: each[0])[1] if tried else None


def _by_share(count: FraudCounter, schedules: list[Schedule]) -> tuple[Schedule, Held]:
    """The first with a quarter of the frauds, or up to a third while more are left before it.

    It stops short of that where too few would be left.
    """
    total = count.timeline.labelled_frauds

    @cache
    def cut(place: int) -> tuple[Schedule, Held]:
        schedule = replace(schedules[place], edges=_edges(count, schedules[place]))
        return schedule, count(schedule)

    def starved(place: int) -> bool:
        return cut(place)[1].validation < FEWEST_FRAUDS

    def long_enough(place: int) -> bool:
        held = cut(place)[1]
        wanted = max(LEAST_TESTED * total, min(AMPLY_TESTED * total, held.validation))
        return starved(place) or held.test >= wanted

    place = bisect_left(range(len(schedules) - 1), True, key=long_enough)
    return cut(place - 1 if place and starved(place) else place)


def _enough(held: Held) -> bool:
    return held.validation >= FEWEST_FRAUDS and held.validation + held.test > FEW_FRAUDS


def _merit(timeline: Timeline, held: Held) -> tuple[bool, float, int]:
    """Orders schedules by the frauds tested, up to their share, and then by those left to learn from."""
    tested = min(held.test, LEAST_TESTED * timeline.labelled_frauds)
    return _enough(held), tested, held.validation


def _lengthening(timeline: Timeline, sizes: WindowSizes, end: datetime, most: int) -> Iterator[Schedule]:
    """The schedules that fit before `end`, with ever longer test stages."""
    period, grain = timeline.period, timeline.grain
    gap, end = period.gap(sizes.delay), timeline.floor(end)
    room = period.between(timeline.begin, end) - gap - (sizes.train or 2 * grain)
    if room < grain:
        return
    # With the test start given, no fraud that is unknown by then shapes the windows.
    until = sizes.test_start - sizes.delay if sizes.test_start else end
    window = sizes.test or timeline.test_length(timeline.frauds, until)
    every = (count * grain for count in range(1, room // grain + 1))
    shapes = set()
    for length in [period.between(sizes.test_start, end)] if sizes.test_start else every:
        folds = sizes.folds or min(max(length // window, 1), most)
        shapes.add((folds, sizes.test or timeline.whole(length / folds)))
    train = timeline.begin if sizes.train is None else sizes.train
    for folds, test in sorted(shapes, key=lambda shape: (shape[0] * shape[1], shape)):
        if folds * test > room:
            continue
        start = sizes.test_start or period.shift(end, -folds * test)
        if folds * test <= period.between(start, end) <= room:
            yield Schedule(sizes.delay, folds, test, train, start, sizes.block, period=period)


def _edges(count: FraudCounter, schedule: Schedule) -> tuple[datetime, ...]:
    """Cut the time before the test stage into blocks with about equal shares of the fraud known by then."""
    timeline, first = count.timeline, schedule.stage_folds("test")[0]
    start, end = first.train_start if schedule.train else timeline.begin, first.train_end
    frauds = replace(count.timing, delay=schedule.delay).apply(timeline.frauds.lazy())
    known = pl.col(TIME).is_between(start, end, closed="left"), pl.col(REPORTED) <= first.start
    times = frauds.filter(*known, pl.col(LABEL) == 1).collect()[TIME]
    cuts = {timeline.floor(times[len(times) * n // BLOCKS]) for n in range(1, BLOCKS) if len(times)}
    inner = sorted(cut for cut in cuts if cut > times[0])
    return (start, *inner, end) if inner or not schedule.train else ()
