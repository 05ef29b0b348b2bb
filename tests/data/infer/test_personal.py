from random import Random

import numpy as np
import polars as pl
import pytest
from people import IDENTIFIERS, ORDINARY, digits, payments, word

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


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("x", lambda r: f"{word(r)}.{word(r)}".lower()),
        ("x", lambda r: f"{word(r)[:5].upper()}{digits(r, 4)}F"),
        ("x", lambda r: r.randbytes(32).hex()),
        ("姓名", lambda r: "".join(chr(r.randrange(0x4E00, 0x5E00)) for _ in range(3))),
        ("tax_code", lambda r: f"{digits(r, 8)}Z"),
        ("bank_holder", lambda r: f"{word(r)} {word(r)}"),
    ],
)
def test_an_identifier_of_no_known_shape_is_found_without_a_card(name, make):
    random = Random(0)
    values = random.choices([make(random) for _ in range(30)], k=3000)
    frame = payments(60, card=False).select("time", "amount", "is_fraud", pl.Series(name, values))
    assert list(ff.read(frame).personal) == [name]


def test_popular_things_stay_but_long_numbers_are_personal_however_uneven():
    rank = np.minimum(np.random.default_rng(0).zipf(1.5, 3000), 100)
    frame = payments(60, card=False).select("time", "amount", "is_fraud")
    frame = frame.with_columns(
        x=pl.Series([f"chrome {n}.0" for n in rank[::-1]]), y=pl.Series(3_164_366_263 + rank * 12_345_677)
    )
    assert list(ff.read(frame).personal) == ["y"]


def test_a_handful_of_people_are_still_people():
    frame = payments(6, card=False).select("time", "amount", "is_fraud", "g", "h", customer_name="e")
    assert ff.read(frame, card="none").personal.keys() == {"g", "h", "customer_name"}


@pytest.mark.parametrize("card", [True, False], ids=["card", "no card"])
def test_a_quantity_is_known_by_its_name_or_its_leading_digits(card):
    random, frame = np.random.default_rng(0), payments(400)
    who = frame["card_id"].to_numpy() - 70_000
    quantities = {
        "ms_since_signup": random.integers(10**7, 10**10, 3000),
        "balance_cents": random.integers(10**5, 10**9, 3000),
        "annual_income": random.integers(2 * 10**6, 12 * 10**6, 400)[who],
        "x": (10 ** random.uniform(7, 11, 3000)).astype(int),
    }
    ids = {
        name: random.integers(10**8, 10**9, 400)[who] for name in ("tax", "income_tax_no", "salary_account")
    }
    ids["y"] = (random.uniform(1, 10, 400) * 10 ** random.integers(7, 11, 400)).astype(int)[who]
    frame = frame.select("time", "amount", "is_fraud", *["card_id"] * card).hstack(
        pl.DataFrame(quantities | ids)
    )
    tx = ff.read(frame)
    assert {tx.kinds[name] for name in quantities} == {"number"}
    assert tx.personal.keys() - {"card_id"} == ids.keys()


def test_a_few_staff_are_people_though_every_card_meets_them():
    values = {
        "agent": ["Tunde Adeyemi", "Yuki Hoshino", "Sanna Virtanen"],
        "reviewer": ["auto", "manual", "none yet"],
        "user_agent": ["Mobile Safari", "Samsung Internet", "Chrome Mobile"],
        "method": ["Bank Transfer", "Direct Debit", "Apple Pay"],
    }
    frame = payments(400).select("time", "card_id", "amount", "is_fraud")
    frame = frame.with_columns(pl.Series(name, each * 1000) for name, each in values.items())
    assert ff.read(frame).personal.keys() == {"card_id", "agent"}
