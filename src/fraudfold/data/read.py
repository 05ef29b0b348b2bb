"""From files or frames to checked transactions."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

import polars as pl

from fraudfold.data.apply_schema import bind
from fraudfold.data.infer.roles import arrange, flag_of
from fraudfold.data.parse.times import UNITS, TimeFormat
from fraudfold.data.parse.timezones import zone_named
from fraudfold.data.schema import Schema
from fraudfold.data.transactions import Transactions
from fraudfold.errors import InputError
from fraudfold.findings import Finding
from fraudfold.io.raw_table import RawTable, match_name

Names = str | Sequence[str]

_UNIT_NAMES = {"second": "s", "sec": "s", "minute": "min", "hour": "h", "day": "d", "millisecond": "ms"}
_UNIT_NAMES |= {f"{name}s": unit for name, unit in _UNIT_NAMES.items()} | {unit: unit for unit in UNITS}
_ORDERS = {"dmy": "dmy", "mdy": "mdy", "ymd": "ymd"}
_ORDERS |= {
    f"{part}{end}": order
    for part, order in (("day", "dmy"), ("month", "mdy"))
    for end in ("", "-first", "first")
}


def read(
    source: Any,
    *,
    time: Names | None = None,
    time_unit: str | None = None,
    date_order: str | None = None,
    timezone: str | None = None,
    label: str | None = None,
    fraud_value: str | float | Sequence[str | float] | None = None,
    card: str | None = None,
    amount: str | None = None,
    id: str | None = None,
    entity: Names | None = None,
    category: Names | None = None,
    weight: str | None = None,
    currency: str | None = None,
    labels: Any = None,
    label_time: str | None = None,
    unknown_if: Names | None = None,
    decimal: str | None = None,
    scores: Names | None = None,
    sheet: str | int | None = None,
    lazy: bool | None = None,
) -> Transactions:
    """Read transactions, bind their roles and check them.

    Roles that are not given are guessed from names and values; "none" switches a guess off. Column names
    match in any letter case.

    Args:
        source: A file, a folder, a Polars or pandas frame, or a list of them.
        time: The column of times, or the columns that make one up.
        time_unit: The unit of a numeric time: "ns", "us", "ms", "s", "min", "h", "d" or "excel".
        date_order: "dmy", "mdy" or "ymd", for dates such as 01/02/2024.
        timezone: The zone to which times with an offset are converted. UTC by default.
        label: The column that says which transactions are fraud, in either file.
        fraud_value: The labels that mean fraud. All others but blanks are then genuine.
        card: The key whose holder is judged as a whole: a card, an account or a customer.
        amount: The amount of the transaction.
        id: The transaction's id. A repeated one counts once.
        entity: Further keys with a history, such as merchants. ``"a+b"`` is a compound key.
        category: Columns to read as categories, although they look like numbers.
        weight: How many transactions each row stands for.
        currency: The column that names the currency of the amount.
        labels: A file or frame of frauds or labels, joined on the id.
        label_time: The column that says when each fraud was reported, in either file.
        unknown_if: Rules such as ``"state=DECLINED"`` for rows whose label cannot be known. Plainly
            declined payments need none, and "none" leaves their labels as written.
        decimal: "." or ",", for numbers such as 1,234 in a column that does not show which it is.
        scores: Columns of scores to assess. They get no role and must be finite numbers.
        sheet: The name or number of the sheet in a workbook.
        lazy: Keep Parquet as a plan over the files. By default, above four million rows.

    Raises:
        InputError: The source cannot be read, or reading it would take a guess that could be wrong.

    >>> from fraudfold.data import simulate
    >>> tx = read(simulate(cards=50, terminals=100, days=30))
    >>> tx.roles.card, tx.roles.entities
    ('CUSTOMER_ID', ('TERMINAL_ID',))
    """
    single = {"label": label, "card": card, "amount": amount, "id": id, "weight": weight}
    single |= {"currency": currency, "label_time": label_time}
    several = {
        "time": time,
        "entity": entity,
        "category": category,
        "score": scores,
        "unknown_if": unknown_if,
    }
    given = {role: _listed(names) for role, names in (single | several).items() if names is not None}
    for role in single:
        if len(given.get(role, ())) > 1:
            raise InputError(f"{flag_of(role)} takes one column, and was given {', '.join(given[role])}.")
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal {decimal} must be a point or a comma.")
    spelling = TimeFormat(
        unit=_choice(time_unit, _UNIT_NAMES, "--time-unit"),
        order=_choice(date_order, _ORDERS, "--date-order"),
        zone=zone_named(str(timezone)) if timezone else None,
    )
    written = given.get("unknown_if", [])
    with plain_errors():
        table, listed = open_tables(source, labels, sheet, lazy)
        fraud_values = () if fraud_value is None else tuple(_listed(fraud_value))
        layout, file = arrange(
            table, listed, given, spelling=spelling, fraud_values=fraud_values, decimal=decimal
        )
        _check_pieces(table, layout)
        tx = bind(table, layout, file)

    roles = {role: name or "none" for role, name in asdict(tx.roles).items() if role in single}
    rules = [f"{name}={value}" for name, value in layout.unknown_if]
    options = {
        "source": _paths(table),
        "labels": _paths(listed) if listed else None,
        **roles,
        "label": tx.roles.label or ("none" if label else None),
        "weight": tx.roles.weight,
        "time": list(tx.roles.time) or "none",
        "time_unit": spelling.unit,
        "date_order": spelling.order,
        "timezone": spelling.zone or tx.timezone,
        "fraud_value": list(fraud_values) or None,
        "entity": list(tx.roles.entities) or "none",
        "category": [
            table.named(name, "--category") for name in given.get("category", ()) if table.find(name)
        ]
        or None,
        "unknown_if": [*rules, *(rule for rule in written if rule.lower() == "none")] or None,
        "scores": list(layout.scores) or None,
        "decimal": decimal,
        "sheet": sheet,
        "lazy": lazy,
    }
    return replace(tx, options={keyword: value for keyword, value in options.items() if value is not None})


def column_named(tx: Transactions, name: str, flag: str) -> str:
    """The column that the user means by a name in any letter case."""
    return match_name(name, tx.kinds, flag, tx.name)


def open_tables(
    source: Any, labels: Any, sheet: str | int | None, lazy: bool | None
) -> tuple[RawTable, RawTable | None]:
    """The transactions and the labels. The small table is opened first, so that its faults show at once."""
    listed = None if labels is None else RawTable(labels, lazy=False, what="label frame")
    table = RawTable(source, sheet=sheet, lazy=lazy)
    if not table.size:
        raise InputError(f"{table.name} has a header but no rows. Check the export.")
    return table, listed


@contextmanager
def plain_errors() -> Iterator[None]:
    """Damage deep in a Parquet file, or a fault in the user's plan, shows only when a query reaches it."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).strip().partition("\n")[0][:300]
        raise InputError(
            f"The data cannot be read ({cause}). Check that it is complete, or export it again."
        ) from error


