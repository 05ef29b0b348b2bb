"""`inspect`: look before fitting."""

import os
import shlex
from dataclasses import dataclass, fields
from typing import Any

from msgspec import structs

from fraudfold.api.config import BacktestConfig
from fraudfold.api.pipeline import transactions
from fraudfold.api.record import record_of
from fraudfold.api.rerun import rerun_findings
from fraudfold.api.run_toml import run_keywords, written
from fraudfold.backtesting.fold_data import collect_fold_data
from fraudfold.backtesting.spec import BacktestRequest, BacktestSpec
from fraudfold.data.transactions import Transactions
from fraudfold.errors import InputError, with_flags
from fraudfold.execution.executor import Executor
from fraudfold.findings import FindingType
from fraudfold.models.search import as_text
from fraudfold.options import flag_name, keywords, listed
from fraudfold.report.terminal.console import console, plain_text
from fraudfold.report.terminal.inspect import overview
from fraudfold.results.describe import describe
from fraudfold.results.json import from_json, to_json
from fraudfold.results.schema import InspectResult
from fraudfold.validation.folds import Split
from fraudfold.validation.label_timing import frauds_of
from fraudfold.validation.plan_errors import setting_text

_EXAMPLES = 5


@dataclass(frozen=True, eq=False, repr=False)
class Inspection:
    """What a backtest would start from. `results` has results.json's ``data``, ``plan`` and ``folds``."""

    transactions: Transactions
    results: dict[str, Any]

    def show(self) -> None:
        """Print it."""
        console().print(overview(from_json(self.results, InspectResult)), crop=False)

    def __repr__(self) -> str:
        return plain_text(overview(from_json(self.results, InspectResult)))


NO_PLAN = FindingType(
    "no_plan", "inspect could not make a plan", "{cause}", "A backtest needs this settled first."
)


@keywords(BacktestConfig)
def inspect(config: BacktestConfig) -> Inspection:
    """Read, plan and screen as `backtest` would with the same keywords, and fit nothing.

    A plan that does not fit is a finding here, so that the data can still be seen.
    """
    request = BacktestRequest.check(config)
    tx = transactions(config, request.criteria.baseline)
    try:
        spec = request.for_data(tx)
    except InputError as error:
        found, command = describe(tx, findings=[NO_PLAN(cause=with_flags(error.args[0]))]), None
    else:
        plan, rows, splits = spec.plan, spec.plan.timing.apply(tx.rows), list[Split]()
        if plan.folds:
            imbalances = [candidate.imbalance for candidate in spec.candidates]
            with Executor() as executor:
                needed = tx, rows, plan.folds, frauds_of(rows), spec.criteria, executor
                splits = collect_fold_data(*needed, imbalances=imbalances).splits
        first, dropped = next(iter(spec.features.values())), spec.screening.unused(spec.used)
        suspects = spec.screening.findings(first)
        found = describe(tx, plan, splits, features=first.names, dropped=dropped, findings=suspects)
        command = _command(spec, config)
    if config.record is not None:
        changes = rerun_findings(config, tx, record_of(tx, run_keywords(tx, config), found), plan_only=True)
        found = structs.replace(found, findings=[*changes, *found.findings])
    examples: Any = tx.set_aside.select("file", "line", "reason").head(_EXAMPLES).to_dicts()
    result = InspectResult(**structs.asdict(found), command=command, set_aside=examples)
    return Inspection(tx, to_json(result))


def _command(spec: BacktestSpec, config: BacktestConfig) -> str:
    """The backtest's command line, with the user's own flags and the plan spelled out."""
    plan, flags = spec.plan, config.changed()
    if isinstance(config.source, Transactions):
        flags |= {name: value for name, value in spec.tx.options.items() if name not in ("source", "scores")}
    if config.models is not None:
        flags["models"] = as_text(config.models, spec.candidates)
    # A shortened delay is left to be planned again, so that the run still calls itself optimistic.
    if plan.folds and plan.delay_source != "shortened":
        planned = plan.settings | {"test_start": setting_text(plan.test_start)}
        flags = planned | {"validation": "training" if plan.strategy == "training" else None} | flags
    if "labels" in flags:
        flags["labels"] = _files(flags["labels"])
    read = isinstance(config.source, Transactions)
    words = ["fraudfold", "backtest", *_files(spec.tx.options.get("source") if read else config.source)]
    known = {each.name: each.metadata for each in fields(config)}
    for name, value in written(flags).items():
        if known[name]["metavar"] == "":
            words += [flag_name(name)] if value else []
        elif known[name]["metavar"] and value is not True:
            values = listed(value) if known[name]["repeat"] else [",".join(listed(value))]
            words += [word for each in values for word in (flag_name(name), each)]
    return shlex.join(words)


def _files(sources: Any) -> list[str]:
    """Their paths. FILE stands for each one that is in memory, until the user saves it."""
    every = sources if isinstance(sources, list | tuple) else [sources]
    return [os.fspath(each) if isinstance(each, str | os.PathLike) else "FILE" for each in every]
