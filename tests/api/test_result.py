import errno
import json
import shutil
import signal
import subprocess
import sys
from datetime import timedelta
from functools import cache
from pathlib import Path

import polars as pl
import pytest
from payments import orders, quick, simulated, untimed
from sklearn.linear_model import LogisticRegression

import fraudfold as ff
from fraudfold.atomic import temporary_folder


@cache
def run():
    return quick(models="boosted n_estimators=5,10")


def tree(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_saved_run_holds_the_promised_files_and_opens_again():
    folder = run().save("run")
    assert {path.name for path in folder.iterdir()} == {
        "report.html",
        "results.json",
        "scores.parquet",
        "run.toml",
        "model",
    }
    results = json.loads((folder / "results.json").read_text(), parse_constant=pytest.fail)
    assert results["format"] == 2
    assert set(results["data"]) >= {"rows", "frauds", "unknown", "set_aside", "first", "last", "roles"}
    assert set(results["folds"][0]) >= {
        "stage",
        "start",
        "end",
        "train_rows",
        "train_frauds",
        "rows",
        "frauds",
    }
    assert set(results["threshold"]) >= {"policy", "value", "validation", "test"}
    opened = ff.open_run(folder)
    assert opened.results == results == run().results
    assert opened.scores.equals(run().scores)
    assert opened.scores.columns[:6] == ["stage", "fold", "id", "time", "label", "score"]
    assert str(opened) == str(run())


def test_the_summary_and_the_folds_table_agree():
    means = (
        run()
        .folds.filter(stage="test", metric="roc_auc")
        .group_by("candidate", maintain_order=True)
        .agg(pl.col("value").mean())
    )
    assert means["value"].to_list() == pytest.approx(run().summary["test_roc_auc"].to_list())
    assert run().summary["param_n_estimators"].to_list() == [5, 10]


def test_each_unnamed_run_gets_a_new_folder():
    assert len({run().save() for _ in range(3)}) == 3


def test_an_earlier_run_is_replaced_only_when_asked_and_the_from_user_files_stay():
    folder = run().save("run")
    (folder / "notes.txt").write_text("mine")
    other = ff.evaluate(orders(), score="live")
    with pytest.raises(ff.InputError, match="overwrite="):
        other.save("run")
    other.save("run", overwrite=True)
    assert (folder / "notes.txt").read_text() == "mine"
    assert not (folder / "model").exists()
    assert [path.name for path in Path().iterdir()] == ["run"]


def test_a_run_that_reaches_the_folder_first_is_not_replaced(monkeypatch):
    def overtaken(_):
        Path("run").mkdir()
        Path("run/results.json").write_text("theirs")
        return ""

    monkeypatch.setattr(ff.Backtest, "report", overtaken)
    with pytest.raises(ff.InputError, match="Nothing was changed"):
        run().save("run")
    assert tree("run") == {Path("results.json"): b"theirs"}


def test_a_folder_that_is_not_a_run_is_never_replaced():
    Path("thesis").mkdir()
    Path("thesis/chapter.tex").write_text("years of work")
    for out in ("thesis", "thesis/chapter.tex", "thesis/chapter.tex/run"):
        with pytest.raises(ff.InputError, match="thesis"):
            run().save(out, overwrite=True)


@pytest.mark.parametrize(
    "content", ['{"accuracy": 0.9}', '{"format": 1, "files": {}}', "[1]", "3", "not JSON"]
)
def test_files_that_only_share_our_names_are_never_replaced(content):
    Path("project/model").mkdir(parents=True)
    for name in ("results.json", "model.json", "model/weights.pt"):
        Path("project", name).write_text(content)
    before = tree("project")
    for result in (run(), run().model):
        with pytest.raises(ff.InputError, match="holds other files"):
            result.save("project", overwrite=True)
    assert tree("project") == before


def test_the_from_user_files_stay_at_any_depth_and_under_any_name():
    folder = run().save("run")
    mine = [folder / name for name in ("model/notes.txt", "model/xgboost.json", "model/a/b", "set_aside.csv")]
    for file in mine:
        file.parent.mkdir(exist_ok=True)
        file.write_text("mine")
    run().model.save(folder / "model", overwrite=True)
    run().save(folder, overwrite=True)
    ff.evaluate(orders(), score="live", out=folder, overwrite=True)
    assert [file.read_text() for file in mine] == ["mine"] * 4
    assert not (folder / "model/model.json").exists()


def test_a_users_file_in_the_way_of_a_new_one_stops_the_save():
    folder = ff.evaluate(orders(), score="live").save("run")
    (folder / "model").mkdir()
    (folder / "model/model.json").write_text("mine")
    before = tree(folder)
    with pytest.raises(ff.InputError, match=r"model\.json.*would be lost"):
        run().save(folder, overwrite=True)
    assert tree(folder) == before


def test_a_folder_that_holds_an_input_is_never_replaced():
    folder = run().save("run")
    orders().filter(is_fraud=1).select("order_id").write_csv(folder / "frauds.csv")
    Path("link.parquet").symlink_to(folder / "scores.parquet")
    before, into = tree(folder), {"out": "run", "overwrite": True}
    for attempt in (
        lambda: ff.evaluate("link.parquet", score="score", **into),
        lambda: ff.evaluate("run/scores.parquet", score="score").save(**into),
        lambda: quick(ff.read("run/scores.parquet"), **into),
        lambda: quick(orders().drop("is_fraud"), labels="run/frauds.csv", **into),
    ):
        with pytest.raises(ff.InputError, match="one of the inputs"):
            attempt()
    assert tree(folder) == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs file locks")
def test_the_next_save_clears_up_after_a_killed_one_but_not_a_live_one():
    Path("run").mkdir()
    Path("run/notes.txt").write_text("mine")
    # Killed at the worst moment: the earlier folder has been moved aside, and the new one is not in place.
    script = """
import os, pathlib, signal
from fraudfold.atomic import whole_folder
rename = pathlib.Path.rename
pathlib.Path.rename = lambda *paths: (rename(*paths), os.kill(os.getpid(), signal.SIGKILL))
with whole_folder(pathlib.Path("run").absolute(), overwrite=True, written=lambda _: set()) as draft:
    (draft / "scores.parquet").write_text("transactions")
"""
    with temporary_folder(Path()) as live:
        (live / "draft").mkdir()
        assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
        assert list(Path().rglob("scores.parquet"))
        run().save("other")
        assert {path.name for path in Path().iterdir()} == {"run", "other", live.name}
    assert tree("run") == {Path("notes.txt"): b"mine"}


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("file", ["lightgbm.txt", "model.json", "run.toml", "report.html", "results.json"])
def test_a_failure_while_saving_leaves_the_earlier_run_whole(monkeypatch, fault, file):
    before, opening = tree(run().save("run")), Path.open

    def failing(path, mode="r", *args, **options):
        if path.name == file and "w" in mode:
            raise fault
        return opening(path, mode, *args, **options)

    monkeypatch.setattr(Path, "open", failing)
    for out in ("run", "fresh"):
        with pytest.raises((ff.InputError, KeyboardInterrupt), match=r"No space left|^$"):
            run().save(out, overwrite=True)
    assert tree("run") == before
    assert [path.name for path in Path().iterdir()] == ["run"]


def test_run_toml_gives_the_same_run_again():
    simulated().write_csv("payments.csv")
    options = {
        "models": {"tree": {"max_depth": [2, 3]}},
        "delay": timedelta(days=5),
        "top_k": [5, 9],
        "block": None,
        "windows": ["2d", "9d"],
    }
    first = quick("payments.csv", out="run", **options)
    assert untimed(ff.backtest(**ff.read_config("run/run.toml")).results) == untimed(first.results)


def test_run_toml_does_not_pass_off_a_named_model_as_the_users_estimator():
    orders().write_parquet("orders.parquet")
    quick("orders.parquet", models={"tree": LogisticRegression()}, out="run")
    with pytest.raises(ff.InputError, match="passed in from Python"):
        ff.backtest(**ff.read_config("run/run.toml"))


def test_rows_set_aside_are_saved_with_their_lines():
    lines = orders().write_csv().splitlines()
    lines[9] = lines[9].replace("2018-04", "soon")
    Path("orders.csv").write_text("\n".join(lines))
    done = quick("orders.csv", out="run")
    assert done.results["data"]["set_aside"] == 1
    assert pl.read_csv("run/set_aside.csv")["line"].to_list() == [10]


def test_a_run_of_format_1_still_opens_and_reruns():
    folder = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "format-1", "stored")
    stored = ff.open_run(Path(folder, "boosted"))
    assert stored.selected in str(stored)
    assert "<html" in stored.report()
    again = ff.backtest(**ff.read_config(Path(folder, "boosted", "run.toml")))
    assert again.results["folds"] == stored.results["folds"]


