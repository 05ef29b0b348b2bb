"""Check a run's keywords, read its data, and settle all that comes before the long work."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from fraudfold.backtesting.run import BacktestSpec
from fraudfold.data import read
from fraudfold.data.read import column_named
from fraudfold.data.transactions import Transactions
from fraudfold.errors import InputError, suggest
from fraudfold.evaluation.criteria import Criteria
from fraudfold.features.presets import FeatureRequest
from fraudfold.features.screening import screen
from fraudfold.models.candidates import Candidate
from fraudfold.models.search import expand
from fraudfold.models.training import check_candidates
from fraudfold.validation.plan import DEFAULT_FOLDS, PlanRequest, make_plan

READING = [name for name in inspect.signature(read).parameters if name not in ("source", "scores")]


def listed(names: str | Sequence[str] | None) -> list[str]:
    """One name or several, as a list."""
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def pick(kind: Any, given: dict[str, Any]) -> dict[str, Any]:
    """The keywords that a class or function takes."""
    return {name: given[name] for name in inspect.signature(kind).parameters if name in given}


def transactions(
    source: Any, reading: dict[str, Any], *, scores: Sequence[str] = (), known: Sequence[str] = ()
) -> Transactions:
    """Read the source, unless it has been read. `scores` are columns of scores, which are never features."""
    for name in reading:
        if name not in READING:
            raise InputError(f"There is no keyword {name}. {suggest(name, [*READING, *known])}")
    if not isinstance(source, Transactions):
        return read(source, scores=list(scores) or None, **reading)
    if reading:
        raise InputError(
            f"These transactions have been read already. Give {next(iter(reading))}= to ff.read instead."
        )
    columns = [column_named(source, name, "--score") for name in scores]
    for column in columns:
        if source.kinds[column] != "number" or source.rows.select(column).null_count().collect().item():
            raise InputError(
                f"{column} must hold a finite score in every row. Fill it in, or drop those rows."
            )
    return replace(source, barred=source.barred | dict.fromkeys(columns, "a score to compare with"))


@dataclass(frozen=True, eq=False)
class Request:
    """A backtest's keywords, checked as far as they can be without the data."""

    given: dict[str, Any]
    plan: PlanRequest
    features: FeatureRequest
    criteria: Criteria
    candidates: list[Candidate] | None

    @classmethod
    def check(cls, given: dict[str, Any]) -> "Request":
        plan = PlanRequest(**{each.name: given[each.name] for each in fields(PlanRequest)})
        features = FeatureRequest.parse(given["features"], given["windows"])
        criteria = Criteria.parse(**pick(Criteria.parse, given))
        candidates = None
        if given["models"] is not None:
            candidates = expand(given["models"], search=given["search"], seed=criteria.seed)
            check_candidates(candidates)
        elif given["search"] is not None:
            raise InputError(
                '--search draws from a grid. Give one, as in --model "boosted num_leaves=4..64".'
            )
        return cls(given, plan, features, criteria, candidates)

    def read(self, source: Any, reading: dict[str, Any]) -> Transactions:
        return transactions(source, reading, scores=listed(self.criteria.baseline), known=list(self.given))

    def set_up(self, tx: Transactions, *, most_folds: int = DEFAULT_FOLDS) -> BacktestSpec:
        """Plan the folds, screen the columns, and give each candidate its features."""
        criteria = self.criteria.bind(tx, in_time=self.plan.in_time)
        sets = [candidate.features for candidate in self.candidates] if self.candidates else [None]
        plan = make_plan(tx, self.plan, warm_up=self.features.warm_up(tx, sets), most_folds=most_folds)
        include, exclude = listed(self.given["include"]), listed(self.given["exclude"])
        screening = screen(tx, plan.timing, test_start=plan.test_start, include=include, exclude=exclude)
        recipes = {
            name: self.features.recipe(tx, screening, plan.timing.lag, name) for name in dict.fromkeys(sets)
        }
        candidates = self.candidates
        if candidates is None:
            # History does not always help, so validation chooses between it and the file's own columns.
            choice = self.features.features == "auto" and screening.kept and recipes[None].keys
            candidates = expand(default_search(feature_sets=bool(choice)))
            named = dict.fromkeys(candidate.features for candidate in candidates)
            recipes = {name: self.features.recipe(tx, screening, plan.timing.lag, name) for name in named}
        if tx.roles.weight and any(candidate.remedy.resampled for candidate in candidates):
            raise InputError(
                "resample makes up rows that have no --weight. Use fraud_weight or keep_genuine instead."
            )
        return BacktestSpec(
            tx, plan, screening, recipes, candidates, criteria, bool(self.given["train_metrics"])
        )


def default_search(*, feature_sets: bool) -> list[str]:
    """The models tried when the user names none: small exact trees, and larger ones with random cuts."""
    shapes = ("boosted", "boosted num_leaves=31 extra_trees=true")
    return [shape + " features=auto,columns" * feature_sets for shape in shapes]
