"""`inspect` and `build_features`: look before fitting."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import date
from inspect import signature
from io import StringIO
from typing import Any

import polars as pl

from fraudfold.api.backtest import split_keywords
from fraudfold.api.run_toml import stated
from fraudfold.api.settings import Request, listed, transactions
from fraudfold.backtesting.fold_data import collect_fold_data
from fraudfold.backtesting.run import BacktestSpec, left_out
from fraudfold.columns import ID, LABEL, ROW, STAMP, in_order, literal_col
from fraudfold.data.transactions import Transactions
from fraudfold.durations import Duration, format_duration, format_time
from fraudfold.errors import InputError
from fraudfold.execution.executor import Executor
from fraudfold.features.build import features_of
from fraudfold.features.presets import DEFAULT_WINDOWS, FeatureRequest
from fraudfold.features.screening import Screening, screen
from fraudfold.findings import Finding
from fraudfold.report.terminal.console import console, text
from fraudfold.report.terminal.inspect import overview
from fraudfold.results.describe import FORMAT, describe_data, describe_plan, describe_splits, jsonable
from fraudfold.validation import label_timing
from fraudfold.validation.label_timing import frauds_of
from fraudfold.validation.plan import PlanRequest

_EXAMPLES = 5


@dataclass(frozen=True, eq=False, repr=False)
class Inspection:
    """What a backtest would start from. `results` has results.json's ``data``, ``plan`` and ``folds``."""

    transactions: Transactions
    results: dict[str, Any]

    def show(self, **options: Any) -> None:
        """Print it."""
        screen = console(**options)
        screen.print(overview(self.results))
        if command := self.results["command"]:
            screen.print()
            screen.print(text("To run it:", "dim"))
            screen.print(text(command, "bold"), soft_wrap=True)

    def __repr__(self) -> str:
        written = StringIO()
        self.show(file=written, force_jupyter=False, force_terminal=False)
        return "\n".join(line.rstrip() for line in written.getvalue().splitlines())


def inspect(source: Any, **options: Any) -> Inspection:
    """Read, plan and screen as `backtest` would with the same keywords, and fit nothing.

    A plan that does not fit is a finding here, so that the data can still be seen.
    """
    given, reading = split_keywords(options)
    request = Request.check(given)
    tx = request.read(source, reading)
    results: dict[str, Any] = {
        "format": FORMAT,
        "data": describe_data(tx),
        "plan": None,
        "folds": [],
        "features": [],
        "dropped": {},
    }
    results |= {
        "command": None,
        "set_aside": tx.set_aside.select("file", "line", "reason").head(_EXAMPLES).to_dicts(),
    }
    try:
        setup = request.set_up(tx)
    except InputError as error:
        findings = [Finding("no_plan", str(error), "A backtest needs this settled first.")]
    else:
        plan, rows = setup.plan, setup.plan.timing.apply(tx.rows)
        names = next(iter(setup.recipes.values())).names
        findings = [*plan.findings, *setup.screening.findings(names)]
        remedies = [candidate.remedy for candidate in setup.candidates]
        splits = (
            plan.folds
            and collect_fold_data(
                tx,
                rows,
                plan.folds,
                frauds=frauds_of(rows),
                remedies=remedies,
                extra=(),
                seed=0,
                workers=Executor(None),
            )[1]
        )
        results |= {
            "plan": describe_plan(plan),
            "folds": describe_splits(splits or ()),
            "features": names,
            "dropped": left_out(setup.screening, setup.recipes),
            "command": _command(setup, source, options),
        }
    return Inspection(
        tx, jsonable(results | {"findings": [asdict(each) for each in (*findings, *tx.findings)]})
    )


def build_features(
    source: Any,
    *,
    features: str | Sequence[str] = "auto",
    windows: Sequence[Duration] = DEFAULT_WINDOWS,
    include: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] | None = None,
    delay: Duration | None = None,
    as_of: str | date | None = None,
    verbose: bool = False,
    **reading: Any,
) -> pl.DataFrame:
    """Point-in-time features: one row per transaction, in time order, after its id, time, keys and label.

    The keywords are those of `backtest`. With no test stage to keep apart, columns are screened on all rows.
    """
    request, timing_request = FeatureRequest.parse(features, windows), PlanRequest(delay=delay, as_of=as_of)
    own = [
        name for name, each in signature(build_features).parameters.items() if each.kind is each.KEYWORD_ONLY
    ]
    tx = transactions(source, reading, known=own)
    timing = label_timing(tx, timing_request).timing
    excluded = listed(exclude)
    screening = Screening()
    if request.features != "handbook" or excluded or tx.roles.weight:
        screening = screen(tx, timing, test_start=None, include=listed(include), exclude=excluded)
    recipe = request.recipe(tx, screening, timing.lag)
    rows = timing.apply(tx.rows if tx.ordered else in_order(tx.rows.collect()).lazy())

    roles = tx.roles
    leading = {roles.id or "row": pl.col(ID if roles.id else ROW)}
    if roles.time:
        leading[roles.time[0] if len(roles.time) == 1 else "time"] = pl.col(STAMP)
    leading |= {name: literal_col(name) for name in (roles.card, *roles.entities) if name}
    leading[roles.label or "label"] = pl.col(LABEL)
    keys = rows.select(**{name: column for name, column in leading.items() if name not in recipe.names})
    if verbose:
        from fraudfold.report.terminal.summary import findings, setting

        known = jsonable({"data": describe_data(tx), "dropped": left_out(screening, {None: recipe})})
        console().print(
            setting(known),
            findings([asdict(each) for each in (*tx.findings, *screening.findings(recipe.names))]),
        )
    return keys.collect().hstack(features_of(recipe, rows))


def _command(setup: BacktestSpec, source: Any, options: dict[str, Any]) -> str:
    """The backtest's command line, with the user's own flags and the plan spelled out."""
    tx, plan = setup.tx, setup.plan
    flags = stated(options)
    if plan.test and plan.test_start:
        planned = {
            "train": plan.train and format_duration(plan.train),
            "test": format_duration(plan.test),
            "folds": plan.per_stage,
        }
        planned["test_start"] = format_time(plan.test_start).replace(" ", "T")
        # A shortened delay is left to be planned again, so that the run still calls itself optimistic.
        if plan.delay_source != "shortened":
            flags = planned | {"delay": format_duration(plan.timing.delay)} | flags
    sources = source if isinstance(source, list | tuple) else [source]
    named = all(isinstance(each, str) or hasattr(each, "__fspath__") for each in sources)
    words = [
        "fraudfold",
        "backtest",
        *(map(str, sources) if named else listed(tx.options.get("source", "FILE"))),
    ]
    for name, value in flags.items():
        flag = "--model" if name == "models" else f"--{name.replace('_', '-')}"
        if name in ("features", "windows") and isinstance(value, list | tuple):
            value = ",".join(jsonable(value))
        for each in jsonable(value) if isinstance(value, list | tuple) else [jsonable(value)]:
            if each is not None and each is not False:
                words += (
                    [flag]
                    if each is True
                    else [
                        flag,
                        str(each)
                        if isinstance(each, str | int | float) or hasattr(each, "__fspath__")
                        else "...",
                    ]
                )
    return shlex.join(words)
