"""Each candidate's features: a set, less those that it goes without."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec import structs

from fraudfold.data.transactions import Transactions
from fraudfold.errors import InputError, suggest
from fraudfold.features.presets import by_role
from fraudfold.features.spec import FeatureSpec
from fraudfold.io.raw_table import find_name


class FeatureChoice(NamedTuple):
    """A set's `name`, or None for the run's; and the names to leave out, in which * is any text."""

    name: str | None = None
    without: tuple[str, ...] = ()


def chosen_specs(
    tx: Transactions, choices: Iterable[FeatureChoice], spec_of: Callable[[str | None], FeatureSpec]
) -> dict[FeatureChoice, FeatureSpec]:
    """A name to leave out need be in only one of the sets."""
    distinct, specs = dict.fromkeys(choices), {}
    sets = {name: spec_of(name) for name in dict.fromkeys(choice.name for choice in distinct)}
    known = list(dict.fromkeys(name for spec in sets.values() for name in spec.names))
    for choice in distinct:
        gone = {name for written in choice.without for name in _matching(tx, written, known)}
        if not (kept := tuple(each for each in sets[choice.name].features if each.name not in gone)):
            raise InputError(f"without={'+'.join(choice.without)} leaves no feature. Name fewer.")
        specs[choice] = structs.replace(sets[choice.name], features=kept)
    return specs


def _matching(tx: Transactions, written: str, known: list[str]) -> list[str]:
    for name in (written, by_role(tx, written)):
        if exact := find_name(name, known):
            return [exact]
        pattern = re.compile(".*".join(map(re.escape, re.split(r"\*+", name))), re.IGNORECASE)
        if found := list(filter(pattern.fullmatch, known)):
            return found
    raise InputError(f"without={written} names none of the run's features. {suggest(written, known)}")
