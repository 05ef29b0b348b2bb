"""`evaluate`: the backtest's assessment, for scores that already exist."""

from fraudfold.api.config import EvaluateConfig
from fraudfold.api.pipeline import check_destination, deliver, transactions
from fraudfold.api.result import Backtest
from fraudfold.backtesting.evaluate import evaluate_columns
from fraudfold.data.read import column_named
from fraudfold.errors import InputError
from fraudfold.evaluation.criteria import Criteria
from fraudfold.options import keywords, listed
from fraudfold.report.terminal.console import console
from fraudfold.report.terminal.summary import header
from fraudfold.validation.scores_plan import plan_for_scores


@keywords(EvaluateConfig)
def evaluate(config: EvaluateConfig) -> Backtest:
    """Choose among score columns, and a threshold, on the earlier rows; and check both on the later ones."""
    criteria, scores = Criteria.parse(config), listed(config.score)
    if not scores:
        raise InputError("There is no score to assess. Name its column with --score.")
    check_destination(config)
    tx = transactions(config, [*scores, *criteria.baseline])
    columns = list(dict.fromkeys(column_named(tx, name, "--score") for name in scores))
    criteria = criteria.for_data(tx, in_time=tx.first is not None, scores=columns)
    output = evaluate_columns(tx, columns, plan_for_scores(tx, config), criteria)
    if config.verbose:
        console().print(header(output.result))
    return deliver("evaluate", output, tx, config)
