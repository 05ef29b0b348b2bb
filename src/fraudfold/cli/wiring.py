"""Give a command its flags from the shared table, and fill in those left out from a run.toml."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from types import GenericAlias
from typing import Annotated, Any

import typer

from fraudfold.cli.flags import Flag, Flags
from fraudfold.errors import InputError, suggest

Command = Callable[..., None]


def with_flags(
    flags: Flags, *, required: tuple[str, ...] = (), config: bool = False
) -> Callable[[Command], Command]:
    """The command's own parameters are its arguments; it gets the flags that were given as ``**options``."""

    def configure(context: typer.Context, paths: list[str] | None) -> None:
        if paths:
            _load_config(context, _only(paths, "--config"), flags)

    def decorate(command: Command) -> Command:
        arguments = [
            each for each in signature(command).parameters.values() if each.kind is not each.VAR_KEYWORD
        ]
        options = [_option(name, flag, required=name in required) for name, flag in flags.items()]
        if config:
            option = typer.Option(
                metavar="FILE",
                help="Take the flags not given here from a run.toml.",
                is_eager=True,
                callback=configure,
            )
            options.append(
                Parameter(
                    "config",
                    Parameter.KEYWORD_ONLY,
                    default=None,
                    annotation=Annotated[list[str] | None, option],
                )
            )

        def invoke(**values: Any) -> None:
            given = {name: value for name, value in values.items() if value and name != "config"}
            for name, flag in flags.items():
                if name in given and flag.type is not bool and not flag.repeatable:
                    given[name] = _only(given[name], _spelling(name, flag))
            command(**given)

        invoke.__name__, invoke.__doc__ = command.__name__, command.__doc__
        invoke.__annotations__ = {each.name: each.annotation for each in (*arguments, *options)}
        invoke.__signature__ = Signature([*arguments, *options])  # type: ignore[attr-defined]
        return invoke

    return decorate


def _option(name: str, flag: Flag, *, required: bool) -> Parameter:
    option = typer.Option(
        _spelling(name, flag), metavar=flag.metavar or None, help=flag.help, show_default=False
    )
    # Every value is collected, because the parser would otherwise keep the last one in silence.
    kind: Any = flag.type if flag.repeatable or flag.type is bool else GenericAlias(list, flag.type)
    default = Parameter.empty if required else False if kind is bool else None
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option])


def _spelling(name: str, flag: Flag) -> str:
    return flag.spelling or f"--{name.replace('_', '-')}"


def _only(values: list[Any], spelling: str) -> Any:
    if len(set(values)) > 1:
        raise InputError(f"{spelling} takes one value, and was given {' and '.join(map(str, values))}.")
    return values[0]


def _load_config(context: typer.Context, path: str, flags: Flags) -> None:
    from fraudfold.api.run_toml import read_config

    parameters = {parameter.name: parameter for parameter in context.command.params}
    defaults = {}
    for name, value in read_config(path).items():
        if name not in parameters:
            raise InputError(
                f"{path} sets {name}, which {context.info_name} does not take. "
                f"{suggest(name, map(str, parameters))}"
            )
        values = [str(each) for each in (value if isinstance(value, list) else [value])]
        several = parameters[name].multiple or parameters[name].nargs < 0
        if name in flags and not flags[name].repeatable:
            values = [",".join(values)]
        defaults[name] = values if several else ",".join(values)
    context.default_map = defaults
