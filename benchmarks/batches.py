"""Whether `score` stops ordinary batches of the real public files, and how the monitor does on one of them.

Run `python benchmarks/batches.py`. It fails if any batch is stopped. It also prints the table of months in
docs/monitoring.md.
"""

import sys
import warnings
from datetime import datetime, timedelta

import polars as pl
from measure import DATA

import fraudfold as ff

DAY, QUIET = (
    timedelta(days=1),
    {"models": "boosted n_estimators=60 learning_rate=0.15", "verbose": False, "no_cache": True},
)
REPORTS = pl.read_csv(DATA / "reported/labels.csv", try_parse_dates=True)
PAYMENTS = pl.read_csv(DATA / "reported/transactions.csv", infer_schema=False)
TIME = pl.col("transactionTime").str.slice(0, 19).str.to_datetime()


def reported_by(moment):
    return REPORTS.filter(pl.col("reportedTime").dt.replace_time_zone(None) < moment)


def reported_days():
    start = datetime(2017, 8, 1)
    model = ff.backtest(PAYMENTS.filter(start > TIME), labels=reported_by(start), **QUIET).model
    for day in (start + n * DAY for n in range(150)):
        yield (
            model,
            PAYMENTS.filter(TIME.dt.date() == day),
            PAYMENTS.filter(TIME.is_between(day - 100 * DAY, day, "left")),
            reported_by(day),
        )


def counted_days(rows, day, first, last, **options):
    """`day` numbers the batches. The model is trained on those before the `first`."""
    model = ff.backtest(rows.filter(day < first), **options, **QUIET).model
    return ((model, rows.filter(day == n), rows.filter(day < n), None) for n in range(first, last))


def stopped(name, batches):
    count, stops, warned = 0, 0, 0
    for model, rows, history, labels in batches:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                model.score(rows, history, labels=labels)
            except ff.InputError as error:
                stops += 1
                print(error)
        count, warned = count + 1, warned + bool(caught)
        print(*{each.message for each in caught}, end="\n" * bool(caught))
    print(f"{name}: {stops} of {count} stopped, {warned} warned of", flush=True)
    return stops


def months():
    """One model, checked at the end of each month on that month alone, beside the final labels."""
    start = datetime(2017, 7, 1)
    model = ff.backtest(
        PAYMENTS.filter(start > TIME), labels=reported_by(start), as_of=start, no_cache=True, verbose=False
    ).model
    for month in range(7, 13):
        first, end = datetime(2017, month, 1), datetime(2017 + month // 12, month % 12 + 1, 1)
        rows, history = PAYMENTS.filter(TIME.is_between(first, end, "left")), PAYMENTS.filter(first > TIME)
        check = ff.monitor(model, rows, history, labels=reported_by(end), as_of=end)
        scored = model.score(rows, PAYMENTS.filter(end > TIME), labels=REPORTS).filter(~pl.col("blocked"))
        fraud, alert = scored["id"].is_in(REPORTS["eventId"].implode()), scored["alert"]
        final = {
            "frauds": fraud.sum(),
            "precision": fraud.filter(alert).mean(),
            "recall": alert.filter(fraud).mean(),
        }
        cells = [
            f"{first:%B}",
            check.verdict.capitalize(),
            sum(each["count"] for each in check.results["reports"].values()),
        ]
        for name, true in final.items():
            written = "{:.0f}" if name == "frauds" else "{:.0%}"
            value, low, high = map(written.format, check.results["estimates"][name].values())
            cells.append(f"{value} ({low} to {high}); {written.format(true)}")
        print("|", " | ".join(map(str, cells)), "|", *(each.code for each in check.findings), flush=True)


if __name__ == "__main__":
    months()
    ieee, ulb = (
        pl.read_parquet(DATA / "ieee_cis.parquet"),
        pl.read_csv(DATA / "ulb/creditcard.csv.gz", infer_schema_length=None),
    )
    files = {
        "Reported, by day": reported_days(),
        "IEEE-CIS, by day": counted_days(
            ieee, pl.col("TransactionDT") // 86_400, 80, 120, train="14d", folds=1
        ),
        "ULB, by hour": counted_days(ulb, pl.col("Time") // 3600, 36, 48, folds=1, time_unit="s"),
    }
    sys.exit(sum(stopped(name, batches) for name, batches in files.items()) > 0)
