"""Options are declared once, and reach Python, the flags, errors and the type checker from there."""

import ast
import re
import shutil
import subprocess
import sys
from dataclasses import fields
from inspect import signature
from io import StringIO
from pathlib import Path

import polars as pl
import pytest
from payments import orders

import fraudfold as ff
from fraudfold.api.config import BacktestConfig
from fraudfold.cli.commands import app
from fraudfold.errors import with_flags

PACKAGE = Path(ff.__file__).parent


@pytest.mark.parametrize(
    ("written", "python", "command"),
    [
        ("Check --as-of.", "Check as_of=.", "Check --as-of."),
        ("Try `--folds 2` `--test 3d`.", 'Try folds=2, test="3d".', "Try --folds 2 --test 3d."),
        ("Add `--overwrite`.", "Add overwrite=True.", "Add --overwrite."),
        ("As in `--time 'a b'`", 'As in time="a b"', "As in --time 'a b'"),
        ('`--model "tree max_depth=2"`', 'models="tree max_depth=2"', '--model "tree max_depth=2"'),
        ("/in/--a, tx --b.csv, '--c'", "/in/--a, tx --b.csv, '--c'", "/in/--a, tx --b.csv, '--c'"),
        ("`--card `a`` is absent", 'card="`a`" is absent', "--card `a` is absent"),
        ("a--b.csv, `dask worker`", "a--b.csv, `dask worker`", "a--b.csv, `dask worker`"),
    ],
)
def test_an_error_names_keywords_in_python_and_flags_on_the_command_line(written, python, command):
    assert (str(ff.InputError(written)), with_flags(written)) == (python, command)


def test_every_flag_that_the_source_names_exists():
    flags = {flag for command in (app, *app.commands.values()) for p in command.params for flag in p.opts}
    texts = [
        node.value
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    named = {flag for text in texts for flag in re.findall(r"(?<![\w-])--[a-z][a-z-]*[a-z]", text)}
    assert len(named) > 30
    assert named - flags - {"--help", "--k"} == set()


def test_a_function_shows_and_describes_every_keyword_and_refuses_others():
    names = [each.name for each in fields(BacktestConfig)]
    assert list(signature(ff.backtest).parameters) == names
    assert all(f"    {name}: " in ff.backtest.__doc__ for name in names)
    with pytest.raises(ff.InputError, match=r"no keyword fold\. Did you mean folds"):
        ff.backtest(orders(), fold=2)


def test_mypy_finds_a_misspelt_result_field_option_or_keyword(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "fraudfold", ignore=shutil.ignore_patterns("__pycache__"))
    slips = {
        "report/html/headline.py": ("test.recall", "test.recal"),
        "evaluation/criteria.py": ("options.alert_cost", "options.alert_costs"),
        "api/backtest.py": ("report_delay=", "reports_delay="),
    }
    for name, (right, wrong) in slips.items():
        (copy / name).write_text((copy / name).read_text().replace(right, wrong, 1))
    # Libraries are skipped: they take most of the time, and these types owe nothing to them.
    skipped = (
        "[mypy]\nignore_missing_imports=1\n[mypy-numpy.*,polars.*,rich.*,numba.*]\nfollow_imports=skip\n"
    )
    (tmp_path / "mypy.ini").write_text(skipped)
    found = subprocess.run([sys.executable, "-m", "mypy", copy], capture_output=True, text=True).stdout
    assert all(f'"{name}"' in found for name in ("recal", "alert_costs", "reports_delay"))


def test_keywords_may_be_generators_and_a_missing_one_is_named():
    lengths = (f"{days}d" for days in (1, 2))
    assert ff.inspect(orders(), windows=lengths).results == ff.inspect(orders(), windows="1d,2d").results
    assert ff.read(orders(), category=iter(["signal"])).options["category"] == ["signal"]
    with pytest.raises(ff.InputError, match="Cannot read a StringIO"):
        ff.read(orders(), labels=StringIO("order_id\n1\n"))
    with pytest.raises(ff.InputError, match=r"study: missing .* 'source'"):
        ff.study("delay")
    with pytest.raises(ff.InputError, match=r"^k=0 must"):
        ff.scorer(time="time", k=0)


def test_the_command_that_inspect_offers_keeps_what_python_was_given():
    orders().write_csv("orders.csv")
    tx = ff.read("orders.csv", category="signal")
    options = {"models": ("tree", {"max_depth": [2]}), "exclude": {"live"}, "out": True, "no_cache": 0}
    command = ff.inspect(tx, **options).results["command"]
    assert all(each in command for each in ("--category signal", "'tree max_depth=2'", "--exclude live"))
    assert "--out" not in command and "--no-cache" not in command


def test_findings_make_a_table():
    findings = ff.evaluate(orders().drop("created_at"), score="live").findings
    assert pl.DataFrame(findings).columns[:4] == ["code", "message", "remedy", "level"]
