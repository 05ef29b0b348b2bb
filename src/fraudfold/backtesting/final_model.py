"""The final model: the selected candidate, fitted on the newest mature window."""

from datetime import timedelta

import numpy as np
import polars as pl
from msgspec import structs

from fraudfold.backtesting.fit_task import FitResult
from fraudfold.backtesting.spec import BacktestSpec
from fraudfold.columns import AMOUNT, CARD, ROW, TIME, literal_col
from fraudfold.data.parse.ids import unpadded
from fraudfold.data.saved_schema import schema_to_save
from fraudfold.data.transactions import Transactions
from fraudfold.durations import DAY
from fraudfold.evaluation.assess import Assessment
from fraudfold.evaluation.stages import weights_at
from fraudfold.evaluation.threshold_transfer import earlier_alerts, threshold_for
from fraudfold.features.spec import FeatureSpec
from fraudfold.metrics import Calibrator
from fraudfold.metrics.decisions import Priority
from fraudfold.results.describe import describe_split
from fraudfold.results.json import to_json
from fraudfold.results.schema import AlertRate, ModelSummary, RunResult
from fraudfold.serving.continuity import Pace
from fraudfold.serving.detector import Detector
from fraudfold.serving.distributions import Distribution
from fraudfold.serving.input_profile import ColumnProfile, profile_inputs
from fraudfold.serving.track_record import ReportCurve, Tally, TrackRecord
from fraudfold.validation.folds import Split
from fraudfold.validation.label_timing import LabelTiming

PROFILED_ROWS = 100_000


def final_decision(
    assessment: Assessment, final: Split, fit: FitResult, recent: pl.DataFrame
) -> tuple[float, Calibrator, ModelSummary]:
    """Its threshold and calibrator, by its scores on the `recent` rows; and its window and alert rate."""
    validation, selected = assessment.stages["validation"], assessment.selected
    anchor, weight = assessment.probabilities.anchor, weights_at(recent, np.arange(recent.height))
    earlier = earlier_alerts(selected.predictions, validation, anchor)
    threshold = threshold_for(anchor, fit.recent, weight, earlier[-1] if earlier else None)
    calibrator, priority = assessment.probabilities.at(threshold), Priority(fit.recent)
    if selected.by_loss:
        threshold, amount = selected.tuned.threshold, recent[AMOUNT].to_numpy()[: len(fit.recent)]
        priority = assessment.criteria.costs.priority(calibrator(fit.recent), amount)
    window, newest = describe_split(final), None
    if len(fit.recent):
        rate = float(np.average(priority.alerts(threshold), weights=weight))
        newest = AlertRate(len(fit.recent), rate, selected.tuned.alerts / validation.size)
    counts = window.train_rows, window.train_frauds
    return threshold, calibrator, ModelSummary(window.train_start, window.train_end, *counts, newest)


def detector_of(
    spec: BacktestSpec,
    features: FeatureSpec,
    fit: FitResult,
    result: RunResult,
    calibrator: Calibrator,
    scores: pl.DataFrame,
) -> Detector:
    """The fit with all that it needs to score new rows."""
    tx, plan, threshold = spec.tx, spec.plan, result.threshold
    assert fit.model and fit.typical is not None and threshold.value is not None and result.model
    # The model has learnt from no longer a past than the export held, so it cannot ask for more.
    end = result.model.train_end or tx.last
    seen = end - tx.first if tx.first and end else timedelta()
    profile, inputs = _profile(spec, features, result.model)
    return Detector(
        name=result.selected,
        threshold=threshold.value,
        policy=threshold.policy,
        promised=to_json(threshold.validation),
        history_needed=min(features.lookback, seen),
        deployed=plan.timing.as_of,
        delay=plan.timing.delay + plan.timing.period - DAY,  # scoring counts from the end of a date's day
        dates_only=tx.dates_only,
        block=plan.block,
        schema=schema_to_save(tx),
        spec=structs.replace(features, codes=_codes(tx, features)),
        typical=fit.typical,
        calibrator=calibrator,
        serialized=fit.model,
        profile=profile,
        instant_reports=any(finding.code == "instant_reports" for finding in tx.findings),
        costs=spec.criteria.costs if spec.criteria.by_loss else None,
        pace=_pace(tx, plan.timing) if tx.first else None,
        record=_track_record(spec, result, scores, inputs),
    )


