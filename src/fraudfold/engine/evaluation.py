"""Assess scores that the user already has."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import polars as pl

from fraudfold.data import Transactions
from fraudfold.data.transactions import LABEL, WEIGHT
from fraudfold.engine.assessment import Assessment
from fraudfold.engine.criteria import Criteria
from fraudfold.engine.ledger import collect_ledger
from fraudfold.engine.replay import Outcome, carried, finish, gather_stages
from fraudfold.engine.selection import Contender, column_scores
from fraudfold.engine.workers import Workers
from fraudfold.features.recipe import exactly
from fraudfold.findings import Finding
from fraudfold.metrics import ranking
from fraudfold.models import Remedy
from fraudfold.validation import Plan, frauds_of
from fraudfold.validation.shuffled import halves, sharing_unknown


def evaluate_columns(tx: Transactions, columns: Sequence[str], plan: Plan, criteria: Criteria) -> Outcome:
    """Treat each column as a candidate that needs no fitting."""
    rows, workers = plan.timing.apply(tx.rows), Workers(None)
    extra = [*carried(tx, criteria), *columns]
    ledger, splits = collect_ledger(
        tx,
        rows,
        plan.folds,
        frauds=frauds_of(rows),
        remedies=[Remedy()],
        extra=extra,
        seed=criteria.seed,
        workers=workers,
    )
    if not plan.folds:
        splits = sharing_unknown(ledger, partial(halves, seed=criteria.seed), seed=criteria.seed)
    stages = gather_stages(ledger, splits, criteria, plan)

    labelled = (
        rows.filter(pl.col(LABEL).is_not_null()).select(LABEL, WEIGHT, *map(exactly, columns)).collect()
    )
    weight = labelled[WEIGHT] if tx.roles.weight else None
    contenders, findings = [], []
    for column in columns:
        overall = ranking(labelled[LABEL], labelled[column], weight=weight)
        about = {"model": column, "params": {}, "all_rows": vars(overall)}
        contenders.append(Contender(column, column_scores(stages, column), about, column=True))
        if overall.roc_auc < 0.45:
            message = f"{column} has ROC AUC {overall.roc_auc:.2f}: its lower scores are the riskier ones."
            findings.append(
                Finding("reversed_score", message, "Higher must mean more suspect. Negate the column.")
            )
    assessment = Assessment.of(contenders, stages, criteria, tx.roles, workers.local)
    figures: dict[str, Any] = assessment.results() | {"features": [], "dropped": {}}
    return Outcome(finish("evaluate", tx, plan, splits, figures, findings), assessment.scores())
