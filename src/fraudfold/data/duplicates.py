"""Rows that repeat another's id."""

import math
import shlex

import numpy as np
import polars as pl

from fraudfold.columns import AMOUNT, CARD, ID, LABEL, REPORTED, ROW, TIME
from fraudfold.data.parse.ids import MANGLED
from fraudfold.data.quality import usable_rows
from fraudfold.data.schema import Schema
from fraudfold.data.typed_rows import typed_rows, with_roles
from fraudfold.errors import InputError
from fraudfold.io.raw_table import RawTable, memoised

_HASHES_AT_ONCE = 32_000_000


@memoised
def find_duplicates(table: RawTable, schema: Schema) -> tuple[pl.DataFrame, int]:
    """ROW and ID of each repeat, and how many of them differ in time, amount or card.

    The row that stays is a fraud if any is, with the earliest report.
    """
    rows = with_roles(typed_rows(table, schema).rows, schema.roles)
    if not schema.roles.id or not (hashes := _repeated_hashes(rows, table.size)).len():
        return pl.DataFrame(schema={ROW: pl.UInt32}), 0
    suspects = (
        rows.filter(pl.col(ID).is_not_null(), pl.col(ID).hash().is_in(hashes.implode()))
        .select(ROW, ID, TIME, AMOUNT, CARD, LABEL, REPORTED)
        .filter(~pl.col(ID).cast(pl.String).str.contains(MANGLED))
        .collect(engine="streaming")
        .sort(LABEL, REPORTED, ROW, descending=[True, False, False], nulls_last=True)
    )
    alike = pl.struct(ID, TIME, AMOUNT, CARD)
    key = pl.col(ID) if schema.unique_id else alike  # rows to score may number themselves afresh
    clashes = suspects.select(alike.n_unique() - key.n_unique()).item()
    return suspects.filter(~key.is_first_distinct()), clashes


def check_repeats(table: RawTable, schema: Schema) -> None:
    """Most of a file is never set aside. Half may be, as when every row was exported twice."""
    repeats, clashes = find_duplicates(table, schema)
    aside = repeats.height and repeats.height + table.count(~usable_rows(table, schema))
    if 2 * aside <= table.size:
        return
    name = str(schema.roles.id)
    if 2 * clashes > repeats.height:
        fix = (
            f"They differ in time, amount or card, so {name} is not the transaction's id. Use `--id none`, "
            f"with `--card {shlex.quote(name)}` if it is the card or customer."
        )
    else:
        fix = "Give each row once, in files that overlap less, or add `--id none` if they are all separate."
    raise InputError(
        f"{aside:,} of {table.size:,} rows ({aside / table.size:.0%}) would be set aside, "
        f"mainly for repeating another row's {name}. {fix}"
    )


def _repeated_hashes(rows: pl.LazyFrame, size: int) -> pl.Series:
    """Sorting eight bytes a row, a part of the ids at a time, takes far less memory than a hash table."""
    parts, found = math.ceil(size / _HASHES_AT_ONCE), []
    for part in range(parts):
        query = rows.select(ID).drop_nulls().select(pl.col(ID).hash()).filter(pl.col(ID) % parts == part)
        hashes = query.collect(engine="streaming").to_series().to_numpy(writable=True)
        hashes.sort()
        found.append(np.unique(hashes[1:][hashes[1:] == hashes[:-1]]))
    return pl.Series(np.concatenate(found))
