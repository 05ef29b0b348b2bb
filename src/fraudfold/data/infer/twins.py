"""Which columns follow from a refund, a dispute or a decline, by their values in the early rows."""

import numpy as np
import polars as pl

from fraudfold.columns import LABEL, ROW, Array
from fraudfold.data.infer.early_rows import early, early_cells, early_numbers
from fraudfold.data.infer.outcomes import (
    DISPUTE,
    MONEY,
    OUTCOME,
    TELLS_LABEL,
    known_beforehand,
    mentions_refund,
    names_refund,
)
from fraudfold.data.infer.profile import Profile
from fraudfold.data.labels.declines import declines
from fraudfold.data.parse.ids import filled
from fraudfold.data.schema import Schema
from fraudfold.data.typed_rows import typed_rows
from fraudfold.data.vocabulary import DECLINE_WORDS
from fraudfold.io.raw_table import RawTable

REFUND = "like a refund, it is mostly zero or blank, and otherwise the amount or a part of it"
CHARGE = "it changes with a decline or a dispute"

_FEES = {"fee", "fees", "net"}
# These may cover the whole amount too.
_TENDERS = {"discount", "voucher", "coupon", "gift", "giftcard", "points", "wallet"}
_FEWEST_STRAYS, _STRAY_ODDS = 5, 30  # a fee for paying abroad also falls on frauds more often, but less so
_FEWEST_MARKED, _MOST_MARKED, _OVERLAP = 8, 0.4, 0.9


def twins(table: RawTable, schema: Schema, names: list[str]) -> dict[str, str]:
    """Those of the columns whose values are known only afterwards, each with the reason to bar it.

    What merely has a value on the same rows as a decision or a fee is kept: it is as likely their cause.
    """
    columns = [Profile(table, name) for name in names]
    numeric = [c for c in columns if schema.kinds[c.name] == "number" and not known_beforehand(c)]
    amount = np.abs(early_numbers(table, schema, schema.roles.amount)) if schema.roles.amount else None
    found = {}
    if amount is not None:
        sums = [c.name for c in numeric if not c.written & _TENDERS]
        found = {name: REFUND for name in sums if _is_refund(early_numbers(table, schema, name), amount)}
    found |= {c.name: OUTCOME for c in columns if mentions_refund(c) and _sparse(c, schema)}
    later = list(found)
    # Where only frauds have a report time, its twins are screening's to find, on more rows. But where that
    # time stands in for the label, a twin may be the label itself, which a few known frauds cannot show.
    if name := schema.own_label_time:
        disputed = early(table, schema, filled(table, name)).to_numpy()
        others = _frauds(table, schema).sum() < _OVERLAP * disputed.sum()
        later += [name] if others or not schema.roles.label else []
    for name, why in schema.barred.items():
        if why in (DISPUTE, TELLS_LABEL) or (why == OUTCOME and names_refund(Profile(table, name))):
            later.append(name)
    outcomes = [(name, rows) for name in later for rows in _marks(Profile(table, name), schema, amount)]
    declined = _declined(table, schema)
    for column in columns if outcomes else ():
        own = _marks(column, schema, amount, by_value=not known_beforehand(column))
        alike = (name for name, b in outcomes for a in own if _alike(a, b))
        if twin := next(alike, None):
            found.setdefault(column.name, f"it marks the same rows as {twin}, which is known only afterwards")
    for name, rows in declined.items():
        for column in (column for column in columns if _echoes(column, schema, rows)):
            found.setdefault(column.name, f"it tells which payments {name} shows as declined")
    for column in numeric:
        if column.written & _FEES and column.says_only({*_FEES, *MONEY, "tax", "taxes"}):
            fee = np.nan_to_num(early_numbers(table, schema, column.name))
            disputes = [_frauds(table, schema), *(rows for _, rows in outcomes)]
            nil = any(_nil_for(fee, rows) for rows in declined.values())
            if nil or any(_extra(fee, amount, rows) for rows in disputes):
                found.setdefault(column.name, CHARGE)
    return found


def _minority(rows: Array) -> bool:
    return bool(_FEWEST_MARKED <= rows.sum() <= _MOST_MARKED * len(rows))


def _alike(one: Array, other: Array) -> bool:
    return bool((one & other).sum() >= _OVERLAP * (one | other).sum())


def _sparse(column: Profile, schema: Schema) -> bool:
    """Whether most rows have one value, such as a blank, a zero or a no."""
    counts = early_cells(column.table, schema, column.name).unique_counts().to_numpy()
    return bool(counts.max(initial=0) >= (1 - _MOST_MARKED) * counts.sum())


def _is_refund(values: Array, amount: Array) -> bool:
    """Most refunds may be partial, but a running sum is often more. A flag matches only one amount."""
    given = np.abs(values) > 0
    whole, more = given & (np.abs(values) == amount), np.abs(values) > amount
    if not _minority(given) or more.sum() > 0.02 * given.sum():
        return False
    return whole.sum() >= max(3, 0.1 * given.sum()) and len(np.unique(amount[whole])) > 1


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


def _declined(table: RawTable, schema: Schema) -> dict[str, Array]:
    """For each column that declines a minority of the early rows, those rows."""
    told = [name for name, why in schema.barred.items() if why == OUTCOME and schema.kinds[name] != "time"]
    found = {
        name: early(table, schema, table.text(name).is_in(cells).fill_null(False)).to_numpy()
        for name, cells in declines(table, [*told, *schema.decisions]).items()
    }
    return {name: rows for name, rows in found.items() if _minority(rows)}


def _echoes(column: Profile, schema: Schema, declined: Array) -> bool:
    """Whether it is filled in, is blank or says "declined" for just those rows. A failed check is a cause."""
    if "check" in column.words:
        return False
    if any(_alike(rows, declined) for rows in _marks(column, schema, None, by_value=False)):
        return True
    if schema.kinds[column.name] == "number" or known_beforehand(column):
        return False
    cells = early_cells(column.table, schema, column.name)
    says = cells.str.contains(DECLINE_WORDS).fill_null(False).to_numpy()
    # Some messages give only the grounds, such as "insufficient funds".
    return bool((says & declined).sum() >= max(_OVERLAP * says.sum(), declined.sum() / 2))


def _nil_for(fee: Array, declined: Array) -> bool:
    return bool(np.mean(fee[declined] == 0) >= _OVERLAP and np.mean(fee[~declined] != 0) >= 0.8)


def _extra(fee: Array, amount: Array | None, disputed: Array) -> bool:
    """Whether disputed rows are far likelier to stray from the usual fixed part and percentage.

    Not all of them need to: a fraud that was only warned about costs no dispute fee.
    """
    if not _minority(disputed):
        return False
    terms = np.column_stack([np.ones_like(fee), *([] if amount is None else [np.nan_to_num(amount)])])
    excess = np.abs(fee - terms @ np.linalg.lstsq(terms[~disputed], fee[~disputed], rcond=None)[0])
    strays = excess > 2 * np.quantile(excess[~disputed], 0.9) + 0.01
    if (strays & disputed).sum() < _FEWEST_STRAYS:
        return False
    strays &= excess > np.median(excess[strays & disputed]) / 2  # small surcharges must not drown it
    among, elsewhere = strays[disputed].mean(), strays[~disputed].mean()
    return bool(among * (1 - elsewhere) >= _STRAY_ODDS * elsewhere * (1 - among))
