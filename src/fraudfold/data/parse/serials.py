"""Dates as spreadsheets count them: days since 1899, with the time of day as a fraction."""

import re

import numpy as np
import polars as pl

from fraudfold.columns import Array
from fraudfold.data.vocabulary import meanings

_1970, _1990, _2050 = 25_569, 32_874, 55_000
_OF_DATES = {"date", "time", "day", "created", "report", "later", "aside"}
_OF_OTHERS = {"id", "code", "amount", "value", "milli", "second", "minute", "hour"}


def are_day_numbers(values: Array) -> bool:
    """Whether nearly all of the numbers are days of our era. Zeros stand for no date."""
    if not (values := values[values != 0]).size:
        return False
    low, high = np.quantile(values, [0.01, 0.99], method="nearest")
    return bool(_1990 < low <= high < _2050)


def names_a_date(name: str) -> bool:
    """Whether a name allows that. The values alone do not decide, since 45294 is also a postcode."""
    words = set(meanings(name))
    return (
        bool(words & _OF_DATES or re.search(r"(?:[_ ](?i:at|on)|[a-z]At)$", name)) and not words & _OF_OTHERS
    )


def from_day_number(count: pl.Expr) -> pl.Expr:
    elapsed = ((count - _1970) * 86_400_000.0).round() * 1000  # a day number is only good to the millisecond
    return elapsed.cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
