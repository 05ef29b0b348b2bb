"""A backtest from start to end: plan, screen, fit, assess, and fit the model to keep."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import polars as pl

from fraudfold.backtesting.cache import Cache
from fraudfold.backtesting.final_model import describe_model, detector_of
from fraudfold.backtesting.fit_task import FitResult
from fraudfold.backtesting.fold_data import collect_fold_data
from fraudfold.backtesting.scheduler import FitRequest, FitScheduler
from fraudfold.backtesting.shuffled_benchmark import claimed, pool_of, shuffled_from
from fraudfold.columns import LABEL, TIME, Array
from fraudfold.data.transactions import Transactions
from fraudfold.durations import format_time
from fraudfold.errors import InputError
from fraudfold.evaluation.assess import Assessment
from fraudfold.evaluation.criteria import Criteria
from fraudfold.evaluation.diagnostics import doubts
from fraudfold.evaluation.selection import Predictions, Stages
from fraudfold.evaluation.stages import StageData, over_folds, weights_at
from fraudfold.evaluation.uncertainty import cluster_keys
from fraudfold.execution.executor import Executor, Report
from fraudfold.features.screening import Screening
from fraudfold.features.spec import FeatureSpec
from fraudfold.findings import Finding
from fraudfold.model_selection.scorer import RankingEvaluator
from fraudfold.models.candidates import Candidate
from fraudfold.models.imbalance import ImbalanceStrategy
from fraudfold.results.describe import FORMAT, describe_data, describe_plan, describe_splits, jsonable
from fraudfold.serving.detector import Detector
from fraudfold.validation.folds import STAGES, Fold, Split
from fraudfold.validation.label_timing import frauds_of
from fraudfold.validation.plan import Plan
from fraudfold.validation.shuffled import sharing_unknown, shuffled_splits


@dataclass(frozen=True, eq=False)
class BacktestSpec:
    """All that is settled before any long work. `recipes` has each candidate's feature set."""

    tx: Transactions
    plan: Plan
    screening: Screening
    recipes: dict[str | None, FeatureSpec]
    candidates: Sequence[Candidate]
    criteria: Criteria
    train_metrics: bool = False


@dataclass(frozen=True, eq=False)
class ExecutionContext:
    """What the work is done with. None of it changes a number."""

    workers: Executor
    cache: Cache | None
    report: Report


@dataclass(frozen=True, eq=False)
class Outcome:
    """The content of results.json and scores.parquet, and the model."""

    results: dict[str, Any]
    scores: pl.DataFrame
    detector: Detector | None = None


def prepare(
    setup: BacktestSpec, folds: Sequence[Fold], means: ExecutionContext, frauds: pl.DataFrame
) -> tuple[pl.DataFrame, list[Split], FitScheduler]:
    """These folds' ledger and splits, and a fitter for them. `frauds` are the reports that block cards."""
    tx, criteria = setup.tx, setup.criteria
    rows = setup.plan.timing.apply(means.workers.share(tx.rows))
    remedies = (
        [ImbalanceStrategy()] if setup.train_metrics else [candidate.remedy for candidate in setup.candidates]
    )
    ledger, splits = collect_fold_data(
        tx,
        rows if setup.plan.mature is None else rows.filter(pl.col(TIME) <= setup.plan.mature),
        folds,
        frauds=frauds,
        remedies=remedies,
        extra=carried(tx, criteria),
        seed=criteria.seed,
        workers=means.workers,
    )
    fitter = FitScheduler(
        tx,
        rows,
        ledger,
        setup.recipes,
        workers=means.workers,
        cache=means.cache,
        seed=criteria.seed,
        report=means.report,
    )
    return ledger, splits, fitter


def carried(tx: Transactions, criteria: Criteria) -> list[str]:
    """The user's columns that assessment needs."""
    return [*cluster_keys(tx.roles), *criteria.by, *criteria.baseline]


