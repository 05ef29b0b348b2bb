"""A policy in words, in the unit that the user gave."""

from fraudfold.metrics import Policy
from fraudfold.metrics.confusion import DAYS_IN

_AIMS = {
    "f1": "the best balance of precision and recall (F1)",
    "fbeta": "the best F-score with beta {beta:g}",
    "savings": "the least cost",
    "precision": "at least {} of alerts being fraud",
    "recall": "catching at least {} of frauds",
    "fpr": "alerting on at most {} of genuine payments",
    "alerts_per_day": "at most {} alerts a {period}",
    "reviews_per_day": "at most {} reviews a {period}",
}


def aim(policy: Policy) -> str:
    """What a policy asks for.

    >>> from fraudfold.metrics.policies import parse_policy
    >>> aim(parse_policy("alerts:4000/month")), aim(parse_policy("fpr:0.005"))
    ('at most 4,000 alerts a month', 'alerting on at most 0.5% of genuine payments')
    """
    bound = _in_unit(policy, policy.bound or 0, 10)
    return _AIMS[policy.bounded or policy.metric].format(bound, period=period(policy), beta=policy.beta)


def achieved(policy: Policy, value: float) -> str:
    """A value of the bounded metric, with enough digits to tell it from the bound.

    >>> from fraudfold.metrics.policies import parse_policy
    >>> achieved(parse_policy("alerts:400/month"), 41.13), achieved(parse_policy("precision:0.8"), 0.7996)
    ('1,234', '79.96%')
    """
    assert policy.bound is not None
    short = _in_unit(policy, value, 3)
    return _in_unit(policy, value, 6) if short == _in_unit(policy, policy.bound, 3) else short


def period(policy: Policy) -> str:
    """That of its budget, or else a day."""
    return policy.text.partition("/")[2] or "day"


def _in_unit(policy: Policy, value: float, digits: int) -> str:
    scale, sign = (DAYS_IN[period(policy)], "") if policy.needs_days else (100, "%")
    whole = len(f"{value * scale:.0f}")
    return f"{value * scale:,.{max(digits, whole)}g}{sign}"
