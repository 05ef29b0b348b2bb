import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fraudfold.columns import AMOUNT, WEIGHT
from fraudfold.data.read import read
from fraudfold.data.saved_schema import from_stored, read_with_schema, schema_to_save, to_stored
from fraudfold.errors import InputError


def amounts(cells, others=None, **options):
    frame = pl.DataFrame({"amount": cells, **(others or {})}).with_columns(fraud=0)
    return read(frame, **options).rows.collect()[AMOUNT].to_list()


def grouped(value, thousands, decimal):
    return f"{value:,.2f}".translate({ord(","): thousands, ord("."): decimal})


FORMS = {
    "plain": str,
    "english": lambda v: grouped(v, ",", "."),
    "german": lambda v: grouped(v, ".", ",") + " €",
    "french": lambda v: grouped(v, "\u202f", ",") + "\u00a0EUR",
    "swiss": lambda v: "CHF " + grouped(v, "'", "."),
    "dollars": lambda v: f"${v:,.2f}",
    "sign first": lambda v: "-" * (v < 0) + f"R$ {grouped(abs(v), '.', ',')}",
    "accounts": lambda v: f"(£{-v:,.2f})" if v < 0 else f"£{v:,.2f}",
    "trailing minus": lambda v: f"{abs(v):.2f}" + "-" * (v < 0),
    "typeset": lambda v: f" {v:+.2f} ".replace("-", "−"),
    "scientific": lambda v: f"{v:.15E}",
}


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=8)
@given(st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=8))
def test_amounts_round_trip(form, cents):
    values = [cent / 100 for cent in cents]
    assert amounts([FORMS[form](value) for value in values]) == values


def test_a_mark_that_could_be_either_is_a_question():
    with pytest.raises(InputError, match=r"'1,234' in row 1 .*decimal="):
        amounts(["1,234", "12,500"])
    assert amounts(["1,234", "12,500"], decimal=",") == [1.234, 12.5]
    assert amounts(["1,234", "12,500"], decimal=".") == [1234, 12500]


def test_other_columns_and_small_whole_numbers_settle_the_mark():
    assert amounts(["1.234", "12.500"], {"fee": ["0,5", "1,25"]}) == [1234, 12500]
    assert amounts(["1.234", "12.500"]) == [1.234, 12.5]
    assert amounts(["1.234", "950"] * 10)[:2] == amounts(["1,234", "950"] * 10)[:2] == [1234, 950]
    assert amounts(["12,34,567.50"]) == [1234567.5]


def test_a_blank_amount_is_null_and_a_wrong_one_is_set_aside(edited):
    tx = read(edited("amount", {0: "", 1: "n/a", 2: "NaN", 3: "inf", 4: "1,2,3", 5: "12,5"}))
    assert tx.set_aside["amount"].to_list() == ["inf", "1,2,3", "12,5"]
    assert tx.rows.collect()[AMOUNT].null_count() == 3


def test_currencies_are_those_of_the_chosen_amount(clean, edited):
    mixed = clean.with_columns(currency=pl.Series(["eur", "USD"] * 150))
    assert read(mixed).currencies == read(mixed, amount="amount").currencies == ("EUR", "USD")
    assert read(mixed, currency="none").currencies == read(mixed, amount="ratio").currencies == ()
    converted = read(mixed.with_columns(amount_usd=1.5))
    assert (converted.roles.amount, converted.currencies) == ("amount_usd", ())
    assert read(edited("amount", {0: "€5", 1: "£5", 2: "5 EUR"})).currencies == ("EUR", "GBP")


@pytest.mark.parametrize(
    "header",
    [
        ("Amount Received", "Receiving Currency", "Amount Paid", "Payment Currency"),
        ("billed_amount", "billing_ccy", "original_amount", "orig_ccy"),
        ("Betrag Eingang", "Währung 1", "Betrag Ausgang", "Währung 2"),
    ],
)
def test_each_of_two_amounts_has_its_own_currency(clean, header):
    cells = pl.col("amount"), pl.lit("EUR"), pl.col("amount") * 150, pl.lit("JPY")
    frame = clean.with_columns(map(pl.Expr.alias, cells, header)).drop("amount")
    pairs = dict(zip(header[::2], header[1::2], strict=True))
    assert {name: read(frame, amount=name).roles.currency for name in pairs} == pairs
    tx = read(frame)
    assert (tx.roles.currency, tx.barred) == (pairs[tx.roles.amount], {})


def test_a_statements_amounts_are_those_of_the_positive_file_also_for_a_saved_model(clean, same, found):
    statement = clean.with_columns(-pl.col("amount"))  # with a few credits
    tx = read(statement)
    same(tx, read(clean))
    assert found(tx, "negative_amounts")
    saved = from_stored(to_stored(schema_to_save(tx)))
    credit = statement.head(1).with_columns(amount=5.0)
    assert read_with_schema(credit, saved, needs=["amount"], labelled=False).rows.collect()[AMOUNT][0] == -5


@pytest.mark.parametrize("debits", [pl.int_range(300) < 60, pl.int_range(300) % 5 < 3])
def test_signs_stay_unless_nearly_all_are_negative(clean, debits):
    ledger = clean.with_columns(pl.col("amount").abs() * (1 - 2 * debits))
    assert read(ledger).rows.collect()[AMOUNT].to_list() == ledger["amount"].to_list()


@pytest.mark.parametrize("cell", ["-1", "", "inf", "heavy"])
def test_a_weight_must_be_a_number_in_every_row(clean, edited, cell):
    assert read(clean, weight="RATIO").rows.collect()[WEIGHT].equals(clean["ratio"])
    with pytest.raises(InputError, match=r"The weight ratio must be .* in row 8 "):
        read(edited("ratio", {7: cell}), weight="ratio")


@pytest.mark.parametrize("cell", ["NaN", "", "-inf", "high"])
def test_a_score_must_be_finite_and_the_line_is_named(edited, cell):
    edited("ratio", {207: cell}).write_csv("a.csv")
    with pytest.raises(InputError, match=r"score ratio must be .* on line 209 of a\.csv"):
        read("a.csv", scores="ratio")


def test_a_score_gets_no_role_and_is_barred(clean):
    tx = read(clean.with_columns(fraud=1), scores=["fraud"])
    assert (tx.roles.label, tx.kinds["fraud"], list(tx.barred)) == ("is_fraud", "number", ["fraud"])
