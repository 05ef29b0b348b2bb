"""The time, card and label of the frames that scikit-learn passes around."""

from typing import Any

import numpy as np
import polars as pl

from fraudfold.data.apply_schema import apply_schema
from fraudfold.data.infer_schema import complete_schema
from fraudfold.data.options import ReadOptions
from fraudfold.data.parse.times import given_format
from fraudfold.data.schema import Schema
from fraudfold.data.transactions import Kind, Roles, Transactions
from fraudfold.errors import InputError, suggest
from fraudfold.io.raw_table import load, plain_errors

CLOCK_OPTIONS = ("timezone", "time_unit", "date_order", "time_format")
_LABEL = "y (the label)"


def transactions_of(X: Any, y: Any, *, time: str, card: str | None, **clock: Any) -> Transactions:
    """Read those columns as a backtest would, so that both see the same days. ROW is the position in X."""
    names = [time] if card is None else [time, card]
    if not hasattr(X, "columns"):
        raise InputError(f"X must be a pandas or Polars frame with a column {time}, not {type(X).__name__}.")
    for name in names:
        if name not in X.columns:
            raise InputError(f"X has no column {name}. {suggest(name, map(str, X.columns))}")
    label = np.zeros(len(X), dtype=np.int8) if y is None else np.asarray(y).ravel()
    if len(label) != len(X):
        raise InputError(f"X has {len(X):,} rows and y has {len(label):,}. They must match.")
    if isinstance(X, pl.DataFrame):
        frame = X.select(names).with_columns(pl.Series(_LABEL, label))
    else:
        frame = X[names].reset_index(drop=True).assign(**{_LABEL: label})
    with plain_errors():
        table = load(frame)
        time, card = table.named(time, "--time"), card and table.named(card, "--card")
        kinds: dict[str, Kind] = {time: "time", _LABEL: "number"}
        if card:
            kinds[card] = "key"
        draft = Schema(Roles((time,), _LABEL, card), kinds, given_format(ReadOptions(frame, **clock)))
        tx = apply_schema(table, complete_schema(table, draft)[0])
    if tx.size < len(X):
        reason = tx.set_aside["reason"][0]
        raise InputError(f"{len(X) - tx.size:,} rows of X are unusable: {reason}. Drop them first.")
    return tx
