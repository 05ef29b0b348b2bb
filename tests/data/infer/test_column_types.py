import shlex

import numpy as np
import polars as pl
import pytest
from payments import orders, quick

import fraudfold as ff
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


@pytest.mark.parametrize("levels", [2, 5, 1000])
@pytest.mark.parametrize("rows", [slice(0, None, 33), slice(0, None, 3), slice(4200, None), slice(0, 3600)])
def test_a_word_for_a_missing_number_is_a_stated_blank(same, found, levels, rows):
    cells = pl.Series("x", np.random.default_rng(0).integers(levels, size=6000)).cast(pl.String)
    worded, blank = (
        read(orders().with_columns(cells.clone().scatter(np.arange(6000)[rows], word)))
        for word in ("inconnu", None)
    )
    same(worded, blank)
    assert worded.kinds["x"] == "number"
    assert "'inconnu'" in found(worded, "not_numbers").message


def test_an_unknown_amount_is_a_stated_blank(edited, same, found):
    worded, blank = (read(edited("amount", dict.fromkeys(range(30), word))) for word in ("Unknown", ""))
    same(worded, blank)
    assert found(worded, "not_numbers")


@pytest.mark.parametrize(("first", "kind"), [(0, "category"), (3000, "number")])
def test_codes_among_numbers_count_only_in_the_early_rows(edited, found, first, kind):
    cells = {row: f"B{row % 7}" for row in range(first, 6000, 10)}
    tx = read(edited("live", cells, orders()))
    assert tx.kinds["live"] == kind
    assert "live" in found(tx, "numeric_codes" if kind == "category" else "not_numbers").message


def test_the_advice_for_codes_can_be_pasted(edited, found):
    frame = edited("ratio", {9: "oops"}).rename({"ratio": "Plan's tier"})
    flag, name = shlex.split(found(read(frame), "not_numbers").remedy.removesuffix(".").partition("add")[2])
    assert (flag, read(frame, category=name).kinds[name]) == ("--category", "category")


ZIPF = 1 / np.arange(1, 121) / (1 / np.arange(1, 121)).sum()
DRAWS = {
    "dense codes": (lambda r: r.choice(r.permutation(120), 6000, p=ZIPF), "category"),
    "packs": (lambda r: r.choice([1, 2, 3, 4, 8, 16, 32, 64, 128], 6000), "number"),
    "nights": (lambda r: r.choice([1, 2, 3, 4, 5, 7, 7, 10, 14, 14, 21, 28], 6000), "number"),
    "widths": (lambda r: r.choice(r.choice(900, 120), 6000, p=ZIPF), "number"),
    "a card's own code": (lambda r: r.choice(r.permutation(20), 60)[np.arange(6000) % 60], "number"),
    "counts": (lambda r: r.geometric(0.1, 6000), "number"),
    "ages": (lambda r: r.normal(40, 12, 6000).round(), "number"),
    "ages of a few cards": (lambda r: r.integers(18, 80, 60)[np.arange(6000) % 60], "number"),
    "scores": (lambda r: r.integers(1000, size=6000), "number"),
    "round sums": (lambda r: r.choice([7, 10, 13, 20, 25, 50, 99, 100, 199, 500], 6000), "number"),
}


@pytest.mark.parametrize("draw", DRAWS)
def test_codes_are_told_from_quantities_by_how_often_each_occurs(found, draw):
    values, kind = DRAWS[draw]
    tx = read(orders().with_columns(x=values(np.random.default_rng(0)), card=np.arange(6000) % 60))
    assert (tx.kinds["x"], bool(found(tx, "numeric_codes"))) == (kind, kind == "category")


@pytest.mark.parametrize("name", ["x", "item_count"])
@pytest.mark.parametrize(("word", "share"), [("3+", 0.25), ("VIP", 0.05), ("C", 0.25), ("M", 0.9)])
def test_a_level_among_a_few_numbers_is_no_blank(name, word, share):
    random = np.random.default_rng(0)
    cells = np.where(random.random(6000) < share, word, random.choice(["1", "2", "5"], 6000))
    assert read(orders().with_columns(pl.Series(name, cells))).rows.collect()[name].to_list() == list(cells)


@pytest.mark.parametrize(("form", "first"), [("onbekend", 0), ("E{}", 4000), ("{:03}", 4000)])
def test_numbers_stay_numbers_despite_one_foreign_word_or_later_codes(edited, found, form, first):
    numbers = np.random.default_rng(0).integers(1, 60, 6000)
    cells = {row: form.format(numbers[row]) for row in range(first, 6000, 1 if first else 3)}
    tx = read(edited("x", cells, orders().with_columns(x=numbers)))
    padded = form == "{:03}"
    assert tx.rows.collect()["x"].to_list() == [
        None if row in cells and not padded else number for row, number in enumerate(numbers)
    ]
    assert bool(found(tx, "not_numbers")) != padded


@pytest.mark.parametrize(
    ("name", "values"),
    [("x", ["00:12:15", "13:00:01"]), ("x", ["01/02/2018", "03/01/2018"]), ("self", ["a", "b"])],
)
def test_an_odd_extra_column_does_not_stop_a_run(name, values):
    assert ff.inspect(orders().with_columns(pl.Series(name, values * 3000)))


def test_a_batch_whose_other_date_is_missing_scores_as_blank_and_an_unclear_one_with_a_warning():
    age = pl.duration(days=400 - 300 * pl.col("is_fraud") + pl.col("order_id") * 7 % 500)
    frame = orders().with_columns(signup=pl.col("created_at") - age)
    quick(frame).save("run")
    model, batch = ff.load("run/model"), frame.tail(3)
    worded, blank = (model.score(batch.with_columns(signup=pl.lit(c, pl.String))) for c in ("unknown", None))
    assert worded["score"].equals(blank["score"])
    with pytest.warns(UserWarning, match="signup can be read in more than one order"):
        assert model.score(batch.with_columns(signup=pl.lit("01/02/2018")))["score"].equals(blank["score"])


def test_a_stray_word_among_measurements_is_a_stated_blank(edited, found):
    tx = read(edited("ratio", {9: "oops", 10: "inf"}))
    assert tx.rows.collect()["ratio"].null_count() == 2
    assert "'oops' in row 10" in found(tx, "not_numbers").message


def test_any_number_can_be_made_a_category(clean):
    assert read(clean.with_columns(tier=2.0), category="tier").rows.collect()["tier"][0] == "2"
