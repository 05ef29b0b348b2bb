"""One payment's cells, typed as a batch's would be.

Cells that are already as reading would leave them are taken as they are. A payment with any other goes
through the batch's reader, which is some hundred times slower.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from fraudfold.columns import STAMP, TIME
from fraudfold.data.parse.ids import BLANKS, UNTIDY, compound_text
from fraudfold.data.parse.times import UNITS, read_reports
from fraudfold.data.saved_schema import read_with_schema
from fraudfold.data.schema import Schema
from fraudfold.durations import EPOCH, TICK
from fraudfold.errors import InputError
from fraudfold.io.frames import as_text
from fraudfold.io.raw_table import find_name, load, shown

Row = dict[str, Any]
_BLANKS = frozenset(BLANKS)
_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")
_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9:.]{5,18}(Z|[+-][0-9:]{5})?)?")
_NUMBERS = int, float, np.integer, np.floating, np.bool_
_YEARS = range(1973, 2099)


class _NotPlain(Exception):
    """A cell takes the batch's reader."""


class PaymentReader:
    """Gives the columns that a model `needs`, TIME, STAMP, and the id, card and amount, if only as None."""

    def __init__(self, schema: Schema, needs: list[str]) -> None:
        self._schema, self._needs, roles = schema, needs, schema.roles
        self._zone = ZoneInfo(schema.time_format.zone or "UTC")
        named = {
            "id": roles.id,
            "card": roles.card,
            "amount": roles.amount,
            "time": next(iter(roles.time), None),
        }
        self._by_role = {role: name for role, name in named.items() if name and role not in schema.kinds}
        self._optional = [name for name in (roles.id, roles.card, roles.amount) if name and name not in needs]
        self._optional_parts = schema.parts(*self._optional)
        readers: dict[str, Callable[[Any], Any]] = {"number": self._number, "time": self._other_time}
        own = (name for name in schema.parts(*needs, *self._optional) if name not in roles.time)
        self._readers = {name: readers.get(schema.kinds[name], _text) for name in own}
        self._compounds = {
            n: parts for n, parts in schema.compounds.items() if n in (*needs, *self._optional)
        }

    def __call__(self, payment: Mapping[str, Any]) -> Row:
        if not hasattr(payment, "items"):
            raise InputError(f"A payment is a dictionary of its columns, not a {type(payment).__name__}.")
        cells = dict(payment.items())
        cells = {name: cells.pop(role) for role, name in self._by_role.items() if role in cells} | cells
        for name in (name for name in self._optional_parts if name not in cells):
            cells[name] = cells.pop(find_name(name, map(str, cells)) or name, None)
        with suppress(_NotPlain, KeyError, ValueError, OverflowError):
            return self._plain(cells)
        return self._as_batch(cells)

    def report_time(self, cell: Any) -> datetime:
        """On the payments' clock, as a label file's would be read: a date alone is the end of that day."""
        form = self._schema.time_format
        counted = form.dated is False and not form.dates_only
        if counted or isinstance(cell, datetime) or (isinstance(cell, str) and ":" in cell):
            with suppress(_NotPlain, ValueError, OverflowError):
                return self._time(cell)[0]
        with suppress(InputError):
            table = load(pl.DataFrame({"time": _series("time", cell)}))
            moment, _ = read_reports(table, "time", form)
            if found := table.frame.select(moment).collect().item():
                return found
        raise InputError(f"A report's time cannot be {shown(cell)}. Write it as the payments' times are.")

    def _plain(self, cells: Row) -> Row:
        row, schema = {name: read(cells[name]) for name, read in self._readers.items()}, self._schema
        if schema.negative_amounts and row[amount := str(schema.roles.amount)] is not None:
            row[amount] = 0 - row[amount]
        row |= {name: compound_text([row[part] for part in parts]) for name, parts in self._compounds.items()}
        if names := schema.roles.time:
            if names[1:] or names[0] in self._needs:
                raise _NotPlain
            row[TIME], row[STAMP] = self._time(cells[names[0]])
        return row

    def _as_batch(self, cells: Row) -> Row:
        row = dict.fromkeys(self._optional) | self._read(cells, self._needs)
        typed = (name for name in (*self._needs, *self._optional) if self._schema.kinds.get(name) != "time")
        as_number = {"number": _exact}
        return row | {
            name: as_number.get(self._schema.kinds[name], str)(row[name])
            for name in typed
            if row[name] is not None
        }

    def _read(self, cells: Row, needs: list[str]) -> Row:
        schema = self._schema
        read = {name.casefold() for name in schema.parts(*schema.roles.time, *needs, *self._optional)}
        columns = {name: _series(name, cell) for name, cell in cells.items() if str(name).casefold() in read}
        if not columns:
            raise InputError(f"The payment has none of the model's columns, such as {min(read, default='')}.")
        try:
            tx = read_with_schema(pl.DataFrame(columns), schema, needs=needs, labelled=False)
        except InputError as error:
            cause = re.sub(r"^1 of 1 rows.*main reason is | in row 1 of the frame", "", error.args[0])
            raise InputError(f"Cannot use the payment: {cause.replace('the frame', 'it')}") from None
        if unread := next((each for each in tx.findings if each.code in ("not_numbers", "not_dates")), None):
            raise InputError(f"Cannot use the payment: {unread.message} Mend it, or give None for a blank.")
        return tx.rows.collect().row(0, named=True)

    def _number(self, cell: Any) -> float | int | None:
        if isinstance(cell, str):
            if cell and (not _NUMBER.fullmatch(cell) or self._schema.usual_decimal == ","):
                raise _NotPlain
            return float(cell) if cell else None
        if cell is None or (isinstance(cell, float | np.floating) and cell != cell):
            return None
        if not isinstance(cell, _NUMBERS) or isinstance(cell, np.timedelta64) or math.isinf(cell):
            raise _NotPlain
        return _exact(cell)

    def _time(self, cell: Any) -> tuple[datetime, datetime]:
        """On the clock, and as written."""
        form = self._schema.time_format
        if form.unit in ("s", "ms", "us", "min", "h", "d") and not isinstance(cell, date):
            count = self._number(cell) if not isinstance(cell, str) or _NUMBER.fullmatch(cell) else None
            if count is not None:
                moment = EPOCH + round(count * round(UNITS[form.unit] * 1e6)) * TICK
                if form.dated is False:
                    return moment, moment
                cell = moment.replace(tzinfo=UTC) if form.zone else moment
        stamp = self._other_time(cell)
        if stamp is None or form.dated is False or (stamp.tzinfo and form.dates_only):
            raise _NotPlain
        if stamp.utcoffset() != stamp.replace(fold=1 - stamp.fold).utcoffset():  # the clocks are going back
            raise _NotPlain
        return stamp.replace(tzinfo=None), stamp

    def _other_time(self, cell: Any) -> datetime | None:
        if cell is None:
            return None
        if isinstance(cell, str) and _ISO.fullmatch(cell) and not self._schema.time_format.pattern:
            cell = datetime.fromisoformat(cell)
        if not isinstance(cell, date) or cell.year not in _YEARS:
            raise _NotPlain
        moment = datetime.combine(cell, cell.timetz() if isinstance(cell, datetime) else time())
        return moment.astimezone(self._zone) if moment.tzinfo else moment


