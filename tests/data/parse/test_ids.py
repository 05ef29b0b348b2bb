import polars as pl
import pytest

from fraudfold.columns import CARD, ID
from fraudfold.data.read import read
from fraudfold.errors import InputError


def test_leading_zeros_and_long_numbers_survive(clean):
    ids = [str(9_300_000_000_000_000_000 + row) for row in range(300)]
    clean.with_columns(transaction_id=pl.Series(ids)).write_csv("a.csv")
    rows = read("a.csv").rows.collect()
    assert rows[ID].to_list() == ids
    assert rows[CARD].equals(clean["card_id"])


def test_a_blank_card_is_nobodys(edited):
    rows = read(edited("card_id", {0: "", 1: " ", 2: "NULL", 3: "N/A"})).rows.collect()
    assert rows[CARD].null_count() == 4


def test_a_code_is_one_level_however_it_is_stored(edited):
    rows = read(edited("mcc", {0: "5411.0", 1: " 5411", 2: '="5411"', 3: "NA"})).rows.collect()
    assert rows["mcc"].head(4).to_list() == ["5411", "5411", "5411", "NA"]


@pytest.mark.parametrize("rounded", ["3.5E+18", 3.5e18])
def test_rounded_ids_neither_drop_rows_nor_merge_cards(clean, found, rounded):
    frame = clean.with_columns(transaction_id=pl.lit(rounded), card_id=pl.lit(rounded))
    tx = read(frame, id="transaction_id", card="card_id")
    assert (tx.size, tx.rows.collect()[CARD].count()) == (300, 0)
    assert found(tx, "mangled_ids").level == "warning"
    with pytest.raises(InputError, match="rounded as a number"):
        read(frame, id="transaction_id", labels=frame.select("transaction_id"))


def test_hexadecimal_codes_that_looked_like_numbers_are_kept(clean, edited, found):
    codes = clean.with_columns(card_id="ab" + pl.col("card_id"))
    tx = read(edited("card_id", {0: "1.29E+88"}, codes))
    assert (tx.rows.collect()[CARD][0], found(tx, "mangled_ids").level) == ("1.29E+88", "note")


def test_a_compound_key_is_a_column_whose_parts_cannot_run_together():
    frame = pl.DataFrame({"a": ["1+2", "1", None], "b": ["3", "2+3", "4"], "fraud": 0})
    tx = read(frame, entity="A+B")
    keys = tx.rows.collect()["a+b"]
    assert (tx.roles.entities, tx.kinds["a+b"]) == (("a+b",), "key")
    assert (keys.drop_nulls().n_unique(), keys[2]) == (2, None)
