"""Each candidate's features: a set, less those that it goes without."""

import re
from collections.abc import Callable, Container, Iterable
from typing import NamedTuple

from msgspec import structs

from fraudfold.data.transactions import Transactions
from fraudfold.errors import InputError, suggest
from fraudfold.features.presets import by_role
from fraudfold.features.spec import Feature, FeatureSpec
from fraudfold.io.raw_table import find_name


class FeatureChoice(NamedTuple):
    """A set's `name`, or None for the run's; and the names to leave out, in which * is any text."""

    name: str | None = None
    without: tuple[str, ...] = ()


def chosen_specs(
    tx: Transactions,
    choices: Iterable[FeatureChoice],
    spec_of: Callable[[str | None], FeatureSpec],
    declared: Container[Feature],
) -> dict[FeatureChoice, FeatureSpec]:
    """A name to leave out need be in only one of the sets.

    What is discovered of a column goes with that column, or the model would not be without it.
    """
    distinct, specs = dict.fromkeys(choices), {}
    sets = {name: spec_of(name) for name in dict.fromkeys(choice.name for choice in distinct)}
    names = {f: _known_as(tx, f, declared=f in declared) for spec in sets.values() for f in spec.features}
    known = list(dict.fromkeys(name for each in names.values() for name in each))
    for choice in distinct:
        patterns = [_pattern(tx, written, known) for written in choice.without]
        gone = {f for f in names if any(pattern.fullmatch(name) for pattern in patterns for name in names[f])}
        if not (kept := tuple(each for each in sets[choice.name].features if each not in gone)):
            raise InputError(f"without={'+'.join(choice.without)} leaves no feature. Name fewer.")
        specs[choice] = structs.replace(sets[choice.name], features=kept)
    return specs


def _known_as(tx: Transactions, feature: Feature, *, declared: bool) -> list[str]:
    """Its name; and each column that a built-in one is made of, alone and as the start of a name."""
    made_of = [] if declared or feature.name == feature.column else tx.schema.parts(*feature.columns)
    return [feature.name, *(column + end for column in made_of for end in ("", "_"))]


def _pattern(tx: Transactions, written: str, known: list[str]) -> re.Pattern[str]:
    for name in (written, by_role(tx, written)):
        if exact := find_name(name, known):
            return re.compile(re.escape(exact))
        pattern = re.compile(".*".join(map(re.escape, re.split(r"\*+", name))), re.IGNORECASE)
        if any(map(pattern.fullmatch, known)):
            return pattern
    raise InputError(f"without={written} names none of the run's features. {suggest(written, known)}")