def _listed(values: Any) -> list[str]:
    many = hasattr(values, "__iter__") and not isinstance(values, str | os.PathLike)
    return [str(value) for value in (values if many else [values])]


def _choice(value: str | None, choices: dict[str, str], flag: str) -> str | None:
    if value is not None and str(value).lower() not in choices:
        raise InputError(
            f"{flag} {value} is not known. Choose from {', '.join(dict.fromkeys(choices.values()))}."
        )
    return None if value is None else choices[str(value).lower()]


def _paths(table: RawTable) -> str | list[str] | None:
    return table.paths[0] if len(table.paths) == 1 else table.paths or None


def _check_pieces(table: RawTable, layout: Schema) -> None:
    """Files that are read together should have the same columns."""
    missing = {name: pieces for name in table.columns if (pieces := table.lacking(name))}
    for name in (*layout.roles.time, layout.roles.amount, layout.roles.card):
        if name in missing:
            raise InputError(
                f"{missing[name][0]} has no column {name}, unlike the other files. "
                "Name only files with the same columns, and give a list of frauds with --labels."
            )
    if missing:
        message = "; ".join(f"{pieces[0]} has no {name}" for name, pieces in list(missing.items())[:5])
        remedy = "Export the same columns in every file."
        layout.findings.append(Finding("columns_differ", f"Some cells count as blank: {message}.", remedy))
