"""A monitor, in worlds whose final labels are known. benchmarks/monitor.py measures how often it is right."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import monitored
import numpy as np
import polars as pl
import pytest
from monitored import LATE
from msgspec import structs

import fraudfold as ff
from fraudfold.monitoring.projection import DRAWS, Stratum
from fraudfold.serving.track_record import Tally


@cache
def model():
    return ff.load(monitored.trained(LATE, 0, models="boosted n_estimators=100").save("model"))


def export(days=30, **month):
    return replace(LATE, days=LATE.days + days).export(monitored.month(LATE, 0, **month))


def codes(check):
    return {each.code for each in check.findings}


def test_healthy_months_hold_and_their_projections_come_true():
    checks = [monitored.monitor(model(), LATE, seed, monitored.month(LATE, seed), 30) for seed in range(12)]
    verdicts = [check.verdict for check, _ in checks]
    assert verdicts.count("degraded") <= 1 and verdicts.count("holding") >= 9
    assert np.mean([[*monitored.held(*each).values()] for each in checks]) >= 0.9
    widths = [
        check.results["estimates"]["recall"]["high"] - check.results["estimates"]["recall"]["low"]
        for check, _ in checks
    ]
    assert max(widths) < 0.3


def test_an_attack_that_moves_no_input_is_found_within_three_weeks():
    for seed in range(3):
        check, final = monitored.monitor(model(), LATE, seed, monitored.month(LATE, seed, attack=True), 21)
        assert (check.verdict, codes(check)) == ("degraded", {"missed_fraud"})
        assert check.results["estimates"]["recall"]["value"] == pytest.approx(final["recall"], abs=0.1)


def test_after_three_days_it_is_too_early_and_later_reports_have_no_say():
    as_of = replace(LATE, days=LATE.days + 3).end.item()
    early, cut = ff.monitor(model(), export(3), as_of=as_of), ff.monitor(model(), export(30), as_of=as_of)
    assert early.verdict == "too early to tell"
    assert early.results == cut.results


def test_once_all_reports_are_in_the_projection_is_the_count():
    orders = monitored.month(LATE, 0)
    check, final = monitored.monitor(model(), LATE, 0, orders, 2000)
    for name, true in final.items():
        assert check.results["estimates"][name]["value"] == pytest.approx(true, rel=0.02)


def test_what_is_due_is_the_sum_of_probability_times_the_share_reported():
    rows, as_of, record = export(), replace(LATE, days=LATE.days + 30).end.item(), model().record
    due = 0
    for time, p in model().score(rows).filter(~pl.col("alert")).select("time", "probability").iter_rows():
        whole, part = divmod((as_of - time).total_seconds() / 86_400, 1)
        due += p * (record.curve.share[int(whole)] * (1 - part) + record.curve.share[int(whole) + 1] * part)
    found = ff.monitor(model(), rows, as_of=as_of).results["reports"]["other"]
    assert found["expected"] == pytest.approx(due * record.other.reports / record.other.due)
    assert record.curve.share[12] == pytest.approx(0.5, abs=0.06)


def test_a_cumulative_label_file_gives_what_a_column_does():
    rows = export()
    earlier = LATE.export(LATE.orders_of(0)).filter(is_fraud=1)
    reports = pl.concat([earlier, rows.filter(is_fraud=1)]).select("order_id", "reported_at")
    by_file = ff.monitor(model(), rows.drop("is_fraud", "reported_at"), labels=reports)
    assert by_file.results == ff.monitor(model(), rows).results


def test_without_labels_it_judges_alerts_and_inputs():
    rows = export().drop("is_fraud", "reported_at")
    quiet = ff.monitor(model(), rows)
    assert (quiet.verdict, quiet.results["estimates"], codes(quiet)) == ("too early to tell", {}, set())
    loud = ff.monitor(model(), rows.with_columns(pl.col("basket_risk") + 3, channel=pl.lit("web")))
    assert (loud.verdict, codes(loud)) == ("degraded", {"alerts_moved", "inputs_moved"})
    moved = {each["column"]: each for each in loud.results["inputs"] if each["moved"]}
    assert moved.keys() == {"basket_risk", "channel"}
    assert (moved["channel"]["values"], moved["channel"]["share"]) == ("web", 1)


def test_alerts_that_are_never_reported_and_a_broken_column_are_degradations():
    rows = export()
    cleared = rows.with_columns(is_fraud=pl.when(model().score(rows)["alert"]).then(0).otherwise("is_fraud"))
    assert "false_alerts" in codes(ff.monitor(model(), cleared))
    cents = ff.monitor(model(), rows.with_columns(pl.col("amount") * 100))
    assert cents.verdict == "degraded" and "amount is on another scale" in cents.results["reason"]


def test_payments_from_before_the_model_are_not_judged():
    both = pl.concat([LATE.export(LATE.orders_of(0)), export()])
    assert ff.monitor(model(), both).results["reports"] == ff.monitor(model(), export()).results["reports"]
    with pytest.raises(ff.InputError, match="has no payment from 2024-10-27"):
        ff.monitor(model(), both.head(5000))


def test_without_a_curve_young_reports_are_counted_but_are_no_evidence():
    rows = pl.DataFrame({"fraud": [True] * 30 + [False] * 70}).with_columns(
        probability=0.01, reported_share=0.0, loss=1.0, card=None
    )
    young = Stratum(rows, Tally(0, 0, 0, 0), np.zeros(DRAWS), np.random.default_rng(0))
    assert (young.rate.now.reports, young.frauds.min(), np.median(young.frauds)) == (0, 30, 30)


def test_a_model_without_a_record_says_what_it_cannot_check():
    check = ff.monitor(structs.replace(model(), record=None), export())
    assert {"no_profile", "no_report_curve"} <= codes(check)
    assert check.results["alerts"]["expected"] is None and "Verdict" in str(check) and check.report()


def test_the_command_writes_a_page_and_has_a_status_of_its_own_for_degraded():
    model().save("saved")
    export(attack=True).write_csv("<b>month.csv")
    command = [sys.executable, "-m", "fraudfold", "monitor", "saved", "<b>month.csv", "--out", "check"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (3, "")
    assert (
        "Degraded." in done.stdout
        and json.loads(Path("check/results.json").read_text())["verdict"] == "degraded"
    )
    assert "<b>month" not in Path("check/report.html").read_text()
    with pytest.raises(ff.InputError, match="holds other files"):
        ff.monitor(model(), export(), out="saved", overwrite=True)


def test_no_report_at_all_is_no_degradation():
    rows, earlier = (
        export(2).drop("is_fraud", "reported_at"),
        LATE.export(LATE.orders_of(0)).filter(is_fraud=1),
    )
    for each in (model(), structs.replace(model(), record=None)):
        check = ff.monitor(
            each, rows, labels=earlier.select("order_id", "reported_at"), as_of=rows["created_at"].max()
        )
        assert (check.verdict, check.results["reports"]["other"]["count"]) == ("too early to tell", 0)


def test_stale_labels_date_from_their_newest_report_and_hide_no_attack():
    fresh, stale = (
        export(attack=True),
        export(15, attack=True).filter(is_fraud=1).select("order_id", "reported_at"),
    )
    check = ff.monitor(model(), fresh.drop("is_fraud", "reported_at"), labels=stale)
    assert check.results["data"]["as_of"] == stale["reported_at"].max().isoformat()
    assert {"quiet_labels", "missed_fraud"} <= codes(check)


def test_a_column_that_broke_last_week_is_a_degradation():
    late = pl.col("created_at") > pl.col("created_at").max().dt.offset_by("-8d")
    check = ff.monitor(model(), export().with_columns(pl.when(~late).then("distance")))
    assert (
        check.verdict == "degraded"
        and "In the last week of the frame, distance is blank" in check.results["reason"]
    )


def test_declined_alerts_are_projected_from_their_probabilities_and_the_fee_counts():
    world = replace(LATE, declined=0.002)
    saved = monitored.trained(world, 0, models="boosted n_estimators=100", fraud_fee=100)
    orders = monitored.month(world, 0)
    orders = orders.with_columns(stopped=saved.score(world.next_month(orders))["alert"])
    check = ff.monitor(saved, replace(world, days=world.days + 30).export(orders))
    found, frauds = check.results["estimates"], orders.filter("fraud")
    assert "declines_projected" in codes(check) and check.verdict != "degraded"
    assert found["recall"]["value"] == pytest.approx(frauds["stopped"].mean(), abs=0.12)
    assert found["lost"]["low"] < (frauds["amount"] + 100).sum() < found["lost"]["high"]


def test_a_sample_is_refused():
    weighted = structs.replace(
        model(),
        schema=replace(
            model().schema,
            roles=replace(model().schema.roles, weight="w"),
            kinds=model().schema.kinds | {"w": "number"},
        ),
    )
    assert ff.monitor(weighted, export().with_columns(w=1)).verdict == ff.monitor(model(), export()).verdict
    with pytest.raises(ff.InputError, match="is a sample"):
        ff.monitor(weighted, export().with_columns(w=20 - 19 * pl.col("is_fraud")))


def test_reports_that_match_nothing_are_never_taken_for_health():
    rows = export(12, attack=True)
    reports, rows = (
        rows.filter(is_fraud=1).select("order_id", "reported_at"),
        rows.drop("is_fraud", "reported_at"),
    )
    with pytest.raises(ff.InputError, match="match no transaction"):
        ff.monitor(model(), rows, labels=reports.with_columns(pl.format("ch_{}", "order_id")))
    code = pl.col("order_id").cast(pl.String).str.zfill(6).str.replace_all("0", "a").str.reverse()
    ours, theirs = (
        rows.with_columns(order_id=prefix + code) for rows, prefix in ((rows, "TXN"), (reports, "CBK"))
    )
    with pytest.raises(ff.InputError, match="match no transaction"):
        ff.monitor(model(), ours, labels=theirs)
    earlier = LATE.export(LATE.orders_of(0)).filter(is_fraud=1).select(reports.columns)
    old = ff.monitor(model(), rows, labels=earlier)
    assert (old.verdict, codes(old)) == ("too early to tell", {"quiet_labels"})


def test_an_older_history_does_not_take_back_the_periods_reports():
    assert ff.monitor(model(), export(), export(20)).results == ff.monitor(model(), export()).results


def test_a_mistyped_report_date_and_a_history_with_the_times_change_no_projection():
    rows = export()
    plain, reports = (
        ff.monitor(model(), rows).results["estimates"],
        rows.filter(is_fraud=1).select("order_id", "reported_at"),
    )
    assert ff.monitor(model(), rows.drop("reported_at"), ff.read(rows)).results["estimates"] == plain
    typo = reports.head(1).with_columns(order_id=10**6, reported_at=pl.datetime(2099, 1, 1))
    labels = pl.concat([reports, typo], how="vertical_relaxed")
    assert (
        ff.monitor(model(), rows.drop("is_fraud", "reported_at"), labels=labels).results["estimates"] == plain
    )


def test_old_reports_whose_ids_have_fewer_digits_are_passed_over():
    rows = (
        export(2)
        .drop("is_fraud", "reported_at")
        .with_columns(order_id=pl.format("TXN{}", pl.col("order_id") + 10**6))
    )
    old = (
        LATE.export(LATE.orders_of(0))
        .filter(is_fraud=1)
        .select("reported_at", order_id=pl.format("TXN{}", "order_id"))
    )
    assert "unmatched_reports" not in codes(ff.monitor(model(), rows, labels=old))
