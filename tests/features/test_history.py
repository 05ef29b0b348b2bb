from dataclasses import replace
from datetime import datetime
from pathlib import Path

import histories
import numpy as np
import polars as pl
import pytest
import replay
from histories import REGIMES, examples, made_up, seeds
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs
from polars.testing import assert_frame_equal, assert_series_equal
from replay import DAY, HOUR

import fraudfold as ff
from fraudfold.columns import ROW, TIME
from fraudfold.features.build import FeatureTable, build_partition, features_of, plan_partitions
from fraudfold.features.history import HISTORY_FEATURES
from fraudfold.features.spec import ROW_FUNCTIONS, Feature, FeatureSpec
from fraudfold.validation.label_timing import LabelTiming

MEMORY = 6 * DAY
OWN_COLUMNS = {"number": "amount", "category": "channel", "hours_since": "opened", "cents": "amount"}
VALUE_COLUMNS = {None: [None], "number": ["amount", "hint"], "level": ["card", "hint"]}
EVERY_FEATURE = (
    *(Feature(f"own {function}", function, OWN_COLUMNS.get(function)) for function in ROW_FUNCTIONS),
    *(
        Feature(f"{key} {function} {column} {window}", function, column, window, key)
        for function, definition in HISTORY_FEATURES.items()
        for column in VALUE_COLUMNS[definition.of]
        for key in (("card",), ("shop",), ("channel", "shop"))
        for window in (12 * HOUR, DAY, 4 * DAY)
    ),
)


def spec_and_rows(history):
    timing = LabelTiming(history.delay, history.dates_only, history.as_of)
    return FeatureSpec(EVERY_FEATURE, timing.lag, MEMORY), timing.apply(histories.read(history).rows)


def assert_as_replayed(built, history, features):
    for name, expected in replay.features(history, features, MEMORY).items():
        wanted = pl.Series(name, expected, dtype=pl.Float64 if built[name].dtype.is_numeric() else None)
        assert_series_equal(built[name], wanted, check_dtypes=False, rel_tol=1e-5, abs_tol=1e-5)


def test_every_measure_has_an_oracle():
    assert {*ROW_FUNCTIONS, *HISTORY_FEATURES} <= set(replay.ORACLES)


@pytest.mark.parametrize("regime", REGIMES)
@examples(8)
@given(seed=seeds, delay=st.integers(1, 3), rate=st.sampled_from([0.2, 0.7]))
def test_every_measure_equals_the_replay(regime, seed, delay, rate):
    history = made_up(seed, regime, rows=70, days=12, rate=rate, delay=delay * DAY)
    assert_as_replayed(features_of(*spec_and_rows(history)), history, EVERY_FEATURE)


@pytest.mark.parametrize("regime", REGIMES)
def test_the_handbook_set_is_the_replay_under_the_published_names(regime):
    history = made_up(1, regime, rows=150, days=45)
    built = ff.build_features(histories.read(history), features="handbook", **histories.timing(history))
    meanings = {
        ("card", "NB_TX"): "payments",
        ("card", "AVG_AMOUNT"): "mean_amount",
        ("shop", "NB_TX"): "mature_payments",
        ("shop", "RISK"): "fraud_share",
    }
    features = [
        Feature(f"{key}_{title}_{days}DAY_WINDOW", function, None, days * DAY, (key,))
        for (key, title), function in meanings.items()
        for days in (1, 7, 30)
    ]
    assert built["id"].to_list() == [payment.id for payment in history.in_order()]
    assert_as_replayed(built, history, features)


@examples(10)
@given(seed=seeds, regime=st.sampled_from(list(REGIMES)), parts=st.integers(2, 5))
def test_pieces_for_some_rows_equal_the_whole_to_the_bit(seed, regime, parts):
    spec, rows = spec_and_rows(made_up(seed, regime, rows=150, days=12))
    some = np.flatnonzero(np.random.default_rng(seed).random(150) < 0.6)
    wanted = rows.collect()[ROW].to_numpy()[some]
    partitions = plan_partitions(spec, 150, least=parts)
    table = FeatureTable.of(
        spec, partitions, [build_partition(each, rows, wanted).lazy() for each in partitions]
    )
    partitioned = table.take(np.arange(len(some), dtype=np.uint32))
    assert_frame_equal(partitioned, features_of(spec, rows)[some], check_exact=True)


