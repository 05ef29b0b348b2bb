"""Simulated card payments, after the model that the Fraud Detection Handbook describes."""

import math
from collections.abc import Iterator
from datetime import date

import numpy as np
import polars as pl

from fraudfold.columns import Array
from fraudfold.datasets.options import SimulateConfig
from fraudfold.durations import DAY, EPOCH, parse_duration
from fraudfold.errors import InputError, check_count
from fraudfold.options import keywords

_MOST_ROWS = 250_000_000
_SECONDS = 86_400

# The published population. Reach and compromises are scaled from it, so that any size has its mix of fraud.
_CARDS, _TERMINALS, _REACH = 5_000, 10_000, 5.0


@keywords(SimulateConfig)
def simulate(config: SimulateConfig) -> pl.DataFrame:
    """Simulate card payments in time order, about two per card and day, of which about 0.84% are fraud.

    TX_FRAUD_SCENARIO tells the frauds apart: 1, an amount above 220; 2, a terminal compromised for
    28 days; 3, a card compromised for 14 days, a third of whose payments are five times as large.

    The same seed gives the same rows, with or without report times (TX_REPORTED). Their delays are
    log-normal: one in ten is over 3.6 times the median. A fraud that is reported after the last day looks
    genuine, as it would in an export made on that day, unless the labels are final.

    >>> simulate(cards=50, terminals=100, days=10).columns[:4]
    ['TRANSACTION_ID', 'TX_DATETIME', 'CUSTOMER_ID', 'TERMINAL_ID']
    """
    cards = check_count(config.cards, "--cards", most=2_000_000)
    terminals = check_count(config.terminals, "--terminals", most=4_000_000)
    days, delay = check_count(config.days, "--days", most=3_660), config.report_delay
    if (rows := 2 * cards * days) > _MOST_ROWS:
        raise InputError(
            f"{cards:,} cards over {days:,} days make about {rows:,} rows, and the limit is {_MOST_ROWS:,}. "
            "Lower --cards or --days."
        )
    seed = check_count(config.seed, "--seed", least=0, most=2**63)
    opening = _first_day(config.start) * _SECONDS
    median = None if delay is None else parse_duration(delay, "--report-delay").total_seconds()
    payments, reports = np.random.default_rng(seed).spawn(2)
    horizon = math.inf if config.final_labels else days * _SECONDS

    def moment(name: str) -> pl.Expr:
        return ((pl.col(name).cast(pl.Int64) + opening) * 1_000_000).cast(pl.Datetime("us"))

    frames, count = [], 0
    for day in _days(cards, terminals, days, payments):
        scenario = day.pop("TX_FRAUD_SCENARIO")
        columns = {"TRANSACTION_ID": np.arange(count, count + len(scenario)), **day}
        late = {}
        if median is not None:
            frauds = np.flatnonzero(scenario)
            reported = np.full(len(scenario), np.nan)
            reported[frauds] = day["TX_DATETIME"][frauds] + median * reports.lognormal(size=len(frauds))
            unreported = reported >= horizon
            scenario[unreported], reported[unreported] = 0, np.nan
            late = {"TX_REPORTED": reported}
        columns |= {"TX_FRAUD": (scenario > 0).astype(np.int8), "TX_FRAUD_SCENARIO": scenario, **late}
        frame = pl.DataFrame(columns, nan_to_null=True)
        frames.append(frame.with_columns(map(moment, ["TX_DATETIME", *late])))
        count += len(scenario)
    # Joining the days into one block would double the peak memory, which only small tables can afford.
    return pl.concat(frames, rechunk=count < 5_000_000)


def _first_day(start: str | date) -> int:
    try:
        return (date.fromisoformat(str(start)[:10]) - EPOCH.date()) // DAY
    except ValueError:
        raise InputError(f"`--start {start}` is not a date. Write it as 2018-04-01.") from None


def _days(cards: int, terminals: int, days: int, rng: np.random.Generator) -> Iterator[dict[str, Array]]:
    """Each day's payments, with times in seconds from the start."""
    nearby, counts = _neighbourhoods(cards, terminals, rng)
    firsts = np.cumsum(counts) - counts
    usual, rate = rng.uniform(5, 100, cards), rng.uniform(0, 4, cards)
    bad_terminals = _compromised(terminals, 2 * terminals / _TERMINALS, 28, rng)
    bad_cards = _compromised(cards, 3 * cards / _CARDS, 14, rng)
    for day in range(days):
        card = np.repeat(np.arange(cards, dtype=np.int32), rng.poisson(rate))
        second = rng.normal(_SECONDS / 2, 20_000, len(card)).astype(np.int64)
        # One sort of packed keys orders the day by time, then card, the same way on every machine.
        second, card = np.divmod(np.sort((second * cards + card)[(second > 0) & (second < _SECONDS)]), cards)
        terminal = nearby[firsts[card] + rng.integers(counts[card])]
        amount = rng.normal(usual[card], usual[card] / 2)
        negative = amount < 0
        amount[negative] = rng.uniform(0, 2 * usual[card[negative]])
        amount = amount.round(2)

        scenario = (amount > 220).astype(np.int8)
        scenario[next(bad_terminals)[terminal]] = 2
        exposed = np.flatnonzero(next(bad_cards)[card])
        stolen = exposed[rng.random(len(exposed)) < 1 / 3]
        scenario[stolen] = 3
        amount[stolen] = (5 * amount[stolen]).round(2)
        yield {
            "TX_DATETIME": second + day * _SECONDS,
            "CUSTOMER_ID": card.astype(np.int32),
            "TERMINAL_ID": terminal,
            "TX_AMOUNT": amount,
            "TX_FRAUD_SCENARIO": scenario,
        }


def _neighbourhoods(cards: int, terminals: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The terminals within each card's reach, end to end, and how many each card has."""
    from scipy.spatial import KDTree  # slow to import, and reading files does not need it

    homes, tree = rng.uniform(0, 100, (cards, 2)), KDTree(rng.uniform(0, 100, (terminals, 2)))
    reach = np.maximum(_REACH * math.sqrt(_TERMINALS / terminals), tree.query(homes)[0] * 1.001)
    found = []
    counts: list[int] = []
    for first in range(0, cards, 10_000):  # the tree answers in Python lists, which are large
        batch = slice(first, first + 10_000)
        lists = tree.query_ball_point(homes[batch], reach[batch], return_sorted=True)
        found.append(np.concatenate(lists).astype(np.int32))
        counts += map(len, lists)
    return np.concatenate(found), np.array(counts)


def _compromised(size: int, daily: float, lasting: int, rng: np.random.Generator) -> Iterator[Array]:
    """Day by day, which members are compromised. Fractions of a compromise carry over to the next day."""
    left, owed = np.zeros(size, dtype=np.int8), rng.random()
    while True:
        new, owed = divmod(owed + daily, 1)
        left[rng.integers(size, size=int(new))] = lasting
        active = left > 0
        yield active
        left -= active