def stored_findings(folder):
    return json.loads((folder / "results.json").read_text())["findings"]


def test_an_opened_run_is_saved_with_its_findings_as_they_were():
    path = run().save("old") / "results.json"
    finding = {"code": "not_numbers", "message": "Odd, such as 'n/v'.", "remedy": "Mend.", "level": "note"}
    findings = [finding, finding | {"redacted": "Odd."}]
    path.write_text(json.dumps(json.loads(path.read_text()) | {"findings": findings}))
    assert stored_findings(ff.open_run("old").save("new")) == findings


def test_the_rules_that_made_the_labels_are_saved_but_not_on_the_page():
    declined = (pl.col("order_id") % 20 == 0) & (pl.col("is_fraud") == 0)
    rows = orders().with_columns(status=pl.when(declined).then(pl.lit("Refused")).otherwise(pl.lit("Paid")))
    reason = pl.when(pl.col("order_id") % 3 == 0).then(pl.lit("duplicate")).otherwise(pl.lit("stolen_card"))
    disputes = rows.filter(is_fraud=1).select("order_id", reason=reason)
    folder = quick(rows.drop("is_fraud"), labels=disputes, folds=1).save("run")
    for quoted in ("stolen_card", "status = Refused"):
        assert quoted in str(stored_findings(folder))
        assert quoted not in (folder / "report.html").read_text()


def test_the_cause_of_a_failed_final_fit_is_saved():
    newest = orders().filter(pl.col("created_at").dt.date() == pl.date(2018, 7, 18))["signal"][0]

    class Lapsing(LogisticRegression):
        def fit(self, X, y):
            if newest in X["signal"]:
                raise RuntimeError("licence expired")
            return super().fit(X, y)

    failed = quick(orders(), models=Lapsing(), features=["signal"], folds=1)
    assert "failed: RuntimeError: licence expired" in str(stored_findings(failed.save("run")))
