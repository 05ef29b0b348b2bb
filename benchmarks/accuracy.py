"""The default search beside plain LightGBM and the Handbook's features, on the same folds and rows."""

import polars as pl
from measure import DATA

import fraudfold as ff

SAMPLES = DATA / "samples"
FILES = {
    "ULB": (DATA / "ulb/creditcard.csv.gz", {}),
    "Reported": (DATA / "reported/transactions.csv", {"labels": DATA / "reported/labels.csv"}),
    "BankSim": (SAMPLES / "banksim.csv", {"time_unit": "d"}),
    "PaySim": (SAMPLES / "paysim.csv", {}),
    "E-commerce": (SAMPLES / "ecommerce.csv", {}),
    "Payments": (
        SAMPLES / "payments.csv",
        {"labels": SAMPLES / "payments_chargebacks.csv", "as_of": "2019-01-21"},
    ),
    "Scored orders": (SAMPLES / "scored_orders.csv", {}),
}
HANDBOOK = {"test_start": "2018-08-08", "no_cache": True}


def figure(run, metric="average_precision"):
    return run.summary.filter("selected")[f"test_{metric}"][0]


def against_plain_lightgbm(name, source, options):
    ours = ff.backtest(source, no_cache=True, **options)
    plan = ours.results["plan"]
    same = {setting: plan[setting] for setting in ("train", "delay", "test", "folds", "test_start")}
    # `lightgbm` with no parameters is LGBMClassifier() itself.
    plain = ff.backtest(source, models="lightgbm", features="columns", no_cache=True, **options, **same)
    rows, theirs = (run.scores.filter(stage="test") for run in (ours, plain))
    assert rows["id"].equals(theirs["id"])
    cards = {"card": rows["card"]} if "card" in rows.columns else {}
    scores = {"ours": rows["score"], "plain": theirs["score"]}
    draws = ff.metrics.bootstrap(rows["label"], scores, fold=rows["fold"], **cards)
    verdict = draws.compare("ours", "plain", "average_precision").verdict
    frauds = rows["label"].cast(pl.Int64).sum()
    print(f"| {name} | {frauds:,} | {figure(ours):.3f} | {figure(plain):.3f} | {verdict} |", flush=True)


if __name__ == "__main__":
    for name, (source, options) in FILES.items():
        against_plain_lightgbm(name, source, options)
    for train in (None, "7d"):
        run = ff.backtest(DATA / "handbook/transactions.parquet", train=train, **HANDBOOK)
        cells = (f"{figure(run, metric):.3f}" for metric in ("average_precision", "card_precision@100"))
        print(f"| Handbook, train {run.results['plan']['train']} | {' | '.join(cells)} |", flush=True)
    for seed in (101, 102, 103):
        tx = ff.read(ff.simulate(seed=seed))
        both = (figure(ff.backtest(tx, features=features, **HANDBOOK)) for features in ("auto", "handbook"))
        print(f"| Seed {seed} | {' | '.join(f'{value:.3f}' for value in both)} |", flush=True)
