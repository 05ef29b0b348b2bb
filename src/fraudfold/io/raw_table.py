"""The files of a source end to end, as written, and the questions that can be asked of whole columns."""

import os
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, wraps
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl

from fraudfold.columns import ROW
from fraudfold.errors import InputError, suggest
from fraudfold.io.files import read_path
from fraudfold.io.frames import is_frame, is_pandas, read_frame
from fraudfold.io.source_file import LINE, OVERFLOW, ROW_IN_FILE, SourceFile

LAZY_FROM = 4_000_000
SAMPLE = 20_000
_FARTHEST_DAY = 10_000 * 365
_TICKS_A_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
EVERY_ROW = pl.lit(True)
Question = TypeVar("Question", bound=Callable[..., Any])


def memoised(question: Question) -> Question:
    """Keep a function's answers on the table that is its first argument, so that no work is done twice."""

    @wraps(question)
    def answer(table: "RawTable", *given: Any, **named: Any) -> Any:
        spelt = (each.meta.serialize() if isinstance(each, pl.Expr) else repr(each) for each in given)
        if (key := (question, *spelt, *named.items())) not in table.answers:
            table.answers[key] = question(table, *given, **named)
        return table.answers[key]

    return cast(Question, answer)


@dataclass(frozen=True)
class Cells:
    """The cells of a column that are stored one way; null in the rows of files that store it otherwise."""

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
        if self.dtype.is_temporal():  # a database's infinity is a date that Polars panics on writing out
            per_day = 1 if self.dtype == pl.Date else _TICKS_A_DAY[cast(pl.Datetime, self.dtype).time_unit]
            real = (self.raw.to_physical() // per_day).abs() < _FARTHEST_DAY
            return pl.when(real).then(self.raw).cast(pl.String)
        return self.raw.cast(pl.String)


class NoRows(InputError):
    """A source has a header alone."""


class RawTable:
    """A source before any column has a meaning.

    Large Parquet or Feather stays a plan, and each question streams over it. Anything else is held in memory.
    Readers of columns only build expressions and ask questions, so both give the same rows.

    `labels` are its label files. Those that have the same columns are one table. The paths in `apart`, which
    is given as a source is, are left out of a folder or of several files.
    """

    def __init__(
        self,
        source: Any,
        sheet: str | int | None,
        lazy: bool | None,
        what: str = "frame",
        *,
        encoding: str | None = None,
        apart: Any = None,
    ):
        others = set(filter(None, map(_real_path, _items(apart))))
        items = [item for item in _items(source) if _real_path(item) not in others] or _items(source)
        if not items:
            raise InputError("There is nothing to read. Name a file, a folder or a frame.")
        self.labels: tuple[RawTable, ...] = ()
        self.answers: dict[tuple[Any, ...], Any] = {}
        self.files: list[SourceFile] = []
        for position, item in enumerate(items, 1):
            if isinstance(item, SourceFile):
                self.files.append(item)
            elif is_frame(item):
                name = f"the {what}" if len(items) == 1 else f"{what} {position}"
                self.files.append(read_frame(item, name))
            elif isinstance(item, str | os.PathLike):
                self.files += read_path(str(item), sheet, encoding, others)
            else:
                kind = type(item).__name__
                raise InputError(f"Cannot read a {kind}. Pass a path, a frame or Arrow data.")
        named = all(isinstance(item, str | os.PathLike) for item in items)
        paths = [str(Path(item).expanduser().absolute()) for item in items] if named else []
        self.source = paths[0] if len(paths) == 1 else paths or None
        self.from_pandas = any(map(is_pandas, items))
        self.name = Path(paths[0]).name if paths else self.files[0].name
        self.name += f" and {len(items) - 1} more" if len(items) > 1 else ""
        findings = [finding for file in self.files for finding in file.findings]
        self.findings = sorted(findings, key=lambda finding: finding.level != "warning")[:5]
        *self._starts, self.size = accumulate((file.size for file in self.files), initial=0)
        self.columns: dict[str, list[Cells]] = {}
        self._held_by: list[set[str]] = []
        self._plan = pl.concat(map(self._placed, self.files, self._starts), how="diagonal_relaxed")
        if not self.columns:
            raise InputError(f"{self.name} is empty. It needs a header, and rows under it.")
        planned = any(file.on_disk for file in self.files)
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

    def _placed(self, file: SourceFile, start: int) -> pl.LazyFrame:
        """The file with its rows numbered, and its columns under the names that earlier files gave them."""
        schema = file.cells.collect_schema()
        earlier = {name.casefold(): name for name in self.columns if name not in schema}
        renamed, held = {}, set()
        for written, dtype in schema.items():
            if written in (ROW_IN_FILE, LINE, OVERFLOW):
                continue
            name = earlier.pop(written.casefold(), written)
            ways = self.columns.setdefault(name, [])
            cells = next((c for c in ways if (c.dtype, c.separator) == (dtype, file.separator)), None)
            if cells is None:
                ways.append(cells := Cells(f"ff:{len(ways)}:{name}", dtype, file.separator))
            renamed[written] = cells.stored
            held.add(name)
        self._held_by.append(held)
        return file.cells.with_columns(pl.col(ROW_IN_FILE) + start).rename({ROW_IN_FILE: ROW, **renamed})

    def by_layout(self) -> "tuple[RawTable, ...]":
        """A table for each set of columns among the files. All keep this one's `source`."""
        layouts: dict[frozenset[str], list[SourceFile]] = {}
        for file, held in zip(self.files, self._held_by, strict=True):
            if held:
                layouts.setdefault(frozenset(held), []).append(file)
        tables = [RawTable(files, None, False) for files in layouts.values()] if len(layouts) > 1 else [self]
        for table in tables:
            table.source = self.source
        return tuple(tables)

    def named(self, name: str, flag: str) -> str:
        return match_name(name, self.columns, flag, self.name)

    def find(self, name: str | None) -> str | None:
        return None if name is None else find_name(name, self.columns)

    def match_case(self, names: Iterable[str]) -> None:
        """Give columns the letter case that they have among `names`."""
        changes = {old: new for new in names if (old := self.find(new)) and old != new and old not in names}
        self.columns = {changes.get(name, name): ways for name, ways in self.columns.items()}
        self._held_by = [{changes.get(name, name) for name in held} for held in self._held_by]

    def lacking(self, name: str) -> list[str]:
        """The files that have rows but not this column."""
        pairs = zip(self.files, self._held_by, strict=True)
        return [file.name for file, held in pairs if file.size and name not in held]

    def text(self, name: str) -> pl.Expr:
        return first_of([cells.text for cells in self.columns[name]])

    @memoised
    def aggregate(self, *aggregates: pl.Expr) -> tuple[Any, ...]:
        named = (aggregate.alias(str(position)) for position, aggregate in enumerate(aggregates))
        return self._narrow(*aggregates).select(named).collect(engine="streaming").row(0)

    def count(self, where: pl.Expr) -> int:
        return self.aggregate(where.sum())[0]

    def dtype(self, value: pl.Expr) -> pl.DataType:
        return self._narrow(value).select(value).collect_schema().dtypes()[0]

    @memoised
    def distinct(self, value: pl.Expr, where: pl.Expr = EVERY_ROW) -> pl.Series:
        values = self._narrow(value, where).filter(where).select(value).drop_nulls().unique()
        return values.collect(engine="streaming").to_series().sort()

    @memoised
    def first(self, value: pl.Expr, where: pl.Expr, count: int = 1) -> pl.DataFrame:
        """ROW and the value, in the first rows that meet a condition."""
        found = self._narrow(value, where).filter(where).select(ROW, value.alias("value"))
        return found.head(count).collect(engine="streaming")

    def example(self, name: str, where: pl.Expr) -> str | None:
        """The first cell that meets a condition and its place, for a message."""
        for row, value in self.first(self.text(name), where).rows():
            return f"{shown(value)} {self.place(row)}"
        return None

    @memoised
    def materialize(self, value: pl.Expr) -> pl.Expr:
        """The same value, worked out once if the table is in memory."""
        if self.lazy:
            return value
        name = f"ff:materialized:{len(self._held)}"
        column = self._narrow(value).with_columns(value.alias(name)).select(name)
        self._held[name] = column.collect(engine="streaming").to_series()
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
        file = np.searchsorted(self._starts, found[ROW].to_numpy(), side="right") - 1
        line = pl.col(ROW) - pl.Series(self._starts, dtype=pl.UInt32).gather(file) + 1
        columns = [
            pl.Series("file", [each.name for each in self.files]).gather(file),
            (pl.coalesce(LINE, line) if LINE in found.columns else line).alias("line"),
        ]
        for name, ways in self.columns.items():
            cell = first_of([c.raw if c.dtype == pl.String else c.text for c in ways])
            columns.append(cell.alias(f"{name} (as written)" if name in ("file", "line", "reason") else name))
        return found.select(columns)

    @memoised
    def place(self, row: int) -> str:
        file = self.files[bisect_right(self._starts, row) - 1]
        line = self.as_written(pl.Series([row], dtype=pl.UInt32))["line"][0]
        return f"{'on line' if LINE in file.cells.collect_schema() else 'in row'} {line} of {file.name}"


def _items(source: Any) -> list[Any]:
    return list(source) if isinstance(source, list | tuple) else [source]


def _real_path(item: Any) -> Path | None:
    return Path(os.path.realpath(Path(item).expanduser())) if isinstance(item, str | os.PathLike) else None


def load(
    source: Any,
    labels: Any = None,
    sheet: str | int | None = None,
    lazy: bool | None = None,
    encoding: str | None = None,
) -> RawTable:
    """The transactions and their label file. The small table is opened first, so its faults show at once."""
    label_file = None if labels is None else RawTable(labels, None, False, "label frame", encoding=encoding)
    table = RawTable(source, sheet, lazy, encoding=encoding, apart=labels)
    if not table.size:
        raise NoRows(f"{table.name} has a header but no rows. Check the export.")
    if label_file:
        table.labels, table.findings = label_file.by_layout(), table.findings + label_file.findings
    return table


@contextmanager
def plain_errors() -> Iterator[None]:
    """Damage deep in a Parquet file, or a fault in the user's plan, shows only when a query reaches it."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).strip().partition("\n")[0][:300]
        raise InputError(
            f"The data cannot be read ({cause}). Check that it is complete, or export it again."
        ) from error


def first_of(values: Sequence[pl.Expr]) -> pl.Expr:
    return values[0] if len(values) == 1 else pl.coalesce(values)


def shown(value: object) -> str:
    """A cell for a message: short, and with no control characters."""
    text = "" if value is None else str(value)
    return repr(f"{text[:40]}..." if len(text) > 40 else text) if text else "a blank"


def find_name(name: str, names: Iterable[str]) -> str | None:
    """The name as it is, or else the only one that differs from it in letter case and spacing alone."""
    wanted = " ".join(str(name).split())
    alike = [known for known in names if known.casefold() == wanted.casefold()]
    return wanted if wanted in alike else alike[0] if len(alike) == 1 else None


def match_name(name: str, names: Iterable[str], flag: str, source: str) -> str:
    if found := find_name(name, names):
        return found
    raise InputError(f"`{flag} {name}`: {source} has no such column. {suggest(str(name), names)}")
