"""From a table of scores to a decision. Backtests, evaluations and studies all end here."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fraudfold.data.transactions import AMOUNT, CARD, ID, LABEL, ROW, STAMP, TIME, WEIGHT, Roles
from fraudfold.engine.charts import chart_data
from fraudfold.engine.criteria import Criteria
from fraudfold.engine.segments import segments
from fraudfold.engine.selection import (
    RANDOM,
    Contender,
    Measured,
    Stages,
    baselines,
    hindsight,
    measure,
    select,
)
from fraudfold.engine.stages import FOLD, StageRows
from fraudfold.metrics import Calibrator, Draws, bootstrap, brier, fit_calibrator, log_loss, reliability
from fraudfold.models.catalogue import Array

DRAWS = 1000
_RESAMPLED = ("roc_auc", "average_precision", "precision", "recall", "f1", "value_recall", "savings")
_MOST_CLUSTER_KEYS = 3
_MOST_ROWS_IN_PARALLEL = 4_000_000  # beyond this, each thread's working arrays run to gigabytes


@dataclass(frozen=True, eq=False)
class Assessment:
    """Every contender measured, and one of the candidates selected."""

    stages: Stages
    criteria: Criteria
    roles: Roles
    candidates: list[Measured]
    baselines: list[Measured]
    selected: Measured
    calibrator: Calibrator
    threads: int

    @classmethod
    def of(
        cls, contenders: Sequence[Contender], stages: Stages, criteria: Criteria, roles: Roles, threads: int
    ) -> "Assessment":
        threads = threads if stages["test"].rows.height < _MOST_ROWS_IN_PARALLEL else 1
        everyone = [*contenders, *baselines(stages, criteria, amounts=roles.amount is not None)]
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda stage: stage.yardsticks, stages.values()))
            measured = list(pool.map(lambda each: measure(each, stages, criteria), everyone))
        candidates = measured[: len(contenders)]
        selected, validation = select(candidates, criteria), stages["validation"]
        # Validation has done its job. Its groupings and the rivals' scores on it are large, so they go.
        stages["validation"] = validation = replace(validation)
        for each in measured:
            if each is not selected:
                each.contender.scores.pop("validation", None)
        score = selected.contender.scores["validation"]
        calibrator = fit_calibrator(validation.label, score, weight=validation.pooled["weight"])
        return cls(
            stages, criteria, roles, candidates, measured[len(contenders) :], selected, calibrator, threads
        )

    @property
    def threshold(self) -> float:
        assert self.selected.tuned
        return self.selected.tuned.threshold

    def results(self) -> dict[str, Any]:
        """The parts of results.json that scores alone decide."""
        test, score = self.stages["test"], self.selected.contender.scores["test"]
        ranked = sorted(
            (m for m in self.candidates if m.standing),
            key=lambda m: -self.criteria.merit(m.standing["validation"]),
        )
        shown = [self.selected, *(m for m in ranked if m is not self.selected)]
        parts: list[Callable[[], dict[str, Any]]] = [
            self._uncertainty,
            lambda: {"threshold": self._operating_point(), "calibration": self._calibration()},
            lambda: {
                "charts": chart_data(test, shown, [m for m in self.baselines if m.contender.name != RANDOM])
            },
            lambda: {"segments": segments(test, score, self.threshold) if self.criteria.by else None},
        ]
        results = {
            "candidates": [each.figures for each in self.candidates],
            "baselines": [each.figures for each in self.baselines],
            "selected": self.selected.contender.name,
            "selection": hindsight(self.candidates, self.selected, self.criteria),
        }
        with ThreadPoolExecutor(self.threads) as pool:
            for part in pool.map(lambda make: make(), parts):
                results |= part
        return results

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
            frame = stage.rows.select(
                stage=pl.lit(name), fold=FOLD, id=ID, time=STAMP, label=LABEL
            ).with_columns(score=score, probability=self.calibrator(score), alert=score >= self.threshold)
            frames.append(
                frame.hstack(stage.rows.select(**{key: column for key, column in optional.items() if column}))
            )
        return pl.concat(frames, rechunk=False)

    def _operating_point(self) -> dict[str, Any]:
        selected, scores = self.selected, self.selected.contender.scores
        assert selected.tuned
        thresholds = {
            "validation": selected.left_out,
            "test": [self.threshold] * len(self.stages["test"].splits),
        }
        point: dict[str, Any] = {
            "policy": self.criteria.policy.text,
            "value": self.threshold,
            "probability": float(self.calibrator(self.threshold)[0]) if np.isfinite(self.threshold) else None,
            "reached": selected.tuned.reached,
            "alert_cost": self.criteria.alert_cost,
            "tuned": selected.tuned.as_dict(),
            "folds": [],
        }
        for name, stage in self.stages.items():
            point[name] = stage.point(scores[name], thresholds[name], by_card=True).as_dict()
            points = stage.points(scores[name], thresholds[name])
            point["folds"] += [
                {"stage": name, "fold": index, **figures} for index, figures in enumerate(points)
            ]
        return point

    def _calibration(self) -> dict[str, Any]:
        test = self.stages["test"]
        given = test.label, self.calibrator(self.selected.contender.scores["test"])
        weight = test.pooled["weight"]
        return {
            "brier": brier(*given, weight=weight),
            "log_loss": log_loss(*given, weight=weight),
            "reliability": reliability(*given, weight=weight).to_dicts(),
        }

    def _uncertainty(self) -> dict[str, Any]:
        test, name = self.stages["test"], self.selected.contender.name
        if not test.label.any():
            return {"intervals": {}, "comparisons": [], "fraud_clusters": 0}
        metric = self.criteria.metric
        if "@" not in metric and (
            metric not in _RESAMPLED or self.criteria.select_policy not in (None, self.criteria.policy)
        ):
            metric = "average_precision"
        kinds = {"candidate": self.candidates, "baseline": self.baselines}
        others = {f"{kind}: {m.contender.name}": m for kind, group in kinds.items() for m in group if m.tuned}
        ours = f"candidate: {name}"
        thresholds = {key: m.tuned.threshold for key, m in others.items() if m.tuned}
        scores = {key: m.contender.scores["test"] for key, m in others.items()}
        draws = resample(test, scores, self.roles, metric=metric, thresholds=thresholds, full=[ours])
        # Totals over repeats mean nothing, and without alerts nothing at the threshold is uncertain.
        certain = () if np.isfinite(self.threshold) else self.selected.figures["threshold"]["test"]
        skipped = {*certain, *(() if test.share is None else ("cost",))}
        intervals = {each: interval(draws, ours, each) for each in draws.metrics(ours) if each not in skipped}
        comparisons = [
            {
                "name": m.contender.name,
                "kind": key.partition(":")[0],
                "metric": metric,
                **vars(draws.compare(ours, key, metric)),
            }
            for key, m in others.items()
            if key != ours
        ]
        return {"intervals": intervals, "comparisons": comparisons, "fraud_clusters": draws.clusters}


def cluster_keys(roles: Roles) -> list[str]:
    """The entities by which fraud may gather, beside the card."""
    return list(roles.entities[:_MOST_CLUSTER_KEYS])


def resample(
    stage: StageRows,
    scores: dict[str, Array],
    roles: Roles,
    *,
    metric: str,
    thresholds: dict[str, float] | None = None,
    full: Sequence[str] = (),
) -> Draws:
    """Paired draws of the stage's clusters of fraud."""
    rows, criteria = stage.rows, stage.criteria
    keys = [rows[key] for key in ([CARD] if roles.card else []) + cluster_keys(roles)]
    # Repeats of a row are one piece of evidence, so they must be drawn together.
    clusters = keys or ([] if stage.share is None else [rows[ROW]])
    daily: dict[str, Any] = {"day": rows[TIME], "ks": criteria.ks} if stage.in_time else {}
    # Rows keep their whole weight, as each fold's figures need. Over all repeats' days, rates are the same.
    terms: dict[str, Any] = stage.terms(slice(None)) | {"days": stage.days and sum(stage.days)}
    return bootstrap(
        stage.label,
        scores,
        fold=rows[FOLD],
        clusters=clusters,
        card=rows[CARD] if roles.card else None,
        thresholds=thresholds,
        beta=criteria.policy.beta,
        metrics=[metric],
        full=full,
        draws=DRAWS,
        seed=criteria.seed,
        **terms,
        **daily,
    )


def interval(draws: Draws, name: str, metric: str) -> dict[str, float]:
    """A figure with its 95% interval."""
    low, high = draws.interval(name, metric)
    return {"value": draws.estimate(name, metric), "low": low, "high": high}
