"""The manual's examples run, its links lead somewhere, and its references are complete."""

import os
import re
import runpy
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest

import fraudfold as ff

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.xdist_group("docs")
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    """Installing and starting servers is left to the `console` blocks, which are not run."""
    return "".join(blocks(page, "sh"))


@pytest.fixture(scope="module")
def fits(tmp_path_factory):
    """Many pages run the default search on one file, so they share its cache."""
    return tmp_path_factory.mktemp("fits")


@pytest.fixture(autouse=True)
def _example_files(fits):
    Path(".fraudfold").mkdir()
    Path(".fraudfold/cache").symlink_to(fits)
    payments = ff.simulate(cards=120, terminals=240, days=151).drop("TX_FRAUD_SCENARIO")
    old = pl.col("TX_DATETIME") < datetime(2018, 8, 29)
    payments.filter(old).write_csv("transactions.csv")
    payments.filter(~old).drop("TX_FRAUD").write_csv("today.csv")
    payments.filter(old).drop("TX_FRAUD").write_csv("payments.csv")
    frauds = payments.filter(old, TX_FRAUD=1)
    frauds.select("TRANSACTION_ID", reported_at=pl.col("TX_DATETIME").dt.offset_by("3d")).write_csv(
        "chargebacks.csv"
    )
    scores = {
        "live_score": pl.col("TX_AMOUNT").round(),
        "new_score": pl.col("TX_AMOUNT") + 90 * pl.col("TX_FRAUD"),
    }
    payments.filter(old).with_columns(
        **scores, channel=pl.format("shop {}", pl.col("TERMINAL_ID") % 3)
    ).write_csv("scored.csv")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run(page):
    exec(compile("\n".join(blocks(page, "python")), str(page), "exec"), {"__name__": "example"})


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_shell_examples_run(page):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-ec", commands(page)], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_links_lead_to_files_and_the_readme_lists_every_page():
    links = {page: re.findall(r"\]\((?!http)([^)#]+)", page.read_text()) for page in PAGES}
    assert [link for page in PAGES for link in links[page] if not (page.parent / link).exists()] == []
    assert {ROOT / link for link in links[PAGES[0]]} >= set(PAGES[1:])


def test_the_generated_pages_are_current():
    for name, write in runpy.run_path(ROOT / "docs/build.py")["PAGES"].items():
        assert (ROOT / "docs" / name).read_text() == write(), "run: make docs"


def test_every_public_name_is_in_the_python_page():
    page = (ROOT / "docs/python.md").read_text()
    assert [name for name in ff.__all__ if not re.search(rf"`(ff\.)?{name}\b", page)] == []
