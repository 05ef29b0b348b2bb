"""What a model's input columns were like in training, and the new rows that are plainly unlike that."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import polars as pl
from msgspec import Struct, structs

from fraudfold.columns import CARD, TIME, literal_col
from fraudfold.data.parse.ids import plain_code
from fraudfold.data.shared_levels import people, shared_levels
from fraudfold.models.encoding import FEWEST_ROWS

Check = Literal["blank", "levels", "zeros", "scale", "sign", "alike"]

FEWEST_EXPECTED = 15  # cards that should have shown a thing, before its absence says anything
NEXT_TO_NONE = 1 / 50  # of what was expected
OTHER_SCALE = 20  # well beyond drift, and well short of cents for euros
FEW_VALUES = 60  # a flag, an hour or a minute, whose zero is a value like any other
_DECILES = (0.1, 0.5, 0.9)
_PEOPLE = people(pl.col(CARD))


class ColumnProfile(Struct, frozen=True, omit_defaults=True):
    """One column of the training rows, in figures that are no one person's.

    Attributes:
        filled: The share of rows that are not blank.
        levels: A category's common levels.
        common: The share of filled rows that have one of those, or a number other than zero.
        commonest: The share of filled rows that have a category's or a key's commonest value.
        sizes: The first, fifth and ninth decile of a number's size, zeros apart, to two digits.
        positive: Nine in ten of those numbers, or more, are above zero.
        waived: The checks that a day of training would itself have failed, or that do not suit it.
    """

    filled: float
    levels: tuple[str, ...] = ()
    common: float = 0.0
    commonest: float = 1.0
    sizes: tuple[float, ...] = ()
    positive: bool = False
    waived: tuple[Check, ...] = ()


class _Fault(NamedTuple):
    """An aggregate that is true of broken rows, and one that says how they are broken."""

    column: str
    check: Check
    found: pl.Expr
    words: pl.Expr


def profile_inputs(rows: pl.DataFrame, kinds: Mapping[str, str]) -> dict[str, ColumnProfile]:
    """Profile these columns of training rows. Of a key, no value is kept."""
    profile = {name: _profile(rows, name, kind) for name, kind in kinds.items()}
    if not (faults := list(_faults(profile))):
        return profile
    tests = (fault.found.alias(str(place)) for place, fault in enumerate(faults))
    days = rows.group_by(pl.col(TIME).dt.date()).agg(tests).drop(TIME)
    for fault, failed in zip(faults, days, strict=True):
        if failed.any():
            column = profile[fault.column]
            profile[fault.column] = structs.replace(column, waived=(*column.waived, fault.check))
    return profile


def broken_columns(rows: pl.DataFrame, profile: Mapping[str, ColumnProfile]) -> tuple[list[str], list[str]]:
    """A sentence for each column unlike training's, and the sound columns that have one value in all rows.

    Those show that the batch is a slice, such as one merchant's, which need not be like the whole.
    No slice explains another scale, so none is given then.
    """
    faults = [each for each in _faults(profile) if each.column in rows.columns]
    said = (pl.when(each.found).then(each.words).alias(str(place)) for place, each in enumerate(faults))
    found = rows.select(said).row(0) if faults and rows.height else ()
    shown = [(fault, words) for fault, words in zip(faults, found, strict=False) if words]
    broken = {fault.column: f"{fault.column} {words}." for fault, words in shown if fault.check != "alike"}
    rescaled = any(fault.check == "scale" for fault, _ in shown)
    alike = [] if rescaled else [fault.column for fault, _ in shown if fault.column not in broken]
    return list(broken.values()), alike


def _profile(rows: pl.DataFrame, name: str, kind: str) -> ColumnProfile:
    filled = rows.select(CARD, value=literal_col(name)).drop_nulls("value")
    share, value = round(filled.height / max(rows.height, 1), 2), pl.col("value")
    if kind in ("category", "key") and filled.height:
        spelled = filled.select(plain_level(value)).to_series()
        commonest = round(int(spelled.unique_counts().to_numpy().max()) / len(spelled), 2)
        if kind == "key":
            return ColumnProfile(share, commonest=commonest)
        levels = shared_levels(spelled, filled[CARD], rows=FEWEST_ROWS)
        common = int(spelled.is_in(levels.implode()).sum()) / len(spelled)
        return ColumnProfile(share, tuple(levels), round(common, 2), commonest)
    if kind == "number" and (sized := filled.filter(_size(value) > 0)).select(_PEOPLE).item() >= FEWEST_ROWS:
        sizes = sized.select(_size(value)).to_series()
        deciles = tuple(float(f"{sizes.quantile(at):.2g}") for at in _DECILES)
        common, few = round(sized.height / filled.height, 2), sizes.n_unique() <= FEW_VALUES
        positive = sized.select((value.cast(pl.Float64, strict=False) > 0).mean()).item() >= 0.9
        waived: tuple[Check, ...] = ("zeros",) if few else ()
        return ColumnProfile(share, common=common, sizes=deciles, positive=positive, waived=waived)
    return ColumnProfile(share)


def _faults(profile: Mapping[str, ColumnProfile]) -> Iterator[_Fault]:
    for name, column in profile.items():
        yield from (fault for fault in _column_faults(name, column) if fault.check not in column.waived)


def _column_faults(name: str, column: ColumnProfile) -> Iterator[_Fault]:
    value, filled = literal_col(name), literal_col(name).is_not_null()
    if column.filled >= 0.1:
        blank = "blank or not a number" if column.sizes else "blank"
        words = f"is {blank} in {{}} of {{}} rows, against {1 - column.filled:.0%} in training"
        missing = _missing(filled, column.filled, among=value.is_null() | filled)
        yield _Fault(name, "blank", missing, pl.format(words, value.null_count(), pl.len()))
    if column.commonest < 1:
        alike = (value.n_unique() == 1) & filled.all() & (column.commonest**_PEOPLE < 0.001)
        yield _Fault(name, "alike", alike, pl.lit("has one value"))
    if column.common >= 0.5 and column.sizes:
        zeros = _missing((_size(value) > 0).fill_null(False), column.common, among=filled)
        words = f"is zero in nearly every row, against {1 - column.common:.0%} in training"
        yield _Fault(name, "zeros", zeros, pl.lit(words))
    elif column.common >= 0.5:
        known = plain_level(value).is_in(list(column.levels)).fill_null(False)
        words = f"has one of its usual levels in {{}} of {{}} rows, against {column.common:.0%} in training"
        missing = _missing(known, column.common, among=filled)
        yield _Fault(name, "levels", missing, pl.format(words, known.sum(), value.count()))
    if column.positive:
        above = (value.cast(pl.Float64, strict=False) > 0).fill_null(False)
        negative = _missing(above, 0.9, among=(_size(value) > 0).fill_null(False))
        yield _Fault(name, "sign", negative, pl.lit("is negative, where training's values were positive"))
    if column.sizes:
        sized = _size(value) > 0
        sizes = [_size(value).filter(sized).quantile(at) for at in _DECILES]
        ratios = [size / usual for size, usual in zip(sizes, column.sizes, strict=True)]
        # The whole distribution must move: a wave of tiny test payments moves only its lower part.
        moved = (pl.min_horizontal(ratios) >= OTHER_SCALE) | (pl.max_horizontal(ratios) <= 1 / OTHER_SCALE)
        enough = people(pl.col(CARD).filter(sized)) >= FEWEST_EXPECTED
        median = sizes[1].round_sig_figs(2).cast(pl.String).str.strip_suffix(".0")
        words = f"is on another scale: its median size is {{}}, against {column.sizes[1]:.15g} in training"
        yield _Fault(name, "scale", enough & moved, pl.format(words, median))


def _missing(seen: pl.Expr, usual: float, *, among: pl.Expr) -> pl.Expr:
    """Whether next to no row shows what many should. One card's rows are alike, so they count once."""
    enough = people(pl.col(CARD).filter(among)) * usual >= FEWEST_EXPECTED
    return enough & (seen.sum() <= among.sum() * usual * NEXT_TO_NONE)


def plain_level(value: pl.Expr) -> pl.Expr:
    return plain_code(value.cast(pl.String).str.to_lowercase())


def _size(value: pl.Expr) -> pl.Expr:
    return value.cast(pl.Float64, strict=False).abs()
