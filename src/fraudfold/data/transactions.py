"""Checked transactions with their roles bound: what every later step starts from."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import polars as pl

from fraudfold.findings import Finding

Kind = Literal["number", "category", "key", "time", "text"]


@dataclass(frozen=True)
class Roles:
    """Which of the user's columns plays which part."""

    time: tuple[str, ...] = ()
    label: str | None = None
    card: str | None = None
    amount: str | None = None
    id: str | None = None
    entities: tuple[str, ...] = ()
    label_time: str | None = None
    weight: str | None = None
    currency: str | None = None


@dataclass(frozen=True, eq=False)
class Transactions:
    """Transactions as `fraudfold.read` returns them.

    Attributes:
        rows: The user's columns, typed, and the canonical ones above. A plan over the files when they
            are large Parquet; otherwise in memory and already in order. Each entity is a column, also a
            compound one (``a+b``).
        roles: The columns that play each part.
        reasons: For each role that was filled, why: "given", or what the guess rests on.
        kinds: What each of the user's columns holds. Numbers are finite or null; categories are text;
            keys (ids and entities) are text or integers; "text" is anything no model can use.
        barred: Columns that can never be features, with the reason: those of the label file, and
            outcomes of the decision.
        name: The source, for messages.
        options: The keywords, fit for TOML and JSON, with which `read` gives the same again.
        size, frauds, unknown: Numbers of rows kept, frauds and unknown labels among them.
        first, last: The range of TIME; None without a time.
        dates_only: Times have no time of day.
        dated: Times are on a real calendar, rather than offsets from an unknown start laid out from 1970.
        timezone: The zone of TIME, if the source had offsets.
        currencies: The currencies of AMOUNT, where a column names them.
        set_aside: The rows that could not be used: file, line, reason and the values as written.
        findings: What reading noticed.
        ordered: The order of `rows` is already time, then id, then ROW.
        from_pandas: The source was a pandas frame.
        spelling: How the source wrote its times and numbers.
        compounds: The columns that make up each compound key.
        decisions: The columns that tell which payments were declined, and so have unknown labels.
    """

    rows: pl.LazyFrame = field(repr=False)
    roles: Roles
    reasons: dict[str, str] = field(repr=False)
    kinds: dict[str, Kind] = field(repr=False)
    barred: dict[str, str] = field(repr=False)
    name: str
    options: dict[str, Any] = field(repr=False)
    size: int
    frauds: int
    unknown: int
    first: datetime | None
    last: datetime | None
    dates_only: bool = field(repr=False)
    dated: bool = field(repr=False)
    timezone: str | None = field(repr=False)
    currencies: tuple[str, ...] = field(repr=False)
    set_aside: pl.DataFrame = field(repr=False)
    findings: tuple[Finding, ...] = field(repr=False)
    ordered: bool = field(repr=False)
    from_pandas: bool = field(repr=False)
    spelling: dict[str, Any] = field(repr=False, default_factory=dict)
    compounds: dict[str, list[str]] = field(repr=False, default_factory=dict)
    decisions: tuple[str, ...] = field(repr=False, default=())
