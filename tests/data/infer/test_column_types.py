import polars as pl
import pytest

from fraudfold.data.read import read

COUNTS = list(range(300))


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("posEntryMode", [1, 81], "category"),
        ("billing_zip", COUNTS, "category"),
        ("branch", ["007", "012"], "category"),
        ("app_version", ["1.2.10", "10.4.11"], "category"),
        ("card_count_7d", COUNTS, "number"),
        ("CUSTOMER_ID_NB_TX_1DAY_WINDOW", [1.0, 2.0], "number"),
        ("country_risk", [1, 2], "number"),
        ("number_of_items", [1, 2], "number"),
        ("share", ["5%", "12.5 %"], "number"),
        ("session_id", COUNTS, "key"),
        ("rates", ['{"EUR": 1}', '{"EUR": 2}'], "text"),
        ("memo", [f"paid for order number {n}" for n in COUNTS], "text"),
        ("dob", ["01/02/1980", "03/04/1990"], "time"),
    ],
)
def test_a_kind_is_the_same_typed_or_as_text(clean, name, values, kind):
    frame = clean.with_columns(pl.Series(name, values * (300 // len(values))))
    frame.write_csv("a.csv")
    assert read(frame).kinds[name] == read("a.csv").kinds[name] == kind


def test_spelled_booleans_are_numbers(clean):
    rows = read(clean.with_columns(saved=pl.Series(["Yes", "no", None] * 100))).rows.collect()
    assert rows["saved"].head(3).to_list() == [1, 0, None]


def test_a_word_far_down_makes_a_code_a_category():
    frame = pl.DataFrame({"age": ["1", "2", "3"] * 20_000 + ["U"], "fraud": 0})
    assert read(frame).rows.collect()["age"].tail(2).to_list() == ["3", "U"]


def test_a_stray_word_among_measurements_is_a_stated_blank(edited, found):
    tx = read(edited("ratio", {9: "oops", 10: "inf"}))
    assert tx.rows.collect()["ratio"].null_count() == 2
    assert "'oops' in row 10" in found(tx, "not_numbers").message


def test_any_number_can_be_made_a_category(clean):
    assert read(clean.with_columns(tier=2.0), category="tier").rows.collect()["tier"][0] == "2"


def test_outcomes_are_barred_and_checks_made_beforehand_are_not(clean):
    columns = {
        "state": ["DECLINED", "ACCEPTED"],
        "rule_action": ["review", "none"],
        "dispute_status": ["won", None],
        "is_approved": [True, False],
        "cvv_result": ["failed", "pass"],
        "billing_state": ["CA", "NY"],
        "marital_status": ["single", "married"],
        "prior_declined_count": [0, 2],
    }
    tx = read(clean.with_columns(pl.Series(name, values * 150) for name, values in columns.items()))
    assert list(tx.barred) == list(columns)[:4]
