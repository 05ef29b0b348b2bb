"""A monitor's results in the terminal."""

from rich.console import RenderableType

from fraudfold.report import monitoring
from fraudfold.report.terminal.console import Columns, Stack, facts, text
from fraudfold.report.terminal.summary import findings
from fraudfold.results.monitoring import MonitorResult


def summary(results: MonitorResult) -> RenderableType:
    about = [
        ("Data", f"{results.data.name}: {monitoring.period_sentence(results)}"),
        ("Model", monitoring.model_sentence(results)),
        ("Inputs", monitoring.inputs_sentence(results)),
    ]
    grids = (each(results) for each in (monitoring.counts, monitoring.projections, monitoring.inputs))
    verdict = text(monitoring.headline(results), "bold") + text(f" {results.reason}")
    found = [findings(results.findings)] if results.findings else []
    return Stack([facts(about), *map(Columns, filter(None, grids)), *found, facts([("Verdict", verdict)])])
