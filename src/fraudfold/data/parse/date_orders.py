"""Several files, of which some may write the day first and others the month."""

from contextlib import suppress
from datetime import date
from itertools import accumulate

import numpy as np
import polars as pl

from fraudfold.columns import ROW
from fraudfold.errors import InputError
from fraudfold.io.raw_table import RawTable, memoised

# A file's first row, its name and its date order.
FileOrders = tuple[tuple[int, str, str], ...]
_Days = dict[str, set[int]]

FIRST = {"dmy": "day", "mdy": "month"}
_OTHER = {"dmy": "mdy", "mdy": "dmy"}
_START = r"^([0-9]{1,2})([-/. ]+)([0-9]{1,2})([-/., ]+)([0-9]{4}|[0-9]{2})"
_NEAR = 7  # days within which one file runs on from another


def file_orders(
    table: RawTable, name: str, text: pl.Expr, usual: str, known: FileOrders, *, main: bool, ask: bool
) -> FileOrders:
    """Each file's date order, if they differ.

    A file that shows none takes the one `known` from the transactions' time, or else the `usual` one.
    Only the `main` time is dense enough to show that this is implausible. With `ask`, doubt is an error.
    """
    starts = accumulate((file.size for file in table.files), initial=0)
    files = [(start, file.name) for start, file in zip(starts, table.files, strict=False) if file.size]
    days = dict(zip(files, _days(table, text, [start for start, _ in files]), strict=True))
    shown = {file: order for file, read in days.items() if (order := _shown(read))}
    if usual not in shown.values() and not known:
        return ()
    orders = dict.fromkeys(files, usual) | {each[:2]: each[2] for each in known if each[:2] in days} | shown
    sure = {day for file, order in shown.items() for day in days[file][order]}
    every = {day for file, order in orders.items() for day in days[file][order]}
    for file in (file for file in files if main and not known and file not in shown):
        taken, other = days[file][usual], days[file][_OTHER[usual]]
        if not (taken and other) or taken == other:
            continue
        # As 1 to 10 April, read the wrong way, become the 4th of ten months.
        scattered = _span(taken) > 2 * _span(other)
        runs_on = not other & sure and _gap(other, every - taken | sure) <= _NEAR
        if scattered and runs_on and _span(sure) <= _NEAR * len(sure):
            orders[file] = _OTHER[usual]
        elif ask and (scattered or (runs_on and (taken <= sure or _gap(taken, every - taken) > _NEAR))):
            raise InputError(
                f"The dates in {name} of {file[1]} do not show their order. Read as in other files they "
                f"cover {_range(taken)}, and otherwise {_range(other)}. Write them year first, as "
                f"2024-03-31. Or add `--date-order {usual}` if the {FIRST[usual]} is first."
            )
    return tuple((*file, order) for file, order in orders.items()) if len({*orders.values()}) > 1 else ()


def in_one_order(text: pl.Expr, orders: FileOrders, wanted: str) -> pl.Expr:
    """The text, with day and month exchanged in the files that have the other order."""
    file = _file_of([start for start, *_ in orders])
    exchanged = [place for place, (*_, order) in enumerate(orders) if order != wanted]
    return (
        pl.when(file.is_in(exchanged)).then(text.str.replace(_START, "${3}${2}${1}${4}${5}")).otherwise(text)
    )


def _file_of(starts: list[int]) -> pl.Expr:
    return pl.lit(pl.Series(starts[1:], dtype=pl.UInt32)).search_sorted(pl.col(ROW), side="right")


@memoised
def _days(table: RawTable, text: pl.Expr, starts: list[int]) -> list[_Days]:
    """Each file's days, as ordinals, under each order. A date that is none under an order is left out."""
    written = table.frame.select(file=_file_of(starts), date=text.str.head(10)).unique()
    parts = written.collect(engine="streaming").select("file", pl.col("date").str.extract_groups(_START))
    days: list[_Days] = [{"dmy": set(), "mdy": set()} for _ in starts]
    for file, first, _, second, _, year in parts.unnest("date").drop_nulls().rows():
        year = int(year) + (2000 if len(year) == 2 else 0)
        for order, month, day in (("dmy", second, first), ("mdy", first, second)):
            with suppress(ValueError):
                days[file][order].add(date(year, int(month), int(day)).toordinal())
    return days


def _shown(days: _Days) -> str | None:
    return None if len(days["dmy"]) == len(days["mdy"]) else max(days, key=lambda order: len(days[order]))


def _span(days: set[int]) -> int:
    return max(days) - min(days) + 1


def _gap(days: set[int], others: set[int]) -> float:
    return np.abs(np.subtract.outer([*days], [*others])).min() if others else np.inf


def _range(days: set[int]) -> str:
    return " to ".join(str(date.fromordinal(day)) for day in sorted({min(days), max(days)}))
