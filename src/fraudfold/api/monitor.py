"""`monitor`: whether a deployed model still works."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fraudfold.api.config import MonitorConfig
from fraudfold.api.result import RESULTS, RUNS, Backtest, framed, new_folder, print_report_path
from fraudfold.atomic import PathLike, check_folder, whole_folder
from fraudfold.errors import InputError
from fraudfold.findings import Finding
from fraudfold.monitoring.check import check
from fraudfold.options import keywords
from fraudfold.report.terminal.console import console, plain_text
from fraudfold.report.terminal.monitoring import summary
from fraudfold.results.json import from_json, to_json
from fraudfold.results.monitoring import MonitorResult
from fraudfold.serving.detector import Detector, load

_PAGE = "report.html"


@dataclass(frozen=True, eq=False, repr=False)
class Monitoring:
    """The result of `monitor`. Print it for the terminal's summary. `results` is as in results.json."""

    results: dict[str, Any]

    @property
    def verdict(self) -> str:
        """One of ``holding``, ``too early to tell`` and ``degraded``."""
        return self.results["verdict"]

    @property
    def findings(self) -> list[Finding]:
        return self._typed().findings

    def report(self) -> str:
        """The report as one self-contained HTML page."""
        from fraudfold.report.html.page import monitor_page

        return monitor_page(from_json(self._redacted(), MonitorResult))

    def save(self, out: PathLike | None = None, *, overwrite: bool = False) -> Path:
        """Write the page and results.json to `out`, or else to a new folder under fraudfold-runs."""
        out = new_folder(f"monitor-{self.results['data']['name']}") if out is None else out
        target = check_folder(out, overwrite=overwrite, written=_files)
        texts = {_PAGE: self.report(), RESULTS: json.dumps(self._redacted(), indent=1) + "\n"}
        with whole_folder(target, overwrite=overwrite, written=_files) as draft:
            for name, content in texts.items():
                (draft / name).write_text(content, encoding="utf-8", errors="replace")
        return target

    def _typed(self) -> MonitorResult:
        return from_json(self.results, MonitorResult)

    def _redacted(self) -> dict[str, Any]:
        """Without the cells that findings quote."""
        found = [
            each | {"message": each.get("redacted") or each["message"]} for each in self.results["findings"]
        ]
        return self.results | {"findings": found}

    def __repr__(self) -> str:
        return plain_text(summary(self._typed()))

    def _repr_html_(self) -> str:
        return framed(self.report())


@keywords(MonitorConfig)
def monitor(config: MonitorConfig) -> Monitoring:
    """Score the payments since deployment, and set their alerts and reports so far against the backtest's."""
    if config.out is not None:
        check_folder(
            RUNS / "new" if config.out is True else config.out, overwrite=config.overwrite, written=_files
        )
    model = config.model.model if isinstance(config.model, Backtest) else config.model
    if not isinstance(model := load(model) if isinstance(model, str | os.PathLike) else model, Detector):
        raise InputError("A monitor needs a backtest's model, or the folder of a saved one.")
    done = Monitoring(to_json(check(model, config)))
    if config.verbose:
        console().print(summary(done._typed()))
    if config.out is not None:
        folder = done.save(None if config.out is True else config.out, overwrite=config.overwrite)
        if config.verbose:
            print_report_path(folder)
    return done


def _files(folder: Path) -> set[Path]:
    """Those of the check saved in a folder; none unless its results.json is one's."""
    try:
        ours = json.loads((folder / RESULTS).read_bytes())["kind"] == "monitor"
    except (OSError, ValueError, KeyError, TypeError):
        return set()
    return {folder / RESULTS, folder / _PAGE} if ours else set()
