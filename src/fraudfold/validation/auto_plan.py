"""Fit training, delays and two stages of windows into the time that a file spans."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from fraudfold.columns import CARD, LABEL, TIME
from fraudfold.durations import DAY, HOUR, MINUTE, floor, ticks
from fraudfold.validation.folds import STAGES, Schedule

WEEK = 7 * DAY
LONGEST_TRAINING = 26 * WEEK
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


@dataclass(frozen=True, eq=False)
class Timeline:
    """The time available, and where the frauds fall in it."""

    first: datetime
    last: datetime
    as_of: datetime
    dates_only: bool
    frauds: pl.DataFrame

    @property
    def grain(self) -> timedelta:
        """What planned lengths and starts are multiples of."""
        span = self.last - self.first
        return DAY if self.dates_only or span >= 10 * DAY else HOUR if span >= 10 * HOUR else MINUTE

    @property
    def begin(self) -> datetime:
        return floor(self.first, self.grain)

    @property
    def end(self) -> datetime:
        return floor(self.last, self.grain) + self.grain

    def mature(self, delay: timedelta) -> datetime:
        """The end of the transactions whose labels are complete."""
        return min(self.as_of - delay, self.end)

    def find_schedule(
        self, sizes: WindowSizes, *, most_folds: int, warm_up: timedelta, shorter: Sequence[timedelta] = ()
    ) -> Schedule | None:
        """Make the open choices, giving up folds, then window length, and last the delay for a `shorter`."""
        for delay, folds, test, least_training in self._attempts(sizes, most_folds, shorter):
            stage, end = folds * test, self.mature(delay)
            if stage > end - self.begin:
                continue
            start = sizes.test_start or floor(end, self.grain) - stage
            room = start - self.begin - stage - 2 * delay
            if start + stage <= end and room >= (sizes.train or least_training):
                usable = self._whole(max(room - warm_up, room / 2, least_training))
                return Schedule(delay, folds, test, sizes.train or min(usable, LONGEST_TRAINING), start)
        return None

    def avoid_gaps(
        self, schedule: Schedule, rows: pl.LazyFrame, *, train: timedelta | None, warm_up: timedelta
    ) -> Schedule:
        """Move the stages earlier, if that keeps either from falling in a gap in the export."""
        by_grain = rows.filter(pl.col(LABEL) == 0).group_by(pl.col(TIME).dt.truncate(self.grain))
        genuine = by_grain.len().collect(engine="streaming")
        moved: Schedule | None = schedule
        while moved:
            spans = ((start, start + schedule.stage_length) for start in map(moved.start, STAGES))
            held = (genuine.filter(pl.col(TIME).is_between(*s, closed="left"))["len"].sum() for s in spans)
            if min(held) >= (1 if moved is schedule else STAGE_GENUINE):
                return moved
            earlier = WindowSizes(moved.delay, moved.folds, moved.test, train, moved.test_start - self.grain)
            moved = self.find_schedule(earlier, most_folds=moved.folds, warm_up=warm_up)
        return schedule

    def _attempts(
        self, sizes: WindowSizes, most_folds: int, shorter: Sequence[timedelta]
    ) -> Iterator[tuple[timedelta, int, timedelta, timedelta]]:
        """A delay, a number of folds, their length, and the least training to accept; best first."""
        # With the test start given, no fraud after it shapes the windows.
        until = sizes.test_start - sizes.delay if sizes.test_start else self.mature(sizes.delay)
        seen = self.frauds.filter(pl.col(TIME) < until)
        per_fraud = max(until - self.begin, self.grain) / max(seen.height, 1)
        test = sizes.test or self.test_length(seen, until)
        least_training = self._whole(min(max(TRAINING_FRAUDS * per_fraud, test), 2 * test))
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
        shorter = [each for each in _SHORTER_DELAYS if self.grain <= each < delay]
        span = self.mature(timedelta()) - self.begin
        return [each for each in shorter if 3 * each <= span / 4] or shorter[-1:]

    def _whole(self, span: timedelta) -> timedelta:
        return max(span // self.grain, 1) * self.grain

    def test_length(self, frauds: pl.DataFrame, until: datetime) -> timedelta:
        """A week, or as many as it takes for the median window to hold enough frauds on enough cards."""
        most = max((until - self.begin) // WEEK, 1)
        for weeks in range(1, most):
            window = (ticks(until) - 1 - pl.col(TIME).to_physical()) // ticks(weeks * WEEK)
            cards = pl.col(CARD).drop_nulls().n_unique() + pl.col(CARD).null_count()
            held = frauds.group_by(window.alias("window")).agg(frauds=pl.len(), cards=cards)
            counts = np.zeros((most // weeks, 2))
            held = held.filter(pl.col("window").is_between(0, len(counts) - 1))
            counts[held["window"].to_numpy()] = held.select("frauds", "cards").to_numpy()
            # The stages lie at the newest end, where an export often thins out.
            typical = np.minimum(np.median(counts, axis=0), np.median(counts[:RECENT_WINDOWS], axis=0))
            if (typical >= (0.9 * WINDOW_FRAUDS, 0.9 * WINDOW_CARDS)).all():
                return weeks * WEEK
        return most * WEEK
