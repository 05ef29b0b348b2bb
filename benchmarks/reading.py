"""Reading a wide CSV file against bare Polars, at its size and ten times it; Parquet; the simulator.

Run with --large to add 50 million simulated rows, read as a plan over Parquet.
"""

import gzip
import sys
import tempfile
from pathlib import Path

import polars as pl
from measure import DATA, best, process, show

from fraudfold.data.read import read
from fraudfold.data.saved_schema import read_with_schema, schema_to_save
from fraudfold.datasets.simulator import simulate

READ = "import sys; from fraudfold.data.read import read; read(sys.argv[1])"
SIMULATE = (
    "import sys; from fraudfold import simulate; from fraudfold.io.write import write_table; "
    "cards = int(sys.argv[2]); "
    "write_table(simulate(cards=cards, terminals=2 * cards, report_delay='5d'), sys.argv[1])"
)


def wide_csv(folder, copies):
    header, _, body = gzip.decompress((DATA / "ulb/creditcard.csv.gz").read_bytes()).partition(b"\n")
    path = folder / "creditcard.csv"
    with path.open("wb") as file:
        file.writelines([header + b"\n", *[body] * copies])
    return path


def csv_against_polars(path):
    _, memory = process(sys.executable, "-c", READ, path)
    schema = dict.fromkeys(pl.read_csv(path, n_rows=1).columns, pl.Float64) | {"Class": pl.Int8}
    size = path.stat().st_size / 1e9
    show(
        f"read {size * 1000:,.0f} MB of CSV, in {memory / size:.1f}× its size",
        best(lambda: read(path)),
        memory=memory,
        bare_polars=best(lambda: pl.read_csv(path, schema=schema)),
    )


def in_memory():
    path = DATA / "handbook/transactions.parquet"
    frame, schema = pl.read_parquet(path), schema_to_save(read(path))
    needs = ["CUSTOMER_ID", "TERMINAL_ID", "TX_AMOUNT"]
    show("read 1.75M rows of Parquet", best(lambda: read(path)))
    show("read 1.75M rows of a frame", best(lambda: read(frame)))
    show("read them by a schema", best(lambda: read_with_schema(frame, schema, needs=needs, labelled=True)))
    show("simulate 1.75M rows", best(simulate))


def planned(path, cards):
    seconds, memory = process(sys.executable, "-c", SIMULATE, path, cards)
    rows = f"{pl.scan_parquet(path).select(pl.len()).collect().item() / 1e6:.0f}M rows"
    show(f"simulate and write {rows}", seconds, memory=memory)
    seconds, memory = process(sys.executable, "-c", READ, path)
    show(f"read {rows} of Parquet as a plan", seconds, memory=memory)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if "--large" in sys.argv:
            for cards in (14_300, 143_000):
                planned(Path(scratch) / "simulated.parquet", cards)
        for copies in (1, 10):
            csv_against_polars(wide_csv(Path(scratch), copies))
    in_memory()