@pytest.mark.parametrize("regime", ["report times", "dates alone"])
def test_the_order_of_the_file_changes_no_feature(regime):
    history = made_up(2, regime, rows=200, days=12)
    forwards, backwards = (
        ff.build_features(histories.read(history.with_payments(payments)), **histories.timing(history))
        for payments in (history.in_order(), history.in_order()[::-1])
    )
    assert_frame_equal(forwards, backwards, check_exact=True)


@pytest.mark.parametrize("regime", REGIMES)
def test_the_order_of_ties_changes_no_feature(regime):
    history = made_up(3, regime, rows=300, days=12, rate=0.5)
    # Beside a huge amount, a sum's rounding shows even in single precision.
    payments = [replace(each, amount=1e15) if each.id % 20 == 0 else each for each in history.payments]
    spec, rows = spec_and_rows(history.with_payments(payments))
    rows = rows.collect()
    turned = rows.reverse().sort(TIME, maintain_order=True)
    built = (features_of(spec, each.lazy())[each[ROW].arg_sort()] for each in (rows, turned))
    assert_frame_equal(*built, check_exact=True)


def test_no_row_outside_its_window_changes_a_bit_of_an_aggregate():
    history = made_up(4, "assumed delay", rows=300, days=12)
    cut = histories.START + 4 * DAY
    spec, rows = spec_and_rows(
        history.with_payments(replace(p, amount=1e15) if p.time < cut else p for p in history.payments)
    )
    spec = structs.replace(spec, features=tuple(f for f in EVERY_FEATURE if f.definition.of))
    last = rows.filter(pl.col(TIME) >= cut + 4 * DAY).collect().height
    whole, recent = (features_of(spec, each).tail(last) for each in (rows, rows.filter(pl.col(TIME) >= cut)))
    assert_frame_equal(whole, recent, check_exact=True)


@pytest.mark.parametrize("order", [[0, 1, 2], [1, 0, 2], [2, 1, 0]])
def test_payments_at_one_instant_do_not_see_each_other(order):
    times = [datetime(2024, 1, day, 9) for day in (1, 1, 2)]
    rows = pl.DataFrame({"time": times, "card": "a", "amount": [100.0, 200.0, 10.0], "fraud": [0, 0, 1]})
    built = ff.build_features(rows[order], features="handbook", card="card")
    means = dict(built.select("amount", "card_AVG_AMOUNT_7DAY_WINDOW").rows())
    assert means == pytest.approx({100: 100, 200: 200, 10: 310 / 3})


def test_a_recipe_saved_before_ties_had_a_rule_keeps_the_order_of_ids():
    days = [datetime(2024, 1, day) for day in (1, 1, 5)]
    rows = pl.DataFrame({"id": [1, 2, 3], "time": days, "shop": "a", "fraud": [1, 0, 0]})
    rows = LabelTiming(DAY, True).apply(ff.read(rows, id="id", entity="shop").rows)
    spec = FeatureSpec((Feature("run", "fraud_run", None, 9 * DAY, ("shop",)),), 2 * DAY, MEMORY)
    assert features_of(spec, rows)["run"][-1] == 1
    assert features_of(structs.replace(spec, ties_by_id=True), rows)["run"][-1] == 0
    assert ff.load(Path(__file__).parents[1] / "fixtures/format-1/tree").spec.ties_by_id


def test_a_card_that_always_pays_the_same_is_exactly_at_its_usual_amount():
    rows = pl.DataFrame({"time": [datetime(2024, 1, 1) + day * DAY for day in range(200)], "card": "a"})
    rows = rows.with_columns(amount=9.99, fraud=pl.int_range(200) % 2)
    built = ff.build_features(
        rows, card="card", label="fraud", features=["card_amount_in_spreads"], delay="1d"
    )
    assert built["card_amount_in_spreads"].abs().max() == 0
