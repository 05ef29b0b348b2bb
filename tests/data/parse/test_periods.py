"""Times no finer than a week or a month, and dates as a year and a day."""

from datetime import date, datetime, timedelta

import polars as pl
import pytest

from fraudfold.columns import REPORTED, ROW, TIME
from fraudfold.data.read import read
from fraudfold.data.saved_schema import read_with_schema, schema_to_save
from fraudfold.errors import InputError

MOMENTS = [datetime(2020, 11, 3, 5, 10) + timedelta(hours=173 * row) for row in range(90)]
MONTHS = [datetime(t.year, t.month, 1) for t in MOMENTS]
WEEKS = [datetime.fromisocalendar(*t.isocalendar()[:2], 1) for t in MOMENTS]


def frame(**patterns):
    columns = {name: [t.strftime(pattern) for t in MOMENTS] for name, pattern in patterns.items()}
    return pl.DataFrame(columns).with_columns(fraud=0)


def clock(tx):
    return tx.rows.collect().sort(ROW)[TIME].to_list()


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        ({"month": "%Y-%m"}, MONTHS),
        ({"date": "%m/%Y"}, MONTHS),
        ({"period": "%b %Y"}, MONTHS),
        ({"year_month": "%Y%m"}, MONTHS),
        ({"Monat": "%B", "Jahr": "%Y"}, MONTHS),
        ({"tx_year": "%Y", "tx_month": "%m", "day_of_week": "%u"}, MONTHS),
        ({"period": "%G-W%V"}, WEEKS),
        ({"week": "%G-%V"}, WEEKS),
        ({"year": "%G", "week_of_year": "%V"}, WEEKS),
        ({"Year": "%Y", "Month": "%b", "Day": "%d", "Hour": "%H", "Minute": "%M"}, MOMENTS),
        ({"year": "%Y", "hour_of_day": "%H", "minute_of_hour": "%M", "day_of_year": "%j"}, MOMENTS),
        ({"year": "%Y", "day": "%j", "time": "%H:%M"}, MOMENTS),
    ],
)
def test_calendar_parts_are_found_and_read_alike_by_a_rerun_and_a_saved_model(patterns, expected):
    rows = frame(**patterns)
    tx = read(rows)
    assert (clock(tx), tx.dated, tx.dates_only) == (expected, True, expected is not MOMENTS)
    assert clock(read(rows, **tx.options)) == expected
    assert read_with_schema(rows[9], schema_to_save(tx), needs=[], labelled=False).first == expected[9]


@pytest.mark.parametrize(
    ("unit", "patterns", "expected"), [("month", "%Y %m", MONTHS), ("week", "%G %V", WEEKS)]
)
def test_a_nameless_part_of_a_year_needs_its_unit(unit, patterns, expected):
    rows = frame(**dict(zip("ab", patterns.split(), strict=True)))
    with pytest.raises(InputError, match=f'time_unit="{unit}"'):
        read(rows, time=["a", "b"])
    assert clock(read(rows, time=["a", "b"], time_unit=unit)) == expected


@pytest.mark.parametrize(
    ("name", "options", "days"),
    [("month", {}, 30), ("week_no", {}, 7), ("t", {"time": "t", "time_unit": "months"}, 30)],
)
def test_counted_months_have_thirty_days(name, options, days):
    tx = read(pl.DataFrame({name: [0, 1, 2, 3], "fraud": 0}), **options)
    assert (tx.last - tx.first, tx.dated, tx.dates_only) == (timedelta(3 * days), False, True)


def test_months_that_may_be_of_several_years_are_a_question():
    rows = frame(month="%m")
    with pytest.raises(InputError, match=r'time="month"\. Otherwise add time="none"'):
        read(rows)
    assert (read(rows, time="month").dated, read(rows, time="none").first) == (False, None)
    with pytest.raises(InputError, match='time="Year", time="Month"'):
        read(frame(Year="%Y", Month="%b"), time="Month")


def test_a_cards_expiry_is_no_time():
    assert read(frame(card_valid="%m/%Y", exp_month="%m", exp_year="%Y")).roles.time == ()


def test_a_report_in_a_month_is_known_at_its_end():
    tx = read(pl.DataFrame({"month": ["2024-01"], "fraud": 1, "seen": "2024-02"}), label_time="seen")
    assert tx.rows.collect()[REPORTED][0].date() == date(2024, 2, 29)
