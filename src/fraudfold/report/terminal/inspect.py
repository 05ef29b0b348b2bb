"""What `inspect` shows: the data and the plan, before anything is fitted."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import numpy as np
from rich.console import Group, RenderableType

from fraudfold.report import sentences, tables
from fraudfold.report.activity import Activity
from fraudfold.report.format import first_few, moment, percent
from fraudfold.report.terminal.console import Columns, Stack, facts, text
from fraudfold.report.terminal.summary import findings
from fraudfold.report.text_table import TextTable
from fraudfold.results.schema import DayCounts, HourCounts, InspectResult

CELLS, TIMELINE_CELLS = 48, 36
_BARS = "▁▂▃▄▅▆▇█"
MOST_NAMES = 40


def overview(results: InspectResult) -> RenderableType:
    """Roles and why, rows set aside, volume and fraud, maturity, features, the plan and its command."""
    parts, command = Stack(list(_sections(results))), text(results.command, "bold")
    command.no_wrap, command.overflow = True, "ignore"  # so that it can be copied
    return Group(parts, text(""), text("To run it:", "dim"), command) if results.command else parts


def _sections(results: InspectResult) -> Iterator[RenderableType]:
    data = results.data
    yield facts([("Data", f"{data.name}: {sentences.data_sentence(results)}")])
    yield Columns(tables.roles(results))
    if examples := results.set_aside:
        rows = [[str(each["file"]), str(each["line"]), str(each["reason"])] for each in examples]
        yield Columns(TextTable(["set aside", "line", "reason"], rows, left=3))
    if days := data.by_day:
        dates = f"{moment(days[0].day, results)} to {moment(days[-1].day, results)}"
        period = results.plan.period if results.plan else None
        yield facts(
            [*_activity("By day", dates, days, period), *_activity("By hour", "0 to 23", data.by_hour)]
        )

    names, plan = results.features, results.plan
    lines = [
        ("Amount", "" if data.roles.amount else "None. Naming one with --amount adds the money figures."),
        ("Maturity", sentences.maturity_sentence(plan.maturity) if plan else ""),
        ("Features", f"{len(names)}: {first_few(names, MOST_NAMES)}" if names else ""),
        ("Left out", sentences.left_out_sentence(results)),
        ("Plan", sentences.plan_sentence(results)),
    ]
    yield facts(lines)
    if data.first and data.last and results.folds:
        yield _timeline(results, data.first, data.last)
    if results.findings:
        yield findings(results.findings)


def _activity(
    heading: str, span: str, rows: Sequence[DayCounts | HourCounts], period: str | None = None
) -> Iterator[tuple[str, str]]:
    if not rows:
        return
    pooled = Activity.of(rows, most=CELLS, period=period)
    volume, rate = pooled.volume, np.nan_to_num(pooled.rate)
    yield heading, span + (f", {pooled.step} days a bar" if pooled.step > 1 else "")
    yield "  rows", f"{_bars(volume)}  {volume.min():,.0f} to {volume.max():,.0f}"
    yield "  fraud", f"{_bars(rate)}  {percent(rate.min())} to {percent(rate.max())}"


def _bars(values: Sequence[float] | Any) -> str:
    top = max(values) or 1
    return "".join(_BARS[round(value / top * (len(_BARS) - 1))] for value in values)


def _timeline(results: InspectResult, first: datetime, last: datetime) -> RenderableType:
    def cell(time: datetime | None) -> int:
        return min(max(round(((time or first) - first) / (last - first) * TIMELINE_CELLS), 0), TIMELINE_CELLS)

    rows = []
    for fold in results.folds:
        opens, closes, start, end = map(cell, (fold.train_start, fold.train_end, fold.start, fold.end))
        waiting, end = " " * opens + "░" * (closes - opens) + "·" * (start - closes), max(end, start + 1)
        bar = waiting[:start] + "█" * (end - start) + waiting[end:]
        counts = f"{fold.rows:,}", f"{fold.frauds:,}"
        rows.append([f"{fold.stage} {fold.fold + 1}", bar, moment(fold.start or first, results), *counts])
    headings = ["", "░ training  · delay  █ assessed", "from", "rows", "frauds"]
    return Columns(TextTable(headings, rows, left=2, spare=["rows"]))
