"""The canonical columns, which hold each role under one name whatever the file calls it."""

from typing import Any

import polars as pl
from numpy.typing import NDArray

Array = NDArray[Any]

# Every `Transactions.rows` has these columns beside the user's own. A role that is absent gives nulls.
ROW = "ff:row"  # UInt32, unique: the row's position in the source, files taken in order
TIME = "ff:time"  # Datetime("us") without a zone: the local clock, which never runs backwards
STAMP = "ff:stamp"  # the same moment as users should see it, with its zone if it has one
ID = "ff:id"  # text or integer as in the source; ROW where there is no id
CARD = "ff:card"  # text or integer; null is nobody's card
AMOUNT = "ff:amount"  # Float64, finite or null
WEIGHT = "ff:weight"  # Float64, finite and not negative
LABEL = "ff:label"  # Int8: 1 fraud, 0 genuine, null unknown
REPORTED = "ff:reported"  # on the clock of TIME and never before it; null unless a fraud has a report time
DECLINED = "ff:declined"  # Boolean: never trained on or assessed, and unknown unless it is a fraud

# Of those, the ones that features and assessment are made from.
INPUT_COLUMNS = (TIME, STAMP, CARD, AMOUNT, WEIGHT, LABEL, REPORTED)

# The rows of the folds also have this.
DRAW = "ff:draw"  # Float32, uniform: undersampling keeps the genuine rows below its rate
HALF = "ff:half"  # Boolean, only where frauds are listed by account with no report times: its half of those


def in_order(rows: pl.DataFrame) -> pl.DataFrame:
    """Sort by time, then id, then file order. Ids made of digits sort alike as text and as integers."""
    by_length = [pl.col(ID).str.len_bytes()] if rows.schema[ID] == pl.String else []
    return rows.sort(TIME, *by_length, ID, ROW)


def literal_col(name: str) -> pl.Expr:
    """The column of that name, even one that Polars would read as a pattern."""
    return pl.col(f"^{pl.escape_regex(name)}$") if name == "*" or name.startswith("^") else pl.col(name)
