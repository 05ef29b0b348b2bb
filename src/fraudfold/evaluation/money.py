"""What the decisions come to in money: by action, and had expected loss ranked them."""

from dataclasses import replace

import numpy as np

from fraudfold.columns import Array
from fraudfold.evaluation.stages import StageData
from fraudfold.metrics.decisions import ACTIONS, Priority
from fraudfold.results.schema import ActionTotals, Point


def action_totals(test: StageData, priority: Priority, threshold: float) -> list[ActionTotals]:
    """Payments with no label count among the payments and their amount, and neither cost nor save."""
    assert priority.decline is not None and test.criteria.alert_cost is not None
    weight = test.full_weight
    known = weight if test.unknown is None else weight * ~test.unknown
    fraud, loss = known * test.label, known * test.label * test.criteria.costs.loss(test.amount)
    costs = loss, known * test.criteria.alert_cost, (known - fraud) * np.nan_to_num(priority.decline)
    actions, totals = priority.actions(threshold), []
    for action, cost in zip(ACTIONS, costs, strict=True):
        taken = (actions == action).to_numpy()
        columns = weight, fraud, weight * np.fmax(test.amount, 0), cost, loss * (action != "allow")
        totals.append(ActionTotals(action, *(each[taken].sum() for each in columns)))
    return totals


def tie_lots(test: StageData) -> Array:
    """A number from 0 to 1 for each row, drawn to settle ties."""
    return np.random.default_rng(test.criteria.seed).random(test.rows.height)


def by_expected_loss(test: StageData, probability: Array, alerts: float) -> Point:
    """The figures with that many alerts, had they gone to the highest expected losses."""
    priority = replace(test.criteria.costs, decline=None).priority(probability, test.amount)
    priority = replace(priority, value=(priority.value + 1e-200) * (1 + 1e-12 * tie_lots(test)))
    threshold = test.top(priority.value, alerts / test.size)
    return Point(**test.point(priority, test.everywhere(threshold)).as_dict())
