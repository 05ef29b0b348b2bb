import pickle
from datetime import datetime, timedelta

import histories
import numpy as np
import pandas as pd
import polars as pl
import pytest
import replay
import sklearn
from histories import START, made_up
from replay import DAY, HOUR
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import fraudfold as ff

ROLES = {"time": "time", "card": "card"}
WINDOWS = {"start": START + 12 * DAY, "train": "6d", "delay": "2d", "test": "3d", "block": "3d"}
SPLITTERS = [
    ff.Prequential(**ROLES, **WINDOWS, folds=2),
    ff.HoldOut(**ROLES, **WINDOWS),
    ff.RepeatedHoldOut(**ROLES, **WINDOWS, folds=2),
]
SCORER = ff.scorer(**ROLES, k=3)
HISTORY = made_up(0, "assumed delay", rows=600, days=20, cards=60)
BLANKS = histories.frame(HISTORY)
ROWS = BLANKS.drop_nulls("fraud")
X, Y = ROWS.select("time", "card", "hint"), ROWS["fraud"].to_numpy()


def pipeline(model=None):
    return make_pipeline(make_column_transformer(("passthrough", ["hint"])), model or LogisticRegression())


def splits(cv, X, y=Y):
    return [(train.tolist(), assess.tolist()) for train, assess in cv.split(X, y)]


def replayed(cv):
    """Each fold's training labels by id, and its assessed payments."""
    for index in range(cv.get_n_splits()):
        deployed = cv.start + 3 * DAY * index * (not cv.sample)
        learnt = replay.training(HISTORY, deployed, 6 * DAY)
        rows, _ = replay.assessed(
            HISTORY, deployed, 3 * DAY, block=3 * DAY, labels_at=HISTORY.as_of + 9 * DAY
        )
        yield replay.sampled(learnt, cv.sample, index) if cv.sample else learnt, rows


@pytest.mark.parametrize("cv", SPLITTERS, ids=lambda cv: type(cv).__name__)
@pytest.mark.parametrize("library", ["polars", "pandas", "pandas, nullable"])
def test_splits_are_the_replay_and_skip_blank_labels(cv, library):
    rows = BLANKS.sort("id")
    rows = {"polars": rows, "pandas": rows.to_pandas(), "pandas, nullable": rows.to_pandas().convert_dtypes()}
    found = splits(cv, rows[library], rows[library]["fraud"])
    assert found == [(list(learnt), [row.id for row in assessed]) for learnt, assessed in replayed(cv)]


def on_days(*days):
    return pl.DataFrame({"time": [START + day * DAY for day in days]})


def test_one_date_is_never_on_both_sides():
    cv = ff.Prequential(time="time", start=START + 3 * DAY, train="1d", delay="1d", test="1d", folds=2)
    assert splits(cv, on_days(1, 1, 1, 2, 3, 3, 3, 3, 4), None) == [([0, 1, 2], [4, 5, 6, 7]), ([3], [8])]


def test_an_empty_first_day_does_not_move_the_windows():
    cv = ff.HoldOut(time="time", start=START + 3 * DAY, train="2d", delay="1d", test="2d")
    assert splits(cv, on_days(1, 2, 3, 4, 5), None) == [([0], [2, 3])]


@pytest.mark.parametrize("index", [np.resize([10, 7, 7, 3], len(Y)), np.arange(len(Y))[::-1]])
def test_a_frame_index_is_not_a_position(index):
    indexed, labels = X.to_pandas().set_index(index), pd.Series(Y, index=index)
    assert splits(SPLITTERS[0], indexed, labels) == splits(SPLITTERS[0], X)
    model = pipeline().fit(indexed, labels)
    assert SCORER(model, indexed, labels) == SCORER(model, X.to_pandas(), Y)


def in_zone(zone):
    return pl.col("time").dt.replace_time_zone(zone)


