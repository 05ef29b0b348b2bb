"""What each column holds."""

import numpy as np
import polars as pl

from fraudfold.data.infer.early_rows import early, sample_times
from fraudfold.data.infer.profile import FEW, Profile, stand_ins
from fraudfold.data.infer.repeating_keys import key_cells
from fraudfold.data.infer.rules import KEYS, UNITS, WHEN
from fraudfold.data.parse.numbers import numbers
from fraudfold.data.schema import TOLERANCE, Schema
from fraudfold.data.transactions import Kind
from fraudfold.data.vocabulary import meanings
from fraudfold.durations import DAY, TICK
from fraudfold.io.raw_table import RawTable

_NO_WORD = r"(?i)^[+-]?inf(?:inity)?$|^#"  # infinity, or a spreadsheet's #DIV/0!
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
    last = meanings(column.name)[-1:]
    derived = words & {"measure", "amount", "flag"} or not column.whole
    if shape == "number":
        if words in ({"contact", "address"}, {"contact"}):
            return "key" if column.distinct > FEW else "number"
        names_a_thing = len(words) == 1 and words <= KEYS and column.distinct > 2  # device, not a flag
        if derived or not (last == ("id",) or "code" in words or names_a_thing):
            return "number"
    if last == ("id",) and "code" not in words:
        return "key" if column.distinct > min(FEW, column.filled / 2) else "category"
    return "key" if column.varied and "code" not in words else "category"


def named_as_quantity(name: str) -> bool:
    return bool({*meanings(name)} & _QUANTITY)


def holds_codes(table: RawTable, schema: Schema, name: str) -> bool:
    """Whether the early rows refute the guess of "number", by many different words or by erratic counts."""
    if named_as_quantity(name):
        return False
    found = numbers(table, name, schema.decimal, schema.usual_decimal)
    if found.unreadable is not None and name in schema.parts(*schema.compounds):
        return True  # as part of a key, a word tells rows apart as well as a number does
    values = early(table, schema, found.value).cast(pl.Float64)
    if (values % 1 != 0).sum() > values.count() / 2:
        return False
    if found.unreadable is not None:
        text = table.text(name)
        words = early(table, schema, pl.when(found.unreadable & ~text.str.contains(_NO_WORD)).then(text))
        others = (~words.is_in(stand_ins(words.drop_nulls(), values.count()))).sum()
        if others > max(1, TOLERANCE * values.count()):
            return True
    if not _erratic(values):
        return False
    # A quantity that is fixed for each card or day, such as an age, is erratic only because they are.
    keys = filter(None, (schema.roles.card, *schema.roles.entities))
    day = pl.lit(sample_times(table, schema.roles.time, schema.time_format) // (DAY // TICK))
    owners = (early(table, schema, owner) for owner in (day, *(key_cells(table, schema, k) for k in keys)))
    pairs = (pl.DataFrame({"owner": owner, "value": values}).drop_nulls().unique() for owner in owners)
    fixed = (pair["value"] for pair in pairs if 0 < pair.height <= 1.1 * pair["owner"].n_unique())
    return all(map(_erratic, fixed))


def _erratic(values: pl.Series) -> bool:
    """Whether several whole numbers are commoner than both their neighbours, and far commoner than one.

    How often a count, an age or a score occurs changes gradually from one value to the next, except that
    people heap on round numbers, dozens and prices. Neighbouring codes have nothing to do with each other.
    """
    levels, counts = np.unique(values.drop_nulls().to_numpy(), return_counts=True)
    if len(levels) < _FEWEST_CODES or (levels % 1).any() or levels[0] < -1 or levels[-1] > 2**53:
        return False
    step = np.gcd.reduce(np.diff(levels.astype(np.int64)))
    heaped = (levels % 5 == 0) | (levels % 6 == 0) | (levels % 100 == 99)
    seen = dict(zip(levels, counts, strict=True))
    below, above = (np.array([seen.get(level + way, 0) for level in levels]) for way in (-step, step))
    lower = np.minimum(below, above)
    peaks = (counts > np.maximum(below, above)) & (counts - 2 * lower > 3 * np.sqrt(counts)) & ~heaped
    peaks[counts.argmax()] = False  # a quantity has one too
    return bool(peaks.sum() >= _FEWEST_PEAKS and counts[peaks].sum() >= _PEAK_SHARE * counts.sum())
