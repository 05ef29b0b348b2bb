"""Fit candidates on one set of training rows, sharing whatever they have in common."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from fraudfold.columns import Array
from fraudfold.data.shared_levels import shared_levels
from fraudfold.errors import InputError, require, suggest
from fraudfold.models.base import N_ESTIMATORS, Backend, InputNeeds, TrainingData
from fraudfold.models.candidates import OWN_PARAMS, Candidate
from fraudfold.models.encoding import Encoding, cross_fitted, pooled
from fraudfold.models.imbalance import ImbalanceStrategy, undo_undersampling

Form = Literal["matrix", "polars", "pandas"]


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """How a typed table becomes what a model takes: encoded or as it is, a matrix or a named frame.

    A category in `shared` stays text, and keeps only those levels.
    """

    encoding: Encoding | None
    form: Form
    shared: dict[str, list[str]] = field(default_factory=dict)

    def __call__(self, table: pl.DataFrame) -> Any:
        if self.encoding is not None:
            if self.form == "matrix":
                return self.encoding.matrix(table)
            table = self.encoding.table(table)
        table = table.with_columns(pooled(table[name], levels) for name, levels in self.shared.items())
        if self.form == "polars":
            return table
        return require("pandas", "This model").DataFrame({column.name: column.to_numpy() for column in table})


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted model of typed tables, which was trained on that share of the genuine rows."""

    preprocessor: Preprocessor
    fitted: Backend
    negative_sample_rate: float = 1.0

    def scores(self, X: Any, sizes: Sequence[int | None] = (None,)) -> list[Array]:
        """Scores for the output of `preprocessor`, with undersampling undone."""
        rate = self.negative_sample_rate if self.fitted.probabilities else 1.0
        found = self.fitted.scores(X, sizes) if len(X) else [np.empty(0)] * len(sizes)
        return [undo_undersampling(score, rate) for score in found]


class Training:
    """Training rows, with each encoding, resampling and binning of them made once."""

    def __init__(
        self,
        table: pl.DataFrame,
        label: Array,
        *,
        weight: Array | None = None,
        cards: pl.Series | None = None,
        categories: Sequence[str] = (),
        negative_sample_rate: float = 1.0,
        seed: int = 0,
        pandas: bool = False,
    ) -> None:
        self._table, self._label, self._weight, self._cards = table, label, weight, cards
        self._categories, self._rate = list(categories), negative_sample_rate
        self._seed, self._pandas = seed, pandas
        self._inputs: dict[tuple[object, ...], tuple[Preprocessor, Any]] = {}
        self._last: tuple[tuple[Preprocessor, ImbalanceStrategy], TrainingData] | None = None

    def fit(self, candidate: Candidate) -> Model:
        if self._label.all():
            raise ValueError("keep_genuine left no genuine row to train on")
        (preprocessor, X), spec, strategy = self._preprocessed(candidate), candidate.spec, candidate.imbalance
        # One strategy's data are held at a time; `shared_fit_groups` puts equal strategies side by side.
        if self._last is None or self._last[0] != (preprocessor, strategy):
            self._last = (preprocessor, strategy), self._rebalanced(X, preprocessor.form, strategy)
        data = self._last[1]
        data = replace(data, X=data.X.copy()) if preprocessor.form == "pandas" else data
        return Model(preprocessor, spec.backend.fit(spec, candidate.library_params, data), self._rate)

    def _preprocessed(self, candidate: Candidate) -> tuple[Preprocessor, Any]:
        needs = candidate.spec.backend.needs(candidate.spec, candidate.library_params, self._seed)
        form: Form = "matrix" if not needs.frame else "pandas" if self._pandas else "polars"
        resampled = candidate.imbalance.resampled
        encode, fill = resampled or not needs.raw, resampled or needs.filled
        if (key := (form, encode, fill, needs.pooled, needs.listed)) not in self._inputs:
            self._inputs[key] = self._encoded(form, fill) if encode else self._raw(form, needs)
        return self._inputs[key]

    def _raw(self, form: Form, needs: InputNeeds) -> tuple[Preprocessor, Any]:
        kept = {}
        for column in (self._table[name].cast(pl.String) for name in self._categories if needs.pooled):
            # An encoder does not say which column a list is for, but the column's own levels do.
            listed = (level for levels in needs.listed if column.is_in(levels).any() for level in levels)
            kept[column.name] = sorted({*shared_levels(column, self._cards), *listed})
        raw = Preprocessor(None, form, kept)
        return raw, raw(self._table)

    def _encoded(self, form: Form, fill: bool) -> tuple[Preprocessor, Any]:
        """The preprocessor for new rows, and the training rows as the model is to see them."""
        table, label, cards, names = self._table, self._label, self._cards, self._categories
        weight = np.where(label == 1, 1, 1 / self._rate) * (1 if self._weight is None else self._weight)
        encoding = Encoding.learn(table, label, categories=names, fill=fill, weight=weight, cards=cards)
        numbers = table.with_columns(cross_fitted(table[name], label, weight, cards) for name in names)
        return Preprocessor(encoding, form), Preprocessor(replace(encoding, levels={}), form)(numbers)

    def _rebalanced(self, X: Any, form: Form, strategy: ImbalanceStrategy) -> TrainingData:
        y = self._label
        if strategy.resampled:
            X, y = strategy.rebalance(X if form == "matrix" else X.to_numpy().astype(float), y, self._seed)
            if form != "matrix":
                X = Preprocessor(None, form)(pl.DataFrame(X, self._table.columns, orient="row"))
        return TrainingData(X, y, strategy.weights(y, self._weight), self._seed)


