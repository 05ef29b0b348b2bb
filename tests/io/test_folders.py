import gzip
from pathlib import Path

import pytest

import fraudfold as ff
from fraudfold.errors import InputError


@pytest.mark.parametrize(
    ("suffix", "writer"),
    [("json", "write_ndjson"), ("csv", "write_csv"), ("feather", "write_ipc"), ("parquet", "write_parquet")],
)
def test_parts_are_read_with_their_keys_and_empty_ones_named(clean, found, suffix, writer):
    for (city,), part in clean.group_by("city"):
        (folder := Path(f"out/city={city}")).mkdir(parents=True)
        getattr(part.drop("city"), writer)(folder / f"part-0.{suffix}")
    Path(f"out/part-1.{suffix}").touch()
    Path(f"out/part-2.{suffix}.gz").write_bytes(gzip.compress(b""))
    tx = ff.read("out")
    assert tx.rows.collect()["city"].to_list() == clean["city"].to_list()
    assert found(tx, "empty_file").message == f"out/part-1.{suffix} is empty."


@pytest.mark.parametrize(
    ("marker", "kind"),
    [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg"), (".hoodie/a.commit", "Hudi")],
)
@pytest.mark.parametrize("given", ["lake", "lake/payments", "lake/payments/data/day=1"])
def test_a_table_with_a_log_is_refused_from_above_and_within(clean, marker, kind, given):
    for file in (marker, "data/day=1/part-0.parquet"):
        (path := Path("lake/payments", file)).parent.mkdir(parents=True)
        clean.write_parquet(path)
    with pytest.raises(InputError, match=f"payments is an? {kind} table"):
        ff.read(given)


@pytest.mark.parametrize("source", ["export", ["export/a.csv", "export/frauds.csv"]])
def test_the_label_file_is_not_among_the_transactions(clean, source):
    Path("export").mkdir()
    clean.drop("is_fraud").write_csv("export/a.csv")
    clean.filter(is_fraud=1).select("transaction_id").write_csv("export/frauds.csv")
    tx = ff.read(source, labels=Path("export/../export/frauds.csv"))
    assert (tx.size, tx.frauds) == (300, 30)


def test_an_empty_part_among_the_label_files_is_no_table(clean):
    Path("frauds").mkdir()
    Path("frauds/part-0.csv").touch()
    clean.filter(is_fraud=1).select("transaction_id").write_csv("frauds/part-1.csv")
    assert ff.read(clean.drop("is_fraud"), labels="frauds").frauds == 30


def test_saved_runs_and_the_cache_are_not_transactions():
    ff.simulate(cards=100, terminals=200, days=100).drop("TX_FRAUD_SCENARIO").write_csv("a.csv")
    before = ff.read(".")
    ff.backtest(".", models="tree", jobs=1, verbose=False, out=True).save("kept")
    after = ff.read(".")
    assert (after.size, after.findings) == (before.size, before.findings)
