"""How far the labels can be trusted: the export time and the delay."""

from datetime import datetime, timedelta

import polars as pl

from fraudfold.columns import REPORTED, TIME
from fraudfold.data.transactions import Transactions
from fraudfold.durations import DAY, TICK, floor, format_span, format_time
from fraudfold.errors import InputError
from fraudfold.validation.falloff import falloff_of
from fraudfold.validation.maturity import FEWEST_REPORTS, Maturity

ASSUMED_DELAY = 7 * DAY


def default_as_of(tx: Transactions, frauds: pl.DataFrame) -> datetime:
    """The default export time: the newest report if there are any, else the newest transaction."""
    assert tx.last is not None
    newest = frauds[REPORTED].max()
    if not isinstance(newest, datetime):
        return tx.last + DAY if tx.dates_only else tx.last
    ends_its_day = floor(newest + TICK, DAY) == newest + TICK
    return newest + TICK if ends_its_day else newest


def delay_of(
    tx: Transactions, frauds: pl.DataFrame, maturity: Maturity, as_of: datetime
) -> tuple[timedelta, str]:
    """The wait by which nine frauds in ten have been reported, and its source; or a question."""
    if maturity.settled and maturity.reports:
        return maturity.delay * DAY, "measured"
    # A fall-off shows the quick reports better than the slow, so it never shortens the usual wait.
    if maturity.settled and maturity.delay * DAY > ASSUMED_DELAY:
        return maturity.delay * DAY, "inferred"
    # Where no longer wait would fit, no answer could make the plan safer.
    if maturity.settled or _room(tx, as_of) <= ASSUMED_DELAY:
        return ASSUMED_DELAY, "assumed"

    if not maturity.reports:
        if as_of - frauds[TIME][-1] > _room(tx, as_of):
            raise InputError(" ".join(stale_labels(tx, frauds)))
        cause = (
            f"The fraud rate in {tx.name} falls off among the newest rows, as if reports took about "
            f"{maturity.days_until(0.5)} days, and the file is too short to wait for most of them."
        )
    elif maturity.incidents < FEWEST_REPORTS:
        cause = f"{tx.name} has too few report times ({maturity.incidents}) to tell how late labels arrive."
    else:
        cause = (
            f"{tx.name} is too young (its oldest reported fraud is {maturity.oldest} days old) to tell how "
            "late labels arrive."
        )
    # The curve's own delay is only a lower bound here, so a short one must not be offered.
    example = min(max(maturity.delay, 30) * DAY, _room(tx, as_of))
    raise InputError(
        f"{cause} Export more months, or say how long to wait before a payment counts as genuine, for "
        f"example `--delay {example.days}d`."
    )


def stale_labels(tx: Transactions, frauds: pl.DataFrame) -> tuple[str, str]:
    """The cause and the remedy, where fraud stops long before the transactions do."""
    day = floor(frauds[TIME][-1], DAY)
    assert tx.last is not None
    remedy = f"Say when they were exported, for example `--as-of {format_time(day + DAY)}`"
    # Labels that are late as well as old would meet a second question.
    earlier = falloff_of(tx, day + DAY)
    if earlier and not earlier.settled and (room := _room(tx, day + DAY)) > ASSUMED_DELAY:
        remedy += f" `--delay {room.days}d`"
    cause = (
        f"The last fraud in {tx.name} is on {format_time(day)}, but transactions go on for another "
        f"{format_span(tx.last - day)}. The labels look older than the transactions."
    )
    return cause, f"{remedy}."


def _room(tx: Transactions, as_of: datetime) -> timedelta:
    """The longest delay, in whole days, that leaves two fifths of the file to train on and assess."""
    assert tx.first and tx.last
    return min((as_of - tx.first) / 5, 0.3 * (tx.last - tx.first)) // DAY * DAY