def gather_stages(ledger: pl.DataFrame, splits: Sequence[Split], criteria: Criteria, plan: Plan) -> Stages:
    """Each stage's assessed rows, once it is certain that validation has something to select by."""
    stages = {
        n: StageData.gather(ledger, [s for s in splits if s.stage == n], criteria, plan) for n in STAGES
    }
    labels = stages["validation"].rows[LABEL]
    if not 0 < labels.sum() < labels.count():
        raise InputError(
            f"The validation stage has {labels.count():,} rows and {labels.sum():,} frauds, so there is "
            "nothing to select by. Lengthen --test, add --folds, or move --test-start."
        )
    return stages


def replay(setup: BacktestSpec, means: ExecutionContext) -> Outcome:
    """Run the backtest."""
    tx, plan, criteria = setup.tx, setup.plan, setup.criteria
    means.report("Cutting folds", 0, 1)
    ledger, splits, final, contrasts, fitter = _cut(setup, means)
    if not any(split.trainable for split in splits if split.stage == "validation"):
        raise InputError(
            "No training window of the validation stage holds both fraud and genuine rows. Lengthen --train."
        )
    stages = gather_stages(ledger, splits, criteria, plan)
    training = [
        RankingEvaluator(ledger[s.train], s.train_label, daily=bool(s.fold))
        for s in splits
        if setup.train_metrics
    ]
    weight = weights_at(ledger, final.recent)
    del ledger

    # The last validation fit also scores the rows on which every later fit checks its threshold.
    last = sum(split.stage == "validation" for split in splits) - 1
    checked = [split.recent for split in (*splits[last + 1 :], final)]
    scored = [
        *splits[:last],
        replace(splits[last], recent=np.unique(np.concatenate(checked))),
        *splits[last + 1 :],
    ]
    fits = fitter.fit(
        [FitRequest(split, setup.candidates, setup.train_metrics) for split in scored], "Fitting models"
    )
    among = [np.searchsorted(scored[last].recent, rows) for rows in checked]
    means.report("Assessing", 0, 1)
    contenders = [
        _contender(each, splits, [fit[each.name] for fit in fits], training, criteria, among)
        for each in setup.candidates
    ]
    importances = {
        name: [f[name].importance for f, s in zip(fits, splits, strict=True) if s.stage == "test"]
        for name in fits[0]
    }
    del fits
    assessment = Assessment.of(contenders, stages, criteria, tx.roles, means.workers.local)
    selected = next(each for each in setup.candidates if each.name == assessment.selected.contender.name)
    recipe = setup.recipes[selected.features]

    orders = [
        FitRequest(final, [selected], keep_model=True),
        *(FitRequest(split, [selected]) for split in contrasts),
    ]
    kept, *shuffled = (fit[selected.name] for fit in fitter.fit(orders, "Fitting the final model"))
    if kept.model and len(kept.recent) < len(final.recent):
        kept = FitResult(error="it could not score the newest rows")
    threshold = assessment.final_threshold(kept.recent, weight)
    results = assessment.results(threshold)
    results |= {
        "features": recipe.names,
        "dropped": left_out(setup.screening, setup.recipes),
        "importance": _importance(recipe, importances[selected.name]),
        "shuffled": claimed(
            contrasts, shuffled, stages["test"], assessment.selected.contender.scores["test"]
        ),
        "model": kept.model and describe_model(final, kept, weight, assessment.target, threshold),
    }
    findings = setup.screening.findings([name for each in setup.recipes.values() for name in each.names])
    if kept.model is None:
        cause = kept.error or "the newest mature window holds only one class"
        findings.append(
            Finding(
                "model_not_saved", f"There is no final model: {cause}.", "Lengthen --train, or check --as-of."
            )
        )
    detector = detector_of(tx, plan, recipe, kept, assessment, results["threshold"]) if kept.model else None
    return Outcome(finish("backtest", tx, plan, splits, results, findings), assessment.scores(), detector)


def left_out(screening: Screening, recipes: dict[str | None, FeatureSpec]) -> dict[str, str]:
    """The screened-out columns that no recipe names anyway."""
    used = {name for recipe in recipes.values() for name in recipe.names}
    return {column: reason for column, reason in screening.dropped.items() if column not in used}


