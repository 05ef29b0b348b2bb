"""`evaluate`: the backtest's assessment, for scores that already exist."""

from collections.abc import Sequence
from datetime import date
from inspect import signature
from typing import Any, Literal

from fraudfold.api.result import Backtest
from fraudfold.api.running import check_destination, deliver
from fraudfold.api.settings import listed, pick, transactions
from fraudfold.atomic import PathLike
from fraudfold.backtesting.score_columns import evaluate_columns
from fraudfold.data.read import column_named
from fraudfold.durations import Duration
from fraudfold.errors import InputError
from fraudfold.evaluation.criteria import Criteria
from fraudfold.report.terminal.console import console
from fraudfold.report.terminal.summary import setting
from fraudfold.validation.evaluate_plan import plan_for_scores
from fraudfold.validation.plan import PlanRequest


def evaluate(
    source: Any,
    *,
    score: str | Sequence[str],
    delay: Duration | None = None,
    test: Duration | None = None,
    folds: int | None = None,
    test_start: str | date | None = None,
    as_of: str | date | None = None,
    block: Duration = "off",
    select: str = "average_precision",
    policy: str | None = None,
    top_k: int | Sequence[int] = 100,
    alert_cost: float | None = None,
    baseline: str | Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
    seed: int = 0,
    out: PathLike | Literal[True] | None = None,
    overwrite: bool = False,
    verbose: bool | None = None,
    **reading: Any,
) -> Backtest:
    """Choose among score columns, and a threshold, on the earlier rows; and check both on the later ones.

    `score` names one column or several, on any scale where higher is more suspect. The other keywords are
    those of `backtest`, except that no cards are blocked unless `block` says so: the rows of a live system
    have been through its blocking already.
    """
    arguments = locals()
    given = {
        name: arguments[name] for name in signature(evaluate).parameters if name not in ("source", "reading")
    }
    request, criteria = PlanRequest(**pick(PlanRequest, given)), Criteria.parse(**pick(Criteria.parse, given))
    if not listed(score):
        raise InputError("There is no score to assess. Name its column with --score.")
    check_destination(given, source, reading)
    tx = transactions(source, reading, scores=[*listed(score), *listed(baseline)], known=list(given))
    columns = list(dict.fromkeys(column_named(tx, name, "--score") for name in listed(score)))
    criteria = criteria.bind(tx, in_time=tx.first is not None)
    done = evaluate_columns(tx, columns, plan_for_scores(tx, request), criteria)
    if verbose:
        console().print(setting(done.results))
    return deliver("evaluate", done, tx, given)
