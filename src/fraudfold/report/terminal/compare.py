"""Two runs side by side."""

from itertools import groupby

from rich.console import RenderableType

from fraudfold.metrics.registry import title
from fraudfold.report.changes import change_text
from fraudfold.report.comparisons import signed
from fraudfold.report.format import bracketed, figure, plural
from fraudfold.report.terminal.console import Columns, Stack, facts, text
from fraudfold.report.text_table import TextTable
from fraudfold.results.schema import CompareResult, Interval, Pairing


def comparison(results: CompareResult) -> RenderableType:
    """The runs, what differs, and the verdict."""
    runs, paired = dict(zip("AB", results.runs, strict=True)), results.paired
    parts: list[RenderableType] = [
        facts((name, f"{run.folder or 'not saved'}: {run.selected}") for name, run in runs.items())
    ]
    rows = [
        ["" if place else topic, each.name, *change_text(each.a, each.b)]
        for topic, changes in groupby(results.differences, key=lambda each: each.topic)
        for place, each in enumerate(changes)
    ]
    parts += [Columns(TextTable(["", "differs", "A", "B"], rows, left=4))] if rows else []
    unrecorded = " and ".join(name for name, run in runs.items() if not run.recorded)
    lacking = f"No data hash, library versions or full parameters were recorded for {unrecorded}."
    said: list[tuple[str, str | RenderableType]] = [
        ("Differs", "" if rows else "Nothing that was recorded."),
        ("Unknown", unrecorded and lacking),
        ("Shared", _shared(paired)),
        ("Verdict", text(_verdict(paired), "bold") + text(f" {paired.reason or ''}")),
    ]
    parts.append(facts(said))
    figures = [
        [title(m.metric), figure(m.a), figure(m.b), bracketed(Interval(m.difference, m.low, m.high), signed)]
        for m in paired.metrics
    ]
    if figures:
        parts.append(Columns(TextTable(["on the shared rows", "A", "B", "A − B (95% interval)"], figures)))
    return Stack(parts)


def _shared(paired: Pairing) -> str:
    if paired.rows is None or paired.frauds is None:
        return ""
    tested = "A tested {:,} and B {:,}.".format(*paired.tested)
    return f"{plural(paired.rows, 'test row')} with {plural(paired.frauds, 'fraud')}. {tested}"


def _verdict(paired: Pairing) -> str:
    if paired.same_scores:
        return "A and B give these rows the same scores."
    if paired.verdict == "cannot tell":
        return "Cannot tell."
    lead = "Too close to call" if paired.verdict == "too close to call" else f"A is {paired.verdict} than B"
    return f"{lead}, by {title(paired.metrics[0].metric)}."
