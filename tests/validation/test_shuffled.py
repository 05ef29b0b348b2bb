import histories
import numpy as np
import polars as pl
from histories import QUIET, made_up
from sklearn.model_selection import GroupShuffleSplit, StratifiedShuffleSplit

import fraudfold as ff

HISTORY = made_up(0, "assumed delay", rows=600, days=20, cards=60)
ROWS = histories.frame(HISTORY).drop_nulls("fraud")


def backtest(validation):
    return ff.backtest(
        histories.read(HISTORY), validation=validation, models="tree", features=["hint"], **QUIET
    )


def test_shuffled_folds_are_stratified_keep_the_stages_apart_and_say_that_they_ignore_time():
    run = backtest("shuffled")
    assert run.scores["id"].is_unique().all()
    frauds = run.scores.filter(stage="test").group_by("fold").agg(pl.col("label").sum())["label"]
    assert len(frauds) == 4
    assert np.ptp(frauds.to_numpy()) <= 1
    assert "shuffled_split" in [finding.code for finding in run.findings]


def test_a_scikit_learn_splitter_picks_the_rows_that_it_would_on_the_file():
    splitter = StratifiedShuffleSplit(1, test_size=0.35, random_state=1)
    train, assess = next(splitter.split(ROWS, ROWS["fraud"]))
    scores = backtest(splitter).scores
    assert set(scores.filter(stage="test")["id"]) == set(ROWS["id"].gather(assess))
    assert set(scores.filter(stage="validation")["id"]) <= set(ROWS["id"].gather(train))


def test_a_group_splitter_keeps_cards_whole():
    tested = backtest(GroupShuffleSplit(1, test_size=0.3, random_state=0)).scores.filter(stage="test")
    cards = tested["card"].drop_nulls()
    assert len(cards) == ROWS["card"].is_in(cards.implode()).sum()
