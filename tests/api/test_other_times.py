"""Columns of times that play no part never stop a run, and keep their age feature where they have one."""

from datetime import timedelta

import polars as pl
import pytest

import fraudfold as ff
from tests.payments import orders, quick

ROW = pl.int_range(pl.len())
SIGNUP = pl.col("created_at") - pl.duration(days=40 + ROW * 37 % 300 - 35 * pl.col("is_fraud"))


def payments(**columns):
    return orders(2500).select("order_id", "created_at", "amount", "is_fraud", **columns)


def test_times_of_day_durations_and_unclear_dates_are_left_out_with_a_reason():
    rows = payments(
        length=pl.format("00:{}:15", 10 + ROW % 50),
        wake=pl.col("created_at").dt.time(),
        wait=pl.lit(timedelta(minutes=1)) * (ROW % 9),
        joined=pl.format("0{}/0{}/2017", 1 + ROW % 9, 1 + ROW % 7),
    )
    run = quick(rows)
    dropped = run.results["dropped"]
    assert (dropped["length"], dropped["joined"]) == ("a time without a date", "its date order is unclear")
    assert run.model.score(rows.head(2)).height == 2
    assert ff.build_features(rows).height == ff.inspect(rows).transactions.size == rows.height
    assert "hours_since_joined" in ff.build_features(rows, date_order="dmy").columns


@pytest.mark.parametrize("stray", ["0000-00-00", "0000-00-00 00:00:00", "unknown", "9999-12-31"])
@pytest.mark.parametrize("where", [ROW % 4 == 0, ROW > 1500])
def test_stand_ins_among_dates_are_blanks(stray, where):
    blank = payments(signup=pl.when(~where).then(SIGNUP.dt.strftime("%Y-%m-%d")))
    ages = ff.build_features(blank)["hours_since_signup"]
    assert ff.build_features(blank.fill_null(stray))["hours_since_signup"].equals(ages)


def test_a_small_batch_is_scored_whatever_its_other_date_holds():
    rows = payments(signup=SIGNUP.dt.strftime("%m/%d/%Y"))
    quick(rows).model.save("model")
    model = ff.load("model")
    assert "hours_since_signup" in model.features

    def scores(cell):
        return model.score(rows.head(3).with_columns(signup=pl.lit(cell, pl.String)))["score"].to_list()

    assert scores("unknown") == scores("") == scores("0") == scores(None)
    assert scores("03/12/2018") == scores("2018-03-12") != scores("2017-12-03")
