"""One payment at a time gives what a batch does."""

import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cache, partial
from pathlib import Path

import histories
import numpy as np
import polars as pl
import pytest
from histories import QUIET, REGIMES, START, examples, made_up, seeds
from hypothesis import given
from payments import orders, quick, simulated
from polars.testing import assert_frame_equal
from replay import DAY, HOUR
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import fraudfold as ff
from fraudfold.columns import AMOUNT, CARD, ID, LABEL, REPORTED, TIME
from fraudfold.durations import ticks
from fraudfold.features.build import features_of
from fraudfold.features.history import HISTORY_FEATURES
from fraudfold.features.memory import Memory
from fraudfold.features.spec import Feature, FeatureSpec
from fraudfold.features.timeline import Payment
from fraudfold.validation.label_timing import LabelTiming

DECLARED = [
    "spend = sum(amount) by card over 3d",
    "share = amount / spend",
    "shops = distinct(shop) by card over 2d",
    "fresh = new(channel) by card+shop over 2d",
    "spread = std(hint) by channel over 1d",
    "risk = fraud_rate() by channel over 3d",
    "late_web = channel = 'web' AND hint > 1",
]
T, WHEN = datetime(2018, 7, 15), pl.col("TX_DATETIME")
ROWS = simulated(report_delay="2d")
PAST = ROWS.filter(WHEN < T)
NEW = ROWS.filter(WHEN >= T).head(60).drop("TX_FRAUD", "TX_FRAUD_SCENARIO", "TX_REPORTED")


@cache
def saved():
    return quick(ROWS, models="boosted n_estimators=30", as_of=T, test_start=None, windows="1d,7d").model


def decisions(live, rows):
    return pl.DataFrame(
        [asdict(live.score(row)) for row in rows.iter_rows(named=True)], infer_schema_length=None
    )


def assert_as_batch(found, batch):
    shared = [name for name in found.columns if name in batch.columns]
    assert {"score", "probability", "alert", "blocked"} <= set(shared)
    assert_frame_equal(found[shared], batch[shared], check_dtypes=False, rel_tol=0, abs_tol=1e-9)


@pytest.mark.parametrize("regime", REGIMES)
@examples(3)
@given(seed=seeds)
def test_every_feature_is_the_batchs_in_whatever_order_payments_and_reports_come(regime, seed):
    history, random = made_up(seed, regime, rows=90, days=14, rate=0.5), np.random.default_rng(seed)
    timing = LabelTiming(history.delay, history.dates_only, history.as_of)
    rows = timing.apply(histories.read(history).rows).collect()
    columns = {None: [None], "number": ["amount", "hint"], "level": ["card", "hint"]}
    features = tuple(
        Feature(f"{key} {function} {column} {window}", function, column, window, key)
        for function, definition in HISTORY_FEATURES.items()
        for column in columns[definition.of]
        for key in (("card",), ("channel", "shop"))
        for window in (12 * HOUR, 3 * DAY)
    )
    spec = FeatureSpec(features, timing.lag, 4 * DAY)
    names = [CARD, *spec.history_columns]
    payments = [
        Payment(
            str(n),
            n,
            ticks(row[TIME]),
            np.nan if row[AMOUNT] is None else row[AMOUNT],
            tuple(map(row.get, names)),
            row[LABEL] is not None,
        )
        for n, row in enumerate(rows.iter_rows(named=True))
    ]
    memory, found = Memory(spec, names, ticks(30 * DAY), payments[:40]), []
    for place in 40 + random.permutation(50):
        memory.add(payments[place])
    for payment, reported in zip(payments, rows[REPORTED], strict=True):
        if reported:
            memory.report(payment, ticks(reported))
    for payment in payments:
        values = memory.features(payment)
        found.append([None if (v := values[each.signature]) is None else float(v) for each in features])
    online = pl.DataFrame(found, dict.fromkeys(spec.names, pl.Float64), orient="row")
    assert_frame_equal(online, features_of(spec, rows.lazy()), check_dtypes=False, rel_tol=0, abs_tol=1e-9)


@cache
def trained(regime):
    history = made_up(0, regime, rows=2000, days=60, cards=60, rate=0.2)
    plan = {
        "train": "12d",
        "test": "5d",
        "folds": 1,
        "windows": "1d,2d",
        "block": "3d",
        **histories.timing(history),
    }
    return ff.backtest(histories.read(history), models="logistic", feature=DECLARED, **plan, **QUIET).model


