"""Refuse a search that cannot work, before any real fit."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fraudfold.errors import InputError, suggest
from fraudfold.models.base import CATEGORIES, N_ESTIMATORS
from fraudfold.models.candidates import OWN_PARAMS, Candidate
from fraudfold.models.learner import ENCODINGS
from fraudfold.models.training import Training


def check_candidates(candidates: Sequence[Candidate]) -> None:
    """Refuse unknown parameters, and a search in which no setting works."""
    for candidate in candidates:
        spec, given = candidate.spec, [name for name in candidate.params if name not in OWN_PARAMS]
        if (encoding := candidate.params.get(CATEGORIES)) not in (None, *ENCODINGS):
            raise InputError(f"{CATEGORIES}={encoding} is unknown. {suggest(str(encoding), ENCODINGS)}")
        if given or spec.backend.optional:
            known = [*spec.backend.parameters(spec), *OWN_PARAMS]
            # A grid may swap a pipeline's step and set the newcomer's parameters in one go.
            for name in given:
                if name not in known and name.rpartition("__")[0] not in given:
                    raise InputError(f"{candidate.spec.name} has no parameter {name}. {suggest(name, known)}")
    faults = []
    for candidate in candidates:
        if (fault := _trial(candidate)) is None:
            return
        faults.append(fault)
    raise InputError(f"{candidates[0].name} cannot be fitted: {faults[0]}")


def _trial(candidate: Candidate) -> str | None:
    """What a catalogue model's library says against its parameter values, on a few made-up rows."""
    params = {name: value for name, value in candidate.params.items() if name not in OWN_PARAMS}
    words = ("monoton", "constraint", "by_feature", "max_samples", "cat_", "categorical", "ignored_features")
    shaped_by_data = any(word in name for name in params for word in words)
    if candidate.spec.estimator is not None or not params or shaped_by_data:
        return None
    label = np.arange(40, dtype=np.int8) % 2
    small = replace(candidate, params=params | ({N_ESTIMATORS: 1} if candidate.n_estimators else {}))
    try:
        with warnings.catch_warnings(action="ignore"):
            Training(pl.DataFrame({"x": np.arange(40.0)}), label).fit(small)
    except Exception as error:
        return str(error).strip().splitlines()[0]
    return None
