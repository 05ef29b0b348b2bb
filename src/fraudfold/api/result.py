"""A finished run, which saves and displays itself."""

import html
import json
import re
import secrets
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from fraudfold.api.run_toml import PATHS, opened_text, saved_text
from fraudfold.atomic import PathLike, check_apart, check_folder, whole_folder
from fraudfold.backtesting.explainer import Explainer
from fraudfold.errors import InputError
from fraudfold.findings import Finding, FindingType
from fraudfold.io.write import write_table
from fraudfold.report.terminal.console import console, plain_text, text
from fraudfold.report.terminal.summary import header, outcome
from fraudfold.results.json import from_json, to_json
from fraudfold.results.schema import FORMAT, RunResult
from fraudfold.serving.detector import Detector, load
from fraudfold.serving.storage import model_files

RESULTS = "results.json"
RUNS = Path("fraudfold-runs")
# These findings quote a rule that the run followed or a library's error, rather than one row's cell.
_SAVED_WHOLE = ("fraud_reasons", "declined_payments", "candidate_failed", "model_not_saved")
UNSAFE_TO_SAVE = FindingType(
    "model_not_saved",
    "Saving the model [would take a pickle or training rows](scoring.md#what-is-saved)",
    "{name} could not be saved safely: {cause}. The figures are not affected.",
    "Choose another model if you need to keep one. This one can score only in the Python process that made "
    "it, as run.model.",
    "note",
)


@dataclass(eq=False, repr=False)
class Backtest:
    """The result of `backtest`, `evaluate` or `study`. Print it for the terminal's summary.

    Attributes:
        results: The content of results.json, and the faulty cells that findings quote, which are not saved.
        scores: The selected candidate's assessed rows.
        model: That candidate fitted on the newest mature window; None after `evaluate`.
        set_aside: The rows that could not be read, with their lines and reasons.
        config: The text of run.toml, with absolute paths.
        folder: Where it was last saved.
        opened: It came from `open_run`, so its findings are saved as they were stored.
    """

    results: dict[str, Any]
    scores: pl.DataFrame
    model: Detector | None
    set_aside: pl.DataFrame
    config: str
    folder: Path | None = None
    opened: bool = False
    _explainer: Explainer | None = None

    def typed(self) -> RunResult:
        """`results` as fraudfold's own code reads them."""
        return from_json(self.results, RunResult)

    @property
    def selected(self) -> str:
        """The name of the selected candidate."""
        return self.results["selected"]

    @property
    def threshold(self) -> float:
        """A score at or above this is an alert; at or below, if the selected column is reversed.

        Where the run ranks by expected loss, this is a sum of money, on the scale of that.
        """
        if (value := self.results["threshold"]["value"]) is None:
            return float("-inf" if self.typed().reversed else "inf")
        return value

    @property
    def findings(self) -> list[Finding]:
        """Reasons for doubt, and notes on what was assumed."""
        return self.typed().findings

    @cached_property
    def folds(self) -> pl.DataFrame:
        """Every figure by ``candidate``, ``stage``, ``rows`` (assessed or train), ``fold`` and ``metric``."""
        rows = [
            (each.name, stage, kind, fold, metric, value)
            for each in self.typed().candidates
            for kind, stages in (("assessed", each.stages), ("train", each.train))
            for stage, metrics in stages.items()
            for metric, values in metrics.items()
            for fold, value in enumerate(values.folds)
        ]
        schema = {"candidate": str, "stage": str, "rows": str, "fold": int, "metric": str, "value": float}
        return pl.DataFrame(rows, schema, orient="row")

    @cached_property
    def summary(self) -> pl.DataFrame:
        """One row per candidate: its parameters, and each stage's mean and spread of every metric."""
        rows, result = [], self.typed()
        for each in result.candidates:
            row: dict[str, Any] = {"candidate": each.name, "selected": each.name == result.selected}
            for suffix, statistic in (("", "mean"), ("_std", "std")):
                for metric in each.test:
                    for stage, metrics in each.stages.items():
                        row[f"{stage}_{metric}{suffix}"] = getattr(metrics.get(metric), statistic, None)
            row |= {f"param_{name}": value for name, value in each.params.items()}
            rows.append(
                row | {"fit_seconds": each.fit_seconds, "error": each.error, "dropped": bool(each.dropped)}
            )
        return pl.DataFrame(rows, infer_schema_length=None, strict=False)

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The report's charts by name, as Plotly figures."""
        from fraudfold.report.plots import figures

        return figures(self.typed())

    def explain(self, id: str | int, *, stage: str | None = None, fold: int | None = None) -> pl.DataFrame:
        """Why a row of `scores` got its score, by its own fold's fit, which the first call makes again.

        Args:
            id: As in `scores`.
            stage, fold: Which score, where the row has several. Default: the test stage's first.

        Returns:
            One row per feature, largest absolute contribution first: ``feature``, ``meaning``, ``value``,
            ``typical``, ``contribution`` and ``base``. The contributions and the base add up to the score in
            log odds, or to the score itself if it is no probability.
        """
        if self.results["kind"] == "evaluate":
            raise InputError(
                "These scores came from a column, so there is no model to explain them. Use ff.backtest."
            )
        if self._explainer is None:
            from fraudfold.api.replan import explainer_of

            self._explainer = explainer_of(self.folder, self.typed())
        return self._explainer.explain(self.scores, id, stage, fold)

    def misses(self) -> pl.DataFrame:
        """The test stage's frauds that raised no alert: largest amount first, and then riskiest score."""
        missed = self.scores.filter(stage="test", label=1, alert=False)
        risk = -pl.col("score") if self.typed().winner.reverse else pl.col("score")
        amount = ["amount"] if "amount" in missed.columns else []
        return missed.sort(*amount, risk, descending=True, nulls_last=True, maintain_order=True)

    def report(self) -> str:
        """The report as one self-contained HTML page."""
        from fraudfold.report.html.page import page

        return page(self.typed())

    def save(self, out: PathLike | None = None, *, overwrite: bool = False) -> Path:
        """Write the run, whole or not at all, to `out` or else to a new folder under fraudfold-runs."""
        out = new_folder(self.results["data"]["name"]) if out is None else out
        target = check_out(out, tomllib.loads(self.config), overwrite=overwrite)
        with whole_folder(target, overwrite=overwrite, written=_run_files) as draft:
            self._save_model(draft / "model")
            write_table(self.scores, draft / "scores.parquet")
            if self.set_aside.height:
                write_table(self.set_aside, draft / "set_aside.csv")
            findings = [each if self.opened else _without_cell(each) for each in self.results["findings"]]
            texts = {
                "run.toml": saved_text(self.config, target),
                "report.html": self.report(),
                RESULTS: json.dumps(self.results | {"findings": findings}, indent=1, allow_nan=False) + "\n",
            }
            for name, content in texts.items():
                # The name of a file need not be valid Unicode.
                (draft / name).write_text(content, encoding="utf-8", errors="replace")
        self.folder = target
        return target

    def _save_model(self, folder: Path) -> None:
        if self.model is None:
            return
        try:
            _ = self.model.serialized.files
        except ValueError as error:
            finding = to_json(UNSAFE_TO_SAVE(name=self.selected, cause=error))
            if finding not in self.results["findings"]:
                self.results["findings"].append(finding)
        else:
            self.model.save(folder)

    def __getstate__(self) -> dict[str, Any]:
        # The explainer holds the source's rows, which a pickled run must not carry off.
        return vars(self) | {"_explainer": None}

    def __str__(self) -> str:
        result = self.typed()
        return plain_text(header(result), outcome(result))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return framed(self.report())


