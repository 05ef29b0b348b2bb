import json
import pickle
import tomllib
from pathlib import Path

import polars as pl
import pytest
import tomli_w
from polars.testing import assert_frame_equal

from fraudfold.columns import CARD, ID, ROW, TIME, in_order
from fraudfold.data.read import read
from fraudfold.datasets.simulator import simulate
from fraudfold.errors import InputError


@pytest.fixture
def messy():
    """The keywords for Parquet files that overlap and have a bad row, and for their list of reports."""
    frame = simulate(cards=300, terminals=600, days=60, report_delay="3d", start="2024-10-01")
    frame.filter(TX_FRAUD=1).select("TRANSACTION_ID", "TX_REPORTED").write_csv("frauds.csv")
    frame = frame.drop("TX_FRAUD", "TX_REPORTED").with_columns(
        pl.when(pl.col("TRANSACTION_ID") != 77).then(pl.col("TX_DATETIME").dt.replace_time_zone("UTC")),
        state=pl.when(pl.col("TRANSACTION_ID") % 9 == 0).then(pl.lit("declined")).otherwise(pl.lit("ok")),
    )
    Path("parts").mkdir()
    frame.head(20_000).write_parquet("parts/1.parquet")
    frame.slice(19_000).reverse().write_parquet("parts/2.parquet")
    return {
        "source": "parts",
        "labels": "frauds.csv",
        "timezone": "Europe/Paris",
        "unknown_if": "state=declined",
    }


def test_a_plan_over_parquet_gives_the_rows_held_in_memory(messy, monkeypatch):
    held, planned = read(**messy), read(**messy, lazy=True)
    assert (held.ordered, planned.ordered, held.set_aside.height) == (True, False, 1001)
    assert (held.findings, held.kinds, repr(held)) == (planned.findings, planned.kinds, repr(planned))
    assert_frame_equal(held.set_aside, planned.set_aside)
    monkeypatch.chdir("parts")
    assert_frame_equal(held.rows.collect(), in_order(pickle.loads(pickle.dumps(planned)).rows.collect()))


def test_a_plan_reads_only_the_columns_and_rows_asked_for():
    simulate(cards=50, terminals=100, days=30).write_parquet("a.parquet")
    plan = read("a.parquet", lazy=True).rows.filter(pl.col(CARD) == 3).select(TIME).explain()
    assert "PROJECT 2/7 COLUMNS" in plan
    assert "CUSTOMER_ID" in plan.partition("SELECTION")[2]


def test_options_give_the_same_again_from_anywhere(messy, same, monkeypatch):
    tx = read(**messy, entity=["TERMINAL_ID+state"], category="TX_FRAUD_SCENARIO")
    monkeypatch.chdir("parts")
    again = read(**tomllib.loads(tomli_w.dumps(tx.options)))
    same(tx, again)
    assert json.dumps(again.options) == json.dumps(tx.options)


def test_rows_are_in_order_of_time_then_id_then_position():
    frame = pl.DataFrame({"time": ["2024-01-01"] * 4, "id": ["10", None, "9", None], "fraud": 0})
    assert read(frame).rows.collect().select(ID, ROW).rows() == [(None, 1), (None, 3), ("9", 2), ("10", 0)]


@pytest.mark.parametrize(
    ("file", "options", "rows", "frauds", "roles"),
    [
        ("handbook/transactions.parquet", {}, 1_754_155, 14_681, "TX_DATETIME CUSTOMER_ID TERMINAL_ID"),
        ("handbook/features.parquet", {}, 919_767, 8_195, "TX_DATETIME CUSTOMER_ID TERMINAL_ID"),
        ("ulb/creditcard.csv.gz", {}, 284_807, 492, "Time None"),
        (
            "reported/transactions.csv",
            {"labels": "labels.csv"},
            118_621,
            875,
            "transactionTime accountNumber merchantId",
        ),
        ("samples/banksim.csv", {"time_unit": "d"}, 20_000, 240, "step customer merchant"),
        ("samples/paysim.csv", {}, 51_392, 1_392, "step None nameDest"),
        ("samples/ecommerce.csv", {}, 30_190, 2_867, "purchase_time None device_id ip_address"),
        ("samples/payments.csv", {"labels": "payments_chargebacks.csv"}, 5_430, 223, "date_time None"),
        ("samples/scored_orders.csv", {"scores": "risk_score"}, 30_000, 6_144, "order_date None"),
    ],
)
def test_public_data_has_its_published_counts(shared, monkeypatch, file, options, rows, frauds, roles):
    path = shared / "data" / file
    monkeypatch.chdir(path.parent)
    tx = read(path.name, **options)
    declined = {"payments.csv": 1_653, "scored_orders.csv": 1_766}.get(path.name, 0)
    assert (tx.size + tx.set_aside.height, tx.frauds, tx.unknown) == (rows, frauds, declined)
    assert tx.set_aside.height == ("ecommerce" in file)  # its last row is cut off
    assert [*tx.roles.time, str(tx.roles.card), *tx.roles.entities] == roles.split()


def test_public_data_shows_its_quirks(shared, found, monkeypatch):
    monkeypatch.chdir(shared / "data")
    with pytest.raises(InputError, match='time_unit="d"'):
        read("samples/banksim.csv")
    payments = read("samples/payments.csv", labels="samples/payments_chargebacks.csv")
    assert found(payments, "declined_payments").message.startswith("1,653 rows")
    reported = read("reported/transactions.csv", labels="reported/labels.csv")
    assert reported.rows.collect()[CARD].n_unique() == 766
    assert {reported.kinds[name] for name in ("mcc", "merchantCountry", "posEntryMode")} == {"category"}
