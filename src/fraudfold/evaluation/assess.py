"""From a table of predictions to a decision. Backtests and evaluations both end here."""

from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from typing import Literal

import numpy as np
import polars as pl
from msgspec.structs import asdict, replace

from fraudfold.columns import AMOUNT, CARD, ID, LABEL, STAMP, WEIGHT, Array, literal_col
from fraudfold.data.transactions import Roles
from fraudfold.errors import InputError
from fraudfold.evaluation.chart_data import MOST_CURVES, calibration, chart_data
from fraudfold.evaluation.criteria import Criteria
from fraudfold.evaluation.measure import candidate_results, measure
from fraudfold.evaluation.money import action_totals, by_expected_loss
from fraudfold.evaluation.predictions import PredictionTable
from fraudfold.evaluation.probabilities import Probabilities
from fraudfold.evaluation.reversal import on_own_scales, wrong_way_round
from fraudfold.evaluation.rules import Model, judge_rules
from fraudfold.evaluation.segments import segments
from fraudfold.evaluation.selection import hindsight, runners_up, select
from fraudfold.evaluation.stages import FOLD, Thresholds
from fraudfold.evaluation.threshold_transfer import on_one_scale
from fraudfold.evaluation.uncertainty import cluster_keys, uncertainty
from fraudfold.evaluation.validation_estimate import promise
from fraudfold.metrics.decisions import Priority
from fraudfold.results.schema import RANDOM, FoldPoint, Overview, Point, RunResult, Threshold
from fraudfold.validation.folds import Stage

_MOST_ROWS_IN_PARALLEL = 4_000_000  # beyond this, each thread's working arrays run to gigabytes

_PLACE = "ff:place"


