from datetime import timedelta

import polars as pl
import pytest

from fraudfold.columns import ID
from fraudfold.data import duplicates
from fraudfold.data.read import read
from fraudfold.errors import InputError


@pytest.mark.parametrize(
    ("cell", "reason"),
    [
        ("", "no time"),
        ("yesterday", "unreadable time"),
        ("2024-02-30 10:00:00", "unreadable time"),
        ("2024-03-05 25:00:00", "unreadable time"),
        ("1970-01-01 00:00:00", "far-off time"),
        ("2025-03-05 10:00:00", "far-off time"),
        ("0001-01-01 00:00:00", "far-off time"),
        ("9999-12-31 23:59:59", "far-off time"),
    ],
)
def test_a_bad_time_is_set_aside_and_does_not_stretch_the_range(clean, edited, found, cell, reason):
    tx = read(edited("timestamp", {7: cell}))
    assert tx.set_aside.select("line", "reason", "timestamp").rows() == [(8, reason, cell)]
    assert (tx.size, tx.first, tx.last) == (299, clean["timestamp"][0], clean["timestamp"][-1])
    assert reason in found(tx, "rows_set_aside").message


def test_two_periods_with_a_gap_are_both_kept(clean):
    later = pl.col("timestamp") + pl.when(pl.int_range(300) >= 280).then(timedelta(days=400)).otherwise(
        timedelta()
    )
    assert read(clean.with_columns(timestamp=later)).size == 300


@pytest.mark.parametrize(
    ("column", "cell"), [("timestamp", "x"), ("timestamp", "1970-01-01"), ("amount", "x")]
)
def test_over_two_percent_is_an_error_with_examples(edited, column, cell):
    assert read(edited(column, dict.fromkeys(range(6), cell))).size == 294
    with pytest.raises(InputError, match=rf"7 of 300 rows.* in {column}: '{cell}' in row 1 .*Check \w+="):
        read(edited(column, dict.fromkeys(range(7), cell)))


def test_overlapping_exports_count_once_and_the_fraud_label_wins(clean, found):
    tx = read([clean[:200].with_columns(is_fraud=0), clean[100:]])
    assert (tx.size, tx.frauds, set(tx.set_aside["reason"])) == (300, 20, {"repeated id"})
    assert found(tx, "repeated_ids").level == "note"


def test_the_same_file_twice_counts_once_also_when_ids_are_checked_in_parts(clean, same, monkeypatch):
    monkeypatch.setattr(duplicates, "_HASHES_AT_ONCE", 100)
    same(read([clean, clean]), read(clean))


def test_a_guessed_id_that_transactions_share_is_no_id(clean, found):
    frame = clean.with_columns(transaction_id=pl.int_range(300) // 2)
    tx = read(frame)
    assert (tx.size, tx.roles.id, tx.rows.collect()[ID].n_unique()) == (300, None, 300)
    assert found(tx, "id_not_unique")
    insisted = read(frame, id="transaction_id")
    assert (insisted.size, found(insisted, "repeated_ids").level) == (150, "warning")


@pytest.mark.parametrize("overlap", [0, 50])
def test_rows_that_share_a_guessed_id_and_differ_all_stay(clean, edited, found, same, overlap):
    frame = edited("transaction_id", {100: "T0001", 200: "T0001", 250: "T0002"})
    pl.concat([frame, frame.head(overlap)]).write_csv("a.csv")
    tx = read("a.csv")
    assert (tx.size, tx.set_aside.height) == (300, overlap)
    assert "3 rows" in found(tx, "id_not_unique").message
    same(read(**tx.options), tx)


def test_repeats_may_not_take_most_of_a_file(clean):
    with pytest.raises(InputError, match=r'260 of 300 rows.*id="none", with card="card_id"'):
        read(clean, id="card_id")
    assert read(clean, id="none", card="card_id").size == 300
    with pytest.raises(InputError, match=r'600 of 900 rows.*each row once.*id="none"'):
        read([clean] * 3)
    assert read([clean] * 3, id="none").size == 900


def test_blank_ids_are_not_repeats(edited):
    assert read(edited("transaction_id", dict.fromkeys(range(20), ""))).size == 300


def test_a_time_that_many_rows_lack_can_be_done_without(edited):
    rows = edited("timestamp", dict.fromkeys(range(0, 300, 10)))
    with pytest.raises(InputError, match='time="none"'):
        read(rows)
    assert read(rows, time="none").size == 300


def test_report_times_in_an_unknown_form_ask_for_their_pattern(clean):
    pattern, later = "%H:%M on %d.%m.%Y", pl.col("timestamp") + timedelta(days=2)
    rows = clean.with_columns(reported=pl.when(pl.col("is_fraud") == 1).then(later.dt.strftime(pattern)))
    with pytest.raises(InputError, match=r"are unreadable.*time_format="):
        read(rows, label_time="reported")
    assert read(rows, label_time="reported", time_format=pattern).roles.label_time == "reported"
