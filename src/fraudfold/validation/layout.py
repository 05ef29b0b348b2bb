"""Fit training, delays and two stages of windows into the time that a file spans."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from fraudfold.data.transactions import CARD, TIME
from fraudfold.durations import DAY, HOUR, MINUTE, floor, format_duration, format_span, format_time

WEEK = 7 * DAY
LONGEST_TRAINING = 26 * WEEK
WINDOW_FRAUDS, WINDOW_CARDS = 30, 10
TRAINING_FRAUDS = 100
_SHORTER_DELAYS = [
    *(n * DAY for n in (5, 3, 2, 1)),
    *(n * HOUR for n in (12, 6, 3, 2, 1)),
    *(n * MINUTE for n in (30, 10, 5, 1)),
]


@dataclass(frozen=True)
class Layout:
    """Lengths and the test start. None is a choice still to be made; `windows` is per stage."""

    delay: timedelta
    windows: int | None = None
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

    def mature(self, delay: timedelta) -> datetime:
        """The end of the transactions whose labels are complete."""
        return min(self.as_of - delay, floor(self.last, self.grain) + self.grain)

    def arrange(
        self, wish: Layout, *, most_windows: int, warm_up: timedelta, may_hurry: bool
    ) -> Layout | None:
        """Make the open choices, giving up folds first, then window length, and last an assumed delay."""
        for layout, least_training in self._attempts(wish, most_windows, may_hurry):
            assert layout.windows and layout.test
            stage = layout.windows * layout.test
            end = self.mature(layout.delay)
            start = layout.test_start or floor(end, self.grain) - stage
            room = start - self.begin - stage - 2 * layout.delay
            if start + stage <= end and room >= (layout.train or least_training):
                usable = self._whole(max(room - warm_up, room / 2, least_training))
                return replace(layout, test_start=start, train=layout.train or min(usable, LONGEST_TRAINING))
        return None

    def _attempts(
        self, wish: Layout, most_windows: int, may_hurry: bool
    ) -> Iterator[tuple[Layout, timedelta]]:
        # With the test start given, the plan depends on nothing after it.
        until = wish.test_start - wish.delay if wish.test_start else self.mature(wish.delay)
        seen = self.frauds.filter(pl.col(TIME) < until)
        per_fraud = max(until - self.begin, self.grain) / max(seen.height, 1)
        test = wish.test or self.window(seen, until)
        least_training = self._whole(min(max(TRAINING_FRAUDS * per_fraud, test), 2 * test))
        for windows in [wish.windows] if wish.windows else range(most_windows, 0, -1):
            yield replace(wish, windows=windows, test=test), least_training

        span = self.mature(timedelta()) - self.begin
        delays = [wish.delay, *(self.hurried(wish.delay) if may_hurry else ())]
        for delay in delays:
            layout = replace(wish, delay=delay, windows=wish.windows or 1)
            for length in [wish.test] if wish.test else self._shorter(test):
                starved = length < 10 * per_fraud and 3 * delay > span / 2
                if not (starved and delay != delays[-1]):
                    yield replace(layout, test=length), self.grain if wish.test else 2 * length
        yield replace(layout, test=wish.test or self.grain), self.grain

    def hurried(self, delay: timedelta) -> list[timedelta]:
        """Shorter delays to assume, longest first. They are tokens, so they leave most of the file to use."""
        shorter = [each for each in _SHORTER_DELAYS if self.grain <= each < delay]
        span = self.mature(timedelta()) - self.begin
        return [each for each in shorter if 3 * each <= span / 4] or shorter[-1:]

    def _shorter(self, test: timedelta) -> list[timedelta]:
        longest = min(test, self.last - self.first) // self.grain
        return [n * self.grain for n in range(longest, 0, -1)]

    def _whole(self, span: timedelta) -> timedelta:
        return max(span // self.grain, 1) * self.grain

    def window(self, frauds: pl.DataFrame, until: datetime) -> timedelta:
        """A week, or as many as it takes for the median window to hold enough frauds on enough cards."""
        most = max((until - self.begin) // WEEK, 1)
        for weeks in range(1, most):
            window = (until - pl.col(TIME)).dt.total_microseconds() // (
                weeks * WEEK // timedelta(microseconds=1)
            )
            cards = pl.col(CARD).drop_nulls().n_unique() + pl.col(CARD).null_count()
            held = frauds.group_by(window.alias("window")).agg(frauds=pl.len(), cards=cards)
            counts = np.zeros((most // weeks, 2))
            held = held.filter(pl.col("window") < len(counts))
            counts[held["window"].to_numpy()] = held.select("frauds", "cards").to_numpy()
            if (np.median(counts, axis=0) >= (0.9 * WINDOW_FRAUDS, 0.9 * WINDOW_CARDS)).all():
                return weeks * WEEK
        return most * WEEK

    def misfit(self, wish: Layout, name: str) -> str:
        """The arithmetic of a layout that does not fit, and settings that would."""
        windows, test = wish.windows or 1, wish.test or self.grain
        train = wish.train or self.grain
        stage, each = windows * test, f"{windows} × {format_duration(test)}"
        parts = f"{format_duration(train)} training, {each} validation"
        subject = (
            f"{windows} folds do not fit. They need"
            if windows > 1
            else "Even one fold does not fit. It needs"
        )
        delay, end = format_duration(wish.delay), self.mature(wish.delay)
        if wish.test_start is None:
            need, have = train + 2 * stage + 3 * wish.delay, end + wish.delay - self.begin
            cause = f"({parts}, {each} test, 3 × {delay} delay) and {name} spans {format_span(have)}"
        elif wish.test_start + stage > end:
            need = stage
            cause = (
                f"({each} test) from {format_time(wish.test_start)}, and the labels of {name} are mature "
                f"only until {format_time(floor(end, self.grain))} (the export time less {delay} delay)"
            )
        else:
            need = train + stage + 2 * wish.delay
            cause = (
                f"({parts}, 2 × {delay} delay) before {format_time(wish.test_start)}, "
                f"and {name} starts on {format_time(self.begin)}"
            )
        fixes = ", or ".join(self._fixes(wish)) or "a longer export, or --validation shuffled"
        return f"{subject} {format_span(need)} {cause}. Try {fixes}."

    def _fixes(self, wish: Layout) -> list[str]:
        def fit(layout: Layout, may_hurry: bool = False) -> Layout | None:
            return self.arrange(
                layout, most_windows=wish.windows or 4, warm_up=timedelta(), may_hurry=may_hurry
            )

        flags = {"windows": "--folds", "test": "--test", "train": "--train", "test_start": "--test-start"}

        def spell(layout: Layout, fields: list[str]) -> str:
            return " ".join(f"{flags.get(f, '--delay')} {_written(getattr(layout, f))}" for f in fields)

        given = [field for field in flags if getattr(wish, field)]
        singles = [spell(found, [f]) for f in given if (found := fit(replace(wish, **{f: None})))]  # type: ignore[arg-type]
        if singles:
            return singles[:2]
        found = fit(Layout(wish.delay), may_hurry=True)
        return [spell(found, given + ["delay"] * (found.delay != wish.delay))] if found else []


def _written(value: int | timedelta | datetime) -> str:
    if isinstance(value, datetime):
        return format_time(value).replace(" ", "T")
    return format_duration(value) if isinstance(value, timedelta) else str(value)
