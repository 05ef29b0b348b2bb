"""What weighting the frauds does to precision and recall at the 0.5 cut, and how little it does to ranking.

    python examples/class_weights.py creditcard.csv.gz > weights.csv

The study is Ethen Liu's, from the notebook "Evaluating Imbalanced Datasets". The data are two days of card
payments, published by Worldline and the Machine Learning Group of the Université libre de Bruxelles (ULB).

The study splits rows at random, so its models learn from the future. This runs the same sweep in time order:

    fraudfold backtest creditcard.csv.gz --features columns \
        --model "logistic fraud_weight=1,10,25,50,100,10000" \
        --model "forest n_estimators=50 max_depth=6 fraud_weight=1,10,100,10000"
"""

import argparse

import polars as pl
from sklearn.model_selection import PredefinedSplit, StratifiedShuffleSplit

import fraudfold as ff

LOGISTIC = "logistic fraud_weight=1,10,25,50,100,10000"
FOREST = "forest n_estimators=50 max_depth=6 fraud_weight=1,10,100,10000"
FEATURES = ["hour", "Amount", *(f"V{number}" for number in range(1, 29))]


def sweep(path, models=(LOGISTIC, FOREST), **options):
    """One row per model and weight, measured on a stratified 35% of the rows."""
    payments = pl.read_csv(path, schema_overrides={"Time": pl.Float64})
    # The study rounds hours up, where fraudfold's own hour of day rounds down.
    payments = payments.with_columns(hour=(pl.col("Time") / 3600).ceil() % 24)
    split = StratifiedShuffleSplit(n_splits=1, test_size=0.35, random_state=1)
    train, assess = next(split.split(payments, payments["Class"]))
    # A forest's bootstrap depends on the order of its rows, so they are put in the study's.
    run = ff.backtest(
        payments[[*train, *assess]],
        time="none",
        features=FEATURES,
        validation=PredefinedSplit([-1] * len(train) + [0] * len(assess)),
        models=list(models),
        **options,
    )
    rows = [
        {
            "model": each["model"],
            "fraud_weight": each["params"]["fraud_weight"],
            **each["at_half"]["test"],
            "roc_auc": each["test"]["roc_auc"]["mean"],
            "average_precision": each["test"]["average_precision"]["mean"],
        }
        for each in run.results["candidates"]
    ]
    precision, recall = pl.col("precision"), pl.col("recall")
    return pl.DataFrame(rows).with_columns(f2=5 * precision * recall / (4 * precision + recall))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", help="the ULB credit card data")
    print(sweep(parser.parse_args().path).write_csv(float_precision=4), end="")
