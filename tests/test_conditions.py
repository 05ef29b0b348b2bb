import sqlite3
from datetime import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fraudfold as ff
from fraudfold.columns import LABEL

ROWS = pl.DataFrame(
    {
        "Total": [5.0, 300.5, 1000.0, None, 81.0, 2.0],
        "code": ["05", "10.4", "F29", "4837", None, "10.40"],
        "Why so": ["Fraud", "it's late", None, "fraud AND more", "x", "Fraud"],
        "online": [True, False, None, True, True, False],
        "seen": [datetime(2024, month, 13, 8) for month in (1, 2, 3, 10, 11, 12)],
    }
)


def meeting(condition, source=ROWS):
    tx = ff.read(source, fraud_if=condition, time="none")
    return (tx.rows.collect()[LABEL] == 1).arg_true().to_list()


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("total > 300 AND code IN (10.4, 4837)", [1]),
        ("total > '300'", [1, 2]),
        ("code = '05' OR code LIKE 'F%' OR code = 4837", [0, 2, 3]),
        ("code=05", [0]),
        ("Why so=FRAUD", [0, 5]),
        ("`why so` ILIKE 'fraud%' and not online", [5]),
        (""""Why so" IN ('it''s late', 'fraud AND more')""", [1, 3]),
        ("online", [0, 3, 4]),
        ("online = true AND total BETWEEN 5 AND 81", [0, 4]),
        ("total <> 5", [1, 2, 4, 5]),
        ("total IS NULL OR code IS NULL", [3, 4]),
        ("length(code) = 3", [2]),
        ("code || length(code) = 'F293'", [2]),
        ("total / length(code) > 100", [2]),
        ("1 / (total - 5) > 0", [1, 2, 4]),
        ("seen >= DATE '2024-03-01' AND seen < '2024-11-13'", [2, 3]),
    ],
)
def test_a_column_is_read_as_its_comparison_asks_however_it_is_stored(condition, rows):
    ROWS.write_csv("rows.csv", separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %H:%M")
    assert meeting(condition) == meeting(condition, "rows.csv") == rows


COMPARISONS = st.sampled_from(
    ["Total > 80", "Total IN (5, 81)", "code <> 'F29'", "online", "code IS NULL", "Total * 2 < 11", "1 = 1"]
)


@given(
    st.recursive(
        COMPARISONS,
        lambda part: (
            part.map("NOT ({})".format)
            | st.builds("{} {} ({})".format, part, st.sampled_from(["AND", "OR"]), part)
        ),
        max_leaves=5,
    )
)
def test_conditions_mean_what_they_do_in_sqlite(condition):
    condition, database = f"Total = 2 OR {condition}", sqlite3.connect(":memory:")
    database.execute("CREATE TABLE t (Total, code, online)")
    database.executemany("INSERT INTO t VALUES (?, ?, ?)", ROWS.select("Total", "code", "online").rows())
    expected = [row for (row,) in database.execute(f"SELECT rowid - 1 FROM t WHERE {condition}")]
    database.close()
    assert meeting(condition) == expected


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("totl > 3", "no column totl .* Did you mean Total"),
        ("total > 3 AND code = F29", "no column F29 .* single quotes"),
        ("Why so LIKE 'F%'", "from character 5, at .so LIKE.* double quotes"),
        ("total > 3 online", "from character 11"),
        ("total > 3 AND", "cannot be read"),
        ("code LIKE 'F", "cannot be read"),
        ("", "cannot be read"),
        ("total + 1", "not true or false"),
        ("total > AVG(total)", "calls AVG"),
        ("total IN (SELECT total FROM read_csv('rows.csv'))", "calls read_csv"),
        ("code LIKE 'f%'", "holds for no row .* 'F29'"),
        ("code=F28", "no row has that value"),
    ],
)
def test_a_mistake_is_named(condition, message):
    with pytest.raises(ff.InputError, match=message):
        meeting(condition)


def test_unknown_if_takes_a_condition_and_bars_its_columns_but_not_the_amount(clean):
    tx = ff.read(clean, unknown_if="city = 'Köln' AND amount > 1000")
    assert tx.unknown == clean.filter(pl.col("amount") > 1000, city="Köln").height
    assert list(tx.barred) == ["city"]


def test_a_column_of_the_condition_cannot_be_a_feature(clean):
    with pytest.raises(ff.InputError, match="ratio tells the label"):
        ff.build_features(clean, fraud_if="ratio > 0.9", include="ratio")
