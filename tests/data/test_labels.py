import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fraudfold.data import LABEL, read
from fraudfold.errors import InputError

SPELLINGS = [
    (1, 0),
    (1.0, 0.0),
    (True, False),
    ("1.0", "0.0"),
    ("TRUE", "false"),
    (" Yes", "No "),
    ("Y", "N"),
]
SPELLINGS += [("Fraud", "legit"), ("fraud", "not_fraud"), ("'1'", "'0'"), ("ja", "nein"), ("1,0", "0,0")]


def labels(values, **options):
    return read(pl.DataFrame({"label": values}), **options).rows.collect()[LABEL].to_list()


@settings(max_examples=60)
@given(st.sampled_from(SPELLINGS), st.lists(st.sampled_from([0, 1, None]), max_size=10))
def test_labels_round_trip_and_blanks_are_unknown(spelling, truth):
    truth = [1, *truth]
    assert labels([None if label is None else spelling[1 - label] for label in truth]) == truth


def test_a_blank_label_is_counted_and_kept():
    tx = read(pl.DataFrame({"fraud": ["1", "", "0"]}))
    assert (tx.size, tx.frauds, tx.unknown, tx.set_aside.height) == (3, 1, 1, 0)


def test_other_words_need_a_fraud_value_even_when_they_are_rare():
    values = ["ok"] * 200 + ["stolen", "None", None]
    with pytest.raises(InputError, match=r"'stolen'.*--fraud-value"):
        labels(values)
    assert labels(values, fraud_value=["Stolen", "lost"])[-4:] == [0, 1, 0, None]
    assert labels([-1, 1], fraud_value=-1) == [1, 0]
    with pytest.raises(InputError, match="--fraud-value theft never occurs"):
        labels(values, fraud_value="theft")


def test_a_rare_unreadable_label_is_set_aside(edited):
    assert read(edited("is_fraud", {0: "maybe"})).set_aside["reason"].to_list() == ["unreadable label"]


@pytest.mark.parametrize(
    ("name", "values", "rule"),
    [
        ("status", ["Card declined", "paid"], "status=Card declined"),
        ("approved", [False, True], "approved=0"),
    ],
)
def test_declined_payments_are_pointed_out_with_the_rule_that_makes_them_unknown(
    clean, found, name, values, rule
):
    frame = clean.with_columns(pl.Series(name, values * 150))
    assert rule in found(read(frame), "declined_payments").remedy
    tx = read(frame, unknown_if=rule.upper())
    assert (tx.size, tx.unknown, name in tx.barred, found(tx, "declined_payments")) == (300, 150, True, None)


@pytest.mark.parametrize(("rule", "message"), [("city", "COLUMN=VALUE"), ("city=Kölln", "Did you mean Köln")])
def test_a_rule_that_cannot_match_is_refused(clean, rule, message):
    with pytest.raises(InputError, match=message):
        read(clean, unknown_if=rule)
