"""Fit candidates on one set of training rows, sharing whatever they have in common."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from fraudfold.columns import Array
from fraudfold.errors import InputError, suggest
from fraudfold.models.candidates import Candidate
from fraudfold.models.catalogue import SIZE, Fitted, TrainingData, library, require
from fraudfold.models.encoding import Encoding, cross_fitted
from fraudfold.models.imbalance import IMBALANCE_PARAMS, ImbalanceStrategy, undo_undersampling

Form = Literal["matrix", "polars", "pandas"]


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """How a typed table becomes what a model takes: encoded or as it is, a matrix or a named frame."""

    encoding: Encoding | None
    form: Form

    def __call__(self, table: pl.DataFrame) -> Any:
        if self.encoding is not None:
            if self.form == "matrix":
                return self.encoding.matrix(table)
            table = self.encoding.table(table)
        if self.form == "polars":
            return table
        return require("pandas", "This model").DataFrame({column.name: column.to_numpy() for column in table})


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted scorer of typed tables. `kept` is the share of genuine rows that it was trained on."""

    intake: Preprocessor
    fitted: Fitted
    kept: float = 1.0

    def scores(self, X: Any, sizes: Sequence[int | None] = (None,)) -> list[Array]:
        """Scores for the output of `intake`, with undersampling undone."""
        kept = self.kept if self.fitted.probabilities else 1.0
        found = self.fitted.scores(X, sizes) if len(X) else [np.empty(0)] * len(sizes)
        return [undo_undersampling(score, kept) for score in found]


class Training:
    """Training rows, with each encoding, resampling and binning of them made once."""

    def __init__(
        self,
        table: pl.DataFrame,
        label: Array,
        *,
        weight: Array | None = None,
        categories: Sequence[str] = (),
        kept: float = 1.0,
        seed: int = 0,
        pandas: bool = False,
    ) -> None:
        self._table, self._label, self._weight = table, label, weight
        self._categories, self._kept, self._seed, self._pandas = list(categories), kept, seed, pandas
        self._intakes: dict[tuple[Form, bool, bool], tuple[Preprocessor, Any]] = {}
        self._last: tuple[tuple[Preprocessor, ImbalanceStrategy], TrainingData] | None = None

    def fit(self, candidate: Candidate) -> Model:
        if self._label.all():
            raise ValueError("keep_genuine left no genuine row to train on")
        intake, X = self._intake(candidate)
        # One remedy's examples are held at a time; `families` puts equal remedies side by side.
        if self._last is None or self._last[0] != (intake, candidate.remedy):
            self._last = (intake, candidate.remedy), self._examples(intake, X, candidate.remedy)
        model = candidate.model if candidate.estimator is None else candidate.estimator
        examples = self._last[1]
        if intake.form == "pandas":
            examples = replace(examples, X=examples.X.copy())
        return Model(
            intake, library(candidate.entry.home).fit(model, candidate.library_params, examples), self._kept
        )

    def _intake(self, candidate: Candidate) -> tuple[Preprocessor, Any]:
        form: Form = "matrix"
        encode, fill = True, candidate.entry.needs_values or candidate.remedy.resampled
        if candidate.estimator is not None:
            own = library(candidate.entry.home)
            estimator = own.configured(candidate.estimator, candidate.library_params, self._seed)
            form = "pandas" if self._pandas else "polars"
            encode = fill or not own.takes_raw_columns(estimator)
            fill = fill or (encode and own.needs_values(estimator))
        if (form, encode, fill) not in self._intakes:
            self._intakes[form, encode, fill] = (
                self._encoded(form, fill)
                if encode
                else (Preprocessor(None, form), Preprocessor(None, form)(self._table))
            )
        return self._intakes[form, encode, fill]

    def _encoded(self, form: Form, fill: bool) -> tuple[Preprocessor, Any]:
        """The intake for new rows, and the training rows as the model is to see them."""
        table, label = self._table, self._label
        weight = np.where(label == 1, 1, 1 / self._kept) * (1 if self._weight is None else self._weight)
        encoding = Encoding.learn(table, label, categories=self._categories, fill=fill, weight=weight)
        numbers = table.with_columns(cross_fitted(table[name], label, weight) for name in self._categories)
        return Preprocessor(encoding, form), Preprocessor(replace(encoding, levels={}), form)(numbers)

    def _examples(self, intake: Preprocessor, X: Any, remedy: ImbalanceStrategy) -> TrainingData:
        y = self._label
        if remedy.resampled:
            matrix, y = remedy.rebalance(
                X if intake.form == "matrix" else X.to_numpy().astype(float), y, self._seed
            )
            X = (
                matrix
                if intake.form == "matrix"
                else Preprocessor(None, intake.form)(pl.DataFrame(matrix, self._table.columns, orient="row"))
            )
        return TrainingData(X, y, remedy.weights(y, self._weight), self._seed)


def families(candidates: Sequence[Candidate]) -> list[list[Candidate]]:
    """Candidates that one fit can serve, largest first in each; the costliest come first in each remedy."""
    groups: dict[object, list[Candidate]] = {}
    for candidate in candidates:
        others = repr(sorted((name, repr(value)) for name, value in candidate.params.items() if name != SIZE))
        groups.setdefault((candidate.model, others) if candidate.size else candidate.name, []).append(
            candidate
        )
    ordered = [sorted(group, key=lambda member: -(member.size or 0)) for group in groups.values()]
    return sorted(ordered, key=lambda family: (repr(family[0].remedy), -family[0].cost))


def check_candidates(candidates: Sequence[Candidate]) -> None:
    """Refuse unknown parameters, and a search in which no setting works, before any real fit."""
    for candidate in candidates:
        given = [name for name in candidate.params if name not in (*IMBALANCE_PARAMS, "features")]
        if given or candidate.model == "xgboost":
            model = candidate.model if candidate.estimator is None else candidate.estimator
            known = [*library(candidate.entry.home).parameters(model), *IMBALANCE_PARAMS, "features"]
            # A grid may swap a pipeline's step and set the newcomer's parameters in one go.
            for name in given:
                if name not in known and name.rpartition("__")[0] not in given:
                    raise InputError(f"{candidate.model} has no parameter {name}. {suggest(name, known)}")
    faults = []
    for candidate in candidates:
        if (fault := _trial(candidate)) is None:
            return
        faults.append(fault)
    raise InputError(f"{candidates[0].name} cannot be fitted: {faults[0]}")


def _trial(candidate: Candidate) -> str | None:
    """What a catalogue model's library says against its parameter values, on a few made-up rows."""
    params = {
        name: value for name, value in candidate.params.items() if name not in (*IMBALANCE_PARAMS, "features")
    }
    shaped_by_data = any(
        word in name for name in params for word in ("monoton", "constraint", "by_feature", "max_samples")
    )
    if candidate.estimator is not None or not params or shaped_by_data:
        return None
    label = np.arange(40, dtype=np.int8) % 2
    small = replace(candidate, params=params | ({SIZE: 1} if candidate.size else {}))
    try:
        with warnings.catch_warnings(action="ignore"):
            Training(pl.DataFrame({"x": np.arange(40.0)}), label).fit(small)
    except Exception as error:
        return str(error).strip().splitlines()[0]
    return None
