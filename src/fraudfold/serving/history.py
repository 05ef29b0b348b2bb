"""Join newly arrived transactions to their history."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudfold.columns import AMOUNT, CARD, DECLINED, ID, LABEL, REPORTED, ROW, STAMP, TIME, literal_col
from fraudfold.data.parse.ids import plain_code
from fraudfold.data.transactions import Transactions
from fraudfold.features.spec import FeatureSpec
from fraudfold.validation.label_timing import LabelTiming


def after_history(
    new: Transactions, past: Transactions | None, spec: FeatureSpec, timing: LabelTiming
) -> tuple[pl.LazyFrame, NDArray[np.uint32], pl.DataFrame]:
    """All the rows that features need, the ROWs of the new ones among them, and those in time order."""
    arrived = new.rows.collect()
    scored = arrived.select(ROW, ID, TIME, STAMP, CARD, AMOUNT, *map(literal_col, spec.history_columns))
    if past is None or not spec.keys:
        return timing.apply(arrived.lazy()), scored[ROW].to_numpy(), scored

    assert new.first and new.last
    keys = [ID, CARD, *spec.history_columns]
    recent = past.rows.filter(pl.col(TIME).is_between(new.first - spec.lookback, new.last))
    earlier = recent.select(*map(literal_col, keys), TIME, AMOUNT, LABEL, REPORTED, DECLINED).collect()
    types = {key: _common_type(earlier.schema[key], arrived.schema[key]) for key in keys}
    earlier, arrived = (
        rows.with_columns(_widened(rows[key], dtype) for key, dtype in types.items())
        for rows in (earlier, arrived)
    )
    if past.roles.id and new.roles.id:
        # The history may hold the new rows too. They count once, and keep whatever labels it has for them.
        if types[ID] == pl.String:
            recent_id = pl.when(pl.col(TIME) >= new.first).then(pl.col(ID))
            earlier, arrived = (
                rows.with_columns(plain_code(recent_id).alias(ID)) for rows in (earlier, arrived)
            )
        again = pl.col(ID).is_in(arrived[ID].implode()) & (pl.col(TIME) >= new.first)
        outcome = (LABEL, REPORTED, DECLINED)
        labels = earlier.filter(again, pl.col(LABEL).is_not_null() | pl.col(DECLINED)).select(ID, *outcome)
        arrived = arrived.update(labels.unique(ID, keep="first"), on=ID, maintain_order="left")
        earlier = earlier.filter(~again.fill_null(False))
    both = pl.concat([earlier, arrived.drop(ROW)], how="diagonal").with_row_index(ROW)
    return timing.apply(both.lazy()), np.arange(earlier.height, both.height, dtype=np.uint32), scored


def _common_type(earlier: pl.DataType, new: pl.DataType) -> pl.DataType:
    """One in which equal values stay equal: as text, 5 and 5.0 would differ."""
    if earlier == new or new.is_temporal():
        return new
    numbers = earlier.is_numeric() and new.is_numeric() and (earlier.is_float() or new.is_float())
    return pl.Float64() if numbers else pl.String()


def _widened(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """A narrow float's 0.1 becomes the wide one's only by way of text."""
    return (column.cast(pl.String) if column.dtype == pl.Float32 != dtype else column).cast(dtype)
