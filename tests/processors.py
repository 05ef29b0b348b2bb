"""Made-up payments and their disputes, laid out as Stripe, Adyen and PayPal export them."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

PAID, REPORTED, FRAUD = pl.col("paid"), pl.col("reported"), pl.col("fraud")
DISPUTED = FRAUD | pl.col("quarrel")


def truth(size=1500, seed=0):
    """One payment in 25 is a fraud and one in 50 is disputed for another reason, each after 4 to 20 days."""
    random = np.random.default_rng(seed)
    seconds, kind = np.sort(random.integers(200 * 86_400, size=size)), random.random(size)
    paid = [datetime(2024, 1, 1) + timedelta(seconds=int(each)) for each in seconds]
    return pl.DataFrame(
        {
            "key": [f"{each:012X}" for each in random.integers(16**12, size=size)],
            "case": [f"{each:012X}" for each in random.integers(16**12, size=size)],
            "paid": paid,
            "reported": [each + timedelta(seconds=int(random.integers(4, 20) * 86_000)) for each in paid],
            "amount": random.lognormal(3.6 + (kind < 0.04), 0.8).round(2),
            "who": random.integers(size // 6, size=size).astype(str),
            "fraud": kind < 0.04,
            "quarrel": kind > 0.98,
            "variant": random.integers(2, size=size),
        }
    )


def either(*values):
    return pl.lit(pl.Series(values)).gather(pl.col("variant"))


def by_kind(fraud, quarrel):
    return pl.when(FRAUD).then(either(*fraud)).when(DISPUTED).then(either(*quarrel))


def laid_out(rows, columns):
    return rows.select(**{n: pl.lit(v) if not isinstance(v, pl.Expr) else v for n, v in columns.items()})


STRIPE_REASON = by_kind(["fraudulent"] * 2, ["product_not_received", "general"])


def stripe_payments(rows, *, disputes=False):
    columns = {
        "id": "ch_" + pl.col("key"),
        "Created date (UTC)": PAID,
        "Amount": pl.col("amount"),
        "Currency": "usd",
        "PaymentIntent ID": "pi_" + pl.col("key").str.reverse(),
        "Card Fingerprint": "fp" + pl.col("who"),
        "Customer ID": "cus_" + pl.col("who"),
    }
    inline = {
        "Disputed Amount": pl.when(DISPUTED).then("amount"),
        "Dispute Date (UTC)": pl.when(DISPUTED).then(REPORTED),
        "Dispute Evidence Due (UTC)": pl.when(DISPUTED).then(REPORTED + timedelta(days=9)),
        "Dispute Reason": STRIPE_REASON,
        "Dispute Status": pl.when(DISPUTED).then(either("lost", "won")),
    }
    return laid_out(rows, columns | (inline if disputes else {}))


def stripe_disputes(rows):
    columns = {
        "id": "du_" + pl.col("case"),
        "Description": "Refund for a fraud novel",
        "Dispute Created (UTC)": REPORTED,
        "Charge Created (UTC)": PAID,
        "Dispute Amount": pl.col("amount"),
        "Charge ID": "ch_" + pl.col("key"),
        "Card Fingerprint": "fp" + pl.col("who"),
        "Customer ID": "cus_" + pl.col("who"),
        "Reason": STRIPE_REASON,
        "Status": either("lost", "won"),
        "Due By (UTC)": REPORTED + timedelta(days=9),
        "Has Evidence": pl.col("variant") == 1,
    }
    return laid_out(rows.filter(DISPUTED), columns)


def stripe_warnings(rows):
    """Early fraud warnings, two days ahead of the dispute, for half of the frauds."""
    columns = {
        "id": "issfr_" + pl.col("case"),
        "created": (REPORTED - timedelta(days=2)).dt.epoch("s"),
        "fraud_type": pl.when(pl.col("amount") > 90)
        .then(pl.lit("card_never_received"))
        .otherwise(pl.lit("misc")),
        "payment_intent": "pi_" + pl.col("key").str.reverse(),
    }
    return laid_out(rows.filter(FRAUD, variant=1), columns)


def adyen_payments(rows):
    columns = {
        "Merchant Account": "ShopCOM",
        "Psp Reference": pl.col("key"),
        "Creation Date": PAID,
        "Amount": pl.col("amount"),
        "Shopper Reference": "s" + pl.col("who"),
    }
    return laid_out(rows, columns)


def adyen_disputes(rows):
    """A row for each event. Half of the frauds start with a notification of fraud, which has no reason."""

    def events(which, kind, days, *, notice=False):
        columns = {
            "Merchant Account": "ShopCOM",
            "Psp Reference": pl.col("key"),
            "Record Date": REPORTED + timedelta(days=days),
            "Record Date TimeZone": "CET",
            "Dispute Amount": pl.col("amount"),
            "Record Type": kind,
            "Dispute PSP Reference": pl.col("case"),
            "Dispute Reason": by_kind(
                ["Other Fraud-Card Absent Environment", "No Cardholder Authorisation"],
                ["Counterfeit Merchandise", "Cardholder Dispute"],
            ),
            "CB Reason Code": by_kind(["10.4", "4837"], ["13.4", "4853"]),
            "NoF Reason Code": pl.lit("06" if notice else None, pl.String),
            "Payment Date": PAID,
            "Dispute Date": REPORTED + pl.duration(days=3 * (FRAUD & (pl.col("variant") == 1))),
            "Shopper Reference": "s" + pl.col("who"),
            "Dispute Auto Defended": pl.when(pl.col("amount") > 150).then(pl.lit("true")),
            "Dispute End Date": REPORTED + timedelta(days=days + 18),
        }
        blank = dict.fromkeys(["Dispute Reason", "CB Reason Code"] * notice, pl.lit(None, pl.String))
        return laid_out(rows.filter(which), columns | blank)

    noticed = FRAUD & (pl.col("variant") == 1)
    return pl.concat(
        [
            events(DISPUTED & (pl.col("amount") > 60), "ChargebackReversed", 30),
            events(DISPUTED & (pl.col("amount") > 30), "Chargeback", 5),
            events(DISPUTED & ~noticed, "NotificationOfChargeback", 0),
            events(noticed, "NotificationOfFraud", 0, notice=True),
        ]
    )


def paypal_activity(rows):
    columns = {
        "Date": PAID.dt.strftime("%m/%d/%Y"),
        "Time": PAID.dt.strftime("%H:%M:%S"),
        "Gross": pl.col("amount"),
        "From Email Address": pl.col("who") + "@example.com",
        "Transaction ID": pl.col("key"),
    }
    return laid_out(rows, columns)


def paypal_cases(rows):
    columns = {
        "Case type": either("Chargeback", "Claim"),
        "Case ID": "PP-D-" + pl.col("case"),
        "Transaction date": PAID.dt.strftime("%Y/%m/%d %H:%M:%S"),
        "Case reason": by_kind(["Unauthorized"] * 2, ["Non receipt", "Not as described"]),
        "Claimant email address": pl.col("who") + "@example.com",
        "Response due date": (REPORTED + timedelta(days=10)).dt.strftime("%Y/%m/%d %H:%M:%S"),
        "Case filing date": REPORTED.dt.strftime("%Y/%m/%d %H:%M:%S"),
        "Disputed amount": (pl.col("amount") * 100).round().cast(pl.Int64),
        "Disputed transaction ID": pl.col("key"),
        "Buyer comments": pl.format("This seller is a fraud and I want my {} back", "amount"),
    }
    return laid_out(rows.filter(DISPUTED), columns)
