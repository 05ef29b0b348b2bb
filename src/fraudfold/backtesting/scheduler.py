"""Candidates × splits → fits, doing only the work that the cache does not hold."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from fraudfold.backtesting.cache import Cache, candidate_key, digest
from fraudfold.backtesting.fit_task import FitResult, FitTask, drawn, run_fit_task
from fraudfold.backtesting.fold_data import DRAW, negative_sample_rate
from fraudfold.columns import AMOUNT, CARD, LABEL, REPORTED, ROW, STAMP, TIME, WEIGHT, literal_col
from fraudfold.data.transactions import Transactions
from fraudfold.execution.executor import Executor, FrameStore, Report
from fraudfold.features.build import POSITION, FeatureTable, Partition, build_partition, plan_partitions
from fraudfold.features.spec import FeatureSpec
from fraudfold.models.candidates import Candidate
from fraudfold.models.catalogue import library
from fraudfold.models.training import families
from fraudfold.validation.folds import Split

LARGEST_IN_MEMORY = 1_500_000_000


@dataclass(frozen=True, eq=False)
class FitRequest:
    """Fit these candidates on this split, and perhaps also score its training rows or keep the model."""

    split: Split
    candidates: Sequence[Candidate]
    score_train: bool = False
    keep_model: bool = False


class FitScheduler:
    """Fits on one ledger. Features are built when the first fit needs them, and then kept."""

    def __init__(
        self,
        tx: Transactions,
        rows: pl.LazyFrame,
        ledger: pl.DataFrame,
        recipes: dict[str | None, FeatureSpec],
        *,
        workers: Executor,
        cache: Cache | None,
        seed: int,
        report: Report,
    ) -> None:
        self._tx, self._rows, self._recipes = tx, rows, recipes
        self._ledger = ledger.select(ROW, WEIGHT, DRAW).rechunk()
        self._workers, self._cache, self._seed, self._report = workers, cache, seed, report
        self._tables: dict[FeatureSpec, FeatureTable] = {}
        self._shelf = workers.shelf(on_disk=False)

    def fit(self, orders: Sequence[FitRequest], title: str) -> list[dict[str, FitResult]]:
        """For each order, each candidate's fit by name."""
        fits: list[dict[str, FitResult]] = [{} for _ in orders]
        keys: dict[tuple[int, str], str] = {}
        pending: list[tuple[int, FeatureSpec, float, list[Candidate]]] = []
        for place, order in enumerate(orders):
            if not order.split.trainable:
                # With one class there is nothing to learn, so whatever was deployed would alert on nothing.
                fits[place] = {c.name: FitResult(np.zeros(len(order.split.assess))) for c in order.candidates}
                continue
            groups: dict[tuple[FeatureSpec, float], list[Candidate]] = {}
            for candidate in order.candidates:
                alike = self._recipes[candidate.features], negative_sample_rate(candidate.remedy, order.split)
                groups.setdefault(alike, []).append(candidate)
            for (recipe, kept), group in groups.items():
                for name, key in self._keys(order, recipe, kept, group):
                    keys[place, name] = key
                    if self._cache and (fit := self._cache.get(key)):
                        fits[place][name] = fit
                if missing := [candidate for candidate in group if candidate.name not in fits[place]]:
                    pending.append((place, recipe, kept, missing))
        if not pending:
            return fits

        homes = {candidate.entry.home for *_, group in pending for candidate in group}
        with ThreadPoolExecutor(1) as background:
            loading = background.map(library, homes)
            self._build([recipe for _, recipe, *_ in pending])
            list(loading)
        places, jobs = zip(*self._jobs(orders, pending), strict=True)
        total = sum(len(order.candidates) for order in orders)
        self._report(title, sum(map(len, fits)), total)
        with threadpool_limits(1, user_api="blas"):
            for job, (name, fit) in self._workers.run(run_fit_task, jobs):
                fits[places[job]][name] = fit
                if self._cache and fit.error is None and (places[job], name) in keys:
                    self._cache.put(keys[places[job], name], fit)
                self._report(title, sum(map(len, fits)), total)
        return fits

    def _train(self, split: Split) -> pl.DataFrame:
        return self._ledger[split.train].with_columns(
            pl.Series(POSITION, split.train), pl.Series(LABEL, split.train_label)
        )

    def _keys(
        self, order: FitRequest, recipe: FeatureSpec, kept: float, group: list[Candidate]
    ) -> Iterator[tuple[str, str]]:
        if self._cache is None:
            return
        train = drawn(self._train(order.split), kept)
        rows = (
            train[ROW].to_numpy(),
            train[LABEL].to_numpy(),
            *(self._ledger[ROW].to_numpy()[scored] for scored in (order.split.assess, order.split.recent)),
        )
        data = [
            self._contents[name]
            for name in (TIME, STAMP, CARD, AMOUNT, WEIGHT, LABEL, REPORTED, *recipe.columns)
        ]
        outputs = order.score_train and order.split.train_rows, order.keep_model
        context = digest(data, recipe, *rows, kept, self._seed, self._tx.from_pandas, outputs)
        for candidate in group:
            if key := candidate_key(candidate):
                yield candidate.name, digest(context, key)

    @cached_property
    def _contents(self) -> dict[str, tuple[str, int]]:
        """A hash of each column that features are made from, sensitive to which row holds which value."""
        own = [column for recipe in self._recipes.values() for column in recipe.columns]
        names = list(dict.fromkeys([TIME, STAMP, CARD, AMOUNT, WEIGHT, LABEL, REPORTED, *own]))
        schema = self._rows.collect_schema()
        hashes = self._rows.select(
            pl.struct(ROW, literal_col(name)).hash().bitwise_xor().alias(name) for name in names
        )
        return {
            name: (str(schema[name]), value)
            for name, value in hashes.collect(engine="streaming").row(0, named=True).items()
        }

    def _build(self, wanted: list[FeatureSpec]) -> None:
        recipes = [recipe for recipe in dict.fromkeys(wanted) if recipe not in self._tables]
        size = 4 * self._ledger.height * sum(len(recipe.features) for recipe in recipes)
        shelf = self._workers.shelf(on_disk=size > LARGEST_IN_MEMORY)
        least = self._workers.count if self._workers.remote else 1
        pieces = [
            piece for recipe in recipes for piece in plan_partitions(recipe, self._tx.size, least=least)
        ]
        rows_in_play = self._shelf.put(self._ledger.select(ROW))
        built = {}
        for place, frame in self._workers.run(
            _build_piece, [(p, self._rows, rows_in_play, shelf) for p in pieces]
        ):
            built[place] = frame
            self._report("Building features", len(built), len(pieces))
        self._tables |= {
            r: FeatureTable.of(r, pieces, [built[place] for place in sorted(built)]) for r in recipes
        }

    def _jobs(
        self, orders: Sequence[FitRequest], pending: list[tuple[int, FeatureSpec, float, list[Candidate]]]
    ) -> list[tuple[int, FitTask]]:
        """One job per split and matrix, divided only if workers would stand idle; longest first."""
        ways = -(-self._workers.count // len(pending))
        shelved = {}
        jobs = []
        for place, recipe, kept, group in pending:
            order, split = orders[place], orders[place].split
            if place not in shelved:
                scored = (pl.DataFrame({POSITION: rows}) for rows in (split.assess, split.recent))
                shelved[place] = [self._shelf.put(frame) for frame in (self._train(split), *scored)]
            kin = families(group)
            for hand in filter(None, (kin[way::ways] for way in range(ways))):
                job = FitTask(
                    tuple(member for family in hand for member in family),
                    self._tables[recipe],
                    train=shelved[place][0],
                    assess=shelved[place][1],
                    recent=shelved[place][2],
                    kept=kept,
                    seed=self._seed,
                    pandas=self._tx.from_pandas,
                    score_train=order.score_train,
                    keep_model=order.keep_model,
                )
                cost = sum(family[0].cost for family in hand) * split.train_rows * kept * len(recipe.features)
                jobs.append((cost, place, job))
        return [(place, job) for _, place, job in sorted(jobs, key=lambda entry: -entry[0])]


def _build_piece(task: tuple[Partition, pl.LazyFrame, pl.LazyFrame, FrameStore]) -> Iterator[pl.LazyFrame]:
    piece, rows, in_play, shelf = task
    yield shelf.put(build_partition(piece, rows, in_play.collect()[ROW].to_numpy()))
