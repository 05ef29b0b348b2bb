"""`evaluate`: the backtest's assessment, for scores that already exist."""

from fraudfold.api.config import EvaluateConfig
from fraudfold.api.pipeline import check_delivery, deliver, transactions
from fraudfold.api.result import Backtest
from fraudfold.backtesting.evaluate import evaluate_columns
from fraudfold.data.read import column_named
from fraudfold.errors import InputError
from fraudfold.evaluation.criteria import Criteria
from fraudfold.features.declared import declared_features, parse_features
from fraudfold.features.options import FeatureOptions
from fraudfold.features.rules import RuleSet
from fraudfold.features.screening import screen
from fraudfold.options import flag_name, keywords, listed
from fraudfold.report.terminal.console import console
from fraudfold.report.terminal.summary import header
from fraudfold.validation.scores_plan import plan_for_scores


@keywords(EvaluateConfig)
def evaluate(config: EvaluateConfig) -> Backtest:
    """Choose among score columns, and a threshold, on the earlier rows; and check both on the later ones.

    Without a score, the rules together stand in for one.
    """
    criteria, scores = Criteria.parse(config), listed(config.score)
    if not scores and not criteria.rules:
        raise InputError("There is nothing to assess. Name a column with --score, or give --rule or --rules.")
    unused = [name for name in config.changed() if name in ("select", "policy", "rank_by", "decline_cost")]
    if unused and not scores:
        flag = flag_name(unused[0])
        raise InputError(f"Rules are never tuned, so {flag} needs a score. Add --score, or leave out {flag}.")
    options = FeatureOptions(feature=config.feature, include=config.include)
    if parse_features(options) and not criteria.rules:
        raise InputError(
            "Nothing is fitted here, so only rules can read a --feature. Add --rule, or leave it out."
        )
    check_delivery(config)
    tx = transactions(config, [*scores, *criteria.baseline])
    columns = list(dict.fromkeys(column_named(tx, name, "--score") for name in scores))
    criteria = criteria.for_data(tx, in_time=tx.first is not None, scores=columns)
    plan, rules = plan_for_scores(tx, config), None
    if criteria.rules:
        readable = [*columns, *criteria.baseline]
        declared = declared_features(tx, options, [*readable, *tx.schema.scores])
        screening = screen(tx, FeatureOptions(), plan.timing, test_start=plan.test_start, declared=declared)
        rules = RuleSet.resolve(criteria.rules, tx, options, plan.timing.lag, readable, screening)
    output = evaluate_columns(tx, columns, rules, plan, criteria)
    if config.verbose:
        console().print(header(output.result))
    return deliver("evaluate", output, tx, config)
