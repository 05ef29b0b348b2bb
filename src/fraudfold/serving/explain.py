"""Why a transaction scores as it does, in an investigator's words."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from fraudfold.columns import CARD, literal_col
from fraudfold.data.schema import Schema
from fraudfold.data.shared_levels import shared_levels
from fraudfold.features.spec import Feature, FeatureSpec
from fraudfold.models.attribution import contributions
from fraudfold.models.encoding import FEWEST_ROWS, middle, respelled
from fraudfold.models.training import Model

REASONS = 3
# A queue has many rows, and needs only the leading features of each.
QUEUE_ORDERS, ROW_ORDERS = 2, 64


def typical_row(table: pl.DataFrame, cards: pl.Series, spec: FeatureSpec) -> dict[str, Any]:
    """Each number's median, and each category's commonest level among those that many people share.

    Either may be blank: a number is if most of its values are. Where the table shows that a row lacks a
    history feature's key, that row has no say in it.
    """
    typical = {}
    for feature, column in zip(spec.features, table, strict=True):
        keyed = pl.all_horizontal(True, *(literal_col(n).is_not_null() for n in feature.key if n in table))
        column = table.select(literal_col(column.name).filter(keyed)).to_series()
        typical[column.name] = _median(column) if column.dtype.is_numeric() else _commonest(column, cards)
    return typical


def _median(column: pl.Series) -> float | None:
    return None if 2 * column.null_count() > len(column) else middle(column)


def _commonest(column: pl.Series, cards: pl.Series) -> Any:
    shared = column.is_in(shared_levels(column, cards, rows=FEWEST_ROWS).implode())
    return column.filter(shared.fill_null(True)).mode().sort(nulls_last=True).first()


def main_reasons(
    model: Model,
    table: pl.DataFrame,
    typical: dict[str, Any],
    spec: FeatureSpec,
    schema: Schema | None = None,
    keys: pl.DataFrame | None = None,
    *,
    dates_only: bool = False,
) -> pl.Series:
    """For each row, the unusual features that raise its score most. `keys` has its card and other keys."""
    if table.is_empty():
        return pl.Series(dtype=pl.String)
    pushes, reasons = contributions(model, table, typical, orders=QUEUE_ORDERS)[:, :-1], []
    # A model takes 5 for the code 05, so that is no difference to report.
    codes = [name for name in spec.categories if isinstance(typical[name], str)]
    table = table.with_columns(respelled(table[name].cast(pl.String), [typical[name]]) for name in codes)
    for place, (push, row) in enumerate(zip(pushes, table.iter_rows(), strict=True)):
        own, found = {} if keys is None else keys.row(place, named=True), dict[str, str]()
        for at in np.argsort(-push, kind="stable"):
            if push[at] <= 0 or len(found) == REASONS:
                break
            feature, value = spec.features[at], row[at]
            usual, blank = typical[feature.name], _blank_key(feature, own)
            phrase, as_usual = (spec.phrase(feature, each, schema) for each in (value, usual))
            if phrase.lower() != as_usual.lower():
                comparison = feature.wording.comparison(value, usual, spec.reach(feature))
                found.setdefault(blank or phrase, blank or phrase + _caveat(feature, dates_only) + comparison)
        reasons.append("; ".join(found.values()))
    return pl.Series(reasons, dtype=pl.String)


def explanation(
    model: Model,
    table: pl.DataFrame,
    typical: dict[str, Any],
    spec: FeatureSpec,
    schema: Schema,
    keys: Mapping[str, Any],
    *,
    dates_only: bool,
) -> pl.DataFrame:
    """Every feature of a table's one row, largest absolute contribution first."""
    *parts, base = contributions(model, table, typical, orders=ROW_ORDERS)[0]
    rows = [
        (
            feature.name,
            _blank_key(feature, keys) or spec.phrase(feature, value, schema) + _caveat(feature, dates_only),
            _text(value),
            _text(typical[feature.name]),
            part,
            base,
        )
        for feature, value, part in zip(spec.features, table.row(0), parts, strict=True)
    ]
    columns = dict.fromkeys(("feature", "meaning", "value", "typical"), pl.String)
    frame = pl.DataFrame(rows, columns | dict.fromkeys(("contribution", "base"), pl.Float64), orient="row")
    return frame.sort(pl.col("contribution").abs(), descending=True, maintain_order=True)


def _caveat(feature: Feature, dates_only: bool) -> str:
    """History holds strictly earlier rows, and a date alone does not say which of a day's are."""
    unlabelled = any(leaf.from_history and not leaf.definition.uses_labels for leaf in feature.leaves)
    return ", not counting others that day" if dates_only and unlabelled else ""


def _blank_key(feature: Feature, keys: Mapping[str, Any]) -> str | None:
    """A row without the key looks like one whose key has no past, which would be the wrong thing to say."""
    needed = {name: name for name in feature.key}
    needed |= {CARD: "card"} if CARD in feature.definition.inputs else {}
    return next((f"{name} is blank" for key, name in needed.items() if keys.get(key, "") is None), None)


def _text(value: Any) -> str | None:
    """Numbers and levels share a column. Seven digits are what a float32 holds."""
    return None if value is None else f"{value:.7g}" if isinstance(value, float) else str(value)
