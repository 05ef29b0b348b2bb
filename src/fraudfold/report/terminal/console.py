"""The terminal's building blocks. All goes through `Text`, so users' names are never read as markup."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import StringIO
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType
from rich.padding import Padding
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from fraudfold.report.format import printable
from fraudfold.report.text_table import TextTable

WIDTH = 110
_NARROWEST_NAME = 16


def console(**options: Any) -> Console:
    """A console that stays readable on a wide screen and in a log."""
    screen = Console(markup=False, emoji=False, highlight=False, **options)
    screen.width = min(screen.width, WIDTH + 10) if screen.is_terminal else WIDTH
    return screen


def plain_text(*parts: RenderableType) -> str:
    """What a log would show of these."""
    written = StringIO()
    console(file=written, force_jupyter=False, force_terminal=False).print(*parts, crop=False)
    return "\n".join(line.rstrip() for line in written.getvalue().splitlines())


def text(value: object, style: str = "") -> Text:
    return Text(printable(value), style=style)


def facts(lines: Iterable[tuple[str, str | RenderableType]]) -> Table:
    """Headings on the left, and wrapped text or anything else beside them. Empty lines are skipped."""
    grid = Table.grid(padding=(0, 1))
    grid.add_column(style="bold", width=10, no_wrap=True)
    grid.add_column(overflow="fold")
    for heading, content in lines:
        if content:
            grid.add_row(text(heading), text(content) if isinstance(content, str) else content)
    return grid


@dataclass(frozen=True)
class Columns:
    """A grid as wide as the screen allows. Spare columns give way first and then names, but no figure.

    Where that leaves too little of the names, each row becomes a list.
    """

    grid: TextTable

    def __rich_console__(self, screen: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        unbounded = options.update_width(10_000)
        for gone in range(len(self.grid.spare) + 1):
            drawn = self._table(self.grid.spare[:gone])
            excess = screen.measure(drawn, options=unbounded).maximum - options.max_width
            if excess <= 0:
                break
        names = drawn.columns[: self.grid.left]
        widths = (max(cell_len(str(cell)) for cell in (each.header, *each.cells)) for each in names)
        if excess <= sum(max(width - _NARROWEST_NAME, 0) for width in widths):
            yield drawn
        else:
            yield from self._lists(options.max_width)
        if self.grid.note:
            yield text(self.grid.note, "dim")

    def _lists(self, width: int) -> Iterator[RenderableType]:
        for place, (name, *cells) in enumerate(self.grid.rows):
            yield text(name, "bold" if place == self.grid.marked else "")
            for heading, cell in zip(self.grid.headings[1:], cells, strict=False):
                if cell:
                    parts = text(" ".join(heading.split()), "dim"), text(cell)
                    fits = sum(part.cell_len for part in parts) + 6 <= width
                    yield Padding(Text("  " if fits else "\n").join(parts), (0, 0, 0, 4), expand=False)

    def _table(self, without: Sequence[str]) -> Table:
        grid = self.grid
        kept = [at for at, heading in enumerate(grid.headings) if at < grid.left or heading not in without]
        table = Table(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, header_style="dim"
        )
        for at in kept:
            heading, name = grid.headings[at], at < grid.left
            lines = Text("\n").join(map(text, [heading] if name else heading.split("\n")))
            table.add_column(lines, justify="left" if name else "right", overflow="fold", no_wrap=not name)
        for place, row in enumerate(grid.rows):
            cells = (text(row[at]) for at in kept if at < len(row))
            table.add_row(*cells, style="bold" if place == grid.marked else None)
        return table


@dataclass(frozen=True)
class Stack:
    """Parts with a blank line between them, and without the spaces that Rich pads lines with."""

    parts: Sequence[RenderableType]

    def __rich_console__(self, screen: Console, options: ConsoleOptions) -> Iterator[Segment]:
        for place, part in enumerate(self.parts):
            if place:
                yield Segment.line()
            for line in screen.render_lines(part, options, pad=False):
                length = cell_len("".join(segment.text for segment in line).rstrip())
                yield from Segment.adjust_line_length(line, length)
                yield Segment.line()


@contextmanager
def progress_bar(shown: bool) -> Iterator[Any]:
    """A callback (step, done, total) that draws one passing bar, where there is a screen to draw on."""
    screen = Console(stderr=True)
    description = TextColumn("{task.description}", markup=False)
    columns = description, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    hidden = not (shown and screen.is_terminal)
    with Progress(*columns, console=screen, transient=True, disable=hidden) as bar:
        task = bar.add_task("Reading", total=1)

        def report(step: str, done: int, total: int) -> None:
            # Rich stops a task's clock once it has been complete.
            bar.update(task, description=step, completed=min(done, total - 1e-9), total=total)

        yield report
