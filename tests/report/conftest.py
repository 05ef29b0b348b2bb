"""A few small runs that every test of the report shares, and a browser to open their pages in."""

import shutil
from dataclasses import dataclass, field
from datetime import datetime
from urllib.parse import quote

import numpy as np
import polars as pl
import pytest

import fraudfold as ff

QUIET = {"no_cache": True, "jobs": 1, "verbose": False}
TREE = "tree max_depth=3"
HOSTILE = ["</script><b>", "<a href=x>", "%{x}", "[red]", "$x$ &amp;"]
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="package")
def payments():
    """Ids that cannot turn up in a page by chance, a live score, and late reports."""
    rows = ff.simulate(cards=200, terminals=400, days=110, report_delay="3d")
    noise = np.random.default_rng(0).normal(size=rows.height)
    return rows.drop("TX_FRAUD_SCENARIO").with_columns(
        TRANSACTION_ID=pl.format("tx-zq{}", "TRANSACTION_ID"),
        CUSTOMER_ID=pl.format("card-zq{}", "CUSTOMER_ID"),
        live=pl.col("TX_FRAUD") + pl.Series(noise),
    )


@pytest.fixture(scope="package")
def swept(payments):
    """A run with something in every section."""
    return ff.backtest(
        payments.with_columns(
            channel=pl.when(pl.col("TX_AMOUNT") > 50).then(pl.lit("web")).otherwise(pl.lit("shop"))
        ),
        models=["tree max_depth=2,4 fraud_weight=1,10", "logistic solver=lbfgs l1_ratio=1"],
        features="handbook",
        folds=3,
        baseline="live",
        by="channel",
        alert_cost=2,
        top_k=10,
        train_metrics=True,
        **QUIET,
    )


@pytest.fixture(scope="package")
def bare(payments):
    """Labels and scores, and nothing else."""
    return ff.evaluate(payments.select(label="TX_FRAUD", score="live"), score="score")


@pytest.fixture(scope="package")
def studied(payments):
    return ff.study("retrain", payments, models=TREE, features="handbook", folds=3, **QUIET)


@pytest.fixture(scope="package")
def silent(payments):
    """No alert pays, so there is no threshold."""
    return ff.evaluate(payments, score="live", policy="savings", rank_by="score", alert_cost=1e6)


@pytest.fixture(scope="package")
def fraudless(payments):
    """The test stage holds no fraud."""
    quiet = pl.col("TX_DATETIME").is_between(datetime(2018, 6, 1), datetime(2018, 6, 9))
    rows = payments.filter(~quiet | (pl.col("TX_FRAUD") == 0))
    return ff.evaluate(rows, score="live", test_start="2018-06-01", test="7d", folds=1, delay="7d")


@pytest.fixture(scope="package")
def undated(payments):
    """Times are seconds from an unknown start."""
    seconds = (pl.col("TX_DATETIME") - datetime(2018, 4, 1)).dt.total_seconds()
    rows = payments.select("TX_FRAUD", "TX_AMOUNT", "live", time=seconds)
    return ff.evaluate(rows, score="live", time_unit="s")


@pytest.fixture(scope="package")
def hostile_names():
    return HOSTILE


@pytest.fixture(scope="package")
def hostile(payments, tmp_path_factory):
    """Markup in the names of the file, of candidates and of a column, and in that column's values."""
    path = tmp_path_factory.mktemp("hostile") / "[red] %{x} &amp;.csv"
    values = pl.Series("<b>by</b>", np.resize(HOSTILE, payments.height))
    scores = {name: pl.col("live") + place * pl.col("TX_AMOUNT") / 100 for place, name in enumerate(HOSTILE)}
    payments.with_columns(values, **scores).write_csv(path)
    return ff.evaluate(path, score=HOSTILE, by=values.name)


@dataclass
class Visit:
    """An open page, with all that it has logged and asked for."""

    tab: object
    complaints: list = field(default_factory=list)
    requests: list = field(default_factory=list)

    def draw_all(self):
        self.tab.evaluate("dispatchEvent(new Event('beforeprint'))")

    def chart(self, name):
        """A chart, scrolled to and drawn."""
        plot = self.tab.locator(f"[data-chart='{quote(name)}']")
        plot.evaluate("plot => plot.scrollIntoView({block: 'center'})")
        plot.locator(".nsewdrag").wait_for()
        return plot

    def readings(self, frame=None):
        cells = (frame or self.tab).locator("[data-reading]")
        return dict(cells.evaluate_all("all => all.map(cell => [cell.dataset.reading, cell.textContent])"))


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if found is None:
        pytest.skip("there is no Chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=found, args=OFFLINE)


@pytest.fixture
def visit(browser, tmp_path):
    """Open some HTML from a file, as a reader would."""
    contexts = []

    def opened(html, width=1280, **settings):
        contexts.append(browser.new_context(offline=True, **settings))
        path = tmp_path / "report.html"
        path.write_text(html, encoding="utf-8")
        tab = contexts[-1].new_page()
        tab.set_viewport_size({"width": width, "height": 800})
        seen = Visit(tab)
        tab.on("console", lambda said: said.type == "error" and seen.complaints.append(said.text))
        tab.on("pageerror", lambda error: seen.complaints.append(str(error)))
        tab.on("request", lambda asked: asked.url != path.as_uri() and seen.requests.append(asked.url))
        tab.goto(path.as_uri())
        return seen

    yield opened
    for context in contexts:
        context.close()
