"""Join newly arrived transactions to their history."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudfold.columns import AMOUNT, CARD, DECLINED, ID, LABEL, REPORTED, ROW, STAMP, TIME, literal_col
from fraudfold.data.parse.ids import plain_code
from fraudfold.data.transactions import Transactions
from fraudfold.features.spec import FeatureSpec
from fraudfold.validation.label_timing import LabelTiming

_OUTCOME = LABEL, REPORTED, DECLINED
_PLAIN_ID = plain_code(pl.col(ID).cast(pl.String)).alias("ff:plain")


def after_history(
    new: Transactions, past: Transactions | None, spec: FeatureSpec, timing: LabelTiming
) -> tuple[pl.LazyFrame, NDArray[np.uint32], pl.DataFrame]:
    """All the rows that features need, the ROWs of the new ones among them, and those in time order."""
    arrived = _with_labels(new, past).collect()
    scored = arrived.select(
        ROW, ID, TIME, STAMP, CARD, AMOUNT, *_OUTCOME, *map(literal_col, spec.history_columns)
    )
    if past is None or not spec.keys:
        return timing.apply(arrived.lazy()), scored[ROW].to_numpy(), scored

    assert new.first and new.last
    keys = [ID, CARD, *spec.history_columns]
    recent = past.rows.filter(pl.col(TIME).is_between(new.first - spec.lookback, new.last))
    earlier = recent.select(*map(literal_col, keys), TIME, AMOUNT, *_OUTCOME).collect()
    types = {key: _common_type(earlier.schema[key], arrived.schema[key]) for key in keys}
    earlier, arrived = (
        rows.with_columns(_widened(rows[key], dtype) for key, dtype in types.items())
        for rows in (earlier, arrived)
    )
    if past.roles.id and new.roles.id:  # the history may hold the new rows too, and they count once
        again = _PLAIN_ID.is_in(arrived.select(_PLAIN_ID).to_series().implode())
        later = earlier.filter(pl.col(TIME) >= new.first).filter(~again.fill_null(False))
        earlier = pl.concat([earlier.filter(pl.col(TIME) < new.first), later])
    both = pl.concat([earlier, arrived.drop(ROW)], how="diagonal").with_row_index(ROW)
    return timing.apply(both.lazy()), np.arange(earlier.height, both.height, dtype=np.uint32), scored


def _with_labels(new: Transactions, past: Transactions | None) -> pl.LazyFrame:
    """The new rows, with whatever labels the history has for them."""
    if not (past and past.roles.id and new.roles.id and new.first):
        return new.rows
    known = past.rows.filter(pl.col(TIME) >= new.first, pl.col(LABEL).is_not_null() | pl.col(DECLINED))
    labels = known.select(_PLAIN_ID, *_OUTCOME).unique("ff:plain", keep="first")
    rows = new.rows.with_columns(_PLAIN_ID)
    # The history may be the older export, and not know of a fraud yet, or of its report time.
    frauds = rows.filter(pl.col(LABEL) == 1).select("ff:plain", undated=pl.col(REPORTED).is_null())
    labels = labels.join(frauds.unique("ff:plain", keep="first"), on="ff:plain", how="left")
    news = pl.col("undated").is_null() | (pl.col("undated") & pl.col(LABEL).eq_missing(1))
    labels = labels.filter(news).drop("undated")
    return rows.update(labels, on="ff:plain", maintain_order="left").drop("ff:plain")


def _common_type(earlier: pl.DataType, new: pl.DataType) -> pl.DataType:
    """One in which equal values stay equal: as text, 5 and 5.0 would differ."""
    if earlier == new or new.is_temporal():
        return new
    numbers = earlier.is_numeric() and new.is_numeric() and (earlier.is_float() or new.is_float())
    return pl.Float64() if numbers else pl.String()


def _widened(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """A narrow float's 0.1 becomes the wide one's only by way of text."""
    return (column.cast(pl.String) if column.dtype == pl.Float32 != dtype else column).cast(dtype)
