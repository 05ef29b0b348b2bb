from datetime import datetime

import polars as pl
import pytest

from fraudfold.columns import LABEL, REPORTED
from fraudfold.data.read import read
from fraudfold.errors import InputError


@pytest.fixture
def payments(clean):
    return clean.drop("is_fraud")


@pytest.fixture
def frauds(clean):
    return clean.filter(is_fraud=1).select("transaction_id")


def test_a_list_of_frauds_makes_the_rest_genuine(clean, payments, frauds):
    frauds.write_csv("frauds.csv")
    for labels in ("frauds.csv", frauds.with_columns(is_fraud=1), frauds.rename({"transaction_id": "x"})):
        assert read(payments, labels=labels).rows.collect()[LABEL].to_list() == clean["is_fraud"].to_list()


def test_a_label_column_leaves_absent_rows_unknown(clean, payments, found):
    tx = read(payments, labels=clean.select("transaction_id", "is_fraud").head(100))
    assert (tx.frauds, tx.unknown, tx.roles.label) == (10, 200, "is_fraud")
    assert found(tx, "unlisted_transactions")


def test_the_earliest_report_counts_and_fraud_wins(payments):
    labels = pl.DataFrame(
        {
            "transaction_id": ["T0000"] * 3,
            "fraud": [0, 1, 1],
            "reported_at": [datetime(2024, 3, day, 12) for day in (2, 9, 5)],
        }
    )
    tx = read(payments, labels=labels)
    assert (tx.size, tx.rows.collect().select(LABEL, REPORTED).row(0)) == (300, (1, datetime(2024, 3, 5, 12)))


def test_a_disputes_own_id_is_not_the_join_key(payments):
    numbered = payments.drop("transaction_id").with_row_index("id")
    disputes = pl.DataFrame({"id": [1, 2], "charge_id": ["70", "80"], "created": [1_714_000_000] * 2})
    tx = read(numbered, labels=disputes)
    assert tx.rows.collect().filter(pl.col(LABEL) == 1)["id"].to_list() == [70, 80]
    assert tx.roles.label_time == "created"


def test_the_files_columns_are_barred_but_the_transactions_own_are_not(clean, frauds):
    tx = read(clean, labels=frauds.head(5).with_columns(amount=0.0, reason=pl.lit("stolen")))
    assert (tx.frauds, set(tx.barred)) == (5, {"reason", "is_fraud"})
    assert tx.rows.collect()["amount"].equals(clean["amount"])


def test_the_transactions_own_time_is_not_taken_for_the_report(clean, payments, found):
    tx = read(payments, labels=clean.filter(is_fraud=1).select("transaction_id", "timestamp"))
    assert (tx.roles.label_time, bool(found(tx, "report_times_unused"))) == (None, True)


def test_reports_without_a_transaction_are_counted(payments, frauds, found):
    tx = read(payments.head(250), labels=frauds)
    assert found(tx, "unmatched_reports").message.startswith("5 of the 30 ids")


def test_a_join_that_mostly_fails_shows_both_spellings(payments, frauds):
    with pytest.raises(InputError, match=r"30 of the 30 ids.*'0003'.*'T0000'.*labels_on="):
        read(payments, labels=frauds.select(pl.col("transaction_id").str.slice(1)))


def test_a_join_needs_an_id_on_both_sides(payments, frauds):
    with pytest.raises(InputError, match="labels_on="):
        read(payments.drop("transaction_id"), labels=frauds)
    with pytest.raises(InputError, match="no column of transaction ids"):
        read(payments, labels=pl.DataFrame({"a": [1], "b": [2]}))


def test_an_empty_list_means_no_fraud(payments, frauds):
    frauds.clear().with_columns(reported=None).write_csv("frauds.csv")
    tx = read(payments, labels="frauds.csv")
    assert (tx.frauds, tx.unknown) == (0, 0)


def test_report_times_that_count_from_the_same_start_are_found():
    rows = pl.DataFrame({"id": ["a", "b"], "seconds": [10, 500]})
    tx = read(
        rows, labels=pl.DataFrame({"id": ["b"], "reported_at": [90_000]}), time="seconds", time_unit="s"
    )
    assert tx.rows.collect()[REPORTED].to_list() == [None, datetime(1970, 1, 2, 1)]
