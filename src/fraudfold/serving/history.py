"""Join newly arrived transactions to their history."""

from datetime import timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudfold.columns import AMOUNT, CARD, DECLINED, ID, LABEL, REPORTED, ROW, STAMP, TIME, literal_col
from fraudfold.data.transactions import Transactions
from fraudfold.durations import DAY, floor, format_span, format_time
from fraudfold.errors import InputError
from fraudfold.features.spec import FeatureSpec
from fraudfold.models.encoding import respelled
from fraudfold.validation.label_timing import LabelTiming


def check_history(new: Transactions, past: Transactions | None, needed: timedelta) -> None:
    """Refuse a history that starts too late or ends too early, since features would quietly be wrong."""
    if not needed or new.first is None:
        return
    since = new.first - needed
    need = f"The model needs {format_span(needed)} of history, from {format_time(floor(since, DAY))}"
    if past is None or past.first is None or past.last is None:
        raise InputError(f"{need}. Give it with --history.")
    days = past.rows.select(pl.col(TIME).dt.truncate("1d").unique().sort().diff().max()).collect().item()
    quiet = days or DAY
    if past.first > since + quiet:
        have = format_span(max(new.first - past.first, timedelta()))
        raise InputError(
            f"{need}, and {past.name} has {have}, from {format_time(past.first)}. Export more of it."
        )
    if new.first - past.last > 2 * quiet:
        raise InputError(
            f"{past.name} ends on {format_time(past.last)}, {format_span(new.first - past.last)} before the "
            "new rows start. Add the transactions in between to --history; they need no labels."
        )
    if past.last > new.first and not (past.roles.id and new.roles.id):
        raise InputError(
            f"{past.name} runs past the first new row, {format_time(new.first)}, and without ids some rows "
            "could count twice. End the history there."
        )


def after_history(
    new: Transactions, past: Transactions | None, spec: FeatureSpec, timing: LabelTiming
) -> tuple[pl.LazyFrame, NDArray[np.uint32], pl.DataFrame]:
    """All the rows that features need, the ROWs of the new ones among them, and those in time order."""
    arrived = new.rows.with_columns(pl.lit(None, pl.Int8).alias(LABEL)).collect()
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
    categories = (arrived[name] for name in spec.history_columns if new.kinds.get(name) == "category")
    arrived = arrived.with_columns(
        respelled(each, earlier[each.name].drop_nulls().unique()) for each in categories
    )
    if past.roles.id and new.roles.id:
        # The history may hold the new rows too. They count once, and keep whatever labels it has for them.
        again = pl.col(ID).is_in(arrived[ID].implode()) & (pl.col(TIME) >= new.first)
        outcome = (LABEL, REPORTED, DECLINED)
        labels = earlier.filter(again).select(ID, *outcome).unique(ID, keep="first")
        arrived = arrived.drop(outcome).join(labels, on=ID, how="left", maintain_order="left")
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
