"""From what the user asked for to a list of candidates: grids and random searches."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fraudfold.errors import InputError, check_count, suggest
from fraudfold.features.presets import FEATURE_SETS
from fraudfold.models.backends.sklearn import own_estimator
from fraudfold.models.base import ModelSpec
from fraudfold.models.candidates import Candidate, plain
from fraudfold.models.catalogue import CATALOGUE
from fraudfold.options import listed

MOST_CANDIDATES = 1000
_WORDS = {"none": None, "true": True, "false": False}

Grid = dict[str, Any]


def expand(models: Any, *, search: int | None = None, seed: int = 0) -> list[Candidate]:
    """Every combination in each model's grid or, with `search`, that many of them at random."""
    if search is not None:
        check_count(search, "--search", most=MOST_CANDIDATES)
    candidates: dict[str, Candidate] = {}
    for title, spec, grids in _requests(models):
        for params in _settings(title, grids, search, seed):
            if "without" in params:  # one spelling, by which pairs are found
                names = "+".join(listed(params["without"]))
                params["without"] = None if names.lower() in ("", "none") else names
            name = spelled(title, params)
            if name in candidates and spec.estimator is not None:
                name = f"{name} ({len(candidates) + 1})"
            candidates.setdefault(name, _checked(Candidate(name, spec, params)))
        if len(candidates) > MOST_CANDIDATES:
            raise _too_many("The search", len(candidates))
    if not candidates:
        raise InputError('There is no model to try. Name one, as in `--model "tree max_depth=2,3,4"`.')
    return list(candidates.values())


def as_text(models: Any, candidates: Sequence[Candidate]) -> list[str]:
    """The search as --model values that give the same candidates.

    Text cannot hold every grid or distribution, so a search that was not given as text is listed as drawn.
    """
    given = models if isinstance(models, list | tuple) else [models]
    return list(given) if all(isinstance(each, str) for each in given) else list(map(_spelled, candidates))


def _spelled(candidate: Candidate) -> str:
    """One candidate as text; in angle brackets, which a rerun refuses, if that would read as another."""
    text = spelled(candidate.spec.name, candidate.params)
    with suppress(ValueError):
        grid = {name: [value] for name, value in candidate.params.items()}
        if candidate.spec.estimator is None and _parse(text)[1] == grid:
            return text
    return spelled(f"<{candidate.spec.name}>", candidate.params)


def spelled(model: str, params: Mapping[str, Any]) -> str:
    """A model and its parameters, as --model takes them."""
    return " ".join([model, *(f"{name}={plain(value)}" for name, value in params.items())])


def _requests(models: Any) -> Iterator[tuple[str, ModelSpec, list[Grid]]]:
    """Each model as its title, its spec and its grids."""
    if isinstance(models, Mapping):
        entries = list(models.items())
    else:
        paired = isinstance(models, tuple) and len(models) == 2 and isinstance(models[1], Mapping | list)
        several = isinstance(models, list | tuple) and not paired
        entries = [(None, entry) for entry in (models if several else [models])]
    for title, entry in entries:
        if isinstance(entry, Mapping):
            entry = (title, entry)
        model, grid = entry if isinstance(entry, tuple | list) and len(entry) == 2 else (entry, {})
        grids = [_as_grid(each) for each in (grid if isinstance(grid, list) else [grid or {}])]
        if isinstance(model, str):
            name, written = _parse(model)
            yield str(title or name), CATALOGUE[name], [written | each for each in grids]
        elif hasattr(model, "fit") and not isinstance(model, type):
            title = str(title or type(model).__name__)
            yield title, own_estimator(title, model), grids
        else:
            raise InputError(
                f"{model!r} is not a model. Give a name such as 'tree', an estimator such as "
                "LogisticRegression(), or a pair of one and its grid."
            )


def _as_grid(grid: Any) -> Grid:
    if not isinstance(grid, Mapping):
        raise InputError(
            f"A grid maps parameters to lists of values, as in {{'max_depth': [3, 6]}}, not {grid!r}."
        )
    many = (list, tuple, range, np.ndarray)
    return {
        name: values if hasattr(values, "rvs") else list(values) if isinstance(values, many) else [values]
        for name, values in grid.items()
    }


def _parse(text: str) -> tuple[str, Grid]:
    """Read ``tree max_depth=2,3,4 min_samples_leaf=1..50``."""
    name, *settings = re.sub(r"\s*([,=+])\s*", r"\1", text).split() or [""]
    if name.startswith("<"):
        raise InputError(
            f"{name} stands for a model that was passed in from Python. Rerun that script, or give --model."
        )
    if name.lower() not in CATALOGUE:
        raise InputError(f"There is no model {name or text!r}. {suggest(name, CATALOGUE)}")
    grid: Grid = {}
    for setting in settings:
        key, _, values = setting.partition("=")
        if not key or not all(values.split(",")) or key in grid:
            raise InputError(
                f'Cannot read {setting} in --model. Write each parameter once: "{name} name=1,2,3".'
            )
        ranged = _range(values) if ".." in values else None
        grid[key] = ranged or [_value(value) for value in values.split(",")]
    return name.lower(), grid


def _value(text: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return _WORDS.get(text.lower(), text)


def _range(text: str) -> Any:
    """Whole numbers are listed. Others are drawn, on a log scale if they span a factor of ten."""
    low, high = (_value(end) for end in text.split("..", 1))
    if not (isinstance(low, int | float) and isinstance(high, int | float) and -1e9 < low < high < 1e9):
        raise InputError(f"The range {text} needs two rising numbers, as in 2..10 or 0.01..0.3.")
    if isinstance(low, int) and isinstance(high, int):
        return range(low, high + 1)
    from scipy.stats import loguniform, uniform

    return loguniform(low, high) if 0 < 10 * low <= high else uniform(low, high - low)


def _settings(title: str, grids: list[Grid], search: int | None, seed: int) -> Iterator[dict[str, Any]]:
    drawn = [name for grid in grids for name, values in grid.items() if hasattr(values, "rvs")]
    if drawn and search is None:
        raise InputError(f"{drawn[0]} is a range to draw from, so say how many candidates: `--search 20`.")
    size = math.inf if drawn else sum(math.prod(map(len, grid.values())) for grid in grids)
    if not size:
        raise InputError(
            f"The grid of {title} has an empty list of values. Give each parameter at least one."
        )
    if search is not None and search < size:
        from sklearn.model_selection import ParameterSampler

        order = list(dict.fromkeys(name for grid in grids for name in grid))
        for params in ParameterSampler(grids, search, random_state=seed):
            # A drawn number is rounded so that the candidate's name can be typed to get it again.
            short = {n: float(f"{params[n]:.3g}") for n in drawn if isinstance(params.get(n), float)}
            yield {name: short.get(name, params[name]) for name in order if name in params}
    elif size > MOST_CANDIDATES:
        raise _too_many(f"The grid of {title}", int(size))
    else:
        for grid in grids:
            yield from (dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values()))


def _too_many(subject: str, count: int) -> InputError:
    limit = f"the limit is {MOST_CANDIDATES:,}"
    return InputError(f"{subject} has {count:,} candidates; {limit}. Sample it with `--search 50`.")


def _checked(candidate: Candidate) -> Candidate:
    if (features := candidate.features.name) is not None and features not in FEATURE_SETS:
        raise InputError(f"features={features} is unknown. {suggest(str(features), FEATURE_SETS)}")
    if (immature := candidate.params.get("immature")) not in (None, True, False):
        raise InputError(f"immature={immature} must be true or false.")
    candidate.imbalance.check()
    return candidate
