"""The scorer that fits: every candidate on every fold, or on as many as it lasts in a race."""

from dataclasses import replace

import numpy as np

from fraudfold.backtesting.fit_task import FitResult
from fraudfold.backtesting.fold_data import FoldData
from fraudfold.backtesting.fold_fits import FoldFits
from fraudfold.backtesting.race import race
from fraudfold.backtesting.scheduler import FitRequest, FitScheduler
from fraudfold.backtesting.spec import BacktestSpec
from fraudfold.backtesting.unmet import Unmet
from fraudfold.columns import Array
from fraudfold.evaluation.predictions import Predictions
from fraudfold.evaluation.ranking import RankingEvaluator
from fraudfold.evaluation.stages import Stages, over_folds
from fraudfold.models.candidates import Candidate
from fraudfold.results.schema import Importance
from fraudfold.validation.folds import Split, Stage


class ModelScorer:
    """Scores each fold with each candidate's fit on that fold's training window.

    Attributes:
        importances: For each candidate, its fits' feature importances by test fold.
        unmet: What the fits asked for and did not get.
    """

    def __init__(self, spec: BacktestSpec, scheduler: FitScheduler, data: FoldData, final: Split) -> None:
        self._spec, self._scheduler, self._splits, self._final = spec, scheduler, data.splits, final
        trained = data.splits if spec.train_metrics else []
        self._on_training = [
            RankingEvaluator(data.rows[s.train], s.train_label, daily=bool(s.fold)) for s in trained
        ]
        self.importances: dict[str, list[Array | None]] = {}
        self.unmet = Unmet()
        tested = [split for split in data.splits if split.stage == "test"]
        self._permuted = next((s for s in reversed(tested) if s.trainable and len(s.assess)), tested[-1])

    def predict(self, stages: Stages) -> list[Predictions]:
        # The last validation fit also scores the rows on which every later fit checks its threshold.
        splits, last = list(self._splits), len(stages["validation"].splits) - 1
        checked = [split.recent for split in (*splits[last + 1 :], self._final)]
        splits[last] = replace(splits[last], recent=np.unique(np.concatenate(checked)))
        among = [np.searchsorted(splits[last].recent, rows) for rows in checked]
        spec, validation = self._spec, stages["validation"]
        requests = [
            FitRequest(split, (), spec.train_metrics, permute=split is self._permuted) for split in splits
        ]
        fits, dropped = FoldFits(self._scheduler, requests), {}
        if spec.race and validation.criteria.selects:
            dropped = race(fits, spec.candidates, validation, spec.tx.roles)
        else:
            fits.fit(spec.candidates)

        def predictions(candidate: Candidate) -> Predictions:
            about = Predictions(candidate.name, model=candidate.spec.name, params=candidate.plain_params())
            about = replace(about, error=fits.error(candidate), dropped=dropped.get(candidate.name))
            used = next((fit.full_params for fit in reversed(fits.of(candidate)) if fit.full_params), {})
            about = replace(about, full_params=used and used | candidate.own_params())
            if about.error or about.dropped:
                return about
            return self._with_scores(about, fits.of(candidate), last, among, validation.criteria.ks)

        return [predictions(each) for each in spec.candidates]

    def _with_scores(
        self, about: Predictions, fits: list[FitResult], last: int, among: list[Array], ks: tuple[int, ...]
    ) -> Predictions:
        """`among` finds each later fit's recent rows in those that the fit at `last` scored."""
        self.unmet.add(about.name, fits)
        folds: dict[Stage, slice] = {"validation": slice(last + 1), "test": slice(last + 1, None)}
        tested = fits[folds["test"]]
        measured = tested[self._permuted.index].permuted
        self.importances[about.name] = [fit.importance for fit in tested]
        if measured is not None:
            self.importances[about.name][self._permuted.index] = measured
        trained = [
            {} if fit.train_scores is None else evaluator(fit.train_scores[: len(split.train)], ks)
            for evaluator, split, fit in zip(self._on_training, self._splits, fits, strict=False)
        ]
        defaults = {stage: [fit.default_threshold or 0.5 for fit in fits[folds[stage]]] for stage in folds}
        return replace(
            about,
            scores={stage: np.concatenate([fit.scores for fit in fits[folds[stage]]]) for stage in folds},
            default_thresholds=defaults if any(fit.default_threshold for fit in fits) else {},
            recent=[fit.recent for fit in fits[folds["test"]]],
            later=[fits[last].recent[rows] for rows in among] if len(fits[last].recent) else [],
            fit_seconds=float(np.mean([fit.seconds for fit in fits])),
            train={stage: over_folds(trained[folds[stage]]) for stage in folds if trained},
        )

    def importance(self, candidate: Candidate) -> list[Importance]:
        """Each feature's share, largest first: of the model's own importance, averaged over the test folds.

        A model with none is measured by permutation, on the last test fold alone.
        """
        by_fold, names = self.importances[candidate.name], self._spec.features[candidate.features].names
        if by_fold[self._permuted.index] is None:
            request = FitRequest(self._permuted, [candidate], self._spec.train_metrics, permute=True)
            (fits,) = self._scheduler.fit([request], "Measuring importances")
            by_fold[self._permuted.index] = fits[candidate.name].permuted
        shares = [values / values.sum() for values in by_fold if values is not None and values.sum() > 0]
        mean = np.mean(shares, axis=0) if shares else np.empty(0)
        return [Importance(names[place], mean[place]) for place in np.argsort(-mean, kind="stable")]
