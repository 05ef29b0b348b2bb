from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, ClassifierMixin

import fraudfold as ff
from fraudfold.columns import LABEL, REPORTED
from fraudfold.data.saved_schema import from_stored, read_with_schema, schema_to_save, to_stored

START = datetime(2024, 3, 1, 9)


def day(number):
    return None if number is None else START + timedelta(days=number)


PAYMENTS = pl.DataFrame(
    {"id": range(60), "time": [day(n // 2) for n in range(60)], "user_id": [n % 5 for n in range(60)]}
)


@given(
    st.lists(st.tuples(st.integers(0, 4), st.none() | st.integers(0, 40)), min_size=1, max_size=5),
    st.none() | st.integers(1, 20),
)
def test_reports_mark_the_payments_that_a_replay_does(reports, lookback):
    expected = []
    for _, paid, user in PAYMENTS.rows():
        own = [day(when) for who, when in reports if who == user]
        marking = [at for at in own if at and timedelta() <= at - paid <= timedelta(days=lookback or 99)]
        expected.append((int(bool(marking) or None in own), min(marking, default=None)))
    labels = pl.DataFrame(
        [(who, day(when)) for who, when in reports], {"who": pl.Int64, "at": pl.Datetime}, orient="row"
    )
    tx = ff.read(
        PAYMENTS,
        labels=labels,
        labels_on="user_id=who",
        label_time="at",
        lookback=lookback and f"{lookback}d",
    )
    saved = from_stored(to_stored(schema_to_save(tx)))
    for each in (tx, read_with_schema(PAYMENTS, saved, needs=[], labelled=True, labels=labels)):
        assert each.rows.select(LABEL, REPORTED).collect().rows() == expected


@pytest.mark.parametrize("options", [{}, {"id": "user_id"}])
def test_a_list_of_accounts_is_a_question_even_if_its_numbers_are_payments_ids_too(options):
    labels = pl.DataFrame({"USER_ID": [1, 3]})
    with pytest.raises(ff.InputError, match='labels_on="user_id=USER_ID"'):
        ff.read(PAYMENTS, labels=labels, **options)
    tx = ff.read(PAYMENTS, labels=labels, labels_on="user_id=USER_ID", **options)
    assert (tx.size, tx.frauds, tx.unknown, tx.roles.id) == (60, 24, 0, "id")


def test_the_day_that_an_account_was_opened_is_no_report():
    users = pl.DataFrame(
        {"user_id": range(4), "created": map(day, range(-40, 0, 10)), "is_fraud": [1, 0, 0, 0]}
    )
    tx = ff.read(PAYMENTS, labels=users, labels_on="user_id")
    assert (tx.frauds, tx.unknown, tx.roles.label_time, tx.schema.undated_key) == (12, 12, None, "user_id")
    with pytest.raises(ff.InputError, match="lookback= counts back"):
        ff.read(PAYMENTS, labels=users, labels_on="user_id", lookback="7d")


def shop(seed, *, life, dated, signal=0.0):
    """Accounts with habits by which a model can tell them apart. The list is drawn at random."""
    random = np.random.default_rng(seed)
    accounts, size = 900, 12_000
    opened, listed = random.uniform(-life, 240, accounts), random.random(accounts) < 0.1
    who = random.integers(accounts, size=size)
    days = opened[who] + random.uniform(0, life, size)

    def moment(days):
        return np.datetime64("2024-01-01", "us") + (days * 86_400).astype("timedelta64[s]")

    payments = pl.DataFrame(
        {
            "time": moment(days),
            "account": who,
            "merchant_id": random.integers(300, size=accounts)[who],
            "age": random.uniform(18, 80, accounts).round(2)[who],
            "amount": random.lognormal((random.normal(3, 1, accounts) + signal * listed)[who], 0.2).round(2),
        }
    ).filter((days > 0) & (days < 240))
    found = opened + life + random.uniform(0, 5, accounts)
    frauds = pl.DataFrame({"account": range(accounts), **({"reported": moment(found)} if dated else {})})
    return {
        "source": payments,
        "labels": frauds.filter(listed & ((found < 240) | (not dated))),
        "labels_on": "account",
    }


def verdict(world, **options):
    run = ff.backtest(**world, models="boosted n_estimators=40", no_cache=True, verbose=False, **options)
    return next(
        each["verdict"]
        for each in run.results["comparisons"]
        if each["kind"] == "baseline" and "random" in each["name"]
    )


@pytest.mark.parametrize(("life", "dated"), [(20, False), (200, False), (20, True)])
def test_a_list_drawn_at_random_teaches_nothing(life, dated):
    assert verdict(shop(0, life=life, dated=dated)) != "better"


def test_a_list_without_times_still_shows_a_real_signal():
    assert verdict(shop(0, life=200, dated=False, signal=2.5), train_metrics=True) == "better"


def test_features_from_labels_are_refused_with_a_list_that_has_no_times():
    with pytest.raises(ff.InputError, match="would give the answer away"):
        ff.build_features(**shop(0, life=20, dated=False), features="handbook")


def test_naming_the_account_leaves_a_file_of_payments_joined_on_the_payment():
    labels = [
        pl.DataFrame({"user_id": [1]}),
        PAYMENTS.filter(user_id=2).head(3).select("user_id", payment_id="id"),
    ]
    assert ff.read(PAYMENTS, labels=labels, labels_on="user_id").frauds == 12 + 3


@pytest.mark.parametrize("name", ["card_expiry", "last_seen", "exported"])
def test_an_accounts_other_dates_do_not_date_the_list(name):
    users = pl.DataFrame({"user_id": [1, 2], name: [day(50), day(60)]})
    assert ff.read(PAYMENTS, labels=users, labels_on="user_id").schema.undated_key == "user_id"


def test_the_look_back_from_a_date_alone_runs_from_the_start_of_that_day():
    labels = pl.DataFrame({"user_id": [0], "reported": [day(13).date()]})
    tx = ff.read(PAYMENTS, labels=labels, labels_on="user_id", lookback="3d")
    assert tx.rows.filter(pl.col(LABEL) == 1).collect()["time"].to_list() == [day(10), day(12)]


def test_immature_rows_do_not_teach_the_accounts_that_they_score():
    world = shop(0, life=200, dated=True)
    world["labels"] = pl.concat([world["labels"], shop(0, life=200, dated=False)["labels"]], how="diagonal")
    world["labels"] = world["labels"].unique("account", keep="first", maintain_order=True)

    class KnowsThem(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.classes_, self.seen_ = np.array([0, 1]), X["who"].to_numpy()
            return self

        def predict_proba(self, X):
            return np.eye(2)[np.isin(X["who"], self.seen_).astype(int)]

    world["source"] = world["source"].with_columns(who=pl.col("account") + 0.5)
    models = (KnowsThem(), {"immature": [True]})
    run = ff.backtest(**world, models=models, features=["who"], include="who", delay="14d", verbose=False)
    assert run.scores["score"].max() == 0


def test_a_label_file_without_rows_is_blamed_for_the_lack_of_frauds():
    with pytest.raises(ff.InputError, match="labels= lists no fraud"):
        ff.backtest(PAYMENTS, labels=PAYMENTS.select("id").clear())
