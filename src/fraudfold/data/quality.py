"""Which rows cannot be used: unreadable ones, far-off times and repeats."""

import math
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from fraudfold.columns import AMOUNT, CARD, ID, LABEL, REPORTED, ROW, TIME
from fraudfold.data.parse.ids import MANGLED
from fraudfold.data.schema import TOLERANCE, Schema
from fraudfold.durations import DAY, TICK
from fraudfold.errors import InputError
from fraudfold.findings import Finding
from fraudfold.io.raw_table import RawTable, shown

# Each reason to set a row aside, the role whose cells show it, and what to do if it is common.
_FAULTS = {
    "more cells than the header": ("", "Put quotation marks around cells that contain the separator"),
    "no time": ("time", "Check --time"),
    "unreadable time": ("time", "Check --time and --date-order"),
    "far-off time": ("time", "Check --time and --time-unit"),
    "unreadable label": ("label", "Check --label and --fraud-value"),
    "unreadable amount": ("amount", "Check --amount"),
    "repeated id": ("id", "Check --id"),
}
FAULT, FAULTS = "ff:fault", pl.Enum(list(_FAULTS))

_PLACEHOLDERS = ((date(1970, 1, 2) - date(1970, 1, 1)).days, (date(2099, 1, 1) - date(1970, 1, 1)).days)
_HASHES_AT_ONCE = 32_000_000
_MOST_CLASHES = 0.2  # the share of rows that may reuse a guessed id for another transaction


def fault(reason: str) -> pl.Expr:
    return pl.lit(reason, FAULTS)


def far_off(table: RawTable, time: pl.Expr, layout: Schema) -> pl.Expr | None:
    """Where a time is a placeholder, or one of a few beyond a long silence."""
    day = time.to_physical() // (DAY // TICK)
    counts = (
        table.frame.select(day=day).drop_nulls().group_by("day").len().collect(engine="streaming").sort("day")
    )
    days, rows = counts["day"].to_numpy(), counts["len"].to_numpy().astype(np.int64)
    if len(days) < 2:
        return None
    real = (days > _PLACEHOLDERS[0]) & (days < _PLACEHOLDERS[1])
    kept = days
    if layout.spelling.dated and real.any() and days[real][0] > 1_000:
        kept, rows = days[real], rows[real]
    low, high = 0, len(kept) - 1
    if not layout.settled:  # new rows may follow a saved model's history after any gap
        total = rows.sum()
        few = int(TOLERANCE * total)
        low, high = map(int, np.searchsorted(np.cumsum(rows), [few + 1, total - few]))
        span = kept[high] - kept[low] + 1
        silences = np.flatnonzero(np.diff(kept) > max(7, min(span, 30), 20 * span / (high - low + 1)))
        low = max((int(gap) + 1 for gap in silences if gap < low), default=0)
        high = min((int(gap) for gap in silences if gap >= high), default=len(kept) - 1)
    if (kept[low], kept[high]) == (days[0], days[-1]):
        return None
    return ~day.is_between(int(kept[low]), int(kept[high]))


def unreadable_rows(table: RawTable, reason: pl.Expr, layout: Schema) -> pl.DataFrame:
    """ROW and FAULT of the rows that have one. Too many are an error."""
    count = table.ask(reason.count())[0]
    found = table.first(reason, reason.is_not_null(), min(count, int(TOLERANCE * table.size) + 1_000)).rename(
        {"value": FAULT}
    )
    if count <= TOLERANCE * table.size:
        return found
    commonest = found[FAULT].mode().sort()[0]
    role, fix = _FAULTS[commonest]
    named = getattr(layout.roles, role, ())
    names = [named] if isinstance(named, str) else named
    examples = []
    for row in found.filter(pl.col(FAULT) == commonest)[ROW].head(3):
        cells = table.rows_at(pl.Series([row], dtype=pl.UInt32))
        values = [shown(cells.select(table.text(name)).item()) for name in names]
        examples.append(" ".join([*values, table.place(row)]))
    where = f" in {' and '.join(names)}" if names else ""
    raise InputError(
        f"{count:,} of {table.size:,} rows ({count / table.size:.1%}) cannot be used, and at most "
        f"{TOLERANCE:.0%} may be set aside. The main reason is {commonest}{where}: {'; '.join(examples)}. "
        f"{fix}, or mend those rows."
    )


