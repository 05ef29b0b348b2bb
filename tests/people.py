"""Made-up payments whose columns hold personal data under names that say nothing."""

from datetime import datetime, timedelta
from functools import cache
from random import Random

import polars as pl


def digits(random, count):
    return "".join(random.choices("123456789", k=count))


def word(random):
    return "".join(random.choice("bdgkrvz") + random.choice("aeiou") for _ in range(4)).title()


def card_number(random):
    body = "4" + digits(random, 14)
    doubled = "".join(str(int(digit) * (2 - place % 2)) for place, digit in enumerate(body))
    return body + str(-sum(map(int, doubled)) % 10)


IDENTIFIERS = {
    "a": lambda r: int(card_number(r)),
    "b": lambda r: float(card_number(r)),
    "c": lambda r: "{}{}{}{} {}{}{}{} {}{}{}{} {}{}{}{}".format(*card_number(r)),
    "d": lambda r: f"DE{digits(r, 20)}",
    "e": lambda r: f"{word(r)} {word(r)}",
    "f": lambda r: f"{word(r).lower()}@example.org",
    "g": lambda r: int(digits(r, 9)),
    "h": lambda r: f"{digits(r, 3)}-{digits(r, 2)}-{digits(r, 4)}",
    "i": lambda r: f"+49 171 {digits(r, 7)}",
    "j": lambda r: float("171" + digits(r, 7)),
    "k": lambda r: f"{digits(r, 2)} {word(r)} Street",
    "l": lambda r: f"{word(r)}weg {digits(r, 1)}",
    "m": lambda r: f"{digits(r, 8)}Z",
    "n": lambda r: f"QQ{digits(r, 6)}C",
    "previous_value": lambda r: int(card_number(r)),
}
ORDINARY = {
    "mcc": lambda r: 5000 + 7 * r.randrange(60),
    "bin": lambda r: 41_000_013 + 1237 * r.randrange(40),
    "country": lambda r: r.choice(["DE", "FR", "US", "United Kingdom"]),
    "product_name": lambda r: f"{r.choice('ABCDEF')}mber {r.choice('KLMNOP')}amp",
    "merchant_name": lambda r: f"{r.choice('ABCDEF')}cme {r.choice('KLMNOP')}arket",
    "email_domain": lambda r: f"mail{r.randrange(30)}.com",
    "issued_in": lambda r: r.choice("ABCDE") + r.choice("KLMNO"),
    "browser": lambda r: f"chrome 120.0.{6000 + r.randrange(30)}.109",
}


@cache
def payments(people, *, card=True, rows=3000):
    """Rows over 120 days from 2018-04-01. A few people have most of the fraud, so a model would name them."""
    random = Random(people)
    persons = [{name: make(random) for name, make in IDENTIFIERS.items()} for _ in range(people)]
    found = []
    for row in range(rows):
        who = random.randrange(people)
        fraud = random.random() < (0.3 if who % 5 == 0 else 0.04)
        time = datetime(2018, 4, 1) + timedelta(days=120 * row / rows, seconds=random.randrange(600))
        amount = round(random.lognormvariate(3.5 + fraud, 0.8), 2)
        own = {"id": row, "time": time, "card_id": 70_000 + who, "amount": amount, "is_fraud": int(fraud)}
        found.append(own | persons[who] | {name: make(random) for name, make in ORDINARY.items()})
    return pl.DataFrame(found).drop([] if card else ["card_id"])