@pytest.mark.parametrize(
    ("written", "clock"),
    [
        (pl.col("time").dt.to_string("%Y-%m-%d %H:%M:%S"), {}),
        (pl.col("time").dt.to_string("%d/%m/%Y %H:%M"), {"date_order": "dmy"}),
        (pl.col("time").dt.cast_time_unit("ns"), {}),
        (pl.col("time").dt.epoch("s"), {}),
        (in_zone("UTC").dt.convert_time_zone("Asia/Tokyo"), {}),
        (in_zone("America/New_York").dt.convert_time_zone("UTC"), {"timezone": "America/New_York"}),
        (in_zone("Asia/Tokyo").dt.to_string("%+"), {"timezone": "Asia/Tokyo"}),
    ],
)
@pytest.mark.parametrize("pandas", [False, True])
def test_the_spelling_of_times_changes_nothing(written, clock, pandas):
    spelled = X.with_columns(written).to_pandas() if pandas else X.with_columns(written)
    assert splits(ff.Prequential(**ROLES, **WINDOWS, folds=2, **clock), spelled) == splits(SPLITTERS[0], X)
    # Days 1 to 12 alone do not show which part of 01/03/2024 is the month.
    early = (X["time"] < START + 9 * DAY).arg_true().to_numpy()
    part, model = spelled.iloc[early] if pandas else spelled[early], pipeline().fit(X, Y)
    assert ff.scorer(**ROLES, k=3, **clock)(model, part, Y[early]) == SCORER(model, X[early], Y[early])


def test_dates_alone_count_from_the_end_of_the_day():
    history = made_up(0, "dates alone", rows=600, days=20, cards=60)
    rows = histories.frame(history).sort("id").with_columns(pl.col("time").dt.date())
    ((train, assess),) = splits(SPLITTERS[1], rows, rows["fraud"])
    expected, _ = replay.assessed(history, WINDOWS["start"], 3 * DAY, block=3 * DAY, labels_at=history.as_of)
    assert (train, assess) == (
        list(replay.training(history, WINDOWS["start"], 6 * DAY)),
        [p.id for p in expected],
    )
    with pytest.raises(ff.InputError, match="whole days"):
        splits(ff.HoldOut(**ROLES, **(WINDOWS | {"delay": 12 * HOUR})), rows, rows["fraud"])


def figures(cv):
    """What any model that ranks by the hint must get on each fold."""
    for _, rows in replayed(cv):
        y, score = [row.fraud for row in rows], [row.hint for row in rows]
        precision, recall = replay.daily(rows, lambda row: row.hint, 3, lambda row: row.card or row.id)
        yield {
            "roc_auc": roc_auc_score(y, score),
            "average_precision": average_precision_score(y, score),
            "card_precision@3": precision,
            "card_recall@3": recall,
            "precision@3": replay.daily(rows, lambda row: row.hint, 3, lambda row: row.id)[0],
        }


@pytest.mark.parametrize("cv", SPLITTERS, ids=lambda cv: type(cv).__name__)
@pytest.mark.parametrize("frame", [X, X.to_pandas()], ids=["polars", "pandas"])
def test_they_work_inside_scikit_learn_on_two_processes(cv, frame):
    shared = {"cv": cv, "scoring": SCORER, "n_jobs": 2, "error_score": "raise"}
    grid = {"logisticregression__C": [0.1, 1, 10]}
    crossed = cross_validate(pipeline(), frame, Y, **shared)
    searches = [
        GridSearchCV(pipeline(), grid, refit=False, **shared).fit(frame, Y),
        RandomizedSearchCV(pipeline(), grid, n_iter=2, refit="roc_auc", random_state=0, **shared).fit(
            frame, Y
        ),
    ]
    for fold, expected in enumerate(figures(cv)):
        for name, value in expected.items():
            assert crossed[f"test_{name}"][fold] == pytest.approx(value)
            for search in searches:
                assert search.cv_results_[f"split{fold}_test_{name}"] == pytest.approx(value)


