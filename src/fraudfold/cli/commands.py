"""The commands: flags in, one library call, output."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

import fraudfold as ff
from fraudfold.api.config import (
    BacktestConfig,
    EvaluateConfig,
    FeaturesConfig,
    MonitorConfig,
    OutputOptions,
    StudyConfig,
)
from fraudfold.atomic import check_apart
from fraudfold.backtesting.options import ExperimentOptions
from fraudfold.cli.flags import command
from fraudfold.data.options import ReadOptions
from fraudfold.datasets.options import SimulateConfig
from fraudfold.execution.options import ExecutionOptions
from fraudfold.options import Options, SeedOptions, flag
from fraudfold.serving.options import SavedModel, ScoreConfig

DEGRADED = 3
_PRINT_AND_SAVE: dict[str, Any] = {"out": True, "verbose": True}


@dataclass(frozen=True, kw_only=True)
class _TableOut(Options):
    out: str = field(metadata=flag("FILE", "Where to write: .csv, .tsv, either with .gz, or .parquet."))


@dataclass(frozen=True)
class _SimulationOut(Options):
    out: str = field(metadata=flag("OUT", "The file to write: .csv, .csv.gz or .parquet."))


@dataclass(frozen=True)
class _TwoRuns(Options):
    a: str = field(metadata=flag("A", "The folder of a run."))
    b: str = field(metadata=flag("B", "The folder of another."))


@command(SeedOptions, ExecutionOptions, OutputOptions)
def demo(**options: Any) -> None:
    """Simulate payments, backtest them and write the report."""
    ff.demo(**(_PRINT_AND_SAVE | options))


@command(BacktestConfig, config=True)
def backtest(**options: Any) -> None:
    """Replay history, select a model and threshold, and report what to expect."""
    ff.backtest(**(_PRINT_AND_SAVE | options))


@command(EvaluateConfig, config=True)
def evaluate(**options: Any) -> None:
    """Assess scores that you already have, and choose their threshold."""
    ff.evaluate(**(_PRINT_AND_SAVE | options))


@command(SavedModel, ScoreConfig, _TableOut)
def score(model: str, out: str, **options: Any) -> None:
    """Score new transactions with a saved model."""
    target = _table_path(out, *map(options.get, ("rows", "history", "labels")))
    scored = ff.load(model).score(**options)
    _write(scored, target, f"{scored['alert'].sum():,} alerts")


@command(MonitorConfig)
def monitor(**options: Any) -> None:
    """Check a deployed model before its labels mature. The exit status is 3 if it has degraded."""
    if ff.monitor(**(_PRINT_AND_SAVE | options)).verdict == "degraded":
        raise click.exceptions.Exit(DEGRADED)


@command(StudyConfig, config=True)
def study(**options: Any) -> None:
    """Measure what faster labels, more history or retraining are worth."""
    ff.study(**(_PRINT_AND_SAVE | options))


@command(_TwoRuns)
def compare(a: str, b: str) -> None:
    """List what differs between two runs, and judge their models on the rows that both tested."""
    ff.compare(a, b).show()


@command(ReadOptions, ExperimentOptions, config=True)
def inspect(**options: Any) -> None:
    """Show roles, fraud by day and hour, label maturity and the plan. Fits nothing."""
    ff.inspect(**options).show()


@command(FeaturesConfig, _TableOut)
def features(out: str, **options: Any) -> None:
    """Write point-in-time features for every transaction."""
    target = _table_path(out, *map(options.get, ("source", "labels")))
    table = ff.build_features(verbose=True, **options)
    _write(table, target, f"{table.width} columns")


@command(_SimulationOut, SimulateConfig)
def simulate(out: str, **options: Any) -> None:
    """Write simulated card payments with fraud."""
    target = _table_path(out)
    table = ff.simulate(**options)
    _write(table, target, f"{table['TX_FRAUD'].sum():,} frauds")


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InOrder,
    commands=[demo, backtest, evaluate, score, monitor, study, compare, inspect, features, simulate],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="fraudfold", message="%(package)s %(version)s")
def app() -> None:
    """Backtest fraud models the way history happened, with labels that arrive late."""


def _table_path(out: str, *inputs: Any) -> Path:
    from fraudfold.io.write import check_table_path

    target = check_table_path(out)
    check_apart(out, *inputs)
    return target


def _write(table: Any, out: Path, detail: str) -> None:
    from fraudfold.io.write import write_table
    from fraudfold.report.format import printable

    write_table(table, out)
    print(printable(f"Wrote {out}: {table.height:,} rows, {detail}."))
