"""One worker's unit of fitting: some candidates on one split."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import ThreadpoolController

from fraudfold.columns import CARD, DRAW, LABEL, WEIGHT, Array
from fraudfold.features.build import TABLE_ROW, FeatureTable
from fraudfold.models.attribution import permutation_importance
from fraudfold.models.candidates import Candidate
from fraudfold.models.full_params import library_params
from fraudfold.models.serialization import SerializedModel
from fraudfold.models.training import Model, Training
from fraudfold.serving.explain import typical_row


@dataclass(frozen=True, eq=False)
class FitResult:
    """What one candidate gave on one split: scores, or the reason why not.

    Attributes:
        recent: Its scores on the latest rows before deployment.
        default_threshold: The score that the model itself called 0.5, if it gives probabilities.
        importance, permuted: The model's own importances, and those measured for one that has none.
        seconds: The time to fit; a pro-rata share where it was read off a larger ensemble.
        full_params: All that its library got.
        not_native, not_stopped: As in the `Model`.
    """

    scores: Array = field(default_factory=lambda: np.empty(0))
    recent: Array = field(default_factory=lambda: np.empty(0))
    train_scores: Array | None = None
    importance: Array | None = None
    permuted: Array | None = None
    default_threshold: float | None = None
    seconds: float = 0.0
    error: str | None = None
    model: SerializedModel | None = None
    typical: dict[str, Any] | None = None
    full_params: dict[str, Any] = field(default_factory=dict)
    not_native: str | None = None
    not_stopped: str | None = None


@dataclass(frozen=True, eq=False)
class FitTask:
    """Candidates that train on the same rows and features.

    Attributes:
        groups: Candidates that one fit serves, largest first.
        train: TABLE_ROW, LABEL, WEIGHT, CARD and DRAW of the training rows.
        assess, recent: TABLE_ROW of the rows to score.
        negative_sample_rate: The share of genuine training rows to draw.
        permute: Measure importances on the assessed rows, for a model that has none of its own.
    """

    groups: list[list[Candidate]]
    table: FeatureTable
    train: pl.LazyFrame
    assess: pl.LazyFrame
    recent: pl.LazyFrame
    negative_sample_rate: float
    seed: int
    pandas: bool
    score_train: bool
    keep_model: bool
    permute: bool


def undersampled(train: pl.DataFrame, rate: float) -> pl.DataFrame:
    """Every fraud, and the genuine rows whose draw is below the share."""
    drawn = (train[LABEL].to_numpy() == 1) | (train[DRAW].to_numpy() < rate)
    return train if rate == 1 else train.filter(drawn)


def run_fit_task(task: FitTask) -> Iterator[tuple[str, FitResult]]:
    """Yield each candidate's name and fit as soon as it is done."""
    window, rate = task.train.collect(), task.negative_sample_rate
    train = undersampled(window, rate)
    table = task.table.take(train[TABLE_ROW].to_numpy())
    training = Training(
        table,
        train[LABEL].to_numpy(),
        weight=None if train[WEIGHT].has_nulls() else train[WEIGHT].to_numpy(),
        cards=train[CARD],
        categories=task.table.spec.categories,
        negative_sample_rate=rate,
        seed=task.seed,
        pandas=task.pandas,
    )
    targets = [task.assess.collect(), *([window] if task.score_train else [])]
    scored = [task.table.take(rows[TABLE_ROW].to_numpy()) for rows in targets]
    tables = _Tables(scored)
    of_recent = _Tables([task.table.take(task.recent.collect()[TABLE_ROW].to_numpy())])
    genuine = train[LABEL] == 0
    typical = None
    if task.keep_model:
        typical = typical_row(table.filter(genuine), train[CARD].filter(genuine), task.table.spec)
    for group in task.groups:
        group[0].spec.backend.load()
    threads = ThreadpoolController()
    for group in task.groups:
        largest, sizes = group[0], [member.n_estimators for member in group]
        try:
            # OpenMP counts threads per calling thread, so the limit has to be set in this one.
            with threads.limit(limits=1, user_api="openmp"):
                started = time.perf_counter()
                model = training.fit(largest)
                seconds = time.perf_counter() - started
                assessed, *trained = tables(model, sizes)
                recent = _recent_scores(of_recent, model, sizes)
        except Exception as error:  # a user's estimator may raise anything; the other candidates go on
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            yield from ((member.name, FitResult(error=cause)) for member in group)
            continue
        for place, member in enumerate(group):
            scores = [assessed[place], *(each[place] for each in trained)]
            if bad := sum(int((~np.isfinite(each)).sum()) for each in scores):
                yield member.name, FitResult(error=f"{bad:,} of its scores are NaN or infinite")
                continue
            own = partial(model.fitted.importance, member.n_estimators)
            importance = _per_feature(own, table.width) if model.preprocessor.keeps(table.columns) else None
            permuted = None
            if importance is None and task.permute:
                with threads.limit(limits=1, user_api="openmp"):
                    measure = partial(permutation_importance, model, scored[0], assessed[place])
                    permuted = _per_feature(measure, table.width)
            fit = FitResult(
                assessed[place],
                recent[place],
                train_scores=trained[0][place] if trained else None,
                importance=importance,
                permuted=permuted,
                default_threshold=rate / (1 + rate) if model.fitted.probabilities else None,
                seconds=seconds * (member.n_estimators or 1) / (largest.n_estimators or 1),
                model=SerializedModel(model) if task.keep_model else None,
                typical=typical,
                full_params=library_params(member, model.fitted, task.seed, table.columns),
                not_native=model.not_native,
                not_stopped=model.not_stopped,
            )
            yield member.name, fit


def _per_feature(measure: Callable[[], Array | None], features: int) -> Array | None:
    """Importances, if there is a usable one for each feature. Their absence must not fail a candidate."""
    with contextlib.suppress(Exception):
        found = np.asarray(measure(), dtype=np.float64)
        if found.shape == (features,) and np.isfinite(found).all() and (found >= 0).all():
            return found
    return None


def _recent_scores(tables: "_Tables", model: Model, sizes: list[int | None]) -> list[Array]:
    """None are given if any fails: these rows can lie after the test start, and must not fail a candidate."""
    with contextlib.suppress(Exception):
        (found,) = tables(model, sizes)
        if np.isfinite(found).all():
            return found
    return [np.empty(0)] * len(sizes)


class _Tables:
    """Scores the same tables with many models, encoding them once for each preprocessor."""

    def __init__(self, tables: list[pl.DataFrame]) -> None:
        self._tables = tables
        self._inputs: dict[object, list[Any]] = {}

    def __call__(self, model: Model, sizes: list[int | None]) -> list[list[Array]]:
        # A user's estimator may change a pandas frame in place, and no two fits share a pipeline's steps.
        preprocessor = model.preprocessor
        inputs = self._inputs.get(preprocessor) or [preprocessor(table) for table in self._tables]
        if preprocessor.form != "pandas" and not preprocessor.before:
            self._inputs[preprocessor] = inputs
        found = [model.scores(X, sizes) for X in inputs]
        for table, scores in zip(self._tables, found, strict=True):
            if len(scores[0]) != table.height:
                raise ValueError(f"it gave {len(scores[0]):,} scores for {table.height:,} rows")
        return found