def _pace(tx: Transactions, timing: LabelTiming) -> Pace:
    """Payments after the labels' date have no reports, which says nothing of how those come."""
    rows = timing.apply(tx.rows)
    known = rows.filter(pl.col(TIME) <= timing.as_of) if timing.as_of else rows
    return structs.replace(Pace.of(rows, whole=True), reports=Pace.of(known, whole=True).reports)


def _codes(tx: Transactions, features: FeatureSpec) -> tuple[str, ...]:
    """The keys and categories in which no two values differ only in zeros, so that later ones need not."""
    schema, names = tx.rows.collect_schema(), [CARD, *features.history_columns]
    text = [name for name in names if schema[name] == pl.String]
    distinct = (tx.rows.select(value=features.matched(name, pl.String())).unique() for name in text)
    clash = (each.select(unpadded(pl.col("value")).n_unique() < pl.len()) for each in distinct)
    clashes = {
        name
        for name, found in zip(text, pl.collect_all(clash, engine="streaming"), strict=True)
        if found.item()
    }
    return tuple(
        name for name in names if name not in clashes and tx.kinds.get(name) not in ("number", "time")
    )


def _track_record(
    spec: BacktestSpec, result: RunResult, scores: pl.DataFrame, inputs: dict[str, Distribution]
) -> TrackRecord:
    plan, test = spec.plan, result.threshold.test
    curve = ReportCurve.of(plan.maturity) if plan.maturity else None
    absent = {name: value for name, value in {"card": None, "weight": 1.0}.items() if name not in scores}
    rows = scores.with_columns(**absent, reported=1.0)
    if plan.strategy == "repeated":  # each repeat assesses the same rows
        rows = rows.filter(fold=0)
    if curve and (as_of := plan.timing.as_of):
        moments = {"validation": plan.test_start or as_of, "test": as_of}
        by = {
            stage: curve.by(at, rows["time"], dates_only=spec.tx.dates_only) for stage, at in moments.items()
        }
        rows = rows.with_columns(reported=np.where(rows["stage"] == "test", by["test"], by["validation"]))

    def tally(some: pl.DataFrame) -> Tally:
        exposure = (some["weight"] * some["reported"]).to_numpy()
        return Tally.of(
            some.filter(label=1), (exposure * some["probability"].to_numpy()).sum(), exposure.sum()
        )

    known = test.tp + test.fp + test.fn + test.tn
    payments = known + result.total("test", "unknown")
    alerts = Tally.of(rows.filter("alert", stage="test"), payments, payments)
    figures = {name: test[name] for name in ("precision", "recall", "value_recall")}
    return TrackRecord(
        alerted=tally(rows.filter("alert")),
        other=tally(rows.filter(~pl.col("alert"))),
        alerts=structs.replace(alerts, reports=test.alerts),
        figures=to_json(figures | {"fraud_rate": (test.tp + test.fn) / (known or 1)}),
        alert_cost=result.threshold.alert_cost,
        fraud_fee=result.threshold.fraud_fee,
        curve=curve,
        inputs=inputs,
    )


def _profile(
    spec: BacktestSpec, features: FeatureSpec, final: ModelSummary
) -> tuple[dict[str, ColumnProfile], dict[str, Distribution]]:
    """The columns that the features read, in a sample of the final training window."""
    tx = spec.tx
    kinds: dict[str, str] = {name: tx.kinds[name] for name in features.columns}
    kinds |= {each.name: "category" for each in features.features if each.function == "category"}
    if tx.roles.amount and (AMOUNT in features.inputs or spec.criteria.by_loss):
        kinds[tx.roles.amount] = "number"
    rows = tx.rows.filter(pl.col(ROW).hash() % (final.train_rows // PROFILED_ROWS + 1) == 0)
    if final.train_start:
        rows = rows.filter(pl.col(TIME).is_between(final.train_start, final.train_end, closed="left"))
    sample = rows.select(TIME, CARD, *map(literal_col, kinds)).collect(engine="streaming")
    profile = profile_inputs(sample, kinds)
    return profile, {
        name: found for name in profile if (found := Distribution.of(sample, name, profile[name]))
    }
