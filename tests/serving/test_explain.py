from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from payments import codes, orders, quick
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fraudfold as ff
from fraudfold.durations import DAY, HOUR
from fraudfold.features.build import features_of
from fraudfold.features.history import HISTORY_FEATURES
from fraudfold.features.spec import Feature, FeatureSpec, Operand
from fraudfold.models.search import expand
from fraudfold.models.training import Training
from fraudfold.serving.explain import main_reasons, typical_row
from fraudfold.validation.label_timing import LabelTiming

# Days before the last two payments, card, shop, amount and label. The very last has no past at all.
PAYMENTS = [
    (9, "A", "S", 10, 0),
    (6, "B", "S", 70, 1),
    (5, "A", "S", 30, 1),
    (0.02, "A", "T", 20, 0),
    (0, "A", "S", 240, 0),
    (0, "C", "U", 5, 0),
]
NOTHING = "amount is this card's usual, or there is nothing to compare"
NO_RUN = "no run of known frauds with this shop up to 2 days ago"
NO_FRAUD = "no known fraud with this shop in the 10 days up to 2 days ago"
NO_EARLIER = "no earlier payment on this card in the last 10 days"
WORDS = {
    "card payments": ("4 payments on this card in the last 10 days", "1 payment on this card in the last"),
    "card hours_since_payment": ("28 minutes since the previous payment on this card", NO_EARLIER),
    "card days_since_fraud": (
        "5 days since the latest known fraud",
        "no known fraud on this card in the last 12",
    ),
    "card amount_over_usual": ("amount is 12 times this card's usual", NOTHING),
    "card days_active": ("9 days since the first payment on this card in the last 10 days", NO_EARLIER),
    "card mean_amount": ("payments on this card averaged 75 in", "payments on this card averaged 5 in"),
    "card amount_in_spreads": ("amount is at least 26.9 standard deviations above this card's", NOTHING),
    "card peak_over_usual": (
        "earlier payments on this card in the last 10 days reached 3 times",
        "nothing paid",
    ),
    "shop fraud_rate": ("a smoothed fraud rate of 25% with this shop", NO_FRAUD),
    "shop fraud_run": ("2 known frauds in a row with this shop up to 2 days ago", NO_RUN),
    "shop fraud_run_days": ("a run of known frauds with this shop goes back at least 6 days", NO_RUN),
    "shop days_since_genuine": (
        "9 days since the last payment with this shop that counts",
        "no payment with this shop from 12 days to 2 days ago, or only frauds",
    ),
    "shop last_fraud_amount": ("the latest known fraud with this shop was for 30", "no known fraud"),
    "shop cards": ("2 cards paid earlier with this shop in the last 10 days", "0 cards paid earlier"),
    "shop days_since_this_card": ("5 days since this card last paid with", "no earlier payment by this card"),
    "shop mature_payments": ("3 payments with this shop in the 10 days up to 2 days ago", "0 payments"),
    "shop fraud_share": ("known frauds are 66.7% of the payments with this shop", NO_FRAUD),
    "card count shop": ("4 payments on this card had shop filled in over the last 10 days", "1 payment on"),
    "card sum amount": ("amount on this card added up to 300 in the last 10 days", "amount on this card"),
    "card+shop mean amount": ("amount with this card and shop averaged 93.33 in the last", "amount with"),
    "card std amount": ("amount on this card had a standard deviation of 110", "card std amount is blank"),
    "card min amount": ("the lowest amount on this card was 10 in", "the lowest amount on this card was 5"),
    "shop max amount": ("the highest amount with this shop was 240 in", "the highest amount"),
    "card deviation amount": ("amount is 165 above its average on this card in", "amount is at its average"),
    "card distinct shop": ("2 distinct values of shop on this card in the last", "1 distinct value of"),
    "card new shop": ("this shop was seen on this card in the last 10 days", "this shop was not seen on"),
}


def spec_of(*features):
    return FeatureSpec(features, 2 * DAY, 10 * DAY)


def named(name):
    key, function, *column = name.split()
    return Feature(name, function, next(iter(column), None), 10 * DAY, tuple(key.split("+")))


def reasons(features, row, typical, pushes, **more):
    """The reasons for one row, from a model that attributes its score in this way."""
    table, spec = pl.DataFrame([row], [each.name for each in features], orient="row"), spec_of(*features)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fraudfold.serving.explain.contributions", lambda *_, **__: np.array([[*pushes, 0]]))
        return main_reasons(None, table, dict(zip(spec.names, typical, strict=True)), spec, **more).item()


