"""Whether a history runs unbroken up to the new rows: in its days, its fraud reports and its keys."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

import polars as pl
from msgspec import Struct

from fraudfold.columns import LABEL, REPORTED, TIME
from fraudfold.data.transactions import Transactions
from fraudfold.durations import DAY, floor, format_span, format_time
from fraudfold.features.spec import FeatureSpec
from fraudfold.serving.input_profile import FEWEST_EXPECTED, NEXT_TO_NONE
from fraudfold.validation.label_timing import LabelTiming

_MONTH, _WEEK, _FORTNIGHT = 31 * DAY, 7 * DAY, 14
_MANY_KEYS = 100  # fewer, if they are also a small part of a day, may just be new customers


class Fault(NamedTuple):
    """What is wrong, and what to do. One that is not `plain` may have an innocent cause."""

    cause: str
    fix: str
    plain: bool = True


class Pace(Struct, frozen=True):
    """The days from one day with payments to the next in training, and likewise with fraud reports.

    The first is the third longest gap, and longer ones are `outages`, by the days around them. The second is
    the longest.
    """

    payments: int
    reports: int
    outages: tuple[tuple[datetime, datetime], ...] = ()

    @classmethod
    def of(cls, rows: pl.LazyFrame, *, whole: bool) -> "Pace":
        """`rows` have a report time on every fraud. Only if they are `whole` is a last silence normal."""
        days, reported = _days(rows, TIME), rows.select(REPORTED).drop_nulls().collect(engine="streaming")
        payments = min(_gaps(days).top_k(3), default=1)
        # The first few reports trickle in, and so do those after the last payment.
        steady = _days(reported.sort(REPORTED)[reported.height // 20 :].lazy(), REPORTED)
        steady = (
            pl.concat([steady.filter(steady < days.max()), days.tail(int(whole))]) if len(days) else steady
        )
        outages = (gap for gap in pairwise(days) if whole and gap[1] - gap[0] > payments * DAY)
        return cls(payments, max(_gaps(steady), default=_FORTNIGHT), tuple(outages))

    def excuses(self, before: datetime, after: datetime) -> bool:
        """Whether training had no payment between them either."""
        return any(first <= before and after <= last for first, last in self.outages)

    @property
    def longest_silence(self) -> timedelta:
        return (2 * self.reports + 2) * DAY

    @property
    def longest_hole(self) -> timedelta:
        """Beyond chance and a long weekend."""
        return (2 * self.payments + 2) * DAY


def _days(rows: pl.LazyFrame, column: str) -> pl.Series:
    return rows.select(pl.col(column).dt.truncate("1d").unique()).collect(engine="streaming")[column].sort()


def _gaps(days: pl.Series) -> pl.Series:
    return days.diff().dt.total_days().drop_nulls()


def missing_days(past: Transactions, start: datetime, needed: timedelta, pace: Pace) -> Iterator[Fault]:
    """The history has to reach back that far from the new rows' `start`."""
    assert past.first and past.last
    since, days = start - needed, _days(past.rows, TIME)
    quiet = pace.payments * DAY
    if past.first > since + quiet and not pace.excuses(since + quiet, floor(past.first, DAY)):
        have = f"{format_span(max(start - past.first, timedelta()))}, from {format_time(past.first)}"
        yield Fault(f"{need(start, needed)}, and {past.name} has {have}.", "Export more of it")
    if start - past.last > 2 * quiet:
        yield Fault(
            f"{past.name} ends on {format_time(past.last)}, {format_span(start - past.last)} before the new "
            "rows start.",
            "Add the transactions in between to --history, with or without labels",
        )
    holes = (
        (after - before, before, after)
        for before, after in pairwise(days)
        if after > since + quiet and before < floor(start, DAY) and not pace.excuses(before, after)
    )
    gap, before, after = max(holes, default=(quiet, start, start))
    if gap > quiet:
        dates = f"between {format_time(before)} and {format_time(after)}"
        yield Fault(
            f"{past.name} has no payment {dates}.", "Add those days to --history", gap > pace.longest_hole
        )


def need(start: datetime, needed: timedelta) -> str:
    return f"The model needs {format_span(needed)} of history, from {format_time(floor(start - needed, DAY))}"


def missing_reports(past: Transactions, start: datetime, timing: LabelTiming, pace: Pace) -> Iterator[Fault]:
    """Features and blocking go by fraud reports, so a history whose reports have stopped looks clean."""
    assert past.first
    fix, rows = "Give it its labels up to date, in a column or with --labels", timing.apply(past.rows)
    labelled, newest = rows.select(pl.col(LABEL).count(), pl.col(REPORTED).max()).collect().row(0)
    silence, usual = start - (newest or past.first + timing.lag), pace.longest_silence
    if not labelled:
        yield Fault(f"No row of {past.name} has a label.", fix)
    elif silence > usual and newest is None:
        yield Fault(f"{past.name} has no fraud from {format_time(past.first)} on.", fix)
    elif silence > usual:
        when = f"{format_time(floor(newest, DAY))}, {format_span(silence)} before the new rows"
        yield Fault(f"The newest fraud in {past.name} was known on {when}.", fix, silence > _MONTH)


def unmatched_keys(
    rows: pl.DataFrame, keys: Sequence[str], spec: FeatureSpec, start: datetime, names: tuple[str, str]
) -> Iterator[Fault]:
    """Keys that used to return, and then all at once do not: in the new rows, or on a day of their history.

    `rows` are both, and `names` are the history's and theirs. The first week is spared, since a weekend's
    keys may all be new then.
    """
    day = pl.when(pl.col(TIME) < start).then(pl.col(TIME).dt.truncate("1d")).otherwise(start).alias("day")
    size, seen = pl.col("size"), pl.col("seen")
    earlier = {
        "share": (seen.cum_sum() / size.cum_sum()).shift(),
        "usual": (seen.cum_sum() / seen.cum_count()).shift(),
    }
    # A flood of new keys, as in card testing, leaves the regular ones as they were.
    expected = pl.min_horizontal(size * pl.col("share"), "usual")
    judged = (pl.col("day") == start) | (pl.col("day") > pl.col("day").min() + _WEEK)
    broken = (size * pl.col("share") >= FEWEST_EXPECTED) & (seen <= expected * NEXT_TO_NONE) & judged
    for key in keys:
        visits = rows.lazy().select(day, key=spec.matched(key, rows.schema[key])).drop_nulls().unique()
        returning = pl.col("day") > pl.col("day").min().over("key")
        days = visits.with_columns(seen=returning).group_by("day").agg(seen.sum(), size=pl.len()).sort("day")
        for when, known, count, share, usual in (
            days.with_columns(**earlier).filter(broken).collect()[:1].rows()
        ):
            where = f"In {names[1]}" if when == start else f"On {format_time(when)} in {names[0]}"
            yield Fault(
                f"{where}, {known:,} of {count:,} values of {key} have been seen before, against {share:.0%} "
                "on earlier days.",
                "Write its ids the same way throughout",
                plain=count >= min(usual / 2, _MANY_KEYS),
            )
