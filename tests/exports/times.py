"""The ways in which an export writes its times."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa

SECOND, MINUTE, HOUR, DAY = (timedelta(seconds=count) for count in (1, 60, 3600, 86400))
NAMES = ["timestamp", "created_at", "Transaction Date", "TX_DATETIME", "Datum", "fecha", "event_ts", "when"]
ZONES = ["UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata", "Australia/Sydney"]
PATTERNS = [
    ("%Y-%m-%d %H:%M:%S", SECOND, {}),
    ("%Y-%m-%dT%H:%M:%S.000Z", SECOND, {}),
    ("%Y-%m-%d %H:%M:%S UTC", SECOND, {}),
    ("%Y/%m/%d %H:%M", MINUTE, {}),
    ("%Y%m%d%H%M%S", SECOND, {}),
    ("%d %b %Y %I:%M %p", MINUTE, {}),
    ("%d/%m/%Y %H:%M", MINUTE, {"date_order": "dmy"}),
    ("%d.%m.%Y %H:%M:%S", SECOND, {"date_order": "dmy"}),
    ("%m/%d/%Y %I:%M:%S %p", SECOND, {"date_order": "mdy"}),
    ("%m/%d/%y %H:%M", MINUTE, {"date_order": "mdy"}),
    ("%H:%M on %d.%m.%Y", MINUTE, {"time_format": "%H:%M on %d.%m.%Y"}),
    ("%Y-%m-%d", DAY, {}),
    ("%Y%m%d", DAY, {}),
    ("%b %d, %Y", DAY, {}),
    ("%d/%m/%Y", DAY, {"date_order": "dmy"}),
    ("%m/%d/%Y", DAY, {"date_order": "mdy"}),
]


@dataclass
class Spelling:
    """`columns` hold the payments' time. `write` spells any other times of the same export."""

    columns: dict
    write: Callable
    grain: timedelta = SECOND
    answers: dict = field(default_factory=dict)
    dated: bool = True


def each(spell, dtype=None):
    return lambda times: pa.array([None if time is None else spell(time) for time in times], dtype)


def pattern(text):
    return each(lambda time: time.strftime(text), pa.string())


def spell_times(chance, times):
    kinds = {_text: 8, _native: 5, _unix: 2, _serial: 1, _offsets: 2, _split: 2, _coarse: 1, _none: 1}
    (kind,) = chance.choices(list(kinds), list(kinds.values()))
    spelling = kind(chance, times, chance.choice(NAMES))
    if spelling.columns:
        spelling.answers["time"] = list(spelling.columns)
    return spelling


def _text(chance, times, name):
    text, grain, answers = chance.choice(PATTERNS)
    write = pattern(text)
    if chance.odds(0.12):
        zone, grain, answers = ZoneInfo(chance.choice(ZONES)), SECOND, {}
        write = each(lambda time: time.replace(tzinfo=UTC).astimezone(zone).isoformat(), pa.string())
    return Spelling({name: write(times)}, write, grain, dict(answers))


def _native(chance, times, name):
    zone = chance.choice([*ZONES, "+05:30"]) if chance.odds(0.4) else None
    write, grain = each(lambda time: time, pa.timestamp(chance.pick("s", "ms", "us", "ns"), zone)), SECOND
    if chance.odds(0.15):
        write, grain = each(datetime.date, pa.date32()), DAY
    return Spelling({name: write(times)}, write, grain)


def _unix(chance, times, name):
    unit, scale = chance.pick(("s", 1), ("s", 1.0), ("ms", 1000), ("us", 10**6))
    dtype = pa.float64() if isinstance(scale, float) else pa.int64()
    write = each(lambda time: (time - datetime(1970, 1, 1)) // SECOND * scale, dtype)
    return Spelling({name: write(times)}, write, answers={"time_unit": unit})


def _serial(chance, times, name):
    write = each(lambda time: round((time - datetime(1899, 12, 30)) / DAY, 6), pa.float64())
    return Spelling({name: write(times)}, write, answers={"time_unit": "excel"})


def _offsets(chance, times, _):
    start = datetime.combine(min(times), datetime.min.time())
    name, unit, grain = chance.pick(
        ("Time", "s", SECOND),
        ("TransactionDT", "s", SECOND),
        ("elapsed_minutes", "min", MINUTE),
        ("step", "h", HOUR),
        ("day", "d", DAY),
    )
    write = each(lambda time: (time - start) // grain, pa.int64())
    return Spelling({name: write(times)}, write, grain, {"time_unit": unit}, dated=False)


def _split(chance, times, _):
    parts = {name: each(lambda time, name=name: getattr(time, name)) for name in ("year", "month", "day")}
    parts, grain, answers = chance.pick(
        ({"Date": pattern("%Y-%m-%d"), "Time": pattern("%H:%M:%S")}, SECOND, {}),
        ({"Datum": pattern("%d.%m.%Y"), "Uhrzeit": pattern("%H:%M")}, MINUTE, {"date_order": "dmy"}),
        ({"txn_date": each(datetime.date), "txn_time": each(datetime.time)}, SECOND, {}),
        (parts, DAY, {}),
        (parts | {"hour": each(lambda time: time.hour)}, HOUR, {}),
    )
    columns = {name: write(times) for name, write in parts.items()}
    return Spelling(columns, pattern("%Y-%m-%d %H:%M:%S"), grain, answers)


def _coarse(chance, times, _):
    name, text, days = chance.pick(("month", "%Y-%m", 31), ("period", "%b %Y", 31), ("week", "%G-W%V", 7))
    return Spelling({name: pattern(text)(times)}, pattern("%Y-%m-%d"), days * DAY)


def _none(*_):
    return Spelling({}, pattern("%Y-%m-%d"), dated=False)
