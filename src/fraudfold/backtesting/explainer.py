"""Explain an assessed row's score by the fit that gave it, which is made again when it is asked for."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fraudfold.backtesting.cross_fitting import half_of, halves
from fraudfold.backtesting.fit_task import FitResult
from fraudfold.backtesting.run import cut_folds
from fraudfold.backtesting.scheduler import ExecutionContext, FitRequest
from fraudfold.backtesting.spec import BacktestSpec
from fraudfold.columns import DECLINED, HALF, ID, LABEL, ROW, TIME, Array
from fraudfold.errors import InputError
from fraudfold.execution.executor import Executor
from fraudfold.features.build import features_of
from fraudfold.models.candidates import Candidate
from fraudfold.models.encoding import respelled
from fraudfold.serving.explain import explanation
from fraudfold.validation.folds import STAGES


class Explainer:
    """Holds a run's plan and the fits that have been asked for, but no table of features."""

    def __init__(self, spec: BacktestSpec, selected: Candidate) -> None:
        self._spec, self._selected = spec, selected
        self._fits: dict[tuple[str, int, bool | None], FitResult] = {}

    def explain(self, scores: pl.DataFrame, id: Any, stage: str | None, fold: int | None) -> pl.DataFrame:
        """`scores` are the run's. Of several for the id, the test stage's first is explained."""
        if stage not in (None, *STAGES):
            raise InputError(f"stage must be {' or '.join(STAGES)}, not {stage!r}.")
        if np.ndim(id):
            raise InputError(f"explain takes one id, as text or a number, not a {type(id).__name__}.")
        rows = self._spec.plan.timing.apply(self._spec.tx.rows)
        row = self._row(rows, id)
        listed = scores.filter(pl.col("id").cast(pl.String) == str(row[ID]))
        if listed.is_empty():
            raise InputError(f"The id {id} was not assessed: {self._why_not(row)}. Take one from run.scores.")
        wanted = {name: value for name, value in (("stage", stage), ("fold", fold)) if value is not None}
        listed = listed.sort(pl.col("stage") != "test", "fold")
        entry = next((e for e in listed.iter_rows(named=True) if wanted.items() <= e.items()), None)
        if entry is None:
            places = ", ".join(f"{s} fold {n}" for s, n in listed.select("stage", "fold").iter_rows())
            raise InputError(f"The id {id} was assessed only in {places}. Leave out stage= and fold=.")

        key = entry["stage"], entry["fold"], row.get(HALF)
        if key not in self._fits:
            self._fits[key] = self._refit(scores, *key)
        fit, features = self._fits[key], self._spec.features[self._selected.features]
        assert fit.model and fit.typical is not None
        model, table = fit.model.model, features_of(features, rows, np.array([row[ROW]], np.uint32))
        self._check(model.scores(model.preprocessor(table))[0], np.array([entry["score"]]))
        tx = self._spec.tx
        return explanation(model, table, fit.typical, features, tx.schema, row, dates_only=tx.dates_only)

    def _row(self, rows: pl.LazyFrame, id: Any) -> dict[str, Any]:
        """The transaction with that id, which may be a number for text or the other way round."""
        tx, text = self._spec.tx, pl.col(ID).cast(pl.String)
        if key := tx.schema.undated_key:
            rows = rows.with_columns(half_of(key, self._spec.criteria.seed))
        found = rows.filter(text == str(id)).collect()
        if found.is_empty():
            ids = rows.select(text.drop_nulls().unique()).collect().to_series()
            found = rows.filter(text == respelled(pl.Series([str(id)]), ids)[0]).collect()
        if found.is_empty():
            aside = ", or its row was set aside" if tx.set_aside.height else ""
            raise InputError(
                f"The id {id} was not assessed: {tx.name} has no such id{aside}. Take one from run.scores."
            )
        if found.height > 1:
            raise InputError(
                f"{found.height:,} transactions have the id {id}. Run again with `--id none`, which numbers "
                "the rows."
            )
        return found.row(0, named=True)

    def _why_not(self, row: dict[str, Any]) -> str:
        plan, time = self._spec.plan, row[TIME]
        if row[LABEL] is None:
            return "it was declined" if row[DECLINED] else "its label is unknown"
        if plan.mature and time > plan.mature:
            return "its label was not yet mature"
        if not plan.folds:
            return "the split left it for training"
        if any(fold.start <= time < fold.end for fold in plan.folds):
            return "a fraud on its card had already been reported"
        return "its time is in no validation or test window"

    def _refit(self, scores: pl.DataFrame, stage: str, fold: int, half: bool | None) -> FitResult:
        """That fold's fit or, where there are two, the one that scored that half of the accounts."""
        with Executor() as executor:
            context = ExecutionContext(executor, None, lambda *_: None)
            data, _, _, scheduler = cut_folds(self._spec, context)
            split = next((each for each in data.splits if (each.stage, each.index) == (stage, fold)), None)
            labelled = data.rows[LABEL].is_not_null().to_numpy()
            stored = scores.filter(stage=stage, fold=fold)["score"].to_numpy()
            if split is None or labelled[split.assess].sum() != len(stored):
                raise self._differs()
            if half is not None:
                second = data.rows[HALF].to_numpy()
                stored = stored[second[split.assess[labelled[split.assess]]] == half]
                split = halves(split, second)[half]
            request = FitRequest(replace(split, recent=split.recent[:0]), [self._selected], keep_model=True)
            fit = scheduler.fit([request], "")[0][self._selected.name]
        if fit.error:
            raise InputError(f"{self._selected.name} could not be fitted again: {fit.error}.")
        self._check(fit.scores[labelled[split.assess]], stored)
        if fit.model is None:
            raise InputError(
                f"No model gave that score: {stage} fold {fold} had only one class to train on, so its rows "
                "score 0. Explain a row of another fold."
            )
        return FitResult(model=fit.model, typical=fit.typical)

    def _check(self, scores: Array, stored: Array) -> None:
        # One row alone can be rounded otherwise than in a batch.
        if not np.allclose(scores, stored, rtol=1e-5, atol=1e-9):
            raise self._differs()

    def _differs(self) -> InputError:
        return InputError(
            f"Fitting {self._selected.name} again does not give the run's scores, so it cannot explain them. "
            f"Either {self._spec.tx.name} or a library has changed since, or the model is not seeded. Run "
            "the backtest again."
        )
