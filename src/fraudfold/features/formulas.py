"""Work out formulas from the features that have been built."""

import re
from collections.abc import Mapping
from datetime import datetime

import polars as pl

from fraudfold import conditions
from fraudfold.conditions import Literals, ParsedCondition, Reading
from fraudfold.data.vocabulary import NO, YES
from fraudfold.errors import InputError
from fraudfold.features.spec import Feature, FeatureSpec, Operand

FAULTS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
_FLAGS = dict.fromkeys(YES, "1") | dict.fromkeys(NO, "0")


def _number(text: str) -> str:
    if not re.fullmatch(r"-?[0-9]*\.?[0-9]+", number := _FLAGS.get(text.lower(), text)):
        raise ValueError(text)
    return number


def _time(text: str) -> str:
    """As `_read` writes the cells."""
    if (moment := datetime.fromisoformat(text)).tzinfo:
        raise ValueError(text)
    return "'{}'".format(moment.isoformat(" ", "seconds").removesuffix(" 00:00:00"))


_LITERALS = {
    "numbers": Literals("numbers", _number),
    "times": Literals("times. Write one as '2024-03-31' or '2024-03-31 18:00', without a zone", _time),
}


def parsed(formula: Feature, flag: str = "--feature") -> ParsedCondition:
    literals = {each.name: _LITERALS[each.holds] for each in formula.operands if each.holds in _LITERALS}
    return conditions.parse(formula.sql, flag, literals, any_value=formula.function != "condition")


def finite(values: pl.Series) -> pl.Series:
    return values.set(~values.is_finite().fill_null(True), None)


class FeatureValues:
    """Some rows' values of any feature whose leaves are among those `built`, by signature."""

    def __init__(self, built: Mapping[str, pl.Series]) -> None:
        self._built = built
        self._cells: dict[tuple[Operand, Reading], pl.Series] = {}

    def table(self, spec: FeatureSpec) -> pl.DataFrame:
        """As models take them, with conditions as 0 and 1."""
        return pl.DataFrame(
            [self.of(f).cast(pl.Int8) if f.function == "condition" else self.of(f) for f in spec.features]
        )

    def of(self, feature: Feature) -> pl.Series:
        if not feature.operands:
            return self._built[feature.signature].alias(feature.name)
        try:
            values = self.unchecked(feature)
        except FAULTS as error:
            raise InputError(
                f"{feature.name} cannot be worked out for these rows: {conditions.cause_of(error)}. Correct "
                "it, or the cell that it fails on."
            ) from None
        if feature.function == "condition":
            return values.fill_null(False)
        return finite(values.cast(pl.Float64)) if feature.function == "formula" else values

    def unchecked(self, formula: Feature) -> pl.Series:
        """Whatever Polars makes of a formula."""
        found, operands = parsed(formula), {operand.name: operand for operand in formula.operands}
        cells = {key: self._cell(operands[name], reading) for key, (name, reading) in found.inputs.items()}
        return pl.DataFrame(cells).with_columns(value=found.value)["value"].alias(formula.name)

    def _cell(self, operand: Operand, reading: Reading) -> pl.Series:
        if (operand, reading) not in self._cells:
            self._cells[operand, reading] = _read(self.of(operand.feature), operand, reading)
        return self._cells[operand, reading]


def _read(cell: pl.Series, operand: Operand, reading: Reading) -> pl.Series:
    """Times are ISO text, which sorts as they do. Ids stay exact, where floats would run together."""
    if cell.dtype.is_temporal():
        return cell.dt.strftime("%Y-%m-%d %H:%M:%S").str.strip_suffix(" 00:00:00")
    if reading == "text" or (reading == "as it is" and operand.holds != "numbers"):
        return cell.cast(pl.String).str.strip_suffix(".0") if cell.dtype.is_float() else cell.cast(pl.String)
    if cell.dtype.is_float():
        return cell
    return cell.cast(pl.Int128 if operand.is_key else pl.Float64, strict=False)
