"""How far the labels can be trusted: the export time and the delay."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from fraudfold.data.transactions import LABEL, REPORTED, TIME, Transactions
from fraudfold.durations import DAY, TICK, floor, format_time
from fraudfold.errors import InputError
from fraudfold.validation.maturity import FEWEST_REPORTS, MATURE_SHARE, Maturity

ASSUMED_DELAY = 7 * DAY


def newest_news(tx: Transactions, frauds: pl.DataFrame) -> datetime:
    """The default export time: the newest report if there are any, else the newest transaction."""
    assert tx.last is not None
    newest = frauds[REPORTED].max()
    if not isinstance(newest, datetime):
        return tx.last + DAY if tx.dates_only else tx.last
    ends_its_day = floor(newest + TICK, DAY) == newest + TICK
    return newest + TICK if ends_its_day else newest


def measured_delay(maturity: Maturity, name: str) -> timedelta:
    """The wait, in whole days, by which nine frauds in ten have been reported."""
    days = max(maturity.days_until(MATURE_SHARE), 1)
    if maturity.settled:
        return days * DAY
    cause = (
        f"has too few report times ({maturity.reports})"
        if maturity.reports < FEWEST_REPORTS
        else f"is too young (its oldest reported fraud is {maturity.oldest} days old)"
    )
    # The measured wait is only a lower bound here, so a short one must not be offered.
    raise InputError(
        f"{name} {cause} to tell how late labels arrive. Say how long you wait before a payment counts "
        f"as genuine, for example --delay {max(days, 30)}d."
    )


def early_stop(tx: Transactions, frauds: pl.DataFrame, mature: datetime) -> str | None:
    """Why the labels look stale, if fraud ends long before the transactions that should be mature."""
    last_fraud = frauds[TIME][-1]
    if last_fraud >= mature:
        return None
    labelled = tx.rows.filter(pl.col(LABEL).is_not_null() & (pl.col(TIME) < mature))
    counts = labelled.select(
        before=(pl.col(TIME) <= last_fraud).sum(), after=(pl.col(TIME) > last_fraud).sum()
    )
    before, after = counts.collect(engine="streaming").row(0)
    expected = frauds.height * after / before
    # Fraud comes in bursts, so a lull must also be far longer than any that the file has seen.
    longest_lull = np.diff(frauds[TIME].to_physical().to_numpy()).max(initial=0) * TICK
    if expected < 20 or mature - last_fraud <= 2 * longest_lull:
        return None
    return (
        f"The last fraud in {tx.name} is on {format_time(floor(last_fraud, DAY))}, but {after:,} mature "
        f"transactions follow it, which should hold about {expected:,.0f} frauds. The labels look older "
        "than the transactions."
    )
