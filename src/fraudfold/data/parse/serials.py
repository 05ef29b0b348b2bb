"""Dates as spreadsheets count them: days since 1899, with the time of day as a fraction."""

import re

import numpy as np
import polars as pl

from fraudfold.columns import Array
from fraudfold.data.vocabulary import meanings, name_words

_1970, _1990, _2050 = 25_569, 32_874, 55_000
_OF_EVENTS = {"time", "day", "report"}
_OF_OTHERS = {"id", "code", "amount", "value", "milli", "second", "minute", "hour", "destination"}


def are_day_numbers(values: Array) -> bool:
    """Whether nearly all of the numbers are days of our era. Zeros stand for no date."""
    if not (values := values[values != 0]).size:
        return False
    low, high = np.quantile(values, [0.01, 0.99], method="nearest")
    return bool(_1990 < low <= high < _2050)


def names_a_date(name: str) -> bool:
    """Whether a name says so. The values alone do not decide, since 45294 is also a postcode or a salary.

    >>> [names_a_date(n) for n in ("closed_on", "reportedTime", "time_on_page", "spend_to_date")]
    [True, True, False, False]
    """
    words = set(meanings(name))
    dated = words & {"date", "created"} or re.search(r"(?:[_ ](?i:at|on)|[a-z](?:At|On))$", name)
    stamped = {*name_words(name)} & {"timestamp", "datetime"}
    plain = words & _OF_EVENTS and words <= _OF_EVENTS | {"tx", "fraud", "chargeback", "label"}
    return bool(dated or stamped or plain) and not words & _OF_OTHERS


def from_day_number(count: pl.Expr) -> pl.Expr:
    elapsed = ((count - _1970) * 86_400_000.0).round() * 1000  # a day number is only good to the millisecond
    return elapsed.cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
