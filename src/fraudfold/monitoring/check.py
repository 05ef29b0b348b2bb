"""Score a period with a saved model, and set what has come of it against the model's backtest."""

from dataclasses import replace
from datetime import datetime
from importlib.metadata import version

import numpy as np
import polars as pl

from fraudfold.columns import AMOUNT, CARD, DECLINED, LABEL, REPORTED, ROW, TIME
from fraudfold.data.parse.timezones import clock_time
from fraudfold.data.saved_schema import NoLabels
from fraudfold.data.transactions import Transactions
from fraudfold.durations import format_span, format_time
from fraudfold.errors import InputError
from fraudfold.findings import Finding, FindingType
from fraudfold.metrics.decisions import Costs
from fraudfold.monitoring.options import MonitorOptions
from fraudfold.monitoring.projection import Rate, Stratum, curve_errors, estimates
from fraudfold.monitoring.verdict import degradations, moved, verdict
from fraudfold.results.monitoring import AgainstExpected, DayTotals, InputShift, MonitorResult, Period
from fraudfold.results.schema import FORMAT
from fraudfold.serving.detector import Detector
from fraudfold.serving.intake import DOUBTFUL_INPUT, NO_PROFILE, Intake
from fraudfold.serving.track_record import NO_RECORD, Tally

_NO_COUNTS = "its backtest's counts, so alerts and inputs are not judged, and reports go by its probabilities"
NO_HISTORY_LABELS = FindingType(
    "no_history_labels",
    "A monitor has no labels, and the model reads past frauds",
    "The model goes by past fraud reports, and there are none here. So these are not its live scores, and "
    "the alerts are not judged.",
    "Give the reports with --labels.",
)
NO_CURVE = FindingType(
    "no_report_curve",
    "A monitor's model was trained on data that did not show how soon fraud is reported",
    "Training did not show how soon fraud is reported, so it is all taken to be known after {delay}, and "
    "younger payments are no evidence.",
    "Backtest on data with report times, to hear sooner.",
    "note",
)
TRAINED_ON = FindingType(
    "monitored_before_deployment",
    "A monitor is given payments from before the model was made",
    "{count:,} payments are from before {deployed}, when the model was made, and are not judged.",
    "To judge the model on those, see its backtest.",
    "note",
)


def check(model: Detector, options: MonitorOptions) -> MonitorResult:
    if not (model.schema.roles.time and model.calibrator):
        raise InputError("A monitor needs a model that was trained with a time. Backtest again with --time.")
    findings: list[Finding] = []
    intake, record = Intake(model, options, findings.append), model.record or NO_RECORD
    new, labelled = _period(intake, options.rows)
    assert new.first and new.last
    if options.history is None and model.deployed and new.first < model.deployed <= new.last:
        before = pl.col(TIME) < model.deployed
        intake, new = (
            replace(intake, options=replace(options, history=_part(new, before))),
            _part(new, ~before),
        )
    faults: list[Finding] = []
    for cause, fix, plain in intake.broken_columns(new):
        (faults if plain else findings).append(DOUBTFUL_INPUT(cause=cause, fix=fix))
    try:
        past = intake.history(new, labelled=labelled or options.history is not None)
        blind = not labelled and options.history is None and model.spec.uses_labels
    except NoLabels:
        past, blind = intake.history(new, labelled=False), model.spec.uses_labels
    findings += [NO_HISTORY_LABELS()] * blind + [NO_PROFILE(what=_NO_COUNTS)] * (record is NO_RECORD)
    findings += [NO_CURVE(delay=format_span(model.delay))] * (labelled and not record.curve)
    as_of = _as_of(options, new, past)
    period = _rows(model, new, past, as_of, findings)

    rows, random = period.filter(~pl.col("blocked")), np.random.default_rng(0)
    raised = Tally.of(rows.filter("alert").with_columns(weight=1.0), rows.height)
    alerts = Rate(raised, rows.height, record.alerts, random)
    known, error = rows.filter("known"), curve_errors(record.curve, random)
    alerted = Stratum(known.filter("alert"), record.alerted, error, random)
    other = Stratum(known.filter(~pl.col("alert")), record.other, error, random)
    reports = (alerted.rate, other.rate) if labelled else (None, None)
    faults += degradations(alerts if record.alerts.reports and not blind else None, *reports)
    health, reason = verdict(faults, reports[1])

    own = new.rows.filter(pl.col(ROW).is_in(period[ROW].implode())).collect()
    inputs = [InputShift(name, *each.shift(own, name)) for name, each in record.inputs.items()]
    inputs.sort(key=lambda each: -each.psi)
    money = bool(new.roles.amount) and len(new.currencies) < 2
    rate = record.alerts.reports / record.alerts.due if record.alerts.due else None
    span = period[TIME][0], period[TIME][-1], as_of if labelled else None
    return MonitorResult(
        format=FORMAT,
        fraudfold=version("fraudfold"),
        model=model.name,
        threshold=model.threshold,
        data=Period(
            new.name, rows.height, period.height - rows.height, *span, new.dated, new.timezone, new.currencies
        ),
        verdict=health,
        reason=reason,
        alerts=alerts.against_expected() if rate else AgainstExpected(round(raised.reports), rate),
        reports={"alerted": alerted.rate.against_expected(), "other": other.rate.against_expected()}
        if labelled
        else {},
        estimates=estimates(alerted, other, _spent(model, known), money=money) if labelled else {},
        backtest=record.figures,
        inputs=inputs,
        days=_days(rows, rate, other.rate.usual),
        findings=list(dict.fromkeys([*faults, *findings, *moved(inputs)])),
    )


