from functools import cache

import numpy as np
import polars as pl
import pytest
from histories import QUIET, START

import fraudfold as ff
from fraudfold.durations import DAY
from fraudfold.features.options import FeatureOptions
from fraudfold.features.screening import screen
from fraudfold.validation.label_timing import LabelTiming

GIVES_AWAY, COUNTS_TIME, AN_ID = "gives the label away", "merely counts time", "an id"
DAYS = 200
# Fraud rate, rows, and the median days until a report; None for labels that are simply final.
EXPORTS = [
    (0.001, 120_000, None),
    (0.001, 120_000, 40),
    (0.02, 12_000, None),
    (0.2, 6_000, None),
    (0.2, 6_000, 40),
]


@cache
def export(rate, rows, wait):
    """The frame, the columns that must go with the reason, and those that must stay. Names give no help."""
    random = np.random.default_rng(0)
    day, fraud = np.sort(random.uniform(0, DAYS, rows)), random.random(rows) < rate
    amount = random.lognormal(4, 1, rows).round(2)

    def only(where, values):
        return pl.select(pl.when(pl.Series(where)).then(pl.Series(values))).to_series()

    def chance(of_fraud, of_genuine):
        return random.random(rows) < np.where(fraud, of_fraud, of_genuine)

    def moment(days):
        return pl.select(pl.lit(START) + pl.duration(seconds=(days * 86_400).astype(int))).to_series()

    unwanted = {
        AN_ID: {
            "shuffled_serial": random.permutation(rows) + 10**6,
            "signed_hash": random.integers(-(2**62), 2**62, rows),
            "hex_digest": [f"x{each:x}" for each in random.integers(2**62, size=rows)],
        },
        COUNTS_TIME: {
            "elapsed": day * 24,
            "remaining": (DAYS - day).astype(int),
            "batch": (day + random.uniform(0, 2, rows)).astype(int),
            "release": [f"r{int(each // 20)}" for each in day],
        },
        GIVES_AWAY: {
            "pattern": fraud * random.integers(1, 4, rows),
            "queue": np.where(fraud, "red", random.choice(["green", "blue", "grey"], rows)),
            "written_off": only(fraud, amount + 15),
            "lost": fraud * (amount + 15),
            "handler": only(fraud, random.choice(["ann", "bo"], rows)),
            "points_earned": only(~fraud, random.normal(size=rows)),
            "nearly": chance(0.97, rate / 20),
        },
        "has one value only": {"version": np.ones(rows)},
    }
    wanted = {
        "strong": random.normal(size=rows) + 2.5 * fraud,
        "vendor_fraud_score": 1 / (1 + np.exp(3 - random.normal(size=rows) - 2.5 * fraud)),
        "unverified": chance(0.99, 0.25),
        "abroad": chance(0.6, 0.02),
        "cents": (random.lognormal(12, 1.5, rows)).astype(int),
        "funds": random.normal(5e8, 1e8, rows).astype(int),
        "overdrawn": random.normal(0, 1e8, rows).astype(int),
        "rare_flag": np.arange(rows) % (rows // 6) == 101,
        "rare_level": np.where(chance(0.05, 0.003), "voucher", random.choice(["web", "till"], rows)),
        "mostly_blank": only(chance(0.2, 0.05), random.normal(size=rows)),
        "drifting": day / 50 + random.normal(size=rows),
        "day_of_week": day.astype(int) % 7,
    }
    roles = {"time": moment(day), "amount": amount, "fraud": fraud}
    if wait:
        reported = day + random.lognormal(np.log(wait), 1, rows)
        known = fraud & (reported < DAYS)
        roles |= {"fraud": known, "reported": only(known, moment(reported))}
    columns = {name: values for group in unwanted.values() for name, values in group.items()}
    options = {"time": "time", "label": "fraud", "amount": "amount", "card": "none", "id": "none"}
    options["entity"] = "none"
    tx = ff.read(pl.DataFrame(roles | columns | wanted), **options, label_time="reported" if wait else "none")
    return tx, {name: reason for reason, group in unwanted.items() for name in group}, list(wanted)


def inspected(tx, **options):
    return ff.inspect(tx, delay="7d", test="14d", folds=1, **options).results


@pytest.mark.parametrize("kind", EXPORTS, ids=str)
def test_ids_counters_and_give_aways_go_with_their_reason_and_all_else_stays(kind):
    tx, unwanted, wanted = export(*kind)
    results = inspected(tx, features="columns")
    assert results["dropped"] == unwanted
    assert results["features"] == ["amount", *wanted, "hour"]


def test_a_flag_too_rare_for_the_sample_is_kept():
    tx, *_ = export(*EXPORTS[0])
    rows = tx.rows.select("time", "amount", "fraud").with_row_index().collect()
    flags = {f"flag_{place}": pl.col("index") == 5000 + place for place in range(4)}
    assert inspected(rows.with_columns(**flags).drop("index"))["dropped"] == {}


def test_a_partial_copy_of_the_label_goes_if_its_name_says_so():
    rows = export(*EXPORTS[2])[0].rows.select("time", "amount", "fraud").collect()
    some = (pl.col("fraud") == 1) & (pl.col("amount") > 60)
    results = inspected(rows.with_columns(fraud_type=pl.when(some).then(pl.lit("stolen"))), label="fraud")
    assert results["dropped"] == {"fraud_type": GIVES_AWAY}


def with_keys(**options):
    """One shop has all the fraud, which is fair to learn. A case number comes with the dispute."""
    rows = export(*EXPORTS[2])[0].rows.select("time", "amount", "fraud").collect()
    place, fraud = pl.int_range(pl.len()), pl.col("fraud") == 1
    keys = {"shop": pl.when(fraud).then(99).otherwise(place % 9), "case": pl.when(fraud).then(place % 5)}
    return inspected(rows.with_columns(**keys), entity=list(keys), **options)


def test_an_entity_that_comes_with_the_dispute_is_named():
    assert with_keys()["dropped"] == {"case": GIVES_AWAY}


@pytest.mark.parametrize(("options", "key"), [({}, "case"), ({"exclude": "shop"}, "shop")])
def test_an_entity_that_is_left_out_has_no_history(options, key):
    assert not [name for name in with_keys(**options)["features"] if name.startswith(key)]


def test_a_time_is_used_as_an_age_only_if_it_comes_before_the_payment():
    rows = export(*EXPORTS[2])[0].rows.select("time", "amount", "fraud").collect()
    hours = pl.duration(hours=pl.col("amount").cast(pl.Int64) + 1)
    rows = rows.with_columns(signed_up=pl.col("time") - hours, shipped=pl.col("time") + hours)
    results = inspected(rows, time="time", label_time="none")
    assert [name for name in results["features"] if "signed_up" in name or "shipped" in name] == [
        "hours_since_signed_up"
    ]
    assert results["dropped"] == {
        "signed_up": "a raw time, used as hours_since_signed_up",
        "shipped": "a raw time",
    }


def test_include_and_exclude_overrule_and_an_included_leak_is_warned_of():
    tx, *_ = export(*EXPORTS[2])
    overruled = {"include": ["pattern", "elapsed", "shuffled_serial"], "exclude": ["strong", "amount"]}
    run = ff.backtest(tx, models="tree max_depth=2", folds=1, **overruled, **QUIET)
    assert set(overruled["include"]) <= set(run.results["features"]) - set(run.results["dropped"])
    assert not set(overruled["exclude"]) & set(run.results["features"])
    assert run.results["dropped"]["strong"] == "excluded"
    assert any(each.code == "suspected_leak" and "pattern" in each.message for each in run.findings)
    assert all(name in str(run) for name in ("lost", "remaining", "signed_hash"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"include": "fraud"}, "tells the label"),
        ({"include": "reported"}, "tells the label"),
        ({"features": ["fraud"]}, "tells the label"),
        ({"include": "time"}, "raw time.* Leave it out of include="),
        ({"features": "time"}, "raw time.* Leave it out of features="),
        ({"include": "strong", "exclude": "strong"}, "both include= and exclude="),
        ({"exclude": "stromg"}, "Did you mean strong"),
    ],
)
def test_what_cannot_be_overruled_is_refused(options, message):
    with pytest.raises(ff.InputError, match=message):
        ff.build_features(export(*EXPORTS[4])[0], delay="7d", **options)


