import re

import numpy as np
import pytest
from histories import START
from replay import DAY
from scipy import stats

import fraudfold as ff
from fraudfold.validation import PlanRequest, label_timing


def lognormal(median, spread=1.0):
    return lambda random, count: random.lognormal(np.log(median), spread, count)


def two_waves(late_share, first, last):
    """Customers report within days; the rest comes as chargebacks."""
    return lambda random, count: np.where(
        random.random(count) < late_share, random.uniform(first, last, count), random.exponential(2, count)
    )


def timing(tx, **request):
    return label_timing(tx, PlanRequest(**request))


def test_the_curve_recovers_what_the_plain_distribution_hides(export):
    tx = export(120, 40_000, rate=0.5, waits=lognormal(12, 0.8))
    share = timing(tx, delay="7d").maturity.share
    days, truth = np.arange(100), stats.lognorm(0.8, scale=12).cdf
    assert share[:100] == pytest.approx(truth(days), abs=0.015)

    waits = tx.rows.collect().drop_nulls("reported")
    plain = ((waits["reported"] - waits["time"]) <= 12 * DAY).mean()
    assert plain > truth(12) + 0.03


def test_nothing_is_reported_before_the_quickest_report(export):
    tx = export(400, 600, rate=0.04, waits=lambda random, count: random.uniform(20, 40, count))
    assert not timing(tx).maturity.share[:20].any()


@pytest.mark.parametrize(
    ("days", "frauds", "waits", "p90"),
    [
        (400, 2000, lognormal(5), 18),
        (150, 2000, lognormal(5), 18),
        (60, 5000, lognormal(1), 4),
        (400, 3000, two_waves(0.3, 27, 60), 49),
    ],
)
def test_the_delay_is_measured_where_the_file_can_tell(export, days, frauds, waits, p90):
    plan = timing(export(days, 5 * frauds, rate=0.2, waits=waits))
    assert plan.delay_source == "measured"
    assert plan.timing.delay / DAY == pytest.approx(p90, rel=0.15, abs=1)
    assert not plan.timing.delay % DAY


@pytest.mark.parametrize("frauds", [60, 300, 5000])
@pytest.mark.parametrize("waits", [two_waves(0.2, 38, 60), two_waves(0.15, 29, 89), two_waves(0.12, 44, 74)])
def test_a_two_month_export_never_passes_49_days_off_as_5(export, frauds, waits):
    assert np.quantile(waits(np.random.default_rng(0), 10**6), 0.9) == pytest.approx(49, abs=1)
    for seed in range(5):
        tx = export(60, 4 * frauds, rate=0.25, waits=waits, seed=seed)
        try:
            days = timing(tx).timing.delay / DAY
        except ff.InputError as question:
            days = int(re.search(r"too young.*--delay (\d+)d", str(question))[1])
        assert 30 <= days <= 60


def test_a_handful_of_reports_is_a_question(export):
    with pytest.raises(ff.InputError, match=r"too few report times \(\d\).*--delay"):
        timing(export(400, 1000, rate=0.005, waits=lognormal(3)))


def test_the_share_still_missing_is_the_truth(export):
    maturity = timing(export(400, 40_000, rate=0.5, waits=lognormal(5))).maturity
    truth = stats.lognorm(1, scale=5).sf(np.linspace(7, 14)).mean()
    assert maturity.missing(7, 14) == pytest.approx(truth, abs=0.015)


def test_reports_after_the_export_time_do_not_shape_the_curve(export):
    whole, early = (export(400, 20_000, waits=lognormal(5), labelled=day) for day in (None, 200))
    one, other = (timing(tx, as_of=START + 200 * DAY).maturity for tx in (whole, early))
    assert one.share.tolist() == other.share.tolist()
