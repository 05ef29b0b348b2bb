from pathlib import Path

import polars as pl
import pytest

from fraudfold.data.read import read
from fraudfold.errors import InputError
from fraudfold.io.write import check_table_path, write_table


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.TSV", "a.parquet"])
def test_a_written_table_reads_back(clean, same, name):
    write_table(clean, name)
    same(read(name), read(clean))
    assert [path.name for path in Path().iterdir()] == [name]


def test_text_never_becomes_a_formula_and_numbers_stay_numbers():
    cells = ["=1+1", "@SUM(A1)", "-2+3", " =1", "\tx", "-2.5", "plain"]
    frame = pl.DataFrame({"=name": cells, "number": -1.5}).with_columns(
        level=pl.col("=name").cast(pl.Categorical)
    )
    write_table(frame, "a.csv")
    written = pl.read_csv("a.csv")
    assert (
        written["'=name"].to_list() == written["level"].to_list() == ["'" + c for c in cells[:5]] + cells[5:]
    )
    assert written["number"][0] == -1.5


def test_a_failed_write_leaves_the_old_file_alone():
    Path("a.csv").write_text("old")
    with pytest.raises(InputError, match="Cannot write"):
        write_table(pl.DataFrame({"nested": [[1]]}), "a.csv")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"a.csv": "old"}


@pytest.mark.parametrize(("path", "message"), [("a.pkl", "format"), ("absent/a.csv", "no folder absent")])
def test_a_bad_path_is_refused_beforehand(path, message):
    with pytest.raises(InputError, match=message):
        check_table_path(path)