def test_a_large_unordered_file_is_screened_alike_in_memory_and_lazily():
    rows = export(*EXPORTS[0])[0].rows.select("time", "amount", "fraud", "nearly").collect()
    rows.sample(fraction=1, shuffle=True, seed=0).write_parquet("rows.parquet")
    held, lazy = (
        screen(
            ff.read("rows.parquet", lazy=lazy), FeatureOptions(), LabelTiming(7 * DAY), test_start=None
        ).suspects
        for lazy in (False, True)
    )
    assert held == lazy != {}


def payments(kind=2):
    """An export's roles alone; where each row is a fraud; and a draw for each row."""
    rows = export(*EXPORTS[kind])[0].rows.select("time", "amount", "fraud").collect()
    return rows, pl.col("fraud") == 1, pl.lit(pl.Series(np.random.default_rng(1).random(rows.height)))


def test_a_flag_that_is_all_fraud_goes_though_it_misses_many_frauds():
    rows, fraud, draw = payments()
    locked = fraud & (draw < 0.45)
    leaks = {
        "locked": locked | (draw > 0.9998),
        "tier": pl.when(locked).then(pl.lit("frozen")).otherwise((draw * 1000 % 3).cast(int).cast(str) + "a"),
        "repaid": locked * (pl.col("amount") + 15),
    }
    honest = {"hit": locked | (draw > 0.995), "rare": fraud & (draw < 0.1), "level": draw + 0.5 * fraud}
    rows = rows.with_columns(**leaks, **honest)
    assert inspected(rows)["dropped"] == dict.fromkeys(leaks, GIVES_AWAY)
    results = inspected(rows, include="locked")
    assert "locked" in results["features"]
    assert [each["message"][:6] for each in results["findings"] if each["code"] == "suspected_leak"] == [
        "locked"
    ]


