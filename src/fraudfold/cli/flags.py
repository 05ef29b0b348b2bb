"""A command's arguments and flags, made from its groups of options, and filled in from a run.toml."""

from collections.abc import Callable
from dataclasses import MISSING, Field, fields
from functools import partial
from typing import Any, get_args

import click

from fraudfold.errors import InputError, suggest
from fraudfold.options import Options, flag_name, help_text

Action = Callable[..., None]


def command(*groups: type[Options], config: bool = False) -> Callable[[Action], click.Command]:
    """Make a command of a function, which gets the options that were given as keywords."""
    options = {f.name: f for group in groups for f in fields(group) if f.metadata["metavar"] is not None}
    params = [_parameter(each) for each in options.values()]
    if config:
        help, load = "Take the flags not given here from a run.toml.", partial(_load, options)
        early: dict[str, Any] = {"multiple": True, "is_eager": True, "expose_value": False}
        params.append(click.Option(["--config"], metavar="FILE", help=help, callback=load, **early))

    def invoke(action: Action, /, **values: Any) -> None:
        action(**{name: value for name, value in values.items() if value is not None and value is not False})

    return lambda action: click.Command(
        action.__name__, callback=partial(invoke, action), params=params, help=action.__doc__
    )


def _parameter(each: Field[Any]) -> click.Parameter:
    metavar, repeat, required = each.metadata["metavar"], each.metadata["repeat"], each.default is MISSING
    help, names = help_text(each) + (" Repeatable." if repeat else ""), [flag_name(each.name), each.name]
    if required and not each.kw_only:
        nargs = -1 if metavar.endswith("...") else 1
        return click.Argument([each.name], metavar=metavar, help=help, nargs=nargs, required=True)
    if not metavar:
        return click.Option(names, is_flag=True, help=help)
    kind = next((k for k in (str, int, float) if k in (each.type, *get_args(each.type))), str)
    # Every value is collected, because the parser would otherwise keep the last one in silence.
    return click.Option(
        names,
        metavar=metavar,
        help=help,
        type=kind,
        required=required,
        multiple=True,
        callback=lambda _, flag, values: (list(values) or None) if repeat else _only(flag, values),
    )


def _only(flag: click.Parameter, values: tuple[Any, ...]) -> Any:
    if len(set(values)) > 1:
        raise InputError(f"{flag.opts[0]} takes one value, and was given {' and '.join(map(str, values))}.")
    return values[0] if values else None


def _load(options: dict[str, Field[Any]], context: click.Context, flag: click.Parameter, paths: Any) -> None:
    if not paths:
        return
    from fraudfold.api.run_toml import read_config

    path, context.default_map = _only(flag, paths), {}
    parameters = {each.name: each for each in context.command.params}
    settings = read_config(path)
    context.params["record"] = settings.pop("record", None)  # the one keyword there that is no flag
    for name, value in settings.items():
        if name not in options:
            raise InputError(
                f"{path} sets {name}, which {context.info_name} does not take. {suggest(name, options)}"
            )
        values = [str(each) for each in (value if isinstance(value, list) else [value])]
        several = options[name].metadata["repeat"] or parameters[name].nargs < 0
        joined = ",".join(values)
        context.default_map[name] = values if several else [joined] if parameters[name].multiple else joined
