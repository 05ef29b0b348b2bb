import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from fraudfold.report import tables
from fraudfold.report.format import percent, quantity, threshold_text
from fraudfold.report.html.page import page
from fraudfold.report.slider import stops
from fraudfold.report.text_table import TextTable
from fraudfold.results.json import from_json
from fraudfold.results.schema import RunResult

PHONE = 390


def drag(plot, start, end):
    """Drag the mouse diagonally between two shares of the plot's area."""
    area, mouse = plot.locator(".nsewdrag").bounding_box(), plot.page.mouse
    for share, act in ((start, mouse.down), (end, mouse.up)):
        mouse.move(area["x"] + share * area["width"], area["y"] + share * area["height"], steps=3)
        act()


def view(plot):
    return plot.evaluate("plot => [plot.layout.xaxis.range, plot.layout.yaxis.range]")


def hover(plot, curve, point):
    """What the chart says of one point."""
    return plot.evaluate(
        """(plot, [curveNumber, pointNumber]) => {
            Plotly.Fx.unhover(plot);
            Plotly.Fx.hover(plot, [{curveNumber, pointNumber}]);
            return plot.querySelector(".hoverlayer").textContent;
        }""",
        [curve, point],
    )


def shown_for(stop):
    counts = {name: f"{stop[name]:,.0f}" for name in ("tp", "fp", "fn", "tn", "value_caught", "cost")}
    return counts | {"alerts_per_day": quantity(stop["alerts_per_day"]), "recall": percent(stop["recall"])}


@pytest.mark.parametrize("name", ["swept", "silent"])
def test_every_chart_is_drawn_without_an_error_or_a_request(name, request, visit):
    run = request.getfixturevalue(name)
    seen = visit(run.report())
    seen.draw_all()
    assert seen.tab.locator(".plot:has(.main-svg)").count() == len(run.figures) > 0
    assert (seen.complaints, seen.requests) == ([], [])


def test_the_first_screen_gives_the_answer(swept, visit):
    tab, results = visit(swept.report()).tab, swept.results
    money = (f"{name}_per_month" for name in ("lost", "caught", "spent", "saved"))
    for metric in (*money, "alerts_per_day", "recall", "value_recall", "precision"):
        spell = quantity if "_per_" in metric else percent
        tile, found = tab.inner_text(f"[data-tile={metric}]"), results["intervals"][metric]
        assert spell(results["threshold"]["test"][metric]) in tile
        assert f"{spell(found['low'])} to {spell(found['high'])}" in tile
    assert swept.selected in tab.inner_text(".lead")
    assert threshold_text(swept.threshold) in tab.inner_text(".lead")
    assert "the live score (live)" in tab.locator("#verdicts li").first.inner_text()
    assert f"{results['shuffled']['average_precision']:.3f}" in tab.inner_text("#claims")
    assert swept.findings[0].message[:20] in tab.inner_text("#warnings")
    cards = tab.locator(".cards").bounding_box()
    assert cards["y"] + cards["height"] < tab.viewport_size["height"]


def test_the_slider_starts_at_the_threshold_and_moves_through_the_rows_of_the_results(swept, visit):
    seen, rows = visit(swept.report()), stops(swept.typed())
    chosen = shown_for(swept.results["threshold"]["test"])
    assert seen.readings().items() >= chosen.items()
    seen.tab.focus("#slider")
    seen.tab.wait_for_selector("[data-chart=thresholds] .main-svg")
    for key, place in (("End", -1), ("ArrowLeft", -2), ("Home", 0), ("ArrowRight", 1)):
        seen.tab.keyboard.press(key)
        assert seen.readings().items() >= shown_for(rows[place]).items()
        marker = seen.tab.eval_on_selector("[data-chart=thresholds]", "plot => plot.data.at(-1).y[0]")
        assert marker == rows[place]["recall"]
    seen.tab.keyboard.press("End")
    seen.tab.click("#reset")
    assert seen.readings().items() >= chosen.items()
    assert seen.complaints == []


def test_a_key_hides_its_series(swept, visit):
    tab = visit(swept.report()).tab
    tab.locator("#ranking .key button", has_text="random order").click()
    drawn = tab.locator("[data-chart=roc] .trace.scatter").count()
    assert drawn == len(swept.figures["roc"].data) - 1


