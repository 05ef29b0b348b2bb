"""Why a transaction scores high: the reasons in the daily queue."""

from typing import Any

import numpy as np
import polars as pl

from fraudfold.data.shared_levels import shared_levels
from fraudfold.features.spec import FeatureSpec
from fraudfold.models.encoding import FEWEST_ROWS, middle
from fraudfold.models.training import Model

REASONS = 3


def typical_row(table: pl.DataFrame, cards: pl.Series) -> dict[str, Any]:
    """Each number's median, and each category's commonest level among those that many people share."""
    return {each.name: middle(each) if each.dtype.is_numeric() else _commonest(each, cards) for each in table}


def _commonest(column: pl.Series, cards: pl.Series) -> Any:
    shared = column.is_in(shared_levels(column, cards, rows=FEWEST_ROWS).implode())
    return column.filter(shared.fill_null(True)).mode().sort(nulls_last=True).first()


def main_reasons(model: Model, table: pl.DataFrame, typical: dict[str, Any], spec: FeatureSpec) -> pl.Series:
    """For each row, the features that raise its score most, with their values."""
    if table.is_empty():
        return pl.Series(dtype=pl.String)
    X = model.preprocessor(table)
    pushes = model.fitted.contributions(X)
    if pushes is None:
        # Without the library's own attribution: how far the score falls if that one feature were typical.
        score, falls = model.scores(X)[0], []
        for name, dtype in table.schema.items():
            plain = table.with_columns(pl.lit(typical[name]).cast(dtype, strict=False).alias(name))
            falls.append(score - model.scores(model.preprocessor(plain))[0])
        pushes = np.column_stack(falls)
    reasons = []
    for push, row in zip(pushes, table.iter_rows(named=True), strict=True):
        names = [table.columns[at] for at in np.argsort(-push, kind="stable")[:REASONS] if push[at] > 0]
        reasons.append("; ".join(f"{n} is {_short(row[n])} (typical: {_short(typical[n])})" for n in names))
    return pl.Series(reasons, dtype=pl.String)


def _short(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return "blank" if value is None else str(value)
