"""Input that would score quietly wrong gives the clean scores, or stops and says why."""

import re
from datetime import datetime
from functools import cache
from pathlib import Path

import polars as pl
import pytest
from msgspec import structs
from payments import orders, quick, simulated
from replay import DAY

import fraudfold as ff

T, TIME, CARD = datetime(2018, 7, 15), pl.col("TX_DATETIME"), pl.col("CUSTOMER_ID")
KEYS = pl.col("CUSTOMER_ID", "TERMINAL_ID")
ROWS = simulated(report_delay="2d").with_columns(KEYS.cast(pl.String).str.zfill(6))
REPORTS = ROWS.filter(TX_FRAUD=1).select("TRANSACTION_ID", "TX_REPORTED").filter(pl.col("TX_REPORTED") < T)
ROWS = ROWS.drop("TX_FRAUD", "TX_FRAUD_SCENARIO", "TX_REPORTED")
PAST, NEW = ROWS.filter(TIME < T), ROWS.filter(TIME.is_between(T, T + DAY))
HASHED = pl.format("x{}", CARD.hash()).alias("CUSTOMER_ID")


@cache
def model():
    return quick(PAST, labels=REPORTS, models="boosted n_estimators=30", as_of=T, test_start=None).model


def scored(new=NEW, past=PAST, labels=REPORTS, **options):
    return model().score(new, past, labels=labels, **options).select("score", "alert", "blocked")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("new", "past"),
    [
        (NEW.with_columns(KEYS.cast(int)), PAST),
        (NEW, PAST.with_columns(KEYS.cast(float))),
        (NEW, [PAST.head(20_000), PAST.slice(20_000).with_columns(KEYS.cast(int))]),
    ],
    ids=["the batch", "the history", "part of it"],
)
def test_ids_that_lost_their_zeros_score_the_same(new, past):
    assert scored()["blocked"].any()
    assert scored(new, past).equals(scored())


def test_ids_that_training_told_apart_by_their_zeros_stay_apart():
    cards = pl.when(CARD == "000001").then(pl.lit("2")).otherwise(CARD).alias("CUSTOMER_ID")
    apart = quick(PAST.with_columns(cards), labels=REPORTS, as_of=T, test_start=None).model
    assert "CUSTOMER_ID" in set(model().spec.codes) - set(apart.spec.codes)


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        ({"new": NEW.with_columns(HASHED)}, r"0 of \d+ values of CUSTOMER_ID have been seen before"),
        (
            {"past": PAST.with_columns(pl.when(TIME > T - 9 * DAY).then(CARD).otherwise(HASHED))},
            r"On 2018-07-06 in the frame, 0 of \d+ values of CUSTOMER_ID",
        ),
        ({"new": NEW.with_columns(CUSTOMER_ID=pl.lit(""))}, "CUSTOMER_ID is blank"),
        (
            {"past": PAST.filter(~TIME.is_between(T - 50 * DAY, T - 10 * DAY))},
            "no payment between 2018-05-25 and 2018-07-05",
        ),
        (
            {"past": pl.concat([PAST.head(1), PAST.filter(TIME > T - 5 * DAY)])},
            "no payment between 2018-04-01 and 2018-07-10",
        ),
        ({"past": PAST.filter(TIME > T - 5 * DAY)}, "needs 75 days of history"),
        ({"labels": REPORTS.filter(pl.col("TX_REPORTED") < T - 60 * DAY)}, "was known on 2018-05-15"),
        ({"new": NEW.with_columns(TIME.dt.date()).drop("TRANSACTION_ID"), "past": PAST}, "has dates alone"),
        ({"new": NEW.with_columns(-pl.col("TX_AMOUNT"))}, "TX_AMOUNT is negative"),
        ({"labels": REPORTS.clear()}, "has no fraud from 2018-04-01"),
    ],
)
def test_what_is_plainly_broken_stops_unless_that_is_overruled(broken, message):
    with pytest.raises(ff.InputError, match=f"{message}.*force=True"):
        scored(**broken)
    with pytest.warns(UserWarning) as warned:
        assert scored(**broken, force=True).height == NEW.height
    assert any(re.search(message, str(each.message)) for each in warned)


def test_a_history_whose_label_column_is_blank_stops():
    rows = simulated()
    saved, past = quick(rows, as_of=T, test_start=None).model, rows.filter(TIME < T)
    with pytest.raises(ff.InputError, match="No row of the frame has a label"):
        saved.score(rows.filter(TIME >= T).head(9), past.with_columns(TX_FRAUD=pl.lit(None, pl.Int8)))


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"past": PAST.filter(TIME.dt.date() != datetime(2018, 7, 4))}, "between 2018-07-03 and 2018-07-05"),
        ({"labels": REPORTS.filter(pl.col("TX_REPORTED") < T - 20 * DAY)}, "was known on 2018-06-24"),
    ],
    ids=["a holiday", "monthly labels"],
)
def test_what_may_be_innocent_is_only_warned_of(changed, message):
    with pytest.warns(UserWarning, match=message):
        assert scored(**changed).height == NEW.height