def test_a_phone_needs_no_sideways_scrolling(swept, visit):
    seen = visit(swept.report(), width=PHONE)
    seen.chart("timeline")
    assert seen.tab.evaluate("document.documentElement.scrollWidth") == PHONE


def test_swiped_tables_keep_their_row_names_and_room_for_figures(swept, visit, monkeypatch):
    awkward = TextTable(["rule", *["a\nfigure"] * 12], [["x" * 200, *["1,234"] * 12], ["long name " * 20]])
    monkeypatch.setattr(tables, "expectations", lambda results: awkward)
    for table in visit(swept.report(), width=PHONE).tab.locator(".scroll").all():
        table.evaluate("table => table.scrollLeft = table.scrollWidth")
        name, frame = table.locator("tbody th").first.bounding_box(), table.bounding_box()
        assert name["x"] == pytest.approx(frame["x"], abs=1)
        assert name["width"] < frame["width"] / 2


@pytest.mark.parametrize(("name", "warning"), [("swept", "#warnings li"), ("studied", "#study a")])
def test_a_phones_first_screen_warns_however_many_tiles_there_are(name, warning, request, swept, visit):
    run = request.getfixturevalue(name)
    tab = visit(
        replace(run, results=run.results | {"findings": swept.results["findings"]}).report(), PHONE
    ).tab
    tab.eval_on_selector(".tiles", "tiles => tiles.after(tiles.cloneNode(true), tiles.cloneNode(true))")
    assert tab.locator(warning).count()
    first = tab.locator(warning).first.bounding_box()
    # A phone's own bars leave about this much of its screen.
    assert first["y"] + first["height"] < 660


@pytest.mark.parametrize("screen", [{"width": PHONE}, {"width": 1024, "has_touch": True}])
def test_tap_targets_fit_a_finger(swept, visit, screen):
    targets = visit(swept.report(), **screen).tab.locator("a, button, summary, input").filter(visible=True)
    boxes = targets.evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")
    assert min(min(box["width"], box["height"]) for box in boxes) >= 44


@pytest.mark.parametrize("end", [0, -1])
def test_a_rules_label_is_whole_at_either_end_of_its_axis(swept, visit, end):
    alerting = [stop for stop in stops(swept.typed()) if stop["alerts_per_day"]]
    threshold = swept.results["threshold"] | {"value": alerting[end]["threshold"]}
    seen = visit(replace(swept, results=swept.results | {"threshold": threshold}).report(), PHONE)
    for name in ("thresholds", "average_precision by tree max_depth", "maturity"):
        plot = seen.chart(name)
        label, area = (plot.locator(part).bounding_box() for part in (".shape-label-text", ".nsewdrag"))
        assert area["x"] <= label["x"] <= area["x"] + area["width"] - label["width"]


@pytest.mark.parametrize("stripped", [False, True])
def test_without_scripts_the_page_says_so_at_the_top_and_the_slider_stays_put(swept, visit, stripped):
    html = re.sub(r"(?s)<script.*?</script>", "", swept.report()) if stripped else swept.report()
    seen = visit(html, PHONE, java_script_enabled=stripped)
    tab = seen.tab
    assert tab.is_disabled("#slider")
    assert tab.get_by_text("Scripts are off").bounding_box()["y"] < tab.locator("h1").bounding_box()["y"]
    assert "The slider needs scripts" in tab.inner_text(".explorer")
    assert tab.locator(".plot, button, .hint").filter(visible=True).count() == 0


def test_with_scripts_the_page_does_not_ask_for_them(swept, visit):
    assert "scripts" not in visit(swept.report()).tab.inner_text("body").lower()


def test_charts_return_to_the_screens_width_after_printing(swept, visit):
    seen = visit(swept.report())
    plot = seen.chart("roc")
    seen.tab.evaluate("['beforeprint', 'afterprint'].forEach(name => dispatchEvent(new Event(name)))")
    assert plot.evaluate("plot => plot.layout.width === plot.clientWidth")


def test_a_zoom_outlasts_the_key_and_the_slider(swept, visit):
    seen = visit(swept.report())
    plot = seen.chart("thresholds")
    whole = view(plot)
    drag(plot, 0.2, 0.6)
    zoomed = view(plot)
    assert zoomed != whole
    seen.tab.locator(".explorer .key button").first.click()
    assert view(plot) == zoomed
    seen.tab.press("#slider", "ArrowRight")
    assert view(plot) == zoomed
    assert seen.complaints == []


