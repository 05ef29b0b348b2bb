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
EARLIER = after(-np.random.default_rng(1).uniform(0.5, 5, ROWS))


def payments(**columns):
    return pl.DataFrame({"id": range(ROWS), **columns, "fraud": FRAUD})


@pytest.mark.parametrize(("late", "own"), [("booking_date", "creation_date"), ("Buchungszeit", "paid_at")])
def test_a_time_that_lags_for_frauds_is_offered_as_the_report_time(found, late, own):
    frame = payments(**{late: DISPUTED, own: PAID})
    tx = read(frame)
    assert (tx.roles.time, tx.last) == ((own,), PAID[-1])
    assert f"{late} comes later" in tx.reasons["time"]
    assert f"--label-time {late}" in found(tx, "likely_report_times").remedy
    reported = read(frame, label_time=late).rows.collect()[REPORTED]
    assert reported.drop_nulls().equals(DISPUTED.filter(FRAUD))


def test_labels_in_words_and_unix_times_show_the_lag_too():
    frame = payments(timestamp=DISPUTED.dt.epoch("s"), swipe_time=PAID.dt.epoch("ms"))
    frame = frame.with_columns(kind=np.where(FRAUD, "lost", "fine")).drop("fraud")
    for labels in ({"label": "kind", "fraud_value": "lost"}, {"fraud_if": "kind = 'lost'"}):
        with pytest.raises(InputError, match="timestamp comes days after swipe_time for frauds"):
            read(frame, **labels)


@pytest.mark.parametrize("earlier", ["login_at", "created_at"])
def test_an_earlier_time_for_frauds_is_a_question_with_the_plain_name_first(earlier):
    frame = payments(**{earlier: after(np.where(FRAUD, -9, -0.01))}, transaction_time=PAID)
    with pytest.raises(InputError, match=f'time="transaction_time" or time="{earlier}"'):
        read(frame)
    assert read(frame, time="transaction_time").last == PAID[-1]


def test_a_login_does_not_displace_the_date_if_it_is_earlier_for_a_few_frauds():
    few = np.arange(ROWS) % 75 == 4
    frame = payments(date=PAID.dt.date(), login_at=after(np.where(few, -9, -0.001))).with_columns(fraud=few)
    with pytest.raises(InputError, match='time="date" or time="login_at"'):
        read(frame)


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
        ({"converted": after(0).scatter(range(100), None), "clicked": PAID}, ("clicked",)),
        ({"created_at": after(-CARD * 3.0, PAID[0]), "bought": PAID, "card": CARD}, ("bought",)),
        # Neither a session's start, a local clock nor a distant date outweighs the name.
        ({"session_start": after(-0.01), "timestamp": PAID}, ("timestamp",)),
        ({"timestamp": PAID, "date": after(-8 / 24).dt.date()}, ("timestamp",)),
        ({"created_at": after(-RANDOM.uniform(0, 300, ROWS)), "order_time": PAID}, ("order_time",)),
        ({"payment_time": PAID, "order_time": after(np.where(CARD == 0, -2, -0.001))}, ("payment_time",)),
        ({"created_at": EARLIER, "transaction_time": PAID}, ("transaction_time",)),
        (
            {"password_changed_at": EARLIER, "quote_date": EARLIER.dt.date(), "timestamp": PAID},
            ("timestamp",),
        ),
        ({"date": PAID.dt.truncate("1w").dt.date(), "timestamp": PAID}, ("timestamp",)),
        # Nor does a finer time of the same day, unless it is named as plainly.
        ({"transaction_date": PAID.dt.date(), "reviewed_at": after(0.001)}, ("transaction_date",)),
        ({"order_date": PAID.dt.date(), "session_start": PAID, "order_scored": PAID}, ("order_date",)),
        ({"transaction_date": PAID.dt.date(), "paid_at": PAID, "session_start": PAID}, ("paid_at",)),
        ({"last_login": after(-2), "timestamp": PAID}, ("timestamp",)),
    ],
)
def test_bookings_follow_a_payment_and_signups_stay_with_the_card(columns, time):
    assert read(payments(**columns)).roles.time == time


@pytest.mark.parametrize(
    ("late", "early", "choices"),
    [
        ("booking_date", "Beleg", 'time="Beleg" or time="booking_date"'),
        ("timestamp", "order_placed", 'time="timestamp" or time="order_placed"'),
        ("contabile", "effettuata", "could each be"),
        ("paid_at", "cart_at", 'could each be.*time="paid_at"'),
    ],
)
def test_a_steady_lag_that_names_do_not_settle_is_a_question(late, early, choices):
    frame = payments(**{late: BOOKED, early: PAID})
    with pytest.raises(InputError, match=choices):
        read(frame)
    assert read(frame, time=early).last == PAID[-1]


@pytest.mark.parametrize(
    "parts",
    [
        {"dt": "%F"},
        {"dt": "%Y-%m-01"},
        {"date": "%F", "hour": "%H"},
        {"year": "%Y", "month": "%m", "day": "%d"},
    ],
)
def test_partitions_do_not_outrank_the_time_that_they_round(parts):
    columns = {name: PAID.dt.strftime(pattern) for name, pattern in parts.items()}
    tx = read(payments(**columns, click_time=PAID))
    assert (tx.roles.time, tx.last) == (("click_time",), PAID[-1])


@pytest.mark.parametrize(("name", "steps"), [("week", 5), ("month", 12), ("week_no", 53)])
def test_a_shuffled_count_from_zero_is_a_question(name, steps):
    frame = payments(**{name: np.arange(ROWS) % steps})
    with pytest.raises(InputError, match=f'time="{name}"'):
        read(frame)
    assert read(frame, time=name).roles.time == read(frame.sort(name)).roles.time == (name,)


def test_day_numbers_need_the_name_of_a_date_and_the_span_of_the_payments(found):
    days = 45_292 + np.arange(ROWS) // 5
    numbers = ["open_to_buy", "limit_per_day", "income_reported", "time_on_page", "processing_time"]
    tx = read(payments(time=PAID, **dict.fromkeys([*numbers, "quote_date"], days), spent_on=days - 9000))
    assert [name for name, kind in tx.kinds.items() if kind == "time"] == ["time", "quote_date"]
    assert "in quote_date are" in found(tx, "day_numbers").message
