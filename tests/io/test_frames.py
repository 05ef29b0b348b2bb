import subprocess
import sys
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest

from fraudfold.columns import AMOUNT, CARD, ROW, STAMP
from fraudfold.data.read import read
from fraudfold.errors import InputError

FORMS = {
    "plain": lambda frame: frame,
    "odd index": lambda frame: frame.set_axis([10, 7, 7, 3] * 75),
    "objects": lambda frame: frame.astype(object),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda frame: frame.astype({"city": "category", "mcc": "category"}),
    "float codes": lambda frame: frame.astype({"mcc": float, "is_fraud": float}),
    "named index": lambda frame: frame.set_index(["transaction_id", "timestamp"]),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_pandas_frame_reads_as_the_polars_one(clean, same, form):
    tx = read(FORMS[form](clean.to_pandas()))
    same(tx, read(clean))
    assert tx.from_pandas


def test_a_lazy_frame_reads_as_the_eager_one(clean, same):
    same(read(clean.lazy()), read(clean))


def test_rows_are_positions_in_the_frame_whatever_its_index(clean):
    assert read(clean.to_pandas()[::-1]).rows.collect()[ROW].to_list() == list(range(299, -1, -1))


def test_missing_values_and_zones_survive_pandas(clean):
    frame = clean.to_pandas().astype({"city": "category"})
    frame["card_id"] = pd.array([None, 2**62 + 1] * 150, dtype="Int64")
    frame["timestamp"] = frame["timestamp"].dt.tz_localize("Asia/Tokyo")
    frame.loc[0, ["amount", "city"]] = None
    rows = read(frame, card="card_id", timezone="Asia/Tokyo").rows.collect()
    assert rows.select(CARD, AMOUNT, "city").row(0) == (None, None, None)
    assert rows[CARD][1] == 2**62 + 1
    assert rows[STAMP][0] == frame["timestamp"][0]


def test_pandas_works_without_pyarrow_and_is_not_needed():
    script = """
import sys
sys.modules["pyarrow"] = None
from fraudfold.data.read import read
assert "pandas" not in sys.modules
import pandas as pd
frame = pd.DataFrame({"time": pd.to_datetime(["2024-01-01"] * 2), "card": ["a", None], "fraud": [1, 0]})
print(read(frame).rows.collect()["ff:card"].to_list())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "['a', None]", done.stderr


def test_typed_numbers_keep_their_type_and_decimals_are_numbers(clean):
    frame = clean.with_columns(
        pl.col("ratio").cast(pl.Float32), amount=Decimal("1.25"), tries=pl.lit(2, pl.Int16)
    )
    schema = read(frame).rows.collect_schema()
    assert [schema[name] for name in ("ratio", "tries", "amount")] == [pl.Float32, pl.Int16, pl.Float64]


def test_a_failing_plan_is_the_users_mistake(clean):
    with pytest.raises(InputError, match="cannot be read"):
        read(clean.lazy().select("absent"))
