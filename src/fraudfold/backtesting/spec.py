"""Settle all that comes before the long work: the plan, the features and the candidates."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

from fraudfold.backtesting.default_search import default_search
from fraudfold.backtesting.options import ExperimentOptions
from fraudfold.data.transactions import Transactions
from fraudfold.errors import InputError
from fraudfold.evaluation.criteria import Criteria
from fraudfold.features.choice import FeatureChoice, chosen_specs
from fraudfold.features.declared import declared_features, parse_features
from fraudfold.features.presets import feature_spec, wanted_features, warm_up_length
from fraudfold.features.rules import RuleSet
from fraudfold.features.screening import Screening, screen
from fraudfold.features.spec import FeatureSpec
from fraudfold.models.candidates import Candidate
from fraudfold.models.checks import check_candidates
from fraudfold.models.search import expand
from fraudfold.validation.plan import DEFAULT_FOLDS, Plan
from fraudfold.validation.planner import make_plan


@dataclass(frozen=True, eq=False)
class BacktestSpec:
    """A backtest that is ready to run.

    Attributes:
        features: Each candidate's feature set.
        race: Drop a candidate as soon as validation shows that it will not win.
    """

    tx: Transactions
    plan: Plan
    screening: Screening
    features: dict[FeatureChoice, FeatureSpec]
    candidates: Sequence[Candidate]
    criteria: Criteria
    train_metrics: bool = False
    rules: RuleSet | None = None
    race: bool = False

    def candidate(self, name: str) -> Candidate:
        return next(each for each in self.candidates if each.name == name)

    @property
    def used(self) -> list[str]:
        """The features of any candidate."""
        return [name for each in self.features.values() for name in each.names]


@dataclass(frozen=True, eq=False)
class BacktestRequest:
    """A backtest's options, checked as far as they can be without the data.

    Attributes:
        advise: A refused plan looks for settings that would work, which takes many more plans.
    """

    options: ExperimentOptions
    criteria: Criteria
    candidates: list[Candidate] | None
    advise: bool = True

    @classmethod
    def check(cls, options: ExperimentOptions) -> "BacktestRequest":
        wanted_features(options)
        parse_features(options)
        criteria, candidates = Criteria.parse(options), None
        if options.models is not None:
            candidates = expand(options.models, search=options.search, seed=criteria.seed)
            check_candidates(candidates)
        elif options.search is not None:
            raise InputError(
                '--search draws from a grid. Give one, as in `--model "boosted num_leaves=4..64"`.'
            )
        return cls(options, criteria, candidates)

    def for_data(self, tx: Transactions, *, most_folds: int = DEFAULT_FOLDS) -> BacktestSpec:
        """Plan the folds, screen the columns, and give each candidate its features."""
        options, candidates = self.options, self.candidates
        criteria = self.criteria.for_data(tx, in_time=options.in_time)
        sets = [candidate.features.name for candidate in candidates] if candidates else [None]
        declared = declared_features(tx, options)
        warm_up = warm_up_length(tx, options, sets, declared)
        plan = make_plan(tx, options, warm_up=warm_up, most_folds=most_folds, advise=self.advise)
        criteria = criteria.for_plan(plan)
        screening = screen(tx, options, plan.timing, test_start=plan.test_start, declared=declared)
        wanted = wanted_features(options)
        named = cache(
            partial(
                feature_spec, tx, options, screening, plan.timing, declared, discover_at=plan.first_trained
            )
        )

        def spec_of(name: str | None) -> FeatureSpec:
            return named(name or wanted)

        if candidates is None:
            auto = spec_of(None).features if wanted == "auto" and screening.kept else ()
            history = any(feature.from_history and feature not in declared for feature in auto)
            candidates = expand(default_search(tx, plan, history=history))
        check_immature(candidates, plan)
        features = chosen_specs(tx, (each.features for each in candidates), spec_of, declared)
        if tx.roles.weight and any(candidate.imbalance.resampled for candidate in candidates):
            raise InputError(
                "resample makes up rows that have no --weight. Use fraud_weight or keep_genuine instead."
            )
        rules = None
        if criteria.rules:
            rules = RuleSet.resolve(
                criteria.rules, tx, options, plan.timing.lag, criteria.baseline, screening
            )
        return BacktestSpec(
            tx,
            plan,
            screening,
            features,
            candidates,
            criteria,
            bool(options.train_metrics),
            rules,
            race=self.candidates is None,
        )


def check_immature(candidates: Sequence[Candidate], plan: Plan) -> None:
    if any(candidate.immature for candidate in candidates) and not plan.takes_immature:
        raise InputError(
            "immature=true needs report times, a delay of over a week, and prequential or holdout "
            "validation. Leave it out of --model."
        )
