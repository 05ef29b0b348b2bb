"""From files or frames to checked transactions."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

import polars as pl

from fraudfold.data.apply_schema import bind
from fraudfold.data.infer.roles import arrange, flag_of
from fraudfold.data.options import ReadConfig
from fraudfold.data.parse.times import UNITS, TimeFormat
from fraudfold.data.parse.timezones import zone_named
from fraudfold.data.schema import Schema
from fraudfold.data.transactions import Transactions
from fraudfold.errors import InputError
from fraudfold.findings import Finding
from fraudfold.io.raw_table import RawTable, match_name
from fraudfold.options import keywords

_UNIT_NAMES = {"second": "s", "sec": "s", "minute": "min", "hour": "h", "day": "d", "millisecond": "ms"}
_UNIT_NAMES |= {f"{name}s": unit for name, unit in _UNIT_NAMES.items()} | {unit: unit for unit in UNITS}
_ORDERS = {"dmy": "dmy", "mdy": "mdy", "ymd": "ymd"}
_ORDERS |= {
    f"{part}{end}": order
    for part, order in (("day", "dmy"), ("month", "mdy"))
    for end in ("", "-first", "first")
}


@keywords(ReadConfig)
def read(config: ReadConfig) -> Transactions:
    """Read transactions, bind their roles and check them.

    Roles that are not given are guessed from names and values; "none" switches a guess off. Column names
    match in any letter case.

    Raises:
        InputError: The source cannot be read, or reading it would take a guess that could be wrong.

    >>> from fraudfold import simulate
    >>> tx = read(simulate(cards=50, terminals=100, days=30))
    >>> tx.roles.card, tx.roles.entities
    ('CUSTOMER_ID', ('TERMINAL_ID',))
    """
    source, labels, sheet, lazy, decimal = (
        config.source,
        config.labels,
        config.sheet,
        config.lazy,
        config.decimal,
    )
    single = {
        "label": config.label,
        "card": config.card,
        "amount": config.amount,
        "id": config.id,
        "weight": config.weight,
    }
    single |= {"currency": config.currency, "label_time": config.label_time}
    several = {
        "time": config.time,
        "entity": config.entity,
        "category": config.category,
        "score": config.scores,
        "unknown_if": config.unknown_if,
    }
    given = {role: _listed(names) for role, names in (single | several).items() if names is not None}
    for role in single:
        if len(given.get(role, ())) > 1:
            raise InputError(f"{flag_of(role)} takes one column, and was given {', '.join(given[role])}.")
    if decimal not in (None, ".", ","):
        raise InputError(f"`--decimal {decimal}` must be a point or a comma.")
    spelling = TimeFormat(
        unit=_choice(config.time_unit, _UNIT_NAMES, "--time-unit"),
        order=_choice(config.date_order, _ORDERS, "--date-order"),
        zone=zone_named(str(config.timezone)) if config.timezone else None,
    )
    written = given.get("unknown_if", [])
    with plain_errors():
        table, listed = open_tables(source, labels, sheet, lazy)
        fraud_values = () if config.fraud_value is None else tuple(_listed(config.fraud_value))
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
        "label": tx.roles.label or ("none" if config.label else None),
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
            f"`{flag} {value}` is not known. Choose from {', '.join(dict.fromkeys(choices.values()))}."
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
        layout.findings.append(
            Finding("columns_differ", f"Some cells count as blank: {message}.", remedy, "warning")
        )
