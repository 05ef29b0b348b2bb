"""What-if studies: the selected candidate again, on the same test rows, knowing more or less.

Windows, final labels and blocked cards are those of the backtest, so arms differ only in what training and
features may know.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np

from fraudfold.backtesting.fit_task import FitResult
from fraudfold.backtesting.run import BacktestSpec, ExecutionContext, prepare
from fraudfold.backtesting.scheduler import FitRequest
from fraudfold.columns import Array
from fraudfold.durations import format_duration
from fraudfold.errors import InputError
from fraudfold.evaluation.stages import StageData, over_folds
from fraudfold.evaluation.uncertainty import interval, resample
from fraudfold.results.describe import jsonable
from fraudfold.validation.folds import Fold
from fraudfold.validation.label_timing import frauds_of

STUDIES = ("delay", "train", "retrain")
MOST_ARMS = 20


@dataclass(frozen=True)
class Arm:
    """One setting of the studied length. None is labels as they were reported, or never retraining."""

    name: str
    length: timedelta | None


def run_study(
    kind: str, arms: Sequence[Arm], reference: str, setup: BacktestSpec, means: ExecutionContext
) -> dict[str, Any]:
    """The study's part of results.json. `setup` has the selected candidate alone."""
    folds = [fold for fold in setup.plan.folds if fold.stage == "test"]
    frauds = frauds_of(setup.plan.timing.apply(setup.tx.rows))
    decay: list[dict[str, Any]] = []
    if kind == "retrain":
        test, frozen = _frozen(setup, folds, means, frauds)
        window = folds[0].end - folds[0].start
        every = {arm.name: arm.length // window if arm.length else len(folds) for arm in arms}
        scores = {
            name: np.concatenate([frozen[i - i % n][i] for i in range(len(folds))])
            for name, n in every.items()
        }
        decay = list(_decay(test, frozen, window))
    else:
        scores = {}
        for arm in arms:
            changed, arm_folds = _vary(kind, arm, setup, folds)
            ledger, splits, fitter = prepare(changed, arm_folds, means, frauds)
            test = StageData.gather(ledger, splits, setup.criteria, setup.plan)
            fits = fitter.fit(
                [FitRequest(split, setup.candidates) for split in splits], f"Studying {kind} {arm.name}"
            )
            scores[arm.name] = np.concatenate([_scores(fit, arm.name) for fit in fits])

    metric = (
        setup.criteria.metric
        if not setup.criteria.select_policy and setup.criteria.metric in test.rankings(scores[reference])[0]
        else "average_precision"
    )
    draws = resample(test, scores, setup.tx.roles, metrics=[metric])
    rows = [
        {
            "name": arm.name,
            "days": arm.length and arm.length / timedelta(days=1),
            "test": over_folds(test.rankings(scores[arm.name])),
            **interval(draws, arm.name, metric),
            "against_reference": None
            if arm.name == reference
            else vars(draws.compare(arm.name, reference, metric)),
        }
        for arm in arms
    ]
    study = jsonable({"kind": kind, "metric": metric, "reference": reference, "arms": rows, "decay": decay})
    return study | {"sentence": _sentence(study)}


def _vary(kind: str, arm: Arm, setup: BacktestSpec, folds: list[Fold]) -> tuple[BacktestSpec, list[Fold]]:
    length = arm.length
    if length is None:
        return setup, folds
    if kind == "train":
        return setup, [replace(fold, train_start=fold.train_end - length) for fold in folds]
    timing = replace(setup.plan.timing, delay=length, own_reports=False)
    recipes = {name: replace(recipe, lag=timing.lag) for name, recipe in setup.recipes.items()}
    sooner = setup.plan.timing.delay - length
    slides = setup.plan.train is not None
    moved = [
        replace(f, train_start=f.train_start + sooner * slides, train_end=f.train_end + sooner) for f in folds
    ]
    return replace(setup, plan=replace(setup.plan, timing=timing), recipes=recipes), moved


def _frozen(
    setup: BacktestSpec, folds: list[Fold], means: ExecutionContext, frauds: Any
) -> tuple[StageData, list[dict[int, Array]]]:
    """For the model deployed at each window, its scores on that window and on each later one."""
    ledger, splits, fitter = prepare(setup, folds, means, frauds)
    onward = [
        replace(split, assess=np.concatenate([s.assess for s in splits[i:]]))
        for i, split in enumerate(splits)
    ]
    fits = fitter.fit([FitRequest(split, setup.candidates) for split in onward], "Studying retraining")
    test = StageData.gather(ledger, splits, setup.criteria, setup.plan)
    parts = [
        np.split(_scores(fit, "retrain"), test.bounds[i + 1 : -1] - test.bounds[i])
        for i, fit in enumerate(fits)
    ]
    return test, [dict(enumerate(windows, start=first)) for first, windows in enumerate(parts)]


def _decay(test: StageData, frozen: list[dict[int, Array]], window: timedelta) -> Iterator[dict[str, Any]]:
    """At each age, frozen models beside fresh ones on the same windows."""
    figures = [
        {i: test.evaluators[i](score, test.criteria.ks) for i, score in model.items()} for model in frozen
    ]
    for age in range(len(frozen)):
        windows = range(age, len(frozen))
        old, new = (over_folds([figures[i - back][i] for i in windows]) for back in (age, 0))
        yield {
            "age": format_duration(age * window),
            "days": age * window / timedelta(days=1),
            "windows": len(windows),
            "frozen": {name: values["mean"] for name, values in old.items()},
            "fresh": {name: values["mean"] for name, values in new.items()},
        }


def _scores(fits: dict[str, FitResult], arm: str) -> Array:
    ((name, fit),) = fits.items()
    if fit.error:
        raise InputError(f"{name} failed in the arm {arm} with {fit.error}. Leave that arm out of --arms.")
    return fit.scores


def _sentence(study: dict[str, Any]) -> str:
    arms = [arm for arm in study["arms"] if arm["value"] is not None]
    reference = next((arm for arm in arms if arm["name"] == study["reference"]), None)
    others = [arm for arm in arms if arm is not reference]
    if reference is None or not others:
        return "The test stage has too little fraud to compare the arms."
    kind, metric = study["kind"], study["metric"].replace("_", " ").replace("roc auc", "ROC AUC")

    def phrase(arm: dict[str, Any]) -> str:
        if arm["days"] is None:
            return "labels as they really came" if kind == "delay" else "no retraining"
        return {"delay": "labels after {}", "train": "{} of training", "retrain": "retraining every {}"}[
            kind
        ].format(arm["name"])

    # Faster labels are asked about for their gain; less training and rarer retraining for what they lose.
    other = (
        max(others, key=lambda arm: arm["value"]) if kind == "delay" else others[0 if kind == "train" else -1]
    )
    verdict = other["against_reference"]["verdict"]
    sentence = (
        f"With {phrase(other)}, {metric} is {other['value']:.3f}, against {reference['value']:.3f} with "
        f"{phrase(reference)}: {verdict if verdict.startswith('too') else f'clearly {verdict}'}."
    )
    enough = [arm for arm in others if arm["against_reference"]["verdict"] != "worse"]
    if kind != "delay" and verdict == "worse" and enough:
        sentence += f" There is no clear loss with {phrase(enough[0 if kind == 'train' else -1])}."
    return sentence
