"""Candidates × splits → fits, doing only the work that the cache does not hold."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count
from operator import call
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import structs
from threadpoolctl import threadpool_limits

from fraudfold.backtesting.cache import Cache, candidate_key, digest
from fraudfold.backtesting.cross_fitting import halves, merged
from fraudfold.backtesting.fit_task import FitResult, FitTask, run_fit_task, undersampled
from fraudfold.backtesting.spec import BacktestSpec
from fraudfold.columns import CARD, DRAW, HALF, INPUT_COLUMNS, LABEL, ROW, WEIGHT, literal_col
from fraudfold.execution.executor import Executor
from fraudfold.execution.scratch import FrameStore
from fraudfold.features.build import TABLE_ROW, FeatureTable, Partition, build_partition, plan_partitions
from fraudfold.features.spec import FeatureSpec
from fraudfold.models.candidates import Candidate, shared_fit_groups
from fraudfold.validation.folds import Split

LARGEST_IN_MEMORY = 1_500_000_000


@dataclass(frozen=True, eq=False)
class ExecutionContext:
    """What the work is done with. None of it changes a number. `progress` takes a step, done and total."""

    executor: Executor
    cache: Cache | None
    progress: Callable[[str, int, int], None]


@dataclass(frozen=True, eq=False)
class FitRequest:
    """Fit these candidates on this split, and perhaps also score its training rows or keep the model.

    With `permute`, a model that has no importances of its own gets them by permutation.
    """

    split: Split
    candidates: Sequence[Candidate]
    score_train: bool = False
    keep_model: bool = False
    permute: bool = False

    def by_training(self) -> Iterator["FitRequest"]:
        """One for the candidates that train on mature rows alone, and one for the others."""
        for immature in (False, True):
            if group := [each for each in self.candidates if each.immature == immature]:
                yield replace(self, split=self.split.training(immature=immature), candidates=group)


class _Missing(NamedTuple):
    """Candidates of one request that train on the same matrix and are not in the cache, with their keys."""

    place: int
    request: FitRequest
    features: FeatureSpec
    negative_sample_rate: float
    candidates: list[Candidate]
    keys: dict[str, str]


class FitScheduler:
    """Fits on one set of fold rows. Features are built when the first fit needs them, and then kept."""

    def __init__(
        self, spec: BacktestSpec, rows: pl.LazyFrame, fold_rows: pl.DataFrame, context: ExecutionContext
    ) -> None:
        # Fits only count the cards that share a category's level, so their numbers need not travel.
        counted = spec.tx.roles.card and any(each.categories for each in spec.features.values())
        card = pl.when(pl.col(CARD).is_not_null()).then(pl.col(CARD).hash()) if counted else pl.lit(None)
        self._spec, self._rows = spec, rows
        self._fold_rows = fold_rows.select(ROW, WEIGHT, DRAW, card.alias(CARD)).rechunk()
        self._executor, self._cache, self._progress = context.executor, context.cache, context.progress
        self._half = fold_rows[HALF].to_numpy() if HALF in fold_rows.columns else None
        self._tables: dict[FeatureSpec, FeatureTable] = {}
        self._store = context.executor.store(on_disk=False)

    def fit(self, requests: Sequence[FitRequest], title: str) -> list[dict[str, FitResult]]:
        """For each request, each candidate's fit by name."""
        fits: list[dict[str, FitResult]] = [{} for _ in requests]
        parts = [(place, part) for place, request in enumerate(requests) for part in request.by_training()]
        for (place, _), found in zip(parts, self._cross_fit([part for _, part in parts], title), strict=True):
            fits[place] |= found
        return fits

    def _cross_fit(self, requests: Sequence[FitRequest], title: str) -> list[dict[str, FitResult]]:
        if (half := self._half) is None:
            return self._fit(requests, title)
        parts = (
            replace(r, split=s)
            for r in requests
            for s in ([r.split] if r.keep_model else halves(r.split, half))
        )
        done, fits = iter(self._fit(list(parts), title)), []
        for request in requests:
            found = next(done)
            if not request.keep_model:
                second = next(done)
                found = {name: merged(request.split, half, found[name], second[name]) for name in found}
            fits.append(found)
        return fits

    def _fit(self, requests: Sequence[FitRequest], title: str) -> list[dict[str, FitResult]]:
        fits: list[dict[str, FitResult]] = [{} for _ in requests]
        missing = [
            each for at, request in enumerate(requests) for each in self._look_up(at, request, fits[at])
        ]
        if not missing:
            return fits

        backends = {candidate.spec.backend for each in missing for candidate in each.candidates}
        with ThreadPoolExecutor(1) as background:
            loading = [background.submit(backend.load) for backend in backends]
            self._build([each.features for each in missing])
            _ = [future.result() for future in loading]
        total, done = sum(len(request.candidates) for request in requests), count(sum(map(len, fits)))
        stopped, remote = threading.Event(), self._executor.remote

        def advance() -> None:
            if stopped.is_set():  # a thread cannot be interrupted, so it asks after each fit
                raise CancelledError
            self._progress(title, next(done), total)

        advance()
        places, tasks = zip(*self._tasks(missing, None if remote else advance), strict=True)
        try:
            with threadpool_limits(1, user_api="blas"):
                for task, found in self._executor.run(call, tasks):
                    fits[places[task]] |= found
                    if remote:
                        self._progress(title, sum(map(len, fits)), total)
        finally:
            stopped.set()
            if self._cache:
                self._cache.trim()
        return fits

    def _look_up(self, place: int, request: FitRequest, fits: dict[str, FitResult]) -> Iterator[_Missing]:
        """Fill in the `fits` that need no work, and give the rest."""
        split = request.split
        if not split.trainable:
            # With one class there is nothing to learn, so whatever was deployed would alert on nothing.
            fits |= {each.name: FitResult(np.zeros(len(split.assess))) for each in request.candidates}
            return
        groups: dict[tuple[FeatureSpec, float], list[Candidate]] = {}
        frauds = int(split.train_label.sum())
        for candidate in request.candidates:
            rate = candidate.imbalance.negative_sample_rate(frauds=frauds, genuine=split.train_rows - frauds)
            groups.setdefault((self._spec.features[candidate.features], rate), []).append(candidate)
        for (features, rate), group in groups.items():
            keys = self._keys(request, features, rate, group) if self._cache else {}
            for name, key in keys.items():
                fit = self._cache and self._cache.get(key)
                if fit and not (request.permute and fit.importance is None and fit.permuted is None):
                    fits[name] = fit
            if rest := [candidate for candidate in group if candidate.name not in fits]:
                yield _Missing(place, request, features, rate, rest, keys)

    def _train(self, split: Split) -> pl.DataFrame:
        own = pl.Series(TABLE_ROW, split.train), pl.Series(LABEL, split.train_label)
        return self._fold_rows[split.train].with_columns(own)

    def _keys(
        self, request: FitRequest, features: FeatureSpec, rate: float, group: list[Candidate]
    ) -> dict[str, str]:
        """The cache's key for each candidate that can have one."""
        split, row = request.split, self._fold_rows[ROW].to_numpy()
        train = undersampled(self._train(split), rate)
        rows = train[ROW].to_numpy(), train[LABEL].to_numpy(), row[split.assess], row[split.recent]
        data = [self._contents[name] for name in (*INPUT_COLUMNS, *features.columns)]
        outputs = request.score_train and split.train_rows, request.keep_model, self._spec.tx.from_pandas
        context = digest(data, features, *rows, rate, self._spec.criteria.seed, outputs)
        return {each.name: digest(context, key) for each in group if (key := candidate_key(each))}

    @cached_property
    def _contents(self) -> dict[str, tuple[str, int]]:
        """A hash of each column that features are made from, sensitive to which row holds which value."""
        own = [column for features in self._spec.features.values() for column in features.columns]
        names, schema = dict.fromkeys([*INPUT_COLUMNS, *own]), self._rows.collect_schema()
        hashes = (pl.struct(ROW, literal_col(name)).hash().bitwise_xor().alias(name) for name in names)
        found = self._rows.select(hashes).collect(engine="streaming").row(0, named=True)
        return {name: (str(schema[name]), value) for name, value in found.items()}

    def _build(self, wanted: list[FeatureSpec]) -> None:
        specs = [spec for spec in dict.fromkeys(wanted) if spec not in self._tables]
        if not specs:
            return
        # A run's sets differ only in their features, and what they share is built once.
        every = structs.replace(specs[0], features=tuple(f for spec in specs for f in spec.features))
        size = 4 * self._fold_rows.height * len(every.leaves)
        store = self._executor.store(on_disk=size > LARGEST_IN_MEMORY)
        least = self._executor.count if self._executor.remote else 1
        parts = plan_partitions(every, self._spec.tx.size, least=least)
        work = partial(_build_partition, self._rows, self._store.put(self._fold_rows.select(ROW)), store)
        built = {}
        for place, frame in self._executor.run(work, parts):
            built[place] = frame
            self._progress("Building features", len(built), len(parts))
        frames = [built[place] for place in sorted(built)]
        self._tables |= {spec: FeatureTable.of(spec, parts, frames) for spec in specs}

    def _tasks(
        self, missing: list[_Missing], on_fit: Callable[[], None] | None
    ) -> list[tuple[int, Callable[[], dict[str, FitResult]]]]:
        """One task per split and matrix, divided only if workers would stand idle; longest first."""
        ways = -(-self._executor.count // len(missing))
        stored, tasks = {}, []
        for place, request, features, rate, candidates, keys in missing:
            if (split := request.split) not in stored:
                scored = (pl.DataFrame({TABLE_ROW: rows}) for rows in (split.assess, split.recent))
                stored[split] = [self._store.put(frame) for frame in (self._train(split), *scored)]
            cells = split.train_rows * rate * len(features.features)
            (train, assess, recent), groups = stored[split], shared_fit_groups(candidates)
            for share in filter(None, (groups[way::ways] for way in range(ways))):
                task = FitTask(
                    groups=share,
                    table=self._tables[features],
                    train=train,
                    assess=assess,
                    recent=recent,
                    negative_sample_rate=rate,
                    seed=self._spec.criteria.seed,
                    pandas=self._spec.tx.from_pandas,
                    score_train=request.score_train,
                    keep_model=request.keep_model,
                    permute=request.permute,
                )
                cost = sum(group[0].cost for group in share) * cells
                tasks.append((cost, place, partial(_fit_and_cache, task, self._cache, keys, on_fit)))
        return [(place, task) for _, place, task in sorted(tasks, key=lambda entry: -entry[0])]


def _fit_and_cache(
    task: FitTask, cache: Cache | None, keys: dict[str, str], on_fit: Callable[[], None] | None
) -> dict[str, FitResult]:
    """Each fit is cached as soon as it is done, so that an interrupted run resumes from there."""
    fits = {}
    for name, fit in run_fit_task(task):
        fits[name] = fit
        if cache and fit.error is None and name in keys:
            cache.put(keys[name], fit)
        if on_fit:
            on_fit()
    return fits


def _build_partition(
    rows: pl.LazyFrame, wanted: pl.LazyFrame, store: FrameStore, part: Partition
) -> pl.LazyFrame:
    return store.put(build_partition(part, rows, wanted.collect()[ROW].to_numpy()))
