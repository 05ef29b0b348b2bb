"""Which rows cannot be used, and why."""

from datetime import date

import numpy as np
import polars as pl

from fraudfold.columns import ROW, Array
from fraudfold.data.labels.values import read_labels
from fraudfold.data.parse.ids import filled
from fraudfold.data.parse.numbers import numbers
from fraudfold.data.parse.times import ParsedTimes, read_times
from fraudfold.data.schema import TOLERANCE, Schema
from fraudfold.data.vocabulary import UNDECIDED
from fraudfold.durations import DAY, TICK
from fraudfold.errors import InputError
from fraudfold.findings import Finding, FindingType
from fraudfold.io.raw_table import EVERY_ROW, RawTable, memoised, shown
from fraudfold.io.source_file import OVERFLOW
from fraudfold.options import listed

# Each reason to set a row aside, the role whose cells show it, and what to do if it is common.
_FAULTS = {
    "more cells than the header": ("", "Put quotation marks around cells that contain the separator"),
    "no time": ("time", "Check --time, or do without a time with `--time none`"),
    "unreadable time": ("time", "Check --time and --date-order, or give a pattern with --time-format"),
    "far-off time": ("time", "Check --time and --time-unit"),
    "unreadable label": ("label", "Check --label and --fraud-value"),
    "unreadable amount": ("amount", "Check --amount"),
    "repeated id": ("id", "Check --id"),
}
_FAULT, _REASONS = "ff:fault", pl.Enum(list(_FAULTS))

_PLACEHOLDERS = ((date(1970, 1, 2) - date(1970, 1, 1)).days, (date(2099, 1, 1) - date(1970, 1, 1)).days)

ROWS_SET_ASIDE = FindingType(
    "rows_set_aside",
    "Rows had an unreadable or far-off value. The run's `set_aside.csv` lists them",
    "{rows:,} of {size:,} rows could not be used and are set aside ({counts}). The first is {place}.",
    "Mend them in the file if they matter.",
    "note",
)


def usual_days(table: RawTable, times: ParsedTimes) -> tuple[int, int] | None:
    """The first and last day, leaving out placeholders and a few rows beyond a long silence."""
    days, rows = _real_days(table, times)
    if not len(days):
        return None
    few = int(TOLERANCE * rows.sum())
    low, high = map(int, np.searchsorted(np.cumsum(rows), [few + 1, rows.sum() - few]))
    span = days[high] - days[low] + 1
    silences = np.flatnonzero(np.diff(days) > max(7, min(span, 30), 20 * span / (high - low + 1)))
    low = max((int(gap) + 1 for gap in silences if gap < low), default=0)
    high = min((int(gap) for gap in silences if gap >= high), default=len(days) - 1)
    return int(days[low]), int(days[high])


def _real_days(table: RawTable, times: ParsedTimes) -> tuple[Array, Array]:
    days, rows = _daily_counts(table, times.clock)
    real = (days > _PLACEHOLDERS[0]) & (days < _PLACEHOLDERS[1])
    if times.format.dated and real.any() and days[real][0] > 1_000:
        return days[real], rows[real]
    return days, rows


@memoised
def _daily_counts(table: RawTable, time: pl.Expr) -> tuple[Array, Array]:
    days = table.frame.select(day=time.to_physical() // (DAY // TICK)).drop_nulls()
    counts = days.group_by("day").len().collect(engine="streaming").sort("day")
    return counts["day"].to_numpy(), counts["len"].to_numpy().astype(np.int64)


def _faults(table: RawTable, schema: Schema) -> dict[str, pl.Expr | None]:
    """Where each fault occurs, if it may. A row's reason is the first."""
    faults: dict[str, pl.Expr | None] = {}
    if OVERFLOW in table.frame.collect_schema():
        faults["more cells than the header"] = pl.col(OVERFLOW).str.strip_chars() != ""
    if names := schema.roles.time:
        times = read_times(table, names, schema.time_format)
        every, counts = _daily_counts(table, times.clock)
        if counts.sum() < table.size:
            faults["no time"] = pl.any_horizontal(~filled(table, name) for name in names)
            faults["unreadable time"] = times.clock.is_null()
        # New rows may follow a saved model's history after any gap, so its schema has no range of days.
        days = schema.days or _real_days(table, times)[0].tolist()
        if days and (days[0], days[-1]) != (every[0], every[-1]):
            day = times.clock.to_physical() // (DAY // TICK)
            faults["far-off time"] = ~day.is_between(days[0], days[-1])
    if schema.own_label:
        _, faults["unreadable label"] = read_labels(table, schema.own_label, schema.fraud_values)
    if name := schema.roles.amount:
        wrong = numbers(table, name, schema.decimal, schema.usual_decimal).unreadable
        if wrong is not None:
            faults["unreadable amount"] = wrong & ~table.text(name).str.to_lowercase().is_in(UNDECIDED)
    return faults


def _unusable(table: RawTable, schema: Schema) -> pl.DataFrame:
    """ROW and the fault of the rows that have one. Too many are an error."""
    faults = _faults(table, schema).items()
    reasons = [pl.when(where).then(pl.lit(fault, _REASONS)) for fault, where in faults if where is not None]
    if not reasons:
        return pl.DataFrame(schema={ROW: pl.UInt32, _FAULT: _REASONS})
    reason, most = pl.coalesce(reasons), int(TOLERANCE * table.size)
    count = table.count(reason.is_not_null())
    found = table.first(reason, reason.is_not_null(), min(count, most + 1_000)).rename({"value": _FAULT})
    if count <= most:
        return found
    commonest = found[_FAULT].mode().sort()[0]
    role, fix = _FAULTS[commonest]
    names, examples = listed(getattr(schema.roles, role, None)), []
    for row in found.filter(pl.col(_FAULT) == commonest)[ROW].head(3):
        cells = table.rows_at(pl.Series([row], dtype=pl.UInt32))
        values = [shown(cells.select(table.text(name)).item()) for name in names]
        examples.append(" ".join([*values, table.place(row)]))
    where = f" in {' and '.join(names)}" if names else ""
    raise InputError(
        f"{count:,} of {table.size:,} rows ({count / table.size:.1%}) cannot be used, and at most "
        f"{TOLERANCE:.0%} may be set aside. The main reason is {commonest}{where}: {'; '.join(examples)}. "
        f"{fix}, or mend those rows."
    )


def usable_rows(table: RawTable, schema: Schema) -> pl.Expr:
    unusable = _unusable(table, schema)[ROW]
    return ~pl.col(ROW).is_in(unusable.implode()) if unusable.len() else EVERY_ROW


def set_aside(table: RawTable, schema: Schema, repeats: pl.Series) -> tuple[pl.DataFrame, list[Finding]]:
    """The file, line, reason and cells of each row that is not used."""
    unusable = _unusable(table, schema)
    repeated = repeats.to_frame().with_columns(pl.lit("repeated id", _REASONS).alias(_FAULT))
    both = pl.concat([unusable, repeated]).sort(ROW)
    aside = table.as_written(both[ROW]).insert_column(2, both[_FAULT].cast(pl.String).alias("reason"))
    if not unusable.height:
        return aside, []
    counts = ", ".join(f"{why}: {n:,}" for why, n in unusable.group_by(_FAULT).len().sort(_FAULT).rows())
    place = table.place(unusable[ROW][0])
    return aside, [ROWS_SET_ASIDE(rows=unusable.height, size=table.size, counts=counts, place=place)]
