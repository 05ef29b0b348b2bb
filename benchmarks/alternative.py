"""The best alternative: what a competent person would write with Polars and GridSearchCV.

As a script, it goes from a raw file to the results of a LightGBM search.
"""

import sys
from datetime import datetime, timedelta

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import GridSearchCV

TIME, CARD, TERMINAL, AMOUNT, FRAUD = "TX_DATETIME", "CUSTOMER_ID", "TERMINAL_ID", "TX_AMOUNT", "TX_FRAUD"
WEEK = timedelta(days=7)
STARTS = [first + n * WEEK for first in (datetime(2018, 7, 4), datetime(2018, 8, 8)) for n in range(4)]
LIGHTGBM_GRID = {"num_leaves": [7, 31], "n_estimators": [50, 100, 200, 400]}


def features(frame):
    """The Handbook's 15 features, by rolling windows over groups."""

    def total(column, days, key):
        return pl.col(column).rolling_sum_by(TIME, f"{days}d").over(key)

    columns = [pl.col(AMOUNT), pl.col(TIME).dt.weekday() >= 6, pl.col(TIME).dt.hour() <= 6]
    for days in (1, 7, 30):
        columns += [total("one", days, CARD), pl.col(AMOUNT).rolling_mean_by(TIME, f"{days}d").over(CARD)]
    for days in (1, 7, 30):
        count, frauds = (
            total(name, days + 7, TERMINAL) - total(name, 7, TERMINAL) for name in ("one", FRAUD)
        )
        columns += [count, (frauds / count).fill_nan(0)]
    named = (column.alias(f"f{place}") for place, column in enumerate(columns))
    return frame.lazy().with_columns(one=pl.lit(1)).select(named).collect()


def splits(frame):
    """Positions to train on and to assess in each of the eight folds, without blocked cards."""
    rows = frame.select(TIME, CARD, FRAUD).with_row_index()
    for start in STARTS:
        train = rows.filter(pl.col(TIME).is_between(start - 2 * WEEK, start - WEEK, closed="left"))
        frauds = rows.filter(pl.col(TIME) >= start - 2 * WEEK, pl.col(FRAUD) == 1)
        known = frauds.group_by(CARD).agg(known=pl.col(TIME).min() + WEEK)
        week = rows.filter(pl.col(TIME).is_between(start, start + WEEK, closed="left"))
        week = week.join(known, on=CARD, how="left", maintain_order="left")
        assess = week.filter((pl.col("known") >= pl.col(TIME).dt.truncate("1d")).fill_null(True))
        yield train["index"].to_numpy(), assess["index"].to_numpy()


def three_metrics(estimator, X, y):
    """One prediction for all three. The last two columns of X are the day and the card."""
    score = estimator.predict_proba(X)[:, 1]
    rows = pl.DataFrame({"day": X[:, -2], "card": X[:, -1], "score": score, "fraud": y})
    caught, precisions = [], []
    for _, day in rows.group_by("day", "card").max().sort("day").group_by("day", maintain_order=True):
        hits = day.filter(~pl.col("card").is_in(caught)).top_k(100, by="score").filter(fraud=1)
        caught += hits["card"].to_list()
        precisions.append(hits.height / 100)
    return {
        "roc_auc": roc_auc_score(y, score),
        "average_precision": average_precision_score(y, score),
        "card_precision": np.mean(precisions),
    }


def grid_search(frame, table, estimator, grid):
    """The mean average precision of each candidate over all eight folds."""
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import Pipeline

    X = (
        table.with_columns(day=frame[TIME].dt.epoch("d"), card=frame[CARD])
        .cast(pl.Float32)
        .to_numpy(order="c")
    )
    pipeline = Pipeline(
        [("pick", make_column_transformer(("passthrough", slice(0, -2)))), ("model", estimator)]
    )
    grid = {f"model__{name}": values for name, values in grid.items()}
    search = GridSearchCV(
        pipeline, grid, cv=list(splits(frame)), scoring=three_metrics, refit=False, n_jobs=2
    )
    return search.fit(X, frame[FRAUD].to_numpy()).cv_results_["mean_test_average_precision"]


def lightgbm():
    from lightgbm import LGBMClassifier

    return LGBMClassifier(n_jobs=1, random_state=0, deterministic=True, force_col_wise=True, verbose=-1)


if __name__ == "__main__":
    raw = pl.read_parquet(sys.argv[1]).sort(TIME)
    print(grid_search(raw, features(raw), lightgbm(), LIGHTGBM_GRID))
