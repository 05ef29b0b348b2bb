"""Decide which of the file's own columns a model may see."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

from fraudfold.data import column_named
from fraudfold.data.transactions import ID, LABEL, REPORTED, ROW, TIME, Transactions, in_order
from fraudfold.errors import InputError
from fraudfold.features.leaks import Isolation, isolation
from fraudfold.features.recipe import Feature
from fraudfold.findings import Finding
from fraudfold.validation import LabelTiming

SAMPLE_GENUINE, SAMPLE_FRAUDS = 50_000, 20_000
_LABEL_WORDS = re.compile("fraud|charge.?back|disput|label", re.IGNORECASE)
_NOT_FEATURES = {"key": "an id", "time": "a raw time", "text": "free text"}


@dataclass(frozen=True)
class Screening:
    """The columns kept, ages derived from other times, and why each other column is left out."""

    kept: tuple[Feature, ...]
    ages: tuple[Feature, ...]
    dropped: dict[str, str]
    excluded: frozenset[str]
    suspects: dict[str, Isolation]

    def findings(self, used: Sequence[str]) -> list[Finding]:
        """A warning for each suspect column that a model did use."""
        return [
            Finding(
                "suspected_leak",
                f"{name} alone picks out {found.recall:.0%} of known frauds, with {found.precision:.0%} precision. "
                "It may have been filled in after the fraud was known.",
                f"If it is not known when the payment is made, add --exclude {name}.",
            )
            for name, found in self.suspects.items()
            if name in used
        ]


def own_feature(tx: Transactions, column: str) -> Feature:
    """One of the file's columns, asked for by name."""
    if column in (tx.roles.label, tx.roles.label_time):
        raise InputError(f"{column} tells the label, so it cannot be a feature. Leave it out.")
    if tx.kinds[column] == "time":
        raise InputError(
            f"{column} is a raw time, which no model can use. Leave it out; the hour is derived for you."
        )
    numeric = tx.kinds[column] != "category" and tx.rows.collect_schema()[column].is_numeric()
    return Feature(column, "number" if numeric else "category", column)


def screen(
    tx: Transactions,
    timing: LabelTiming,
    *,
    test_start: datetime | None,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
) -> Screening:
    """Screen on the rows that are mature at `test_start`, with their labels as known then."""
    included = {column_named(tx, name, "--include") for name in include}
    excluded = {column_named(tx, name, "--exclude") for name in exclude}
    if both := included & excluded:
        raise InputError(f"{both.pop()} is named by both --include and --exclude. Choose one.")
    roles = tx.roles
    playing = {
        roles.label,
        roles.label_time,
        roles.card,
        roles.id,
        roles.weight,
        *roles.time,
        *roles.entities,
    }
    dropped: dict[str, str] = {}
    features = []
    for column, kind in tx.kinds.items():
        if column in included:
            features.append(own_feature(tx, column))
        elif column in excluded:
            dropped[column] = "excluded"
        elif column in playing:
            continue
        elif column in tx.barred or kind in _NOT_FEATURES:
            dropped[column] = tx.barred.get(column) or _NOT_FEATURES[kind]
            if kind == "time" and column not in tx.barred and tx.first:
                features.append(Feature(f"hours_since_{column}", "hours_since", column))
        else:
            features.append(own_feature(tx, column))

    sample, label, weight = _sample(tx, timing, test_start, features)
    kept, suspects = [], {}
    for feature in features:
        values = sample[feature.name]
        found = isolation(values, label, weight)
        reason = _fault(
            feature, values, found, amount=feature.column == roles.amount, timed=tx.first is not None
        )
        if found.suspect and feature.column != roles.amount:
            suspects[feature.name] = found
        if reason is None or feature.column in included:
            kept.append(feature)
        else:
            dropped.setdefault(str(feature.column), reason)
    ages = tuple(feature for feature in kept if feature.measure == "hours_since")
    return Screening(tuple(f for f in kept if f not in ages), ages, dropped, frozenset(excluded), suspects)


def _sample(
    tx: Transactions, timing: LabelTiming, test_start: datetime | None, features: list[Feature]
) -> tuple[pl.DataFrame, np.ndarray, np.ndarray]:
    """Every n-th row of each class, in time order, with the weights that undo the sampling."""
    rows = timing.apply(tx.rows).filter(pl.col(LABEL).is_not_null())
    if test_start is not None:
        known = (pl.col(REPORTED) <= test_start).fill_null(False).cast(pl.Int8)
        rows = rows.filter(pl.col(TIME) < test_start - timing.delay).with_columns(known.alias(LABEL))
    total, frauds = (
        rows.select(pl.len(), pl.col(LABEL).cast(pl.Int64).sum()).collect(engine="streaming").row(0)
    )
    steps = np.array([(total - frauds) // SAMPLE_GENUINE + 1, frauds // SAMPLE_FRAUDS + 1])
    schema = rows.collect_schema()
    values = rows.select(TIME, ID, ROW, LABEL, *(feature.expression(schema) for feature in features))
    parts = [
        values.filter(pl.col(LABEL) == fraud).gather_every(int(step)) for fraud, step in enumerate(steps)
    ]
    sample = in_order(pl.concat(parts).collect(engine="streaming"))
    label = sample[LABEL].to_numpy()
    return sample, label, steps[label].astype(np.float64)


def _fault(feature: Feature, values: pl.Series, found: Isolation, *, amount: bool, timed: bool) -> str | None:
    if amount:
        return None
    filled = values.drop_nulls()
    distinct = filled.n_unique()
    if distinct + values.has_nulls() <= 1:
        return "has one value only"
    if found.gives_away or (found.pure and _LABEL_WORDS.search(feature.name)):
        return "gives the label away"
    if feature.measure == "hours_since":
        return "comes after the transaction" if len(filled) < len(values) / 2 else _counts_time(filled)
    if len(filled) >= 100 and distinct > 0.95 * len(filled):
        whole = feature.measure == "number" and (filled.cast(pl.Float64).to_numpy() % 1 == 0).all()
        if timed and whole and _counts_time(filled):
            return "merely counts time"
        if feature.measure == "category" or (whole and _spread_evenly(filled)):
            return "an id"
    return _counts_time(filled) if timed and distinct > 1 else None


def _counts_time(values: pl.Series) -> str | None:
    """Values in time order that only ever go one way, bar a little jitter; or levels that never return."""
    if len(values) < 20:
        return None
    if not values.dtype.is_numeric():
        return "merely counts time" if values.rle().len() == values.n_unique() else None
    if values.is_sorted() or values.is_sorted(descending=True):
        return "merely counts time"
    rank = values.gather_every(len(values) // 5000 + 1).rank().to_numpy()
    steady = rank.std() > 0 and abs(np.corrcoef(rank, np.arange(len(rank)))[0, 1]) > 0.99
    return "merely counts time" if steady else None


def _spread_evenly(values: pl.Series) -> bool:
    """Serial numbers fill their range evenly, where balances and amounts in cents bunch at the low end."""
    low, middle, high = np.quantile(values.cast(pl.Float64).to_numpy(), [0.01, 0.5, 0.99])
    return bool(0.4 < (middle - low) / (high - low) < 0.6 and low >= 0)
