"""`validator`: one candidate's validation figure at a time, for a tuner such as Optuna to drive."""

import math
import threading
import warnings
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

from fraudfold.api.config import BacktestConfig
from fraudfold.api.pipeline import executor_for, transactions
from fraudfold.backtesting.cache import Cache
from fraudfold.backtesting.default_search import DEFAULT_MODEL
from fraudfold.backtesting.fit_task import FitResult
from fraudfold.backtesting.scheduler import ExecutionContext
from fraudfold.backtesting.spec import BacktestRequest
from fraudfold.backtesting.unmet import Unmet
from fraudfold.backtesting.validation_stage import ValidationStage
from fraudfold.errors import InputError
from fraudfold.models.candidates import Candidate
from fraudfold.models.checks import check_candidates
from fraudfold.models.search import expand
from fraudfold.options import keywords
from fraudfold.validation.folds import Split
from fraudfold.validation.short_plan import SELECTION_FRAUDS

# Fits limit the threads of BLAS for the whole process, so two calls at once would undo each other's limit.
_TURN = threading.Lock()


class Validator:
    """Call it with one model for that model's validation figure. Calls from several threads take turns.

    Attributes:
        direction: Whether the figure is better higher or lower, in Optuna's words.
    """

    def __init__(self, config: BacktestConfig) -> None:
        if config.models is not None or config.search is not None:
            raise InputError("A validator takes one model at each call. Leave out --model and --search.")
        request = BacktestRequest.check(replace(config, models=DEFAULT_MODEL))
        executor, config = executor_for(config)
        weakref.finalize(self, executor.close)
        spec = request.for_data(transactions(config, request.criteria.baseline))
        context = ExecutionContext(executor, None if config.no_cache else Cache(), lambda *_: None)
        self._stage = ValidationStage(spec, context)
        criteria = self._stage.criteria
        self.direction: Literal["maximize", "minimize"] = (
            "maximize" if criteria.sort_key(1) > 0 else "minimize"
        )
        if not criteria.selects:
            warnings.warn(
                "A backtest would select nothing on this validation stage, which lies inside the training "
                f"window or has under {SELECTION_FRAUDS} frauds. Tuning on it may do no better than chance.",
                stacklevel=4,
            )

    def __call__(self, model: Any) -> float:
        """The figure for `select` that a backtest of this model reports on validation; NaN if undefined.

        Args:
            model: Text, an estimator, or a pair of either and one value for each parameter.
        """
        candidate = self._candidate(model)
        return self._stage.figure(candidate, self._fit(candidate, self._stage.splits))

    def by_fold(self, model: Any) -> Iterator[tuple[int, float]]:
        """Fit one fold at each step, and give the number of folds so far with the figure over them.

        The last is that of a call. An earlier step is passed over if its figure is undefined.
        """
        candidate, splits, fits = self._candidate(model), self._stage.splits, list[FitResult]()
        for split in splits:
            fits += self._fit(candidate, [split])
            figure = self._stage.figure(candidate, fits)
            if split is splits[-1] or not math.isnan(figure):
                yield len(fits), figure

    def _candidate(self, model: Any) -> Candidate:
        candidate, *more = expand(model)
        if more:
            raise InputError(f"A validator takes one candidate at each call, not {len(more) + 1:,}.")
        if candidate.features.name is not None:
            raise InputError(
                "A candidate's own features can move the folds, and so the test stage. Give --features to "
                "ff.validator instead."
            )
        if candidate.features.without:
            raise InputError(
                "A validator has one set of features, so it takes no without=. Give ff.validator only those "
                "that you want, or compare with and without in ff.backtest."
            )
        with _TURN:
            check_candidates([candidate])
        return candidate

    def _fit(self, candidate: Candidate, splits: Sequence[Split]) -> list[FitResult]:
        with _TURN:
            fits = self._stage.fit(candidate, splits)
        unmet = Unmet()
        unmet.add(candidate.spec.name, fits)
        for finding in unmet.findings():
            warnings.warn(finding.message, stacklevel=3)
        return fits


@keywords(BacktestConfig)
def validator(config: BacktestConfig) -> Validator:
    """Plan a backtest, and give a function from one model to its figure on the validation stage.

    It fits and scores no test fold, and builds features once. It takes the keywords of `backtest` except
    `models` and `search`, and saves and prints nothing.
    """
    return Validator(config)
