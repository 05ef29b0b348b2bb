"""Which columns hold the time of the transaction."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import permutations, takewhile

import numpy as np
import polars as pl

from fraudfold.columns import ROW, Array
from fraudfold.data.infer import label_role, rules
from fraudfold.data.infer.profile import Profile
from fraudfold.data.infer.rules import HOLDERS, REPORT, UNITS, WHEN, Guess, Rule, first_match
from fraudfold.data.infer.time_lags import Lag, fixed_per_card, in_days
from fraudfold.data.labels.conditions import where
from fraudfold.data.labels.values import verdicts
from fraudfold.data.parse.periods import month_number, period_of
from fraudfold.data.parse.split_times import PART_WORDS, part_named
from fraudfold.data.parse.times import as_flags, read_other
from fraudfold.data.schema import TOLERANCE, Schema
from fraudfold.errors import InputError
from fraudfold.io.raw_table import SAMPLE, RawTable

_OTHERS, _UNKNOWN, _PAYMENTS = range(3)  # whose time a name says that it is
_IN_A_YEAR = {"month": 12, "week": 53}


def holds_unix_times(column: Profile) -> bool:
    return bool(column.words & WHEN) and column.is_unix


def _whose(column: Profile) -> int:
    if "later" in column.words or (column.words & {*HOLDERS} and "tx" not in column.words):
        return _OTHERS
    return _PAYMENTS if "tx" in column.words or column.words <= WHEN | {"day", "amount"} else _UNKNOWN


def _plain_time(column: Profile) -> bool:
    return column.shape == "time" and column.words <= WHEN | {"tx"}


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


def time(columns: Sequence[Profile], schema: Schema, *, label: str | None, card: str | None) -> Guess:
    """Of several times, those that the gaps between them rule out are dropped. Then names decide.

    `schema` has the options for times and labels, and `label` and `card` are those that were given.
    """
    own = [column for column in columns if not column.words & (REPORT | {"aside", "measure"})]
    moments = [c for c in own if c.shape == "time" or _own_time(c)]
    if len(moments) < 2:
        return _by_name(own, columns)
    table, days = moments[0].table, dict[Profile, Array]()
    for column in moments:
        if times := read_other(table, column.name, schema.time_format):
            days[column] = in_days(table.sample(times.clock))
    fraud = _sampled_frauds(table, schema, columns, label)
    card = table.find(card) or rules.card(columns).name
    out = _ruled_out(days, fraud, table.sample(table.text(card)) if card else None)
    guess = _by_name([column for column in own if column not in out], columns)
    best = next((days[column] for column in days if column.name == guess.name), None)
    for rival in (c for c in days if c not in out and _whose(c) == _UNKNOWN and _filled(days[c])):
        if best is not None and Lag.between(best, days[rival], fraud).share_later() > 0.5:
            raise which_time(guess.names, time_with_clock(rival, columns).names, "in most rows")
    return Guess(guess.names, "; ".join([guess.reason, *out.values()]))


def which_time(later: Sequence[str], earlier: Sequence[str], when: str) -> InputError:
    return InputError(
        f"{later[0]} comes days after {earlier[0]} {when}, so it may be the time of the booking. "
        f"Say when the payment was made: {as_flags(earlier)} or {as_flags(later)}"
    )


def _sampled_frauds(table: RawTable, schema: Schema, columns: Sequence[Profile], label: str | None) -> Array:
    """Which rows of the sample are frauds; none, if the labels are not to be had before the time is."""
    with suppress(InputError):
        if schema.fraud_if:
            return table.sample(where(table, schema.fraud_if, schema, "--fraud-if")).to_numpy()
        if name := label or label_role.label(columns).name:
            labels, _ = verdicts(table.sample(table.text(name)), schema.fraud_values)
            return labels.eq_missing(1).to_numpy()
    return np.zeros(min(table.size, SAMPLE), dtype=bool)


def _filled(days: Array) -> bool:
    return bool(np.isnan(days).mean() <= TOLERANCE)


def _ruled_out(days: dict[Profile, Array], fraud: Array, card: pl.Series | None) -> dict[Profile, str]:
    """The times that another shows not to be the payment's, and how."""

    def signup(one: Profile, other: Profile) -> str | None:
        fixed = card is not None and fixed_per_card(days[one], days[other], card)
        return "is earlier and the same for each card" if fixed else None

    def booking(one: Profile, other: Profile) -> str | None:
        lag, named = Lag.between(days[one], days[other], fraud), _whose(one) == _PAYMENTS
        if lag.for_frauds and _whose(other) >= min(_whose(one), _UNKNOWN):
            return "comes later for frauds"
        if _whose(other) < _whose(one):
            return None
        # Minutes or hours do not outweigh a name, since a session or an order starts before its payment.
        if lag.share_later() or (not named and lag.share_later(0) > 0.9):
            return "comes later, as a booking does"
        return None if named or _filled(days[one]) else "has blanks"

    out: dict[Profile, str] = {}
    for test in (signup, booking):
        for one, other in permutations(days, 2):
            if one not in out and other not in out and _filled(days[other]) and (why := test(one, other)):
                out[one] = f"{one.name} {why}"
    return out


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
            # 1 to 12 could be the months of several years, laid over each other.
            if steps[0] == 0 or steps[-1] > _IN_A_YEAR[part] or _in_file_order(column):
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
