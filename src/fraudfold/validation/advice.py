"""Refusals whose advice has been tried: settings are offered only once a plan has been made with them."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import chain, islice
from typing import Any

from fraudfold.durations import DAY, HOUR, MINUTE
from fraudfold.errors import InputError
from fraudfold.validation.options import WindowOptions
from fraudfold.validation.plan import Plan
from fraudfold.validation.plan_errors import NoTime, PlanError, Settings, as_flags, leave_out
from fraudfold.validation.short_plan import FEWEST_FRAUDS


def omissions(options: WindowOptions) -> list[tuple[str, ...]]:
    """The sets of given settings that a plan may have to do without, smallest first."""

    def given(*names: str) -> tuple[str, ...]:
        return tuple(name for name in names if getattr(options, name, None))

    sizes = given("folds", "test", "train", "test_start")
    # To ignore time is the user's decision, and asks less of the data than any plan in time.
    windows = sizes + given("validation") if getattr(options, "in_time", True) else sizes
    delay, as_of = given("delay"), given("as_of")
    every = (sizes, windows, sizes + delay, windows + delay, as_of, windows + as_of, windows + delay + as_of)
    return list(filter(None, dict.fromkeys(every)))


@dataclass(frozen=True, eq=False)
class Adviser:
    """Plans with `options`, and where that is refused, looks for the least change that is not.

    When the labels were exported is a fact, so only its own question, or a last resort, may `ask_as_of`.
    """

    planner: Callable[[Any], Plan]
    options: WindowOptions
    ask_as_of: bool = False

    def plan(self) -> Plan:
        try:
            return self.planner(self.options)
        except PlanError as error:
            raise InputError(f"{error.cause} {self._advice(error)}") from None

    def _advice(self, error: PlanError) -> str:
        if offer := self._offer(error):
            return offer
        # Some plans are made only where the windows are all open, and others after a further question.
        for given in omissions(self.options):
            if (rest := self._with(dict.fromkeys(given))._still_needed()) is not None:
                more = (
                    f", and try {as_flags(rest)}"
                    if rest and ("as_of" in error.answer or "as_of" not in rest)
                    else ""
                )
                return f"{leave_out(given)}{more}."
        off: Settings = {"block": "off"}
        if self.options.durations().block and (rest := self._with(off)._still_needed()) is not None:
            return f"Try {as_flags(rest | off)}, which counts frauds on cards that were already reported."
        if rest := replace(self, ask_as_of=True)._still_needed():
            lead = "If the labels are older than the transactions, try" if "as_of" in rest else "Try"
            return f"{lead} {as_flags(rest)}."
        if isinstance(error, NoTime):
            return "Without one, these data cannot support this run."
        if not getattr(self.options, "in_time", True):
            return "These data cannot support a backtest. Export more frauds and genuine rows."
        advice = (
            f"These data cannot support a backtest in time. A useful one takes at least {FEWEST_FRAUDS} "
            f"frauds to learn from and, after the wait for their reports, {FEWEST_FRAUDS} more to test on. "
            "Export a longer period."
        )
        if hasattr(self.options, "validation") and self._attempt({"validation": "shuffled"}):
            advice += " To ignore time, for figures that are optimistic, use `--validation shuffled`."
        return advice

    def _with(self, changes: Settings) -> "Adviser":
        return replace(self, options=replace(self.options, **changes))

    def _offer(self, error: PlanError) -> str | None:
        lead, fixes = error.lead, self._fixes(error.answer, error.delay)
        if error.answer and not fixes:
            lead, fixes = "Try", self._fixes({}, error.delay)
        return f"{lead} {', or '.join(map(as_flags, fixes))}." if fixes else None

    def _still_needed(self) -> Settings | None:
        """The settings with which there is a plan; None if there are none."""
        try:
            self.planner(self.options)
        except PlanError as error:
            fixes = self._fixes(error.answer, error.delay) or self._fixes({}, error.delay)
            return next(iter(fixes), None)
        return {}

    def _given(self) -> list[str]:
        names = ["test", "train", "test_start"]
        if getattr(self.options, "validation", None) not in ("holdout", "repeated"):  # those have one window
            names.insert(0, "folds")
        return [name for name in names if getattr(self.options, name, None)]

    def _fixes(self, answer: Settings, delay: timedelta | None) -> list[Settings]:
        """The answer alone; with one window setting changed; with all; and last with a shorter delay."""
        if answer and (found := self._answered(answer)):
            return [found[0]]
        kind, given = getattr(self.options, "validation", None), self._given()
        singles = (self._spelled(answer | {name: None}, shortened=False) for name in given)
        if fixes := list(filter(None, singles))[:2]:
            return fixes
        opened, longest = answer | dict.fromkeys(given), answer.get("delay", delay)
        tries = [opened, opened | {"validation": None}] if kind else [opened]
        shorter = (self._shorter_delay(each, longest) for each in tries if longest)
        return list(islice(filter(None, chain(map(self._spelled, tries), shorter)), 1))

    def _shorter_delay(self, opened: Settings, below: timedelta) -> Settings | None:
        """The longest that leaves the stages enough fraud or, failing that, the longest that can be run."""
        for ample in (True, False):
            for unit, most in ((DAY, below), (HOUR, DAY), (MINUTE, HOUR)):

                def fails(count: int, ample: bool = ample, unit: timedelta = unit) -> bool:
                    found = self._answered(opened | {"delay": count * unit})
                    return found is None or (ample and not found[1].ample)

                counts = range(1, math.ceil(min(below, most) / unit))
                if counts and not fails(1):
                    return self._spelled(opened | {"delay": bisect_left(counts, True, key=fails) * unit})
        return None

    def _spelled(self, changes: Settings, *, shortened: bool = True) -> Settings | None:
        """The changes, with each None replaced by what is then planned: a flag cannot be taken back."""
        if (found := self._answered(changes)) is None:
            return None
        changes, plan = found
        if plan.delay_source == "shortened" and not shortened:
            return None
        opened = {name for name, value in changes.items() if value is None}
        opened |= {"validation"} if opened and plan.strategy == "training" else set()
        opened |= {"delay"} if opened and plan.delay_source == "shortened" else set()
        spelled = changes | {name: value for name, value in plan.settings.items() if name in opened}
        spelled = {name: value for name, value in spelled.items() if value is not None}
        return spelled if spelled and self._attempt(spelled) else None

    def _answered(self, changes: Settings) -> tuple[Settings, Plan] | None:
        """The changes, with the answers to any refusals that they meet in turn, and the plan."""
        try:
            return changes, self.planner(replace(self.options, **changes))
        except PlanError as error:
            more = {name: value for name, value in error.answer.items() if changes.get(name) is None}
            return (
                self._answered(changes | more) if more and (self.ask_as_of or "as_of" not in more) else None
            )
        except InputError:
            return None

    def _attempt(self, changes: Settings) -> Plan | None:
        try:
            return self.planner(replace(self.options, **changes))
        except InputError:
            return None
