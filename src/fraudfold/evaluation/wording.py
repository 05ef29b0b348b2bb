"""A policy's bound in words, in the unit that the user gave."""

from fraudfold.metrics import Policy
from fraudfold.metrics.confusion import DAYS_IN

_AIMS = {
    "precision": "at least {} of alerts being fraud",
    "recall": "catching at least {} of frauds",
    "fpr": "alerting on at most {} of genuine payments",
    "alerts_per_day": "at most {} alerts a {period}",
    "reviews_per_day": "at most {} reviews a {period}",
}


def aim(policy: Policy) -> str:
    """What a policy with a bound asks for.

    >>> from fraudfold.metrics.policies import parse_policy
    >>> aim(parse_policy("alerts:4000/month")), aim(parse_policy("fpr:0.005"))
    ('at most 4,000 alerts a month', 'alerting on at most 0.5% of genuine payments')
    """
    assert policy.bounded is not None and policy.bound is not None
    return _AIMS[policy.bounded].format(_in_unit(policy, policy.bound, 10), period=_period(policy))


def achieved(policy: Policy, value: float) -> str:
    """A value of the bounded metric, with enough digits to tell it from the bound.

    >>> from fraudfold.metrics.policies import parse_policy
    >>> achieved(parse_policy("alerts:400/month"), 41.13), achieved(parse_policy("precision:0.8"), 0.7996)
    ('1,234', '79.96%')
    """
    assert policy.bound is not None
    short = _in_unit(policy, value, 3)
    return _in_unit(policy, value, 6) if short == _in_unit(policy, policy.bound, 3) else short


def _period(policy: Policy) -> str:
    return policy.text.partition("/")[2] or "day"


def _in_unit(policy: Policy, value: float, digits: int) -> str:
    scale, sign = (DAYS_IN[_period(policy)], "") if policy.needs_days else (100, "%")
    whole = len(f"{value * scale:.0f}")
    return f"{value * scale:,.{max(digits, whole)}g}{sign}"
