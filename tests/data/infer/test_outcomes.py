import shlex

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


AFTERWARDS = """Converted Amount Refunded, refund_total_eur, was_refunded, refunded_to_card, refunds,
    last_refund_date, refund_amount_cents, Erstattungsbetrag, chargeback_fee, Captured, Amount Captured,
    declined_by_issuer, card_declined, decline_message, amount_paid, merchant_dispute_status"""
BEFOREHAND = """merchant_refund_rate, refunded_30d, customer_refund_total, previous_refund, days_since_refund,
    failed_logins, refundable, shipping_fee, net_worth, tax, customer_chargebacks, declined_attempts,
    erstattungsfaehig, billet_remboursable, tarifa_reembolsable, refund_policy, non_refund_ticket,
    cookies_rejected, merchant_refund_pct, card_declined_yesterday, declined_today, total_declined,
    user_rejected_logins, transfer_fee, booking_fee, net_amount, customer_refunds"""


@pytest.mark.parametrize(("names", "later"), [(AFTERWARDS, True), (BEFOREHAND, False)])
def test_a_name_that_holds_an_outcome_is_one_unless_it_is_about_the_past(clean, names, later):
    random, names = np.random.default_rng(1), [name.strip() for name in names.split(",")]
    tx = read(clean.with_columns(pl.Series(name, random.integers(3, size=300)) for name in names))
    assert list(tx.barred) == (names if later else [])


ROW, AMOUNT = pl.col("order_id"), pl.col("amount")
FRAUD = pl.col("is_fraud") == 1
BACK, FAILED, FOREIGN = ROW % 23 == 0, ROW % 10 == 1, ROW % 7 == 2
STATUS = pl.when(FAILED).then(pl.lit("Failed")).otherwise(pl.lit("Paid"))


def barred(**columns):
    return set(read(orders().with_columns(**columns)).barred)


def test_a_twin_of_a_refund_is_barred_whatever_its_name_unless_it_is_known_beforehand():
    twins = {"refund": BACK * AMOUNT, "in_yen": BACK * AMOUNT * 150, "kept": ~BACK * AMOUNT}
    assert barred(**twins, related=ROW % 46 == 0, prior_returns=BACK) == {*twins}


@pytest.mark.parametrize("name", ["closed_by", "first_reviewer"])
def test_what_only_disputed_rows_fill_in_is_barred(name):
    disputed = pl.when(BACK).then(pl.lit("won"))
    assert name in barred(dispute_status=disputed, **{name: pl.when(BACK).then(ROW % 9)})


@pytest.mark.parametrize("none", [0, None])
def test_a_refund_is_told_by_its_values_in_any_language(none):
    returned = pl.when(BACK).then(AMOUNT / (1 + (ROW % 5 == 0))).otherwise(none)
    honest = {"tip": FOREIGN * AMOUNT / 10, "spent_abroad": FOREIGN * (AMOUNT + 20 * (ROW % 4 == 0))}
    assert barred(importo_rimborsato=returned, **honest) == {"importo_rimborsato"}


def test_most_refunds_may_be_partial_but_a_voucher_is_none():
    part = BACK * AMOUNT / (1 + (ROW % 4 > 0))
    assert barred(amount_returned=part) == {"amount_returned"}
    assert barred(voucher=part) == set()


def test_a_sparse_column_that_says_refund_is_barred_unless_it_is_known_beforehand():
    later = {"refund_requested": BACK, "refund_method": pl.when(ROW % 17 == 0).then(pl.lit("card"))}
    names = ("refund_policy", "refund_rate_30d", "refundable", "non_refund_ticket", "customer_refund_tier")
    assert barred(**later, **dict.fromkeys(names, FOREIGN)) == {*later}


def either(declined, otherwise):
    return pl.when(FAILED).then(pl.lit(declined)).otherwise(pl.lit(otherwise))


def test_what_is_filled_in_or_says_declined_for_just_the_declined_payments_is_barred():
    later = {
        "seller_message": either("Blocked as too risky", "Payment complete."),
        "network_advice": either("do_not_try_again", None),
        "receipt": either(None, "sent"),
    }
    causes = {"cvv": either("failed", None), "region": either("far", "near")}
    assert barred(status=STATUS, **later, **causes) == {"status", *later}


def test_approvals_under_an_unknown_name_are_barred_and_the_warning_makes_their_declines_unknown(found):
    answers = either("DECLINED", "APPROVED")
    frame = orders().with_columns(answers.alias("psp answer"))
    tx = read(frame)
    assert (list(tx.barred), tx.unknown) == (["psp answer"], 0)
    flag, condition = shlex.split(found(tx, "possible_declines").message.partition("add ")[2].rstrip("."))
    told = read(frame, unknown_if=condition)
    assert (flag, told.unknown) == ("--unknown-if", 600)
    assert "possible_declines" not in [finding.code for finding in told.findings]
    assert barred(credit_application=answers, passport=answers, avs=answers) == set()


def test_the_cause_of_a_decision_or_of_a_fee_is_kept():
    action = pl.when(BACK).then(pl.lit("review")).otherwise(pl.lit("allow"))
    causes = {"cvv_result": FAILED, "stolen_list": FAILED, "far_away": BACK, "is_foreign": FOREIGN}
    assert barred(status=STATUS, action=action, fee=1.5 * FOREIGN, **causes) == {"status", "action"}


@pytest.mark.parametrize(
    ("charged", "leaks"),
    [
        (0.3 + 0.029 * AMOUNT, False),
        (~FAILED * (0.3 + 0.029 * AMOUNT), True),
        (pl.when(~FAILED).then(0.3), True),
        (0.3 + 0.029 * AMOUNT + 15 * pl.col("is_fraud"), True),
        (0.3 + 0.029 * AMOUNT + 15 * (FRAUD & (ROW % 4 > 0) | (ROW % 50 == 0)), True),
        (0.3 + 0.029 * AMOUNT + 15 * (FRAUD & (ROW % 5 == 0)) + 1.5 * (ROW % 19 == 0), True),
        (0.3 + 0.029 * AMOUNT + 1.5 * (FRAUD & (ROW % 3 == 0) | (ROW % 19 == 0)), False),
    ],
    ids=[
        "by the amount",
        "zero if declined",
        "blank if declined",
        "more if disputed",
        "other disputes too",
        "few frauds disputed",
        "more abroad",
    ],
)
def test_a_fee_is_barred_if_it_changes_with_declines_or_disputes(charged, leaks):
    assert ("Fee" in barred(status=STATUS, Fee=charged.round(2))) == leaks


def test_a_net_amount_is_barred_if_disputes_change_it_and_not_for_being_net_of_tax():
    assert barred(net_amount=(AMOUNT / 1.19).round(2), net=AMOUNT - 15 * pl.col("is_fraud")) == {"net"}
