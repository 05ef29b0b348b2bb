"""Fit candidates on one set of training rows, sharing whatever they have in common."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fraudfold.columns import Array
from fraudfold.data.shared_levels import person_numbers, shared_levels
from fraudfold.models.base import Backend, InputNeeds, Params, TrainingData
from fraudfold.models.candidates import Candidate
from fraudfold.models.early_stopping import TOO_FEW, newest
from fraudfold.models.encoding import Encoding, cross_fitted
from fraudfold.models.estimators import is_sampler, picks_rows
from fraudfold.models.imbalance import ImbalanceStrategy, undo_undersampling
from fraudfold.models.learner import Learner
from fraudfold.models.preprocessing import Form, LeadingSteps, Preprocessor


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted model of typed tables, which was trained on that share of the genuine rows.

    Attributes:
        not_native, not_stopped: Why its fit lacked the categories, or the early stopping, that it asked for.
    """

    preprocessor: Preprocessor
    fitted: Backend
    negative_sample_rate: float = 1.0
    not_native: str | None = None
    not_stopped: str | None = None

    def scores(self, X: Any, sizes: Sequence[int | None] = (None,)) -> list[Array]:
        """Scores for the output of `preprocessor`, with undersampling undone."""
        rate = self.negative_sample_rate if self.fitted.probabilities else 1.0
        found = self.fitted.scores(X, sizes) if X.shape[0] else [np.empty(0)] * len(sizes)
        return [undo_undersampling(score, rate) for score in found]


