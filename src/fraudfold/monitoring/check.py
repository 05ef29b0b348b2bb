"""Score a period with a saved model, and set what has come of it against the model's backtest."""

from importlib.metadata import version
from typing import Literal

import numpy as np
import polars as pl

from fraudfold.columns import AMOUNT, TIME
from fraudfold.durations import format_span
from fraudfold.errors import InputError
from fraudfold.findings import FindingType
from fraudfold.monitoring.options import MonitorOptions
from fraudfold.monitoring.period import observe
from fraudfold.monitoring.projection import Rate, Stratum, curve_errors, estimates
from fraudfold.monitoring.verdict import degradations, moved, verdict
from fraudfold.results.monitoring import AgainstExpected, DayTotals, InputShift, MonitorResult, Period
from fraudfold.results.schema import FORMAT
from fraudfold.serving.detector import Detector
from fraudfold.serving.intake import NO_PROFILE
from fraudfold.serving.track_record import NO_RECORD, Tally

_NO_COUNTS = "its backtest's counts, so alerts and inputs are not judged, and reports go by its probabilities"
NO_CURVE = FindingType(
    "no_report_curve",
    "A monitor's model was trained on data that did not show how soon fraud is reported",
    "Training did not show how soon fraud is reported, so it is all taken to be known after {delay}, and "
    "younger payments are no evidence.",
    "Backtest on data with report times, to hear sooner.",
    "note",
)


def check(model: Detector, options: MonitorOptions) -> MonitorResult:
    if not (model.schema.roles.time and model.calibrator):
        raise InputError("A monitor needs a model that was trained with a time. Backtest again with --time.")
    tx, period, as_of, blind, faults, findings = observe(model, options)
    record = model.record or NO_RECORD
    findings += [NO_PROFILE(what=_NO_COUNTS)] * (record is NO_RECORD)
    findings += [NO_CURVE(delay=format_span(model.delay))] * bool(as_of and not record.curve)

    rows, random = period.filter(~pl.col("blocked")), np.random.default_rng(0)
    raised = Tally.of(rows.filter("alert").with_columns(weight=1.0), rows.height, rows.height)
    alerts, error = Rate(raised, rows.height, record.alerts, random), curve_errors(record.curve, random)
    alerted = Stratum(rows.filter("alert"), record.alerted, error, random)
    other = Stratum(rows.filter(~pl.col("alert")), record.other, error, random)
    rate = alerts.usual if record.alerts.reports and not blind else None
    reports: dict[Literal["alerted", "other"], Rate] = (
        {"alerted": alerted.rate, "other": other.rate} if as_of else {}
    )
    faults += degradations(alerts if rate else None, reports.get("alerted"), reports.get("other"))
    health, reason = verdict(faults, reports.get("other"), reports=period.filter("fraud").height)

    own = tx.rows.collect()
    inputs = [InputShift(name, *each.shift(own, name)) for name, each in record.inputs.items()]
    inputs.sort(key=lambda each: -each.psi)
    money = bool(tx.roles.amount) and len(tx.currencies) < 2
    span = period[TIME][0], period[TIME][-1], as_of
    return MonitorResult(
        format=FORMAT,
        fraudfold=version("fraudfold"),
        model=model.name,
        threshold=model.threshold,
        data=Period(
            tx.name, rows.height, period.height - rows.height, *span, tx.dated, tx.timezone, tx.currencies
        ),
        verdict=health,
        reason=reason,
        alerts=alerts.against_expected() if rate else AgainstExpected(round(raised.reports), None),
        reports={name: each.against_expected() for name, each in reports.items()},
        estimates=estimates(alerted, other, _spent(model, rows), money=money) if as_of else {},
        backtest=record.figures,
        inputs=inputs,
        days=_days(rows, rate, other.rate.usual),
        findings=list(dict.fromkeys([*faults, *findings, *moved(inputs)])),
    )


def _spent(model: Detector, rows: pl.DataFrame) -> float | None:
    """On reviews, and on declining the payments that are expected to be genuine."""
    if not model.record or (cost := model.record.alert_cost) is None:
        return None
    if not (model.costs and model.costs.decline):
        return cost * rows.filter("alert").height
    declined = rows.filter(~pl.col("fraud"), action="decline")
    p, share = declined["probability"].to_numpy(), declined["reported_share"].to_numpy()
    genuine = (1 - p) / np.maximum(1 - p * share, 1e-12)
    return cost * rows.filter(action="review").height + float(
        genuine @ model.costs.if_declined(declined[AMOUNT].to_numpy())
    )


def _days(rows: pl.DataFrame, alert_rate: float | None, usual: float) -> list[DayTotals]:
    other = (pl.col("reported_share") > 0) & ~pl.col("alert")
    days = rows.group_by(day=pl.col(TIME).dt.date(), maintain_order=True).agg(
        alerts=pl.col("alert").sum(),
        expected_alerts=pl.len() * pl.lit(alert_rate, pl.Float64),
        reports=(other & pl.col("fraud")).sum(),
        due=((other * pl.col("probability") * pl.col("reported_share")).sum() * usual).round(4),
    )
    return [DayTotals(**row) for row in days.iter_rows(named=True)]
