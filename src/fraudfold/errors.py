"""The error that users can put right."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake in the data or the settings. The message names the cause and the fix."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    by_case = {choice.casefold(): choice for choice in known}
    if close := get_close_matches(name.casefold(), by_case, n=1, cutoff=0.75):
        return f"Did you mean {by_case[close[0]]}?"
    names = list(by_case.values())
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return f"Choose from {', '.join(names[:20])}{more}."
