import numpy as np
import polars as pl
import pytest
from people import IDENTIFIERS, ORDINARY, payments

import fraudfold as ff


@pytest.mark.parametrize("card", [True, False], ids=["card", "no card"])
@pytest.mark.parametrize("people", [25, 400, 3000])
def test_identifiers_are_keys_under_any_name_and_ordinary_categories_stay(people, card):
    frame = payments(people, card=card)
    frame.write_csv("a.csv")
    for tx in (ff.read(frame), ff.read("a.csv")):
        assert tx.personal.keys() - {"id", "card_id"} == IDENTIFIERS.keys()
        assert {tx.kinds[name] for name in IDENTIFIERS} <= {"key", "text"}
        assert not tx.personal.keys() & ORDINARY.keys()


@pytest.mark.parametrize("name", IDENTIFIERS)
def test_each_identifier_is_found_by_its_own_values(name):
    frame = payments(60, card=False).select("time", "amount", "is_fraud", x=name)
    assert list(ff.read(frame).personal) == ["x"]


def test_values_of_no_known_shape_are_found_by_the_card_they_go_with(found):
    frame = payments(200).with_columns(x=pl.format("q{}", pl.col("card_id") // 2))
    assert "x, as its values each go with one card_id" in found(ff.read(frame), "personal_columns").message
    assert "one a" in ff.read(frame.select("time", "is_fraud", "x", "a")).personal["x"]


def test_an_unknown_key_is_personal_until_the_card_shows_that_people_share_it():
    frame = payments(400).select("time", "card_id", "is_fraud", route_id=pl.col("id") % 100)
    assert "route_id" not in ff.read(frame).personal
    assert "route_id" in ff.read(frame, card="none").personal


def test_a_payees_account_is_personal_though_many_cards_pay_into_it():
    frame = payments(60).with_columns(pl.col("d", "g").shuffle(seed=0))
    assert {"d", "g"} <= ff.read(frame).personal.keys()


@pytest.mark.parametrize("card", [True, False], ids=["card", "no card"])
def test_large_sums_and_times_are_not_identifiers(card):
    random, frame = np.random.default_rng(0), payments(100, card=card)
    frame = frame.with_columns(
        balance=random.lognormal(21, 1.5, frame.height).astype(int),
        x=random.lognormal(16.5, 0.5, frame.height).astype(int),
        y=random.integers(10**5, 10**6, frame.height) * 1000,
        login_unix=random.integers(1_600_000_000, 1_700_000_000, frame.height),
    )
    assert not ff.read(frame).personal.keys() & {"balance", "x", "y", "login_unix"}
