"""The roles guessed for the headers of public data sets and processors' exports, over made-up values."""

from datetime import datetime, timedelta

import polars as pl
import pytest

from fraudfold.data.read import read
from fraudfold.errors import InputError

ROW = pl.int_range(400)
MOMENT = pl.lit(datetime(2024, 3, 1, 0, 30)) + ROW * timedelta(minutes=181)
VALUES = {
    "": (ROW * 7919 % 1000) / 8,
    "id": "T" + ROW.cast(pl.String),
    "key": "K" + (ROW % 45).cast(pl.String),
    "word": pl.when(ROW % 3 == 0).then(pl.lit("red")).otherwise(pl.lit("blue")),
    "why": pl.when(ROW % 10 == 3).then(pl.lit("fraudulent")).when(ROW % 50 == 0).then(pl.lit("duplicate")),
    "currency": pl.when(ROW % 3 == 0).then(pl.lit("EUR")).otherwise(pl.lit("USD")),
    "flag": (ROW % 10 == 3).cast(pl.Int8),
    "count": ROW * 3,
    "time": MOMENT,
    "unix": MOMENT.dt.epoch("s"),
    "date": MOMENT.dt.date(),
    "clock": MOMENT.dt.strftime("%H:%M"),
    "year": MOMENT.dt.year(),
    "month": MOMENT.dt.month(),
    "day": MOMENT.dt.day(),
}


def roles_of(header):
    """A header lists each column as name:values. The answer lists the roles, or is the question asked."""
    columns = (column.partition(":") for column in header.split(", "))
    frame = pl.select(VALUES[values].alias(name) for name, _, values in columns)
    try:
        roles = vars(read(frame, time_unit="s").roles)
    except InputError as error:
        return str(error).partition(". ")[0]
    named = {role: "+".join(name) if isinstance(name, tuple) else name for role, name in roles.items()}
    return ", ".join(f"{role}={name}" for role, name in named.items() if name)


