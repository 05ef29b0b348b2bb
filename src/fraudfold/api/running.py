"""Run a checked request: read, set up, replay, show and save."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from fraudfold.api.result import RUNS, Backtest, check_out
from fraudfold.api.run_toml import config_text
from fraudfold.api.settings import Request
from fraudfold.backtesting.cache import Cache
from fraudfold.backtesting.run import BacktestSpec, ExecutionContext, Outcome, left_out
from fraudfold.data.transactions import Transactions
from fraudfold.execution.executor import Executor
from fraudfold.models.search import as_text
from fraudfold.report.terminal.console import console, progress_bar, text
from fraudfold.report.terminal.summary import outcome, setting
from fraudfold.results.describe import describe_data, describe_plan, jsonable

# These say how and where to run. They change no figure, and run.toml leaves them out.
_RUNNING = ("jobs", "cluster", "no_cache", "out", "overwrite", "verbose")


@contextmanager
def workplace(given: dict[str, Any]) -> Iterator[Executor]:
    """The workers: threads, or a cluster."""
    if given["cluster"] is None:
        workers = Executor(given["jobs"])
    else:
        from fraudfold.execution.dask import DaskExecutor

        workers = DaskExecutor(given["cluster"], given["jobs"])
    with closing(workers):
        yield workers


def check_destination(given: dict[str, Any], source: Any, reading: dict[str, Any]) -> None:
    """Refuse, before the work, a folder that its result could not go to. True stands for a new one."""
    if given["out"] is not None:
        inputs = source.options if isinstance(source, Transactions) else reading | {"source": source}
        check_out(
            RUNS / "new" if given["out"] is True else given["out"], inputs, overwrite=given["overwrite"]
        )


def run(
    command: str,
    request: Request,
    source: Any,
    reading: dict[str, Any],
    set_up: Callable[[Transactions], BacktestSpec],
    work: Callable[[BacktestSpec, ExecutionContext], Outcome],
) -> Backtest:
    """Do `work` on the source, and deliver its outcome."""
    given = request.given
    check_destination(given, source, reading)
    with workplace(given) as workers:
        if workers.remote and not isinstance(source, Transactions):
            reading = {"lazy": True} | reading
        with progress_bar(given["verbose"] is not False):
            setup = set_up(request.read(source, reading))
        if given["verbose"]:
            known = {"data": describe_data(setup.tx), "plan": describe_plan(setup.plan)}
            console().print(setting(jsonable(known | {"dropped": left_out(setup.screening, setup.recipes)})))
        with progress_bar(given["verbose"] is not False) as report:
            done = work(setup, ExecutionContext(workers, None if given["no_cache"] else Cache(), report))
    models = request.candidates and as_text(given["models"], request.candidates)
    return deliver(command, done, setup.tx, given | {"models": models})


def deliver(command: str, done: Outcome, tx: Transactions, given: dict[str, Any]) -> Backtest:
    """Wrap an outcome, and save and print it if that was asked for."""
    reading = {name: value for name, value in tx.options.items() if name not in ("scores", "lazy")}
    settings = reading | {name: value for name, value in given.items() if name not in _RUNNING}
    result = Backtest(done.results, done.scores, done.detector, tx.set_aside, config_text(command, settings))
    try:
        if given["out"] is not None:
            result.save(None if given["out"] is True else given["out"], overwrite=given["overwrite"])
    finally:
        if given["verbose"]:
            console().print(outcome(result.results))
    if given["verbose"] and result.folder:
        folder = (
            result.folder.relative_to(Path.cwd())
            if result.folder.is_relative_to(Path.cwd())
            else result.folder
        )
        console().print()
        console().print(text("Report     ", "bold") + text(folder / "report.html"), soft_wrap=True)
    return result
