"""A table of finished text, which the terminal and the page each draw in their own way."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class TextTable:
    """The first `left` columns are names, and the others figures whose headings may have two lines.

    Row number `marked` stands out. `note` says what was left out. The columns headed `spare` are the first
    to go where there is no room.
    """

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: int = 1
    marked: int | None = None
    note: str = ""
    spare: Sequence[str] = ()