def finish(
    kind: str,
    tx: Transactions,
    plan: Plan,
    splits: Sequence[Split],
    figures: dict[str, Any],
    findings: Sequence[Finding] = (),
) -> dict[str, Any]:
    """The whole of results.json."""
    heading = {"format": FORMAT, "fraudfold": version("fraudfold"), "kind": kind}
    setting = {"data": describe_data(tx), "plan": describe_plan(plan), "folds": describe_splits(splits)}
    results = jsonable(heading | setting | figures)
    found = [*plan.findings, *tx.findings, *findings, *doubts(results)]
    return results | {
        "findings": [asdict(each) for each in sorted(found, key=lambda each: each.level != "warning")]
    }


def _cut(
    setup: BacktestSpec, means: ExecutionContext
) -> tuple[pl.DataFrame, list[Split], Split, list[Split], FitScheduler]:
    """The ledger; the folds' splits, the final model's and the shuffled contrast's; and their fitter."""
    plan, seed = setup.plan, setup.criteria.seed
    frauds = frauds_of(plan.timing.apply(setup.tx.rows))
    if plan.final is None:
        ledger, _, fitter = prepare(setup, [], means, frauds)
        labelled, label = (
            ledger[LABEL].is_not_null().arg_true().to_numpy(),
            ledger[LABEL].drop_nulls().to_numpy(),
        )
        if plan.mature and not 0 < label.sum() < len(label):
            raise InputError(
                f"Labels are mature until {format_time(plan.mature)}, which leaves {len(label):,} rows and "
                f"{label.sum():,} frauds. Check --as-of and --delay."
            )
        split = partial(shuffled_splits, folds=plan.per_stage, seed=seed, splitter=plan.splitter)
        final = Split("test", 0, labelled, label, labelled[:0], label[:0])
        return ledger, sharing_unknown(ledger, split, seed=seed), final, [], fitter

    ledger, (*splits, final, pool), fitter = prepare(
        setup, [*plan.folds, plan.final, pool_of(plan)], means, frauds
    )
    return ledger, splits, final, shuffled_from(pool, splits[plan.per_stage :], ledger, seed=seed), fitter


def _contender(
    candidate: Candidate,
    splits: Sequence[Split],
    fits: list[FitResult],
    training: list[RankingEvaluator],
    criteria: Criteria,
    among: list[Array],
) -> Predictions:
    """`among` finds each later fit's recent rows in those that the last validation fit scored."""
    about: dict[str, Any] = {"model": candidate.model, "params": candidate.plain_params()}
    if error := next((fit.error for fit in fits if fit.error), None):
        return Predictions(candidate.name, about=about, error=error)
    places = {
        stage: [place for place, split in enumerate(splits) if split.stage == stage] for stage in STAGES
    }
    about["fit_seconds"] = float(np.mean([fit.seconds for fit in fits]))
    if training:
        ranked = [
            {} if f.train_scores is None else measure(f.train_scores, criteria.ks)
            for measure, f in zip(training, fits, strict=True)
        ]
        about["train"] = {stage: over_folds([ranked[place] for place in places[stage]]) for stage in STAGES}
    scores = {stage: np.concatenate([fits[place].scores for place in places[stage]]) for stage in STAGES}
    halves = {stage: [fits[place].half or 0.5 for place in places[stage]] for stage in STAGES}
    recent, scored = [fits[place].recent for place in places["test"]], fits[places["validation"][-1]].recent
    later = [scored[rows] for rows in among] if len(scored) else []
    half = halves if any(fit.half for fit in fits) else None
    return Predictions(candidate.name, scores, about, half, recent=recent, later=later)


def _importance(recipe: FeatureSpec, by_fold: list[Any]) -> list[dict[str, Any]]:
    """Each feature's mean share of the model's own importance over the test folds, largest first."""
    shares = [values / values.sum() for values in by_fold if values is not None and values.sum() > 0]
    mean = np.mean(shares, axis=0) if shares else np.empty(0)
    return [
        {"feature": recipe.names[place], "share": mean[place]} for place in np.argsort(-mean, kind="stable")
    ]
