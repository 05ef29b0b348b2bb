"""Which columns follow from a refund, a dispute or a decline, by their values in the early rows."""

import numpy as np
import polars as pl

from fraudfold.columns import LABEL, ROW, Array
from fraudfold.data.infer.early_rows import early, early_cells, early_numbers
from fraudfold.data.infer.outcomes import DISPUTE, MONEY, OUTCOME, TELLS_LABEL, known_beforehand, names_refund
from fraudfold.data.infer.profile import Profile
from fraudfold.data.labels.declines import declines
from fraudfold.data.parse.ids import filled
from fraudfold.data.schema import Schema
from fraudfold.data.typed_rows import typed_rows
from fraudfold.io.raw_table import RawTable

REFUND = "like a refund, it is mostly zero or blank, and otherwise the amount"
CHARGE = "it changes with a decline or a dispute"

_FEES = {"fee", "fees", "net"}
_FEWEST_MARKED, _MOST_MARKED, _OVERLAP = 8, 0.4, 0.9


def twins(table: RawTable, schema: Schema, names: list[str]) -> dict[str, str]:
    """Those of the columns whose values are known only afterwards, each with the reason to bar it.

    Decisions and fees have no twins: what marks the same rows as they do is as likely their cause.
    """
    columns = [Profile(table, name) for name in names]
    numeric = [c for c in columns if schema.kinds[c.name] == "number" and not known_beforehand(c)]
    amount = np.abs(early_numbers(table, schema, schema.roles.amount)) if schema.roles.amount else None
    found = {}
    if amount is not None:
        found = {c.name: REFUND for c in numeric if _is_refund(early_numbers(table, schema, c.name), amount)}
    later = list(found)
    # Where only frauds have a report time, its twins are screening's to find, on more rows.
    if name := schema.own_label_time:
        disputed = early(table, schema, filled(table, name)).to_numpy()
        later += [name] if _frauds(table, schema).sum() < _OVERLAP * disputed.sum() else []
    for name, why in schema.barred.items():
        if why in (DISPUTE, TELLS_LABEL) or (why == OUTCOME and names_refund(Profile(table, name))):
            later.append(name)
    outcomes = [(name, rows) for name in later for rows in _marks(Profile(table, name), schema, amount)]
    for column in columns if outcomes else ():
        own = _marks(column, schema, amount, by_value=not known_beforehand(column))
        alike = (name for name, b in outcomes for a in own if (a & b).sum() >= _OVERLAP * (a | b).sum())
        if twin := next(alike, None):
            found.setdefault(column.name, f"it marks the same rows as {twin}, which is known only afterwards")
    for column in numeric:
        if column.written & _FEES and column.says_only({*_FEES, *MONEY, "tax", "taxes"}):
            fee = np.nan_to_num(early_numbers(table, schema, column.name))
            disputes = [_frauds(table, schema), *(rows for _, rows in outcomes)]
            if _nil_for_declines(table, schema, fee) or any(_extra(fee, amount, rows) for rows in disputes):
                found.setdefault(column.name, CHARGE)
    return found


def _minority(rows: Array) -> bool:
    return bool(_FEWEST_MARKED <= rows.sum() <= _MOST_MARKED * len(rows))


def _is_refund(values: Array, amount: Array) -> bool:
    """Some refunds are partial, but a running sum is often more. A flag matches only one amount."""
    given = np.abs(values) > 0
    whole, more = given & (np.abs(values) == amount), np.abs(values) > amount
    if not _minority(given) or more.sum() > 0.02 * given.sum():
        return False
    return 2 * whole.sum() > given.sum() and len(np.unique(amount[whole])) > 1


def _marks(column: Profile, schema: Schema, amount: Array | None, *, by_value: bool = True) -> list[Array]:
    """The minorities of rows that a column sets apart: as filled in, by a value, or as unlike the amount."""
    table, name = column.table, column.name
    if schema.kinds[name] == "number":
        values = early_numbers(table, schema, name)
        sets = [np.abs(values) == amount]
    else:
        values, sets = early_cells(table, schema, name).rank("dense").to_numpy().astype(float), []
    blank = np.isnan(values)
    levels, counts = np.unique(values[~blank], return_counts=True)
    sets += [values == level for level in levels[np.argsort(-counts, kind="stable")[:4]]]
    sets = [blank, *sets] if by_value else [blank]
    return [side for rows in sets for side in (rows, np.logical_not(rows)) if _minority(side)]


def _frauds(table: RawTable, schema: Schema) -> Array:
    rows = typed_rows(table, schema).joined.filter(pl.col(LABEL) == 1).select(ROW).collect(engine="streaming")
    return early(table, schema, pl.col(ROW)).is_in(rows[ROW].implode()).to_numpy()


def _nil_for_declines(table: RawTable, schema: Schema, fee: Array) -> bool:
    told = [name for name, why in schema.barred.items() if why == OUTCOME and schema.kinds[name] != "time"]
    for name, cells in declines(table, [*told, *schema.decisions]).items():
        rows = early(table, schema, table.text(name).is_in(cells).fill_null(False)).to_numpy()
        if _minority(rows) and np.mean(fee[rows] == 0) >= _OVERLAP and np.mean(fee[~rows] != 0) >= 0.8:
            return True
    return False


def _extra(fee: Array, amount: Array | None, disputed: Array) -> bool:
    """Whether most disputed rows stray from the fixed part and the percentage that the others pay."""
    if not _minority(disputed):
        return False
    terms = np.column_stack([np.ones_like(fee), *([] if amount is None else [np.nan_to_num(amount)])])
    excess = np.abs(fee - terms @ np.linalg.lstsq(terms[~disputed], fee[~disputed], rcond=None)[0])
    return bool(np.mean(excess[disputed] > 2 * np.quantile(excess[~disputed], 0.9) + 0.01) >= 0.8)