@pytest.mark.parametrize("regime", ["report times", "dates alone, report dates"])
@examples(2)
@given(seed=seeds)
def test_scores_are_the_batchs_with_ties_late_reports_declared_features_and_a_restart(regime, seed):
    history, start = made_up(seed, regime, rows=800, days=80, cards=12, rate=0.2), START + 62 * DAY
    known = [replace(p, fraud=p.fraud or 0) if p.time >= start else p for p in history.in_order()]
    history, model = history.with_payments(known), trained(regime)
    reports = sorted((history.report_time(p), p.id, p.time) for p in known if history.report_time(p))
    rows, unreported = histories.frame(history), [id for time, id, _ in reports if time >= start]
    rows = rows.with_columns(
        pl.when(pl.col("reported") > history.as_of).then(0).otherwise("fraud").alias("fraud")
    )
    past = rows.filter(pl.col("time") < start).with_columns(
        fraud=pl.when(pl.col("id").is_in(unreported)).then(0).otherwise("fraud")
    )
    new = rows.filter(pl.col("time") >= start).drop("fraud", "reported")
    live, found, due = model.online(past), [], [each for each in reports if each[0] >= start]
    for place, row in enumerate(new.iter_rows(named=True)):
        for time, id, _ in [each for each in due if each[0] <= row["time"] and each[2] < row["time"]]:
            live.report(id, time)
        found.append(asdict(live.score(row)))
        if place == new.height // 2:
            live = model.online(state=live.save("state.parquet"))
    assert_as_batch(pl.DataFrame(found, infer_schema_length=None), model.score(new, rows))


@pytest.mark.parametrize(
    "options",
    [
        {"policy": "savings", "alert_cost": 2, "decline_cost": "5%", "models": "boosted n_estimators=20"},
        {
            "models": make_pipeline(
                make_column_transformer((OneHotEncoder(), ["country"])), LogisticRegression()
            )
        },
        {"models": "lightgbm n_estimators=5 categories=native", "validation": "shuffled"},
    ],
    ids=["three actions", "a pipeline", "shuffled"],
)
def test_a_model_without_history_needs_none(options):
    model = (ff.backtest if "validation" in options else quick)(orders(), **options, no_cache=True).model
    rows = orders().tail(40)
    assert_as_batch(decisions(model.online(), rows), model.score(rows))


@pytest.mark.parametrize(
    "written",
    [
        pl.all().cast(pl.String),
        [WHEN.dt.strftime("%d %b %Y %H:%M:%S"), pl.format("€ {}", "TX_AMOUNT").alias("TX_AMOUNT")],
        [
            WHEN.dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"),
            pl.col("CUSTOMER_ID").cast(float),
        ],
        pl.col("CUSTOMER_ID", "TERMINAL_ID").cast(pl.String).str.zfill(6),
    ],
    ids=["text", "as people write", "a zone and floats", "zeros"],
)
def test_cells_are_read_as_in_a_batch(written):
    rows = NEW.head(8)
    assert_as_batch(decisions(saved().online(PAST), rows.with_columns(written)), saved().score(rows, PAST))


def test_roles_name_their_columns():
    roles = {"TRANSACTION_ID": "id", "TX_DATETIME": "time", "CUSTOMER_ID": "card", "TX_AMOUNT": "amount"}
    assert_as_batch(decisions(saved().online(PAST), NEW.rename(roles)), saved().score(NEW, PAST))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"TX_DATETIME": None}, "no time"),
        ({"TX_DATETIME": "soon"}, "TX_DATETIME"),
        ({"TX_DATETIME": T + 30 * DAY}, "30 days after the newest"),
        ({"TX_DATETIME": T - 30 * DAY}, "days before the newest"),
        ({"TX_AMOUNT": "lots"}, "TX_AMOUNT"),
        ({"TX_AMOUNT": float("inf")}, "TX_AMOUNT"),
        ({"TX_AMOUNT": np.timedelta64(5, "s")}, "TX_AMOUNT"),
        ({"TX_DATETIME": T + 3 * DAY}, "3 days after the newest"),
        ({"TX_AMOUNT": [1]}, "TX_AMOUNT holds a list"),
        ({"TX_AMOUNT": ...}, "no column TX_AMOUNT"),
        ({"TERMINAL_ID": ...}, "no column TERMINAL_ID"),
    ],
)
def test_a_bad_payment_is_refused_and_changes_nothing(change, message):
    live = saved().online(PAST)
    before = live.save("before.parquet").read_bytes()
    with pytest.raises(ff.InputError, match=message):
        live.score(
            {name: cell for name, cell in (NEW.row(0, named=True) | change).items() if cell is not ...}
        )
    assert live.save("after.parquet").read_bytes() == before


