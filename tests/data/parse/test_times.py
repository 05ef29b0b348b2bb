from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fraudfold.columns import REPORTED, ROW, STAMP, TIME
from fraudfold.data.parse.timezones import clock_time
from fraudfold.data.read import read
from fraudfold.errors import InputError


def read_times(values, **options):
    columns = values if isinstance(values, dict) else {"time": values}
    return read(pl.DataFrame(columns).with_columns(fraud=0), **options)


def clock(values, **options):
    return read_times(values, **options).rows.collect().sort(ROW)[TIME].to_list()


MOMENTS = st.lists(
    st.datetimes(datetime(2001, 1, 1), datetime(2060, 1, 1)).map(lambda t: t.replace(microsecond=0)),
    min_size=1,
    max_size=8,
)
FORMS = {
    "%Y-%m-%dT%H:%M:%S": None,
    "%Y/%m/%d %H:%M:%S.%f": None,
    "%Y%m%d%H%M%S": None,
    "%Y%m%dT%H%M%SZ": None,
    "%d.%m.%Y, %H:%M:%S": "dmy",
    "%d/%m/%y %H:%M:%S": "dmy",
    "%y-%m-%d %H:%M:%S": "ymd",
    "%m/%d/%Y %I:%M:%S %p": "mdy",
    "%d-%b-%Y %H:%M:%S": None,
    "%d%b%Y:%H:%M:%S": None,
    "%B %d, %Y %I:%M:%S%p": None,
    "%a, %d %b %Y %H:%M:%S GMT": None,
    "%Y-%m-%d %H:%M:%S UTC": None,
}


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=8)
@given(MOMENTS)
def test_written_times_round_trip(form, moments):
    assert clock([moment.strftime(form) for moment in moments], date_order=FORMS[form]) == moments


@settings(max_examples=25)
@given(MOMENTS, st.integers(-48, 56))
def test_times_with_offsets_go_to_utc(moments, quarters):
    moments = [*moments, datetime(2024, 1, 1, 1, 2, 3)]
    zone = timezone(timedelta(minutes=15 * quarters))
    assert clock([t.replace(tzinfo=UTC).astimezone(zone).isoformat() for t in moments]) == moments


@settings(max_examples=25)
@given(
    st.lists(st.integers(1_500_000_000, 1_800_000_000), min_size=1, max_size=8), st.sampled_from([0, 3, 6, 9])
)
def test_unix_times_round_trip_in_any_unit(seconds, zeros):
    expected = [datetime(1970, 1, 1) + timedelta(seconds=second) for second in seconds]
    counts = [second * 10**zeros for second in seconds]
    assert clock(counts) == clock(list(map(str, counts))) == expected


def test_date_order_is_decided_on_the_whole_column():
    assert clock(["01/02/2024"] * 30_000 + ["13/02/2024"], time="time")[0] == datetime(2024, 2, 1)
    assert clock(["01/02/2024", "01/13/2024"])[0] == datetime(2024, 1, 2)


def test_dates_that_fit_both_orders_are_a_question():
    with pytest.raises(InputError, match=r''''01/02/2024' in row 2 .*date_order="dmy"'''):
        clock(["01/01/2024", "01/02/2024"])


def test_a_short_year_in_front_is_not_taken_for_the_day():
    with pytest.raises(InputError, match='date_order="ymd"'):
        clock([f"24/03/{day:02}" for day in range(1, 29)])


def test_the_repeated_hour_keeps_its_order_and_its_day():
    instants = [datetime(2024, 10, 26, 22, tzinfo=UTC) + timedelta(minutes=20 * n) for n in range(18)]
    tx = read_times([instant.isoformat() for instant in instants], timezone="europe/paris")
    rows = tx.rows.collect()
    assert rows[STAMP].to_list()[0].tzinfo.key == tx.timezone == "Europe/Paris"
    assert [stamp.timestamp() for stamp in rows[STAMP]] == [instant.timestamp() for instant in instants]
    assert (rows[TIME].diff().drop_nulls() > timedelta()).all()
    assert (tx.first, tx.last) == (datetime(2024, 10, 27), datetime(2024, 10, 27, 4, 40))
    assert [clock_time(instant, tx.timezone, "--as-of") for instant in instants] == rows[TIME].to_list()


def test_times_without_an_offset_are_taken_as_written(found):
    assert clock(["2024-07-01 10:00"], timezone="Asia/Tokyo") == [datetime(2024, 7, 1, 10)]
    tx = read_times(["2024-07-01 10:00", "2024-07-01 10:00Z"], timezone="Asia/Tokyo")
    assert (tx.first.hour, tx.last.hour) == (10, 19)
    assert found(tx, "mixed_offsets")


@pytest.mark.parametrize(
    "values", [["2024-03-31"], ["2024-03-31T00:00:00+02:00"], [date(2024, 3, 31)], [20240331]]
)
def test_dates_alone_stay_at_midnight_as_written(values):
    tx = read_times(values, timezone="America/New_York")
    assert (tx.first, tx.dates_only, tx.dated) == (datetime(2024, 3, 31), True, True)