def shared_fit_groups(candidates: Sequence[Candidate]) -> list[list[Candidate]]:
    """Candidates that one fit can serve, largest first in each; the costliest come first in each strategy."""
    groups: dict[object, list[Candidate]] = {}
    for each in candidates:
        others = frozenset((name, repr(value)) for name, value in each.params.items() if name != N_ESTIMATORS)
        groups.setdefault((each.spec.name, others) if each.n_estimators else each.name, []).append(each)
    ordered = [sorted(group, key=lambda member: -(member.n_estimators or 0)) for group in groups.values()]
    return sorted(ordered, key=lambda group: (repr(group[0].imbalance), -group[0].cost))


def check_candidates(candidates: Sequence[Candidate]) -> None:
    """Refuse unknown parameters, and a search in which no setting works, before any real fit."""
    for candidate in candidates:
        spec, given = candidate.spec, [name for name in candidate.params if name not in OWN_PARAMS]
        if given or spec.backend.optional:
            known = [*spec.backend.parameters(spec), *OWN_PARAMS]
            # A grid may swap a pipeline's step and set the newcomer's parameters in one go.
            for name in given:
                if name not in known and name.rpartition("__")[0] not in given:
                    raise InputError(f"{candidate.spec.name} has no parameter {name}. {suggest(name, known)}")
    faults = []
    for candidate in candidates:
        if (fault := _trial(candidate)) is None:
            return
        faults.append(fault)
    raise InputError(f"{candidates[0].name} cannot be fitted: {faults[0]}")


def _trial(candidate: Candidate) -> str | None:
    """What a catalogue model's library says against its parameter values, on a few made-up rows."""
    params = {name: value for name, value in candidate.params.items() if name not in OWN_PARAMS}
    words = ("monoton", "constraint", "by_feature", "max_samples")
    shaped_by_data = any(word in name for name in params for word in words)
    if candidate.spec.estimator is not None or not params or shaped_by_data:
        return None
    label = np.arange(40, dtype=np.int8) % 2
    small = replace(candidate, params=params | ({N_ESTIMATORS: 1} if candidate.n_estimators else {}))
    try:
        with warnings.catch_warnings(action="ignore"):
            Training(pl.DataFrame({"x": np.arange(40.0)}), label).fit(small)
    except Exception as error:
        return str(error).strip().splitlines()[0]
    return None
