"""The oracle: history replayed one event at a time, in plain Python, from the definitions alone."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from statistics import fmean, pstdev, stdev

import numpy as np

DAY, HOUR, INSTANT = timedelta(days=1), timedelta(hours=1), timedelta(microseconds=1)


@dataclass(frozen=True)
class Payment:
    """A row as exported. `hint` is a noisy, coarse sign of fraud, and `opened` another time in the row."""

    id: int
    time: datetime
    card: str | None
    shop: int | None
    amount: float | None
    channel: str | None
    hint: float
    opened: datetime
    fraud: int | None
    reported: datetime | None


@dataclass(frozen=True)
class History:
    """Payments in any order, and how their labels arrive."""

    payments: tuple[Payment, ...]
    delay: timedelta
    as_of: datetime
    dates_only: bool = False
    report_times: bool = False
    report_dates_only: bool = False

    def in_order(self):
        return sorted(self.payments, key=lambda payment: (payment.time, payment.id))

    def mature_at(self, payment):
        """When silence about a payment starts to mean that it was genuine."""
        return (_end_of_day(payment.time) if self.dates_only else payment.time) + self.delay

    def report_time(self, payment):
        """When it became known as fraud; None if it has not by the export."""
        if payment.fraud != 1:
            return None
        if payment.reported is None:
            return self.mature_at(payment)
        moment = _end_of_day(payment.reported) if self.report_dates_only else payment.reported
        return max(moment, payment.time) if moment <= self.as_of else None

    def replay(self, moments):
        """At each rising moment: the payments made before it, and the reports received, oldest first."""
        payments = self.in_order()
        reports = [(self.report_time(p), p) for p in payments if self.report_time(p)]
        reports.sort(key=lambda report: max(report[0], report[1].time + INSTANT))
        past, received = [], []
        for now in moments:
            while payments and payments[0].time < now:
                past.append(payments.pop(0))
            while reports and reports[0][0] <= now and reports[0][1].time < now:
                received.append(reports.pop(0))
            yield now, past, received

    def at(self, moment):
        return next(self.replay([moment]))[1:]

    def with_payments(self, payments):
        return replace(self, payments=tuple(payments))


def _midnight(moment):
    return datetime.combine(moment.date(), time())


def _end_of_day(moment):
    return _midnight(moment) + DAY - INSTANT


# Folds


def training(history, deployed, length):
    """Id to label, for a model deployed at that time. A `length` of None takes all there is."""
    past, received = history.at(deployed)
    known, end = {payment.id for _, payment in received}, deployed - history.delay
    return {
        payment.id: int(payment.id in known)
        for payment in past
        if payment.fraud is not None and payment.time < end and (not length or payment.time >= end - length)
    }


def sampled(labels, share, fit):
    """What one fit of a repeated hold-out keeps of those."""
    kept = []
    for label in (0, 1):
        ids = [each for each in labels if labels[each] == label]
        kept += [ids[i] for i in np.random.RandomState(fit).permutation(len(ids))[: round(share * len(ids))]]
    return {each: label for each, label in labels.items() if each in kept}


def assessed(history, deployed, length, *, block, labels_at):
    """The window's labelled payments with their labels as at that time, and how many more were blocked."""
    known = {payment.id for _, payment in history.at(labels_at)[1]}
    rows, blocked = [], 0
    for payment in history.in_order():
        if payment.fraud is None or not deployed <= payment.time < deployed + length:
            continue
        morning = max(_midnight(payment.time), deployed)
        reports = history.at(morning)[1] if block and payment.card is not None else []
        if any(other.card == payment.card and deployed - block <= at < morning for at, other in reports):
            blocked += 1
        else:
            rows.append(replace(payment, fraud=int(payment.id in known)))
    return rows, blocked


# Daily metrics


