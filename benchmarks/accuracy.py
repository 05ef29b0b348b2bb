"""The default search beside other tools, on the same folds and rows.

Run `python benchmarks/accuracy.py --peers PYTHON [--keep FOLDER] [FILE ...]`. PYTHON is that of another
environment, made with `pip install "flaml[automl]" "autogluon.tabular[lightgbm,xgboost,catboost]" pyarrow`.
It prints the table in docs/models.md, and fails if the default is called worse than any of them, as it is
on one small file.
"""

import argparse
import hashlib
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
from measure import DATA

import fraudfold as ff
from fraudfold.columns import ID, LABEL, TIME, in_order
from fraudfold.durations import parse_duration
from fraudfold.validation.label_timing import LabelTiming, labels_as_of

SAMPLES = DATA / "samples"
FILES = {
    "IEEE-CIS": (DATA / "ieee_cis.parquet", {}, {"train": "28d", "test_start": "1970-03-26", "block": "off"}),
    "ULB": (DATA / "ulb/creditcard.csv.gz", {}, {}),
    "Reported": (DATA / "reported/transactions.csv", {"labels": DATA / "reported/labels.csv"}, {}),
    "TalkingData": (DATA / "talkingdata.csv", {"time": "click_time", "label": "is_attributed"}, {}),
    "Handbook": (DATA / "handbook/transactions.parquet", {}, {"test_start": "2018-08-08"}),
    "BankSim": (SAMPLES / "banksim.csv", {"time_unit": "d"}, {}),
    "PaySim": (SAMPLES / "paysim.csv", {}, {}),
    "E-commerce": (SAMPLES / "ecommerce.csv", {}, {}),
    "Payments": (
        SAMPLES / "payments.csv",
        {"labels": SAMPLES / "payments_chargebacks.csv"},
        {"as_of": "2019-01-21"},
    ),
    "Scored orders": (SAMPLES / "scored_orders.csv", {}, {}),
}
PEERS = ("lightgbm", "flaml", "autogluon")
TIMES_OURS = 5
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def write_folds(tx, run, folder):
    """Each test fold's rows as the peers get them: the columns that screening kept, the keys and the hour."""
    result, roles = run.typed(), tx.roles
    timing = LabelTiming(parse_duration(result.plan.delay, ""), tx.dates_only, result.plan.as_of)
    rows = in_order(timing.apply(tx.rows).collect())
    keys = [pl.col(key).cast(pl.String) for key in (roles.card, *roles.entities) if key]
    columns = [
        *(name for name in result.features if name in tx.kinds),
        *keys,
        pl.col(TIME).dt.hour().alias("ff_hour"),
    ]
    for fold in result.stage_folds("test"):
        trained = (
            pl.col(TIME).is_between(fold.train_start, fold.train_end, "left") & pl.col(LABEL).is_not_null()
        )
        ids = run.scores.filter(stage="test", fold=fold.fold).select(pl.col("id").alias(ID))
        train = rows.filter(trained).select(*columns, labels_as_of(fold.start))
        test = ids.join(rows, on=ID, maintain_order="left").select(columns)
        assert (train.height, train[LABEL].cast(int).sum(), test.height) == (
            fold.train_rows,
            fold.train_frauds,
            fold.rows,
        )
        # Named by content, so that kept scores are never taken for those of other rows.
        content = hashlib.sha256(
            repr([(each.columns, each.hash_rows().to_list()) for each in (train, test)]).encode()
        )
        (here := folder / content.hexdigest()[:16]).mkdir(parents=True, exist_ok=True)
        train.write_parquet(here / "train.parquet")
        test.write_parquet(here / "test.parquet")
        yield here


def fitted(python, peer, seconds, folder):
    """The peer's scores and time. An earlier fit stands if it was given as long."""
    path = folder / f"{peer}.npz"
    if not path.exists() or np.load(path)["given"] < seconds:
        # A tenth more, since a limit is on the clock and a process does not have the processor throughout.
        command = [python, Path(__file__).with_name("peers.py"), peer, str(1.1 * seconds), folder]
        subprocess.run(command, check=True, env=os.environ | ONE_THREAD, stdout=subprocess.DEVNULL)
    return np.load(path)


def compare(name, python, folder):
    """Print one row, and give the verdicts."""
    source, reading, plan = FILES[name]
    started, tx = time.process_time(), ff.read(source, **reading)
    run = ff.backtest(tx, no_cache=True, verbose=False, **plan)
    ours, folds = time.process_time() - started, list(write_folds(tx, run, folder))
    seconds = TIMES_OURS * ours / len(folds)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        fits = {peer: [pool.submit(fitted, python, peer, seconds, each) for each in folds] for peer in PEERS}
    rows = run.scores.filter(stage="test")
    scores = {peer: np.concatenate([fit.result()["scores"] for fit in fits[peer]]) for peer in PEERS}
    cards = rows["card"] if "card" in rows.columns else None
    draws = ff.metrics.bootstrap(
        rows["label"], {"ours": rows["score"], **scores}, fold=rows["fold"], card=cards
    )
    verdicts = {peer: draws.compare("ours", peer, "average_precision").verdict for peer in PEERS}
    cells = [name, f"{rows['label'].cast(int).sum():,}", f"{draws.estimate('ours', 'average_precision'):.3f}"]
    cells += [f"{draws.estimate(peer, 'average_precision'):.3f}, {verdicts[peer]}" for peer in PEERS]
    used = [ours, *(sum(fit.result()["used"] for fit in fits[peer]) for peer in PEERS)]
    print("|", " | ".join([*cells, ", ".join(f"{each:.0f}" for each in used)]), "|", flush=True)
    return verdicts.values()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", default=list(FILES))
    parser.add_argument("--peers", required=True, help="the Python that has the other tools")
    parser.add_argument("--keep", help="a folder in which to keep their scores for the next run")
    given = parser.parse_args()
    print("| Data | Test frauds | Default |", " | ".join(PEERS), "| Processor seconds |")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(given.keep or scratch)
        return "worse" in [
            verdict for name in given.files for verdict in compare(name, given.peers, folder / name)
        ]


if __name__ == "__main__":
    sys.exit(main())
