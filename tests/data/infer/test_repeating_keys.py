from datetime import datetime

import numpy as np
import polars as pl
import pytest
from payments import orders

from fraudfold.data.read import read
from fraudfold.errors import InputError

ROW = pl.col("order_id")
WHO, OTHER = (pl.lit(pl.Series(np.random.default_rng(seed).integers(300, size=6000))) for seed in (0, 1))


def text(number):
    return "Z" + number.cast(pl.String)


@pytest.mark.parametrize(
    ("name", "values"), [("hh_id", WHO), ("x", text(WHO)), ("x", WHO * 7 + 4_100_000), ("x", WHO + 10_001)]
)
def test_a_key_that_repeats_gets_a_history_and_is_offered_as_the_card(found, name, values):
    frame = orders().with_columns(values.alias(name))
    tx = read(frame)
    assert (tx.roles.card, tx.roles.entities, tx.kinds[name]) == (None, (name,), "key")
    assert f"--card {name}." in found(tx, "repeating_keys").remedy
    assert read(frame, card=name).roles.entities == read(frame, entity="none").roles.entities == ()
    assert read(frame, category=name).roles.entities == ()


NO_KEYS = {
    "unique": text(ROW),
    "unique or a placeholder": text(ROW * (ROW % 4 > 0)),
    "batch": text(ROW // 20),
    "count": WHO,
    "round sum": WHO * 1000 + 100_000,
    "population": WHO * 2671 + 100_000,
    "browser": pl.format("Chrome {}.0.{}", 100 + WHO // 10, WHO),
    "signup": WHO * 86_413 + 1_400_000_000,
    "few levels": text(WHO % 30),
    "card by another name": text(OTHER + 5),
}


@pytest.mark.parametrize("values", NO_KEYS)
def test_what_is_no_further_key_gets_no_history(values):
    assert read(orders().with_columns(x=NO_KEYS[values], card=OTHER)).roles.entities == ()


def test_the_running_number_of_a_cards_payments_is_no_key():
    card = OTHER % 40
    assert (
        read(orders().with_columns(card=card).with_columns(seq_no=ROW.rank().over("card"))).roles.entities
        == ()
    )


def test_keys_are_bounded_in_number_and_named_ids_go_first():
    random = np.random.default_rng(0)
    keys = {name: text(pl.lit(pl.Series(random.integers(300, size=6000)))) for name in (*"abcde", "f_id")}
    assert read(orders().with_columns(**keys)).roles.entities == ("f_id", "a", "b", "c")


def test_rare_repeats_are_seen_in_a_table_larger_than_the_sample_lazily_too():
    row = pl.int_range(200_000)
    time = pl.lit(datetime(2024, 1, 1)) + pl.duration(minutes=row)
    pl.select(time=time, x=text(row % 70_000), y=text(row), fraud=0).write_parquet("a.parquet")
    assert read("a.parquet").roles.entities == read("a.parquet", lazy=True).roles.entities == ("x",)


def test_an_id_that_tells_namesakes_apart_is_a_question():
    row = pl.int_range(3000)
    person = row * 7919 % 400
    frame = pl.select(
        time=pl.datetime(2024, 1, 1) + pl.duration(hours=row),
        cardholder_name=pl.format("Holder {}", person % 300),
        src=pl.format("k{}x", person * 977 + 10_000),
        is_fraud=row % 30 == 0,
    )
    with pytest.raises(InputError, match='card="src" or card="cardholder_name"'):
        read(frame)
    assert read(frame.drop("src")).roles.card == "cardholder_name"