@pytest.mark.parametrize(
    "columns",
    [
        {"date": ["2024-03-31"], "time": ["09:05"]},
        {"Uhrzeit": ["9:05 AM"], "Buchungsdatum": ["31.03.2024"]},
        {"date": [date(2024, 3, 31)], "time": [datetime(1899, 12, 31, 9, 5)]},
        {"date": [date(2024, 3, 31)], "time": [datetime(2000, 1, 1, 9, 5).time()]},
        {"tx_date": [20240331], "tx_time": [90500]},
        {"date": ["2024-03-31"], "hour": [9], "minute": [5]},
        {"Month": [3], "Day": [31], "Year": [2024], "Time": ["09:05"]},
        {"date": [45382 + 545 / 1440]},
        {"date": [45382], "time": ["09:05"]},
    ],
)
def test_times_in_parts_and_spreadsheet_serials_are_understood(columns):
    assert clock(columns) == [datetime(2024, 3, 31, 9, 5)]


@pytest.mark.parametrize(("unit", "seconds"), [("ms", 1e-3), ("s", 1), ("min", 60), ("h", 3600)])
def test_offsets_take_the_unit_with_a_daily_cycle(found, unit, seconds):
    rng = np.random.default_rng(0)
    offsets = rng.integers(30, size=5000) * 86_400 + rng.normal(43_200, 15_000, 5000).clip(0, 86_000)
    tx = read_times((offsets / seconds).astype(int))
    assert (tx.options["time_unit"], tx.dated, tx.last.date()) == (unit, False, date(1970, 1, 30))
    assert found(tx, "time_unit_guessed")


@pytest.mark.parametrize(
    "offsets", [np.arange(5000) % 180, np.arange(5000) ** 0.5 * 100, np.arange(5000) * 3600]
)
def test_offsets_without_a_cycle_are_a_question(offsets):
    with pytest.raises(InputError, match="time_unit="):
        read_times(offsets)


def test_offsets_in_whole_days_are_dates_alone():
    tx = read_times([0, 1, 2], time_unit="days")
    assert (tx.dates_only, tx.dated, tx.last) == (True, False, datetime(1970, 1, 3))


def test_a_file_may_have_no_time():
    tx = read_times({"amount": [1.0, 2.0]})
    assert (tx.first, tx.last, tx.rows.collect()[TIME].to_list()) == (None, None, [None, None])


def test_a_users_time_goes_on_the_clock():
    assert clock_time("2024-07-01", "Asia/Tokyo", "--as-of") == datetime(2024, 7, 1)
    assert clock_time(date(2024, 7, 1), None, "--as-of") == datetime(2024, 7, 1)
    assert clock_time("2024-07-01T02:00+02:00", None, "--as-of") == datetime(2024, 7, 1)
    with pytest.raises(InputError, match='as_of="1/7/24" is not a time'):
        clock_time("1/7/24", None, "--as-of")


@pytest.mark.parametrize("option", ["timezone", "time_unit", "date_order", "decimal"])
def test_an_unknown_setting_names_its_keyword(option):
    with pytest.raises(InputError, match=f'{option}="Mars"'):
        read_times(["2024-01-01"], **{option: "Mars"})


@pytest.mark.parametrize(
    ("values", "pattern"),
    [
        (["14h05 on 31.03.2024"], "%Hh%M on %d.%m.%Y"),
        (["2024-091 14:05"], "%Y-%j %H:%M"),
        ([310320241405], "%d%m%Y%H%M"),
        (["16:05 31.03.2024 +0200"], "%H:%M %d.%m.%Y %z"),
        (["16:05+02:00 31.03.2024"], "%H:%M%:z %d.%m.%Y"),
        (["2024-03-31T16:05:00+02:00"], "%+"),
        ({"date": ["31|03|2024"], "time": ["14:05"]}, "%d|%m|%Y %H:%M"),
    ],
)
def test_a_pattern_names_any_other_form(values, pattern):
    columns = list(values) if isinstance(values, dict) else "time"
    assert clock(values, time=columns, time_format=pattern) == [datetime(2024, 3, 31, 14, 5)]


def test_an_unknown_form_is_offered_a_pattern_which_is_kept_only_when_given():
    with pytest.raises(InputError, match=r"unreadable time.*time_format="):
        clock(["2024-091"])
    assert read_times(["2024-091"], time_format="%Y-%j").options["time_format"] == "%Y-%j"
    assert "time_format" not in read_times(["2024-03-31"]).options


@pytest.mark.parametrize("pattern", ["%d/%m/%Y", "%Q", "%", "%Y-%j %H", "YYYY-DDD"])
def test_a_wrong_pattern_is_shown_beside_a_cell(pattern):
    with pytest.raises(InputError, match=r"time_format=.* does not fit time, which holds '2024-091'"):
        clock(["2024-091"], time_format=pattern)


