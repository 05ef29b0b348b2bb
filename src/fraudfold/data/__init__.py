"""Files and frames in, checked transactions out; and the simulator."""

from fraudfold.data.clock import clock_time
from fraudfold.data.reading import column_named, read
from fraudfold.data.recipes import read_like, recipe_of
from fraudfold.data.simulation import simulate
from fraudfold.data.transactions import (
    AMOUNT,
    CARD,
    ID,
    LABEL,
    REPORTED,
    ROW,
    STAMP,
    TIME,
    WEIGHT,
    Kind,
    Roles,
    Transactions,
    in_order,
)
from fraudfold.data.writing import check_table_path, write_table

__all__ = [
    "AMOUNT",
    "CARD",
    "ID",
    "LABEL",
    "REPORTED",
    "ROW",
    "STAMP",
    "TIME",
    "WEIGHT",
    "Kind",
    "Roles",
    "Transactions",
    "check_table_path",
    "clock_time",
    "column_named",
    "in_order",
    "read",
    "read_like",
    "recipe_of",
    "simulate",
    "write_table",
]
