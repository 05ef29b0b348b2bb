"""The commands: flags in, one library call, output."""

from pathlib import Path
from typing import Annotated, Any

import typer

import fraudfold as ff
from fraudfold.atomic import check_apart
from fraudfold.cli import flags
from fraudfold.cli.wiring import with_flags

app = typer.Typer(
    help="Backtest fraud models the way history happened, with labels that arrive late.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

Source = Annotated[
    list[str], typer.Argument(metavar="FILE...", help="Transactions: files, or a folder of them.")
]
_PRINT_AND_SAVE: dict[str, Any] = {"out": True, "verbose": True}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fraudfold {ff.__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


@app.command()
@with_flags(flags.SEED | flags.RUNNING)
def demo(**options: Any) -> None:
    """Simulate payments, backtest them and write the report."""
    ff.demo(**(_PRINT_AND_SAVE | options))


@app.command()
@with_flags(flags.BACKTEST | flags.RUNNING, config=True)
def backtest(source: Source, **options: Any) -> None:
    """Replay history, select a model and threshold, and report what to expect."""
    ff.backtest(source, **(_PRINT_AND_SAVE | options))


@app.command()
@with_flags(
    flags.SCORES | flags.READING | flags.WINDOWS | flags.JUDGING | flags.OUTPUT,
    required=("score",),
    config=True,
)
def evaluate(source: Source, **options: Any) -> None:
    """Assess scores that you already have, and choose their threshold."""
    ff.evaluate(source, **(_PRINT_AND_SAVE | options))


@app.command()
@with_flags(flags.SCORING, required=("out",))
def score(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="The model folder of a run, or the run's folder.")
    ],
    source: Source,
    **options: Any,
) -> None:
    """Score new transactions with a saved model."""
    out = _table_path(options.pop("out"), source, options.get("history"), options.get("labels"))
    scored = ff.load(model).score(source, **options)
    _write(scored, out, f"{scored['alert'].sum():,} alerts")


@app.command()
@with_flags(flags.ARMS | flags.BACKTEST | flags.RUNNING, config=True)
def study(
    kind: Annotated[str, typer.Argument(metavar="KIND", help="delay, train or retrain.")],
    source: Source,
    **options: Any,
) -> None:
    """Measure what faster labels, more history or retraining are worth."""
    ff.study(kind, source, **(_PRINT_AND_SAVE | options))


@app.command()
@with_flags(flags.BACKTEST, config=True)
def inspect(source: Source, **options: Any) -> None:
    """Show roles, fraud by day and hour, label maturity and the plan. Fits nothing."""
    ff.inspect(source, **options).show()


@app.command()
@with_flags(flags.TABLE | flags.READING | flags.FEATURES | flags.TIMING, required=("out",))
def features(source: Source, **options: Any) -> None:
    """Write point-in-time features for every transaction."""
    out = _table_path(options.pop("out"), source, options.get("labels"))
    table = ff.build_features(source, verbose=True, **options)
    _write(table, out, f"{table.width} columns")


@app.command()
@with_flags(flags.SIMULATION)
def simulate(
    out: Annotated[str, typer.Argument(metavar="OUT", help="The file to write: .csv, .csv.gz or .parquet.")],
    **options: Any,
) -> None:
    """Write simulated card payments with fraud."""
    target = _table_path(out)
    table = ff.simulate(**options)
    _write(table, target, f"{table['TX_FRAUD'].sum():,} frauds")


def _table_path(out: str, *inputs: Any) -> Path:
    from fraudfold.io.write import check_table_path

    target = check_table_path(out)
    check_apart(out, *inputs)
    return target


def _write(table: Any, out: Path, detail: str) -> None:
    from fraudfold.io.write import write_table
    from fraudfold.report.sentences import printable

    write_table(table, out)
    print(printable(f"Wrote {out}: {table.height:,} rows, {detail}."))
