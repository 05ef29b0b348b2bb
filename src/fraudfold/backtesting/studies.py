"""What-if studies: the selected candidate again, on the same test rows, knowing more or less.

Windows, final labels and blocked cards are those of the backtest, so arms differ only in what training and
features may know.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
from msgspec import structs

from fraudfold.backtesting.fit_task import FitResult
from fraudfold.backtesting.run import RunOutput, prepare
from fraudfold.backtesting.scheduler import ExecutionContext, FitRequest
from fraudfold.backtesting.spec import BacktestSpec
from fraudfold.backtesting.study_arms import Arm
from fraudfold.columns import Array
from fraudfold.durations import DAY, format_duration
from fraudfold.errors import InputError
from fraudfold.evaluation.measure import Evaluated
from fraudfold.evaluation.probabilities import priority
from fraudfold.evaluation.stages import StageData, over_folds
from fraudfold.evaluation.uncertainty import interval, resample
from fraudfold.metrics.decisions import Priority
from fraudfold.results.json import as_stored
from fraudfold.results.schema import ArmResult, Difference, ModelAge, Point, Study, StudyKind
from fraudfold.validation.folds import Fold
from fraudfold.validation.label_timing import frauds_of


def run_study(
    kind: StudyKind, arms: Sequence[Arm], spec: BacktestSpec, context: ExecutionContext, run: RunOutput
) -> Study:
    """`spec` has the selected candidate alone, and `run` is its backtest."""
    own = next((arm.name for arm in arms if arm.length is None), format_duration(spec.plan.timing.delay))
    reference = {"delay": own, "train": arms[-1].name, "retrain": arms[0].name}[kind]
    folds = list(spec.plan.test_folds)
    frauds = frauds_of(spec.plan.timing.apply(spec.tx.rows))
    decay: list[ModelAge] = []
    scores = {}
    if kind == "retrain":
        test, frozen = _frozen(spec, folds, context, frauds)
        window = spec.plan.period.between(folds[0].start, folds[0].end)
        for arm in arms:
            every = arm.length // window if arm.length else len(folds)
            scores[arm.name] = np.concatenate([frozen[i - i % every][i] for i in range(len(folds))])
        decay = list(_decay(test, frozen, window))
    else:
        for arm in arms:
            changed, arm_folds = _vary(kind, arm, spec, folds)
            (rows, splits), scheduler = prepare(changed, arm_folds, context, frauds)
            test = StageData.gather(rows, splits, spec.criteria, spec.plan)
            requests = [FitRequest(split, spec.candidates) for split in splits]
            fits = scheduler.fit(requests, f"Studying {kind} {arm.name}")
            scores[arm.name] = np.concatenate([_scores(fit, arm.name) for fit in fits])

    selected, metric = run.selected, spec.criteria.metric
    if spec.criteria.select_policy or metric not in selected.metrics["test"]:
        metric = "average_precision"
    priorities = {
        name: priority(_as_the_run(test, each, selected), test, selected.by_loss)
        for name, each in scores.items()
    }
    in_money = {name: each for name, each in priorities.items() if each.in_money}
    draws = resample(test, scores, in_money, spec.tx.roles, metrics=[metric])
    lengths = {"train": spec.plan.train, "retrain": spec.plan.test}
    shown = (
        own
        if kind == "delay"
        else next((a.name for a in arms if a.length and a.length == lengths[kind]), None)
    )
    results = []
    for arm in arms:
        against = None
        if arm.name != reference:
            against = Difference(**vars(draws.compare(arm.name, reference, metric)))
        found = run.result.estimate(metric) if arm.name == shown else interval(draws, arm.name, metric)
        days = arm.length / DAY if arm.length else None
        metrics = over_folds(
            test.rankings(scores[arm.name], in_money.get(arm.name, Priority(scores[arm.name])))
        )
        point = Point(**test.point(priorities[arm.name], selected.thresholds["test"]).as_dict())
        results.append(ArmResult(found.value, found.low, found.high, arm.name, days, metrics, against, point))
    return as_stored(Study(kind, metric, reference, results, decay, shown=shown))


def _as_the_run(test: StageData, score: Array, selected: Evaluated) -> Array:
    """An arm's scores, each replaced by the run's of the same rank in its window. Ties are drawn by lot.

    An arm has no validation stage to set its own threshold by. So it gets the run's, on the run's scale.
    """
    windows = []
    for fold in test.folds:
        rank = pl.Series(score[fold]).rank("random", seed=test.criteria.seed).cast(pl.Int64).to_numpy() - 1
        windows.append(np.sort(selected.scores["test"][fold])[rank])
    return np.concatenate(windows)


def _vary(
    kind: StudyKind, arm: Arm, spec: BacktestSpec, folds: list[Fold]
) -> tuple[BacktestSpec, list[Fold]]:
    length, period = arm.length, spec.plan.period
    if length is None:
        return spec, folds
    if kind == "train":
        return spec, [replace(fold, train_start=period.shift(fold.train_end, -length)) for fold in folds]
    timing = replace(spec.plan.timing, delay=length, own_reports=False)
    features = {name: structs.replace(each, label_delay=timing.lag) for name, each in spec.features.items()}
    sooner = period.gap(spec.plan.timing.delay) - period.gap(length)
    slide = sooner if spec.plan.train else timedelta()
    moved = [
        replace(
            f,
            train_start=period.shift(f.train_start, slide),
            train_end=period.shift(f.train_end, sooner),
            immature_end=None,  # every label takes the arm's delay, so no younger row has one
        )
        for f in folds
    ]
    return replace(spec, plan=replace(spec.plan, timing=timing), features=features), moved


def _frozen(
    spec: BacktestSpec, folds: list[Fold], context: ExecutionContext, frauds: pl.DataFrame
) -> tuple[StageData, list[dict[int, Array]]]:
    """For the model deployed at each window, its scores on that window and on each later one."""
    (rows, splits), scheduler = prepare(spec, folds, context, frauds)
    assessed, labels = [split.assess for split in splits], [split.assess_label for split in splits]
    onward = [
        replace(split, assess=np.concatenate(assessed[i:]), assess_label=np.concatenate(labels[i:]))
        for i, split in enumerate(splits)
    ]
    fits = scheduler.fit([FitRequest(split, spec.candidates) for split in onward], "Studying retraining")
    test = StageData.gather(rows, splits, spec.criteria, spec.plan)
    scores = (_scores(fit, None) for fit in fits)
    parts = [np.split(score, test.bounds[i + 1 : -1] - test.bounds[i]) for i, score in enumerate(scores)]
    return test, [dict(enumerate(windows, start=first)) for first, windows in enumerate(parts)]


def _decay(test: StageData, frozen: list[dict[int, Array]], window: timedelta) -> Iterator[ModelAge]:
    """At each age, frozen models beside fresh ones on the same windows."""
    ks = test.criteria.ks
    metrics = [{i: test.evaluators[i](score, ks) for i, score in model.items()} for model in frozen]
    for age in range(len(frozen)):
        windows = range(age, len(frozen))
        old, new = (over_folds([metrics[i - back][i] for i in windows]) for back in (age, 0))
        means = ({name: values.mean for name, values in each.items()} for each in (old, new))
        yield ModelAge(format_duration(age * window), age * window / DAY, len(windows), *means)


def _scores(fits: dict[str, FitResult], arm: str | None) -> Array:
    ((name, fit),) = fits.items()
    if fit.error:
        where = f"in the arm {arm}" if arm else "on a later window"
        fix = "Leave that arm out of --arms" if arm else "Try another --model"
        raise InputError(f"{name} failed {where} with {fit.error}. {fix}.")
    return fit.scores
