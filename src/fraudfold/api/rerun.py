"""How a rerun differs from the record in its run.toml. What the user asked for is only a note."""

from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import Any

from fraudfold.api.config import RerunOptions
from fraudfold.api.record import CONDITIONS, PLAN, differences
from fraudfold.api.run_toml import paths_in, real_path, stored_record
from fraudfold.data.options import ReadOptions
from fraudfold.data.transactions import Transactions
from fraudfold.findings import Finding, FindingType
from fraudfold.report.changes import change_text
from fraudfold.results.schema import Record

_RESTORE = "To repeat the recorded run, give the values that its run.toml has under record.settings."
DATA_DIFFER = FindingType(
    "data_differ",
    "A rerun's data are not the [recorded](results.md#the-record) ones",
    "{file} and its labels are not as recorded: {how}.",
    "If they should be the same, name the recorded run's files. fraudfold compare shows what has changed.",
)
PLAN_DIFFERS = FindingType(
    "plan_differs",
    "A rerun's plan is not the recorded one",
    "The plan differs from the recorded one: {changes}.",
    _RESTORE,
)
SETTINGS_DIFFER = FindingType(
    "settings_differ",
    "A rerun's other settings are not the recorded ones",
    "Settings differ from the recorded ones: {changes}.",
    _RESTORE,
)
VERSIONS_DIFFER = FindingType(
    "versions_differ",
    "A rerun has other versions of fraudfold, Python or a library",
    "Versions differ from the recorded ones: {changes}.",
    "That alone can move the figures. To repeat them exactly, install the recorded versions.",
    "note",
)
NOT_RECORDED = FindingType(
    "not_recorded",
    "A stored run.toml has no record",
    "The run.toml has no record of its data and plan, so whether they differ now cannot be told.",
    "This run's own run.toml has one.",
    "note",
)


def rerun_findings(
    config: RerunOptions, tx: Transactions, now: Record, *, plan_only: bool = False
) -> Iterator[Finding]:
    """`config` has the keywords as they were given, and the earlier run's record."""
    if not config.record:
        yield from () if config.record is None else [NOT_RECORDED()]
        return
    then = stored_record(config.record)
    changes = differences(then.settings, now.settings)
    changes = {name: pair for name, pair in changes.items() if name in PLAN or not plan_only}
    asked = {name for name in changes if getattr(config, name, None) is not None}
    files = [set(then.paths.values()), set(map(real_path, paths_in(tx.options)))]
    other_data = (all(files) and files[0] != files[1]) or any(f.name in asked for f in fields(ReadOptions))
    # What was left open may follow from what was asked for, unless the data have changed unasked.
    explained = bool(asked) or other_data
    if then.data_hash != now.data_hash:
        explained = other_data
        yield DATA_DIFFER(file=tx.name, how=_how(then, now), level="note" if other_data else None)
    for finding, in_plan in ((PLAN_DIFFERS, True), (SETTINGS_DIFFER, False)):
        if part := {name: pair for name, pair in changes.items() if (name in PLAN) == in_plan}:
            meant = explained or all(name in asked or None in pair for name, pair in part.items())
            yield finding(changes=_listed(part), level="note" if meant else None)
    if versions := {n: pair for n, pair in differences(then.versions, now.versions).items() if all(pair)}:
        yield VERSIONS_DIFFER(changes=_listed(versions))


def _how(then: Record, now: Record) -> str:
    if then.rows_hash == now.rows_hash:
        return f"the rows are the same, but not the labels ({now.frauds:,} frauds against {then.frauds:,})"
    if (then.rows, then.frauds) == (now.rows, now.frauds):
        return "there are as many rows and frauds, but other values or columns"
    return f"{now.rows:,} rows with {now.frauds:,} frauds, against {then.rows:,} with {then.frauds:,}"


def _listed(changes: Mapping[str, tuple[Any, Any]]) -> str:
    return "; ".join(
        f"{name} has changed"
        if name in CONDITIONS
        else "{} was {} and is {}".format(name, *change_text(*pair))
        for name, pair in changes.items()
    )
