"""The local clock on which windows and days are measured."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from fraudfold.durations import DAY, MINUTE
from fraudfold.errors import InputError, suggest


@cache
def zone_named(name: str) -> str:
    """The standard spelling of a time zone."""
    known = {zone.casefold(): zone for zone in available_timezones() - {"localtime", "Factory"}}
    if name.casefold() not in known:
        hint = suggest(name, sorted(known.values()))
        raise InputError(
            f"`--timezone {name}` is not a time zone. "
            + (hint if hint.endswith("?") else "Write a name such as Europe/Paris, America/New_York or UTC.")
        )
    return known[name.casefold()]


def local_clock(utc: pl.Expr, zone: str, years: Iterable[int]) -> pl.Expr:
    """Instants of the given years as local times that never run backwards.

    When clocks go back, both passes through the repeated hour run at half speed and so share it in order.
    """
    clock = utc.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.replace_time_zone(None)
    for change, before, after in (change for year in years for change in _clocks_going_back(zone, year)):
        start, end = change - (before - after), change + (before - after)
        halved = pl.duration(microseconds=(utc - start).dt.total_microseconds() // 2)
        repeated = utc.is_between(start, end, "left")
        clock = pl.when(repeated).then(pl.lit(change + after) + halved).otherwise(clock)
    return clock


def _clocks_going_back(zone: str, year: int) -> Iterator[tuple[datetime, timedelta, timedelta]]:
    """Each such instant in UTC, with the offsets before and after it."""

    def offset(moment: datetime) -> timedelta:
        return moment.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)).utcoffset() or timedelta()

    if not 1970 <= year <= 2100:
        return
    for day in (datetime(year, 1, 1) + days * DAY for days in range(366)):
        if (after := offset(day + DAY)) < (before := offset(day)):
            minutes = [day + count * MINUTE for count in range(1441)]
            yield minutes[bisect_left([offset(minute) == after for minute in minutes], True)], before, after


def clock_time(value: str | date | datetime, tx_timezone: str | None, flag: str) -> datetime:
    """Put a time that the user gave on the clock of the transactions. One without an offset is on it already.

    >>> clock_time("2024-07-01T10:00Z", "Europe/Paris", "--as-of")
    datetime.datetime(2024, 7, 1, 12, 0)
    """
    try:
        written = datetime.combine(value, time()) if type(value) is date else value
        moment = datetime.fromisoformat(str(written).strip())
        if moment.tzinfo is None:
            return moment
        utc = moment.astimezone(UTC).replace(tzinfo=None)
    except (ValueError, OverflowError):
        raise InputError(
            f"`{flag} {value}` is not a time. Write it as 2024-03-31 or 2024-03-31T18:00."
        ) from None
    return pl.select(local_clock(pl.lit(utc), tx_timezone or "UTC", [utc.year])).item()
