"""`compare`: what differs between two runs, and which of their selected models is better."""

import os
import tomllib
from dataclasses import dataclass
from typing import Any

from fraudfold.api.record import PLAN, differences, resolved
from fraudfold.api.result import Backtest, open_run
from fraudfold.api.run_toml import keywords_of, stored_record
from fraudfold.atomic import PathLike
from fraudfold.errors import InputError
from fraudfold.evaluation.pairing import Tested, pair
from fraudfold.models.full_params import MODEL
from fraudfold.report.terminal.compare import comparison
from fraudfold.report.terminal.console import console, plain_text
from fraudfold.results.json import from_json, to_json
from fraudfold.results.schema import Change, ComparedRun, CompareResult, RunResult

Facts = dict[str, dict[str, Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare`. `results` has ``runs``, ``differences`` and the ``paired`` verdict."""

    results: dict[str, Any]

    def show(self) -> None:
        """Print it."""
        console().print(comparison(from_json(self.results, CompareResult)))

    def __repr__(self) -> str:
        return plain_text(comparison(from_json(self.results, CompareResult)))


def compare(a: Backtest | PathLike, b: Backtest | PathLike) -> Comparison:
    """List what differs between two runs, and judge a's selected model against b's on the rows both tested.

    Each is a run, or the folder of a saved one.
    """
    runs = _opened(a), _opened(b)
    tested = [Tested(name, run.typed(), run.scores) for name, run in zip("AB", runs, strict=True)]
    first, second = (_facts(run, each.results) for run, each in zip(runs, tested, strict=True))
    kinds = [facts["parameters"].get(MODEL) for facts in (first, second)]
    if kinds[0] != kinds[1]:
        # Two libraries have a hundred names that mean nothing to each other.
        for facts, each, kind in zip((first, second), tested, kinds, strict=True):
            facts["parameters"] = ({MODEL: kind} if all(kinds) else {}) | each.results.winner.params
    changes = [
        Change(topic, name, *values)
        for topic in first
        for name, values in differences(first[topic], second[topic]).items()
        # A hash or a version that only one run recorded is not known to differ.
        if topic not in ("data", "versions") or (name in first[topic] and name in second[topic])
    ]
    about = [
        ComparedRun(
            str(run.folder) if run.folder else None, run.selected, recorded=each.results.record is not None
        )
        for run, each in zip(runs, tested, strict=True)
    ]
    return Comparison(to_json(CompareResult(about, changes, pair(*tested))))


def _opened(run: object) -> Backtest:
    if isinstance(run, str | os.PathLike):
        return open_run(run)
    if not isinstance(run, Backtest):
        raise InputError(f"Cannot compare a {type(run).__name__}. Give a run, or the folder of a saved one.")
    return run


def _facts(run: Backtest, results: RunResult) -> Facts:
    """All that is compared, by topic."""
    given, record, data = keywords_of(tomllib.loads(run.config)), results.record, run.results["data"]
    stored = given.pop("record", None)
    settings = stored_record(stored).settings if stored else resolved(given, results)
    hashes = {"data_hash": record.data_hash, "rows_hash": record.rows_hash} if record else {}
    counts = ("name", "rows", "frauds", "unknown", "set_aside", "first", "last")
    command = " ".join([results.kind, *([results.study.kind] if results.study else [])])
    return {
        "data": {name: data[name] for name in counts} | hashes,
        "plan": {name: value for name, value in settings.items() if name in PLAN},
        "settings": {"command": command}
        | {name: value for name, value in settings.items() if name not in PLAN},
        "features": {"features": results.features},
        "model": {"selected": results.selected, "threshold": results.threshold.value},
        "parameters": results.winner.full_params or results.winner.params,
        "versions": {"fraudfold": results.fraudfold} | (record.versions if record else {}),
    }
