"""Small made-up histories, crowded onto a coarse clock so that events often fall on the edges of windows."""

from dataclasses import asdict, replace
from datetime import datetime

import numpy as np
import polars as pl
from hypothesis import Phase, settings
from hypothesis import strategies as st
from replay import DAY, HOUR, History, Payment

import fraudfold as ff

START = datetime(2024, 3, 1)
REGIMES = {
    "assumed delay": {},
    "report times": {"report_times": True},
    "report dates": {"report_times": True, "report_dates_only": True},
    "dates alone": {"dates_only": True},
    "dates alone, report dates": {"dates_only": True, "report_times": True, "report_dates_only": True},
}
QUIET = {"no_cache": True, "verbose": False, "jobs": 1}
_TYPES = {"card": pl.String, "shop": pl.Int64, "amount": pl.Float64, "reported": pl.Datetime("us")}

seeds = st.integers(0, 2**16)


def examples(count):
    """Settings for a property of seeded histories, where a smaller seed is no simpler a case."""
    return settings(max_examples=count, phases=[Phase.explicit, Phase.generate])


def made_up(seed, regime, *, rows, days, cards=6, rate=0.3, delay=2 * DAY):
    """Payments in no order, some with a blank label, card, shop, amount or report time, some refunds."""
    random = np.random.default_rng(seed)
    history = History((), delay, START + days * DAY, **REGIMES[regime])

    def moment(step):
        return START + int(random.integers(days * DAY // step)) * step

    def or_blank(value):
        return None if random.random() < 0.08 else value

    payments = []
    for serial in random.permutation(rows):
        time = moment(DAY if history.dates_only else 6 * HOUR)
        fraud = random.random() < rate
        payment = Payment(
            id=int(serial),
            time=time,
            card=or_blank(f"c{random.integers(cards)}"),
            shop=or_blank(int(random.integers(cards // 2))),
            amount=or_blank(round(float(random.normal(40 + 30 * fraud, 35)), 2)),
            channel=or_blank(["web", "till", "phone"][random.integers(1 + fraud, 4) % 3]),
            hint=float(random.integers(4) + fraud),
            opened=time - int(random.integers(-3, 90)) * HOUR,
            fraud=or_blank(int(fraud)),
            reported=None,
        )
        payments.append(reported_late(history, payment, random, time))
    return history.with_payments([replace(payments[0], time=START, reported=None), *payments[1:]])


def reported_late(history, payment, random, earliest):
    """The payment with a report time from `earliest` on, if it is a fraud and the history records them."""
    if payment.fraud != 1 or not history.report_times or (earliest == payment.time and random.random() < 0.1):
        return replace(payment, reported=None)
    step = DAY if history.report_dates_only else 6 * HOUR
    soonest = START + (earliest - START) // step * step
    return replace(payment, reported=soonest + int(random.integers(3 * history.delay // step)) * step)


def frame(history):
    """The export."""
    rows = pl.DataFrame([asdict(payment) for payment in history.payments], schema_overrides=_TYPES)
    return rows if history.report_times else rows.drop("reported")


def roles(history):
    """The keywords that name every role."""
    named = {"time": "time", "label": "fraud", "card": "card", "amount": "amount", "id": "id"}
    return named | {"entity": "shop", "label_time": "reported" if history.report_times else "none"}


def read(history, **columns):
    """The export with every role named, and any further columns."""
    return ff.read(frame(history).with_columns(**columns), **roles(history))


def timing(history):
    """The keywords that say how its labels arrive."""
    return {"delay": history.delay, "as_of": history.as_of}
