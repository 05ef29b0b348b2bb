"""The error that users can put right."""

import json
import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches
from importlib import import_module
from numbers import Integral
from types import ModuleType

# Neither takes what is part of a path, a file name or a quoted cell.
_SETTING = r"`(--[a-z-]+)(?: (.*?))?`(?![^\s.,:;)])"
_FLAG = r"(?<![^\s(])--[a-z]+(?:-[a-z]+)*(?![\w-]|\.\w)"


class InputError(ValueError):
    """A mistake in the data or the options. The message names the cause and the fix.

    It is written with flags, in backticks where one is being set. Python users read them as keywords:

    >>> error = InputError("Lengthen --test-start, or try `--folds 2` `--delay 3d`.")
    >>> print(error, with_flags(error.args[0]), sep="\\n")
    Lengthen test_start=, or try folds=2, delay="3d".
    Lengthen --test-start, or try --folds 2 --delay 3d.
    """

    def __str__(self) -> str:
        return re.sub(rf"{_SETTING}( (?=`--))?|{_FLAG}", _keyword, super().__str__())

    def __repr__(self) -> str:
        return f"InputError({str(self)!r})"


def with_flags(message: str) -> str:
    """An error's message as the command line shows it."""
    return re.sub(_SETTING, lambda setting: setting[0][1:-1], message)


def _keyword(found: re.Match[str]) -> str:
    flag, value, more = found.groups()
    name = (flag or found[0])[2:].replace("-", "_")
    if value is not None and not re.fullmatch(r"-?[0-9.]*[0-9]|True|False|None|nan|inf", value):
        with suppress(ValueError):  # it is quoted for the shell, unless it repeats the user's mistake
            (value,) = shlex.split(value) if value.startswith(("'", '"')) else [value]
        value = json.dumps(value, ensure_ascii=False)
    return f"{'models' if name == 'model' else name}={value or 'True' if flag else ''}{', ' if more else ''}"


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
        raise InputError(f"`{flag} {value}` must be a whole number from {least:,} to {most:,}.")
    return int(value)


def require(extra: str, wanted_by: str, module: str | None = None) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module or extra)
    except ImportError as error:
        raise InputError(
            f"{wanted_by} needs the {extra} extra. In the fraudfold folder, run: pip install '.[{extra}]'"
        ) from error