@dataclass(eq=False)
class Training:
    """Training rows in time order, with each encoding, resampling and binning of them made once."""

    table: pl.DataFrame
    label: Array
    weight: Array | None = None
    cards: pl.Series | None = None
    categories: Sequence[str] = ()
    negative_sample_rate: float = 1.0
    seed: int = 0
    pandas: bool = False

    def __post_init__(self) -> None:
        self._inputs: dict[tuple[object, ...], tuple[Preprocessor, Any]] = {}
        self._last: tuple[tuple[Preprocessor, ImbalanceStrategy], TrainingData] | None = None

    def fit(self, candidate: Candidate) -> Model:
        if self.label.all():
            raise ValueError("keep_genuine left no genuine row to train on")
        learner = Learner.of(candidate, self.seed)
        spec, params, not_stopped = learner.spec, learner.params, learner.not_stopped
        if spec.backend.stops_early(params):
            params, not_stopped = self._stopped(candidate)
        preprocessor, data = self._prepared(learner, candidate.imbalance)
        not_native = learner.not_native if self.categories else None
        fitted = spec.backend.fit(spec, params, data)
        return Model(preprocessor, fitted, self.negative_sample_rate, not_native, not_stopped)

    def _stopped(self, candidate: Candidate) -> tuple[Params, str | None]:
        """Its settings with the rounds that the newest rows chose; or else as they are, and why."""
        learner = Learner.of(candidate, self.seed)
        if self._by_age is None:
            return learner.params, TOO_FEW
        older, newer = self._by_age
        preprocessor, data = older._prepared(learner, candidate.imbalance)
        # Held-out rows are never resampled, so their frauds are weighted to count as they do in the fit.
        boost = _odds(data.y, data.weight) / _odds(older.label, older.weight)
        weight = ImbalanceStrategy(fraud_weight=boost).weights(newer.label, newer.weight)
        held_out = replace(data, X=preprocessor(newer.table), y=newer.label, weight=weight, shared={})
        params = learner.spec.backend.stopped(learner.spec, learner.params, data, held_out)
        return (params, None) if params else (learner.params, "its library cannot stop with these settings")

    @cached_property
    def _by_age(self) -> "tuple[Training, Training] | None":
        held = newest(self.label)
        return None if held is None else (self._of(np.flatnonzero(~held)), self._of(np.flatnonzero(held)))

    def _of(self, rows: Array) -> "Training":
        weight = None if self.weight is None else self.weight[rows]
        cards = None if self.cards is None else self.cards[rows]
        return replace(self, table=self.table[rows], label=self.label[rows], weight=weight, cards=cards)

    def _prepared(self, learner: Learner, strategy: ImbalanceStrategy) -> tuple[Preprocessor, TrainingData]:
        """The preprocessor for new rows, and the training rows as the library is to see them."""
        if learner.steps:
            return self._after_steps(learner, strategy)
        coded = learner.categorical(self.table.columns, list(self.categories))
        most = learner.native and learner.native.most_levels
        preprocessor, X = self._preprocessed(learner.needs, strategy, coded, most)
        # One strategy's data are held at a time; `shared_fit_groups` puts equal strategies side by side.
        if self._last is None or self._last[0] != (preprocessor, strategy):
            self._last = (preprocessor, strategy), self._rebalanced(X, preprocessor.form, strategy, coded)
        data = self._last[1]
        return preprocessor, replace(data, X=data.X.copy()) if preprocessor.form == "pandas" else data

    def _after_steps(
        self, learner: Learner, strategy: ImbalanceStrategy
    ) -> tuple[Preprocessor, TrainingData]:
        """Fit a pipeline's leading steps, and treat what they give as the table of its last."""
        needs, categories = learner.needs, list(self.categories)
        around = [] if needs.raw else learner.categorical(self.table.columns, categories)
        if len(around) == self.table.width:
            return self._prepared(learner.last_step(self.seed), strategy)
        # Rows that a sampler makes up have no card, so rare levels can be told only beforehand.
        makes_up = any(is_sampler(step) and not picks_rows(step) for step in learner.steps)
        needs = needs._replace(pooled=needs.pooled or makes_up)
        numbers = replace(self, table=self.table.drop(around), categories=()) if around else self
        first, data = numbers._prepared(
            Learner(learner.spec, learner.params, needs), replace(strategy, fraud_weight=1)
        )
        dense = learner.spec.backend.needs(learner.spec, learner.params, self.seed).frame
        dense = dense or bool(learner.native and learner.native.listed)
        table = self.table.clear() if strategy.resampled else self.table
        steps, X, y, rows = LeadingSteps.fit(learner.steps, first, data, table, around=around, dense=dense)
        if rows is None and self.weight is not None:
            raise ValueError("its sampler makes up rows that have no weight")
        # A sampler's copies of one row without a card are still one person's.
        owned = replace(self, cards=person_numbers(self.cards, len(self.label)))
        known = replace(self, weight=None, cards=None) if rows is None else owned._of(rows)
        if not isinstance(X, pl.DataFrame):
            sparse = TrainingData(X, y, strategy.weights(y, known.weight), self.seed)
            return Preprocessor(None, "matrix", before=steps), sparse
        text = [column.name for column in X if column.name in around or column.dtype == pl.String]
        last = replace(known, table=X, label=y, categories=text)
        preprocessor, data = last._prepared(learner.last_step(self.seed), replace(strategy, resample=None))
        return replace(preprocessor, before=steps), data

    def _preprocessed(
        self, needs: InputNeeds, strategy: ImbalanceStrategy, coded: list[str], most: int | None
    ) -> tuple[Preprocessor, Any]:
        form: Form = "matrix" if not needs.frame else "pandas" if self.pandas else "polars"
        encode, fill = strategy.resampled or not needs.raw, strategy.resampled or needs.filled
        if (key := (form, encode, fill, needs.pooled, needs.listed, *coded, most)) not in self._inputs:
            if coded:
                codes = Encoding.coded(self.table, categories=coded, fill=fill, cards=self.cards, most=most)
                self._inputs[key] = (native := Preprocessor(codes, form)), native(self.table)
            else:
                self._inputs[key] = self._encoded(form, fill) if encode else self._raw(form, needs)
        return self._inputs[key]

    def _raw(self, form: Form, needs: InputNeeds) -> tuple[Preprocessor, Any]:
        kept = {}
        for column in (self.table[name].cast(pl.String) for name in self.categories if needs.pooled):
            # An encoder does not say which column a list is for, but the column's own levels do.
            listed = (level for levels in needs.listed if column.is_in(levels).any() for level in levels)
            kept[column.name] = sorted({*shared_levels(column, self.cards), *listed})
        raw = Preprocessor(None, form, kept)
        return raw, raw(self.table)

    def _encoded(self, form: Form, fill: bool) -> tuple[Preprocessor, Any]:
        table, label, cards, names = self.table, self.label, self.cards, list(self.categories)
        weight = np.where(label == 1, 1, 1 / self.negative_sample_rate)
        weight = weight * (1 if self.weight is None else self.weight)
        encoding = Encoding.learn(table, label, categories=names, fill=fill, weight=weight, cards=cards)
        numbers = table.with_columns(cross_fitted(table[name], label, weight, cards) for name in names)
        return Preprocessor(encoding, form), Preprocessor(replace(encoding, levels={}), form)(numbers)

    def _rebalanced(self, X: Any, form: Form, strategy: ImbalanceStrategy, coded: list[str]) -> TrainingData:
        y, names = self.label, self.table.columns
        places = [names.index(name) for name in coded]
        if strategy.resampled:
            if self.weight is not None:
                raise ValueError("resample makes up rows that have no weight")
            X, y = strategy.rebalance(X if form == "matrix" else X.to_numpy().astype(float), y, self.seed)
            X[:, places] = np.abs(X[:, places].round())  # standardising and back leaves codes a hair off
            if form != "matrix":
                X = Preprocessor(None, form)(pl.DataFrame(X, names, orient="row"))
        return TrainingData(X, y, strategy.weights(y, self.weight), self.seed, names, places)


def _odds(label: Array, weight: Array | None) -> float:
    genuine, frauds = np.bincount(label, weight)
    return float(frauds / genuine)