@pytest.mark.filterwarnings("error")
def test_new_cards_are_no_fault():
    assert scored(NEW.head(10).with_columns(HASHED)).height == 10
    most = pl.when(pl.col("TRANSACTION_ID") % 10 > 0).then(HASHED).otherwise(CARD)
    assert scored(NEW.with_columns(most)).height == NEW.height
    serial = pl.int_range(pl.len())
    flood = NEW.sample(20_000, with_replacement=True, seed=0).with_columns(
        TRANSACTION_ID=-1 - serial, CUSTOMER_ID=pl.format("n{}", serial)
    )
    assert scored(pl.concat([NEW, flood], how="vertical_relaxed")).height == NEW.height + flood.height
    with pytest.warns(UserWarning, match="0 of 25 values"):
        scored(flood.head(25))


def test_one_gap_in_training_excuses_itself_and_no_other():
    outage = PAST.filter(~TIME.is_between(T - 70 * DAY, T - 50 * DAY))
    saved = quick(
        outage, labels=REPORTS, as_of=T, test_start=None, folds=1, train="10d", windows="7d,40d"
    ).model
    assert saved.score(NEW, outage, labels=REPORTS).height == NEW.height
    with pytest.raises(ff.InputError, match="no payment between"):
        saved.score(NEW, outage.filter(~TIME.is_between(T - 20 * DAY, T - 10 * DAY)), labels=REPORTS)


@pytest.mark.filterwarnings("error")
def test_a_model_without_a_pace_takes_a_weekend_for_what_it_is():
    weekdays, monday = ROWS.filter(TIME.dt.weekday() < 6), T + DAY
    past, new = weekdays.filter(monday > TIME), weekdays.filter(monday <= TIME).head(5)
    reports = REPORTS.join(past, on="TRANSACTION_ID", how="semi")
    earlier = structs.replace(model(), pace=None)
    assert (
        earlier.online(past, labels=reports).score(new.row(0, named=True)).score
        == earlier.score(new, past, labels=reports)["score"][0]
    )


def test_reports_on_the_batchs_own_rows_count_from_their_times():
    new = ROWS.filter(TIME.is_between(T, T + 3 * DAY))
    first = new.filter(~scored(new)["blocked"]).head(1)
    reports = pl.concat([REPORTS, first.select("TRANSACTION_ID", TX_REPORTED=TIME)])
    later = new.select((first["CUSTOMER_ID"][0] == CARD) & (TIME > T + DAY)).to_series()
    assert later.any() and scored(new, labels=reports)["blocked"].filter(later).all()


def test_the_parts_of_a_compound_key_may_lose_their_zeros_too():
    past, new = (rows.with_columns(bank=pl.lit("01")) for rows in (PAST, NEW))
    saved = quick(past, labels=REPORTS, card="bank+CUSTOMER_ID", as_of=T, test_start=None).model
    plain, padded = (
        saved.score(rows, past, labels=REPORTS) for rows in (new.with_columns(CARD.cast(int), bank=1), new)
    )
    assert plain.drop("card").equals(padded.drop("card"))


@pytest.mark.parametrize("top_k", [None, 5])
def test_a_day_without_transactions_gives_no_rows(top_k):
    NEW.clear().write_csv("none.csv")
    money = quick(orders(), policy="savings", alert_cost=2).model
    for saved, rows, more in ((model(), NEW, {"history": PAST, "labels": REPORTS}), (money, orders(), {})):
        usual = saved.score(rows, top_k=top_k, **more)
        for source in ("none.csv", rows.clear()):
            empty = saved.score(source, top_k=top_k, **more)
            assert (empty.height, empty.columns) == (0, usual.columns)


def test_a_model_without_a_profile_says_that_it_checks_no_column():
    folder = Path(__file__).parents[1] / "fixtures" / "format-1"
    with pytest.warns(UserWarning, match="no column is checked"):
        ff.load(folder / "tree").score(folder / "new.csv", folder / "history.parquet")


def test_a_report_from_after_a_long_batch_changes_none_of_its_scores():
    new = ROWS.filter(TIME.is_between(T, T + 12 * DAY))
    late = new.tail(1).select("TRANSACTION_ID", TX_REPORTED=TIME + 2 * DAY)
    assert scored(new, labels=pl.concat([REPORTS, late])).equals(scored(new))


def test_labels_may_be_a_stream_or_have_a_file_that_is_all_about_other_payments():
    others = pl.DataFrame({"TRANSACTION_ID": range(10**6, 10**6 + 60)}).with_columns(
        TX_REPORTED=T, source=pl.lit("bank")
    )
    for labels in (REPORTS.to_arrow().to_reader(), [REPORTS, others]):
        assert scored(labels=labels).equals(scored())


def test_an_outage_does_not_excuse_a_history_that_starts_after_it():
    pace = structs.replace(model().pace, outages=((T - 7 * DAY, T - 5 * DAY),))
    with pytest.raises(ff.InputError, match="needs 75 days"):
        structs.replace(model(), pace=pace).score(NEW, PAST.filter(TIME > T - 5 * DAY), labels=REPORTS)


def test_payments_after_the_labels_date_do_not_make_silence_normal():
    saved = quick(ROWS, labels=REPORTS, as_of=T - 20 * DAY, test_start=None, folds=1, train="10d").model
    assert saved.pace.reports < 7
