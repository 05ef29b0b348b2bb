"""The validation chapter of the Fraud Detection Handbook: trees of eleven depths under three strategies.

    python examples/handbook_trees.py features.parquet > trees.csv

The study, the data and the 15 features are those of Yann-Aël Le Borgne, Wissam Siblini, Bertrand Lebichot
and Gianluca Bontempi, "Reproducible Machine Learning for Credit Card Fraud Detection" (2022). The file is
their transformed data from 2018-06-11 to 2018-09-14, as one table.
"""

import argparse

import polars as pl
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import fraudfold as ff

STRATEGIES = ("holdout", "repeated", "prequential")
DEPTHS = (2, 3, 4, 5, 6, 7, 8, 9, 10, 20, 50)
METRICS = ("roc_auc", "average_precision", "card_precision@100")
FEATURES = ["TX_AMOUNT", "TX_DURING_WEEKEND", "TX_DURING_NIGHT"] + [
    f"{key}_{measure}_{days}DAY_WINDOW"
    for key, measures in (("CUSTOMER_ID", ("NB_TX", "AVG_AMOUNT")), ("TERMINAL_ID", ("NB_TX", "RISK")))
    for days in (1, 7, 30)
    for measure in measures
]
PIPELINE = Pipeline([("scale", StandardScaler()), ("tree", DecisionTreeClassifier(random_state=0))])


def backtest(transactions, strategy, depths=DEPTHS, **options):
    """One week each of training, delay and assessment, with the test stage from 8 August."""
    return ff.backtest(
        transactions,
        models={"tree": (PIPELINE, {"tree__max_depth": list(depths)})},
        features=FEATURES,
        validation=strategy,
        train="7d",
        delay="7d",
        test="7d",
        folds=1 if strategy == "holdout" else 4,
        test_start="2018-08-08",
        train_metrics=True,
        **options,
    )


def figures(run):
    """Each depth's mean and spread over the folds, on the assessed rows and on the training rows."""
    depths = {each["name"]: each["params"]["tree__max_depth"] for each in run.results["candidates"]}
    return (
        run.folds.filter(pl.col("metric").is_in(METRICS))
        .with_columns(
            strategy=pl.lit(run.results["plan"]["strategy"]),
            max_depth=pl.col("candidate").replace_strict(depths),
        )
        .group_by("strategy", "stage", "rows", "max_depth", "metric", maintain_order=True)
        .agg(mean=pl.col("value").mean(), std=pl.col("value").std(ddof=0))
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", help="the Handbook's transactions with their features")
    transactions = ff.read(parser.parse_args().path)
    chapter = pl.concat(figures(backtest(transactions, strategy)) for strategy in STRATEGIES)
    print(chapter.write_csv(float_precision=8), end="")
