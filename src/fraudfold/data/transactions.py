"""Checked transactions with their roles: what every later step starts from."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from fraudfold.findings import Finding

if TYPE_CHECKING:
    from fraudfold.data.schema import Schema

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
        rows: The user's columns, typed, and the canonical ones. A plan over the files when they
            are large Parquet; otherwise in memory and already in order. Each entity is a column, also a
            compound one (``a+b``).
        schema: All that reading decided.
        roles: The columns that play each part.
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
        labels_until: The newest report in the label files, be it of other payments. In training,
            only if it is after `last`.
        from_pandas: The source was a pandas frame.
    """

    rows: pl.LazyFrame = field(repr=False)
    schema: "Schema" = field(repr=False)
    roles: Roles
    name: str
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
    options: dict[str, Any] = field(repr=False, default_factory=dict)
    labels_until: datetime | None = field(repr=False, default=None)

    @property
    def reasons(self) -> dict[str, str]:
        """For each role that was filled, why: "given", or what the guess rests on."""
        return self.schema.reasons

    @property
    def kinds(self) -> dict[str, Kind]:
        """What each column holds. Numbers are finite or null, categories text, and keys text or integers."""
        return self.schema.kinds

    @property
    def barred(self) -> dict[str, str]:
        """Columns that are no features, with the reason: the label file's, and outcomes of the decision."""
        return self.schema.barred

    @property
    def personal(self) -> dict[str, str]:
        """Columns that identify people or single transactions, with the evidence. No model stores them."""
        return self.schema.personal

    @property
    def compounds(self) -> dict[str, list[str]]:
        return self.schema.compounds