def daily(rows, score, k, owner, window=(datetime.min, datetime.max)):
    """Mean precision and recall of checking each day's top k owners; recall is None if never defined.

    A day that the window covers in part has that part of k.
    """
    uncaught, precisions, recalls = defaultdict(lambda: 1.0), [], []
    for day in sorted({row.time.date() for row in rows}):
        top, guilty = {}, set()
        for row in (row for row in rows if row.time.date() == day):
            top[owner(row)] = max(score(row), top.get(owner(row), -np.inf))
            guilty |= {owner(row)} if row.fraud else set()
        morning = datetime.combine(day, datetime.min.time())
        capacity = k * ((min(morning + DAY, window[1]) - max(morning, window[0])) / DAY)
        present, slots, hits = sum(uncaught[each] for each in guilty), capacity, 0.0
        for level in sorted(set(top.values()), reverse=True):
            tied = [each for each in top if top[each] == level]
            mass = sum(uncaught[each] for each in tied)
            share = 1.0 if mass <= slots + 1e-12 else slots / mass
            slots = max(slots - mass, 0)
            for each in guilty.intersection(tied):
                hits += uncaught[each] * share
                uncaught[each] *= 1 - share
        precisions.append(hits / capacity)
        recalls += [hits / present] if present else []
    return fmean(precisions) if precisions else None, fmean(recalls) if recalls else None


# Features


@dataclass(frozen=True)
class Outlook:
    """All that is known as `own` is made: its key's earlier payments and reported frauds, oldest first."""

    history: History
    own: Payment
    column: str | None
    earlier: list[Payment]
    frauds: list[Payment]
    memory: timedelta

    def recent(self, window):
        return [payment for payment in self.earlier if self.own.time - payment.time < window]

    def mature(self, window):
        ages = [(self.own.time - self.history.mature_at(payment), payment) for payment in self.earlier]
        return [payment for age, payment in ages if timedelta() <= age < window]

    def mature_frauds(self, window):
        return sum(payment in self.frauds for payment in self.mature(window))

    def since(self, payments, longest):
        """The time since the last of them, up to a limit."""
        return min(self.own.time - payments[-1].time, longest) if payments else longest

    def lagged(self, window):
        return window + (self.history.mature_at(self.own) - self.own.time)

    def sizes(self, window):
        return [abs(payment.amount) for payment in self.recent(window) if payment.amount is not None]

    def run(self, window):
        """The unbroken reported frauds that end the labelled mature payments. Frauds end their ties."""
        run, labelled = [], [each for each in self.mature(window) if each.fraud is not None]
        for payment in sorted(labelled, key=lambda each: (each.time, each in self.frauds), reverse=True):
            if payment not in self.frauds:
                break
            run.append(payment)
        return run

    def values(self, window):
        """The column's values in the window, this payment's included."""
        found = (getattr(payment, self.column) for payment in (*self.recent(window), self.own))
        return [value for value in found if value is not None]

    def of(self, payment):
        """The amounts known to an earlier payment of the key."""
        return replace(self, own=payment, earlier=[each for each in self.earlier if each.time < payment.time])


def _mean_amount(seen, window):
    amounts = [each.amount for each in (*seen.recent(window), seen.own) if each.amount is not None]
    return fmean(amounts) if amounts else 0


def _over_usual(seen, window):
    if seen.own.amount is None or not seen.sizes(window):
        return 1
    return abs(seen.own.amount) / max(fmean(seen.sizes(window)), 0.01)


def _in_spreads(seen, window):
    if seen.own.amount is None or not seen.sizes(window):
        return 0
    usual = fmean(seen.sizes(window))
    return (abs(seen.own.amount) - usual) / max(pstdev(seen.sizes(window)), np.hypot(usual / 10, 0.01))


def _hours_since(seen, _):
    hours = (seen.own.time - getattr(seen.own, seen.column)) / HOUR
    return hours if hours >= 0 else None


def _days_since_this_card(seen, window):
    same = [each for each in seen.earlier if each.card is not None and each.card == seen.own.card]
    return seen.since(same, window) / DAY


def _days_since_genuine(seen, window):
    genuine = [each for each in seen.mature(window) if each.fraud is not None and each not in seen.frauds]
    return seen.since(genuine, seen.lagged(window)) / DAY


