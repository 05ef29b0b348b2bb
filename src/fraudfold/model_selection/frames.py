"""The time, card and label of the frames that scikit-learn passes around."""

from typing import Any

import numpy as np
import polars as pl

from fraudfold.data.read import read
from fraudfold.data.transactions import Transactions
from fraudfold.errors import InputError, suggest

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
    off: dict[str, Any] = dict.fromkeys(("amount", "id", "entity", "label_time"), "none")
    tx = read(frame, time=time, card=card or "none", label=_LABEL, **off, **clock)
    if tx.size < len(X):
        raise InputError(
            f"{len(X) - tx.size:,} rows of X are unusable: {tx.set_aside['reason'][0]}. Drop them first."
        )
    return tx
