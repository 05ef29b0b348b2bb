"""Fit one other tool on one fold. `accuracy.py` runs this in an environment that has the tool.

Run `python peers.py PEER SECONDS FOLDER`. The folder has train.parquet, in time order, and test.parquet. It
gets PEER.npz, with the scores and the processor time used.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd


def lightgbm(X, y, test, seconds):
    from lightgbm import LGBMClassifier

    return LGBMClassifier(n_jobs=1, verbosity=-1).fit(X, y).predict_proba(test)[:, 1]


def flaml(X, y, test, seconds):
    from flaml import AutoML

    search = AutoML(task="classification", metric="ap", split_type="time", n_jobs=1, seed=0, verbose=0)
    search.fit(X, y, time_budget=seconds)
    return search.predict_proba(test)[:, 1]


def autogluon(X, y, test, seconds):
    from autogluon.tabular import TabularPredictor

    with tempfile.TemporaryDirectory() as folder:
        search = TabularPredictor("ff:label", "binary", "average_precision", path=folder, verbosity=0)
        search.fit(X.assign(**{"ff:label": y}), time_limit=seconds, num_cpus=1)
        return search.predict_proba(test)[1].to_numpy()


def main(peer, seconds, folder):
    train, test = (pd.read_parquet(Path(folder, f"{part}.parquet")) for part in ("train", "test"))
    y = train.pop("ff:label")
    for name in train.select_dtypes(exclude="number"):
        train[name] = train[name].astype("category")
        test[name] = test[name].astype(train[name].dtype)
    scores = globals()[peer](train, y, test, float(seconds))
    np.savez(Path(folder, f"{peer}.npz"), scores=scores, used=sum(os.times()[:4]), given=float(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
