"""The arms of a study: the lengths to compare, and a plan in which all of them fit."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import product

from fraudfold.backtesting.spec import BacktestRequest, BacktestSpec
from fraudfold.data.transactions import Transactions
from fraudfold.durations import DAY, TICK, floor, format_duration, format_span, parse_durations
from fraudfold.errors import InputError
from fraudfold.results.schema import StudyKind
from fraudfold.validation.advice import omissions
from fraudfold.validation.period import Period
from fraudfold.validation.plan_errors import Settings, as_flags, leave_out
from fraudfold.validation.planner import check_whole_days

RETRAIN_FOLDS, SHORT_RETRAIN_FOLDS, MOST_ARMS = 8, 3, 20


@dataclass(frozen=True)
class Arm:
    """One setting of the studied length. None is labels as they were reported, or never retraining."""

    name: str
    length: timedelta | None


class _NoRoom(InputError):
    """There is a plan, but the arms do not fit it."""


def plan_for_arms(
    kind: StudyKind, lengths: Sequence[timedelta], backtest: BacktestRequest, tx: Transactions
) -> BacktestSpec:
    """A plan in which the arms fit, or a refusal that names the changes with which they do."""

    def plan(changes: Settings, *, advise: bool = False) -> BacktestSpec:
        changes, arms = dict(changes), lengths
        if "arms" in changes:
            text = changes.pop("arms")
            arms = parse_durations(text, "--arms", most=MOST_ARMS) if text else ()
        spec = _plan(
            kind, arms, replace(backtest, options=replace(backtest.options, **changes), advise=advise), tx
        )
        choose_arms(kind, spec, arms)
        return spec

    try:
        return plan({}, advise=True)
    except _NoRoom as error:
        cause = error.args[0]
    for changes in _changes(backtest, arms=bool(lengths)):
        with suppress(InputError):
            plan(changes)
            break
    else:
        raise InputError(f"{cause} These data cannot support this study. Export a longer period.")
    without = [name for name, value in changes.items() if value is None]
    offer = as_flags({name: value for name, value in changes.items() if value is not None})
    if not without:
        raise InputError(f"{cause} Try {offer}.")
    raise InputError(f"{cause} {leave_out(without)}{offer and f', and try {offer}'}.")


def _changes(backtest: BacktestRequest, *, arms: bool) -> Iterator[Settings]:
    """What may make room for the arms, least first. None leaves a setting out."""
    sets = [(), *omissions(backtest.options)]
    windows = [name for name in sets[-1] if name not in ("delay", "as_of")]
    yield from ({name: None} for name in (["arms"] if arms else []) + windows)
    blocks: list[Settings] = [{}, {"block": "off"}]
    delays: list[Settings] = [{}, *({"delay": delay} for delay in ("7d", "1d", "1h"))]
    lengths: list[Settings] = [{}, *([{"arms": None}] if arms else []), {"arms": "1d,2d"}, {"arms": "1h,2h"}]
    every = product(blocks, delays, lengths, map(dict.fromkeys, sets))
    changes = (tuple((without | length | delay | block).items()) for block, delay, length, without in every)
    yield from map(dict, filter(None, dict.fromkeys(changes)))


def _plan(
    kind: StudyKind, lengths: Sequence[timedelta], backtest: BacktestRequest, tx: Transactions
) -> BacktestSpec:
    """The backtest's plan, changed where it was left open so that the most demanding arm fits too."""
    if tx.dates_only and lengths:
        period = Period() if kind == "delay" else Period.of(tx)
        for length in lengths:
            check_whole_days(tx.name, {"arms": length}, None, period)
    if kind == "retrain":
        given, most = backtest, RETRAIN_FOLDS
        if lengths and backtest.options.test is None:
            window = math.gcd(*(length // TICK for length in lengths)) * TICK
            backtest = replace(backtest, options=replace(backtest.options, test=window))
            most = min(max(2 * lengths[-1] // window, most), 60)
        try:
            spec = backtest.for_data(tx, most_folds=most)
        except InputError:
            if backtest is given:
                raise
            given.for_data(tx)  # a refusal that the arms did not cause is the user's to answer
            raise _NoRoom(
                f"These arms need windows of {format_duration(window)}, which do not fit."
            ) from None
        if spec.plan.per_stage == 1 and backtest.options.folds is None:
            # One window leaves no moment to retrain at.
            for folds in (SHORT_RETRAIN_FOLDS, 2):
                with suppress(InputError):
                    options = replace(backtest.options, folds=folds, validation=spec.plan.strategy)
                    return replace(backtest, options=options).for_data(tx)
        return spec
    spec = backtest.for_data(tx)
    excess = lengths[-1] - _longest_arm(kind, spec) if lengths else timedelta()
    if excess <= timedelta():
        return spec
    if kind == "delay" and backtest.options.train is None and spec.plan.train and spec.plan.train > excess:
        options = replace(backtest.options, train=spec.plan.train - excess)
        with suppress(InputError):
            return replace(backtest, options=options).for_data(tx)
    raise _NoRoom(
        f"The arm {format_duration(lengths[-1])} does not fit: before the test stage there is room for "
        f"{format_span(_longest_arm(kind, spec))}."
    )


def _longest_arm(kind: StudyKind, spec: BacktestSpec) -> timedelta:
    plan = spec.plan
    first = plan.test_folds[0]
    assert spec.tx.first
    begin = floor(spec.tx.first, DAY)
    train = plan.train or min(first.end - first.start, first.train_end - first.train_start)
    return plan.period.between(begin, first.train_end if kind == "train" else first.start - train)


def choose_arms(kind: StudyKind, spec: BacktestSpec, lengths: Sequence[timedelta]) -> list[Arm]:
    plan = spec.plan
    assert plan.test
    delay, window, last = plan.timing.delay, plan.test, []
    if kind == "retrain":
        stage = plan.per_stage * window
        lengths = lengths or [n * window for n in (1, 2, 4, 8, 16) if n < plan.per_stage]
        if not lengths or any(length % window or length >= stage for length in lengths):
            raise _NoRoom(
                f"The test stage is {plan.per_stage} × {format_duration(window)}, and retraining intervals "
                "must be whole windows and shorter than it."
            )
        last = [Arm("never", None)]
    elif kind == "delay":
        usual = [n * DAY for n in (1, 3, 7, 14, 28)] if delay >= DAY else [delay / 4, delay / 2, 2 * delay]
        lengths = lengths or [length for length in usual if length <= _longest_arm(kind, spec)]
        last = [Arm("as reported", None)] if plan.maturity and plan.maturity.reports else []
        lengths = sorted({*lengths, *([] if last else [delay])})
    elif not lengths:
        longest = _longest_arm(kind, spec)
        unit = 7 * DAY if longest >= 28 * DAY else DAY if longest >= 4 * DAY else DAY / 24
        unit = max(unit, plan.period.length) if spec.tx.dates_only else unit
        doubling = (n * unit for n in (1, 2, 4, 8, 16, 32) if n * unit <= longest)
        lengths = sorted({*doubling, plan.train or longest})
    arms = [*(Arm(format_duration(length), length) for length in lengths), *last]
    if len(arms) < 2:
        raise _NoRoom(f"study {kind} needs at least two lengths to compare.")
    return arms
