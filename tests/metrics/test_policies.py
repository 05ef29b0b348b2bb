from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from metrics.scored_rows import scored_rows, weights

from fraudfold import metrics
from fraudfold.errors import InputError

DAYS, ALERT_COST = 2, 3


def exact(number):
    return Fraction(str(round(float(number), 6)))


def brute_force(rows, policy):
    """The threshold and whether it keeps the bound, by trying every score in exact arithmetic."""
    kind, _, argument = policy.partition(":")
    number = Fraction(argument or 1)
    columns = rows["y"], rows["score"], map(exact, weights(rows)), map(exact, np.fmax(rows["amount"], 0))
    table = [row for row in zip(*columns, strict=True) if row[2]]
    frauds, genuine = (sum(w for y, _, w, _ in table if y == label) for label in (1, 0))
    ranked = []
    for cut in {score for _, score, _, _ in table} | ({np.inf} if kind == "savings" else set()):
        tp, fp = (sum(w for y, score, w, _ in table if y == label and score >= cut) for label in (1, 0))
        missed = sum(w * loss for y, score, w, loss in table if y and score < cut)
        precision, recall = tp / (tp + fp) if tp else 0, tp / frauds
        f_score = (1 + number**2) * tp / (number**2 * frauds + tp + fp)
        slack, merit = {
            "f1": (0, f_score),
            "fbeta": (0, f_score),
            "precision": (precision - number, recall),
            "recall": (recall - number, precision),
            "fpr": (number - fp / genuine, recall),
            "alerts": (number * DAYS - tp - fp, recall),
            "savings": (0, -(ALERT_COST * (tp + fp) + missed)),
        }[kind]
        ranked.append((min(slack, 0), merit, cut))
    shortfall, _, cut = max(ranked)
    return cut, shortfall == 0


@pytest.mark.parametrize(
    "policy",
    "f1 fbeta:2 fbeta:0.5 precision:0.5 precision:1 recall:0 recall:0.75 recall:1 fpr:0 fpr:0.25 "  # noqa: SIM905
    "alerts:0.3 alerts:3 savings".split(),
)
@given(rows=scored_rows())
def test_every_policy_equals_brute_force(policy, rows):
    options = {"weight": rows["weight"], "amount": rows["amount"], "days": DAYS, "alert_cost": ALERT_COST}
    point = metrics.best_threshold(rows["y"], rows["score"], policy=policy, **options)
    assert (point.threshold, point.reached) == brute_force(rows, policy)


@pytest.mark.parametrize(("policy", "threshold", "recall"), [("fpr:0.1", 0.9, 1 / 3), ("fpr:0.2", 0.6, 1)])
def test_no_point_is_interpolated(policy, threshold, recall):
    score = [0.9, 0.8, 0.8, 0.6, 0.5, 0.4, 0.3, 0.2]
    point = metrics.best_threshold([1, 1, 0, 1, 0, 0, 0, 0], score, policy=policy)
    assert (point.threshold, point.recall, point.reached) == (threshold, recall, True)


def test_an_unreachable_bound_takes_the_nearest_point():
    point = metrics.best_threshold([0, 1, 1, 0], [4, 3, 2, 1], policy="precision:0.9")
    assert (point.threshold, point.precision, point.reached) == (2, 2 / 3, False)


def test_rounding_breaks_no_bound():
    point = metrics.best_threshold([1, 1, 0], [3, 2, 1], weight=[0.1, 0.2, 1], policy="alerts:0.3", days=1)
    assert point.threshold == 2


def test_alerting_on_nothing_wins_when_alerts_cost_more_than_fraud():
    point = metrics.best_threshold([1, 0], [2, 1], policy="savings", amount=[4, 4], alert_cost=5)
    assert (point.threshold, point.alerts, point.savings, point.reached) == (np.inf, 0, 0, True)


def test_with_no_fraud_no_policy_is_reached():
    point = metrics.best_threshold([0, 0], [1, 2])
    assert (point.threshold, point.reached) == (2, False)


def test_the_chosen_point_is_the_point_at_its_threshold(payments):
    del payments["day"]
    point = metrics.best_threshold(**payments, policy="fbeta:2")
    assert point.as_dict() == metrics.at_threshold(**payments, threshold=point.threshold, beta=2).as_dict()


def test_a_policy_says_what_it_optimises_and_needs():
    policies = map(metrics.parse_policy, ["F1", "fbeta: 2.0", "recall:80%", "alerts:100", "savings"])
    assert [(p.text, p.metric, p.beta, p.needs_days, p.needs_amount) for p in policies] == [
        ("f1", "f1", 1, False, False),
        ("fbeta:2", "fbeta", 2, False, False),
        ("recall:0.8", "precision", 1, False, False),
        ("alerts:100", "recall", 1, True, False),
        ("savings", "savings", 1, False, True),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policy": "saving"}, "Did you mean savings"),
        ({"policy": "precision:80"}, "from 0 to 1, as in precision:0.8"),
        ({"policy": "fpr"}, "needs a plain number"),
        ({"policy": "fbeta:nan"}, "above 0"),
        ({"policy": "f1:2"}, "takes no number"),
        ({"policy": "alerts:5"}, "days="),
        ({"policy": "savings", "alert_cost": 1}, "needs amounts"),
        ({"policy": "savings", "amount": [1, 2]}, "alert_cost="),
        ({"policy": "savings", "amount": [None, None], "alert_cost": 1}, "all 2 are blank"),
    ],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        metrics.best_threshold([1, 0], [2, 1], **options)