def framed(page: str) -> str:
    """A page as a notebook shows it."""
    frame = 'sandbox="allow-scripts" style="width:100%;height:760px;border:0"'
    return f'<iframe {frame} srcdoc="{html.escape(page)}"></iframe>'


def new_folder(name: str) -> Path:
    """One under fraudfold-runs, for data of that name."""
    stem = re.sub(r"[^\w-]+", "-", name.partition(".")[0]).strip("-")[:40] or "run"
    return RUNS / f"{stem}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def print_report_path(folder: Path) -> None:
    folder = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    console().print()
    console().print(text("Report     ", "bold") + text(folder / "report.html"), soft_wrap=True)


def _without_cell(finding: dict[str, Any]) -> dict[str, Any]:
    """A run's folder may be handed on, and a faulty cell can hold anything."""
    if finding["code"] in _SAVED_WHOLE:
        return finding
    return finding | {"message": finding.get("redacted") or finding["message"]}


def check_out(out: PathLike, reading: Mapping[str, Any], *, overwrite: bool) -> Path:
    """Refuse a folder that a run could not be saved to. `reading` has the keywords that name its inputs."""
    check_apart(out, *map(reading.get, PATHS))
    return check_folder(out, overwrite=overwrite, written=_run_files)


def _run_files(folder: Path) -> set[Path]:
    """The files of the run saved in a folder; none unless its results.json is one of ours."""
    try:
        results = json.loads((folder / RESULTS).read_bytes())
    except (OSError, ValueError):
        return set()
    match results:
        case {"format": int(), "selected": str(), "data": {"roles": dict(), "set_aside": int(aside)}}:
            names = [RESULTS, "report.html", "scores.parquet", "run.toml"]
            names += ["set_aside.csv"] if aside else []
            return {folder / name for name in names} | model_files(folder / "model")
    return set()


def open_run(path: PathLike) -> Backtest:
    """Open the folder of a saved run."""
    folder = Path(path).expanduser()
    if folder.is_dir() and not (folder / "run.toml").exists():
        raise InputError(f"{path} is not a whole saved run: it has no run.toml. Name the folder that does.")
    try:
        results = json.loads((folder / RESULTS).read_bytes())
        if results["format"] > FORMAT:
            raise InputError(
                f"{path} has format {results['format']}, newer than this fraudfold's {FORMAT}. Upgrade "
                "fraudfold."
            )
        from_json(results, RunResult)
        scores = pl.read_parquet((folder / "scores.parquet").read_bytes())
        aside = folder / "set_aside.csv"
        set_aside = pl.read_csv(aside.read_bytes(), infer_schema=False) if aside.exists() else pl.DataFrame()
        config = opened_text((folder / "run.toml").read_text(encoding="utf-8-sig"), folder)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path} is not a whole saved run: {error}") from error
    model = load(folder / "model") if (folder / "model").exists() else None
    return Backtest(results, scores, model, set_aside, config, folder, opened=True)
