"""Judge rules on the assessed rows: each by itself, among the others, and beside the model."""

import math
from collections.abc import Callable
from functools import cache, reduce
from operator import or_
from typing import NamedTuple

import numpy as np
import polars as pl

from fraudfold.columns import LABEL, ROW, Array
from fraudfold.data.transactions import Roles
from fraudfold.evaluation.deployment_error import drifted, standard_errors
from fraudfold.evaluation.predictions import Fired
from fraudfold.evaluation.stages import StageData, Stages
from fraudfold.evaluation.uncertainty import assuming, interval, resample, whatever_the_labels
from fraudfold.features.rules import ALL_RULES, RuleSet
from fraudfold.metrics import Draws
from fraudfold.results.schema import Catch, Point, RuleComparison, RuleResult, Verdict

_Counted = dict[str, float]


class Model(NamedTuple):
    """The selected candidate's alerts on the test stage, and its scores or expected losses, on one scale."""

    alerts: Array
    risk: Array


def fire(rules: RuleSet | None, rows: pl.LazyFrame, stages: Stages) -> Fired | None:
    """`rows` are all there are, with a report time on every fraud."""
    if rules is None:
        return None
    validation, test = (stages[name].rows[ROW].to_numpy() for name in ("validation", "test"))
    fired = rules.fired(rows, np.concatenate([validation, test]))
    return {"validation": fired[: len(validation)], "test": fired[len(validation) :]}


def judge_rules(stages: Stages, fired: Fired | None, model: Model | None, roles: Roles) -> list[RuleResult]:
    """Each rule in the order given, and last all of them together."""
    if fired is None:
        return []
    test, times = stages["test"], fired["test"].sum_horizontal().cast(pl.Int32).to_numpy()
    every = {
        name: each.with_columns(pl.Series(ALL_RULES, each.sum_horizontal() > 0))
        for name, each in fired.items()
    }
    count, validation, drifts = test.counter(), stages["validation"].counter(), drifted(stages)
    counted = {rule.name: count(rule.to_numpy()) for rule in every["test"]}
    before = {rule.name: validation(rule.to_numpy()) for rule in every["validation"]}
    hidden = {name for name in counted if _hides_its_catches(stages, [before[name], counted[name]])}
    droppable = _droppable(stages, fired, hidden)

    contest = model and _Contest(test, model)
    sides = {rule.name: {"rule": rule} | (contest.sides(rule) if contest else {}) for rule in every["test"]}
    metric = "value_recall" if test.criteria.by_loss else "recall"

    def draw(stage: StageData, names: list[str]) -> Draws:
        alerts = {f"{side}: {name}": flags for name in names for side, flags in sides[name].items()}
        full = [f"rule: {name}" for name in names]
        return resample(stage, {}, {}, roles, metrics=[metric], alerts=alerts, full=full)

    draws, extremes = draw(test, [*sides]), cache(lambda label: draw(assuming(test, label), sorted(hidden)))
    results = []
    for rule in every["test"]:
        name, flags = rule.name, rule.to_numpy()
        errors = standard_errors([[each(flags) for each in drifts]] if drifts else [])
        uncertain = [each for each in draws.metrics(f"rule: {name}") if each != "cost" and test.label.any()]
        compared = (
            contest.compare(name, sides[name], metric, draws, extremes if name in hidden else None)
            if contest
            else {}
        )
        results.append(
            RuleResult(
                name=name,
                validation=Point(threshold=None, **before[name]),
                test=Point(threshold=None, **counted[name]),
                intervals={m: interval(draws, f"rule: {name}", m, errors.get(m, 0.0)) for m in uncertain},
                hidden=name in hidden,
                alone=None if name == ALL_RULES else _catch(count(flags & (times == 1))),
                droppable=name in droppable,
                **compared,
            )
        )
    return results


class _Contest:
    """The model's alerts in order, to be cut off wherever a rule is to be matched."""

    def __init__(self, test: StageData, model: Model) -> None:
        self._count, self._weight = test.counter(), test.full_weight
        self._alerts = model.alerts
        lots = np.random.default_rng(test.criteria.seed).random(len(self._alerts))  # to settle ties
        order = np.lexsort((lots, -model.risk, ~self._alerts))
        self._place = np.empty(len(order))
        self._place[order] = self._weight[order].cumsum() - self._weight[order] / 2

    def sides(self, rule: pl.Series) -> dict[str, pl.Series]:
        """The model with as many alerts as the rule; the two together; and the model with as many as that."""
        both = rule | pl.Series(self._alerts)
        return {"model": self._first(rule), "both": both, "further": self._first(both)}

    def _first(self, alerts: pl.Series) -> pl.Series:
        return pl.Series(self._place < self._weight[alerts.to_numpy()].sum())

    def compare(
        self,
        name: str,
        sides: dict[str, pl.Series],
        metric: str,
        draws: Draws,
        extremes: Callable[[int], Draws] | None,
    ) -> dict[str, RuleComparison]:
        """The rule against the model; and what it adds to the model, against the model's own next alerts."""

        def one(first: str, second: str, among: Array | bool) -> RuleComparison:
            keys = f"{first}: {name}", f"{second}: {name}"
            found = draws.compare(*keys, metric)
            verdict: Verdict = found.verdict
            verdict, either = (
                whatever_the_labels(verdict, extremes, *keys, metric) if extremes else (verdict, None)
            )
            ours, theirs = (_catch(self._count(sides[side].to_numpy() & among)) for side in (first, second))
            reason = either and f"If all payments with no label were fraud, {name} is {either}."
            return RuleComparison(
                found.difference, found.low, found.high, verdict, metric, ours, theirs, reason
            )

        return {"against_model": one("rule", "model", True), "on_top": one("both", "further", ~self._alerts)}


def _catch(counted: _Counted) -> Catch:
    return Catch(counted["alerts"], counted["tp"], counted.get("value_caught"))


def _hides_its_catches(stages: Stages, counted: list[_Counted]) -> bool:
    """Whether its alerts lack labels beyond chance, as do those of a rule that declines payments."""
    unknown = sum(s.full_weight[s.unknown].sum() for s in stages.values() if s.unknown is not None)
    usual, alerts = unknown / sum(s.size for s in stages.values()), sum(each["alerts"] for each in counted)
    found = sum(each.get("unknown_alerts", 0.0) for each in counted)
    return found > usual * alerts + 3 * math.sqrt(usual * (1 - usual) * alerts)


def _droppable(stages: Stages, fired: Fired, hidden: set[str]) -> set[str]:
    """Rules that can all go together, since others catch every fraud that they do, in both stages.

    Of two that cover each other, the one with more alerts goes. Where a rule hides its catches, any of its
    payments without a label may be one.
    """
    both, label = pl.concat(fired.values()), pl.concat([stage.rows[LABEL] for stage in stages.values()])
    doubtful = reduce(or_, (rule for rule in both if rule.name in hidden), label.is_null() & False)
    needed = both.filter((label == 1).fill_null(doubtful))
    cover, dropped = needed.sum_horizontal().cast(pl.Int32).to_numpy(writable=True), set()
    for rule in sorted(both, key=lambda rule: rule.sum())[::-1]:
        hit = needed[rule.name].to_numpy()
        if (cover[hit] > 1).all():
            dropped.add(rule.name)
            cover -= hit
    return dropped
