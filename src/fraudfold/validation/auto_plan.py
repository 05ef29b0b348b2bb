"""Fit training, delays and two stages of windows into the time that a file spans."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from fraudfold.columns import CARD, DECLINED, LABEL, TIME
from fraudfold.durations import DAY, HOUR, MINUTE, ticks
from fraudfold.validation.folds import STAGES, Schedule
from fraudfold.validation.period import WEEK, Period

LONG_TRAINING, LONG_TRAINING_FRAUDS = 26 * WEEK, 300
WINDOW_FRAUDS, WINDOW_CARDS = 30, 10
RECENT_WINDOWS = 8
STAGE_GENUINE = 100
TRAINING_FRAUDS = 100
_SHORTER_COUNTS = {DAY: (5, 3, 2, 1), HOUR: (12, 6, 3, 2, 1), MINUTE: (30, 10, 5, 1)}
_SHORTER_DELAYS = [count * unit for unit, counts in _SHORTER_COUNTS.items() for count in counts]


@dataclass(frozen=True)
class WindowSizes:
    """What was requested of a `Schedule`. None is a choice still to be made; `folds` is per stage."""

    delay: timedelta
    folds: int | None = None
    test: timedelta | None = None
    train: timedelta | None = None
    test_start: datetime | None = None
    block: timedelta | None = None

    @property
    def open(self) -> bool:
        """Whether all windows are left to the planner."""
        return not (self.folds or self.test or self.train or self.test_start)


@dataclass(frozen=True, eq=False)
class Timeline:
    """The time available, and where the frauds fall in it."""

    first: datetime
    last: datetime
    as_of: datetime
    dates_only: bool
    frauds: pl.DataFrame
    genuine: Callable[[timedelta], pl.DataFrame]  # the genuine rows in each step of that length
    period: Period

    @property
    def grain(self) -> timedelta:
        """What planned lengths and starts are multiples of."""
        if self.dates_only:
            return self.period.length
        span = self.last - self.first
        return DAY if span >= 10 * DAY else HOUR if span >= 10 * HOUR else MINUTE

    @property
    def begin(self) -> datetime:
        return self.floor(self.first)

    @property
    def end(self) -> datetime:
        return self.period.shift(self.floor(self.last), self.grain)

    @property
    def labelled_frauds(self) -> int:
        """`frauds` also has the reports on declined payments, which no stage counts."""
        return self.frauds.filter(pl.col(LABEL) == 1, ~pl.col(DECLINED)).height

    def floor(self, moment: datetime) -> datetime:
        return self.period.floor(moment, self.grain)

    def mature(self, delay: timedelta) -> datetime:
        """The end of the transactions whose labels are complete."""
        until = self.as_of - delay
        if self.period.coarse and delay:
            until = self.period.shift(self.floor(until - self.period.longest), self.grain)
        return min(until, self.end)

    def genuine_rows(self, start: datetime, end: datetime) -> int:
        """How many there are in the grains that this window touches."""
        counts = self.genuine(min(self.grain, DAY))
        return int(counts["len"].filter(counts[TIME].is_between(self.floor(start), end, closed="left")).sum())

    def find_schedule(
        self, sizes: WindowSizes, *, most_folds: int, warm_up: timedelta, shorter: Sequence[timedelta] = ()
    ) -> Schedule | None:
        """Make the open choices, giving up folds, then window length, and last the delay for a `shorter`."""
        period = self.period
        for delay, folds, test, least_training in self._attempts(sizes, most_folds, shorter):
            stage, end = folds * test, self.mature(delay)
            if stage > period.between(self.begin, end):
                continue
            start = sizes.test_start or period.shift(self.floor(end), -stage)
            room = period.between(self.begin, start) - stage - 2 * period.gap(delay)
            if stage <= period.between(start, end) and room >= (sizes.train or least_training):
                usable = max(room - warm_up, room / 2, least_training)
                longest = max(LONG_TRAINING, LONG_TRAINING_FRAUDS * self._per_fraud(start - delay))
                train = sizes.train or self.whole(min(usable, longest))
                return Schedule(delay, folds, test, train, start, sizes.block, period=period)
        return None

    def avoid_gaps(self, schedule: Schedule, *, train: timedelta | None, warm_up: timedelta) -> Schedule:
        """Move the stages earlier, if that keeps either from falling in a gap in the export."""
        moved: Schedule | None = schedule
        while moved:
            starts, shift = map(moved.start, STAGES), self.period.shift
            held = (self.genuine_rows(start, shift(start, schedule.stage_length)) for start in starts)
            if min(held) >= (1 if moved is schedule else STAGE_GENUINE):
                return moved
            start = shift(moved.test_start, -self.grain)
            earlier = WindowSizes(moved.delay, moved.folds, moved.test, train, start, moved.block)
            moved = self.find_schedule(earlier, most_folds=moved.folds, warm_up=warm_up)
        return schedule

    def _per_fraud(self, until: datetime) -> timedelta:
        """The mean time between the frauds before then."""
        return max(until - self.begin, self.grain) / max(self.frauds[TIME].search_sorted(until, "left"), 1)

    def _attempts(
        self, sizes: WindowSizes, most_folds: int, shorter: Sequence[timedelta]
    ) -> Iterator[tuple[timedelta, int, timedelta, timedelta]]:
        """A delay, a number of folds, their length, and the least training to accept; best first."""
        # With the test start given, no fraud after it shapes the windows.
        until = sizes.test_start - sizes.delay if sizes.test_start else self.mature(sizes.delay)
        seen = self.frauds.filter(pl.col(TIME) < until)
        per_fraud, test = self._per_fraud(until), sizes.test or self.test_length(seen, until)
        least_training = self.whole(min(max(TRAINING_FRAUDS * per_fraud, test), 2 * test))
        for folds in [sizes.folds] if sizes.folds else range(most_folds, 0, -1):
            yield sizes.delay, folds, test, least_training

        span = self.mature(timedelta()) - self.begin
        delays, folds = [sizes.delay, *shorter], sizes.folds or 1
        longest = min(test, self.end - self.begin) // self.grain
        for delay in delays:
            for length in [sizes.test] if sizes.test else (n * self.grain for n in range(longest, 0, -1)):
                # A delay that eats most of the file is not worth windows with next to no fraud.
                starved = length < 10 * per_fraud and 3 * delay > span / 2
                if not (starved and delay != delays[-1]):
                    yield delay, folds, length, self.grain if sizes.test else 2 * length
        yield delays[-1], folds, sizes.test or self.grain, self.grain

    def nominal_delays(self, delay: timedelta) -> list[timedelta]:
        """Shorter delays to assume, longest first. Being nominal, they leave most of the file to use."""
        shorter = [each for each in _SHORTER_DELAYS if min(self.grain, DAY) <= each < delay]
        span = self.mature(timedelta()) - self.begin
        return [each for each in shorter if 3 * each <= span / 4] or shorter[-1:]

    def whole(self, span: timedelta) -> timedelta:
        return max(span // self.grain, 1) * self.grain

    def test_length(self, frauds: pl.DataFrame, until: datetime) -> timedelta:
        """A week, or as many as it takes for the median window to hold enough frauds on enough cards."""
        step, on_calendar = max(WEEK, self.period.length), max(WEEK, self.period.longest)
        most = max((until - self.begin) // step, 1)
        frauds = frauds.filter(pl.col(TIME) < until)
        age = ticks(until) - 1 - frauds[TIME].to_physical().to_numpy()
        # A fraud without a card counts as a card of its own.
        own = 1 + pl.len() + pl.int_range(pl.len())
        card = frauds.select(pl.col(CARD).rank("dense").fill_null(own).cast(pl.Int64)).to_series().to_numpy()
        for weeks in range(1, most):
            window, size = age // ticks(weeks * on_calendar), most // weeks
            of_cards = np.unique(card * (most + 1) + window) % (most + 1)
            counts = np.column_stack(
                [np.bincount(each, minlength=size)[:size] for each in (window, of_cards)]
            )
            # The stages lie at the newest end, where an export often thins out.
            typical = np.minimum(np.median(counts, axis=0), np.median(counts[:RECENT_WINDOWS], axis=0))
            if (typical >= (0.9 * WINDOW_FRAUDS, 0.9 * WINDOW_CARDS)).all():
                return weeks * step
        return most * step