def test_a_repeat_counts_once_and_a_late_payment_from_its_own_time():
    live, batch = saved().online(PAST), saved().score(NEW, PAST)
    decisions(live, NEW.reverse())
    assert_as_batch(decisions(live, NEW), batch)
    assert pl.read_parquet(live.save("state.parquet")).filter(pl.col(TIME) >= T).height == NEW.height


def test_threads_lose_no_payment():
    live = saved().online(PAST)
    with ThreadPoolExecutor(6) as pool:
        calls = [partial(live.score, row) for row in NEW.to_dicts() * 3]
        calls[::20] = [partial(live.save, f"state{n}.parquet") for n in range(9)]
        calls += [partial(live.report, id, T + DAY) for id in NEW["TRANSACTION_ID"]]
        list(pool.map(lambda call: call(), calls))
    assert_as_batch(decisions(live, NEW), saved().score(NEW, PAST))


def test_a_report_by_date_counts_from_its_end_and_says_whether_the_payment_is_known():
    live, row = saved().online(PAST), NEW.filter(~saved().score(NEW, PAST)["blocked"]).row(0, named=True)
    live.score(row)
    assert live.report(row["TRANSACTION_ID"], "2018-07-16") and not live.report("other", datetime.now(UTC))
    later = [row | {"TRANSACTION_ID": -day, "TX_DATETIME": T + day * DAY + HOUR} for day in (1, 2)]
    assert [live.score(each).blocked for each in later] == [False, True]


def test_memory_stays_flat_when_keys_never_return():
    spec = FeatureSpec((Feature("n", "payments", None, DAY, ("shop",)),), DAY, DAY)
    memory, sizes = Memory(spec, [CARD, "shop"], ticks(DAY), []), []
    tracemalloc.start()
    for n in range(6000):
        memory.add(Payment(str(n), n, ticks(n * timedelta(minutes=3)), 1.0, (None, str(n % 2 and n // 9))))
        if n % 1000 == 999:
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(sizes) < 1.3 * sizes[0]


def test_a_state_is_for_its_own_model_and_replaces_no_other_file():
    live = saved().online(PAST)
    PAST.write_parquet("payments.parquet")
    with pytest.raises(ff.InputError, match="would be lost"):
        live.save("payments.parquet")
    with pytest.raises(ff.InputError, match="not a saved state"):
        saved().online(state="payments.parquet")
    with pytest.raises(ff.InputError, match="other features"):
        trained("report times").online(state=live.save("state.parquet"))


@pytest.mark.filterwarnings("ignore:The model was saved without")
@pytest.mark.parametrize("name", ["boosted", "tree"])
def test_a_model_of_format_1_goes_online(name):
    folder = Path(__file__).parents[1] / "fixtures" / "format-1"
    live = ff.load(folder / name).online(folder / "history.parquet")
    found = decisions(live, pl.read_csv(folder / "new.csv", infer_schema=False))
    assert_as_batch(found, pl.read_csv(folder / f"{name}-scores.csv"))


@pytest.mark.parametrize("time", ["20180716", np.datetime64("2018-07-16"), "16 Jul 2018 11:59pm"])
def test_a_reports_time_is_read_as_a_label_files(time):
    live, id = saved().online(PAST), PAST.filter(TX_FRAUD=0)["TRANSACTION_ID"][-1]
    live.report(id, time)
    reported = pl.read_parquet(live.save("state.parquet")).filter(pl.col(ID) == str(id))[REPORTED].item()
    assert f"{reported:%d %H:%M}" == "16 23:59"


def test_a_model_without_history_features_still_takes_late_reports():
    model = quick(ROWS, features="columns", as_of=T, test_start=None).model
    clean = PAST.filter(pl.col("TX_FRAUD").sum().over("CUSTOMER_ID") == 0)
    live, row = model.online(PAST), NEW.row(0, named=True)
    for days, card in ((15, False), (60, True)):
        old = clean.filter(T - days * DAY < WHEN).row(0, named=True)
        given = {"card": old["CUSTOMER_ID"]} if card else {}
        assert live.report(old["TRANSACTION_ID"], T - HOUR, **given) != card
        assert live.score(row | {"CUSTOMER_ID": old["CUSTOMER_ID"]}).blocked
    with pytest.raises(ff.InputError, match="after the newest"):
        live.score(row | {"TX_DATETIME": datetime(2081, 7, 15)})


def test_odd_cells_and_names_are_taken_as_a_batch_takes_them():
    live, row = saved().online(PAST), NEW.row(0, named=True)
    live.score(row | {"CUSTOMER_ID": "a\ud83d", "TX_AMOUNT": Decimal("NaN"), "TRANSACTION_ID": -1})
    live.score({name.lower(): cell for name, cell in row.items()})
    assert live.report(row["TRANSACTION_ID"], T + DAY) and live.save("state.parquet").exists()
