"""A backtest from start to end: cut the folds, predict, assess, and fit the final model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl
from msgspec import structs

from fraudfold.backtesting.final_model import detector_of, final_decision
from fraudfold.backtesting.fit_task import FitResult
from fraudfold.backtesting.fold_data import FoldData, collect_fold_data
from fraudfold.backtesting.model_scorer import ModelScorer
from fraudfold.backtesting.scheduler import ExecutionContext, FitRequest, FitScheduler
from fraudfold.backtesting.shuffled_benchmark import shuffled_benchmark, shuffled_from, shuffled_pool
from fraudfold.backtesting.spec import BacktestSpec
from fraudfold.columns import AMOUNT, LABEL, TIME, WEIGHT
from fraudfold.evaluation.assess import Assessment
from fraudfold.evaluation.criteria import Criteria
from fraudfold.evaluation.diagnostics import diagnosed
from fraudfold.evaluation.measure import Evaluated
from fraudfold.evaluation.predictions import PredictionTable
from fraudfold.evaluation.rules import fire
from fraudfold.evaluation.scorers import baselines
from fraudfold.findings import FindingType
from fraudfold.results.describe import describe
from fraudfold.results.schema import RunResult
from fraudfold.serving.detector import Detector
from fraudfold.validation.folds import Fold, Split
from fraudfold.validation.label_timing import frauds_of
from fraudfold.validation.shuffled import sharing_unknown, shuffled_splits

NO_FINAL_MODEL = FindingType(
    "model_not_saved",
    "The final fit failed",
    "There is no model to put to use, because the one for the latest data failed: {kind}[: {example}].",
    "Give it more history to learn from. Lengthen --train, or check the date on which the fraud records "
    "were exported (--as-of).",
)


@dataclass(frozen=True, eq=False)
class RunOutput:
    """The content of results.json and scores.parquet, the criteria as applied, and the winner."""

    result: RunResult
    scores: pl.DataFrame
    criteria: Criteria
    selected: Evaluated
    detector: Detector | None = None


def run_backtest(spec: BacktestSpec, context: ExecutionContext) -> RunOutput:
    tx, plan = spec.tx, spec.plan
    context.progress("Cutting folds", 0, 1)
    data, final, benchmark, scheduler = cut_folds(spec, context)
    stages, models = data.stages(spec.criteria, plan), ModelScorer(spec, scheduler, data, final)
    criteria = stages["test"].criteria
    splits, recent = data.splits, data.rows.select(WEIGHT, AMOUNT)[final.recent]
    del data

    rows = plan.timing.apply(tx.rows)
    fired = fire(spec.rules, rows, stages)
    table = PredictionTable.collect(stages, [models, *baselines(criteria, tx, rows)], fired)
    context.progress("Assessing", 0, 1)
    assessment = Assessment(table, criteria, tx.roles, context.executor.local)
    selected = spec.candidate(assessment.selected.name)
    features, final = spec.features[selected.features], final.training(immature=selected.immature)

    requests = [FitRequest(split, [selected], keep_model=split is final) for split in (final, *benchmark)]
    fit, *shuffled = (fits[selected.name] for fits in scheduler.fit(requests, "Fitting the final model"))
    if fit.model and len(fit.recent) < len(final.recent):
        fit = FitResult(error="it could not score the newest rows")
    threshold, calibrator, model = final_decision(assessment, final, fit, recent.tail(len(final.recent)))
    models.unmet.add(selected.name, [fit])
    findings = [*spec.screening.findings(*spec.features.values()), *models.unmet.findings()]
    if fit.model is None:
        cause = fit.error or "it lacked either frauds or genuine payments to learn from"
        kind, _, text = cause.partition(": ")
        findings.append(NO_FINAL_MODEL(kind=kind, example=text or None))
    dropped = spec.screening.unused(spec.used)
    overview = describe(tx, plan, splits, features=features.names, dropped=dropped, findings=findings)
    result = structs.replace(
        assessment.result("backtest", overview, threshold),
        importance=models.importance(selected),
        shuffled=shuffled_benchmark(benchmark, shuffled, stages["test"], assessment.selected.scores["test"]),
        model=model if fit.model else None,
    )
    scores = assessment.scores()
    detector = detector_of(spec, features, fit, result, calibrator, scores) if fit.model else None
    return RunOutput(diagnosed(result), scores, criteria, assessment.selected, detector)


def prepare(
    spec: BacktestSpec, folds: Sequence[Fold], context: ExecutionContext, frauds: pl.DataFrame
) -> tuple[FoldData, FitScheduler]:
    """These folds' rows and splits, and a scheduler of fits on them. `frauds` are the reports that block."""
    tx, executor = spec.tx, context.executor
    rows = spec.plan.timing.apply(executor.share(tx.rows))
    mature = rows if spec.plan.mature is None else rows.filter(pl.col(TIME) <= spec.plan.mature)
    imbalances = [] if spec.train_metrics else [candidate.imbalance for candidate in spec.candidates]
    immature = not spec.candidates or any(candidate.immature for candidate in spec.candidates)
    needed = tx, mature, folds, frauds, spec.criteria, executor
    data = collect_fold_data(*needed, imbalances=imbalances, immature=immature)
    return data, FitScheduler(spec, rows, data.rows, context)


def cut_folds(
    spec: BacktestSpec, context: ExecutionContext
) -> tuple[FoldData, Split, list[Split], FitScheduler]:
    """The folds; the splits of the final model and of the shuffled benchmark; and their scheduler."""
    plan, seed = spec.plan, spec.criteria.seed
    frauds = frauds_of(plan.timing.apply(spec.tx.rows))
    if plan.final is None:
        (rows, _), scheduler = prepare(spec, [], context, frauds)
        labelled, label = rows[LABEL].is_not_null().arg_true().to_numpy(), rows[LABEL].drop_nulls().to_numpy()
        split = partial(shuffled_splits, folds=plan.per_stage, seed=seed, splitter=plan.splitter)
        final = Split("test", 0, labelled, label, labelled[:0], label[:0])
        return FoldData(rows, sharing_unknown(rows, split, seed=seed)), final, [], scheduler

    folds = [*plan.folds, plan.final, shuffled_pool(plan)]
    (rows, (*splits, final, pool)), scheduler = prepare(spec, folds, context, frauds)
    benchmark = shuffled_from(pool, splits[-plan.per_stage :], rows, seed=seed)
    return FoldData(rows, splits), final, benchmark, scheduler
