import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fraudfold as ff
from fraudfold.columns import LABEL
from fraudfold.data.read import read
from fraudfold.data.saved_schema import from_stored, read_with_schema, schema_to_save, to_stored
from fraudfold.errors import InputError

SPELLINGS = [
    (1, 0),
    (1.0, 0.0),
    (True, False),
    ("1.0", "0.0"),
    ("TRUE", "false"),
    (" Yes", "No "),
    ("Y", "N"),
]
SPELLINGS += [("Fraud", "legit"), ("fraud", "not_fraud"), ("'1'", "'0'"), ("ja", "nein"), ("1,0", "0,0")]


def labels(values, **options):
    return read(pl.DataFrame({"label": values}), **options).rows.collect()[LABEL].to_list()


@settings(max_examples=60)
@given(st.sampled_from(SPELLINGS), st.lists(st.sampled_from([0, 1, None]), max_size=10))
def test_labels_round_trip_and_blanks_are_unknown(spelling, truth):
    truth = [1, *truth]
    assert labels([None if label is None else spelling[1 - label] for label in truth]) == truth


def test_a_blank_label_is_counted_and_kept():
    tx = read(pl.DataFrame({"fraud": ["1", "", "0"]}))
    assert (tx.size, tx.frauds, tx.unknown, tx.set_aside.height) == (3, 1, 1, 0)


def test_other_words_need_a_fraud_value_even_when_they_are_rare():
    values = ["ok"] * 200 + ["stolen", "None", None]
    with pytest.raises(InputError, match=r"'stolen'.*fraud_value="):
        labels(values)
    assert labels(values, fraud_value=["Stolen", "lost"])[-4:] == [0, 1, 0, None]
    assert labels([-1, 1], fraud_value=-1) == [1, 0]
    with pytest.raises(InputError, match='fraud_value="theft" never occurs'):
        labels(values, fraud_value="theft")


def test_a_rare_unreadable_label_is_set_aside(edited):
    assert read(edited("is_fraud", {0: "maybe"})).set_aside["reason"].to_list() == ["unreadable label"]


def test_a_given_value_is_not_taken_for_others_that_could_also_mean_no():
    assert labels(["F", "N", "L", "f"], fraud_value="F") == [1, 0, 0, 1]
    assert labels([True, False], fraud_value=1) == labels(["Y", "N"], fraud_value="yes") == [1, 0]
    frame = pl.DataFrame({"label": [1, 0, 0], "state": ["N", "F", "no"]})
    assert read(frame, unknown_if="state=F").rows.collect()[LABEL].to_list() == [1, None, 0]


def with_column(clean, name, values):
    """The first value goes to 150 rows, which hold 10 of the 30 frauds."""
    fraud = pl.col("is_fraud") == 1
    first = pl.int_range(pl.len()).over(fraud) < pl.when(fraud).then(10).otherwise(140)
    return clean.with_columns(pl.lit(pl.Series(name, values)).gather(1 - first.cast(pl.Int8)))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("status", ["Card declined", "paid"]),
        ("state", ["DECLINED_WRONG_CVV", None]),
        ("payment_status", ["failed", "refunded"]),
        ("issuer_response", ["Refused", "not declined"]),
        ("approved", [False, True]),
        ("is_declined", ["Y", "N"]),
        ("is_refused_by_psp", [True, False]),
        ("payment_denied", [1, 0]),
        ("blocked_by_merchant", [1, 0]),
    ],
)
def test_declined_payments_are_unknown_unless_they_are_fraud(clean, found, name, values):
    tx = read(with_column(clean, name, values))
    assert (tx.size, tx.frauds, tx.unknown, name in tx.barred) == (300, 30, 140, True)
    note = found(tx, "declined_payments")
    assert (note.level, note.message.startswith(f"150 rows have {name} = ")) == ("note", True)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("status", ["refunded", "pending"]),
        ("status", ["cancelled", "unblocked"]),
        ("status", ["refund_failed", "CVV check failed"]),
        ("status", [1, 0]),
        ("cvv_result", ["failed", "passed"]),
        ("refund_status", ["rejected", "none"]),
        ("delivery_status", ["refused", "done"]),
        ("login_result", ["failed", "ok"]),
        ("previous_declined", [1, 0]),
        ("declined", [2, 1]),
        ("refunded", [True, False]),
        ("blocked", [True, False]),
        ("x7", ["failed", "passed"]),
        ("passport", ["rejected", "approved"]),
        ("avs", ["declined", "approved"]),
        ("previous_journal", ["Refused", "Settled"]),
        ("cookies_refused", [True, False]),
        ("declined_24h", [1, 0]),
        *((name, [1, 0]) for name in ("dcc_declined", "tracking_denied", "is_retry_after_decline")),
        *((name, [1, 0]) for name in ("declined_today", "num_declined")),
        ("otp_result", ["denied", "success"]),
        ("credit_application", ["declined", "approved"]),
        ("subscription_state", ["blocked", "paid"]),
    ],
)
def test_what_is_not_plainly_a_decline_keeps_its_label(clean, name, values):
    assert read(with_column(clean, name, values)).unknown == 0


