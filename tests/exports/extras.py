"""The columns that come along with an export. None of them is a role, and none may stop a run."""

import uuid
from datetime import timedelta
from decimal import Decimal

import pyarrow as pa

from exports.times import DAY, HOUR, pattern


def extra_columns(chance, times, cards, frauds, write):
    """A few columns of each family, by name. `write` spells times as the export does."""
    rows = range(len(times))

    def draw(value, dtype=None):
        return lambda: pa.array(chance.holes([value() for _ in rows], chance.pick(0, 0, 0.05, 0.6)), dtype)

    def of_card(value):
        own = {card: value() for card in sorted(set(cards))}
        return [own[card] for card in cards]

    def words(*choices):
        return lambda: chance.choice(choices)

    def stray(value, *strays):
        share = chance.pick(0.002, 0.02, 0.3)
        return lambda: pa.array([chance.choice(strays) if chance.odds(share) else str(value()) for _ in rows])

    def later(most):
        return [time + chance.random() * most // HOUR * HOUR for time in times]

    def before(least, most):
        return of_card(lambda: min(times) - chance.randint(least, most) * DAY)

    def status(good, bad):
        return lambda: pa.array([bad if not fraud and chance.odds(0.06) else good for fraud in frauds])

    def small():
        return chance.randint(0, 90)

    numbers = {
        "distance_km": draw(lambda: round(chance.expovariate(0.1), 2), pa.float64()),
        "v1": draw(chance.gauss, pa.float32()),
        "ratio": draw(lambda: chance.pick(0.5, 1.25, 2.0, float("nan"), float("inf"), chance.random())),
        "items": draw(lambda: chance.randint(1, 9), chance.pick(pa.int8(), pa.uint16(), pa.uint64())),
        "mcc": draw(words(5411, 5812, 4829, 7995, 5999), pa.int32()),
        "online": draw(words(True, False), pa.bool_()),
        "balance": draw(lambda: Decimal(chance.randint(-(10**5), 10**7)) / 100, pa.decimal128(18, 2)),
        "big": draw(lambda: chance.getrandbits(64), pa.uint64()),
        "version": draw(lambda: 3, pa.int64()),
        "account_age": stray(small, "unknown", "n/a", "-", "NULL"),
        "limit": stray(lambda: chance.pick(500, 1000, 2500), "none", ">5000", "#N/A", "?"),
        "discount": draw(lambda: f"{small()}%"),
    }
    texts = {
        "city": draw(words("Zürich", "São Paulo", "Köln", "Saint-Denis, Réunion", "O'Fallon")),
        "zip": draw(lambda: f"{chance.randint(1000, 1040):05}"),
        "Device Type": lambda: draw(words("ios", "android", "web"))().dictionary_encode(),
        "entry mode (POS)": stray(lambda: chance.pick("05", "07", "81"), "B2", "C4"),
        "note": draw(words('said "urgent"', "two\nlines", "a;b|c", "=1+1", " ", "<b>gift</b>", "[/red]")),
        "empty": lambda: pa.nulls(len(times), chance.pick(pa.null(), pa.string(), pa.float64())),
        "status": status("Settled", "Refused"),
        "response": status("00", "05"),
        "ip_address": lambda: pa.array(of_card(lambda: f"10.{small()}.{small()}.{small()}")),
        "session": draw(lambda: str(uuid.UUID(int=chance.getrandbits(128))), pa.large_string()),
    }
    personal = {
        "email": lambda: pa.array(of_card(lambda: f"user{chance.getrandbits(24)}@example.com")),
        "Cardholder Name": lambda: pa.array(of_card(lambda: f"{chance.pick('Ana', 'Bo', 'Cy')} N{small()}")),
        "iban": lambda: pa.array(of_card(lambda: f"DE{chance.randrange(10**19, 10**20)}")),
        "phone": lambda: pa.array(of_card(lambda: f"+44 7700 9{chance.randrange(10**5):05}")),
        "dob": lambda: pa.array([time.date() for time in before(7000, 30000)]),
    }
    dates = {
        "settled_at": lambda: write(chance.holes(later(3 * DAY), 0.1)),
        "signup_date": lambda: chance.pick(write, pattern("%Y-%m-%d"))(before(1, 900)),
        "delivery_date": lambda: pattern(chance.pick("%d/%m/%Y", "%m/%d/%Y", "%d-%b-%y"))(later(9 * DAY)),
        "last_login": lambda: pa.array([time - small() * HOUR for time in times], pa.timestamp("ms", "UTC")),
        "closed_on": draw(words("9999-12-31", "0000-00-00", "unknown", "2021-05-04", "2020-11-30")),
        "card_expiry": lambda: pa.array(
            of_card(lambda: f"{chance.randint(1, 12):02}/{chance.randint(25, 31)}")
        ),
        "exported_at": lambda: write([max(times) + DAY] * len(times)),
        "local_clock": lambda: pa.array([time.time() for time in later(2 * HOUR)]),
        "session_length": draw(lambda: f"00:{chance.randint(0, 59):02}:{chance.randint(0, 59):02}"),
        "wait": draw(lambda: timedelta(seconds=small()), pa.duration(chance.pick("s", "ms", "ns"))),
    }
    nested = {
        "tags": draw(lambda: chance.some("abc", 2), pa.list_(pa.string())),
        "billing": draw(lambda: {"region": chance.pick("N", "S", None), "floor": small()}),
        "meta": draw(lambda: [("k", small())], pa.map_(pa.string(), pa.int64())),
        "digest": draw(lambda: chance.randbytes(8), pa.binary()),
    }
    families = [(numbers, 4), (texts, 3), (personal, 2), (dates, 2), (nested, 1)]
    return {name: family[name]() for family, most in families for name in chance.some(family, most)}
