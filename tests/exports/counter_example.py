"""The search for a run that belies "these data cannot support ..."."""

import re
from itertools import product

# Bound here, so that the search still works in tests that break the commands the user calls.
from fraudfold import InputError, evaluate, inspect, study

FEWEST = 5
_KEPT = ("card", "lookback", "timezone", "unknown_if", "score", "reverse")


def counter_example(message, command, flags, export):
    """Settings with which the export runs, or None. Of the user's own, only those about the data are kept.

    A run counts if it tests on `FEWEST` frauds and learns from as many, which is what the refusal says that
    a useful backtest takes. Where scores are evaluated, the validation stage is what it learns from.
    """
    if sum(export.frauds) < 2 * FEWEST:
        return None
    known = export.answers | {name: flags[name] for name in _KEPT if name in flags}
    if command != "evaluate":
        known = {name: value for name, value in known.items() if name != "reverse"} | {"models": "tree"}
    timeless = flags.get("validation") == "shuffled" or "in time" not in message
    choices = {
        "validation": [None, "shuffled"] if timeless and command not in ("evaluate", "study") else [None],
        "block": [None, "off"],
        "delay": [None, "3d", "1d", "1h"],
        "arms": [None, "1d,2d", "1h,2h"] if command == "study" else [None],
    }
    for values in product(*choices.values()):
        tried = {name: value for name, value in zip(choices, values, strict=True) if value}
        folds, refusal = _attempt(command, flags, export, known | tried)
        if asked := re.search(r"older than the transactions.*--as-of ([\d-]+)", refusal):
            tried["as_of"] = asked[1]
            folds, _ = _attempt(command, flags, export, known | tried)
        if _useful(folds, trains=command != "evaluate"):
            return tried or "the defaults"
    return None


def _attempt(command, flags, export, keywords):
    """The folds, and the words of any refusal."""
    source, keywords = export.source(), export.labels() | keywords
    try:
        if command == "study":
            run = study(flags["kind"], source, **keywords, jobs=1, no_cache=True)
        else:
            run = (evaluate if command == "evaluate" else inspect)(source, **keywords)
    except InputError as error:
        return [], error.args[0]
    refusals = (each["message"] for each in run.results["findings"] if each["code"] == "no_plan")
    return run.results["folds"], next(refusals, "")


def _useful(folds, *, trains):
    tests = [fold for fold in folds if fold["stage"] == "test"]
    learned = sum(fold["frauds"] for fold in folds if fold["stage"] != "test")
    if trains:
        learned = max((fold["train_frauds"] for fold in tests), default=0)
    return min(learned, sum(fold["frauds"] for fold in tests)) >= FEWEST
