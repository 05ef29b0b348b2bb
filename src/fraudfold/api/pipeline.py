"""What the commands share: read the source, do the work, then show and save it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from msgspec import structs

from fraudfold.api.config import BacktestConfig, EvaluateConfig
from fraudfold.api.record import record_of, without_conditions
from fraudfold.api.rerun import rerun_findings
from fraudfold.api.result import RUNS, Backtest, check_out, print_report_path
from fraudfold.api.run_toml import config_text, run_keywords, stored_record
from fraudfold.backtesting.cache import Cache
from fraudfold.backtesting.explainer import Explainer
from fraudfold.backtesting.run import RunOutput
from fraudfold.backtesting.scheduler import ExecutionContext
from fraudfold.backtesting.spec import BacktestRequest, BacktestSpec
from fraudfold.data.options import ReadOptions
from fraudfold.data.read import column_named, read
from fraudfold.data.transactions import Transactions
from fraudfold.errors import InputError
from fraudfold.execution.dask import DaskExecutor
from fraudfold.execution.executor import Executor
from fraudfold.models.candidates import Candidate
from fraudfold.models.search import as_text
from fraudfold.report.terminal.console import console, progress_bar
from fraudfold.report.terminal.summary import header, outcome
from fraudfold.results.describe import describe
from fraudfold.results.json import to_json


def transactions(options: ReadOptions, scores: Sequence[str] = ()) -> Transactions:
    """Read the source, unless it has been read. `scores` are columns of scores, which are never features."""
    tx = options.source
    if not isinstance(tx, Transactions):
        return read(**options.values(ReadOptions), scores=scores or None)
    if name := next(iter(options.changed(ReadOptions)), None):
        raise InputError(f"These transactions have been read already. Give {name}= to ff.read instead.")
    columns = [column_named(tx, name, "--score") for name in scores]
    for column in columns:
        if tx.kinds[column] != "number" or tx.rows.select(column).null_count().collect().item():
            raise InputError(
                f"{column} must hold a finite score in every row. Fill it in, or drop those rows."
            )
    barred = tx.barred | dict.fromkeys(columns, "a score to compare with")
    return replace(tx, schema=replace(tx.schema, barred=barred))


def check_delivery(config: BacktestConfig | EvaluateConfig) -> None:
    """Refuse, before the work, a damaged record or a folder that the result could not go to."""
    if config.record:
        stored_record(config.record)
    if config.out is not None:
        inputs = config.source.options if isinstance(config.source, Transactions) else config.values()
        check_out(RUNS / "new" if config.out is True else config.out, inputs, overwrite=config.overwrite)


def executor_for(config: BacktestConfig) -> tuple[Executor, BacktestConfig]:
    """Where the work runs, and the configuration with reading to suit."""
    executor = Executor(config.jobs) if config.cluster is None else DaskExecutor(config.cluster, config.jobs)
    lazy = executor.remote and config.lazy is None and not isinstance(config.source, Transactions)
    return executor, replace(config, lazy=True) if lazy else config


def run(
    command: str,
    config: BacktestConfig,
    plan: Callable[[BacktestRequest, Transactions], BacktestSpec],
    work: Callable[[BacktestSpec, ExecutionContext], RunOutput],
) -> Backtest:
    """Check the options, read, `plan`, do the `work`, and deliver its output."""
    request, shown = BacktestRequest.check(config), config.verbose is not False
    check_delivery(config)
    executor, config = executor_for(config)
    with executor:
        with progress_bar(shown):
            spec = plan(request, transactions(config, request.criteria.baseline))
        if config.verbose:
            console().print(header(describe(spec.tx, spec.plan, dropped=spec.screening.unused(spec.used))))
        with progress_bar(shown) as progress:
            output = work(spec, ExecutionContext(executor, None if config.no_cache else Cache(), progress))
    models = request.candidates and as_text(config.models, request.candidates)
    explainer = Explainer(spec, spec.candidate(output.result.selected))
    return deliver(command, output, spec.tx, replace(config, models=models), spec.candidates, explainer)


def deliver(
    command: str,
    output: RunOutput,
    tx: Transactions,
    config: BacktestConfig | EvaluateConfig,
    candidates: Sequence[Candidate] = (),
    explainer: Explainer | None = None,
) -> Backtest:
    """Wrap the output with its record, and save and print it if that was asked for."""
    # The rules are written out, so that a rerun does not depend on their file.
    config = replace(config, rule=[*map(str, output.criteria.rules)] or None, rules=None)
    given = run_keywords(tx, config)
    record = record_of(tx, given, output.result, candidates)
    findings = [*rerun_findings(config, tx, record), *output.result.findings]
    result = structs.replace(output.result, findings=findings, record=without_conditions(record))
    toml = config_text(command, given, record)
    done = Backtest(to_json(result), output.scores, output.detector, tx.set_aside, toml, _explainer=explainer)
    try:
        if config.out is not None:
            done.save(None if config.out is True else config.out, overwrite=config.overwrite)
    finally:
        if config.verbose:
            console().print(outcome(done.typed()))
    if config.verbose and (folder := done.folder):
        print_report_path(folder)
    return done
