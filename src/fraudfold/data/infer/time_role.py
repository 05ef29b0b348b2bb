"""Which columns hold the time of the transaction."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

import numpy as np
import polars as pl

from fraudfold.columns import ROW, Array
from fraudfold.data.infer import rules
from fraudfold.data.infer.profile import Profile
from fraudfold.data.infer.rules import HOLDERS, REPORT, UNITS, WHEN, Guess, Rule, first_match
from fraudfold.data.infer.time_lags import Lag, in_days, signups, truncates
from fraudfold.data.parse.periods import month_number, period_of
from fraudfold.data.parse.split_times import PART_WORDS, part_named
from fraudfold.data.parse.times import TimeFormat, as_flags, read_other, read_times
from fraudfold.data.schema import TOLERANCE
from fraudfold.data.vocabulary import meanings, name_words
from fraudfold.errors import InputError

_OTHERS, _UNKNOWN, _BOOKINGS, _PAYMENTS = range(4)  # whose time a name says that it is
_IN_A_YEAR = {"month": 12, "week": 53}


def holds_unix_times(column: Profile) -> bool:
    return bool(column.words & WHEN) and column.is_unix


def _whose(name: str) -> int:
    words, written = {*meanings(name)}, {*name_words(name)}
    if "later" in words or (words & {*HOLDERS} and "tx" not in words):
        return _OTHERS
    if written & {"booking", "buchung", "buchungs"}:  # a hotel's sale, but a bank's entry in its ledger
        return _BOOKINGS
    named = "tx" in words or "paid" in written or words <= WHEN | {"day", "amount"}
    return _PAYMENTS if named else _UNKNOWN


def _plainness(name: str) -> tuple[int, bool]:
    return _whose(name), {*meanings(name)} <= WHEN | {"tx"} or "paid" in name_words(name)


def _is_partition(name: str) -> bool:
    return bool(part_named(name)) or meanings(name) == ("date",) or name_words(name) == ("dt",)


def _plain_time(column: Profile) -> bool:
    return column.shape == "time" and column.words <= WHEN | {"tx"}


def named_better(column: Profile, other: str) -> bool:
    return _plain_time(column) and _whose(column.name) == _PAYMENTS > _whose(other)


def _own_time(column: Profile) -> bool:
    return (column.shape == "time" or holds_unix_times(column)) and not column.words & {"later", *HOLDERS}


def _count(column: Profile) -> bool:
    return column.numeric and column.words <= WHEN | UNITS | {"tx", "step"}


def _of_transaction(column: Profile) -> tuple[bool, bool]:
    return "tx" in column.words, "created" not in column.words


# The first of these outrank a year, a month and a day in columns of their own. The others do not.
_CLEAR_TIMES: list[Rule[Profile]] = [
    Rule("plainly named times of day", lambda c: _plain_time(c) and c.timed, _of_transaction),
    Rule("Unix times", lambda c: _count(c) and c.words & WHEN and c.is_unix),
    Rule("plainly named dates", _plain_time, _of_transaction),
]
_OTHER_TIMES: list[Rule[Profile]] = [
    Rule(
        "a count named time, date or step",
        lambda c: _count(c) and c.words & {"time", "date", "step"} and "hour" not in c.words,
        lambda c: "day" not in c.words,
    ),
    Rule("times named after the transaction", lambda c: _own_time(c) and "tx" in c.words, lambda c: c.timed),
    Rule("times of any name", _own_time, lambda c: c.timed, asks=True),
    Rule("times of the settlement or the account", lambda c: c.shape == "time", asks=True),
    Rule(
        "a count of one unit, too varied to be a part of a date",
        lambda c: _count(c) and len(c.words & UNITS) == 1 and c.distinct > (31 if "day" in c.words else 60),
        asks=True,
    ),
    Rule(
        "named time, in an unknown form",
        lambda c: c.garbled and c.words & {"time", "date"} and c.words <= WHEN | {"tx"},
        asks=True,
    ),
]


def time(columns: Sequence[Profile], form: TimeFormat, card: str | None) -> Guess:
    """Names decide, among the times that are neither signups nor patchy. Gaps then check the winner."""
    own = [column for column in columns if not column.words & (REPORT | {"aside", "measure"})]
    moments = [c for c in own if c.shape == "time" or _own_time(c)]
    if not moments or (len(moments) < 2 and not _parts(columns, "year")):
        return _by_name(own, columns)
    table, days = moments[0].table, dict[Profile, Array]()
    for column in moments:
        if times := read_other(table, column.name, form):
            days[column] = in_days(table.sample(times.clock))
    filled = {c: each for c, each in days.items() if np.isnan(each).mean() <= TOLERANCE}
    surest = max((_whose(c.name) for c in filled), default=-1)
    out = {c: "has blanks" for c in days if c not in filled and _whose(c.name) <= min(surest, _UNKNOWN)}
    if card := table.find(card) or rules.card(columns).name:
        fixed = signups(days, table.sample(table.text(card)))
        out |= dict.fromkeys(fixed, "is earlier and the same for each card")
    guess = _by_name([column for column in own if column not in out], columns)
    rivals = {
        c: filled[c]
        for c in filled
        if c not in out and c.name not in guess.names and _whose(c.name) != _OTHERS
    }
    if guess.names and rivals:
        guess = _against(guess, rivals, columns, form)
    return Guess(guess.names, "; ".join([guess.reason, *(f"{c.name} {why}" for c, why in out.items())]))


def _against(
    guess: Guess, rivals: dict[Profile, Array], columns: Sequence[Profile], form: TimeFormat
) -> Guess:
    """The winner by name, unless it only rounds another time or is the booking that follows it."""
    table, name, best = columns[0].table, guess.names[0], None
    with suppress(InputError):  # it is raised again when the time is read
        times = read_times(table, guess.names, form)
        best = in_days(table.sample(times.clock)) if times.format.dated else None
    if best is None:
        return guess

    def one_of(better: list[Profile], why: str) -> Guess:
        found = _by_name(better, [column for column in columns if column.name not in guess.names[:1]])
        return Guess(found.names, f"{found.reason}; {name} {why}")

    # A login or a review falls on the day of the payment too.
    as_plain = [c for c in rivals if _is_partition(name) or _plainness(c.name) >= _plainness(name)]
    if finer := [c for c in as_plain if truncates(best, rivals[c])]:
        return one_of(finer, "only rounds it down")
    lags = {c: Lag.between(best, days) for c, days in rivals.items() if not truncates(days, best)}
    paid = [c for c in lags if _whose(c.name) == _PAYMENTS and lags[c].share_later(0)]
    if paid and _whose(name) == _BOOKINGS:
        return one_of(paid, "comes later, as a booking does")
    # Logins, quotes and carts come before a payment too, so only a name as good casts doubt on a plain one.
    for rival, lag in lags.items():
        if lag.share_later() > 0.5 and (_whose(name) < _PAYMENTS or "tx" in rival.words):
            raise which_time(guess.names, time_with_clock(rival, columns).names, "in most rows")
    return guess


def which_time(later: Sequence[str], earlier: Sequence[str], when: str) -> InputError:
    choices = (later, earlier) if _whose(later[0]) == _PAYMENTS else (earlier, later)
    return InputError(
        f"{later[0]} comes days after {earlier[0]} {when}, so either may be the time of the payment. "
        f"Say which: {' or '.join(map(as_flags, choices))}"
    )


def _by_name(own: Sequence[Profile], columns: Sequence[Profile]) -> Guess:
    """One column of times; or dates and a time of day; or the parts of a date; or a count of time."""
    name = first_match(own, _CLEAR_TIMES, "time").name
    if not name and (calendar := _calendar(columns, ("year", "month", "day"), ("year", "day of year"))):
        parts = calendar + _time_of_day(columns)
        return Guess(tuple(c.name for c in parts), "they are the parts of a date and time")
    coarse = _calendar(columns, ("year", "month"), ("year", "week"))
    own = [column for column in own if not (coarse and column.words & {*HOLDERS})]
    if name := name or first_match(own, _OTHER_TIMES, "time").name:
        return time_with_clock(next(column for column in own if column.name == name), columns)
    if coarse:
        return Guess(tuple(c.name for c in coarse), "they give a month or a week, taken at its first day")
    return _periods(own)


def time_with_clock(best: Profile, columns: Sequence[Profile]) -> Guess:
    """The column, and with dates alone the time of day."""
    clock = [] if best.timed or best.is_unix else [c for c in _time_of_day(columns) if c is not best]
    if clock and (best.shape == "time" or clock[0].shape == "clock"):
        return Guess((best.name, *(c.name for c in clock)), "they hold a date and a time of day")
    return Guess((best.name,), "it holds times" if best.shape == "time" else "its name says time")


def _periods(own: Sequence[Profile]) -> Guess:
    """One column of weeks or months: of the calendar, or counted from some start."""
    doubtful = []
    for column in sorted(own, key=lambda c: "week" not in c.words):
        part, named = (
            part_named(column.name),
            column.words <= WHEN | {"tx", "year", "month", "week", "period"},
        )
        if (named or column.shape == "words") and period_of(column.values, weekly=part == "week"):
            if named:
                return Guess((column.name,), "it holds months or weeks")
            # A card's expiry looks the same, but stays with the card and is named after it.
            doubtful += [] if column.words & {*HOLDERS} else [column.name]
        elif part in _IN_A_YEAR and column.numeric and column.words - {"tx", "id", "index", "year"} == {part}:
            counts = column.table.sampled(column.table.text(column.name).cast(pl.Int64, strict=False))
            steps = np.unique(counts.to_numpy())
            if steps.size < 3 or np.diff(steps).max() > 1:
                continue
            # Up to 12 could be the months of several years, laid over each other.
            if steps[-1] > _IN_A_YEAR[part] or _in_file_order(column):
                return Guess((column.name,), f"it counts {part}s")
            doubtful.append(column.name)
    if doubtful:
        raise InputError(
            f"{doubtful[0]} is the only sign of a time, and may not be that of the transaction. If it puts "
            f"the rows in order, add {as_flags(doubtful[:1])}. Otherwise add `--time none`"
        )
    return Guess()


def _in_file_order(column: Profile) -> bool:
    table = column.table
    counts = table.sample(table.text(column.name).cast(pl.Int64, strict=False))
    return counts.gather(table.sample(pl.col(ROW)).arg_sort()).drop_nulls().is_sorted()


def _calendar(columns: Sequence[Profile], *forms: tuple[str, ...]) -> list[Profile]:
    """The columns of the first form for which there are all."""
    return next((found for form in forms if len(found := _parts(columns, *form)) == len(form)), [])


def _parts(columns: Sequence[Profile], *parts: str) -> list[Profile]:
    """The column named for each part of a time, up to the first that has none."""

    def holds(column: Profile, part: str) -> bool:
        named = part_named(column.name) if column.words <= PART_WORDS | {"tx", "date", "id"} else None
        if (named, part) == ("day", "day of year"):
            days = column.values.cast(pl.Float64, strict=False)
            return bool((days > 31).any() and days.is_between(1, 366).all())
        if named != part:
            return False
        if part == "month":
            return column.share(month_number(pl.col("cell")).is_between(1, 12)) > 0.9
        return column.numeric and not (part == "week" and period_of(column.values, weekly=True))

    found = (next((column for column in columns if holds(column, part)), None) for part in parts)
    return list(filter(None, takewhile(bool, found)))


def _time_of_day(columns: Sequence[Profile]) -> list[Profile]:
    plain = [c for c in columns if c.words <= WHEN | {"tx", "hour", "day"} and c.words & {"time", "hour"}]
    digits = pl.col("cell").str.zfill(6).str.contains(r"^(?:[01][0-9]|2[0-3])[0-5][0-9][0-5][0-9]$")
    return (
        [c for c in plain if c.shape == "clock"][:1]
        or _parts(columns, "hour", "minute", "second")
        or [c for c in plain if "day" not in c.words and c.share(digits) > 0.95][:1]
    )