def repeated_rows(rows: pl.LazyFrame, size: int, layout: Schema) -> pl.Series:
    """ROW of each repeat of an id. The row that stays is a fraud if any is, with the earliest report.

    A guessed id that different transactions share is no id, and is taken out of the layout.
    """
    name = layout.roles.id
    if not (hashes := _repeated_hashes(rows, size)).len():
        return pl.Series(ROW, [], pl.UInt32)
    same = pl.struct(ID, TIME, AMOUNT, CARD)
    suspects = (
        rows.filter(pl.col(ID).is_not_null(), pl.col(ID).hash().is_in(hashes.implode()))
        .select(ROW, ID, TIME, AMOUNT, CARD, LABEL, REPORTED)
        .filter(~pl.col(ID).cast(pl.String).str.contains(MANGLED))
        .collect(engine="streaming")
        .sort(LABEL, REPORTED, ROW, descending=[True, False, False], nulls_last=True)
    )
    # Rows to score may number themselves afresh, so there only a row that is alike throughout is a repeat.
    again = suspects.filter(~(same if layout.settled else pl.col(ID)).is_first_distinct())
    clashes = 0 if layout.settled else suspects.select(same.n_unique() - pl.col(ID).n_unique()).item()
    if clashes > _MOST_CLASHES * size and layout.reasons["id"] != "given":
        layout.roles = replace(layout.roles, id=None)
        del layout.reasons["id"]
        message = f"{name} is not taken for the id: {clashes:,} rows share it with a different transaction."
        layout.findings.append(
            Finding("id_not_unique", message, "Name the id with --id, if there is one.", "note")
        )
        return again[ROW].clear()
    if again.height:
        message = f"{again.height:,} rows repeat another's {name}, such as {shown(again[ID][0])}."
        message += " They are set aside."
        if clashes:
            message += f" {clashes:,} of them differ in time, amount or card."
        remedy = "If they are separate transactions, name another --id, or add --id none."
        layout.findings.append(Finding("repeated_ids", message, remedy, "warning" if clashes else "note"))
    return again[ROW]


def _repeated_hashes(rows: pl.LazyFrame, size: int) -> pl.Series:
    """Sorting eight bytes a row, a part of the ids at a time, takes far less memory than a hash table."""
    parts, found = math.ceil(size / _HASHES_AT_ONCE), []
    for part in range(parts):
        query = rows.select(ID).drop_nulls().select(pl.col(ID).hash()).filter(pl.col(ID) % parts == part)
        hashes = query.collect(engine="streaming").to_series().to_numpy(writable=True)
        hashes.sort()
        found.append(np.unique(hashes[1:][hashes[1:] == hashes[:-1]]))
    return pl.Series(np.concatenate(found))


def set_aside(table: RawTable, unreadable: pl.DataFrame, repeats: pl.Series, layout: Schema) -> pl.DataFrame:
    """The file, line, reason and cells of each row that is not used."""
    both = pl.concat([unreadable, repeats.to_frame().with_columns(fault("repeated id").alias(FAULT))]).sort(
        ROW
    )
    if unreadable.height:
        counts = unreadable.group_by(FAULT).len().sort(FAULT).rows()
        message = (
            f"{unreadable.height:,} of {table.size:,} rows are set aside "
            f"({', '.join(f'{reason}: {count:,}' for reason, count in counts)}). "
            f"The first is {table.place(unreadable[ROW][0])}."
        )
        layout.findings.append(
            Finding("rows_set_aside", message, "Mend them in the file if they matter.", "note")
        )
    return table.as_written(both[ROW]).insert_column(2, both[FAULT].cast(pl.String).alias("reason"))
