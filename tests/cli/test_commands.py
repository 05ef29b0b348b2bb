import json
import os
import shlex
import signal
import subprocess
import sys
import time
from inspect import signature
from pathlib import Path

import polars as pl
import psutil
import pytest
from payments import orders, simulated, untimed

import fraudfold as ff
from fraudfold import cli
from fraudfold.cli.commands import app

TREE = ["--model", "tree max_depth=2,3"]
COMMAND = [sys.executable, "-m", "fraudfold"]


@pytest.fixture
def fraudfold(monkeypatch, capsys):
    """Run the command in this process; gives its status, output and errors."""
    monkeypatch.setattr(os, "_exit", sys.exit)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    simulated().write_csv("payments.csv")

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["fraudfold", *map(str, words)])
        with pytest.raises(SystemExit) as leaving:
            cli.main()
        return leaving.value.code, *capsys.readouterr()

    return run


def results(folder):
    return untimed(json.loads(Path(folder, "results.json").read_text()))


def test_backtest_prints_the_plan_and_saves_what_python_would_give(fraudfold):
    status, out, _ = fraudfold("backtest", "payments.csv", *TREE, "--top-k", 5, "--top-k", 10)
    assert status == 0
    for words in (
        "label: TX_FRAUD",
        "TX_FRAUD_SCENARIO (gives the label away)",
        "Plan",
        "Selected",
        "report.html",
    ):
        assert words in out
    (folder,) = Path("fraudfold-runs").iterdir()
    assert results(folder) == untimed(
        ff.backtest("payments.csv", models=TREE[1], top_k=[5, 10], no_cache=True).results
    )


@pytest.mark.parametrize(
    "words",
    [
        ["backtest", *TREE],
        ["evaluate", "--score", "TX_AMOUNT"],
        ["study", "train", *TREE, "--arms", "7d,14d"],
    ],
)
def test_config_reruns_from_anywhere_and_flags_overrule_it(fraudfold, monkeypatch, words):
    command = words[: 1 + (words[0] == "study")]
    assert fraudfold(*words, "payments.csv", "--folds", 2, "--out", "first")[0] == 0
    monkeypatch.chdir("first")
    assert fraudfold(*command, "--config", "run.toml", "--out", "../second")[0] == 0
    assert results("../second") == results(".")
    fraudfold(*command, "--config", "run.toml", "--folds", 1, "--out", "../third")
    assert len(results("../third")["folds"]) == 2
    assert "folds was 2 and is 1" in results("../third")["findings"][0]["message"]
    status, out, _ = fraudfold("compare", ".", "../third")
    assert status == 0
    assert ["folds", "2", "1"] in [line.split()[-3:] for line in out.splitlines()]


def test_the_command_that_inspect_offers_runs_its_plan(fraudfold):
    _, out, _ = fraudfold("inspect", "payments.csv", "--model", "tree max_depth=2", "--exclude", "TX_AMOUNT")
    assert fraudfold(*shlex.split(out.splitlines()[-1])[1:], "--out", "run")[0] == 0
    assert results("run")["folds"] == ff.inspect("payments.csv").results["folds"]
    assert "TX_AMOUNT" not in results("run")["features"]


def test_simulate_and_features_write_tables(fraudfold):
    assert (
        fraudfold("simulate", "sim.parquet", "--cards", 50, "--terminals", 100, "--days", 20, "--seed", 3)[0]
        == 0
    )
    assert pl.read_parquet("sim.parquet").equals(ff.simulate(cards=50, terminals=100, days=20, seed=3))
    assert fraudfold("features", "sim.parquet", "--features", "handbook", "--out", "features.parquet")[0] == 0
    assert pl.read_parquet("features.parquet").equals(ff.build_features("sim.parquet", features="handbook"))


