"""Polars and pandas frames and Arrow streams as source files. Neither pandas nor pyarrow is imported here."""

import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from fraudfold.errors import InputError
from fraudfold.io.source_file import SourceFile, check_width, tidy

# Arrow's types as pyarrow prints them, also inside lists and structs.
_POLARS_LACKS = re.compile(r"decimal256\(|decimal\d+\(\d+, -|_union<|run_end_encoded<|list_view<")


def is_pandas(source: object) -> bool:
    return "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)


def is_frame(source: object) -> bool:
    return isinstance(source, pl.LazyFrame) or is_pandas(source) or hasattr(source, "__arrow_c_stream__")


def read_frame(frame: Any, name: str) -> SourceFile:
    """The rows of a frame in their order. A named pandas index becomes a column; any other is ignored."""
    if is_pandas(frame):
        check_width(frame.shape[1], name)
        levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
        named = [(level, frame.index.get_level_values(level).to_series()) for level in levels]
        columns = [(str(title), _series(column)) for title, column in [*named, *frame.items()]]
    elif isinstance(frame, pl.DataFrame | pl.LazyFrame):
        whole = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
        own = (each for each in whole if not each.name.startswith("ff:"))
        columns = [(each.name, as_text(each.to_list()) if each.dtype == pl.Object else each) for each in own]
    else:
        columns = _streamed(frame, name)
    cells = pl.DataFrame({str(position): column for position, (_, column) in enumerate(columns)})
    return tidy(name, cells.lazy(), cells.height, header=[title for title, _ in columns])


def _streamed(stream: Any, name: str) -> list[tuple[str, pl.Series]]:
    try:
        # Only pyarrow can take a stream apart, which repeated names and the types that Polars lacks need.
        if pyarrow := sys.modules.get("pyarrow"):
            table = pyarrow.RecordBatchReader.from_stream(stream).read_all()
            columns = list(zip(table.column_names, map(_from_pyarrow, table.columns), strict=True))
        else:
            columns = [(each.name, each) for each in pl.Series(stream).struct.unnest()]
    except (Exception, pl.exceptions.PanicException) as error:  # each driver has its own errors
        cause = str(error).strip().partition("\n")[0][:300]
        raise InputError(
            f"Cannot read a {type(stream).__name__} ({cause}). Pass a table, or a result not yet fetched."
        ) from error
    if isinstance(stream, Iterator) and not any(column.len() for _, column in columns):
        raise InputError(
            f"There are no rows in {name}. A reader can be read only once, so run its query again, "
            "or pass the table that its read_all() gives."
        )
    return columns


def _from_pyarrow(column: Any) -> pl.Series:
    return as_text(column.to_pylist()) if _POLARS_LACKS.search(str(column.type)) else pl.Series(column)


def as_text(values: Iterable[object]) -> pl.Series:
    """Objects may be anything, even a mixture. As text they take the same path as the cells of a CSV file."""
    texts = [None if value is None else str(value) for value in values]
    try:
        return pl.Series(texts, dtype=pl.String)
    except UnicodeEncodeError:  # half of a surrogate pair, as in a cut-off emoji
        return pl.Series([text and text.encode(errors="replace").decode() for text in texts])


def _series(column: Any) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biufmM" and dtype.itemsize <= 8 and dtype.isnative:
        values = column.to_numpy()
        if dtype.kind in "mM":
            values = values.astype(f"{dtype.kind}8[us]", copy=False)
        # A copy, so that later edits to the user's frame cannot reach the transactions.
        return pl.Series(values.copy(), nan_to_null=True)
    if getattr(dtype, "storage", None) == "pyarrow":
        return _from_pyarrow(column.array.__arrow_array__())
    if dtype.name == "category":
        codes = pl.Series(column.cat.codes.to_numpy())
        return _series(dtype.categories.to_series()).gather(codes.set(codes < 0, None))
    if zone := getattr(getattr(dtype, "tz", None), "key", "UTC" if str(dtype).endswith("UTC]") else None):
        return _series(column.dt.tz_convert(None)).dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    missing = pl.Series(column.isna().to_numpy())
    if hasattr(dtype, "numpy_dtype"):
        return pl.Series(column.to_numpy(dtype.numpy_dtype, copy=True, na_value=0)).set(missing, None)
    return as_text(column.to_numpy(object)).set(missing, None)