def _period(intake: Intake, source: object) -> tuple[Transactions, bool]:
    """The payments to check, and whether they have labels."""
    needs = intake.model.needs()[1]
    try:
        new = intake.read(source, needs, labelled=True)
    except NoLabels:
        return intake.read(source, needs, labelled=False), False
    return new, new.unknown < new.size


def _part(tx: Transactions, which: pl.Expr) -> Transactions:
    rows = tx.rows.filter(which)
    first, last = rows.select(first=pl.min(TIME), last=pl.max(TIME)).collect().row(0)
    return replace(tx, rows=rows, first=first, last=last, findings=())


def _as_of(options: MonitorOptions, new: Transactions, past: Transactions | None) -> datetime:
    if options.as_of is not None:
        return clock_time(options.as_of, new.timezone, "--as-of")
    read = [tx for tx in (new, past) if tx]
    newest = (tx.rows.select(pl.col(REPORTED).max()).collect().item() for tx in read)
    return max(filter(None, (new.last, *newest, *(tx.labels_until for tx in read))))


def _rows(
    model: Detector, new: Transactions, past: Transactions | None, as_of: datetime, findings: list[Finding]
) -> pl.DataFrame:
    """The payments from deployment until `as_of`: their decisions, and what is known of them by then."""
    scored, roles = model.scored(new, past, model.threshold), model.schema
    outcome = replace(model.timing, as_of=as_of).apply(new.rows)
    # A blank label is no report yet, unless the model knows of payments that never get one.
    known = pl.col(LABEL).is_not_null() if roles.unknown_if else ~pl.col(DECLINED)
    rows = outcome.select(ROW, TIME, CARD, AMOUNT, fraud=pl.col(LABEL).eq_missing(1), known=known).collect()
    decided = scored.result.select(
        "probability", "alert", pl.col("blocked").fill_null(False), pl.selectors.matches("^action$")
    )
    rows = rows.hstack(decided).filter(pl.col(TIME) <= as_of)
    start = model.deployed or datetime.min
    if early := rows.filter(pl.col(TIME) < start).height:
        findings.append(TRAINED_ON(count=early, deployed=format_time(start)))
    if (rows := rows.filter(pl.col(TIME) >= start)).is_empty():
        raise InputError(
            f"{new.name} has no payment from {format_time(start)}, when the model was made, until "
            f"{format_time(as_of)}. Give later payments, or check --as-of."
        )
    share = (rows[TIME] + model.timing.lag <= as_of).to_numpy().astype(float)
    if model.record and model.record.curve:
        share = model.record.curve.by(as_of, rows[TIME], dates_only=model.dates_only)
    return rows.with_columns(
        card=CARD, reported_share=share, loss=(model.costs or Costs()).loss(rows[AMOUNT].to_numpy())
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
    other = pl.col("known") & ~pl.col("alert")
    days = rows.group_by(day=pl.col(TIME).dt.date(), maintain_order=True).agg(
        alerts=pl.col("alert").sum(),
        expected_alerts=pl.len() * pl.lit(alert_rate, pl.Float64),
        reports=(other & pl.col("fraud")).sum(),
        due=(other * pl.col("probability") * pl.col("reported_share")).sum() * usual,
    )
    return [DayTotals(**row) for row in days.iter_rows(named=True)]
