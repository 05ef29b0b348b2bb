from dataclasses import replace
from io import StringIO

import pytest
from msgspec import structs

from fraudfold.report import sentences, tables
from fraudfold.report.comparisons import verdict_sentence
from fraudfold.report.format import threshold_text
from fraudfold.report.outcomes import outcomes
from fraudfold.report.terminal.console import console
from fraudfold.report.terminal.summary import header, outcome
from fraudfold.results.schema import RivalComparison


def printed(results, width):
    screen = console(file=StringIO())
    screen.width = width
    screen.print(header(results), outcome(results))
    return screen.file.getvalue()


@pytest.mark.parametrize("width", [40, 80, 120])
@pytest.mark.parametrize("name", ["swept", "bare", "studied", "silent", "fraudless", "undated"])
def test_lines_fit_and_end_without_spaces_and_no_figure_is_cut(name, width, request):
    text = printed(request.getfixturevalue(name).typed(), width)
    assert all(len(line) <= width and line == line.rstrip() for line in text.splitlines())
    assert "…" not in text and "1970" not in text


@pytest.mark.parametrize("width", [30, 40, 50, 60])
def test_a_narrow_screen_shows_every_name_and_figure_whole(swept, width):
    grid = tables.expectations(swept.typed())
    shown = " ".join(printed(swept.typed(), width).split())
    for name, *figures in grid.rows:
        kept = [
            cell for title, cell in zip(grid.headings[1:], figures, strict=True) if title not in grid.spare
        ]
        assert all(part in shown for part in (*name.split(), *kept))


def test_markup_in_names_stays_text(hostile, hostile_names):
    text = str(hostile)
    assert all(text.count(name) >= 2 for name in hostile_names)
    assert "<b>by</b>" in text


def test_control_characters_are_spelled_out(bare):
    results = bare.results | {"data": bare.results["data"] | {"name": "a\x1b[2Jb"}}
    assert r"a\x1b[2Jb" in printed(replace(bare, results=results).typed(), 80)


def test_without_a_months_money_cost_is_per_day_so_that_stages_and_folds_compare(swept):
    threshold = swept.results["threshold"]
    test = {name: value for name, value in threshold["test"].items() if not name.endswith("_per_month")}
    swept = replace(swept, results=swept.results | {"threshold": threshold | {"test": test}})
    cost = list(outcomes(swept.typed()))[-1]
    days = threshold["test"]["alerts"] / threshold["test"]["alerts_per_day"]
    assert cost.words == "cost per day" and cost.words in str(swept)
    assert cost.test.value == pytest.approx(threshold["test"]["cost"] / days)
    assert cost.test.value == pytest.approx(sum(cost.folds["test"]) / 3)
    assert cost.expected == pytest.approx(sum(cost.folds["validation"]) / 3)


@pytest.mark.parametrize(("factor", "said"), [(80, "far more often"), (0.3, "far less often"), (1.2, None)])
def test_the_expected_alerts_are_the_chosen_thresholds_own(swept, factor, said):
    results = swept.typed()
    tuned = results.threshold.tuned
    left_out = structs.replace(
        tuned, alerts=factor * tuned.alerts, alerts_per_day=factor * tuned.alerts_per_day, recall=0.123
    )
    results = structs.replace(results, threshold=structs.replace(results.threshold, validation=left_out))
    expected = {each.metric: each.expected for each in outcomes(results)}
    assert (expected["alerts_per_day"], expected["recall"]) == (tuned.alerts_per_day, 0.123)
    shown = " ".join(printed(results, 100).split())
    assert said in shown if said else "often than this one" not in shown


def test_the_verdict_starts_with_the_live_score(bare):
    found = [
        ("candidate", "a", "better"),
        ("candidate", "b", "better"),
        ("baseline", "random", "better"),
        ("baseline", "vendor", "worse"),
    ]
    rivals = [RivalComparison(0, 0, 0, verdict, name, kind, "recall") for kind, name, verdict in found]
    assert verdict_sentence(structs.replace(bare.typed(), comparisons=rivals)) == (
        "Worse than the live score (vendor). Better than random order and both other candidates."
    )


@pytest.mark.parametrize(
    ("share", "text"),
    [
        (None, "n/a"),
        (0, "0%"),
        (3e-9, "0%"),
        (-3e-9, "0%"),
        (1e-6, "0.0001%"),
        (0.00002, "0.0020%"),
        (0.0074, "0.74%"),
        (0.23, "23%"),
        (0.9999, "99.9%"),
        (1, "100%"),
    ],
)
def test_a_share_is_not_rounded_to_all_nor_to_none_above_one_in_a_million(share, text):
    assert sentences.percent(share) == text


@pytest.mark.parametrize(
    ("threshold", "text"),
    [(2 / 3, "0.666666"), (0.6, "0.6"), (-1 / 3, "-0.333334"), (1234567.891, "1234567.89")],
)
def test_a_threshold_as_shown_still_alerts_on_its_own_score(threshold, text):
    assert threshold_text(threshold) == text


def test_the_selected_weight_is_starred_however_many_were_tried(swept):
    results = swept.typed()
    weights = [
        structs.replace(results.winner, name=f"w{n}", params={"fraud_weight": n}) for n in range(101, 200)
    ]
    shown = printed(structs.replace(results, candidates=weights, selected="w102"), 100)
    assert "\n* 102 " in shown and "\n  101 " in shown and "Showing 12 of 99 weights" in shown
