"""The candidates that are tried when the user names none."""

import polars as pl

from fraudfold.columns import LABEL
from fraudfold.data.transactions import Transactions
from fraudfold.models.imbalance import MOST_GENUINE
from fraudfold.validation.label_timing import labels_as_of
from fraudfold.validation.plan import Plan

DEFAULT_MODEL = "boosted"
AMPLE_FRAUDS = 1000


def default_search(tx: Transactions, plan: Plan, *, history: bool) -> list[str]:
    """Small trees against a second shape: large trees where fraud is ample, and else ones with random cuts.

    Neither `history` nor immature rows always help, so each shape runs with and without them.
    """
    if not plan.selects:
        return [DEFAULT_MODEL + " immature=true" * plan.takes_immature]
    rows, frauds = _first_training(tx, plan)
    large = "boosted_large keep_genuine=1" if rows <= MOST_GENUINE else "boosted_large"
    second = large if frauds >= AMPLE_FRAUDS else "boosted num_leaves=31 extra_trees=true"
    choices = " features=auto,columns" * history + " immature=true,false" * plan.takes_immature
    return [DEFAULT_MODEL + choices, second + choices]


def _first_training(tx: Transactions, plan: Plan) -> tuple[int, int]:
    """The rows and the known frauds that the first fit has to learn from."""
    rows = plan.timing.apply(tx.rows)
    if plan.folds:
        rows = rows.filter(plan.folds[0].trained_on).select(labels_as_of(plan.folds[0].trained_at))
    label = pl.col(LABEL).cast(pl.Int64)
    return rows.select(rows=label.count(), frauds=label.sum()).collect(engine="streaming").row(0)
