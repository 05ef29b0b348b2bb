"""What `inspect` shows: the data and the plan, before anything is fitted."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import numpy as np
from rich.console import Group, RenderableType
from rich.text import Text

from fraudfold.report import phrases
from fraudfold.report.console import facts, table
from fraudfold.report.phrases import Results, moment, percent
from fraudfold.report.terminal import findings

CELLS = 48
_BARS = "▁▂▃▄▅▆▇█"
MOST_NAMES = 40


def overview(results: Results) -> RenderableType:
    """Roles and why, rows set aside, volume and fraud, maturity, features, and the plan."""
    parts: list[RenderableType] = [piece for part in _sections(results) for piece in (part, Text())]
    return Group(*parts[:-1])


def _sections(results: Results) -> Iterator[RenderableType]:
    data = results["data"]
    yield facts([("Data", f"{data['name']}: {phrases.data_sentence(results)}")])
    roles = [
        [
            role.replace("_", " "),
            ", ".join(name) if isinstance(name, list) else name,
            data["reasons"].get(role, ""),
        ]
        for role, name in data["roles"].items()
        if name
    ]
    yield table(["role", "column", "why"], roles, left=3)
    if examples := results["set_aside"]:
        yield table(
            ["set aside", "line", "reason"], [[e["file"], e["line"], e["reason"]] for e in examples], left=3
        )
    if data["by_day"]:
        yield facts(
            [*_activity("By day", data["by_day"], results), *_activity("By hour", data["by_hour"], results)]
        )

    names, plan = results["features"], results["plan"]
    more = f" and {len(names) - MOST_NAMES} more" if names[MOST_NAMES:] else ""
    yield facts(
        [
            ("Maturity", _maturity(plan["maturity"]) if plan else ""),
            ("Features", f"{len(names)}: {', '.join(names[:MOST_NAMES])}{more}" if names else ""),
            ("Left out", phrases.left_out_sentence(results)),
            ("Plan", phrases.plan_sentence(results) if plan else ""),
        ]
    )
    if results["folds"] and results["folds"][0]["start"]:
        yield _timeline(results)
    if results["findings"]:
        yield findings(results["findings"])


def _activity(heading: str, rows: list[dict[str, Any]], results: Results) -> Iterator[tuple[str, str]]:
    if not rows:
        return
    if "day" in rows[0]:
        place = np.array([row["day"] for row in rows], dtype="datetime64[D]").astype(int)
        place -= place[0]
        span = f"{moment(rows[0]['day'], results)} to {moment(rows[-1]['day'], results)}"
    else:
        place, span = np.array([row["hour"] for row in rows]), "0 to 23"
    length = int(place[-1]) + 1 if "day" in rows[0] else 24
    step = -(-length // CELLS)
    count, labelled, frauds = (
        np.bincount(place // step, [row[name] for row in rows], -(-length // step))
        for name in ("rows", "labelled", "frauds")
    )
    volume, rate = count / np.bincount(np.arange(length) // step), frauds / np.maximum(labelled, 1)
    yield heading, span + (f", {step} days a bar" if step > 1 else "")
    yield "  rows", f"{_bars(volume)}  {volume.min():,.0f} to {volume.max():,.0f}"
    yield "  fraud", f"{_bars(rate)}  {percent(rate.min())} to {percent(rate.max())}"


def _bars(values: Sequence[float] | Any) -> str:
    top = max(values) or 1
    return "".join(_BARS[round(value / top * (len(_BARS) - 1))] for value in values)


def _maturity(maturity: dict[str, Any] | None) -> str:
    if maturity is None:
        return "No report times, so every fraud is taken to be known after the delay."
    share = maturity["share"]
    steps = [f"{percent(share[days])} in {days}d" for days in (1, 3, 7, 14, 30, 60, 90) if days < len(share)]
    sentence = (
        f"Of {maturity['reports']:,} frauds, reported: {', '.join([*steps, f'all in {len(share) - 1}d'])}."
    )
    if maturity["missing"] is not None:
        sentence += f" The last test window may still lack {percent(maturity['missing'])} of its fraud."
    return sentence


def _timeline(results: Results) -> RenderableType:
    first, last = (datetime.fromisoformat(results["data"][end]) for end in ("first", "last"))

    def cell(iso: str) -> int:
        return min(max(round((datetime.fromisoformat(iso) - first) / (last - first) * CELLS), 0), CELLS)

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
    return table(["", "░ training  · delay  █ assessed", "from", "rows", "frauds"], rows, left=2)
