"""The pieces of a source end to end, as written, and the questions that can be asked of whole columns."""

import os
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fraudfold.columns import ROW
from fraudfold.errors import InputError, suggest
from fraudfold.io.files import read_path
from fraudfold.io.frames import is_frame, is_pandas, read_frame
from fraudfold.io.headers import LINE, OVERFLOW, POSITION, SourceFile

LAZY_FROM = 4_000_000
SAMPLE = 20_000


@dataclass(frozen=True)
class Cells:
    """The cells of a column that are stored one way; null in the rows of pieces that store it otherwise."""

    stored: str
    dtype: pl.DataType
    separator: str

    @property
    def raw(self) -> pl.Expr:
        return pl.col(self.stored)

    @property
    def text(self) -> pl.Expr:
        if self.dtype == pl.String:
            return self.raw.str.strip_chars()
        if self.dtype.is_float():
            return self.raw.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        return self.raw.cast(pl.String)


class RawTable:
    """A source before any column has a meaning.

    Large Parquet stays a plan, and each question streams over it. Anything else is held in memory. Readers
    of columns only build expressions and ask questions, so both give the same rows.
    """

    def __init__(
        self, source: Any, *, sheet: str | int | None = None, lazy: bool | None = None, what: str = "frame"
    ):
        items = list(source) if isinstance(source, list | tuple) else [source]
        if not items:
            raise InputError("There is nothing to read. Name a file, a folder or a frame.")
        self.pieces: list[SourceFile] = []
        for position, item in enumerate(items, 1):
            if is_frame(item):
                self.pieces.append(
                    read_frame(item, f"the {what}" if len(items) == 1 else f"{what} {position}")
                )
            elif isinstance(item, str | os.PathLike):
                self.pieces += read_path(str(item), sheet)
            else:
                raise InputError(
                    f"Cannot read a {type(item).__name__}. Pass a path, or a Polars or pandas frame."
                )
        self.paths = (
            [] if any(map(is_frame, items)) else [str(Path(i).expanduser().absolute()) for i in items]
        )
        self.from_pandas = any(map(is_pandas, items))
        self.name = Path(self.paths[0]).name if self.paths else self.pieces[0].name
        self.name += f" and {len(items) - 1} more" if len(items) > 1 else ""
        self.findings = [finding for piece in self.pieces for finding in piece.findings][:5]
        *self._starts, self.size = accumulate((piece.size for piece in self.pieces), initial=0)
        self.columns: dict[str, list[Cells]] = {}
        self._held_by: list[set[str]] = []
        self._plan = pl.concat(map(self._placed, self.pieces, self._starts), how="diagonal_relaxed")
        planned = any(piece.parquet for piece in self.pieces)
        self.lazy = planned and (self.size > LAZY_FROM if lazy is None else lazy)
        self._held = {} if self.lazy else self._plan.collect(engine="in-memory").to_dict()

    @property
    def frame(self) -> pl.LazyFrame:
        return self._plan if self.lazy else pl.LazyFrame(self._held)

    def _narrow(self, *values: pl.Expr) -> pl.LazyFrame:
        """Only what the values need. Planning each question on all columns would be quadratic in them."""
        if self.lazy:
            return self._plan
        names = {ROW, *(name for value in values for name in value.meta.root_names())}
        return pl.LazyFrame({name: self._held[name] for name in names})

    def _placed(self, piece: SourceFile, start: int) -> pl.LazyFrame:
        """The piece with its rows numbered, and its columns under the names that earlier pieces gave them."""
        schema = piece.cells.collect_schema()
        earlier = {name.casefold(): name for name in self.columns if name not in schema}
        renamed, held = {}, set()
        for written, dtype in schema.items():
            if written in (POSITION, LINE, OVERFLOW):
                continue
            name = earlier.pop(written.casefold(), written)
            ways = self.columns.setdefault(name, [])
            cells = next((c for c in ways if (c.dtype, c.separator) == (dtype, piece.separator)), None)
            if cells is None:
                ways.append(cells := Cells(f"ff:{len(ways)}:{name}", dtype, piece.separator))
            renamed[written] = cells.stored
            held.add(name)
        self._held_by.append(held)
        return piece.cells.with_columns(pl.col(POSITION) + start).rename({POSITION: ROW, **renamed})

    def named(self, name: str, flag: str) -> str:
        return match_name(name, self.columns, flag, self.name)

    def find(self, name: str | None) -> str | None:
        return None if name is None else find_name(name, self.columns)

    def respell(self, names: Iterable[str]) -> None:
        """Give columns the letter case that they have among `names`."""
        changes = {old: new for new in names if (old := self.find(new)) and old != new and old not in names}
        self.columns = {changes.get(name, name): ways for name, ways in self.columns.items()}
        self._held_by = [{changes.get(name, name) for name in held} for held in self._held_by]

    def lacking(self, name: str) -> list[str]:
        """The pieces that have rows but not this column."""
        return [
            p.name for p, held in zip(self.pieces, self._held_by, strict=True) if p.size and name not in held
        ]

    def text(self, name: str) -> pl.Expr:
        return first_of([cells.text for cells in self.columns[name]])

    def ask(self, *aggregates: pl.Expr) -> tuple[Any, ...]:
        named = (aggregate.alias(str(position)) for position, aggregate in enumerate(aggregates))
        return self._narrow(*aggregates).select(named).collect(engine="streaming").row(0)

    def distinct(self, value: pl.Expr) -> pl.Series:
        values = self._narrow(value).select(value).drop_nulls().unique()
        return values.collect(engine="streaming").to_series().sort()

    def first(self, value: pl.Expr, where: pl.Expr, count: int = 1) -> pl.DataFrame:
        """ROW and the value, in the first rows that meet a condition."""
        found = self._narrow(value, where).filter(where).select(ROW, value.alias("value"))
        return found.head(count).collect(engine="streaming")

    def example(self, name: str, where: pl.Expr) -> str | None:
        """The first cell that meets a condition and its place, for a message."""
        for row, value in self.first(self.text(name), where).rows():
            return f"{shown(value)} {self.place(row)}"
        return None

    def pin(self, value: pl.Expr) -> pl.Expr:
        """The same value, worked out once if the table is in memory."""
        if self.lazy:
            return value
        name = f"ff:pinned:{len(self._held)}"
        pinned = self._narrow(value).with_columns(value.alias(name)).select(name)
        self._held[name] = pinned.collect(engine="streaming").to_series()
        return pl.col(name)

    @cached_property
    def _sample(self) -> dict[str, pl.Series]:
        """The same random rows however the table is stored, in random order."""
        rows = np.random.default_rng(0).choice(self.size, min(self.size, SAMPLE), replace=False)
        if self.lazy:
            return self.rows_at(pl.Series(rows, dtype=pl.UInt32))[rows.argsort().argsort()].to_dict()
        return {ROW: pl.Series(rows, dtype=pl.UInt32)}

    def sample(self, value: pl.Expr, count: int = SAMPLE) -> pl.Series:
        """A value in so many random rows."""
        rows = self._sample[ROW].head(count)
        cells = {
            name: self._sample[name].head(count) if self.lazy else self._held[name].gather(rows)
            for name in value.meta.root_names()
        }
        return pl.DataFrame(cells).select(value).to_series()

    def sampled(self, value: pl.Expr) -> pl.Series:
        """A value in the sample, without blanks. If that leaves few, the first rows with one stand in."""
        found = self.sample(value).drop_nulls()
        if found.len() < 20 and self.size > SAMPLE:
            return self.first(value, value.is_not_null(), SAMPLE)["value"]
        return found

    def rows_at(self, rows: pl.Series) -> pl.DataFrame:
        return self.frame.filter(pl.col(ROW).is_in(rows.implode())).collect(engine="streaming").sort(ROW)

    def as_written(self, rows: pl.Series) -> pl.DataFrame:
        """The file, line and cells of some rows, in their order in the source.

        Parquet and frames have no lines, so there the rows count from 1.
        """
        found = self.rows_at(rows) if rows.len() else self.frame.clear().collect()
        piece = np.searchsorted(self._starts, found[ROW].to_numpy(), side="right") - 1
        line = pl.col(ROW) - pl.Series(self._starts, dtype=pl.UInt32).gather(piece) + 1
        cells = {
            f"{name} (as written)" if name in ("file", "line", "reason") else name: first_of(
                [c.raw if c.dtype == pl.String else c.text for c in ways]
            )
            for name, ways in self.columns.items()
        }
        return found.select(
            pl.Series("file", [p.name for p in self.pieces]).gather(piece),
            (pl.coalesce(LINE, line) if LINE in found.columns else line).alias("line"),
            *(cell.alias(name) for name, cell in cells.items()),
        )

    def place(self, row: int) -> str:
        piece = self.pieces[bisect_right(self._starts, row) - 1]
        line = self.as_written(pl.Series([row], dtype=pl.UInt32))["line"][0]
        return f"{'on line' if LINE in piece.cells.collect_schema() else 'in row'} {line} of {piece.name}"


def first_of(values: Sequence[pl.Expr]) -> pl.Expr:
    return values[0] if len(values) == 1 else pl.coalesce(values)


def shown(value: object) -> str:
    """A cell for a message: short, and with no control characters."""
    text = "" if value is None else str(value)
    return repr(text[:40] + "..." * (len(text) > 40)) if text else "a blank"


def find_name(name: str, names: Iterable[str]) -> str | None:
    """The name as it is, or else the only one that differs from it in letter case and spacing alone."""
    wanted = " ".join(str(name).split())
    alike = [known for known in names if known.casefold() == wanted.casefold()]
    return wanted if wanted in alike else alike[0] if len(alike) == 1 else None


def match_name(name: str, names: Iterable[str], flag: str, source: str) -> str:
    if found := find_name(name, names):
        return found
    raise InputError(f"`{flag} {name}`: {source} has no such column. {suggest(str(name), names)}")
