import copy
import html
import re
from dataclasses import replace
from datetime import datetime, timedelta

import polars as pl
import pytest
from msgspec import structs

import fraudfold as ff
from fraudfold.findings import FindingType
from fraudfold.report.html.page import page


def words(report):
    """What a reader sees, without the charts."""
    body = report[report.index("<body>") : report.index("</footer>")]
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", body)).split())


def sections(report):
    return re.findall(r'<section id="(\w+)"', report)


def test_a_full_run_has_every_section(swept):
    expected = "answer threshold selection ranking queue segments folds data findings"
    assert sections(swept.report()) == expected.split()


def test_sections_with_nothing_to_show_are_absent(bare, fraudless):
    assert not {"queue", "segments", "study"} & set(sections(bare.report()))
    assert "value caught" not in words(bare.report()) and "shuffled" not in words(bare.report())
    assert (
        "ranking" not in sections(fraudless.report())
        and "<input" not in fraudless.report().split("</footer>")[0]
    )


@pytest.mark.parametrize("name", ["swept", "bare", "studied", "silent", "fraudless", "undated"])
def test_links_lead_somewhere_and_nothing_undefined_leaks(name, request):
    report = request.getfixturevalue(name).report()
    assert set(re.findall(r'<a href="#(\w+)"', report)) <= set(sections(report))
    assert not re.search(r"\b(None|nan|inf|1970)\b", words(report))


def test_the_headline_says_when_there_is_nothing_to_catch_or_no_alert(silent, fraudless):
    assert "No alert would have paid for itself" in words(silent.report())
    assert "The test stage holds no fraud" in words(fraudless.report())


def test_a_study_leads_with_its_sentence(studied):
    assert sections(studied.report())[0] == "study"
    assert f"<h1>{studied.results['study']['sentence']}" in studied.report()


def test_a_flattering_plan_is_called_optimistic_in_the_headline(swept):
    finding = {"code": "short_delay", "message": "Short.", "remedy": "Wait.", "level": "warning"}
    flattered = replace(swept, results=swept.results | {"findings": [finding]}).report()
    assert "optimistic" in re.search("<h1>.*</h1>", flattered)[0]
    assert "optimistic" not in words(swept.report())


def test_every_finding_has_its_code_and_remedy(swept):
    text = words(swept.report())
    assert swept.findings
    assert all(each.code in text and each.remedy in text for each in swept.findings)


def test_no_card_or_transaction_is_named(payments, swept):
    repeated = pl.concat([payments, payments.tail(3)])
    pair = "CUSTOMER_ID+TERMINAL_ID"
    with pytest.raises(ff.InputError, match="includes CUSTOMER_ID"):
        ff.evaluate(repeated, score="live", entity=pair, by=pair)
    run = ff.evaluate(repeated, score="live", by="TERMINAL_ID")
    # Earlier releases took such segments, and their results still open.
    run.results["segments"]["column"] = pair
    run.results["segments"]["rows"][0]["value"] = "card-zq1+7"
    assert "tx-zq" in str(run.results) and "card-zq" in str(run.results)
    assert "3 rows repeat another's TRANSACTION_ID. They are set aside." in words(run.report())
    assert not re.search("(tx|card)-zq", run.report() + swept.report())


@pytest.mark.parametrize("cell", ["4111", "'Dr. No. 4111'. These are kept.", "{rows} [4111]", ". 4111"])
def test_findings_lose_their_examples_and_keep_the_rest(bare, cell):
    odd = FindingType("odd", "", "{rows} rows are odd[, for example {example}]. They are kept.", "Mend them.")
    finding = odd(rows=3, example=cell)
    text = words(page(structs.replace(bare.typed(), findings=[finding])))
    assert cell in finding.message
    assert "3 rows are odd. They are kept." in text and "4111" not in text


def test_an_example_cannot_be_used_outside_its_brackets():
    with pytest.raises(KeyError, match="example"):
        FindingType("odd", "", "Rows[ here] are odd, as {example} is.", "")(example="4111")


def test_results_stored_without_a_redacted_form_quote_no_cell_either(bare):
    stored = {"code": "mangled_ids", "message": "Odd, such as '4111'.", "remedy": "Mend.", "level": "note"}
    run = replace(bare, results=bare.results | {"findings": [stored]})
    assert "4111" in run.findings[0].message
    assert "mangled_ids" in words(run.report()) and "4111" not in words(run.report())


def test_a_librarys_error_is_left_out_as_it_may_quote_a_cell(swept):
    (error,) = [each["error"] for each in swept.results["candidates"] if each["error"]]
    kind, _, detail = error.partition(": ")
    assert kind in words(swept.report()) and detail not in words(swept.report())


def test_a_thousand_candidates_and_five_hundred_folds_stay_small_and_say_what_is_left_out(swept):
    results = copy.deepcopy(swept.results)
    first = results["candidates"][0]
    results["candidates"] += [
        first | {"name": f"tree {n}", "params": {"fraud_weight": n, **{f"p{p}": n * p for p in range(1, 20)}}}
        for n in range(1, 1000)
    ]
    for holder in (results, results["threshold"]):
        ends = holder["folds"][0], holder["folds"][-1]
        holder["folds"] = [fold | {"fold": place} for fold in ends for place in range(500)]
    results["plan"]["folds"] = 500
    days = [(datetime(2000, 1, 1) + timedelta(place)).date().isoformat() for place in range(7000)]
    results["data"]["by_day"] = [results["data"]["by_day"][0] | {"day": day} for day in days]
    results["charts"]["daily"] = [results["charts"]["daily"][0] | {"day": day} for day in days[:3500]]
    report = replace(swept, results=results).report()
    assert len(report.encode()) < 8_000_000
    for total in ("1,004 candidates", "1,000 folds", "21 searched parameters", "999 weights", "3,500 days"):
        assert f"of {total}; results.json has all" in words(report)


def test_the_wording_of_a_decline_stays_off_the_page(payments):
    status = pl.when(pl.int_range(pl.len()) % 50 == 0).then(pl.lit("declined zq4111")).otherwise(pl.lit("ok"))
    run = ff.evaluate(payments.with_columns(status=status), score="live")
    assert "zq4111" in str(run) and "zq4111" not in run.report()
    assert "rows were declined." in words(run.report())