def test_score_writes_rows_or_a_queue_in_which_text_is_no_formula(fraudfold):
    fraudfold("backtest", "payments.csv", *TREE, "--out", "run")
    new = (
        simulated()
        .tail(40)
        .with_columns(pl.col("TX_DATETIME").dt.offset_by("1d"), pl.col("TRANSACTION_ID") + 40)
    )
    new.with_columns(CUSTOMER_ID=pl.format("=1+{}", "CUSTOMER_ID")).drop("TX_FRAUD").write_csv("new.csv")
    for extra, rows in (([], 40), (["--top-k", 3], 3)):
        assert (
            fraudfold(
                "score", "run/model", "new.csv", "--history", "payments.csv", "--out", "scored.csv", *extra
            )[0]
            == 0
        )
        scored = pl.read_csv("scored.csv")
        assert scored.height == rows
        assert scored["card"].str.starts_with("'=1+").all()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("backtest absent.csv", "absent.csv"),
        ("backtest empty.csv", "empty"),
        ("backtest genuine.csv", "only one class"),
        ("backtest payments.csv --label TX_FRUAD", "Did you mean TX_FRAUD"),
        ("backtest payments.csv --folds 30 --test 7d", "30 folds do not fit"),
        ("backtest payments.csv --model adaboost", "no model 'adaboost'"),
        ("backtest payments.csv --model 'tree depth=3'", "no parameter depth"),
        ("backtest payments.csv --delay 7", "not a duration"),
        ("backtest payments.csv --test-start August", "--test-start"),
        ("backtest payments.csv --out empty.csv", "is a file"),
        (f"backtest payments.csv --out {'x' * 300}", "name too long"),
        (f"backtest payments.csv --out new/{'x' * 300}", "name too long"),
        (f"simulate {'x' * 300}.csv", "name too long"),
        ("backtest payments.csv --folds 2 --folds 3", "--folds takes one value"),
        ("backtest --config typo.toml --config empty.csv", "--config takes one value"),
        ("score run payments.csv --labels empty.csv --out empty.csv", "one of the inputs"),
        ("features . --out payments.csv", "one of the inputs"),
        ("backtest --config payments.csv", "Cannot read payments.csv"),
        ("backtest --config typo.toml", "Did you mean folds"),
        ("evaluate payments.csv --score risk", "risk"),
        ("score payments.csv payments.csv --out scored.csv", "not a saved model"),
        ("features payments.csv --out payments.csv", "one of the inputs"),
        ("features payments.csv --out features.xyz", "format"),
        ("simulate sim.csv --cards 0", "--cards"),
        ("compare payments.csv absent", "not a whole saved run"),
        ("study latency payments.csv", "no study latency"),
    ],
)
def test_a_mistake_is_one_message_status_2_and_no_files(fraudfold, words, message):
    Path("empty.csv").touch()
    Path("typo.toml").write_text("fold = 3")
    simulated().filter(TX_FRAUD=0).write_csv("genuine.csv")
    before = set(Path().iterdir())
    status, out, err = fraudfold(*shlex.split(words))
    assert (status, out) == (2, "")
    assert err.startswith("error: ")
    assert err.count("error: ") == 1
    assert message in err
    assert set(Path().iterdir()) == before


def test_repeated_baselines_and_segments_all_reach_the_library(fraudfold, monkeypatch):
    calls = []
    monkeypatch.setattr(ff, "backtest", lambda **options: calls.append(options))
    fraudfold(*shlex.split("backtest a.csv --baseline a --baseline b --by c --by d --seed 0 --alert-cost 0"))
    given = {"source": ("a.csv",), "baseline": ["a", "b"], "by": ["c", "d"], "seed": 0, "alert_cost": 0}
    assert calls == [given | {"out": True, "verbose": True}]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_need_not_be_valid_unicode(fraudfold):
    name = os.fsdecode("café".encode("latin-1"))
    assert fraudfold("simulate", f"{name}.parquet", "--cards", 100, "--terminals", 200)[0] == 0
    assert fraudfold("backtest", f"{name}.parquet", *TREE, "--out", name)[0] == 0
    assert ff.open_run(name).scores.height


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(
    ("redirect", "status", "message"),
    [(">&-", 0, ""), ("| true", 0, ""), (">/dev/full", 2, "error: Cannot print: No space left on device.")],
)
def test_a_run_is_saved_although_it_cannot_be_printed(redirect, status, message):
    orders().write_csv("orders.csv")
    line = f"{shlex.join(COMMAND)} evaluate orders.csv --score live --out run {redirect}"
    done = subprocess.run(["bash", "-o", "pipefail", "-c", line], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (status, bool(message))
    assert done.stderr.startswith(message)
    assert results("run")["selected"] == "live"


def test_users_text_cannot_act_on_the_terminal(fraudfold):
    orders().rename({"live": "\x1b[2J[red]"}).write_csv("[bold].csv")
    _, out, _ = fraudfold("evaluate", "[bold].csv", "--score", "\x1b[2J[red]")
    _, _, err = fraudfold("evaluate", "[bold].csv", "--score", "nothing")
    assert "\x1b" not in out + err
    assert all(r"\x1b[2J[red]" in text and "[bold].csv" in text for text in (out, err))


@pytest.mark.parametrize("name", ["backtest", "evaluate", "study", "simulate"])
def test_flags_and_keywords_mirror_each_other(name):
    flags = {each.name for each in app.commands[name].params} - {"config"}
    assert set(signature(getattr(ff, name)).parameters) - {"verbose", "lazy", "record"} == flags - {"out"} | (
        set() if name == "simulate" else {"out"}
    )


def test_help_loads_none_of_the_heavy_libraries():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "fraudfold", "--help"], capture_output=True, text=True
    )
    assert "backtest" in done.stdout
    assert not {line.split("|")[-1].strip() for line in done.stderr.splitlines()} & {
        "numpy",
        "polars",
        "sklearn",
    }


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_run_leaves_nothing_running_or_half_written_and_resumes(stop, status):
    simulated().write_parquet("payments.parquet")
    words = [
        "backtest",
        "payments.parquet",
        "--model",
        "forest n_estimators=4 max_depth=2..7",
        "--folds",
        "2",
        "--out",
        "run",
    ]
    process = psutil.Popen(
        [*COMMAND, *words],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    while not (finished := {entry: entry.stat().st_ino for entry in Path(".fraudfold/cache").glob("*.npz")}):
        assert process.poll() is None
        time.sleep(0.01)
    assert process.children() == []
    process.send_signal(stop)
    assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == status
    assert not Path("run").exists()

    subprocess.run([*COMMAND, *words], check=True, stdout=subprocess.DEVNULL)
    assert all(entry.stat().st_ino == inode for entry, inode in finished.items())
    assert results("run") == untimed(ff.backtest(words[1], models=words[3], folds=2, no_cache=True).results)
