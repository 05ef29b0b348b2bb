"""What each column holds."""

import numpy as np
import polars as pl

from fraudfold.columns import Array
from fraudfold.data.infer.early_rows import early, early_cells, early_numbers, sample_times
from fraudfold.data.infer.profile import DIGITS, FEW, FEW_LEVELS, Profile, mostly_numbers, pairs, stand_ins
from fraudfold.data.infer.repeating_keys import key_cells
from fraudfold.data.infer.rules import KEYS, UNITS, WHEN
from fraudfold.data.parse.numbers import numbers
from fraudfold.data.schema import TOLERANCE, Schema
from fraudfold.data.transactions import Kind
from fraudfold.data.vocabulary import meanings
from fraudfold.durations import DAY, TICK
from fraudfold.io.raw_table import RawTable

_QUANTITY = WHEN | UNITS | {"measure", "amount", "value", "converted", "step", "month", "year"}
_FEWEST_CODES, _FEWEST_PEAKS, _PEAK_SHARE = 8, 3, 0.08


def kind_of(column: Profile) -> Kind:
    """The kind of a column that has no role."""
    shape, words = column.shape, column.words
    if shape in ("time", "clock"):
        return "time"
    if shape in ("prose", "empty"):
        return "text"
    if shape == "boolean":
        return "number"
    if "id" in words and words <= {"id", "tx"} and column.whole:
        return "key"
    if shape == "number":
        if words in ({"contact", "address"}, {"contact"}):
            return "key" if column.distinct > FEW else "number"
        if not _named_as_code(column) or not column.whole:
            return "number"
    if meanings(column.name)[-1:] == ("id",) and "code" not in words:
        return "key" if column.distinct > min(FEW, column.filled / 2) else "category"
    return "key" if column.varied and "code" not in words else "category"


def _named_as_code(column: Profile) -> bool:
    words = column.words
    if words & {"measure", "amount", "flag"}:
        return False
    names_a_thing = len(words) == 1 and words <= KEYS and column.distinct > 2  # device, not a flag
    return meanings(column.name)[-1:] == ("id",) or "code" in words or names_a_thing


def began_as_numbers(table: RawTable, schema: Schema, name: str) -> bool:
    """Whether the early rows hold plain numbers, so that it is later words or zeros that say otherwise."""
    column = Profile(table, name)
    if column.shape == "number" or _named_as_code(column) or "contact" in column.words:
        return False
    cells = early_cells(table, schema, name).drop_nulls()
    return not cells.str.contains(DIGITS).any() and mostly_numbers(cells)


def holds_codes(table: RawTable, schema: Schema, name: str) -> bool:
    """Whether the early rows refute the guess of "number", by words among them or by erratic counts."""
    unreadable = numbers(table, name, schema.decimal, schema.usual_decimal).unreadable
    quantity = {*meanings(name)} & _QUANTITY
    if unreadable is not None and not quantity and name in schema.parts(*schema.compounds):
        return True  # as part of a key, a word tells rows apart as well as a number does
    values = early_numbers(table, schema, name)
    filled = values[~np.isnan(values)]
    if (filled % 1 != 0).sum() > len(filled) / 2:
        return False
    if unreadable is not None and (not quantity or len(np.unique(filled)) <= FEW_LEVELS):
        cells = early_cells(table, schema, name)
        words = cells.filter(early(table, schema, unreadable)).drop_nulls()
        if (~words.is_in(stand_ins(cells.drop_nulls()))).sum() > max(1, TOLERANCE * len(filled)):
            return True
    if quantity or not _erratic(filled):
        return False
    # What is fixed for each card or day, such as an age, is erratic only because they are.
    keys = filter(None, (schema.roles.card, *schema.roles.entities))
    day = pl.lit(sample_times(table, schema.roles.time, schema.time_format) // (DAY // TICK))
    owners = (early(table, schema, owner) for owner in (day, *(key_cells(table, schema, k) for k in keys)))
    return not any(_fixed_for(owner, values) for owner in owners)


def _fixed_for(owner: pl.Series, values: Array) -> bool:
    """Whether an owner that comes again nearly always has the same value."""
    rows = pl.DataFrame({"owner": owner, "value": values}, nan_to_null=True).drop_nulls()
    return pairs(rows.group_by(pl.all()).len()["len"]) > 0.9 * pairs(rows["owner"].unique_counts())


def _erratic(values: Array) -> bool:
    """Whether several whole numbers are commoner than both their neighbours, and far commoner than one.

    How often a count, an age or a score occurs changes gradually from one value to the next, except that
    people heap on round numbers, dozens and prices. Neighbouring codes have nothing to do with each other.
    Both neighbours must occur, since sizes and terms come in steps.
    """
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < _FEWEST_CODES or (levels % 1).any() or levels[0] < -1:
        return False
    level, count, neighbours = levels[1:-1], counts[1:-1], np.array([counts[:-2], counts[2:]])
    heaped = (level % 5 == 0) | (level % 6 == 0) | (level % 100 == 99)
    peaks = (count > neighbours.max(axis=0)) & (count - 2 * neighbours.min(axis=0) > 3 * np.sqrt(count))
    peaks &= (levels[2:] - levels[:-2] == 2) & ~heaped & (count < counts.max())  # a quantity has one too
    return bool(peaks.sum() >= _FEWEST_PEAKS and count[peaks].sum() >= _PEAK_SHARE * counts.sum())