def test_declined_payments_keep_their_labels_where_they_hold_most_of_the_frauds(clean, found):
    tx = read(clean.with_columns(status=pl.Series(["paid", "declined"] * 150)))
    assert (tx.frauds, tx.unknown, tx.schema.decisions) == (30, 0, ())
    assert "taken as known" in found(tx, "declined_payments").message


@pytest.mark.parametrize("values", [["Refused", "Settled"], ["failed", "captured"]])
def test_declines_beside_a_payments_fates_are_unknown_under_any_name(clean, values):
    frame = clean.with_columns(x7=pl.Series(values * 150))
    tx = read(frame)
    assert (tx.unknown, list(tx.barred)) == (frame.filter(x7=values[0], is_fraud=0).height, ["x7"])


def test_fates_under_another_name_count_only_if_they_are_early_and_no_status_tells(clean):
    late = clean.with_columns(plan=pl.Series(["paid"] * 299 + ["failed"]))
    assert (read(late).unknown, read(late).barred) == (0, {})
    both = with_column(clean, "status", ["declined", "paid"])
    assert read(both.with_columns(invoice=pl.Series(["failed", "paid", "paid"] * 100))).unknown == 140


def test_a_column_whose_declines_hold_most_frauds_leaves_those_of_another_unknown(clean):
    frame = with_column(clean, "status", ["declined", "paid"]).with_columns(rule_action=pl.col("is_fraud"))
    tx = read(frame.with_columns(pl.col("rule_action").replace_strict({1: "reject", 0: "allow"})))
    assert (tx.unknown, tx.schema.decisions) == (140, ("status",))


def test_a_label_can_tell_declines_unless_they_are_called_fraud(clean):
    journal = pl.when(pl.col("is_fraud") == 1).then(pl.lit("Chargeback")).otherwise("x")
    frame = with_column(clean, "x", ["Refused", "Settled"]).with_columns(x=journal).drop("is_fraud")
    tx = read(frame, label="x", fraud_value="Chargeback")
    assert (tx.frauds, tx.unknown) == (30, 140)
    assert read_with_schema(frame, schema_to_save(tx), needs=[], labelled=True).unknown == 140
    assert read(frame, label="x", fraud_value=["Chargeback", "Refused"]).schema.decisions == ()


def test_a_declined_payment_that_is_reported_is_fraud(clean):
    frame = with_column(clean, "status", ["declined", "paid"])
    tx = read(frame.drop("is_fraud"), labels=frame.filter(is_fraud=1).select("transaction_id"))
    assert (tx.frauds, tx.unknown) == (30, 140)


@pytest.mark.parametrize(
    ("rules", "unknown"),
    [
        (None, 140),
        ("none", 0),
        ("STATUS=Declined", 150),
        ("status=pending", 290),
        (["None", "status=pending"], 150),
    ],
)
def test_declines_are_read_alike_lazily_in_a_rerun_and_in_a_models_history(clean, rules, unknown):
    with_column(clean, "status", ["declined", "pending"]).write_parquet("a.parquet")
    tx = read("a.parquet", unknown_if=rules)
    history = read_with_schema("a.parquet", schema_to_save(tx), needs=[], labelled=True)
    assert tx.unknown == unknown
    for again in (read("a.parquet", unknown_if=rules, lazy=True), read(**tx.options), history):
        assert again.rows.collect()[LABEL].equals(tx.rows.collect()[LABEL])


def test_a_model_saved_without_decisions_takes_its_historys_labels_as_written(clean):
    frame = with_column(clean, "status", ["declined", "paid"])
    stored = to_stored(schema_to_save(read(frame)))
    del stored["decisions"]
    schema = from_stored(stored)
    assert read_with_schema(frame, schema, needs=[], labelled=True).unknown == 0


@pytest.mark.parametrize(
    ("rule", "message"), [("city", "holds for no row"), ("city=Kölln", "Did you mean Köln")]
)
def test_a_rule_that_cannot_match_is_refused(clean, rule, message):
    with pytest.raises(InputError, match=message):
        read(clean, unknown_if=rule)


def test_a_label_that_only_frauds_fill_in_is_answered_with_a_condition(clean):
    frame = clean.with_columns(pl.col("is_fraud").replace(0, None))
    with pytest.raises(InputError, match='fraud_if="is_fraud IS NOT NULL"'):
        ff.backtest(frame)
    assert read(frame, fraud_if="is_fraud IS NOT NULL").unknown == 0


def test_a_chargeback_column_in_words_is_a_label_and_no_list_of_reasons(clean):
    words = clean.with_columns(chargeback=pl.col("is_fraud").replace_strict({1: "fraud", 0: "legit"}))
    assert read(words.drop("is_fraud")).roles.label == "chargeback"
