import json
from datetime import timedelta
from functools import cache
from unittest.mock import ANY

import numpy as np
import polars as pl
import pytest
from msgspec import structs
from payments import orders, quick
from people import payments
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import fraudfold as ff
from fraudfold.models.encoding import Encoding
from fraudfold.serving import intake
from fraudfold.serving.input_profile import broken_columns

MODE, AMOUNT = pl.col("entry_mode"), pl.col("amount")
ORDERS = orders().with_columns(
    entry_mode=pl.when(pl.col("country") == "XX").then(pl.lit("01")).otherwise(pl.lit("05"))
)
ORDERS = ORDERS.drop("country")
NEW = ORDERS.tail(200)
BROKEN = {
    "entry_mode is blank in 200 of 200": {"entry_mode": pl.lit("")},
    "entry_mode has one of its usual levels in 0 of 200": {"entry_mode": pl.lit("chip")},
    "signal is blank or not a number": {"signal": pl.lit("high")},
    "amount is zero in nearly every row": {"amount": AMOUNT * 0},
    "amount is on another scale": {"amount": AMOUNT * 100},
    "live is on another scale": {"live": pl.col("live") / 1000},
}


@cache
def model():
    return ff.load(quick(ORDERS, models="boosted n_estimators=30").model.save("model"))


@pytest.mark.parametrize("spelling", [pl.Int64, pl.Float64])
def test_a_code_scores_alike_with_or_without_its_zero(spelling):
    NEW.with_columns(MODE.cast(spelling)).write_csv("new.csv")
    one_hot = make_pipeline(make_column_transformer((OneHotEncoder(), ["entry_mode"])), LogisticRegression())
    for each in (model(), structs.replace(model(), profile={}), quick(ORDERS, models=one_hot).model):
        scores = each.score(NEW)["score"]
        assert each.score("new.csv")["score"].equals(scores)
        assert not each.score(NEW.with_columns(MODE.reverse()))["score"].equals(scores)


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_column_stops_the_batch_unless_that_is_overruled(message):
    broken = NEW.with_columns(**BROKEN[message])
    with pytest.raises(ff.InputError, match=f"{message}.*force=True"):
        model().score(broken)
    with pytest.warns(UserWarning, match=message):
        forced = model().score(broken, force=True)
    assert forced.equals(structs.replace(model(), profile={}).score(broken))


@pytest.mark.parametrize("change", BROKEN.values())
@pytest.mark.parametrize("rows", [1, 10])
def test_a_small_batch_is_never_stopped(change, rows):
    assert model().score(NEW.head(rows).with_columns(**change)).height == rows


@pytest.mark.parametrize(
    "drift",
    [
        {"amount": AMOUNT * 5},
        {"amount": pl.when(pl.col("order_id") % 5 > 0).then(0.01).otherwise(AMOUNT)},
        {"entry_mode": pl.when(pl.col("order_id") % 5 > 0).then(pl.lit("91")).otherwise(MODE)},
        {"entry_mode": pl.lit("01")},
        {"signal": pl.when(pl.col("order_id") % 5 == 0).then("signal")},
    ],
    ids=["prices", "card testing", "a new level", "one level", "more blanks"],
)
def test_drift_is_never_stopped(drift):
    assert model().score(NEW.with_columns(**drift)).height == NEW.height


def test_what_whole_days_of_training_did_too_is_not_broken():
    weekdays = ORDERS.with_columns(signal=pl.when(pl.col("created_at").dt.weekday() < 6).then("signal"))
    sundays = weekdays.filter(pl.col("created_at").dt.weekday() == 7)
    assert quick(weekdays).model.score(sundays).height == sundays.height


def test_the_profile_is_a_key_that_a_model_can_go_without():
    stored = json.loads((model().save("saved") / "model.json").read_text())["profile"]
    assert stored["entry_mode"] == {"filled": 1.0, "levels": ["1", "5"], "common": 1.0, "commonest": ANY}
    assert stored["amount"]["sizes"] == pytest.approx(np.exp(3.04 + np.array([-1.28, 0, 1.28])), rel=0.15)


def test_real_days_are_never_stopped(shared):
    data = shared / "data" / "reported"
    tx = ff.read(data / "transactions.csv", labels=data / "labels.csv")
    as_of = tx.first + timedelta(days=150)
    model = ff.backtest(tx, models="tree max_depth=2", features="columns", as_of=as_of, no_cache=True).model
    days = tx.rows.collect().group_by(pl.col("ff:time").dt.date())
    assert [found for _, day in days if (found := broken_columns(day, model.profile)[0])] == []


def test_a_rare_spelling_that_training_had_is_not_taken_for_the_common_one():
    table = pl.DataFrame({"mode": ["05"] * 50 + ["07"] * 50 + ["5"] * 2})
    encoding = Encoding.learn(table, np.array([1] * 50 + [0] * 52), categories=["mode"], fill=False)
    common, rare, seven, respelled = encoding.table(pl.DataFrame({"mode": ["05", "5", "07", "7"]}))["mode"]
    assert common > rare == 0 > seven == respelled


def test_one_channels_batch_may_lack_what_that_channel_never_has():
    rows = ORDERS.with_columns(signal=pl.when(MODE == "05").then("signal"))
    batch = rows.tail(600).filter(MODE == "01")
    with pytest.warns(UserWarning, match="signal is blank.*the same entry_mode"):
        assert quick(rows).model.score(batch).height == batch.height


def test_a_history_is_checked_like_the_new_rows():
    rows = payments(400).select("id", "time", "card_id", "amount", "is_fraud")
    fitted = quick(rows, folds=1).model
    with pytest.raises(ff.InputError, match="amount is on another scale"):
        fitted.score(rows.tail(50), rows.head(-50).with_columns(AMOUNT * 100))


@pytest.mark.filterwarnings("error")
def test_the_hour_after_midnight_is_not_broken():
    hour = pl.col("created_at").dt.hour()
    rows = ORDERS.with_columns(hour_of_day=hour, office_open=hour.is_between(6, 21).cast(int))
    fitted, night = quick(rows, features=["hour_of_day", "office_open"]).model, rows.filter(hour == 0)
    assert fitted.score(night).height == night.height > 100


def test_one_channels_batch_in_cents_still_stops():
    with pytest.raises(ff.InputError, match="amount is on another scale"):
        model().score(ORDERS.tail(600).filter(MODE == "01").with_columns(AMOUNT * 100))


def test_only_the_history_that_the_model_reads_is_checked(monkeypatch):
    rows = payments(400).select("id", "time", "card_id", "amount", "is_fraud", "country")
    fitted, checked = quick(rows, folds=1, windows="7d").model, []
    monkeypatch.setattr(intake, "broken_columns", lambda rows, _: checked.append(rows) or ([], []))
    structs.replace(fitted, profile={}).score(rows.tail(50), rows.head(-50))
    assert not checked
    fitted.score(rows.tail(50), rows.head(-50))
    needed = rows.head(-50).filter(pl.col("time") >= rows["time"][-50] - fitted.history_needed)
    assert checked[1].height == needed.height < 2000
    assert set(checked[1].columns) <= {"ff:card", "card_id", "amount"}
