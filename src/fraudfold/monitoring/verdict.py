"""What the counts say of a deployed model."""

from collections.abc import Iterator, Sequence

import numpy as np

from fraudfold.findings import Finding, FindingType
from fraudfold.monitoring.projection import Rate
from fraudfold.results.monitoring import Health, InputShift

# The chances of a false alarm that each check may have. They add up to under one in twenty.
_MISSED, _PRECISION, _ALERTS = 0.02, 0.005, 0.005
DOUBLED = 2
_MISSED_WORDS = "Fraud reports on payments with no alert: {count:,}, where {expected:,.1f} were due by now."

MISSED_FRAUD = FindingType(
    "missed_fraud",
    "A monitor finds too many reports on payments that raised no alert",
    _MISSED_WORDS,
    "Look at what those frauds have in common: it may be a new attack. Then backtest on data that hold them.",
)
FALSE_ALERTS = FindingType(
    "false_alerts",
    "A monitor finds too few reports on alerted payments",
    "Fraud reports on alerted payments: {count:,}, where {expected:,.1f} were due by now.",
    "Check that the labels are up to date, and include the frauds that a review stopped. If they do, more "
    "alerts are false than in the backtest: run it again on recent data.",
)
ALERTS_MOVED = FindingType(
    "alerts_moved",
    "A monitor finds over twice or under half the alerts, beyond chance",
    "There were {count:,} alerts, where {expected:,.0f} were expected of as many payments.",
    "See which inputs moved. If they are sound, backtest again on recent data for a new threshold.",
)
INPUTS_MOVED = FindingType(
    "inputs_moved",
    "A monitor finds inputs whose values are spread otherwise than in training",
    "Inputs have moved since training: {names}.",
    "That need not hurt the model. If the export changed, and not the customers, mend it.",
    "note",
)


def degradations(alerts: Rate | None, alerted: Rate | None, other: Rate | None) -> Iterator[Finding]:
    """Those of the checks that can be made."""
    if other and np.quantile(other.least, _MISSED) > max(other.level, 1):
        yield _counted(MISSED_FRAUD, other)
    if alerted and np.quantile(alerted.most, 1 - _PRECISION) < min(alerted.level, 1):
        yield _counted(FALSE_ALERTS, alerted)
    if alerts:
        low, high = np.quantile(alerts.least, _ALERTS / 2), np.quantile(alerts.most, 1 - _ALERTS / 2)
        middle = alerts.against_expected().ratio.value or 0
        if (low > 1 and middle > DOUBLED) or (high < 1 and middle < 1 / DOUBLED):
            yield _counted(ALERTS_MOVED, alerts)


def _counted(kind: FindingType, rate: Rate) -> Finding:
    found = rate.against_expected()
    return kind(count=found.count, expected=found.expected)


def moved(inputs: Sequence[InputShift]) -> Iterator[Finding]:
    if names := [each.column for each in inputs if each.moved]:
        yield INPUTS_MOVED(names=", ".join(names[:5]) + (f" and {len(names) - 5} more" if names[5:] else ""))


def verdict(faults: Sequence[Finding], other: Rate | None, *, reports: int) -> tuple[Health, str]:
    """It is holding only once a doubling of the fraud that it misses would have shown."""
    if faults:
        return "degraded", " ".join(each.redacted or each.message for each in faults)
    if other is None:
        return "too early to tell", "There are no labels, so nothing shows how much fraud is being missed."
    found = other.against_expected()
    lead = _MISSED_WORDS.format(count=found.count, expected=found.expected)
    if not reports:
        return "too early to tell", "No payment of this period has a fraud report yet."
    most = np.quantile(other.most, 0.95)
    if most < DOUBLED:
        return "holding", f"{lead} Among payments old enough to tell, that rules out twice what is expected."
    could = f"{most:.2g} times" if most < 10 else "many times"
    return "too early to tell", f"{lead} Missed fraud could still be {could} what is expected."