class Assessment:
    """Every column of the table measured, and one of the candidates selected."""

    def __init__(self, table: PredictionTable, criteria: Criteria, roles: Roles, threads: int) -> None:
        self.table, self.stages, self.criteria, self.roles = table, table.stages, criteria, roles
        self.threads = threads if self.stages["test"].rows.height < _MOST_ROWS_IN_PARALLEL else 1
        working = [each for each in table.columns if each.scores]
        if not any(each.kind == "candidate" for each in working):
            first, *more = (each for each in table.columns if each.error)
            everyone = f"All {len(more) + 1} candidates failed. The first, {first.name},"
            subject = everyone if more else first.name
            raise InputError(f"{subject} gave {first.error}. Correct it, or try another model.")
        with ThreadPoolExecutor(self.threads) as pool:
            list(pool.map(lambda stage: stage.evaluators, self.stages.values()))
            self.evaluated = list(pool.map(lambda each: measure(each, self.stages, criteria), working))
        self.candidates = [each for each in self.evaluated if each.predictions.kind == "candidate"]
        self.selected = selected = select(self.candidates, criteria)
        self.rivals, validation = runners_up(self.candidates, selected, criteria), self.stages["validation"]
        finalists = [selected, *(each for each in self.rivals if each.within_bound == selected.within_bound)]
        self.promised = promise(validation, finalists if criteria.selects else [selected])
        del vars(validation)["evaluators"]  # these cached groupings are large, and have done their job
        self.probabilities = selected.by_loss or Probabilities.fit(
            selected.predictions, self.stages, selected.tuned
        )

    def result(
        self, kind: Literal["backtest", "evaluate"], overview: Overview, threshold: float | None = None
    ) -> RunResult:
        """All of results.json that scores alone decide. `threshold` is the saved model's, if any."""
        test, selected = self.stages["test"], self.selected
        threshold = selected.tuned.threshold if threshold is None else threshold
        priority = on_one_scale(test, selected.priorities["test"], selected.thresholds["test"], threshold)
        probability = self._probability("test")
        score = probability if priority.in_money else priority.value
        risk = probability * self.criteria.costs.loss(test.amount) if priority.in_money else score
        model = None if self._rules_only else Model(priority.alerts(threshold), risk)
        baselines = [each for each in self.evaluated if each.predictions.kind == "baseline"]
        drawn = [*[selected, *self.rivals][:MOST_CURVES], *(b for b in baselines if b.name != RANDOM)]
        with ThreadPoolExecutor(self.threads) as pool:
            intervals = pool.submit(uncertainty, self.stages, selected, self.evaluated, self.roles)
            point = pool.submit(self._threshold, threshold, probability)
            calibrated = pool.submit(calibration, test, probability)
            charts = pool.submit(chart_data, test, drawn, priority, threshold)
            rules = pool.submit(judge_rules, self.stages, self.table.fired, model, self.roles)
        result = RunResult(
            **asdict(overview),
            fraudfold=version("fraudfold"),
            kind=kind,
            candidates=candidate_results(self.table.columns, self.candidates),
            baselines=[each.result() for each in baselines],
            selected=selected.name,
            selection=hindsight(self.candidates, selected, self.criteria),
            threshold=point.result(),
            calibration=calibrated.result(),
            charts=charts.result(),
            segments=segments(test, score, priority, threshold) if self.criteria.by else None,
            actions=[] if priority.decline is None else action_totals(test, priority, threshold),
            rules=rules.result(),
            **intervals.result(),
        )
        if self._rules_only:  # the same figures get the same intervals
            together = result.rules[-1]
            shared = {name: result.intervals[name] for name in together.intervals}
            result = replace(result, rules=[*result.rules[:-1], replace(together, intervals=shared)])
        columns = {each.name: each.from_user for each in self.table.columns if each.from_user}
        return on_own_scales(replace(result, findings=[*result.findings, *wrong_way_round(result, columns)]))

    def scores(self) -> pl.DataFrame:
        """The selected candidate's assessed rows."""
        frames = []
        roles = {"card": CARD, "amount": AMOUNT, "weight": WEIGHT}
        optional = {role: pl.col(column) for role, column in roles.items() if getattr(self.roles, role)}
        optional |= {
            f"entity_{place}": _numbered(key) for place, key in enumerate(cluster_keys(self.roles), 1)
        }
        for name, stage in self.stages.items():
            score, probability = self.selected.scores[name], self._probability(name)
            thresholds = self.selected.thresholds[name]
            decided = {"alert": pl.Series(score >= stage.per_row(thresholds))}
            if self.criteria.by_loss:
                decided = self.criteria.costs.columns(probability, stage.amount, thresholds[0])
            frame = stage.rows.select(stage=pl.lit(name), fold=FOLD, id=ID, time=STAMP, label=LABEL)
            score = 0 - score if self.selected.predictions.reverse else score
            frame = frame.with_columns(score=score, probability=probability, **decided)
            frame = frame.hstack(stage.rows.with_row_index(_PLACE).select(**optional))
            frames.append(frame if stage.unknown is None else frame.drop_nulls("label"))
        return pl.concat(frames, rechunk=False)

    @property
    def _rules_only(self) -> bool:
        return self.selected.predictions.threshold is not None

    def _probability(self, name: Stage) -> Array:
        return self.probabilities.of(self.selected.scores[name], self.stages[name])

    def _threshold(self, threshold: float, probability: Array) -> Threshold:
        tuned, criteria = self.selected.tuned, self.criteria
        judged: dict[Stage, tuple[Priority, Thresholds]] = {
            "validation": self.promised,
            "test": (self.selected.priorities["test"], self.selected.thresholds["test"]),
        }
        pooled = {n: Point(**s.point(*judged[n], by_card=True).as_dict()) for n, s in self.stages.items()}
        on_scores, alerts = np.isfinite(threshold) and not criteria.by_loss, pooled["test"].alerts
        instead = on_scores and criteria.money and alerts and not self._rules_only
        return Threshold(
            policy=criteria.policy.text,
            rank_by="expected_loss" if criteria.by_loss else "score",
            fraud_fee=criteria.costs.fraud_fee,
            decline_cost=criteria.costs.decline,
            by_expected_loss=by_expected_loss(self.stages["test"], probability, alerts) if instead else None,
            value=threshold,
            probability=float(self.probabilities.calibrator(tuned.threshold)[0]) if on_scores else None,
            reached=tuned.reached,
            alert_cost=criteria.alert_cost,
            tuned=Point(**tuned.as_dict()),
            validation=pooled["validation"],
            test=pooled["test"],
            folds=[
                FoldPoint(stage=name, fold=index, **point)
                for name, stage in self.stages.items()
                for index, point in enumerate(stage.points(*judged[name]))
            ],
        )


def _numbered(key: str) -> pl.Expr:
    """Each value as the place of its first row, which names nobody and owes nothing to later rows."""
    return pl.when(literal_col(key).is_not_null()).then(pl.col(_PLACE).min().over(literal_col(key)))
