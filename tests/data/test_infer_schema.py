import polars as pl
import pytest

from fraudfold.data.apply_schema import apply_schema
from fraudfold.data.infer_schema import infer_schema
from fraudfold.data.options import ReadConfig
from fraudfold.io.raw_table import load


@pytest.fixture
def awkward(clean, edited):
    """Only whole columns show its date order, its codes, its reused ids and its labelled declines."""
    return edited("mcc", {7: "other"}).with_columns(
        pl.col("timestamp").dt.strftime("%d %m %Y %H:%M"),
        transaction_id=pl.int_range(300) // 2,
        status=pl.when(pl.col("is_fraud") == 1).then(pl.lit("declined")).otherwise(pl.lit("paid")),
    )


def test_inference_decides_all_and_applying_it_nothing(awkward):
    schema, findings = infer_schema(load(awkward), ReadConfig(awkward))
    assert (schema.time_format.order, schema.kinds["mcc"]) == ("dmy", "category")
    assert (schema.roles.id, schema.decisions) == (None, ())
    assert [finding.code for finding in findings] == ["declined_payments", "id_not_unique"]
    before = repr(schema)
    tx = apply_schema(load(awkward), schema)
    assert (repr(tx.schema), tx.size, tx.frauds) == (before, 300, 30)


def test_applying_a_schema_parses_nothing_that_inference_has(awkward):
    table = load(awkward)
    schema, _ = infer_schema(table, ReadConfig(awkward))
    held = table.frame.collect_schema()
    apply_schema(table, schema)
    assert table.frame.collect_schema() == held


def test_mostly_negative_amounts_are_a_warning_until_the_file_is_mended(clean):
    def signs(frame):
        schema, findings = infer_schema(load(frame), ReadConfig(frame))
        return schema.negative_amounts, [finding.code for finding in findings]

    amount = pl.col("amount")
    statement = clean.with_columns(pl.when(pl.int_range(300) % 4 == 0).then(amount).otherwise(-amount))
    assert signs(statement) == (False, ["mixed_signs"])
    assert signs(statement.filter(amount < 0)) == (True, ["negative_amounts"])
    assert signs(statement.with_columns(-amount)) == (False, [])
