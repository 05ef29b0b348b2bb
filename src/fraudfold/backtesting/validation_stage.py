"""Measure one candidate at a time on the validation stage, with the test stage out of reach."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fraudfold.backtesting.fit_task import FitResult
from fraudfold.backtesting.fold_data import FoldData
from fraudfold.backtesting.run import cut_folds, prepare
from fraudfold.backtesting.scheduler import ExecutionContext, FitRequest
from fraudfold.backtesting.spec import BacktestSpec, check_immature
from fraudfold.errors import InputError
from fraudfold.evaluation.measure import measure_alone
from fraudfold.evaluation.predictions import Predictions
from fraudfold.evaluation.stages import StageData
from fraudfold.models.candidates import Candidate
from fraudfold.validation.folds import STAGES, Split
from fraudfold.validation.label_timing import frauds_of


class ValidationStage:
    """The validation folds alone. Their features are built at the first fit, and kept."""

    def __init__(self, spec: BacktestSpec, context: ExecutionContext) -> None:
        # With no candidate to say which genuine rows it will draw, all are held.
        spec, self._plan = replace(spec, candidates=[]), spec.plan
        if spec.plan.final is None:
            data, _, _, self._scheduler = cut_folds(spec, context)
        else:
            folds = [fold for fold in spec.plan.folds if fold.stage == "validation"]
            frauds = frauds_of(spec.plan.timing.apply(spec.tx.rows))
            data, self._scheduler = prepare(spec, folds, context, frauds)
        self._rows, self.splits = data.rows, [split for split in data.splits if split.stage == "validation"]
        # Measuring takes two stages. No validation figure depends on the second, so the first stands in.
        twice = FoldData(data.rows, [replace(s, stage=stage) for stage in STAGES for s in self.splits])
        self._whole = twice.stages(spec.criteria, spec.plan)["validation"]
        self.criteria = self._whole.criteria

    def fit(self, candidate: Candidate, splits: Sequence[Split]) -> list[FitResult]:
        check_immature([candidate], self._plan)
        requests = [FitRequest(split, [candidate]) for split in splits]
        fits = [found[candidate.name] for found in self._scheduler.fit(requests, "Fitting models")]
        for error in filter(None, (fit.error for fit in fits)):
            raise InputError(f"{candidate.name} gave {error}. Correct it, or try another model.")
        return fits

    def figure(self, candidate: Candidate, fits: Sequence[FitResult]) -> float:
        """The figure that selects, over as many of the first folds as there are `fits`."""
        stage = self._whole
        if len(fits) < len(self.splits):
            stage = StageData.gather(self._rows, self.splits[: len(fits)], self.criteria, self._plan)
            if not 0 < stage.label.sum() < len(stage.label):
                return math.nan
        scores = np.concatenate([fit.scores for fit in fits])
        predictions = Predictions(candidate.name, {"validation": scores}, candidate.spec.name)
        return float(measure_alone(predictions, stage).selection_score["validation"])
