"""Keys that only their values show: many different ids, each of which comes back."""

import numpy as np
import polars as pl

from fraudfold.conditions import setting
from fraudfold.data.infer.early_rows import sample_times
from fraudfold.data.infer.profile import FEW, FEW_LEVELS, Profile, pairs
from fraudfold.data.infer.rules import MOST_ENTITIES, UNITS, WHEN, could_be_key
from fraudfold.data.parse import dates
from fraudfold.data.parse.ids import compound, spelled
from fraudfold.data.schema import Schema
from fraudfold.errors import InputError
from fraudfold.io.raw_table import SAMPLE, RawTable

_NO_KEY = WHEN | UNITS | {"measure", "amount", "value", "step", "code"}
_NO_CARD = _NO_KEY | {"tx", "address", "device", "contact", "session", "basket", "cart"}
_FEWEST_LEVELS = 2 * FEW  # with fewer, a category serves better
_VERSION = r"[A-Za-z][ /][0-9]+\.[0-9]|^[0-9]+\.[0-9]+\.[0-9]+$"
_KEY, _OTHER, _TIME = pl.col("key"), pl.col("other"), pl.col("time")


def key_cells(table: RawTable, schema: Schema, name: str) -> pl.Expr:
    """A key as text, be it one column or several."""
    return compound([spelled(table.text(part)) for part in schema.parts(name)])


def repeating_keys(table: RawTable, schema: Schema, names: list[str]) -> list[str]:
    """Those of the columns that deserve a history, as far as there is room. Columns named as ids go first."""
    roles = schema.roles
    keys, found = list(filter(None, (roles.card, *roles.entities))), list[str]()
    times = sample_times(table, roles.time, schema.time_format)
    for column in sorted((Profile(table, name) for name in names), key=lambda c: "id" not in c.words):
        if len(keys) > MOST_ENTITIES or not _holds_ids(column, schema.kinds[column.name]):
            continue
        rows = pl.DataFrame({"key": table.sample(key_cells(table, schema, column.name)), "time": times})
        others = (rows.with_columns(other=table.sample(key_cells(table, schema, key))) for key in keys)
        if _comes_back(rows.drop_nulls(), table.size) and not any(
            _follows_from_other(both.drop_nulls(), column) for both in others
        ):
            keys.append(column.name)
            found.append(column.name)
    return found


def check_card(table: RawTable, schema: Schema, names: list[str]) -> None:
    """Different people share a name. An id that tells them apart may be the card, or only a device."""
    card = schema.roles.card
    if not card or schema.reasons["card"] == "given" or "name" not in (holder := Profile(table, card)).words:
        return
    holders = table.sample(key_cells(table, schema, card))
    for column in (Profile(table, name) for name in (*names, *(link.own for link in schema.links))):
        if column.distinct <= holder.distinct or column.words & _NO_CARD or not could_be_key(column):
            continue
        rows = pl.DataFrame({"key": table.sample(key_cells(table, schema, column.name)), "other": holders})
        if column.mean_duplicates >= 0.5 and rows.drop_nulls().n_unique() <= 1.02 * column.distinct:
            raise InputError(
                f"{column.name} and {card} could each be the card: the first tells apart rows that share a "
                f"name. Choose one: {setting('--card', column.name)} or {setting('--card', card)}"
            )


def _holds_ids(column: Profile, kind: str) -> bool:
    if kind not in ("key", "category", "number") or column.words & _NO_KEY:
        return False
    if (
        (kind == "number" and not _serial_numbers(column))
        or not could_be_key(column)
        or column.matches(_VERSION) > 0.5
    ):
        return False
    least = _FEWEST_LEVELS if kind == "category" else FEW
    # Among words without figures, as among cities or browsers, a few levels hold many of the rows.
    most = 0.5 if kind != "category" or column.matches("[0-9@]") > 0.9 else 0.03
    return column.distinct > least and column.coverage > 0.2 and column.top_share < most


def _serial_numbers(column: Profile) -> bool:
    """Long numbers of about one size, which are neither round, as sums of money are, nor times."""
    values = np.unique(column.values.cast(pl.Float64, strict=False).drop_nulls().to_numpy())
    if len(values) < FEW_LEVELS:
        return False
    low, high = values[len(values) // 10], values[-len(values) // 10]
    alike = (low >= 1e4 and high < 1.2 * low) or (low >= 1e5 and "id" in column.words)
    if not alike or np.mean(values % 10 == 0) > 0.5:
        return False
    return not column.is_unix and column.share(dates.is_date(spelled(pl.col("cell")))) < 0.8


def _comes_back(rows: pl.DataFrame, size: int) -> bool:
    """Many values repeat, and not only in one run, as the number of a batch or of an order's lines does."""
    counts = rows["key"].unique_counts().sort(descending=True)[1:]  # the commonest may stand for "none"
    repeats = rows.height - rows["key"].n_unique()
    returns = rows.sort(_TIME, _KEY)["key"].rle().len() - rows["key"].n_unique()
    # A sample of one row in n holds one in n of the rows that share a row's value.
    shared_with = pairs(counts) / max(int(counts.sum()), 1) * max(1, size / SAMPLE)
    return (counts > 1).sum() >= 10 and shared_with >= 0.5 and returns > repeats / 10


def _follows_from_other(rows: pl.DataFrame, column: Profile) -> bool:
    """It groups the rows as another key does, describes that key in words, or numbers its payments."""
    own, other, both = (pairs(rows.group_by(by).len()["len"]) for by in (_KEY, _OTHER, (_KEY, _OTHER)))
    if column.matches("[0-9@]") < 0.5:
        return both > 0.9 * other
    steps = rows.select(_KEY.cast(pl.Float64, strict=False), _OTHER, _TIME).sort(_TIME, _KEY)
    rising = steps.select((_KEY.diff().over(_OTHER) > 0).mean()).item() or 0
    return both > 0.9 * (own + other - both) or rising > 0.95