def _last_fraud_amount(seen, window):
    happened, amount = max(((f.time, abs(f.amount or 0)) for f in seen.frauds), default=(seen.own.time, 0))
    return amount if seen.own.time - happened < seen.lagged(window) else 0


def _new(seen, window):
    own = getattr(seen.own, seen.column)
    return None if own is None else int(seen.values(window).count(own) == 1)


def _cents(seen, _):
    own = getattr(seen.own, seen.column)
    return None if own is None else int(f"{own:.2f}"[-2:])


def _deviation(seen, window):
    own = getattr(seen.own, seen.column)
    return None if own is None else own - fmean(seen.values(window))


ORACLES = {
    "number": lambda seen, _: getattr(seen.own, seen.column),
    "category": lambda seen, _: getattr(seen.own, seen.column),
    "hour": lambda seen, _: seen.own.time.hour,
    "weekday": lambda seen, _: seen.own.time.isoweekday(),
    "weekend": lambda seen, _: int(seen.own.time.isoweekday() in (6, 7)),
    "night": lambda seen, _: int(seen.own.time.hour <= 6),
    "hours_since": _hours_since,
    "cents": _cents,
    "payments": lambda seen, w: len(seen.recent(w)) + 1,
    "mean_amount": _mean_amount,
    "amount_over_usual": _over_usual,
    "amount_in_spreads": _in_spreads,
    "peak_over_usual": lambda seen, w: max(
        (_over_usual(seen.of(each), seen.memory) for each in seen.recent(w)), default=0
    ),
    "hours_since_payment": lambda seen, w: seen.since(seen.earlier, w) / HOUR,
    "days_active": lambda seen, w: (seen.own.time - [*seen.recent(w), seen.own][0].time) / DAY,
    "cards": lambda seen, w: len({each.card for each in seen.recent(w)} - {None}),
    "days_since_this_card": _days_since_this_card,
    "mature_payments": lambda seen, w: len(seen.mature(w)),
    "fraud_share": lambda seen, w: seen.mature_frauds(w) / (len(seen.mature(w)) or 1),
    "fraud_rate": lambda seen, w: seen.mature_frauds(w) / (len(seen.mature(w)) + 5),
    "days_since_fraud": lambda seen, w: (
        seen.since(sorted(seen.frauds, key=lambda f: f.time), seen.lagged(w)) / DAY
    ),
    "last_fraud_amount": _last_fraud_amount,
    "fraud_run": lambda seen, w: len(seen.run(w)),
    "fraud_run_days": lambda seen, w: seen.since(seen.run(w) or [seen.own], seen.lagged(w)) / DAY,
    "days_since_genuine": _days_since_genuine,
    "count": lambda seen, w: len(seen.values(w)),
    "sum": lambda seen, w: sum(seen.values(w)),
    "mean": lambda seen, w: fmean(seen.values(w)) if seen.values(w) else None,
    "std": lambda seen, w: stdev(seen.values(w)) if seen.values(w)[1:] else None,
    "min": lambda seen, w: min(seen.values(w), default=None),
    "max": lambda seen, w: max(seen.values(w), default=None),
    "deviation": _deviation,
    "distinct": lambda seen, w: len(set(seen.values(w))),
    "new": _new,
}


def _share(key, one, other):
    return all(getattr(one, name) is not None and getattr(one, name) == getattr(other, name) for name in key)


def features(history, wanted, memory):
    """Each wanted feature's name with its values, for the payments in time order."""
    payments, found = history.in_order(), defaultdict(list)
    for own, (_, past, received) in zip(payments, history.replay(p.time for p in payments), strict=True):
        outlooks = {}
        for key in {feature.key for feature in wanted}:
            earlier, frauds = (
                [each for each in group if _share(key, own, each)]
                for group in (past, [payment for _, payment in received])
            )
            outlooks[key] = Outlook(history, own, None, earlier, frauds, memory)
        for feature in wanted:
            seen = replace(outlooks[feature.key], column=feature.column)
            found[feature.name].append(ORACLES[feature.function](seen, feature.window))
    return found
