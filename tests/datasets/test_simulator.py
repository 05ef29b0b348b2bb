from datetime import datetime, timedelta

import polars as pl
import pytest

from fraudfold.data.read import read
from fraudfold.datasets.simulator import simulate
from fraudfold.errors import InputError

SMALL = {"cards": 500, "terminals": 1000, "days": 60}


def test_the_default_run_resembles_the_published_one():
    frame = simulate()
    assert frame.height == pytest.approx(1_754_155, rel=0.03)
    scenarios = dict(frame["TX_FRAUD_SCENARIO"].value_counts().rows())
    assert [scenarios[number] for number in (1, 2, 3)] == pytest.approx([973, 9_077, 4_631], rel=0.12)
    assert frame["TX_DATETIME"].is_sorted()
    assert frame.filter(pl.col("TX_AMOUNT") > 220)["TX_FRAUD"].min() == 1


@pytest.mark.parametrize(("cards", "terminals", "seeds"), [(50, 100, 12), (1000, 300, 2), (500, 20_000, 2)])
def test_the_fraud_rate_holds_at_any_size(cards, terminals, seeds):
    runs = pl.concat(simulate(cards=cards, terminals=terminals, seed=seed) for seed in range(seeds))
    assert runs["TX_FRAUD"].mean() == pytest.approx(0.0084, rel=0.2)


def test_a_seed_gives_the_same_rows_with_or_without_reports():
    plain = simulate(**SMALL)
    assert plain.equals(simulate(**SMALL, report_delay="5d", final_labels=True).drop("TX_REPORTED"))
    assert not plain.equals(simulate(**SMALL, seed=1))


def test_reports_are_skewed_around_their_median_and_stop_at_the_export():
    final = simulate(**SMALL, report_delay="5d", final_labels=True).filter(TX_FRAUD=1)
    days = (final["TX_REPORTED"] - final["TX_DATETIME"]) / pl.Series([timedelta(days=1)])
    assert days.median() == pytest.approx(5, rel=0.2)
    assert days.mean() > 1.3 * days.median()
    exported = simulate(**SMALL, report_delay="5d")
    assert exported.filter(TX_FRAUD=1).equals(final.filter(pl.col("TX_REPORTED") < datetime(2018, 5, 31)))
    assert read(exported).roles.label_time == "TX_REPORTED"


def test_the_smallest_world_works():
    assert simulate(cards=1, terminals=1, days=30, start="2024-02-28")["TX_DATETIME"].min().year == 2024


@pytest.mark.parametrize(
    "options",
    [
        {"cards": 0},
        {"days": 2.5},
        {"terminals": 10**9},
        {"seed": -1},
        {"start": "May"},
        {"cards": 10**6, "days": 999},
    ],
)
def test_absurd_settings_name_their_keyword(options):
    with pytest.raises(InputError, match=f"{next(iter(options))}="):
        simulate(**options)