HEADERS = {
    "ulb": (
        "Time:count, V1, V2, Amount, Class:flag",
        "time=Time, label=Class, amount=Amount",
    ),
    "handbook": (
        "TRANSACTION_ID:id, TX_DATETIME:time, CUSTOMER_ID:key, TERMINAL_ID:key, TX_AMOUNT, "
        "TX_TIME_SECONDS:count, TX_TIME_DAYS:day, TX_FRAUD:flag, TX_FRAUD_SCENARIO:flag",
        "time=TX_DATETIME, label=TX_FRAUD, card=CUSTOMER_ID, amount=TX_AMOUNT, id=TRANSACTION_ID, "
        "entities=TERMINAL_ID",
    ),
    "ieee-cis": (
        "TransactionID:id, isFraud:flag, TransactionDT:count, TransactionAmt, ProductCD:word, card1:key, "
        "card2:key, card4:word, addr1:key, P_emaildomain:key, DeviceType:word, DeviceInfo:key",
        "time=TransactionDT, label=isFraud, card=card1, amount=TransactionAmt, id=TransactionID, "
        "entities=addr1",
    ),
    "paysim": (
        "step:count, type:word, amount, nameOrig:id, oldbalanceOrg, newbalanceOrig, nameDest:key, "
        "oldbalanceDest, isFraud:flag, isFlaggedFraud:flag",
        "time=step, label=isFraud, amount=amount, entities=nameDest",
    ),
    "banksim": (
        "step:count, customer:key, age:day, gender:word, merchant:key, category:word, amount, fraud:flag",
        "time=step, label=fraud, card=customer, amount=amount, entities=merchant",
    ),
    "e-commerce": (
        "user_id:id, signup_time:time, purchase_time:time, purchase_value, device_id:key, source:word, "
        "browser:word, age:day, ip_address, class:flag",
        "time=purchase_time, label=class, amount=purchase_value, entities=device_id",
    ),
    "talkingdata": (
        "ip:key, app:key, device:key, os:key, channel:key, click_time:time, attributed_time:time, "
        "is_attributed:flag",
        "click_time and attributed_time could each be the time of the transaction",
    ),
    "sparkov": (
        "trans_date_trans_time:time, cc_num:key, merchant:key, category:word, amt, first:key, zip:key, "
        "dob:date, trans_num:id, unix_time:unix, merch_lat, is_fraud:flag",
        "time=trans_date_trans_time, label=is_fraud, card=cc_num, amount=amt, id=trans_num, "
        "entities=merchant",
    ),
    "ibm cards": (
        "User:key, Card:word, Year:year, Month:month, Day:day, Time:clock, Amount, Use Chip:word, Merchant "
        "Name:key, Merchant City:key, MCC:key, Is Fraud?:flag",
        "time=Year+Month+Day+Time, label=Is Fraud?, card=User, amount=Amount, entities=Merchant Name",
    ),
    "ibm laundering": (
        "Timestamp:time, From Bank:key, Account:key, To Bank:key, Amount Received, Receiving "
        "Currency:currency, Amount Paid, Payment Currency:currency, Is Laundering:flag",
        "time=Timestamp, label=Is Laundering, card=Account, amount=Amount Paid, currency=Payment Currency",
    ),
    "amazon fraud detector": (
        "EVENT_ID:id, EVENT_TIMESTAMP:time, LABEL_TIMESTAMP:time, ENTITY_ID:key, ip_address:key, "
        "email_address:key, billing_address:key, order_price, payment_currency:currency, EVENT_LABEL:flag",
        "time=EVENT_TIMESTAMP, label=EVENT_LABEL, amount=order_price, id=EVENT_ID, "
        "entities=ip_address+email_address, label_time=LABEL_TIMESTAMP, currency=payment_currency",
    ),
    "bank account fraud": (
        "fraud_bool:flag, income, customer_age:day, days_since_request, payment_type:word, velocity_6h, "
        "device_os:word, month:month",
        "label=fraud_bool",
    ),
    "reported": (
        "transactionTime:time, eventId:id, accountNumber:key, merchantId:key, mcc:key, merchantZip:key, "
        "posEntryMode:word, transactionAmount, availableCash, reportedTime:date",
        "time=transactionTime, card=accountNumber, amount=transactionAmount, id=eventId, "
        "entities=merchantId, label_time=reportedTime",
    ),
    "payments": (
        "external_ref:id, status:flag, source:word, ref:id, date_time:time, state:word, cvv_provided:flag, "
        "amount, country:word, currency:currency, chargeback:flag",
        "time=date_time, label=chargeback, amount=amount, id=ref, currency=currency",
    ),
    "scored orders": (
        "transaction_id:id, order_date:time, global_entity_id:key, amount_eur, is_saved_card:flag, "
        "card_type:word, rule_action:word, risk_score, is_actual_chargeback:flag",
        "time=order_date, label=is_actual_chargeback, amount=amount_eur, id=transaction_id",
    ),
    "stripe": (
        "id:id, Created date (UTC):time, Amount, Amount Refunded, Currency:currency, Converted Amount, "
        "Converted Amount Refunded, Converted Currency:currency, Fee, Status:word, Card Fingerprint:key, "
        "Customer ID:key, Customer Email:key, Disputed Amount, Dispute Date (UTC):time, Dispute Reason:why",
        "time=Created date (UTC), card=Card Fingerprint, amount=Converted Amount, id=id, entities=Customer "
        "Email+Customer ID, label_time=Dispute Date (UTC), currency=Converted Currency",
    ),
    "adyen accounting": (
        "Merchant Account:word, Psp Reference:id, Merchant Reference:id, Payment Method:word, Creation "
        "Date:time, Booking Date:time, Currency:currency, Amount, Shopper Reference:key, Shopper IP:key, "
        "Shopper Email:key, Chargeback:flag",
        "time=Booking Date, label=Chargeback, card=Shopper Reference, amount=Amount, id=Psp Reference, "
        "entities=Shopper IP+Shopper Email, currency=Currency",
    ),
    "adyen case study": (
        "txid:id, bookingdate:time, issuercountrycode:word, bin:key, amount, currencycode:currency, "
        "simple_journal:word, creationdate:time, accountcode:word, mail_id:key, ip_id:key, card_id:key, "
        "has_fraudulent_dispute:flag",
        "time=bookingdate, label=has_fraudulent_dispute, card=card_id, amount=amount, "
        "entities=mail_id+ip_id, currency=currencycode",
    ),
    "paypal": (
        "Date:date, Time:clock, TimeZone:word, Name:key, Status:word, Currency:currency, Gross, Fee, Net, "
        "From Email Address:key, To Email Address:key, Transaction ID:id, Reference Txn ID:id, Balance, "
        "Fraud:flag",
        "time=Date+Time, label=Fraud, amount=Gross, id=Transaction ID, entities=To Email Address+From Email"
        " Address, currency=Currency",
    ),
    "braintree": (
        "Transaction ID:id, Transaction Status:word, Created Datetime:time, Settlement Date:date, Currency "
        "ISO Code:currency, Amount Authorized, Amount Submitted For Settlement, Order ID:id, Customer "
        "ID:key, Payment Method Token:key, Customer IP:key, Disputed:flag",
        "time=Created Datetime, label=Disputed, card=Customer ID, amount=Amount Submitted For Settlement, "
        "id=Transaction ID, entities=Customer IP",
    ),
    "german bank": (
        "Buchungsdatum:date, Uhrzeit:clock, Valuta:date, Kontonummer:key, Empfänger:key, Betrag, "
        "Währung:currency, Referenz:id, Betrug:flag",
        "time=Buchungsdatum+Uhrzeit, label=Betrug, card=Kontonummer, amount=Betrag, id=Referenz, "
        "entities=Empfänger, currency=Währung",
    ),
    "two vague times": (
        "start:time, end:time, value, target:flag",
        "start and end could each be the time of the transaction",
    ),
    "two labels": (
        "ts:unix, total, fraud:flag, chargeback:flag",
        "fraud and chargeback could each be the label",
    ),
}


@pytest.mark.parametrize("source", HEADERS)
def test_a_real_header_gets_its_roles(source):
    header, roles = HEADERS[source]
    assert roles_of(header) == roles
