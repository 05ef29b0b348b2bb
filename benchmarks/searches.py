"""Features and searches on the Handbook's data, beside Polars, GridSearchCV and the bare fits. No cache."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import alternative
import numpy as np
import polars as pl
from measure import DATA, FRAUDFOLD, best, process, show, timed
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import fraudfold as ff

RAW = DATA / "handbook/transactions.parquet"
PLAN = {"train": "7d", "test_start": "2018-08-08", "no_cache": True}
DEPTHS = [2, 3, 4, 5, 6, 7, 8, 9, 10, 20, 50]
LIGHTGBM = "lightgbm num_leaves=7,31 n_estimators=50,100,200,400"


def features():
    raw = pl.read_parquet(RAW)
    for frame in (raw.head(20_000), raw):
        tx = ff.read(frame)
        ours = best(lambda tx=tx: ff.build_features(tx, features="handbook"), repeats=5)
        theirs = best(lambda frame=frame: alternative.features(frame), repeats=5)
        show(f"Handbook features, {frame.height:,} rows", ours, Polars=theirs)
    show("auto features, 1,754,155 rows", best(lambda: ff.build_features(tx)))


def bare_fits(frame, table, estimators):
    """Fit and predict on ready matrices, two at a time, and nothing else."""
    X, y = table.cast(pl.Float32).to_numpy(order="c"), frame["TX_FRAUD"].to_numpy()
    folds = [(X[train], y[train], X[assess]) for train, assess in alternative.splits(frame)]
    work = [(make, fold) for make in reversed(estimators) for fold in folds]
    with ThreadPoolExecutor(2) as pool:
        return timed(
            lambda: list(pool.map(lambda job: job[0]().fit(*job[1][:2]).predict_proba(job[1][2]), work))
        )[0]


def search(title, models, estimator, grid, *, bare=()):
    frame = pl.read_parquet(DATA / "handbook/features.parquet")
    names = ["TX_AMOUNT", *frame.columns[9:]]
    ours, run = timed(lambda: ff.backtest(frame, models=models, features=names, **PLAN))
    theirs, expected = timed(lambda: alternative.grid_search(frame, frame.select(names), estimator, grid))
    means = (run.summary["validation_average_precision"] + run.summary["test_average_precision"]) / 2
    gap = np.abs(np.sort(means.to_numpy()) - np.sort(expected)).max()
    floor = {"bare_fits": bare_fits(frame, frame.select(names), bare)} if bare else {}
    show(f"{title} (figures within {gap:.0e})", ours, GridSearchCV=theirs, **floor)


def lightgbm():
    search("LightGBM, 8 candidates", LIGHTGBM, alternative.lightgbm(), alternative.LIGHTGBM_GRID)


def trees():
    bare = [lambda depth=depth: DecisionTreeClassifier(max_depth=depth, random_state=0) for depth in DEPTHS]
    grid = {"max_depth": DEPTHS}
    search("trees, 11 depths", {"tree": grid}, DecisionTreeClassifier(random_state=0), grid, bare=bare)


def forests():
    grid = {"n_estimators": [25, 50, 100]}
    search("forests, 3 sizes", {"forest": grid}, RandomForestClassifier(random_state=0), grid)


def end_to_end():
    flags = ["--features", "handbook", "--model", LIGHTGBM, "--train", "7d", "--test-start", "2018-08-08"]
    ours, memory = process(*FRAUDFOLD, "backtest", RAW, *flags, "--no-cache")
    theirs, _ = process(sys.executable, Path(alternative.__file__).absolute(), RAW)
    show("LightGBM search, raw file to report", ours, memory=memory, script=theirs)


if __name__ == "__main__":
    # Numba compiles on first use and then keeps the result, so that is done before the clock starts.
    ff.backtest(ff.simulate(cards=1000, terminals=2000, days=60), models="boosted", no_cache=True)
    for job in (features, lightgbm, trees, forests, end_to_end):
        if job.__name__ in sys.argv or len(sys.argv) == 1:
            job()
