"""Judge rules on the assessed rows: each by itself, among the others, and beside the model."""

import math
from collections.abc import Callable
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from fraudfold.columns import LABEL, REPORTED, ROW, Array
from fraudfold.data.transactions import Roles
from fraudfold.evaluation.deployment_error import drifted, standard_errors
from fraudfold.evaluation.money import tie_lots
from fraudfold.evaluation.predictions import Fired
from fraudfold.evaluation.stages import StageData, Stages
from fraudfold.evaluation.uncertainty import assuming, interval, resample, whatever_the_labels
from fraudfold.features.rules import ALL_RULES, RuleSet
from fraudfold.metrics import Draws
from fraudfold.results.schema import Catch, Point, RuleComparison, RuleResult, Verdict
from fraudfold.validation.folds import STAGES, Stage

_Sides = dict[str, dict[str, pl.Series]]  # for each rule, its alerts and those that it is compared with


class Model(NamedTuple):
    """The selected candidate's alerts on the test stage, and its scores or expected losses, on one scale."""

    alerts: Array
    risk: Array


def fire(rules: RuleSet | None, rows: pl.LazyFrame, stages: Stages) -> Fired | None:
    """`rows` are all there are, with a report time on every fraud."""
    if rules is None:
        return None
    fraud = pl.col(REPORTED).is_not_null() | pl.col(LABEL).eq_missing(1)
    parts = [stages[name].rows[ROW] for name in STAGES]
    for which in (fraud, ~fraud & pl.col(LABEL).is_null()):
        parts.append(rows.filter(which).select(ROW).collect(engine="streaming")[ROW])
    fired = rules.fired(rows, pl.concat(parts).to_numpy())
    validation, test, *rest = (fired[a:b] for a, b in pairwise(accumulate(map(len, parts), initial=0)))
    return Fired({"validation": validation, "test": test}, *rest)


def judge_rules(stages: Stages, fired: Fired | None, model: Model | None, roles: Roles) -> list[RuleResult]:
    """Each rule in the order given, and last all of them together."""
    if fired is None:
        return []
    test, times = stages["test"], fired.stages["test"].sum_horizontal().cast(pl.Int32).to_numpy()
    every, frauds = {name: _with_all(each) for name, each in fired.stages.items()}, _with_all(fired.frauds)
    count, before, drifts = test.counter(), stages["validation"].counter(), drifted(stages)
    hidden, declining = _hiding(stages, every, fired.unknown)
    droppable, only_one = _droppable(fired, declining), fired.frauds.sum_horizontal() == 1

    contest = model and _Contest(test, model)
    sides = {rule.name: {"rule": rule} | (contest.sides(rule) if contest else {}) for rule in every["test"]}
    doubtful = hidden | _doubtful(test, sides)
    metric = "value_recall" if test.criteria.by_loss else "recall"

    draws = _draw(test, sides, roles, metric)
    in_doubt = {name: sides[name] for name in sorted(doubtful)}
    extremes = cache(lambda label: _draw(assuming(test, label), in_doubt, roles, metric))
    results = []
    for rule in every["test"]:
        name, flags = rule.name, rule.to_numpy()
        errors = standard_errors([[each(flags) for each in drifts]] if drifts else [])
        uncertain = [each for each in draws.metrics(f"rule: {name}") if each != "cost" and test.label.any()]
        compared = (
            contest.compare(name, sides[name], metric, draws, extremes if name in doubtful else None)
            if contest
            else {}
        )
        results.append(
            RuleResult(
                name=name,
                validation=Point(threshold=None, **before(every["validation"][name].to_numpy())),
                test=Point(threshold=None, **count(flags)),
                intervals={m: interval(draws, f"rule: {name}", m, errors.get(m, 0.0)) for m in uncertain},
                hidden=name in hidden,
                frauds_in_file=int(frauds[name].sum()),
                alone_in_file=None if name == ALL_RULES else int((frauds[name] & only_one).sum()),
                alone=None if name == ALL_RULES else _catch(count(flags & (times == 1))),
                droppable=name in droppable,
                **compared,
            )
        )
    return results


def _hiding(
    stages: Stages, every: dict[Stage, pl.DataFrame], unknown: pl.DataFrame
) -> tuple[set[str], set[str]]:
    """The rules that hide their catches in the stages, and those that do so anywhere.

    A rule may also decline payments that no stage assesses, such as those on cards already reported.
    """
    both, lacking = pl.concat(every.values()), pl.concat([s.rows[LABEL].is_null() for s in stages.values()])
    labelled = both.filter(~lacking)
    assessed, anywhere = (
        {rule.name for rule in rows if _hides_its_catches(rule, labelled[rule.name])}
        for rows in (both.filter(lacking), unknown)
    )
    return assessed, assessed | anywhere


def _doubtful(test: StageData, sides: _Sides) -> set[str]:
    """The rules of which a side hides its catches. The model can, if it was live or is like what was."""
    unknown = test.rows[LABEL].is_null()
    return {
        name
        for name in (sides if unknown.any() else ())
        if any(
            _hides_its_catches(each.filter(unknown), each.filter(~unknown)) for each in sides[name].values()
        )
    }


def _draw(stage: StageData, sides: _Sides, roles: Roles, metric: str) -> Draws:
    alerts = {f"{side}: {name}": flags for name in sides for side, flags in sides[name].items()}
    return resample(stage, {}, {}, roles, metrics=[metric], alerts=alerts, full=[f"rule: {n}" for n in sides])


class _Contest:
    """The model's alerts in order, to be cut off wherever a rule is to be matched."""

    def __init__(self, test: StageData, model: Model) -> None:
        self._count, self._weight = test.counter(), test.full_weight
        self._alerts = model.alerts
        order = np.lexsort((tie_lots(test), -model.risk, ~self._alerts))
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


def _catch(counted: dict[str, float]) -> Catch:
    return Catch(counted["alerts"], counted["tp"], counted.get("value_caught"))


def _with_all(fired: pl.DataFrame) -> pl.DataFrame:
    return fired.with_columns(pl.Series(ALL_RULES, fired.sum_horizontal() > 0))


def _hides_its_catches(unknown: pl.Series, labelled: pl.Series) -> bool:
    """Whether alerts are beyond chance commoner where labels are lacking, as if they were declines."""
    if unknown.is_empty() or labelled.is_empty():
        return False
    hits, sizes = (int(unknown.sum()), int(labelled.sum())), (len(unknown), len(labelled))
    share = sum(hits) / sum(sizes)
    chance = 3 * math.sqrt(share * (1 - share) * (1 / sizes[0] + 1 / sizes[1]))
    return hits[0] / sizes[0] - hits[1] / sizes[1] > chance


def _droppable(fired: Fired, hidden: set[str]) -> set[str]:
    """Rules that can all go together, since others catch every fraud in the file that they do.

    Of two that cover each other, the one with more alerts goes. Where a rule hides its catches, any of its
    payments without a label may be one.
    """
    doubtful = pl.any_horizontal(False, *(rule for rule in fired.unknown if rule.name in hidden))
    needed = pl.concat([fired.frauds, fired.unknown.filter(doubtful)])
    cover, dropped = needed.sum_horizontal().cast(pl.Int32).to_numpy(writable=True), set()
    for rule in sorted(pl.concat(fired.stages.values()), key=lambda rule: rule.sum())[::-1]:
        hit = needed[rule.name].to_numpy()
        if (cover[hit] > 1).all():
            dropped.add(rule.name)
            cover -= hit
    return dropped
