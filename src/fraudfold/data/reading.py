"""From a file or a frame to checked transactions."""

import re
from datetime import date, datetime
from pathlib import Path
from typing import Any

import polars as pl

from fraudfold.data import transactions as t
from fraudfold.errors import InputError, suggest

_NAMES = {
    "time": "tx_datetime|time|ts|transactiontime",
    "label": "tx_fraud|class|label|fraud|is_fraud",
    "card": "customer_id|card|accountnumber",
    "amount": "tx_amount|amount|transactionamount",
    "id": "transaction_id|id|eventid",
    "entity": "terminal_id|terminal|merchant|merchantid",
    "label_time": "tx_reported|reported|reportedtime",
    "weight": "",
}


def read(source: Any, *, labels: Any = None, **given: Any) -> t.Transactions:
    """Read transactions and bind their roles."""
    rows = _frame(source).with_row_index(t.ROW)
    extra = None if labels is None else _frame(labels)
    names = rows.columns[1:] + ([] if extra is None else extra.columns)
    found = {
        r: given.get(r) or next((n for n in names if re.fullmatch(p, n, re.I)), None)
        for r, p in _NAMES.items()
    }
    found = {r: None if n == "none" else n[0] if isinstance(n, list) else n for r, n in found.items()}
    if extra is not None:
        rows = rows.join(extra.with_columns(pl.lit(1).alias(t.LABEL)), on=found["id"], how="left")

    def role(name: str, dtype: Any = None) -> pl.Expr:
        column = pl.col(found[name]) if found[name] else pl.lit(None, dtype or pl.String)
        return column.cast(dtype) if dtype else column

    dated = not found["time"] or rows.schema[found["time"]].is_temporal()
    clock = pl.Datetime("us")
    time = role("time", clock) if dated else (role("time") * 1e6).cast(pl.Int64).cast(clock)
    rows = t.in_order(
        rows.with_columns(
            **{
                t.TIME: time,
                t.STAMP: time,
                t.ID: role("id") if found["id"] else pl.col(t.ROW),
                t.CARD: role("card"),
                t.AMOUNT: role("amount", pl.Float64),
                t.WEIGHT: role("weight", pl.Float64),
                t.LABEL: role("label", pl.Int8)
                if found["label"]
                else pl.col(t.LABEL).fill_null(0).cast(pl.Int8),
                t.REPORTED: pl.when(role("label_time").is_not_null()).then(
                    pl.max_horizontal(role("label_time", clock), time)
                ),
            }
        )
    )
    keys = {found[r] for r in ("id", "card", "entity")}
    kinds: dict[str, Any] = {
        n: "key"
        if n in keys
        else "time"
        if d.is_temporal() or n == found["time"]
        else "number"
        if d.is_numeric()
        else "category"
        for n, d in rows.schema.items()
        if not n.startswith("ff:")
    }
    entity, when = found.pop("entity"), found.pop("time")
    roles = t.Roles(time=(when,) if when else (), entities=(entity,) if entity else (), **found)
    return t.Transactions(
        rows.lazy(),
        roles,
        {},
        kinds,
        {},
        "the table",
        {},
        rows.height,
        int(rows[t.LABEL].sum()),
        rows[t.LABEL].null_count(),
        rows[t.TIME][0],
        rows[t.TIME][-1],
        False,
        dated,
        None,
        (),
        pl.DataFrame(),
        (),
        True,
        False,
    )


def _frame(source: Any) -> pl.DataFrame:
    if not isinstance(source, str | Path):
        return (
            source.lazy().collect()
            if isinstance(source, pl.DataFrame | pl.LazyFrame)
            else pl.from_pandas(source)
        )
    if str(source).endswith(".parquet"):
        return pl.read_parquet(source)
    return pl.read_csv(source, try_parse_dates=True, infer_schema_length=None)


def column_named(tx: t.Transactions, name: str, flag: str) -> str:
    if name not in tx.kinds:
        raise InputError(f"{flag} {name}: no such column. {suggest(name, tx.kinds)}")
    return name


def clock_time(value: str | date | datetime, tx_timezone: str | None, flag: str) -> datetime:
    return datetime.fromisoformat(str(value))


def recipe_of(tx: t.Transactions) -> dict[str, Any]:
    return tx.options


def read_like(
    source: Any,
    recipe: dict[str, Any],
    *,
    needs: list[str],
    labelled: bool,
    labels: Any = None,
    sheet: str | None = None,
) -> t.Transactions:
    return read(source, labels=labels)
