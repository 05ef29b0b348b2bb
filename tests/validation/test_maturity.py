from datetime import datetime

import numpy as np
import polars as pl
import pytest
from histories import START
from late_labels import advice, world
from replay import DAY
from scipy import stats

import fraudfold as ff
from fraudfold.columns import CARD, REPORTED, TIME
from fraudfold.validation.label_delay import plan_delay
from fraudfold.validation.options import SplitOptions
from fraudfold.validation.planner import make_plan
from fraudfold.validation.scores_plan import plan_for_scores


def lognormal(median, spread=1.0):
    return lambda random, count: random.lognormal(np.log(median), spread, count)


def two_waves(late_share, first, last):
    """Customers report within days; the rest comes as chargebacks."""
    return lambda random, count: np.where(
        random.random(count) < late_share, random.uniform(first, last, count), random.exponential(2, count)
    )


def timing(tx, **options):
    return plan_delay(tx, SplitOptions(**options))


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
            assert 30 <= timing(tx).timing.delay / DAY <= 60
        except ff.InputError as question:
            # The wait on offer is one that fits, and the plan then owns up to what it may lack.
            plan = make_plan(tx, SplitOptions(**advice(question, "too young")))
            last, age = plan.folds[-1], plan.timing.as_of - plan.folds[-1].start
            late = (waits(np.random.default_rng(0), 10**4) > age / DAY).mean()
            assert not plan.maturity.settled
            assert plan.unreported(last.start, last.end)[1] > late


def test_a_handful_of_reports_is_a_question(export):
    with pytest.raises(ff.InputError, match=r"too few report times \(\d\).*delay="):
        timing(export(400, 1000, rate=0.005, waits=lognormal(3)))


def test_a_dated_list_of_accounts_is_asked_how_far_back_a_report_reaches(export):
    rows = export(400, 20_000, cards=500).rows.select("time", "card").collect()
    days = np.random.default_rng(0).integers(5, 400, 150).tolist()
    stolen = pl.DataFrame({"card": range(150), "reported": [START + day * DAY for day in days]})
    labels = {"labels": stolen, "labels_on": "card"}
    with pytest.raises(ff.InputError, match=r"all its earlier payments.*lookback=.30d.*delay=") as question:
        make_plan(ff.read(rows, **labels), SplitOptions())
    assert "young" not in str(question.value)
    plan = make_plan(ff.read(rows, **labels, lookback="30d"), SplitOptions())
    assert plan.timing.delay / DAY == pytest.approx(27, abs=2)


def test_the_share_still_missing_is_the_truth(export):
    maturity = timing(export(400, 40_000, rate=0.5, waits=lognormal(5))).maturity
    truth = stats.lognorm(1, scale=5).sf(np.linspace(7, 14)).mean()
    assert maturity.missing(7, 14) == pytest.approx(truth, abs=0.015)


def test_reports_after_the_export_time_do_not_shape_the_curve(export):
    whole, early = (export(400, 20_000, waits=lognormal(5), labelled=day) for day in (None, 200))
    one, other = (timing(tx, as_of=START + 200 * DAY).maturity for tx in (whole, early))
    assert one.share.tolist() == other.share.tolist()


def test_a_thousand_frauds_reported_together_are_one_incident(export):
    rows = export(400, 2000, waits=lognormal(8)).rows.select("time", "card", "fraud", "reported").collect()
    spree = pl.select(
        time=START + 200 * DAY + pl.duration(minutes=pl.int_range(1000)),
        card=pl.lit(-1, pl.Int64),
        fraud=True,
        reported=START + 201 * DAY,
    )
    plain, robbed = (
        timing(ff.read(each, card="card", label="fraud", label_time="reported")).maturity
        for each in (rows, pl.concat([rows, spree], how="vertical_relaxed"))
    )
    assert robbed.incidents == plain.incidents + 1
    assert robbed.share == pytest.approx(plain.share, abs=0.02)


@pytest.mark.parametrize("planner", [make_plan, plan_for_scores])
@pytest.mark.parametrize(("days", "median"), [(120, 3), (120, 8), (180, 8)])
@pytest.mark.parametrize("size", [1, 3])
def test_some_months_with_a_few_hundred_frauds_need_no_flag(planner, days, median, size):
    for seed in range(4):
        made = world(seed, days, 2.5, median=median, size=size, report_times=True)
        plan = planner(made.tx, SplitOptions())
        assert plan.delay_source in ("measured", "shortened")
        assert plan.timing.delay / DAY >= made.delay / 2


@pytest.mark.parametrize("planner", [make_plan, plan_for_scores])
def test_one_month_is_not_asked_for_a_delay_that_could_not_fit(planner):
    made = world(0, 30, 200, median=8, report_times=True)
    plan = planner(made.tx, SplitOptions())
    last = plan.folds[-1]
    assert (plan.delay_source, plan.maturity.settled) == ("assumed", False)
    assert plan.unreported(last.start, last.end)[0] == pytest.approx(made.unreported(last), abs=0.1)


@pytest.mark.parametrize("report_times", [True, False])
@pytest.mark.parametrize("size", [1, 4])
def test_the_unreported_share_is_right_on_average_and_seldom_over_its_bound(report_times, size):
    found = []
    for seed in range(20):
        made = world(seed, 180, 20, median=10, size=size, report_times=report_times)
        plan = make_plan(made.tx, SplitOptions(delay="10d"))
        last = plan.folds[-1]
        assert (plan.timing.delay, plan.delay_source) == (10 * DAY, "given")
        found.append((*plan.unreported(last.start, last.end), made.unreported(last)))
    expected, bound, truth = np.array(found).T
    assert expected.mean() == pytest.approx(truth.mean(), abs=0.06)
    assert (truth > bound).sum() <= 2
    assert bound.mean() < truth.mean() + 0.4


def test_real_months_never_get_under_half_their_delay_nor_lack_more_than_their_bound(shared):
    folder = shared / "data/reported"
    rows = ff.read(folder / "transactions.csv", labels=folder / "labels.csv").rows
    rows = rows.select(time=TIME, card=CARD, reported=REPORTED).collect()
    months = pl.datetime_range(datetime(2017, 1, 1), datetime(2018, 2, 1), "1mo", eager=True).to_list()
    planned = 0
    for start, end in (pair for n in (3, 4, 6, 9) for pair in zip(months, months[n:], strict=False)):
        final = rows.filter(pl.col("time").is_between(start, end, closed="left"))
        seen = (pl.col("reported") < end).fill_null(False)
        export = final.with_columns(fraud=seen, reported=pl.when(seen).then("reported"))
        try:
            plan = make_plan(ff.read(export, card="card", label_time="reported"), SplitOptions())
        except ff.InputError as question:
            assert advice(question, "too young")
            continue
        planned, frauds, last = planned + 1, final.drop_nulls("reported"), plan.folds[-1]
        assert plan.timing.delay >= (frauds["reported"] - frauds["time"]).quantile(0.9) / 2
        lacking = frauds.filter(pl.col("time").is_between(last.start, last.end))["reported"] >= end
        assert lacking.sum() <= plan.unreported(last.start, last.end)[1] * len(lacking)
    assert planned >= 20