def test_an_honest_flag_is_not_made_pure_by_sampling_genuine_rows():
    rows, fraud, draw = payments(3)
    rows = rows.with_columns(
        hit=draw < pl.when(fraud).then(0.5).otherwise(0.002), w=pl.when(fraud).then(1).otherwise(50)
    )
    assert inspected(rows, weight="w")["dropped"] == {}


def test_a_compound_key_goes_with_a_part_that_gives_the_label_away():
    rows, fraud, draw = payments()
    rows = rows.with_columns(shop=pl.int_range(pl.len()) % 9, locked=fraud & (draw < 0.5))
    assert inspected(rows, entity="shop+locked")["features"] == ["amount", "shop", "hour", "weekday"]


@pytest.mark.parametrize("dates_only", [False, True])
def test_a_time_that_is_sometimes_later_than_its_payment_makes_no_feature(dates_only):
    rows, fraud, draw = payments()

    def moved(where, minutes):
        usual = -(pl.col("amount") * 1000).cast(int)
        return pl.col("time") + pl.duration(minutes=pl.when(where).then(minutes).otherwise(usual))

    rows = rows.with_columns(
        password_set=moved(fraud & (draw < 0.15), 5000),
        last_seen=moved(draw < 0.2, 5000),
        locked_at=moved(fraud & (draw < 0.2), 90),
        opened=moved(draw < 0.2, 2),
        other_zone=moved(draw < 0.2, 300),
        mistyped=moved(draw < 0.002, 50_000),
        expires=moved(draw < 0.97, 500_000),
    ).with_columns(pl.col("time").dt.date() if dates_only else "time")
    roles = {"time": "time", "label_time": "none"}
    results = inspected(rows, **roles)
    ages = [name.removeprefix("hours_since_") for name in results["features"] if "hours_since" in name]
    assert ages == ["opened", "other_zone", "mistyped"]
    later = [name for name, reason in results["dropped"].items() if "later" in reason]
    assert later == ["password_set", "last_seen", "locked_at"]
    assert "hours_since_last_seen" in inspected(rows, include="last_seen", **roles)["features"]


def test_an_age_is_named_apart_from_the_files_own_column():
    rows, _, draw = payments()
    rows = rows.with_columns(joined=pl.col("time") - pl.duration(hours=draw * 9000), hours_since_joined=draw)
    names = inspected(rows, time="time")["features"]
    assert {"hours_since_joined", "hours_since_joined_derived"} <= set(names)
    assert inspected(rows, time="time", features=names)["features"] == names
