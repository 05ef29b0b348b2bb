"""`study`: what faster labels, more history or more frequent retraining would be worth."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from fraudfold.api.backtest import split_keywords
from fraudfold.api.result import Backtest
from fraudfold.api.running import run
from fraudfold.api.settings import Request
from fraudfold.backtesting.run import BacktestSpec, ExecutionContext, Outcome, replay
from fraudfold.backtesting.studies import MOST_ARMS, STUDIES, Arm, run_study
from fraudfold.data.transactions import Transactions
from fraudfold.durations import DAY, TICK, Duration, floor, format_duration, format_span, parse_durations
from fraudfold.errors import InputError, suggest
from fraudfold.validation.plan import check_whole_days

RETRAIN_FOLDS = 8


def study(
    kind: str, source: Any, *, arms: Duration | Sequence[Duration] | None = None, **options: Any
) -> Backtest:
    """Backtest, then replay the selected candidate's test stage with one length varied.

    Args:
        kind: ``"delay"`` varies how soon labels arrive, ``"train"`` the training window, and ``"retrain"``
            how long a model stays frozen.
        source: As for `backtest`.
        arms: The lengths to try; by default a spread of those that fit.
        **options: The keywords of `backtest`.

    Returns:
        The backtest, with the study's table and sentence in ``results["study"]``.
    """
    if kind not in STUDIES:
        raise InputError(f"There is no study {kind}. {suggest(str(kind), STUDIES)}")
    given, reading = split_keywords(options)
    lengths = () if arms is None else parse_durations(arms, "--arms", most=MOST_ARMS)
    request = Request.check(given | {"arms": lengths})
    if request.plan.validation not in (("prequential",) if kind == "retrain" else ("prequential", "holdout")):
        raise InputError(f"study {kind} needs consecutive windows in time. Leave out --validation.")
    chosen: list[Arm] = []

    def set_up(tx: Transactions) -> BacktestSpec:
        if tx.dates_only:
            for length in lengths:
                check_whole_days(tx.name, {"arms": length}, None)
        setup = _fitting_all_arms(kind, request, tx, lengths)
        chosen.extend(_arms(kind, setup, lengths))
        return setup

    def work(setup: BacktestSpec, means: ExecutionContext) -> Outcome:
        done = replay(setup, means)
        selected = [each for each in setup.candidates if each.name == done.results["selected"]]
        own = next((arm for arm in chosen if arm.length is None), None) or Arm(
            format_duration(setup.plan.timing.delay), None
        )
        reference = {"delay": own, "train": chosen[-1], "retrain": chosen[0]}[kind].name
        found = run_study(
            kind, chosen, reference, replace(setup, candidates=selected, train_metrics=False), means
        )
        return replace(done, results=done.results | {"kind": "study", "study": found})

    return run(f"study {kind}", request, source, reading, set_up, work)


def _fitting_all_arms(
    kind: str, request: Request, tx: Transactions, lengths: Sequence[timedelta]
) -> BacktestSpec:
    """The backtest's plan, changed where it was left open so that the most demanding arm fits too."""
    if kind == "retrain":
        most = RETRAIN_FOLDS
        if lengths and request.plan.test is None:
            window = math.gcd(*(length // TICK for length in lengths)) * TICK
            request = replace(request, plan=replace(request.plan, test=window))
            most = min(max(2 * lengths[-1] // window, most), 60)
        return request.set_up(tx, most_folds=most)
    setup = request.set_up(tx)
    excess = lengths[-1] - _longest_arm(kind, setup) if lengths else timedelta()
    if excess <= timedelta():
        return setup
    if kind == "delay" and request.plan.train is None and setup.plan.train and setup.plan.train > excess:
        return replace(request, plan=replace(request.plan, train=setup.plan.train - excess)).set_up(tx)
    raise InputError(
        f"The arm {format_duration(lengths[-1])} does not fit: before the test stage there is room for "
        f"{format_span(_longest_arm(kind, setup))}. Shorten --arms, or use fewer --folds."
    )


def _longest_arm(kind: str, setup: BacktestSpec) -> timedelta:
    plan = setup.plan
    first = plan.folds[plan.per_stage]
    assert setup.tx.first and plan.test
    begin = floor(setup.tx.first, DAY)
    return first.train_end - begin if kind == "train" else first.start - (plan.train or plan.test) - begin


def _arms(kind: str, setup: BacktestSpec, lengths: Sequence[timedelta]) -> list[Arm]:
    plan = setup.plan
    assert plan.test
    delay, window, last = plan.timing.delay, plan.test, []
    if kind == "retrain":
        stage = plan.per_stage * window
        lengths = lengths or [n * window for n in (1, 2, 4, 8, 16) if n < plan.per_stage]
        if not lengths or any(length % window or length >= stage for length in lengths):
            raise InputError(
                f"The test stage is {plan.per_stage} × {format_duration(window)}, and retraining intervals "
                "must be "
                "whole windows and shorter than the stage. Shorten --test, add --folds, or change --arms."
            )
        last = [Arm("never", None)]
    elif kind == "delay":
        usual = [n * DAY for n in (1, 3, 7, 14, 28)] if delay >= DAY else [delay / 4, delay / 2, 2 * delay]
        lengths = lengths or [length for length in usual if length <= _longest_arm(kind, setup)]
        last = [Arm("as reported", None)] if plan.maturity and plan.maturity.reports else []
        lengths = sorted({*lengths, *([] if last else [delay])})
    elif not lengths:
        longest = _longest_arm(kind, setup)
        unit = 7 * DAY if longest >= 28 * DAY else DAY if longest >= 4 * DAY else DAY / 24
        lengths = sorted(
            {*(n * unit for n in (1, 2, 4, 8, 16, 32) if n * unit <= longest), plan.train or longest}
        )
    arms = [*(Arm(format_duration(length), length) for length in lengths), *last]
    if len(arms) < 2:
        raise InputError(
            f"study {kind} needs at least two lengths to compare. Give them, as in --arms 7d,14d."
        )
    return arms