@pytest.mark.parametrize(
    ("time", "report"), [("2024-091", "2024-093"), ("2024-091", "2 Apr 2024"), ("2024-03-31", "2024-093")]
)
def test_a_pattern_is_used_for_the_times_that_fit_it(time, report):
    frame = pl.DataFrame({"id": ["a"], "time": [time], "reported_date": [report]})
    for source, labels in ((frame, None), (frame.drop("reported_date"), frame.drop("time"))):
        rows = read(source, labels=labels, time_format="%Y-%j").rows.collect()
        assert rows.select(pl.col(TIME, REPORTED).dt.date()).row(0) == (date(2024, 3, 31), date(2024, 4, 2))


def test_a_time_that_was_cut_short_is_set_aside():
    tx = read_times(["14/03/2024 10:05"] * 99 + ["14/03/2024 10:0"])
    assert tx.set_aside["reason"].to_list() == ["unreadable time"]


@pytest.mark.parametrize(
    ("cell", "pattern"),
    [
        ("2024033114", "%Y%m%d%H"),
        ("31~03~2024 02 PM", "%d~%m~%Y %I %p"),
        ("31~03~2024 14:05:07.5", "%d~%m~%Y %H:%M:%S.%f"),
        ("31~03~2024 14:05:07,500000", "%d~%m~%Y %H:%M:%S,%f"),
        ("31~03~2024 14:05:07,123", "%d~%m~%Y %H:%M:%S,%f"),
        ("14:05 on 31.03.2024 Z", "%H:%M on %d.%m.%Y %z"),
        ("14:05 on 31.03.2024 +0000", "%H:%M on %d.%m.%Y %z"),
    ],
)
def test_a_pattern_reads_as_pythons_strptime_does_and_finds_its_columns(cell, pattern):
    frame = pl.DataFrame({"time": [cell], "reported_time": [cell]})
    tx = read(frame, time_format=pattern)
    assert (tx.roles.time, tx.roles.label_time) == (("time",), "reported_time")
    assert tx.first == datetime.strptime(cell, pattern).replace(tzinfo=None)


def test_a_pattern_needs_a_year():
    with pytest.raises(InputError, match="with a year"):
        clock(["31~03 14:05"], time_format="%d~%m %H:%M")


def test_a_pattern_leaves_alone_the_files_whose_times_are_typed():
    frames = [
        pl.DataFrame({"time": times, "fraud": 0}) for times in (["2024-091"], [datetime(2024, 4, 1)] * 2)
    ]
    tx = read(frames, time_format="%Y-%j")
    assert (tx.size, tx.first, tx.last) == (3, datetime(2024, 3, 31), datetime(2024, 4, 1))


def test_a_pattern_takes_no_other_column_for_a_time_or_part_of_one():
    counted = pl.DataFrame({"time": ["24091"], "response_time": [123], "fraud": 0})
    assert read(counted, time="time", time_format="%y%j").kinds["response_time"] == "number"
    clocked = pl.DataFrame({"ts": ["2024-03-31 14:05:00"], "local_time": ["16:05"], "fraud": 0})
    assert read(clocked, time_format="%Y-%m-%d %X").roles.time == ("ts",)


def test_a_pattern_of_figures_alone_finds_the_dates_of_a_label_file():
    rows = pl.DataFrame({"id": ["a", "b"], "time": "31032024"})
    labels = pl.DataFrame({"id": ["a"], "date": "10052024"})
    assert read(rows, labels=labels, time="time", time_format="%d%m%Y").roles.label_time == "date"


@pytest.mark.parametrize(
    "columns",
    [
        {"op_datetime": ["'2024-03-31 09:05:00.000'"]},
        {"moment": ['"31.03.2024 09:05"']},
        {"time": ["'1711875900'"]},
        {"date": ["'2024-03-31'"], "time": ["'09:05'"]},
    ],
)
def test_quotes_around_a_time_are_ignored(columns):
    assert clock(columns) == [datetime(2024, 3, 31, 9, 5)]


@pytest.mark.parametrize("none", [None, "0", "0000-00-00"])
@pytest.mark.parametrize(
    ("name", "cell", "options"),
    [
        ("chargeback_date", "45294.875", {}),
        ("reported_at", "45294,875", {}),
        ("reportedTime", "45294.875", {}),
        ("Dispute Created (UTC)", "45294.875", {}),
        ("x", "45294.875", {"label_time": "x"}),
    ],
)
def test_report_times_may_be_a_spreadsheets_day_numbers(name, cell, options, none):
    rows = pl.DataFrame({"id": ["a", "b"], "time": "2024-01-01 10:00", "fraud": [1, 0], name: [cell, none]})
    for source, labels in ((rows, None), (rows.select("id", "time"), rows.drop("time"))):
        reported = read(source, labels=labels, **options).rows.collect()[REPORTED]
        assert reported.to_list() == [datetime(2024, 1, 3, 21), None]


def test_a_zero_date_reports_nothing():
    rows = pl.DataFrame({"time": "2024-01-01", "chargeback_date": ["2024-02-01", *["0000-00-00"] * 9]})
    assert read(rows).frauds == 1
