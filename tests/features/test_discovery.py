from datetime import datetime, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fraudfold as ff

START = datetime(2024, 1, 1)
PLAN = {
    "train": "40d",
    "delay": "2d",
    "test": "5d",
    "folds": 2,
    "test_start": "2024-03-10",
    "windows": "1d,10d",
}
RUN = PLAN | {"models": "boosted n_estimators=40 learning_rate=0.2", "block": "off", "no_cache": True}
ROLES = {"card": "card", "entity": "none", "category": ["town", "device"]}
FIRST_VALIDATION = datetime(2024, 2, 27)


@cache
def payments(sign=None, seed=0, rows=16_000):
    """Each card keeps to its town, device and size of basket. Frauds differ in that one `sign` alone."""
    random = np.random.default_rng(seed)
    card, fraud = random.integers(300, size=rows), random.random(rows) < 0.04
    seconds = np.sort(random.integers(82 * 86_400, size=rows))
    usual = {
        "town": card % 20,
        "device": card % 150,
        "basket": card % 50 + random.integers(3, size=rows),
        "amount": random.lognormal(4, 1, rows).round(2),
    }
    odd = {
        "town": random.integers(20, size=rows),
        "device": seconds // 86_400 * 7 % 150,
        "basket": usual["basket"] + random.integers(4, 9, rows),
        "amount": np.ceil(usual["amount"]),
    }
    columns = usual | ({sign: np.where(fraud, odd[sign], usual[sign])} if sign else {})
    frame = pl.DataFrame({"id": range(rows), "card": card, **columns, "is_fraud": fraud.astype(int)})
    return frame.with_columns(
        pl.col("town").cast(pl.String).str.zfill(2),
        pl.col("basket").cast(float) / 2,
        device=pl.format("Phone {}", "device"),
        time=START + pl.duration(seconds=pl.Series(seconds)),
    )


def discovered(source, **options):
    fixed = ff.inspect(payments(rows=600), **ROLES, **(PLAN | {"block": "off"})).results["features"]
    assert "card_days_active" in fixed
    every = ff.inspect(source, **(ROLES | PLAN | options)).results["features"]
    return [name for name in every if name not in fixed and not name.startswith("noise")]


def precision(run):
    return run.results["intervals"]["average_precision"]["value"]


@pytest.mark.parametrize(
    ("sign", "name"),
    [
        ("town", "card_and_town_"),
        ("device", "device_"),
        ("basket", "card_deviation_basket_10d"),
        ("amount", "amount_cents"),
    ],
)
def test_structure_that_no_column_shows_alone_is_found_and_pays(sign, name):
    run = ff.backtest(payments(sign), **ROLES, **RUN)
    found = discovered(payments(sign))
    assert name in found[0]
    fixed = [each for each in run.results["features"] if each not in found]
    assert precision(run) > precision(ff.backtest(payments(sign), **ROLES, **RUN, features=fixed)) + 0.1


def test_noise_is_not_taken_for_structure():
    found = []
    for seed in range(3):
        random = np.random.default_rng(seed)
        noise = {f"noise{n}": random.normal(size=16_000) for n in range(5)}
        noise |= {
            f"noise{n}": np.char.add("v", random.integers(n, size=16_000).astype(str)) for n in (6, 20, 90)
        }
        every = ff.inspect(payments(seed=seed).with_columns(**noise), **ROLES, **PLAN).results["features"]
        found += [name for name in every if "noise" in name and name not in noise]
    assert len(found) <= 1


def test_nothing_from_the_first_validation_fold_on_has_a_say():
    early = pl.col("time") < FIRST_VALIDATION
    immature = pl.col("time") > FIRST_VALIDATION - timedelta(days=2)
    other = pl.concat([payments("town").filter(early), payments("amount").filter(~early)])
    other = other.with_columns(
        is_fraud=pl.when(early & immature).then(1 - pl.col("is_fraud")).otherwise("is_fraud")
    )
    assert ff.inspect(other, **ROLES, **PLAN).results["folds"][0]["start"] == FIRST_VALIDATION.isoformat()
    assert discovered(other) == discovered(payments("town"))
    only_later = pl.concat([payments().filter(early), payments("amount").filter(~early)])
    assert "amount_cents" not in discovered(only_later)


def test_the_order_of_the_file_and_lazy_reading_have_no_say(monkeypatch):
    monkeypatch.setattr("fraudfold.features.discovery.MOST_ROWS", 8000)
    monkeypatch.setattr("fraudfold.features.discovery.ROWS_PER_CLASS", 2000)
    payments("town").reverse().write_parquet("reversed.parquet")
    assert discovered("reversed.parquet", lazy=True) == discovered(payments("town")) != []


def test_nothing_is_made_of_an_excluded_column_or_for_a_shuffled_split():
    assert not [name for name in discovered(payments("town"), exclude="town") if "town" in name]
    assert (
        "amount_cents"
        not in ff.inspect(payments("amount"), **ROLES, validation="shuffled").results["features"]
    )


