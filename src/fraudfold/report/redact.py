"""Results fit to be mailed: nothing that quotes a cell of the user's file or names a card."""

import re
from dataclasses import replace

from msgspec import structs

from fraudfold.results.schema import RunResult


def without_cells(results: RunResult) -> RunResult:
    """A copy without findings' examples, or segments that are cards."""
    findings = [replace(each, message=each.redacted or each.message) for each in results.findings]
    segments = None if segments_are_private(results) else results.segments
    return structs.replace(results, findings=findings, segments=segments)


def segments_are_private(results: RunResult) -> bool:
    """Whether the segments are those of a compound key that the card is part of."""
    found = results.segments
    return found is not None and results.data.roles.card in re.split(r"\+|, ", found.column)