@pytest.mark.parametrize("routing", [False, True])
def test_one_metric_is_a_plain_scorer(routing):
    scoring = ff.scorer(**ROLES, k=3, metric="card_precision@3")
    with sklearn.config_context(enable_metadata_routing=routing):
        search = GridSearchCV(pipeline(), {}, cv=SPLITTERS[1], scoring=scoring, error_score="raise").fit(X, Y)
    assert search.best_score_ == pytest.approx(next(figures(SPLITTERS[1]))["card_precision@3"])


@pytest.mark.parametrize("classes", [(False, True), ("no", "yes"), ("legit", "fraud"), (0.0, 1.0)])
@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()])
def test_the_scorer_ranks_by_fraud_however_the_classes_sort(classes, model):
    y = np.array(classes)[Y]
    assert SCORER(pipeline(model).fit(X, y), X, y)["roc_auc"] == pytest.approx(roc_auc_score(Y, X["hint"]))


@pytest.mark.parametrize("cv", SPLITTERS, ids=lambda cv: type(cv).__name__)
def test_they_can_be_pickled_cloned_and_read(cv):
    search = GridSearchCV(pipeline(), {}, cv=cv, scoring=SCORER)
    assert repr(cv).startswith(f"{type(cv).__name__}(time='time', start=")
    for copy in (clone(search), pickle.loads(pickle.dumps(search))):
        assert copy.cv == cv
        assert repr(copy.scoring) == "scorer(time='time', card='card', k=(3,))"


@pytest.mark.parametrize(
    ("changes", "frame", "y", "message"),
    [
        ({}, X, None, "needs y"),
        ({}, X.to_numpy(), Y, "pandas or Polars frame"),
        ({"time": "tim"}, X, Y, "Did you mean time"),
        ({}, X, Y[1:], "They must match"),
        ({}, X.with_columns(pl.col("time").shift()), Y, "Drop them first"),
        (
            {},
            X,
            Y * (X["time"] < START + 15 * DAY).to_numpy(),
            "assessed window of fold 2, 2024-03-16.*no fraud",
        ),
        ({}, X, Y * (X["time"] > START + 10 * DAY).to_numpy(), "training window of fold 1.*no fraud"),
        ({"start": "2030-01-01"}, X, Y, "has 0 rows"),
    ],
)
def test_a_split_that_would_mislead_is_refused_before_the_first_fold(changes, frame, y, message):
    with pytest.raises(ff.InputError, match=message):
        next(ff.Prequential(**(ROLES | WINDOWS | changes), folds=2).split(frame, y))


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        (ff.Prequential, {"delay": None}, "delay cannot be None"),
        (ff.Prequential, {"delay": timedelta()}, "above zero"),
        (ff.Prequential, {"start": "soon"}, "not a time"),
        (ff.Prequential, {"folds": 0}, "whole number"),
        (ff.HoldOut, {"folds": 2}, "one fold"),
        (ff.RepeatedHoldOut, {"sample": 0}, "above 0"),
    ],
)
def test_bad_settings_are_refused_at_once(kind, changes, message):
    with pytest.raises(ff.InputError, match=message):
        kind(**(ROLES | WINDOWS | changes))


def test_a_card_metric_needs_cards():
    with pytest.raises(ff.InputError, match="no metric card_precision@100"):
        ff.scorer(time="time", metric="card_precision@100")


def test_a_time_format_reads_what_is_not_guessed():
    days = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 2, 20), "6h", eager=True)
    X, y = pl.DataFrame({"at": days}), np.arange(len(days)) % 2
    written = X.with_columns(pl.col("at").dt.strftime("%H'%M %j/%Y"))
    plain = ff.HoldOut(time="at", start="2024-02-01").split(X, y)
    named = ff.HoldOut(time="at", start="2024-02-01", time_format="%H'%M %j/%Y").split(written, y)
    np.testing.assert_equal(list(named), list(plain))
