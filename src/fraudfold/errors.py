"""The error that users can put right."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral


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


def check_count(value: object, flag: str, *, least: int = 1, most: int) -> int:
    """The value as a whole number within its stated limits."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{flag} {value} must be a whole number from {least:,} to {most:,}.")
    return int(value)
