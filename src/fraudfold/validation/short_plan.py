"""Where two stages would starve each other: give the test its frauds, and validate in what comes before."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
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
FEWEST_FRAUDS = 10  # the fewest that a plan of one stage may learn from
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
    assumed: bool,
    most: int,
) -> Schedule | None:
    """The `usual` two stages if both have fraud enough; else a short schedule, at the longest delay that can.

    `sizes` has the training length 0 where nothing is trained. `assumed` is whether the delays are.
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
            cut = assumed and delay < delays[0]
            if (cut or ample(usual, held)) and fewest >= SELECTION_FRAUDS and not held.lack:
                return usual
        short = short_schedule(count, replace(sizes, delay=delay), most=most)
        if short and not (held := count(short)).lack and held.validation >= FEWEST_FRAUDS:
            # Cutting an assumed delay flatters the figures, so only a lack of time calls for it.
            if ample(short, held) or (assumed and short.stage_length >= span / 4):
                return short
            fallbacks.append((held.test, short))
    return max(fallbacks, key=lambda each: each[0])[1] if fallbacks else usual


def short_schedule(count: FraudCounter, sizes: WindowSizes, *, most: int) -> Schedule | None:
    """A test stage that ends with the mature rows or, if fraud stops in its first half, with the fraud."""
    timeline = count.timeline
    found = _ending(count, sizes, timeline.mature(sizes.delay), most)
    if found is None or sizes.test_start or count(found).test < FEWEST_FRAUDS:
        return found
    end = timeline.period.shift(timeline.floor(timeline.frauds[TIME][-1]), timeline.grain)
    stops = end < found.test_start + found.stage_length / 2
    return (_ending(count, sizes, end, most) if stops else None) or found


def _ending(count: FraudCounter, sizes: WindowSizes, end: datetime, most: int) -> Schedule | None:
    """Sized by the frauds that are tested. Where blocking leaves too few at any size, by all of them."""
    # Shorter windows block fewer cards, since each starts afresh.
    more = [] if sizes.folds or sizes.test_start or not sizes.block else range(most, 1, -1)
    for folds in (sizes.folds, *more):
        schedules = list(_lengthening(count.timeline, replace(sizes, folds=folds), end, most))
        if found := _by_share(count, schedules, lambda held: held.test):
            held = count(found)
            if held.test >= LEAST_TESTED * count.timeline.labelled_frauds or not held.blocked:
                return found
    schedules = list(_lengthening(count.timeline, sizes, end, most))
    return _by_share(count, schedules, lambda held: held.test + held.blocked)


def _by_share(
    count: FraudCounter, schedules: list[Schedule], tested: Callable[[Held], int]
) -> Schedule | None:
    """The first with a quarter of the frauds, or up to a third while more are left before it.

    It stops short of that where too few would be left.
    """
    total = count.timeline.labelled_frauds
    if not schedules:
        return None

    @cache
    def cut(place: int) -> tuple[Schedule, Held]:
        schedule = replace(schedules[place], edges=_edges(count, schedules[place]))
        return schedule, count(schedule)

    def starved(place: int) -> bool:
        return cut(place)[1].validation < FEWEST_FRAUDS

    def long_enough(place: int) -> bool:
        held = cut(place)[1]
        wanted = max(LEAST_TESTED * total, min(AMPLY_TESTED * total, held.validation))
        return starved(place) or tested(held) >= wanted

    place = bisect_left(range(len(schedules) - 1), True, key=long_enough)
    return cut(place - 1 if place and starved(place) else place)[0]


def _lengthening(timeline: Timeline, sizes: WindowSizes, end: datetime, most: int) -> Iterator[Schedule]:
    """The schedules that fit before `end`, with ever longer test stages."""
    period, grain = timeline.period, timeline.grain
    gap, end = period.gap(sizes.delay), timeline.floor(end)
    room = period.between(timeline.begin, end) - gap - (sizes.train or 2 * grain)
    if room < grain:
        return
    until = sizes.test_start or end
    window = sizes.test or timeline.test_length(timeline.frauds.filter(pl.col(TIME) < until), until)
    every = (count * grain for count in range(1, room // grain + 1))
    shapes = set()
    for length in [period.between(until, end)] if sizes.test_start else every:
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