def _exact(number: Any) -> float | int:
    """A float, unless it is a whole number too long for one. A narrow float is widened as in a batch."""
    if isinstance(number, np.float32):
        return float(str(number))
    return int(number) if isinstance(number, int | np.integer) and abs(int(number)) > 2**53 else float(number)


def _text(cell: Any) -> str | None:
    if isinstance(cell, str):
        if cell and (cell in _BLANKS or UNTIDY.search(cell) or not unicodedata.is_normalized("NFKC", cell)):
            raise _NotPlain
        return cell.encode().decode() or None  # half of a surrogate pair raises
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, int | np.integer):
        return str(cell)
    if cell is None or (isinstance(cell, float) and cell != cell):
        return None
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    raise _NotPlain


def _series(name: str, cell: Any) -> pl.Series:
    if isinstance(cell, list | tuple | set | dict | bytes | np.ndarray):
        raise InputError(f"Cannot use the payment: {name} holds a {type(cell).__name__}, not one value.")
    if str(cell) in ("<NA>", "NaT"):
        cell = None
    cell = cell.item() if isinstance(cell, np.float64 | np.bool_) else cell
    if isinstance(cell, datetime) and cell.tzinfo:
        cell = cell.isoformat()
    return (
        pl.Series([cell]) if cell is None or type(cell) in (bool, float, date, datetime) else as_text([cell])
    )
