"""From a table of scores to a decision. Backtests, evaluations and studies all end here."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fraudfold.columns import AMOUNT, CARD, ID, LABEL, STAMP, WEIGHT, Array
from fraudfold.data.transactions import Roles
from fraudfold.evaluation.chart_data import chart_data
from fraudfold.evaluation.criteria import Criteria
from fraudfold.evaluation.promise import promise
from fraudfold.evaluation.segments import segments
from fraudfold.evaluation.selection import (
    RANDOM,
    CandidateResult,
    Predictions,
    Stages,
    baselines,
    earlier_alerts,
    hindsight,
    measure,
    runners_up,
    select,
)
from fraudfold.evaluation.stages import FOLD, Thresholds
from fraudfold.evaluation.threshold_transfer import Target, threshold_for
from fraudfold.evaluation.uncertainty import uncertainty
from fraudfold.metrics import Calibrator, ChosenPoint, brier, fit_calibrator, log_loss, reliability
from fraudfold.validation.folds import Stage

_MOST_ROWS_IN_PARALLEL = 4_000_000  # beyond this, each thread's working arrays run to gigabytes


@dataclass(frozen=True, eq=False)
class Assessment:
    """Every contender measured, and one of the candidates selected."""

    stages: Stages
    criteria: Criteria
    roles: Roles
    candidates: list[CandidateResult]
    baselines: list[CandidateResult]
    selected: CandidateResult
    promised: tuple[Array, Array]
    calibrator: Calibrator
    threads: int

    @classmethod
    def of(
        cls, contenders: Sequence[Predictions], stages: Stages, criteria: Criteria, roles: Roles, threads: int
    ) -> "Assessment":
        threads = threads if stages["test"].rows.height < _MOST_ROWS_IN_PARALLEL else 1
        everyone = [*contenders, *baselines(stages, criteria, amounts=roles.amount is not None)]
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda stage: stage.evaluators, stages.values()))
            measured = list(pool.map(lambda each: measure(each, stages, criteria), everyone))
        candidates = measured[: len(contenders)]
        selected, validation = select(candidates, criteria), stages["validation"]
        rivals = [
            m for m in runners_up(candidates, selected, criteria) if m.within_bound == selected.within_bound
        ]
        promised = promise(validation, [selected, *rivals])
        # Validation has done its job. Its groupings and the rivals' scores on it are large, so they go.
        stages["validation"] = validation = replace(validation)
        for each in measured:
            if each is not selected:
                each.contender.scores.pop("validation", None)
        score = selected.contender.scores["validation"]
        calibrator = fit_calibrator(validation.label, score, weight=validation.weight)
        return cls(
            stages,
            criteria,
            roles,
            candidates,
            measured[len(contenders) :],
            selected,
            promised,
            calibrator,
            threads,
        )

    @property
    def tuned(self) -> ChosenPoint:
        """The operating point."""
        assert self.selected.tuned
        return self.selected.tuned

    @property
    def target(self) -> Target:
        return self.stages["validation"].target(self.tuned)

    def final_threshold(self, recent: Array, weight: Array | None) -> float:
        """The threshold of the model to keep, which gave these scores on the newest rows."""
        earlier = earlier_alerts(self.selected.contender, self.stages["validation"], self.target)
        return threshold_for(self.target, recent, weight, earlier[-1] if earlier else None)

    def results(self, threshold: float | None = None) -> dict[str, Any]:
        """The parts of results.json that scores alone decide. `threshold` is the saved model's, if any."""
        test, selected = self.stages["test"], self.selected
        threshold = self.tuned.threshold if threshold is None else threshold
        score = test.on_one_scale(selected.contender.scores["test"], selected.thresholds["test"], threshold)
        ranked = runners_up(self.candidates, selected, self.criteria)
        groups = {"candidate": self.candidates, "baseline": self.baselines}
        drawn = [m for m in self.baselines if m.contender.name != RANDOM]
        parts: list[Callable[[], dict[str, Any]]] = [
            lambda: uncertainty(self.stages, selected, groups, self.roles),
            lambda: {"threshold": self._operating_point(threshold), "calibration": self._calibration()},
            lambda: {"charts": chart_data(test, [selected, *ranked], drawn, score, threshold)},
            lambda: {"segments": segments(test, score, threshold) if self.criteria.by else None},
        ]
        results = {
            "candidates": [each.figures for each in self.candidates],
            "baselines": [each.figures for each in self.baselines],
            "selected": selected.contender.name,
            "selection": hindsight(self.candidates, selected, self.criteria),
        }
        with ThreadPoolExecutor(self.threads) as pool:
            for part in pool.map(lambda make: make(), parts):
                results |= part
        return results

    def calibrator_at(self, threshold: float) -> Calibrator:
        """The calibrator for a fit that reaches the operating point at this threshold."""
        return self.calibrator.moved(self.tuned.threshold, threshold)

    def _probability(self, name: Stage) -> Array:
        score, folds = self.selected.contender.scores[name], self.stages[name].folds
        thresholds = zip(folds, self.selected.thresholds[name], strict=True)
        return np.concatenate([self.calibrator_at(threshold)(score[fold]) for fold, threshold in thresholds])

    def scores(self) -> pl.DataFrame:
        """The selected candidate's assessed rows."""
        roles, frames = self.roles, []
        optional = {
            "card": roles.card and CARD,
            "amount": roles.amount and AMOUNT,
            "weight": roles.weight and WEIGHT,
        }
        for name, stage in self.stages.items():
            score = self.selected.contender.scores[name]
            alert = score >= stage.per_row(self.selected.thresholds[name])
            frame = stage.rows.select(
                stage=pl.lit(name), fold=FOLD, id=ID, time=STAMP, label=LABEL
            ).with_columns(score=score, probability=self._probability(name), alert=alert)
            frame = frame.hstack(
                stage.rows.select(**{key: column for key, column in optional.items() if column})
            )
            frames.append(frame if stage.unknown is None else frame.drop_nulls("label"))
        return pl.concat(frames, rechunk=False)

    def _operating_point(self, threshold: float) -> dict[str, Any]:
        selected, tuned = self.selected, self.tuned
        point: dict[str, Any] = {
            "policy": self.criteria.policy.text,
            "value": threshold,
            "probability": float(self.calibrator(tuned.threshold)[0]) if np.isfinite(threshold) else None,
            "reached": tuned.reached,
            "alert_cost": self.criteria.alert_cost,
            "tuned": tuned.as_dict(),
            "folds": [],
        }
        judged: dict[Stage, tuple[Array, Thresholds]] = {
            "validation": self.promised,
            "test": (selected.contender.scores["test"], selected.thresholds["test"]),
        }
        for name, stage in self.stages.items():
            point[name] = stage.point(*judged[name], by_card=True).as_dict()
            points = stage.points(*judged[name])
            point["folds"] += [
                {"stage": name, "fold": index, **figures} for index, figures in enumerate(points)
            ]
        return point

    def _calibration(self) -> dict[str, Any]:
        test = self.stages["test"]
        given, weight = (test.label, self._probability("test")), test.weight
        return {
            "brier": brier(*given, weight=weight),
            "log_loss": log_loss(*given, weight=weight),
            "reliability": reliability(*given, weight=weight).to_dicts(),
        }
