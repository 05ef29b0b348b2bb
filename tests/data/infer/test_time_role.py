"""Which of several times is the payment's, going by the gaps between them."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from fraudfold.columns import REPORTED
from fraudfold.data.read import read
from fraudfold.errors import InputError

RANDOM, ROWS = np.random.default_rng(0), 600
PAID = pl.Series([datetime(2024, 1, 1, 0, 7) + timedelta(minutes=293 * row) for row in range(ROWS)])
FRAUD = np.arange(ROWS) % 15 == 4
CARD = RANDOM.integers(60, size=ROWS)


def after(days, start=PAID):
    return start + pl.Series(np.broadcast_to(days, ROWS) * 86_400e6).cast(pl.Int64).cast(pl.Duration("us"))


DISPUTED = after(np.where(FRAUD, RANDOM.uniform(5, 40, ROWS), 0.01))
BOOKED = after(RANDOM.integers(1, 4, ROWS))


def payments(**columns):
    return pl.DataFrame({"id": range(ROWS), **columns, "fraud": FRAUD})


@pytest.mark.parametrize(
    ("late", "own"), [("booking_date", "creation_date"), ("timestamp", "swiped"), ("boekdatum", "moment")]
)
def test_a_time_that_lags_for_frauds_is_offered_as_the_report_time(found, late, own):
    frame = payments(**{late: DISPUTED, own: PAID})
    tx = read(frame)
    assert (tx.roles.time, tx.last) == ((own,), PAID[-1])
    assert f"{late} comes later for frauds" in tx.reasons["time"]
    assert f"--label-time {late}" in found(tx, "likely_report_times").remedy
    reported = read(frame, label_time=late).rows.collect()[REPORTED]
    assert reported.drop_nulls().equals(DISPUTED.filter(FRAUD))


def test_labels_in_words_and_unix_times_show_the_lag_too():
    frame = payments(timestamp=DISPUTED.dt.epoch("s"), swipe_time=PAID.dt.epoch("ms"))
    frame = frame.with_columns(kind=np.where(FRAUD, "lost", "fine")).drop("fraud")
    assert read(frame, label="kind", fraud_value="lost").roles.time == ("swipe_time",)
    assert read(frame, fraud_if="kind = 'lost'").roles.time == ("swipe_time",)


def test_with_a_label_file_the_lag_decides_or_is_a_question():
    labels = payments().filter("fraud").select("id")
    named = payments(booking_date=DISPUTED, created=PAID).drop("fraud")
    assert read(named, labels=labels).roles.time == ("created",)
    with pytest.raises(InputError, match=r'after swiped for frauds.*time="swiped" or time="booking_date"'):
        read(named.rename({"created": "swiped"}), labels=labels)


def test_a_given_time_that_lags_for_frauds_gets_a_warning(found):
    frame = payments(booked=DISPUTED, created=PAID)
    assert "--time created" in found(read(frame, time="booked"), "time_lags_for_frauds").remedy
    assert not found(read(frame, time="created"), "time_lags_for_frauds")
    assert not found(read(payments(booked=BOOKED, created=PAID), time="booked"), "time_lags_for_frauds")


@pytest.mark.parametrize(
    ("columns", "time"),
    [
        (
            {"Buchungstag": BOOKED.dt.date(), "Umsatzdatum": PAID.dt.date(), "Uhrzeit": PAID.dt.time()},
            ("Umsatzdatum", "Uhrzeit"),
        ),
        ({"Booking Date": BOOKED, "Creation Date": PAID}, ("Creation Date",)),
        ({"contabile": BOOKED, "effettuata": PAID}, ("effettuata",)),
        ({"end": after(0.001), "start": PAID}, ("start",)),
        ({"converted": after(0).scatter(range(100), None), "clicked": PAID}, ("clicked",)),
        ({"created_at": after(-CARD * 3.0, PAID[0]), "bought": PAID, "card": CARD}, ("bought",)),
        # Neither a session's start, a local clock nor a distant date outweighs the name.
        ({"session_start": after(-0.01), "timestamp": PAID}, ("timestamp",)),
        ({"timestamp": PAID, "date": after(-8 / 24).dt.date()}, ("timestamp",)),
        ({"created_at": after(-RANDOM.uniform(0, 300, ROWS)), "order_time": PAID}, ("order_time",)),
        ({"last_login": after(-2), "timestamp": PAID}, ("timestamp",)),
    ],
)
def test_bookings_follow_a_payment_and_signups_stay_with_the_card(columns, time):
    assert read(payments(**columns)).roles.time == time


def test_a_name_against_a_steady_lag_is_a_question():
    frame = payments(transaction_date=BOOKED, Beleg=PAID)
    with pytest.raises(InputError, match='time="Beleg" or time="transaction_date"'):
        read(frame)
    assert read(frame, time="Beleg").last == PAID[-1]
