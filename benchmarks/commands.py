"""Every command and main Python call, on a small file and on the Handbook's 1.75M rows."""

import sys
import tempfile
from datetime import datetime
from pathlib import Path

import polars as pl
from measure import DATA, FRAUDFOLD, best, process, show, timed

import fraudfold as ff
from fraudfold.evaluation import assess

TIME, NEW_FROM = pl.col("TX_DATETIME"), datetime(2018, 9, 29)


def commands(folder, source):
    frame = pl.read_parquet(source)
    frame.filter(TIME < NEW_FROM).write_parquet(folder / "history.parquet")
    new = frame.filter(TIME >= NEW_FROM).head(10_000).drop("TX_FRAUD", "TX_FRAUD_SCENARIO")
    new.write_csv(folder / "new.csv")
    plan = ["--test-start", "2018-08-08"]
    jobs = {
        "inspect": ["inspect", source],
        "features": ["features", source, "--out", "features.parquet"],
        "evaluate": ["evaluate", source, "--score", "TX_AMOUNT"],
        "backtest": ["backtest", source, *plan, "--out", "run"],
        "backtest again with another policy": ["backtest", source, *plan, "--policy", "fpr:0.001"],
        "study train, after that backtest": ["study", "train", source, *plan],
        "score": ["score", "run", "new.csv", "--history", "history.parquet", "--out", "scored.csv"],
    }
    for title, words in jobs.items():
        seconds, memory = process(*FRAUDFOLD, *words, cwd=folder)
        show(f"{title}, {frame.height:,} rows", seconds, memory=memory)
    model = ff.load(folder / "run")
    for title, options in {"rows": {}, "rows into a queue": {"top_k": 100}}.items():
        seconds = best(
            lambda options=options: model.score(new, folder / "history.parquet", **options), 1, warm=False
        )
        show(f"Python: score {new.height:,} {title}", seconds)


def backtest_in_python(source):
    """With the time that the fits themselves took on two cores, and that of the intervals."""
    uncertainty, spent = assess.uncertainty, []

    def watched(*given):
        seconds, result = timed(lambda: uncertainty(*given))
        spent.append(seconds)
        return result

    assess.uncertainty = watched
    seconds, run = timed(lambda: ff.backtest(source, test_start="2018-08-08", no_cache=True))
    assess.uncertainty = uncertainty
    fits = run.summary["fit_seconds"].sum() * len(run.results["folds"]) / 2
    show(
        f"Python: backtest, {run.results['data']['rows']:,} rows",
        seconds,
        its_fits=fits,
        its_intervals=spent[0],
    )


if __name__ == "__main__":
    show("fraudfold --help", best(lambda: process(Path(sys.executable).with_name("fraudfold"), "--help"), 5))
    with tempfile.TemporaryDirectory() as scratch:
        process(*FRAUDFOLD, "demo", cwd=scratch)  # the first run also compiles the kernels
        seconds, memory = process(*FRAUDFOLD, "demo")
        show("demo", seconds, memory=memory)
        seconds, memory = process(*FRAUDFOLD, "simulate", "large.parquet")
        show("simulate 1.75M rows to Parquet", seconds, memory=memory)
        small = Path(scratch, "small.parquet")
        ff.simulate(cards=100, terminals=200, seed=7).write_parquet(small)
        for place, source in enumerate((small, DATA / "handbook/transactions.parquet")):
            Path(scratch, str(place)).mkdir()
            commands(Path(scratch, str(place)), source)
            backtest_in_python(source)
