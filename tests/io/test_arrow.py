import subprocess
import sys
from datetime import datetime, time, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

import fraudfold as ff
from fraudfold.columns import CARD, STAMP
from fraudfold.errors import InputError

STREAMS = {
    "table": lambda frame: frame.to_arrow(),
    "reader": lambda frame: frame.to_arrow().to_reader(70),
    "duckdb": lambda frame: duckdb.connect().from_arrow(frame.to_arrow()),
}
# Three values of each type, of which the first group can be stored in Parquet.
STORABLE = {
    "json": pa.array(['{"a": 1}', None, "[]"], pa.json_()),
    "uuid": pa.array([b"a" * 16, None, b"\xff" * 16], pa.uuid()),
    "half": pa.array(np.ones(3, np.float16)),
    "wide decimal": pa.array([Decimal("1.5"), None, 0], pa.decimal256(76, 38)),
    "struct": pa.array([{"*": 1, "b": {"^c$": b"\xff"}}, None, None]),
    "list of bytes": pa.array([[b"\xff"], None, []]),
    "list of times": pa.array([[0], None, []], pa.list_(pa.timestamp("s", "+05:30"))),
    "map": pa.array([[(1, b"x")], None, []], pa.map_(pa.int8(), pa.binary())),
    "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((3, 2, 2))),
    "period": pa.array(pd.period_range("2024-01", periods=3, freq="M").array),
    "range": pa.array(pd.interval_range(0, 3).array),
    "duration": pa.array([timedelta(1), None, timedelta(2)]),
    "time of day": pa.array([time(1), None, time(2)]),
    "infinite time": pa.array([2**63 - 1, None, 19800 * 86400 * 10**6], pa.timestamp("us")),
    "infinite date": pa.array([2**31 - 1, None, 19800], pa.date32()),
    "null": pa.nulls(3),
}
ODD = STORABLE | {
    "interval": pa.array([pa.MonthDayNano([1, 2, 3]), None, None]),
    "run ends": pa.RunEndEncodedArray.from_arrays([3], ["a"]),
    "union": pa.UnionArray.from_sparse(pa.array([0, 1, 0], pa.int8()), [pa.nulls(3), pa.array(["a"] * 3)]),
}


@pytest.mark.parametrize("form", STREAMS)
def test_a_stream_is_read_as_the_frame_with_its_labels(clean, same, form):
    payments, frauds = clean.drop("is_fraud"), clean.filter(is_fraud=1).select("transaction_id")
    stream = STREAMS[form]
    same(ff.read(source=stream(payments), labels=stream(frauds)), ff.read(payments, labels=frauds))


def test_readers_serve_every_command():
    frame = ff.simulate(cards=100, terminals=200, days=100).drop("TX_FRAUD_SCENARIO")
    reader, quiet = STREAMS["reader"], {"verbose": False}
    run = ff.backtest(source=reader(frame), models="tree", jobs=1, **quiet)
    past, new = frame.head(-50), frame.tail(50)
    assert run.model.score(reader(new), history=reader(past)).equals(run.model.score(new, past))
    assert ff.inspect(source=reader(frame)).transactions.size == frame.height
    streamed, held = (ff.evaluate(each, score="TX_AMOUNT", **quiet) for each in (reader(frame), frame))
    assert streamed.scores.equals(held.scores)


def test_a_used_reader_and_a_lone_column_get_one_message(clean):
    ff.read(reader := clean.to_arrow().to_reader())
    with pytest.raises(InputError, match="read only once"):
        ff.read(clean, labels=reader)
    with pytest.raises(InputError, match="Cannot read a Series"):
        ff.read(clean["amount"])


def test_duckdb_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import duckdb, fraudfold
query = "SELECT DATE '2024-01-01' + i::INT AS day, INTERVAL 1 DAY AS hold, i % 2 AS fraud FROM range(8) t(i)"
print(fraudfold.read(duckdb.sql(query)).frauds)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "4", done.stderr


@pytest.mark.parametrize("kind", ODD)
def test_an_odd_column_does_not_stop_the_reading(clean, kind, capfd):
    table = clean.to_arrow().append_column("extra", pa.chunked_array([ODD[kind]] * 100))
    sources = [table, clean.to_pandas().assign(extra=pd.arrays.ArrowExtensionArray(table["extra"]))]
    if kind in STORABLE:
        pq.write_table(table, "a.parquet")
        feather.write_feather(table, "a.feather")
        sources += ["a.parquet", "a.feather"]
    for source in sources:
        tx = ff.read(source, lazy=True)
        assert (tx.rows.collect().height, tx.frauds) == (300, 30)
        assert any("extra" in each for each in [*tx.kinds, *(finding.message for finding in tx.findings)])
    assert "panicked" not in capfd.readouterr().err


def test_python_objects_are_text(clean):
    objects = [1, "cut \ud83d", [2]] * 100
    frames = clean.with_columns(x=pl.Series(objects, dtype=pl.Object)), clean.to_pandas().assign(x=objects)
    for frame in frames:
        assert ff.read(frame).rows.collect()["x"].head(3).to_list() == ["1", "cut ?", "[2]"]


@pytest.mark.parametrize("lazy", [False, True])
def test_offsets_and_long_decimal_ids_are_exact(clean, lazy):
    cards = [10**17 + row % 40 for row in range(300)]
    table = clean.drop("timestamp", "card_id").to_arrow()
    table = table.append_column("timestamp", clean["timestamp"].to_arrow().cast(pa.timestamp("us", "+05:30")))
    pq.write_table(table.append_column("card_id", pa.array(cards, pa.decimal128(38, 9))), "a.parquet")
    rows = ff.read("a.parquet", lazy=lazy, timezone="Asia/Kolkata").rows.collect().sort("ff:row")
    assert rows[CARD].cast(pl.Int64).to_list() == cards
    assert rows[STAMP][0].replace(tzinfo=None) == datetime(2024, 3, 1, 6, 0, 15)
