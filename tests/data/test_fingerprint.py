import hashlib
import json
import struct
import zlib
from datetime import UTC, datetime

import polars as pl
import pytest
from payments import orders

import fraudfold as ff
from fraudfold.data.fingerprint import fingerprint

ROLES = {"id": "order_id", "time": "created_at", "label": "is_fraud", "card": "none", "entity": "none"}
MASK, BLANK = 2**64 - 1, 2**63 - 1


def hashed(source, **options):
    return fingerprint(ff.read(source, **(ROLES | options)))


def by_hand(rows):
    """The stored arithmetic, in plain Python on the cells as given."""

    def carried(state, cells):
        for cell in cells:
            bits = int.from_bytes(struct.pack("<d", cell), "little") if isinstance(cell, float) else cell
            state = ((state ^ (BLANK if cell is None else bits)) + 0x9E3779B97F4A7C15) & MASK
            state = ((state ^ state >> 30) * 0xBF58476D1CE4E5B9) & MASK
            state = ((state ^ state >> 27) * 0x94D049BB133111EB) & MASK
            state ^= state >> 31
        return state

    alone, labelled = [], []
    for row in rows.to_dicts():
        time = int(row["created_at"].replace(tzinfo=UTC).timestamp()) * 10**6
        text = zlib.crc32(f"\x00\x1f{row['country']}".encode()) if row["country"] else 0
        alone.append(carried(0, [row["order_id"], time, row["amount"], time, row["gappy"], text]))
        labelled.append(carried(alone[-1], [float(row["is_fraud"]), None, 0.0]))
    names = ["ff:id", "ff:stamp", "amount", "country", "created_at", "gappy"]
    texts = (json.dumps([names, rows.height, sum(each) & MASK]) for each in (labelled, alone))
    return tuple(hashlib.sha256(text.encode()).hexdigest()[:32] for text in texts)


def test_the_hashes_owe_nothing_to_a_librarys_own():
    rows = orders(300).drop("signal", "live")
    assert hashed(rows) == by_hand(rows)


def test_the_format_the_order_and_lazy_reading_change_no_hash(monkeypatch):
    rows, plain = orders(300), hashed(orders(300))
    rows.write_csv("orders.csv")
    rows.reverse().select(rows.columns[::-1]).write_parquet("orders.parquet", row_group_size=64)
    monkeypatch.setattr("fraudfold.data.fingerprint.BATCH_ROWS", 70)
    assert hashed("orders.csv") == hashed("orders.parquet") == hashed("orders.parquet", lazy=True) == plain


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("order_id", 999),
        ("created_at", datetime(2018, 4, 2)),
        ("gappy", 0.0),
        ("country", "FR"),
        ("is_fraud", 1),
    ],
)
def test_one_cell_changes_the_hash_and_a_label_leaves_that_of_the_rows(column, value):
    rows = orders(300)
    place = rows.filter(pl.col("gappy").is_null(), country="DE", is_fraud=0)["order_id"][0]
    old, new = hashed(rows), hashed(rows.with_columns(rows[column].clone().scatter(place, value)))
    assert old.data_hash != new.data_hash
    assert (old.rows_hash == new.rows_hash) == (column == "is_fraud")


def test_a_later_report_in_a_label_file_changes_only_the_labels():
    rows = orders(300)
    reports = rows.filter(is_fraud=1).select("order_id", reported_at=pl.col("created_at").dt.offset_by("2d"))
    later = reports.with_columns(pl.col("reported_at").dt.offset_by("1h"))
    old, new = (hashed(rows.drop("is_fraud"), labels=each, label=None) for each in (reports, later))
    assert old.data_hash != new.data_hash
    assert old.rows_hash == new.rows_hash
