"""A monitor's results as types. docs/monitoring.md says what each key means."""

from datetime import date, datetime
from typing import Literal

from msgspec import Struct, field

from fraudfold.findings import Finding
from fraudfold.results.schema import Interval

Health = Literal["holding", "too early to tell", "degraded"]


class Period(Struct, frozen=True):
    """The payments that were checked. Those `blocked` were on cards already reported, and are left out."""

    name: str
    rows: int
    blocked: int
    first: datetime
    last: datetime
    as_of: datetime | None
    dated: bool
    timezone: str | None
    currencies: tuple[str, ...]


class AgainstExpected(Struct, frozen=True):
    """A count, what the backtest leads one to expect, and the `ratio` of the rates behind them."""

    count: int
    expected: float | None
    ratio: Interval = field(default_factory=lambda: Interval(None, None, None))


class InputShift(Struct, frozen=True):
    """A column's population stability index, and the `values` whose share changed most."""

    column: str
    psi: float
    moved: bool
    values: str
    share: float
    training_share: float


class DayTotals(Struct, frozen=True):
    """By the day of the payments. The reports are those on payments that raised no alert."""

    day: date
    alerts: int
    expected_alerts: float | None
    reports: int
    due: float


class MonitorResult(Struct, frozen=True, kw_only=True):
    format: int
    fraudfold: str
    kind: Literal["monitor"] = "monitor"
    model: str
    threshold: float | None
    data: Period
    verdict: Health
    reason: str
    alerts: AgainstExpected
    reports: dict[Literal["alerted", "other"], AgainstExpected]
    estimates: dict[str, Interval]
    backtest: dict[str, float | None]
    inputs: list[InputShift]
    days: list[DayTotals]
    findings: list[Finding]
