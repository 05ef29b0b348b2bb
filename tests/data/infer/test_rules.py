import polars as pl
import pytest

from fraudfold.data.read import column_named, read
from fraudfold.errors import InputError

HEADERS = [
    ("id", "Created date (UTC)", "Card Fingerprint", "Device ID", "Amount", "Disputed"),
    ("Psp Reference", "Creation Date", "Shopper Reference", "Shopper Email", "Amount", "Chargeback"),
    ("TransactionID", "TransactionDT", "card1", "DeviceId", "TransactionAmt", "isFraud"),
    ("trans_num", "trans_date_trans_time", "cc_num", "merchant", "amt", "is_fraud"),
    ("EVENT_ID", "EVENT_TIMESTAMP", "USER", "Merchant Name", "order_price", "Is Fraud?"),
    ("TRANSACTIONID", "TRANSACTIONTIME", "ACCOUNTNUMBER", "NAMEDEST", "TXAMOUNT", "FRAUDFLAG"),
    ("Transaktionsnummer", "Zeitstempel", "Kartennummer", "Händler", "Betrag", "Betrug"),
    ("Référence", "Date de l'opération", "Numéro de carte", "Commerçant", "Montant", "Fraude"),
    ("id_transaccion", "fecha_hora", "tarjeta", "comercio", "importe", "es_fraude"),
    ("payment_ref", "ts", "sender_account", "receiver_account", "value", "target"),
]
PLAIN = ("transaction_id", "timestamp", "card_id", "merchant_id", "amount", "is_fraud")


@pytest.mark.parametrize("header", HEADERS, ids=lambda header: header[0])
def test_roles_follow_from_general_vocabulary(clean, header):
    tx = read(clean.rename(dict(zip(PLAIN, header, strict=True))))
    roles = tx.roles
    assert (roles.id, *roles.time, roles.card, *roles.entities, roles.amount, roles.label) == header
    assert tx.reasons.keys() == {"id", "time", "card", "entities", "amount", "label"}


@pytest.mark.parametrize("other", ["chargeback", "label", "fraud_flag"])
def test_two_plausible_labels_are_a_question(clean, other):
    frame = clean.with_columns(pl.col("online").alias(other))
    with pytest.raises(InputError, match=f"is_fraud and {other} could each be the label.*label="):
        read(frame)
    assert other in read(frame, label="is_fraud").barred


@pytest.mark.parametrize("other", ["isFlaggedFraud", "TX_FRAUD_SCENARIO", "prior_chargeback", "fraud_score"])
def test_a_column_that_only_mentions_fraud_is_no_rival(clean, other):
    assert read(clean.with_columns(pl.col("online").alias(other))).roles.label == "is_fraud"


def test_without_a_label_the_message_offers_the_candidates(clean):
    frame = clean.rename({"is_fraud": "bad"})
    with pytest.raises(InputError, match=r"label=.*labels=.*bad"):
        read(frame)
    assert read(frame, label="none").unknown == 300


def test_the_transactions_time_wins_over_other_times(clean):
    time = pl.col("timestamp")
    frame = clean.select(signup_time=time, settlement_date=time, purchase_time=time, fraud="is_fraud")
    tx = read(frame)
    assert (tx.roles.time, tx.kinds["signup_time"]) == (("purchase_time",), "time")
    with pytest.raises(InputError, match="a and b could each be the time"):
        read(clean.select(a=time, b=time, fraud="is_fraud"))


def test_a_card_must_repeat_and_must_not_be_a_brand(clean, found):
    tx = read(clean.with_columns(card_id="transaction_id", card="city", device="city"))
    assert (tx.roles.card, tx.roles.entities) == (None, ("merchant_id",))
    assert found(tx, "card_never_repeats")


def test_a_holders_name_is_the_card_only_where_no_id_is(clean):
    named = clean.with_columns(cardholder_name="Holder " + pl.col("card_id")).rename({"card_id": "user_id"})
    assert read(named).roles.card == "user_id"
    assert read(named.drop("user_id")).roles.card == "cardholder_name"


def test_an_id_with_far_fewer_values_than_the_holders_names_is_not_the_card(clean):
    named = clean.with_columns(
        cardholder_name="Holder " + pl.col("card_id"), account_id=pl.int_range(300) % 3
    )
    assert read(named.drop("card_id")).roles.card == "cardholder_name"


def test_repeats_are_seen_in_a_table_larger_than_the_sample():
    frame = pl.select(card_id=pl.int_range(400_000) // 3, user_id=pl.int_range(400_000), fraud=0)
    roles = read(frame).roles
    assert (roles.card, roles.entities) == ("card_id", ())


def test_none_switches_a_guess_off_and_names_match_in_any_case(clean):
    tx = read(clean, card="none", amount="none", id="none", entity="none", time="none", label="IS_FRAUD")
    assert {role for role, name in vars(tx.roles).items() if name} == {"label"}
    assert column_named(tx, "CITY", "--by") == "city"
    with pytest.raises(InputError, match=r'by="citty": .* Did you mean city'):
        column_named(tx, "citty", "--by")


def test_a_missing_or_twice_used_column_names_its_flag(clean):
    with pytest.raises(InputError, match=r'card="crd_id": .* Did you mean card_id'):
        read(clean, card="crd_id")
    with pytest.raises(InputError, match="both amount= and label="):
        read(clean, amount="is_fraud", label="is_fraud")


@pytest.mark.parametrize("column", ["timestamp", "amount", "reported_date"])
def test_a_role_in_an_unknown_form_is_an_error_and_not_left_out(clean, column):
    with pytest.raises(InputError, match=f"{column}.*'about 7'"):
        read(clean.with_columns(pl.lit("about 7").alias(column)))


def test_the_amount_keeps_its_role_when_it_is_also_the_score(clean):
    assert read(clean, scores="amount").roles.amount == "amount"
