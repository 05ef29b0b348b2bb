"""Several files, each with its own date order."""

from datetime import datetime, timedelta

import polars as pl
import pytest

from fraudfold.columns import REPORTED, ROW, TIME
from fraudfold.data.read import read
from fraudfold.errors import InputError

PATTERNS = {"dmy": "%d/%m/%Y %H:%M", "mdy": "%m/%d/%Y %H:%M"}


def export(first, days, order):
    times = pl.Series([datetime.fromisoformat(first) + timedelta(hours=8 * n + 1) for n in range(3 * days)])
    rows = pl.DataFrame({"time": times, "reported_at": times + timedelta(1), "fraud": 1})
    return rows, rows.with_columns(pl.col("time", "reported_at").dt.strftime(PATTERNS[order]))


@pytest.mark.parametrize(
    "files",
    [
        [("2024-01-01", 91, "dmy"), ("2024-04-01", 10, "mdy")],
        [("2024-04-01", 3, "dmy"), ("2024-01-01", 91, "mdy")],
        [("2024-01-01", 31, "dmy"), ("2024-02-01", 29, "mdy"), ("2024-03-01", 31, "dmy")],
        [("2024-01-01", 91, "dmy"), ("2024-04-01", 10, "dmy")],
        [
            (f"2024-{month:02}-{day:02}", 1, "dmy")
            for month, day in ((1, 30), (1, 31), (2, 1), (2, 2), (2, 3))
        ],
    ],
)
def test_each_file_is_read_in_its_own_order(found, files):
    true, written = zip(*(export(*file) for file in files), strict=True)
    tx = read(list(written))
    for each in (tx, read(list(written), **tx.options)):
        assert (
            each.rows.collect().sort(ROW).select(TIME, REPORTED).rows()
            == pl.concat(true).drop("fraud").rows()
        )
    assert bool(found(tx, "date_orders_differ")) == (len({order for *_, order in files}) > 1)


def test_parquet_read_lazily_gives_the_same():
    export("2024-01-01", 91, "dmy")[1].write_parquet("a.parquet")
    export("2024-04-01", 10, "mdy")[1].write_parquet("b.parquet")
    assert read(["a.parquet", "b.parquet"], lazy=True).last == datetime(2024, 4, 10, 17)


@pytest.mark.parametrize("first", ["2024-04-01", "2024-04-06"])
def test_one_day_that_would_run_on_from_the_rest_in_the_other_order_is_a_question(first):
    files = [export("2024-01-01", 91, "dmy")[1], export(first, 1, "mdy")[1]]
    with pytest.raises(
        InputError, match=f'frame 2 do not show their order.*otherwise {first}.*date_order="dmy"'
    ):
        read(files)
    assert read(files, date_order="dmy").last == datetime(2024, 3, 31, 17)
    assert read([files[0], export(first, 1, "mdy")[0]]).last.date().isoformat() == first


def test_a_file_billed_on_the_first_of_each_month_is_not_turned_round():
    monthly = pl.DataFrame({"time": [f"01/0{month}/2024 09:00" for month in (1, 2, 3)], "fraud": 0})
    files = [export("2024-01-01", 91, "dmy")[1].drop("reported_at"), monthly]
    with pytest.raises(InputError, match='date_order="dmy"'):
        read(files)
    assert read(files, date_order="dmy").rows.collect().sort(ROW)[TIME][-1] == datetime(2024, 3, 1, 9)