@pytest.mark.parametrize("way", ["button", "double-click"])
def test_the_page_says_how_to_zoom_and_a_zoom_can_be_reset(swept, visit, way):
    seen = visit(swept.report())
    plot, reset = seen.chart("precision_recall"), seen.tab.get_by_role("button", name="Reset zoom")
    assert "Drag over a chart to zoom" in seen.tab.inner_text("#ranking")
    whole = view(plot)
    drag(plot, 0.2, 0.6)
    assert reset.count() == 1
    if way == "button":
        reset.click()
    else:
        plot.dblclick()
    reset.wait_for(state="hidden")
    assert view(plot) == whole


def test_a_zoomed_log_axis_has_numbers(swept, visit):
    plot = visit(swept.report()).chart("calibration")
    for _ in range(2):
        drag(plot, 0.4, 0.55)
        for ticks in (".xtick", ".ytick"):
            numbers = plot.locator(ticks).all_text_contents()
            assert len(set(numbers)) == len(numbers) > 1


@pytest.mark.parametrize(
    ("chart", "axes"), [("precision_recall", ("recall", "precision")), ("roc", ("fpr", "recall"))]
)
def test_the_curves_mark_the_chosen_point_and_give_thresholds_on_hover(swept, visit, chart, axes):
    plot, results = visit(swept.report()).chart(chart), swept.typed()
    ring = plot.evaluate("plot => [...plot.data.at(-1).x, ...plot.data.at(-1).y]")
    assert ring == [results.threshold.test[name] for name in axes]
    plot.locator(".point").hover(force=True)
    plot.locator(".hovertext", has_text="score ≥").wait_for()
    last = len(swept.figures[chart].data) - 1
    assert f"score ≥ {threshold_text(swept.threshold)}recall" in hover(plot, last, 0)
    for place, curve in enumerate(results.charts.curves[:2]):
        assert f"score ≥ {threshold_text(curve.threshold[1])}recall" in hover(plot, place, 2)


def test_curves_stored_without_thresholds_still_give_their_figures(visit):
    stored = Path(__file__).parents[1] / "fixtures" / "format-1" / "boosted" / "results.json"
    seen = visit(page(from_json(json.loads(stored.read_text()), RunResult)))
    said = hover(seen.chart("roc"), 0, 2)
    assert "recall" in said and "score" not in said and "%{" not in said
    assert "Point at a curve" not in seen.tab.inner_text("#ranking")
    assert seen.complaints == []


def test_the_weight_table_marks_the_selected_weight(swept, visit):
    marked = visit(swept.report()).tab.locator("[aria-label='Fraud weights'] .marked th")
    assert marked.all_inner_texts() == [f"{swept.typed().winner.params['fraud_weight']} selected"]


def test_it_works_in_a_notebooks_sandbox(studied, visit):
    seen = visit(f"<!doctype html><link rel=icon href=data:,>{studied._repr_html_()}")
    frame = seen.tab.frames[1]
    frame.wait_for_selector("[data-chart=study] .main-svg")
    frame.click("nav a[href='#threshold']")
    frame.press("#slider", "End")
    assert seen.readings(frame)["fn"] == "0"
    assert (seen.complaints, seen.requests) == ([], [])


def test_markup_in_names_stays_text(hostile, hostile_names, visit):
    seen = visit(hostile.report())
    seen.draw_all()
    tab = seen.tab
    assert "[red] %{x} &amp;.csv" in tab.inner_text("header")
    assert "<b>by</b>" in tab.inner_text("#segments")
    for chart, ticks in (("segments", ".ytick"), ("average_precision%20by%20score", ".xtick")):
        labels = tab.locator(f"[data-chart='{chart}'] {ticks}").all_text_contents()
        assert sorted(labels) == sorted(hostile_names)
    for name in hostile_names:
        assert name in tab.inner_text("#selection table")
        assert name in tab.inner_text("#ranking .key")
    for chart in ("average_precision%20by%20score", "roc"):
        hovered = ""
        for place in range(len(hostile_names)):
            point = [0, place] if chart != "roc" else [place, 50]
            hovered += hover(tab.locator(f"[data-chart='{chart}']"), *point)
        assert all(name in hovered for name in hostile_names)
    assert tab.locator("a:not([href^='#'])").count() == 0
    assert (seen.complaints, seen.requests) == ([], [])
