"""Assess scores that the user already has."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import polars as pl

from fraudfold.backtesting.fold_data import collect_fold_data
from fraudfold.backtesting.run import Outcome, carried, finish, gather_stages
from fraudfold.columns import LABEL, WEIGHT, literal_col
from fraudfold.data.transactions import Transactions
from fraudfold.evaluation.assess import Assessment
from fraudfold.evaluation.criteria import Criteria
from fraudfold.evaluation.selection import Predictions, column_scores
from fraudfold.execution.executor import Executor
from fraudfold.findings import Finding
from fraudfold.metrics import ranking
from fraudfold.models.imbalance import ImbalanceStrategy
from fraudfold.validation.label_timing import frauds_of
from fraudfold.validation.plan import Plan
from fraudfold.validation.shuffled import halves, sharing_unknown


def evaluate_columns(tx: Transactions, columns: Sequence[str], plan: Plan, criteria: Criteria) -> Outcome:
    """Treat each column as a candidate that needs no fitting."""
    rows, workers = plan.timing.apply(tx.rows), Executor(None)
    extra = [*carried(tx, criteria), *columns]
    ledger, splits = collect_fold_data(
        tx,
        rows,
        plan.folds,
        frauds=frauds_of(rows),
        remedies=[ImbalanceStrategy()],
        extra=extra,
        seed=criteria.seed,
        workers=workers,
    )
    if not plan.folds:
        splits = sharing_unknown(ledger, partial(halves, seed=criteria.seed), seed=criteria.seed)
    stages = gather_stages(ledger, splits, criteria, plan)

    labelled = (
        rows.filter(pl.col(LABEL).is_not_null()).select(LABEL, WEIGHT, *map(literal_col, columns)).collect()
    )
    weight = labelled[WEIGHT] if tx.roles.weight else None
    contenders, findings = [], []
    for column in columns:
        overall = ranking(labelled[LABEL], labelled[column], weight=weight)
        about = {"model": column, "params": {}, "all_rows": vars(overall)}
        contenders.append(Predictions(column, column_scores(stages, column), about, column=True))
        if overall.roc_auc < 0.45:
            message = f"{column} has ROC AUC {overall.roc_auc:.2f}: its lower scores are the riskier ones."
            findings.append(
                Finding("reversed_score", message, "Higher must mean more suspect. Negate the column.")
            )
    assessment = Assessment.of(contenders, stages, criteria, tx.roles, workers.local)
    figures: dict[str, Any] = assessment.results() | {"features": [], "dropped": {}}
    return Outcome(finish("evaluate", tx, plan, splits, figures, findings), assessment.scores())
