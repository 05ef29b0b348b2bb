import numpy as np
import polars as pl
import pytest
from payments import orders

from fraudfold.data.read import read


def test_outcomes_are_barred_and_checks_made_beforehand_are_not(clean):
    columns = {
        "state": ["DECLINED", "ACCEPTED"],
        "rule_action": ["review", "none"],
        "dispute_status": ["won", None],
        "is_approved": [True, False],
        "cvv_result": ["failed", "pass"],
        "billing_state": ["CA", "NY"],
        "marital_status": ["single", "married"],
        "prior_declined_count": [0, 2],
    }
    tx = read(clean.with_columns(pl.Series(name, values * 150) for name, values in columns.items()))
    assert list(tx.barred) == list(columns)[:4]


AFTERWARDS = """Converted Amount Refunded, refund_total_eur, was_refunded, refunded_to_card,
    Erstattungsbetrag, chargeback_fee, Fee, Taxes On Fee, net, Captured, Amount Captured, declined_by_issuer,
    amount_paid, merchant_dispute_status"""
BEFOREHAND = """merchant_refund_rate, refunded_30d, customer_refund_total, previous_refund, days_since_refund,
    failed_logins, refundable, shipping_fee, net_worth, tax, customer_chargebacks, declined_attempts"""


@pytest.mark.parametrize(("names", "barred"), [(AFTERWARDS, True), (BEFOREHAND, False)])
def test_a_name_that_holds_an_outcome_is_one_unless_it_is_about_the_past(clean, names, barred):
    random, names = np.random.default_rng(1), [name.strip() for name in names.split(",")]
    tx = read(clean.with_columns(pl.Series(name, random.integers(3, size=300)) for name in names))
    assert list(tx.barred) == (names if barred else [])


def test_a_twin_of_an_outcome_is_barred_whatever_its_name():
    back, failed = pl.col("order_id") % 23 == 0, pl.col("order_id") % 10 == 1
    frame = orders().with_columns(
        refund=back * pl.col("amount"),
        status=pl.when(failed).then(pl.lit("Failed")).otherwise(pl.lit("Paid")),
        in_yen=back * pl.col("amount") * 150,
        kept=~back * pl.col("amount"),
        message=pl.when(failed).then(pl.lit("No funds")).otherwise(pl.lit("Complete")),
        payout=pl.when(~failed).then(pl.col("order_id") % 300),
        related=pl.col("order_id") % 5 == 1,
    )
    assert list(read(frame).barred) == ["refund", "status", "in_yen", "kept", "message", "payout"]
