"""How long one payment takes, and whether memory stays flat.

Run `python benchmarks/online.py HANDBOOK_RUN [IEEE_RUN]`, with the folders of the default backtests that
docs/models.md describes. It fails if a payment of the Handbook's takes over 1 ms at the median, or 2 ms at
the 99th percentile.
"""

import sys
from datetime import timedelta

import numpy as np
import polars as pl
from measure import DATA, timed

import fraudfold as ff

PAYMENTS, MERCHANTS_WINDOW = 5000, 100_000


def latency(name, model, rows):
    """The newest rows are scored, as dictionaries, with the others as history."""
    start, live = timed(lambda: model.online(rows.head(-PAYMENTS)))
    times = 1000 * np.array(
        [timed(lambda row=row: live.score(row))[0] for row in rows.tail(PAYMENTS).to_dicts()]
    )
    median, tail = np.quantile(times, [0.5, 0.99])
    print(
        f"{name:<42}median {median:.2f} ms, 99th {tail:.2f}, worst {times.max():.0f}; start {start:.1f} s",
        flush=True,
    )
    return median <= 1 and tail <= 2


def resident():
    with open("/proc/self/statm") as file:  # noqa: PTH123
        return int(file.read().split()[1]) * 4096 / 1e6


def memory():
    """Ten look-backs of a small shop, with its frauds reported. Each brings new cards and terminals."""
    rows = ff.simulate(cards=200, terminals=400, days=160)
    model = ff.backtest(rows, models="boosted", no_cache=True, verbose=False).model
    live, days = model.online(rows), model.history_needed.days
    stretch = rows.filter(pl.col("TX_DATETIME") > rows["TX_DATETIME"].max() - timedelta(days))
    sizes = []
    for turn in range(1, 11):
        ids = pl.col("TRANSACTION_ID", "CUSTOMER_ID", "TERMINAL_ID") + turn * 10**6
        for row in stretch.with_columns(ids, pl.col("TX_DATETIME") + turn * timedelta(days)).iter_rows(
            named=True
        ):
            live.score(row)
            if row["TX_FRAUD"]:
                live.report(row["TRANSACTION_ID"], row["TX_DATETIME"] + model.delay)
        sizes.append(f"{resident():.0f}")
    print(f"MB after each look-back of {stretch.height:,} payments: {', '.join(sizes)}")


def main(handbook, ieee=None):
    memory()
    model, rows = (
        ff.load(handbook),
        pl.read_parquet(DATA / "handbook/transactions.parquet").sort("TX_DATETIME"),
    )
    met = [latency("The Handbook's model", model, rows)]
    month = rows.filter(pl.col("TX_DATETIME") > rows["TX_DATETIME"].max() - timedelta(30)).height
    place = pl.int_range(pl.len())
    busy = (place * MERCHANTS_WINDOW % month < MERCHANTS_WINDOW) | (place >= rows.height - PAYMENTS)
    rows = rows.with_columns(TERMINAL_ID=pl.when(busy).then(0).otherwise("TERMINAL_ID"))
    met.append(latency(f"All at a merchant with {MERCHANTS_WINDOW:,} in 30 days", model, rows))
    if ieee:
        latency("The IEEE-CIS model", ff.load(ieee), pl.read_parquet(DATA / "ieee_cis.parquet"))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
