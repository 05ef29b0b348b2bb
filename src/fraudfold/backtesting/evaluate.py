"""`evaluate`: assess scores that the user already has."""

from collections.abc import Sequence
from functools import partial

from fraudfold.backtesting.fold_data import FoldData, collect_fold_data
from fraudfold.backtesting.run import RunOutput
from fraudfold.columns import LABEL, WEIGHT, literal_col
from fraudfold.data.transactions import Transactions
from fraudfold.evaluation.assess import Assessment
from fraudfold.evaluation.criteria import Criteria
from fraudfold.evaluation.diagnostics import diagnosed
from fraudfold.evaluation.predictions import Predictions, PredictionTable, Scorer
from fraudfold.evaluation.rules import fire
from fraudfold.evaluation.scorers import ColumnScorer, RulesScorer, baselines
from fraudfold.execution.executor import Executor
from fraudfold.features.rules import RuleSet
from fraudfold.metrics import ranking
from fraudfold.results.describe import describe
from fraudfold.validation.label_timing import frauds_of
from fraudfold.validation.plan import Plan
from fraudfold.validation.shuffled import halves, sharing_unknown


def evaluate_columns(
    tx: Transactions, columns: Sequence[str], rules: RuleSet | None, plan: Plan, criteria: Criteria
) -> RunOutput:
    """Treat each column as a candidate that needs no fitting. Without any, the rules together are the one."""
    rows, seed = plan.timing.apply(tx.rows), criteria.seed
    with Executor() as executor:
        data = collect_fold_data(tx, rows, plan.folds, frauds_of(rows), criteria, executor, extra=columns)
    if not plan.folds:
        data = FoldData(data.rows, sharing_unknown(data.rows, partial(halves, seed=seed), seed=seed))
    stages = data.stages(criteria.for_plan(plan), plan)
    criteria = stages["test"].criteria

    labelled = rows.drop_nulls(LABEL).select(LABEL, WEIGHT, *map(literal_col, columns)).collect()
    scorers, weight = list[Scorer](), labelled[WEIGHT] if tx.roles.weight else None
    for column in columns:
        reverse, score = column in criteria.reverse, labelled[column].cast(float)
        overall = ranking(labelled[LABEL], -score if reverse else score, weight=weight)
        template = Predictions(
            column, model=column, from_user=column, reverse=reverse, all_rows=vars(overall)
        )
        scorers.append(ColumnScorer(template, column))
    fired = fire(rules, rows, stages)
    if fired and not columns:
        scorers.append(RulesScorer(fired))
    table = PredictionTable.collect(stages, [*scorers, *baselines(criteria, tx, rows)], fired)
    assessment = Assessment(table, criteria, tx.roles, executor.local)
    result = assessment.result("evaluate", describe(tx, plan, data.splits))
    return RunOutput(diagnosed(result), assessment.scores(), criteria, assessment.selected)
