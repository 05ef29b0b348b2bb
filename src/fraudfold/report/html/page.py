"""The report as one page that needs nothing else and asks the network for nothing."""

import base64
import hashlib
import html
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from fraudfold.features.rules import MOST_RULES
from fraudfold.metrics.registry import title
from fraudfold.report import format, money, monitoring, rules, sentences, tables
from fraudfold.report.format import capital, first_few, printable, thinned
from fraudfold.report.html.headline import headline
from fraudfold.report.plots import groups, selection
from fraudfold.report.plots.chart import Chart, Plotly
from fraudfold.report.redact import segments_are_private, without_cells
from fraudfold.report.slider import slider
from fraudfold.report.weak_segment import weak_segment_sentence
from fraudfold.results.monitoring import MonitorResult
from fraudfold.results.schema import RunResult

MOST_ROWS, MOST_FEATURES = 40, 200
# A mail preview may strip or block scripts without showing <noscript>. This one runs before the first paint.
_SCRIPTED = 'document.documentElement.className = "scripted";'


def page(results: RunResult) -> str:
    withheld, results = segments_are_private(results), without_cells(results)
    charts, sweeps, study = groups(results), selection.sweeps(results), results.study
    shown = sweeps[: selection.MOST_SWEEPS]
    searched = [(each, list(selection.sweep_charts(results, each))) for each in shown]
    drawn = [chart for group in (*charts.values(), *(group for _, group in searched)) for chart in group]
    top = headline(results)
    return _render(
        "report.html",
        drawn,
        slider(results),
        kind=top["kind"],
        results=results,
        sentences=sentences,
        format=format,
        money=money,
        rules=rules,
        title=title,
        top=top,
        study=study,
        charts=charts,
        searched=searched,
        unsearched=thinned(len(sweeps), selection.MOST_SWEEPS, "searched parameters"),
        tables={
            "arms": study and tables.arms(study),
            "decay": study and tables.decay(study, most=MOST_ROWS),
            "expectations": tables.expectations(results),
            "actions": money.actions(results),
            "rules": rules.figures(results, most=MOST_RULES),
            "alone": rules.alone(results, most=MOST_RULES),
            "beside_model": rules.beside_model(results, most=MOST_RULES),
            "candidates": tables.candidates(results, most=MOST_ROWS),
            "weights": tables.weights(results, most=MOST_ROWS),
            "segments": tables.segments(results),
            "folds": tables.folds(results, most=MOST_ROWS),
            "roles": tables.roles(results),
        },
        features=first_few(results.features, MOST_FEATURES),
        withheld=withheld,
        weak_segment=weak_segment_sentence(results),
    )


def monitor_page(results: MonitorResult) -> str:
    charts = list(monitoring.charts(results))
    return _render(
        "monitor.html", charts, None, kind="Monitor", results=results, words=monitoring, charts=charts
    )


def _render(template: str, drawn: list[Chart], stops: object, /, **content: object) -> str:
    plotted = {chart.name: {"data": chart.data, "layout": chart.layout} for chart in drawn}
    scripts = [_SCRIPTED, _plotly(), _asset("report.js")]
    return _template(template).render(
        **content,
        slider=stops,
        payload={"charts": plotted, "slider": stops},
        style=Markup(_asset("report.css")),
        scripts=[Markup(script) for script in scripts],
        policy=_security_policy(scripts),
    )


def _template(name: str) -> Template:
    templates = Environment(
        loader=PackageLoader("fraudfold.report.html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.filters |= {"legend": _legend, "capital": capital}
    return templates.get_template(name)


def _legend(charts: list[Chart]) -> list[Plotly]:
    """One key for several charts, set in HTML because Plotly's crowds out the plot on a phone."""
    keys = {t["name"]: t for chart in charts for t in chart.data if t.get("showlegend", True)}
    return [trace | {"words": html.unescape(name)} for name, trace in keys.items()]


def _asset(name: str) -> str:
    return (files("fraudfold.report.html") / "templates" / name).read_text(encoding="utf-8")


def _plotly() -> str:
    """Plotly's script, found without importing the package, which the page has no other use for."""
    found = find_spec("plotly")
    assert found and found.origin
    return (Path(found.origin).parent / "package_data" / "plotly.min.js").read_text(encoding="utf-8")


def _security_policy(scripts: list[str]) -> str:
    """Only these scripts run, and nothing is fetched or sent."""
    digests = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = " ".join(f"'sha256-{digest}'" for digest in digests)
    return (
        f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
