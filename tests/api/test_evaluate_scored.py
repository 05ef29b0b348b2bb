"""`evaluate` on the tables that fraudfold itself writes."""

import polars as pl
import pytest
from sklearn.metrics import average_precision_score

import fraudfold as ff
from fraudfold.io.write import write_table
from tests.payments import orders, quick


@pytest.mark.parametrize("file", ["scored.csv", "scored.parquet"])
def test_what_score_wrote_is_evaluated_however_its_labels_come(tmp_path, file):
    rows = orders().with_columns(card_id=pl.col("order_id") * 7 % 500)
    scored = quick(rows, features="columns").model.score(rows.drop("is_fraud"))
    write_table(scored, tmp_path / file)
    expected = average_precision_score(rows["is_fraud"], scored["score"])
    frauds = rows.filter(is_fraud=1).select("order_id")
    for source, labels in ((file, frauds), (file, rows), (scored.with_columns(rows["is_fraud"]), None)):
        results = ff.evaluate(source, score="score", labels=labels).results
        assert results["candidates"][0]["all_rows"]["average_precision"] == pytest.approx(expected)
        assert (results["data"]["unknown"], results["data"]["roles"]["label_time"]) == (0, None)


def test_a_runs_own_scores_are_evaluated():
    run = quick(orders(), out="run")
    assert ff.evaluate("run/scores.parquet", score="score").results["data"]["rows"] == run.scores.height
