"""How options are declared. Each package has its own in an ``options.py``, which imports no heavy library.

An option is a field of a frozen group. Its keyword, flag, line in run.toml and help all come from there.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import MISSING, Field, dataclass, field, fields
from inspect import cleandoc, signature
from typing import Any, Concatenate, ParamSpec, TypeVar

from fraudfold.errors import InputError, suggest

Names = str | Sequence[str]
P = ParamSpec("P")
T = TypeVar("T")
Config = TypeVar("Config")
Result = TypeVar("Result")


def flag(metavar: str | None, help: str, *, repeat: bool = False, python: str = "") -> dict[str, Any]:
    """A field's metadata. `metavar` is "" for a switch, and None for a keyword that has no flag.

    `python` adds to the help what holds only there.
    """
    return {"metavar": metavar, "help": help, "repeat": repeat, "python": python}


def option(default: T, metavar: str | None, help: str, *, repeat: bool = False, python: str = "") -> T:
    """A field with a default, and its `flag`."""
    return field(default=default, metadata=flag(metavar, help, repeat=repeat, python=python))


@dataclass(frozen=True, kw_only=True)
class Options:
    """A group of options. A command's configuration inherits from all the groups that it takes."""

    def __post_init__(self) -> None:
        """Groups check their values here, and call on the next."""

    def values(self, group: "type[Options] | None" = None) -> dict[str, Any]:
        """The keywords of one of its groups, or all."""
        return {each.name: getattr(self, each.name) for each in fields(group or self)}

    def changed(self, group: "type[Options] | None" = None) -> dict[str, Any]:
        """Those of them that are optional, and not at their defaults."""
        defaults = {f.name: f.default for f in fields(group or self) if f.default is not MISSING}
        values = {name: getattr(self, name) for name in defaults}
        return {n: v for n, v in values.items() if type(v) is not type(defaults[n]) or v != defaults[n]}


@dataclass(frozen=True, kw_only=True)
class SeedOptions(Options):
    seed: int = option(0, "N", "The seed of all that is random.")


def flag_name(keyword: str) -> str:
    return "--model" if keyword == "models" else f"--{keyword.replace('_', '-')}"


def help_text(each: Field[Any]) -> str:
    """An option's help, with its default."""
    default = ",".join(each.default) if isinstance(each.default, tuple) else each.default
    stated = default is not MISSING and default is not None and default is not False
    return each.metadata["help"] + (f" Default: {default}." if stated else "")


def listed(values: Any) -> list[str]:
    """None, one name or several, as a list."""
    many = hasattr(values, "__iter__") and not isinstance(values, str | os.PathLike)
    return [] if values is None else [str(value) for value in (values if many else [values])]


def keywords(config: Callable[P, Config]) -> Callable[[Callable[[Config], Result]], Callable[P, Result]]:
    """Turn a function of a configuration into one of its keywords, for editors and type checkers too."""
    return lambda function: _taking(config, function)


def method_keywords(
    config: Callable[P, Config],
) -> Callable[[Callable[[T, Config], Result]], Callable[Concatenate[T, P], Result]]:
    """`keywords`, for a method."""
    return lambda function: _taking(config, function)


def _yields_values(value: Any) -> bool:
    """Options are read more than once, which would exhaust an iterator. Files and Arrow readers are data."""
    return isinstance(value, Iterator) and not any(hasattr(value, n) for n in ("read", "__arrow_c_stream__"))


def _taking(config: Any, function: Callable[..., Any]) -> Any:
    own, known = signature(function), {each.name: each for each in fields(config)}
    *leading, _ = own.parameters.values()
    shown = own.replace(parameters=[*leading, *signature(config).parameters.values()])

    def call(*arguments: Any, **given: Any) -> Any:
        if unknown := [name for name in given if name not in known]:
            raise InputError(f"There is no keyword {unknown[0]}. {suggest(unknown[0], known)}")
        try:
            shown.bind(*arguments, **given)
        except TypeError as error:
            raise InputError(f"{function.__name__}: {error}.") from None
        given |= {name: list(value) for name, value in given.items() if _yields_values(value)}
        return function(*arguments[: len(leading)], config(*arguments[len(leading) :], **given))

    lines = (f"    {name}: {help_text(f)} {f.metadata['python']}".rstrip() for name, f in known.items())
    call.__doc__ = "\n".join([cleandoc(function.__doc__ or ""), "", "Args:", *lines])
    call.__name__, call.__qualname__ = function.__name__, function.__qualname__
    call.__module__ = function.__module__
    vars(call)["__signature__"] = shown
    return call
