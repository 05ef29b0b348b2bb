"""What a run records for whoever reviews or repeats it: its data's hashes, versions and every setting."""

import platform
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any

from msgspec import structs

from fraudfold.api.config import EvaluateConfig, StudyConfig
from fraudfold.api.run_toml import PATHS, written
from fraudfold.backtesting.cache import library_versions
from fraudfold.data.fingerprint import fingerprint
from fraudfold.data.transactions import Transactions
from fraudfold.durations import format_duration
from fraudfold.features.options import FeatureOptions
from fraudfold.models.candidates import Candidate
from fraudfold.models.estimators import class_of, parts_of
from fraudfold.models.search import spelled
from fraudfold.options import listed
from fraudfold.results.schema import Overview, Record, RunResult
from fraudfold.validation.options import SplitOptions
from fraudfold.validation.plan_errors import setting_text

PLAN = [each.name for each in fields(SplitOptions)]
# These are written in SQL and may list cards, so only run.toml spells them out.
CONDITIONS = ("rule", "feature", "fraud_if", "unknown_if")
_REPEATED = {f.name for group in (StudyConfig, EvaluateConfig) for f in fields(group) if f.metadata["repeat"]}


def record_of(
    tx: Transactions, given: Mapping[str, Any], results: Overview, candidates: Sequence[Candidate] = ()
) -> Record:
    """`given` are the run's keywords, as run.toml has them."""
    packages = sorted({class_of(part)[0] for each in candidates for part in parts_of(each.spec.estimator)})
    versions = {"python": platform.python_version()} | library_versions("fraudfold", *packages)
    return Record(*fingerprint(tx), tx.size, tx.frauds, versions, resolved(given, results))


def without_conditions(record: Record) -> Record:
    """The record as it can be handed on."""
    hidden = {name: "see run.toml" for name in CONDITIONS if name in record.settings}
    return structs.replace(record, settings=record.settings | hidden)


def resolved(given: Mapping[str, Any], results: Overview) -> dict[str, Any]:
    """Every setting but the paths, with what the run made of those left open, and each in one spelling."""
    settings = {name: _one_spelling(name, value) for name, value in given.items() if name not in PATHS}
    return written(settings | dict(_as_applied(results)))


def _one_spelling(name: str, value: Any) -> Any:
    """The same for a flag and for a keyword."""
    if name in _REPEATED:
        return listed(value)
    if name == "windows":
        return [*map(format_duration, FeatureOptions(windows=value).window_lengths())]
    return ",".join(listed(value)) if isinstance(value, list) or name == "sheet" else value


def _as_applied(results: Overview) -> Iterator[tuple[str, Any]]:
    if plan := results.plan:
        yield "validation", plan.strategy
        yield from ((name, getattr(plan, name)) for name in ("train", "delay", "test", "folds", "block"))
        for name in ("test_start", "as_of"):
            yield name, (time := getattr(plan, name)) and setting_text(time)
    if not isinstance(results, RunResult):
        return
    threshold, costs = results.threshold, results.threshold.decline_cost
    yield from ((name, getattr(threshold, name)) for name in ("policy", "rank_by", "alert_cost", "fraud_fee"))
    yield "decline_cost", costs and f"{costs[0]:g}+{100 * costs[1]:g}%"
    yield (
        "top_k",
        sorted({int(name.partition("@")[2]) for name in results.winner.test if "@" in name}) or None,
    )
    if results.kind != "evaluate":
        models = (spelled(each.model, each.params) for each in results.candidates)
        yield "models", [re.sub(r" at 0x\w+", "", each) for each in models]  # a grid may hold functions
    if results.study:
        yield "arms", [arm.name for arm in results.study.arms]


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Both values of each name that has two. One that is absent is None."""
    pairs = {name: (old.get(name), new.get(name)) for name in (*old, *new)}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
