"""Polars and pandas frames as source files. Neither pandas nor pyarrow is imported here."""

import sys
from typing import Any

import numpy as np
import polars as pl

from fraudfold.io.source_file import SourceFile, check_width, tidy


def is_pandas(source: object) -> bool:
    return "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)


def is_frame(source: object) -> bool:
    return isinstance(source, pl.DataFrame | pl.LazyFrame) or is_pandas(source)


def read_frame(frame: Any, name: str) -> SourceFile:
    """The rows of a frame in their order. A named pandas index becomes a column; any other is ignored."""
    if not is_pandas(frame):
        cells = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
        return tidy(name, cells.lazy(), cells.height)
    check_width(frame.shape[1], name)
    levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    columns = [(level, frame.index.get_level_values(level).to_series()) for level in levels]
    columns += frame.items()
    cells = pl.DataFrame({str(position): _series(column) for position, (_, column) in enumerate(columns)})
    return tidy(name, cells.lazy(), cells.height, header=[str(title) for title, _ in columns])


def _series(column: Any) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biufmM":
        values = column.to_numpy()
        if dtype.kind in "mM":
            values = values.astype(f"{dtype.kind}8[us]", copy=False)
        # A copy, so that later edits to the user's frame cannot reach the transactions.
        return pl.Series(values.copy(), nan_to_null=True)
    if getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(pl.from_arrow(column.array.__arrow_array__()))
    if dtype.name == "category":
        codes = pl.Series(column.cat.codes.to_numpy())
        return _series(dtype.categories.to_series()).gather(codes.set(codes < 0, None))
    if zone := getattr(getattr(dtype, "tz", None), "key", "UTC" if str(dtype).endswith("UTC]") else None):
        return _series(column.dt.tz_convert(None)).dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    missing = pl.Series(column.isna().to_numpy())
    if hasattr(dtype, "numpy_dtype"):
        return pl.Series(column.to_numpy(dtype.numpy_dtype, copy=True, na_value=0)).set(missing, None)
    # Objects may be anything, even a mixture. As text they take the same path as the cells of a CSV file.
    return pl.Series(list(map(str, column.to_numpy(object))), dtype=pl.String).set(missing, None)
