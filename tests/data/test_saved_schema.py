import json
from datetime import date, datetime

import polars as pl
import pytest

from fraudfold.columns import AMOUNT, CARD, LABEL, REPORTED, TIME
from fraudfold.data.read import read
from fraudfold.data.saved_schema import from_stored, read_with_schema, schema_to_save, to_stored
from fraudfold.errors import InputError

NEEDS = ["card_id", "amount", "city", "mcc", "online", "ratio"]


def saved(source, **options):
    return from_stored(json.loads(json.dumps(to_stored(schema_to_save(read(source, **options))))))


def test_one_row_of_csv_is_typed_as_in_training(clean):
    row = clean.head(1).with_columns(ratio=None, city=None).drop("is_fraud", "transaction_id")
    row.rename(str.upper).write_csv("new.csv")
    tx = read_with_schema("new.csv", saved(clean), needs=NEEDS, labelled=False)
    rows = tx.rows.collect()
    assert rows.select(NEEDS).dtypes == [pl.String, pl.Float64, pl.String, pl.String, pl.Float64, pl.Float64]
    assert rows.select(TIME, CARD, AMOUNT, LABEL).row(0) == (
        *clean.select("timestamp", "card_id", "amount").row(0),
        None,
    )
    assert rows.select("mcc", "online").row(0) == (str(clean["mcc"][0]), clean["online"][0])


@pytest.mark.parametrize(
    ("old", "options", "new", "expected"),
    [
        ("25/03/2024 10:00", {}, "01/04/2024 10:00", datetime(2024, 4, 1, 10)),
        ("2024-091 10:00", {"time_format": "%Y-%j %H:%M"}, "2024-092 10:00", datetime(2024, 4, 1, 10)),
        (5, {"time_unit": "h"}, 48, datetime(1970, 1, 3)),
        ("2024-03-01T10:00Z", {"timezone": "Asia/Tokyo"}, "2024-04-01T00:00:00Z", datetime(2024, 4, 1, 9)),
    ],
)
def test_formats_that_one_row_cannot_show_come_from_training(old, options, new, expected):
    schema = saved(pl.DataFrame({"time": [old], "amount": ["1.200,50"], "fraud": 1}), **options)
    tx = read_with_schema(
        pl.DataFrame({"time": [new], "amount": ["1.200"]}), schema, needs=["amount"], labelled=False
    )
    assert (tx.rows.collect().select(TIME, AMOUNT).row(0), tx.dates_only) == ((expected, 1200), False)


def test_a_needed_column_must_be_in_every_file(clean):
    with pytest.raises(InputError, match="frame 2 has no column ratio, which the model needs"):
        read_with_schema([clean, clean.drop("ratio")], saved(clean), needs=NEEDS, labelled=False)


def test_new_rows_follow_history_after_any_gap_and_may_reuse_its_ids(clean):
    clean.head(1).drop("is_fraud").with_columns(timestamp=datetime(2025, 1, 1, 8)).write_csv("new.csv")
    schema = saved(clean, entity="merchant_id+city")
    tx = read_with_schema(
        [clean, clean.tail(5), "new.csv"], schema, needs=["merchant_id+city"], labelled=True
    )
    assert (tx.size, tx.frauds, tx.unknown) == (301, 30, 1)
    assert tx.rows.collect()["merchant_id+city"].count() == 301


def test_labels_come_from_a_file_or_their_absence_is_an_error(clean):
    history = clean.drop("is_fraud")
    labels = pl.DataFrame(
        {"transaction_id": ["T0000", "old", "older"], "reported": "2024-03-09 10:00"}, strict=False
    )
    for schema in (saved(clean), saved(history, labels=labels.head(1))):
        tx = read_with_schema(history, schema, needs=[], labelled=True, labels=labels)
        assert (tx.frauds, tx.rows.collect()[REPORTED][0]) == (1, datetime(2024, 3, 9, 10))
        with pytest.raises(InputError, match=r"needs past labels.*labels="):
            read_with_schema(history, schema, needs=[], labelled=True)


def test_fraud_values_and_rules_carry_over(clean):
    schema = saved(clean, label="mcc", fraud_value=5411, unknown_if="city=Köln")
    like = read_with_schema(clean, schema, needs=[], labelled=True).rows.collect()
    expected = clean.select(pl.when(pl.col("city") != "Köln").then((pl.col("mcc") == 5411).cast(pl.Int8)))
    assert like[LABEL].equals(expected.to_series())


def test_a_schema_is_stored_under_keys_that_extend_those_of_format_1(clean):
    schema = schema_to_save(read(clean))
    stored = to_stored(schema)
    keys = "roles kinds barred compounds fraud_values unknown_if decisions"
    assert " ".join(stored) == f"{keys} named_labels label_guessed spelling"
    assert " ".join(stored["spelling"]) == "unit order zone dated dates_only clock_digits decimal"
    assert from_stored(json.loads(json.dumps(stored))) == schema


def test_the_date_order_that_new_times_show_holds_for_their_report_times():
    days = [datetime(2024, 3, day) for day in (1, 25)]
    trained = pl.DataFrame({"time": days, "fraud": [1, 0], "reported_at": [datetime(2024, 4, 2), None]})
    written = trained.with_columns(pl.col("time", "reported_at").dt.strftime("%d/%m/%Y"))
    tx = read_with_schema(written, schema_to_save(read(trained)), needs=[], labelled=True)
    assert tx.rows.collect()[REPORTED][0].date() == date(2024, 4, 2)


def test_scoring_advises_no_option_that_it_lacks():
    trained = read(pl.DataFrame({"time": ["2024-091"], "fraud": [1]}), time_format="%Y-%j")
    with pytest.raises(InputError, match=r"unreadable time.*frame\. Write it as .* times as %Y-%j\.$"):
        read_with_schema(
            pl.DataFrame({"time": ["day 91"]}), schema_to_save(trained), needs=[], labelled=False
        )


def test_a_saved_pattern_finds_the_report_times_of_a_label_file():
    rows = pl.DataFrame({"id": ["a", "b"], "time": "14:05 on 31.03.2024", "fraud": [1, 0]})
    saved = schema_to_save(read(rows, time_format="%H:%M on %d.%m.%Y"))
    labels = pl.DataFrame({"id": ["a"], "chargeback_date": "09:00 on 10.05.2024"})
    tx = read_with_schema(rows.drop("fraud"), saved, needs=[], labelled=True, labels=labels)
    assert tx.rows.collect()[REPORTED][0] == datetime(2024, 5, 10, 9)