def test_every_history_feature_tells_what_happened_and_never_mistakes_its_cap_for_an_event():
    assert {name.split()[1] for name in WORDS} == set(HISTORY_FEATURES)
    rows = [(datetime(2024, 3, 20, 12) - timedelta(days=days), *rest) for days, *rest in PAYMENTS]
    frame = pl.DataFrame(rows, ["time", "card", "shop", "amount", "is_fraud"], orient="row")
    tx = ff.read(frame, card="card", entity="shop")
    spec = spec_of(*map(named, WORDS))
    table = features_of(spec, LabelTiming(2 * DAY).apply(tx.rows)).tail(2)
    for feature in spec.features:
        for value, words in zip(table[feature.name], WORDS[feature.name], strict=True):
            assert spec.phrase(feature, value, tx.schema).startswith(words)


def test_a_window_is_spelled_exactly_and_a_cap_survives_float32():
    feature = Feature("f", "days_since_this_card", None, 80 * HOUR, ("shop",))
    phrase = spec_of(feature).phrase(feature, float(np.float32(80 / 24)))
    assert phrase == "no earlier payment by this card with this shop in the last 80 hours"


def test_a_reason_that_equals_the_typical_value_gives_way_to_the_next():
    features = [Feature(name, "category", name) for name in ("device", "mode", "town", "country")]
    features += [Feature("age", "number", "age"), Feature("burst", "payments", None, HOUR, ("user",))]
    features += [Feature("gap", "hours_since_payment", None, DAY, ("user",)), Feature("hour", "hour")]
    row, typical = (
        [None, "5", "BERN", None, 40.001, 7.0, 3.0, 2],
        [None, "05", "Bern", "CH", 40.0, 1.0, 24.0, 12.0],
    )
    assert reasons(features, row, typical, range(8, 0, -1)).split("; ") == [
        "country is blank (most often CH)",
        "7 payments with this user in the last hour (usually 1)",
        "3 hours since the previous payment with this user (usually none)",
    ]
    assert reasons(features, row, typical, [1, 1, 1, -1, 1, 0, 0, 1]) == "made in the hour from 02:00"


def test_a_blank_key_is_not_called_a_new_one():
    features = [named("shop payments"), named("card+shop hours_since_payment")]
    keys = pl.DataFrame({"shop": [None]})
    assert reasons(features, [1.0, 24.0], [9.0, 2.0], [1, 1], keys=keys) == "shop is blank"


def test_a_number_that_is_mostly_blank_is_typically_blank():
    table = pl.DataFrame({"rare": [None, None, None, 8.0] * 25, "common": [None, 1.0, 2.0, 3.0] * 25})
    spec = spec_of(*(Feature(name, "number", name) for name in table.columns))
    typical = typical_row(table, pl.Series(range(100)), spec)
    assert typical == {"rare": None, "common": 2.0}
    model = Training(table, np.array([0, 0, 0, 1] * 25)).fit(expand("tree")[0])
    assert main_reasons(model, table.head(1), typical, spec).item() == ""


@pytest.mark.parametrize("name", ["boosted", "tree"])
def test_a_model_of_the_first_release_gives_reasons_in_words(name):
    folder = Path(__file__).parents[1] / "fixtures/format-1"
    queue = ff.load(folder / name).score(folder / "new.csv", folder / "history.parquet", top_k=5)
    assert queue["reasons"].str.len_chars().sum()
    assert not queue["reasons"].str.contains("CUSTOMER_ID|TERMINAL_ID_").any()


def test_a_multiple_of_next_to_nothing_is_not_given_as_a_figure():
    feature = Feature("over", "amount_over_usual", None, 10 * DAY, ("card",))
    assert reasons([feature], [10772.0], [1.0], [1]) == "amount is far above this card's usual"


def test_with_dates_alone_a_count_says_that_it_leaves_out_the_same_day():
    feature = Feature("n", "payments", None, DAY, ("card",))
    assert "not counting others that day" in reasons([feature], [1.0], [2.0], [1], dates_only=True)
    twice = Feature("x", "formula", sql="2 * n", operands=(Operand("n", feature, "numbers", False),))
    assert "not counting others that day" in reasons([twice], [2.0], [4.0], [1], dates_only=True)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_model_that_fails_on_made_up_rows_still_gives_its_queue():
    def margin(X):
        return np.log((X["amount"] - X["fee"]).to_numpy())[:, None]

    rows = orders().with_columns(fee=pl.col("amount") * 0.9)
    model = {"net": make_pipeline(FunctionTransformer(margin), LogisticRegression())}
    run = quick(rows, models=model, features=["amount", "fee"], jobs=1)
    with pytest.raises(ff.InputError, match="cannot be explained"):
        run.explain(run.scores["id"][0])
    with pytest.warns(UserWarning, match="no reasons"):
        assert run.model.score(rows.drop("is_fraud"), top_k=2).height == 240
    assert "no_importances" in codes(run)


def test_importances_by_permutation_are_not_taken_from_a_run_with_other_folds():
    first, cached, fresh = (
        quick(orders(), models={"bayes": GaussianNB()}, folds=folds, no_cache=no_cache).results["importance"]
        for folds, no_cache in ((1, False), (2, False), (2, True))
    )
    assert first != cached == fresh
