from io import StringIO

import pytest

from fraudfold.report import sentences, tables
from fraudfold.report.outcomes import outcomes
from fraudfold.report.terminal.console import console
from fraudfold.report.terminal.summary import outcome, setting


def printed(results, width):
    screen = console(file=StringIO())
    screen.width = width
    screen.print(setting(results), outcome(results))
    return screen.file.getvalue()


@pytest.mark.parametrize("width", [40, 80, 120])
@pytest.mark.parametrize("name", ["swept", "bare", "studied", "silent", "fraudless", "undated"])
def test_lines_fit_and_end_without_spaces_and_no_figure_is_cut(name, width, request):
    text = printed(request.getfixturevalue(name).results, width)
    assert all(len(line) <= width and line == line.rstrip() for line in text.splitlines())
    assert "…" not in text and "1970" not in text


@pytest.mark.parametrize("width", [30, 40, 50, 60])
def test_a_narrow_screen_shows_every_name_and_figure_whole(swept, width):
    grid = tables.promises(swept.results)
    shown = " ".join(printed(swept.results, width).split())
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
    assert r"a\x1b[2Jb" in printed(results, 80)


def test_cost_is_per_day_so_that_stages_and_folds_compare(swept):
    cost, threshold = list(outcomes(swept.results))[-1], swept.results["threshold"]
    days = threshold["test"]["alerts"] / threshold["test"]["alerts_per_day"]
    assert cost.words == "cost per day" and cost.words in str(swept)
    assert cost.test["value"] == pytest.approx(threshold["test"]["cost"] / days)
    assert cost.test["value"] == pytest.approx(sum(cost.folds["test"]) / 3)
    assert cost.promised == pytest.approx(sum(cost.folds["validation"]) / 3)


def test_the_verdict_starts_with_the_live_score():
    found = [
        ("candidate", "a", "better"),
        ("candidate", "b", "better"),
        ("baseline", "random", "better"),
        ("baseline", "vendor", "worse"),
    ]
    comparisons = [dict(zip(("kind", "name", "verdict"), each, strict=True)) for each in found]
    assert comparisons.verdict_sentence({"comparisons": comparisons}) == (
        "Worse than the live score (vendor). Better than random order and both other candidates."
    )


@pytest.mark.parametrize(
    ("share", "text"),
    [
        (None, "n/a"),
        (0, "0%"),
        (0.00002, "0.0020%"),
        (0.0074, "0.74%"),
        (0.23, "23%"),
        (0.9999, "99.9%"),
        (1, "100%"),
    ],
)
def test_a_share_is_never_rounded_to_none_or_all(share, text):
    assert sentences.percent(share) == text


@pytest.mark.parametrize(
    ("threshold", "text"),
    [(2 / 3, "0.666666"), (0.6, "0.6"), (-1 / 3, "-0.333334"), (1234567.891, "1234567.89")],
)
def test_a_threshold_as_shown_still_alerts_on_its_own_score(threshold, text):
    assert sentences.cut(threshold) == text
