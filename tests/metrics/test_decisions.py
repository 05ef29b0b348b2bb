import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from metrics.scored_rows import scored_rows, weights

from fraudfold import InputError, metrics
from fraudfold.metrics.decisions import Costs, parse_decline_cost

COSTS = st.builds(
    Costs, st.sampled_from([0, 15]), st.sampled_from([None, (4, 0), (0, 0.5), (1, 0.05), (0, 0)])
)


def chances(rows):
    return (rows["score"] + 0.8) / 2.9


def cheapest(chance, amount, costs, review):
    """One payment's action, by trying all three."""
    amount = amount if amount > 0 else 0
    options = {"allow": chance * (amount + costs.fraud_fee), "review": review}
    if costs.decline:
        options["decline"] = (1 - chance) * (costs.decline[0] + costs.decline[1] * amount)
    return min(options, key=options.get)


@given(scored_rows(), COSTS, st.sampled_from([0.37, 3.1, 41.3]))
def test_each_payment_gets_its_cheapest_action_and_the_cost_is_their_sum(rows, costs, review):
    priority = costs.priority(chances(rows), rows["amount"])
    actions = [cheapest(*each, costs, review) for each in zip(chances(rows), rows["amount"], strict=True)]
    assert priority.actions(review).to_list() == actions

    total = 0
    for action, fraud, amount, weight in zip(
        actions, rows["y"], np.fmax(rows["amount"], 0), weights(rows), strict=True
    ):
        declining = 0 if fraud or action != "decline" else costs.decline[0] + costs.decline[1] * amount
        total += (
            weight
            * {"allow": fraud * (amount + costs.fraud_fee), "review": review, "decline": declining}[action]
        )
    params = {
        "weight": rows["weight"],
        "amount": costs.loss(rows["amount"]),
        "alert_cost": review,
        "days": 15,
    }
    point = metrics.at_threshold(rows["y"], priority.value, review, decline=priority.decline, **params)
    assert point.cost == pytest.approx(total)
    assert point.alerts == pytest.approx(weights(rows) @ (np.array(actions) != "allow"))
    assert point.lost_per_month - point.saved_per_month == pytest.approx(2 * total)


@given(scored_rows(), COSTS)
def test_the_table_and_the_bootstrap_count_declines_as_one_threshold_does(rows, costs):
    y, priority = rows["y"], costs.priority(chances(rows), rows["amount"])
    params = {"weight": rows["weight"], "amount": rows["amount"], "alert_cost": 2, "days": 4}
    params["unknown"] = (rows["card"] == 7) & (np.arange(len(y)) > 1)
    for row in metrics.threshold_table(y, priority.value, decline=priority.decline, **params).to_dicts():
        point = metrics.at_threshold(y, priority.value, row["threshold"], decline=priority.decline, **params)
        same = point.as_dict() | {"mcc": row["mcc"]}  # with all alerted, rounding decides if that is defined
        assert row == pytest.approx(same, nan_ok=True, abs=1e-6)
    declines = None if priority.decline is None else {"score": priority.decline}
    drawn = {"queues": {"score": priority.value}, "declines": declines, "thresholds": row["threshold"] + 1}
    draws = metrics.bootstrap(y, rows["score"], draws=2, metrics=["saved_per_month"], **drawn, **params)
    point = metrics.at_threshold(y, priority.value, row["threshold"] + 1, decline=priority.decline, **params)
    assert draws.estimate("score", "saved_per_month") == pytest.approx(point.saved_per_month, abs=1e-6)


@pytest.mark.parametrize(
    ("policy", "cost", "alerts"),
    [("savings", 2, 3), ("savings", 0, 4), ("alerts:2", 2, 2), ("alerts:9", 2, 3), ("alerts:9", None, 4)],
)
def test_expected_losses_are_reviewed_while_that_pays_and_the_budget_lasts(policy, cost, alerts):
    losses = [9.0, 5.0, 3.0, 1.0, 0.0]
    for y in ([1, 0, 0, 0, 0], [0, 0, 0, 0, 1]):
        point = metrics.best_threshold(
            y, losses, policy=policy, amount=losses, alert_cost=cost, days=1, in_money=True
        )
        assert (point.alerts, point.reached) == (alerts, True)


@pytest.mark.parametrize(
    ("text", "a_day"), [("alerts:60/month", 2), ("Alerts: 14 / Week", 2), ("alerts:2/day", 2)]
)
def test_a_budget_is_for_a_day_a_week_or_thirty_days(text, a_day):
    policy = metrics.parse_policy(text)
    assert (policy.bound, metrics.parse_policy(policy.text)) == (a_day, policy)


@pytest.mark.parametrize("text", ["-1", "-5%", "5+5", "5%+5%", "", "five", "nan", "inf", "1+2%+3"])
def test_a_decline_cost_that_is_no_sum_or_share_is_refused(text):
    with pytest.raises(InputError, match="10, 5% or 10"):
        parse_decline_cost(text)
