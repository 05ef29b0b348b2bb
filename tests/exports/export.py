"""One export: payments with a known truth, and the columns that hold them."""

import math
import uuid
from datetime import datetime
from decimal import Decimal

import pyarrow as pa

from exports.extras import extra_columns
from exports.labels import add_labels
from exports.storage import Storage
from exports.times import DAY, HOUR, SECOND, spell_times

NAMES = {
    "id": ["transaction_id", "id", "Psp Reference", "TXN_ID", "order_ref", "k"],
    "card": ["card_id", "CUSTOMER_ID", "cc_num", "Account Number", "Karte", "user", "src"],
    "amount": ["amount", "TX_AMOUNT", "Amount (EUR)", "amt", "Betrag", "importe", "x7"],
    "entity": ["merchant_id", "TERMINAL_ID", "Händler", "device_id", "dst"],
}


class Export:
    """The payments in time order, however they are stored.

    Attributes:
        reports: When each row was reported as fraud, or None.
        answers: The right value of each keyword about these data. A role that they lack has none.
        exact: Whether the files tell exactly which rows are the frauds.
    """

    def __init__(self, chance, folder):
        self.size, self.days = chance.pick(300, 600, 1000, 1500, 3000), chance.pick(*_SPANS)
        start = datetime(2022, 1, 1) + chance.randrange(900) * DAY
        self.times = sorted(start + chance.randrange(self.days) * DAY + _clock(chance) for _ in self.rows)
        holders = self.size // chance.pick(2, 5, 12, 40)
        self.cards = [chance.randrange(holders) for _ in self.rows]
        self.reports = self._reports(chance)

        self.spelling, self.storage = spell_times(chance, self.times), Storage(chance, folder)
        self.columns, self.answers = dict(self.spelling.columns), self.spelling.answers | self.storage.answers
        self.label_files, self.exact, self.currencies = [], True, 1
        self._add_roles(chance)
        self._add_scores(chance)
        add_labels(chance, self)
        self.extras = extra_columns(chance, self.times, self.cards, self.frauds, self.spelling.write)
        self.columns |= self.extras

        names = chance.sample(list(self.columns), len(self.columns)) if chance.odds(0.3) else self.columns
        self.table = pa.table({name: self.columns[name] for name in names})
        order = chance.pick(self.rows, self.rows, self.rows[::-1], chance.sample(self.rows, self.size))
        self.source = self.storage.store(self.table.take(list(order)), "payments")
        self._labels = [self.storage.store(each, f"labels{n}") for n, each in enumerate(self.label_files)]

    def __str__(self):
        return (
            f"{self.size} rows, {self.days} days, {sum(self.frauds)} frauds as {self.labelled}, "
            f"in {self.storage}, with {', '.join(self.table.column_names)}"
        )

    @property
    def rows(self):
        return range(self.size)

    @property
    def frauds(self):
        return [report is not None for report in self.reports]

    def labels(self):
        return {"labels": [each() for each in self._labels]} if self._labels else {}

    def _reports(self, chance):
        count = min(chance.pick(0, 2, 8, 20, 40, 60, 60, 100, 100, 150, 150, 300, 300), self.size // 5)
        shape, among = chance.pick("steady", "steady", "steady", "cards", "burst"), self.rows
        if shape == "burst":
            first = chance.randrange(self.size - self.size // 4)
            among = range(first, first + self.size // 4)
        chosen = chance.sample(among, count)
        if shape == "cards":
            chosen = sorted(self.rows, key=self.cards.__getitem__)[:count]
        median, final = chance.pick(0.2, 1, 3, 3, 8, 25), chance.odds(0.4)
        reports = [None] * self.size
        for row in chosen:
            report = self.times[row] + chance.lognormvariate(math.log(median), 0.6) * DAY // SECOND * SECOND
            reports[row] = report if final or report <= self.times[-1] else None
        return reports

    def _add_roles(self, chance):
        spent = [round(chance.lognormvariate(4.2 if fraud else 3.4, 1.1), 2) for fraud in self.frauds]
        shops = chance.pick(5, 40, 200)
        values = {
            "id": _keys(chance, self.rows),
            "card": _keys(chance, self.cards),
            "amount": self._amounts(chance, spent),
            "entity": _keys(chance, [chance.randrange(shops) for _ in self.rows]),
        }
        for role, column in values.items():
            if chance.odds(0.85):
                name = self.answers[role] = chance.choice(NAMES[role])
                self.columns[name] = column
        if "amount" in self.answers and chance.odds(0.25):
            currencies = chance.pick(["EUR"], ["usd"], ["EUR", "EUR", "GBP", "USD"])
            self.currencies, self.answers["currency"] = len(set(currencies)), "currency"
            self.columns["currency"] = pa.array(chance.choices(currencies, k=self.size))

    def _amounts(self, chance, spent):
        marks = str.maketrans(".,", ",.") if self.answers.get("decimal") == "," else {}
        spell = chance.pick(
            *[float] * 5,
            lambda amount: -amount,
            lambda amount: round(amount * 100),
            lambda amount: Decimal(f"{amount:.2f}"),
            lambda amount: f"${amount:,.2f}".translate(marks),
            lambda amount: f"{amount:,.2f} €".translate(marks),
        )
        return pa.array(chance.holes(map(spell, spent), chance.pick(0, 0, 0, 0.01)))

    def _add_scores(self, chance):
        """A live model's score, one where lower is riskier, and a column to make segments of."""
        risks = [1 / (1 + math.exp(2 - chance.gauss(1.5 * fraud))) for fraud in self.frauds]
        columns = {
            "risk_score": [round(risk, 4) for risk in risks],
            "trust": [round(100 - 100 * risk + chance.gauss(0, 9)) for risk in risks],
            "channel": chance.choices(["web", "pos", "app", "moto"], [9, 9, 4, 1], k=self.size),
        }
        self.columns |= {name: pa.array(values) for name, values in columns.items() if chance.odds(0.7)}


_SPANS = (2, 6, 14, 31, 31, 45, 60, 90, 90, 120, 180, 180, 365, 365, 1000)


def _clock(chance):
    """A time of day, with most payments in the afternoon."""
    return chance.triangular(0, 24, 15) * HOUR // SECOND * SECOND


def _keys(chance, numbers):
    prefix, salt = chance.pick("C", "tx_", "ch_3N"), chance.getrandbits(120) | 1
    spell = chance.pick(
        lambda number: number + 1,
        lambda number: 4_000_000_000_000_000 + number * salt % 10**14,
        lambda number: f"{number:07}",
        lambda number: f"{prefix}{number}",
        lambda number: f"{prefix}{number * salt % 2**48:012x}",
        lambda number: str(uuid.UUID(int=(number + 1) * salt % 2**128)),
    )
    return pa.array(map(spell, numbers))
