from datetime import datetime, timedelta

import polars as pl
import pytest

from fraudfold.columns import REPORTED, TIME
from fraudfold.data.read import read
from fraudfold.errors import InputError


@pytest.fixture
def reported(clean):
    return clean.with_columns(reported_at=pl.when(is_fraud=1).then(pl.col("timestamp") + timedelta(days=3)))


def report_of(time, report, **options):
    frame = pl.DataFrame({"time": [time], "fraud": 1, "report_time": [report]})
    return read(frame, **options).rows.collect()[REPORTED][0]


@pytest.mark.parametrize("report", ["2024-03-15", "15/03/2024", "2024-03-15T00:00:00Z", 20240315])
def test_a_date_alone_is_the_end_of_that_day_in_any_zone(report):
    end = datetime(2024, 3, 16) - timedelta(microseconds=1)
    assert report_of("2024-03-01T10:00Z", report, timezone="America/New_York") == end


def test_reports_share_the_clock_and_spelling_of_transactions():
    assert report_of("2024-03-01T10:00Z", "2024-03-02T10:00Z", timezone="Asia/Tokyo") == datetime(
        2024, 3, 2, 19
    )
    assert report_of("25/03/2024 10:00", "01/04/2024 09:00") == datetime(2024, 4, 1, 9)
    assert report_of(5, 30, time_unit="h") == datetime(1970, 1, 2, 6)
    with pytest.raises(InputError, match="only one has dates"):
        report_of(5, "2024-03-02", time_unit="h")


def test_only_frauds_have_report_times(clean):
    tx = read(clean.with_columns(reported_at=pl.col("timestamp") + timedelta(days=1)))
    assert tx.rows.collect()[REPORTED].count() == 30


def test_a_report_before_its_transaction_is_moved_up_to_it(reported, edited, found):
    tx = read(edited("reported_at", {293: "2024-04-01 10:00"}, reported))
    time, report = tx.rows.collect().select(TIME, REPORTED).row(293)
    assert report == time
    assert found(tx, "report_before_transaction").message.startswith("1 of 30")


@pytest.mark.parametrize("cell", ["1970-01-01", "2025-03-20 10:00", "2099-01-01", "9999-12-31", "soon"])
def test_a_fraud_with_an_unusable_report_time_stays_a_fraud(reported, edited, found, cell):
    tx = read(edited("reported_at", {3: cell, 13: ""}, reported))
    assert (tx.frauds, tx.rows.collect()[REPORTED].count()) == (30, 28)
    assert found(tx, "unusable_report_times").message.startswith("1 of")


def test_many_unreadable_report_times_are_an_error(reported, edited):
    with pytest.raises(InputError, match=r"2 of the 30 report times.*label_time="):
        read(edited("reported_at", {3: "soon", 13: "later"}, reported))


def test_report_dates_alone_can_be_the_label(reported):
    tx = read(reported.drop("is_fraud").rename({"reported_at": "chargeback_date"}))
    assert (tx.frauds, tx.unknown, tx.roles.label_time) == (30, 0, "chargeback_date")


def test_reports_that_all_come_at_once_are_doubted(clean, found):
    assert found(read(clean.with_columns(fraud_date=pl.col("timestamp").dt.date())), "instant_reports")