def test_their_names_work_in_features_and_rules_with_any_window():
    declared = {
        "card_and_town_payments_3d": "count() by card+town over 3d",
        "town_and_device_and_basket_fraud_rate_10d": "fraud_rate() by town+device+basket over 10d",
        "device_distinct_card_1d": "distinct(card) by device over 1d",
    }
    mine = [f"mine{place} = {text}" for place, text in enumerate(declared.values())]
    built = ff.build_features(payments("town"), **ROLES, features=[*declared], feature=mine, delay="2d")
    for place, name in enumerate(declared):
        assert built[name].equals(built[f"mine{place}"])
    rules = ["Card_and_Town_payments_3d = 1", "mine0 = 1"]
    first, second, _ = ff.backtest(payments("town"), **ROLES, **RUN, feature=mine, rule=rules).results[
        "rules"
    ]
    assert first["test"] == second["test"] and first["test"]["tp"]


@pytest.mark.parametrize(
    "name",
    ["card_and_is_fraud_payments_1d", "card_distinct_is_fraud_1d", "card_deviation_town_1d", "town_payments"],
)
def test_no_name_reaches_the_label_or_makes_numbers_of_text(name):
    for options in ({"features": [name]}, {"rule": f"{name} > 1"}):
        with pytest.raises(ff.InputError, match=r"no (such )?column"):
            ff.backtest(payments(), **ROLES, **RUN, **options)


@pytest.mark.parametrize(
    ("sign", "respelled"),
    [("town", pl.col("town").cast(int)), ("device", pl.col("device").str.to_uppercase())],
)
def test_a_saved_model_builds_them_again_however_a_category_is_spelled(sign, respelled):
    rows, deployed = payments(sign), datetime(2024, 3, 15)
    run = ff.backtest(rows, **ROLES, **RUN)
    fold = run.scores.filter(stage="test", fold=1)
    again = RUN | {"features": run.results["features"], "as_of": deployed, "test_start": None}
    model = ff.load(ff.backtest(rows, **ROLES, **again).save("run") / "model")
    past, day = (
        rows.filter(pl.col("time") < deployed),
        rows.filter(pl.col("time").dt.date() == deployed.date()),
    )
    scored = model.score(day.drop("is_fraud"), past)
    assert scored["score"].to_numpy() == pytest.approx(fold["score"].head(day.height).to_numpy(), abs=1e-7)
    assert_frame_equal(model.score(day.drop("is_fraud").with_columns(respelled), past), scored)


def test_a_category_in_mixed_letter_case_has_one_history():
    rows = payments("device")
    mixed = pl.when(pl.col("id") % 2 == 0).then(pl.col("device").str.to_uppercase()).otherwise("device")
    options = ROLES | {"features": ["device_payments_1d", "card_distinct_device_10d"], "delay": "2d"}
    assert_frame_equal(
        *(ff.build_features(each, **options) for each in (rows, rows.with_columns(device=mixed)))
    )


def test_narrow_floats_in_the_history_match_wide_ones_in_the_batch():
    rows, deployed = payments().with_columns(amount=pl.col("card") % 7 + 1000.1), datetime(2024, 3, 15)
    rows = rows.with_columns(amount=pl.when(is_fraud=1).then(pl.col("id") + 0.3).otherwise("amount"))
    options = RUN | {"features": ["card_and_amount_payments_10d", "amount_cents"], "test_start": None}
    model = ff.backtest(rows, **ROLES, **options, as_of=deployed).model
    past, day = (
        rows.filter(pl.col("time") < deployed),
        rows.filter(pl.col("time").dt.date() == deployed.date()),
    )
    for batch, history in ((pl.Float32, pl.Float64), (pl.Float64, pl.Float32)):
        scored = model.score(day.cast({"amount": batch}), past.cast({"amount": history}))
        assert scored["score"].equals(model.score(day, past)["score"])


@pytest.mark.parametrize("without", ["town", "town_*"])
def test_going_without_a_column_is_going_without_what_was_made_of_it(without):
    rows = payments("town").with_columns(town_size=pl.col("id").hash() % 2)
    run = ff.backtest(rows, **ROLES, **(RUN | {"models": f"{RUN['models']} without=none,{without}"}))
    assert run.results["ablations"][0]["difference"] > 0.1


@pytest.mark.parametrize(("without", "kept"), [("town_*", ["town", "amount"]), ("town", ["amount"])])
def test_a_pattern_spares_the_column_itself_and_both_reach_a_compound_key(without, kept):
    options = {"entity": "card+town", "features": ["town", "amount", "card+town_payments_1d"]}
    run = ff.backtest(
        payments(), **(ROLES | RUN | options | {"models": f"tree max_depth=2 without={without}"})
    )
    assert run.results["features"] == kept


def test_a_first_key_with_few_values_still_leaves_rows_to_learn_from(monkeypatch):
    monkeypatch.setattr("fraudfold.features.discovery.MOST_ROWS", 1000)
    rows = payments("amount").with_columns(card=pl.col("card") % 2)
    assert "amount_cents" in discovered(rows, block="off")


def test_the_usual_history_of_a_category_is_that_of_the_rows_which_have_it():
    rows = payments().with_columns(town=pl.when(pl.col("id") % 5 == 0).then(pl.lit("Bern")))
    run = ff.backtest(rows, **ROLES, **RUN, features=["town", "amount", "town_payments_1d"])
    assert run.model.typical["town_payments_1d"] == pytest.approx(16_000 / 82 / 5, rel=0.1)
