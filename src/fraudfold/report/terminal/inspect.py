"""What `inspect` shows: the data and the plan, before anything is fitted."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import numpy as np
from rich.console import RenderableType

from fraudfold.report import sentences
from fraudfold.report.activity import Activity
from fraudfold.report.grid import Grid
from fraudfold.report.sentences import Results, moment, percent
from fraudfold.report.terminal.console import Columns, Stack, facts
from fraudfold.report.terminal.summary import findings

CELLS, TIMELINE_CELLS = 48, 36
_BARS = "▁▂▃▄▅▆▇█"
MOST_NAMES = 40


def overview(results: Results) -> RenderableType:
    """Roles and why, rows set aside, volume and fraud, maturity, features, and the plan."""
    return Stack(list(_sections(results)))


def _sections(results: Results) -> Iterator[RenderableType]:
    data = results["data"]
    yield facts([("Data", f"{data['name']}: {sentences.data_sentence(results)}")])
    yield Columns(Grid(["role", "column", "why"], sentences.roles(results), left=3))
    if examples := results["set_aside"]:
        rows = [[each["file"], str(each["line"]), each["reason"]] for each in examples]
        yield Columns(Grid(["set aside", "line", "reason"], rows, left=3))
    if data["by_day"]:
        yield facts(
            [*_activity("By day", data["by_day"], results), *_activity("By hour", data["by_hour"], results)]
        )

    names, plan = results["features"], results["plan"]
    yield facts(
        [
            ("Maturity", sentences.maturity_sentence(plan["maturity"]) if plan else ""),
            ("Features", f"{len(names)}: {sentences.listed(names, MOST_NAMES)}" if names else ""),
            ("Left out", sentences.left_out_sentence(results)),
            ("Plan", sentences.plan_sentence(results) if plan else ""),
        ]
    )
    if results["folds"] and results["folds"][0]["start"]:
        yield _timeline(results)
    if results["findings"]:
        yield findings(results["findings"])


def _activity(heading: str, rows: list[dict[str, Any]], results: Results) -> Iterator[tuple[str, str]]:
    if not rows:
        return
    pooled = Activity.of(rows, most=CELLS)
    span = (
        " to ".join(moment(rows[end]["day"], results) for end in (0, -1)) if "day" in rows[0] else "0 to 23"
    )
    volume, rate = pooled.volume, np.nan_to_num(pooled.rate)
    yield heading, span + (f", {pooled.step} days a bar" if pooled.step > 1 else "")
    yield "  rows", f"{_bars(volume)}  {volume.min():,.0f} to {volume.max():,.0f}"
    yield "  fraud", f"{_bars(rate)}  {percent(rate.min())} to {percent(rate.max())}"


def _bars(values: Sequence[float] | Any) -> str:
    top = max(values) or 1
    return "".join(_BARS[round(value / top * (len(_BARS) - 1))] for value in values)


def _timeline(results: Results) -> RenderableType:
    first, last = (datetime.fromisoformat(results["data"][end]) for end in ("first", "last"))

    def cell(iso: str) -> int:
        return min(
            max(round((datetime.fromisoformat(iso) - first) / (last - first) * TIMELINE_CELLS), 0),
            TIMELINE_CELLS,
        )

    rows = []
    for fold in results["folds"]:
        train_start, train_end, start, end = (
            cell(fold[edge]) for edge in ("train_start", "train_end", "start", "end")
        )
        bar = (
            " " * train_start
            + "░" * (train_end - train_start)
            + "·" * (start - train_end)
            + "█" * max(end - start, 1)
        )
        rows.append(
            [
                f"{fold['stage']} {fold['fold'] + 1}",
                bar,
                moment(fold["start"], results),
                f"{fold['rows']:,}",
                f"{fold['frauds']:,}",
            ]
        )
    return Columns(
        Grid(["", "░ training  · delay  █ assessed", "from", "rows", "frauds"], rows, left=2, spare=["rows"])
    )
