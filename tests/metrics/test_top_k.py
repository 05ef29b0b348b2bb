from collections import defaultdict
from datetime import date, datetime, timedelta, timezone
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from metrics.scored_rows import scored_rows, weights

from fraudfold import metrics
from fraudfold.errors import InputError


def replay(y, score, weight, card, day, k):
    """Precision and recall for each day, by working down its cards in exact arithmetic."""
    days = defaultdict(lambda: defaultdict(list))
    for row in np.flatnonzero(weight):
        days[day[row]][card[row]].append(row)
    uncaught, figures = defaultdict(lambda: Fraction(1)), []
    for _, cards in sorted(days.items()):
        tied, mass = defaultdict(list), {}
        fraudulent = {name for name, rows in cards.items() if y[rows].any()}
        for name, rows in cards.items():
            counted = [Fraction(str(round(weight[row], 6))) for row in rows if y[row] == y[rows].max()]
            mass[name] = uncaught[name] * sum(counted) / len(counted)
            tied[score[rows].max()].append(name)
        left, hits = Fraction(k), 0
        for _, names in sorted(tied.items(), reverse=True):
            if total := sum(mass[name] for name in names):
                share = min(1, left / total)
                left -= share * total
                for name in fraudulent.intersection(names):
                    hits += mass[name] * share
                    uncaught[name] *= 1 - share
        present = sum(mass[name] for name in fraudulent)
        figures.append((float(hits / k), float(hits / present) if present else np.nan))
    return np.array(figures)


def assert_replayed(rows, ks):
    y, score, card, day = (rows[name] for name in ("y", "score", "card", "day"))
    table = metrics.Days(y, day=day, card=card, weight=rows["weight"]).top(score, ks)
    for k in ks:
        ours = table.filter(k=k)
        by_card = replay(y, score, weights(rows), card, day, k)
        by_row = replay(y, score, weights(rows), np.arange(len(y)), day, k)
        np.testing.assert_allclose(ours["card_precision", "card_recall"], by_card, atol=1e-9)
        np.testing.assert_allclose(ours["precision"], by_row[:, 0], atol=1e-9)


@given(scored_rows(), st.lists(st.integers(1, 6), min_size=1, max_size=3))
def test_daily_metrics_equal_a_slow_replay(rows, ks):
    assert_replayed(rows, ks)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("decimals", [0, 1, 2])
def test_days_too_long_to_rank_whole_equal_the_replay(payments, decimals, weighted):
    rows = payments | {"score": payments["score"].round(decimals), "day": payments["day"] // 3}
    assert_replayed(rows if weighted else rows | {"weight": None}, [1, 5, 20])


def test_tied_cards_share_the_slot():
    for y in np.eye(4, dtype=int):
        assert metrics.card_precision(y, [0.5] * 4, card=list("abcd"), day=[1] * 4, k=1) == 0.25


def test_a_card_is_caught_only_once():
    rows = {"y": [1, 0, 1, 0], "score": [0.9, 0.5] * 2, "card": list("abab"), "day": [1, 1, 2, 2], "k": 1}
    assert metrics.card_precision(**rows) == 0.5
    assert metrics.card_recall(**rows) == 1


def test_empty_slots_count_against_precision():
    assert metrics.card_precision([1, 0], [0.9, 0.1], card=["a", "b"], day=[1, 1], k=4) == 0.25


@pytest.mark.parametrize(
    "card",
    [
        [None, None, "a"],
        [np.nan, np.nan, "a"],
        np.array([np.nan, np.nan, 1.0]),
        pl.Series([None, None, None]),
        pl.Series([None, None, "a"], dtype=pl.Categorical),
        pd.Series([None, None, "a"]),
        pd.Series([None, None, "a"], dtype="category"),
        pd.Series([2**60, 2**60 + 1, None], dtype="Int64"),
        pl.Series([2**60, 2**60 + 1, None]),
        np.array([-5, 10**15, 3]),
    ],
)
def test_blank_cards_and_long_numbers_stay_apart(card):
    assert metrics.card_precision([1, 1, 0], [3, 2, 1], card=card, day=[0, 0, 0], k=2) == 1


TIMES = [
    datetime(2024, 1, 9, 1),
    datetime(2024, 1, 9, 23),
    datetime(2024, 1, 10, 1),
    datetime(2024, 1, 10, 23),
]


@pytest.mark.parametrize(
    "day",
    [
        [9.1, 9.9, 10.1, 10.9],
        ["day9", "day9", "day10", "day10"],
        TIMES,
        [time.date() for time in TIMES],
        [time.isoformat() for time in TIMES],
        [time.replace(tzinfo=timezone(timedelta(hours=9))) for time in TIMES],
        np.array(TIMES, dtype="datetime64[s]"),
        list(np.array(TIMES, dtype="datetime64[s]")),
        pd.Series(TIMES),
        pd.Series(TIMES).dt.tz_localize("Asia/Tokyo"),
        pl.Series(TIMES).dt.replace_time_zone("Asia/Tokyo"),
    ],
)
def test_days_of_any_type_are_cut_and_ordered_alike(day):
    table = metrics.Days([1, 0, 1, 1], day=day, card=list("abab")).top([2, 1, 2, 1], [1])
    assert table["card_precision", "card_recall"].rows() == [(1, 1), (1, 1)]


def test_the_table_has_a_row_per_k_and_day():
    table = metrics.Days([1, 0, 0, 0], day=TIMES).top([4, 3, 2, 1], [2, 1])
    first, second = date(2024, 1, 9), date(2024, 1, 10)
    assert table.columns == ["k", "day", "precision"]
    assert table.rows() == [(2, first, 0.5), (2, second, 0), (1, first, 1), (1, second, 0)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"k": 0}, "k must be a whole number of 1 or more, not 0"),
        ({"k": 2.5}, "not 2.5"),
        ({"day": [1, None]}, "day must be filled in, but 1 of 2"),
        ({"card": None}, "needs cards"),
        ({"card": ["a"]}, "card has 1 values but y has 2"),
    ],
)
def test_mistakes_are_explained(change, message):
    with pytest.raises(InputError, match=message):
        metrics.card_precision([1, 0], [2, 1], **{"card": ["a", "b"], "day": [1, 1]} | change)
