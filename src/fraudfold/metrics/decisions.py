"""Decide in money: what each payment puts at stake, and whether to allow, review or decline it.

This is Bayes minimum risk, as applied to card fraud by Bahnsen, Stojanovic, Aouada and Ottersten (2013).
"""

import math
import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from fraudfold.errors import InputError
from fraudfold.metrics.inputs import Flags, Floats, Ints

ACTIONS = ("allow", "review", "decline")


@dataclass(frozen=True, eq=False)
class Priority:
    """What thresholds and queues order rows by. A row whose `value` reaches the threshold is reviewed.

    Attributes:
        in_money: The value is what the payment is expected to cost without a review. Otherwise it is a score.
        decline: For rows that are declined unless they are reviewed, what that costs if they are genuine;
            NaN for the others.
    """

    value: Floats
    in_money: bool = False
    decline: Floats | None = None

    def __getitem__(self, which: slice | Flags | Ints) -> "Priority":
        return Priority(
            self.value[which], self.in_money, None if self.decline is None else self.decline[which]
        )

    def where(self, which: Flags, other: "Priority") -> "Priority":
        """With the `other`'s entries in some rows."""
        decline = None
        if self.decline is not None and other.decline is not None:
            decline = np.where(which, other.decline, self.decline)
        return Priority(np.where(which, other.value, self.value), self.in_money, decline)

    def alerts(self, threshold: float | Floats) -> Flags:
        """The reviews and the declines."""
        reviewed = self.value >= threshold
        return reviewed if self.decline is None else reviewed | ~np.isnan(self.decline)

    def actions(self, threshold: float | Floats) -> pl.Series:
        place = np.where(self.value >= threshold, 1, 2 * self.alerts(threshold))
        return pl.Series("action", ACTIONS).gather(place)


@dataclass(frozen=True)
class Costs:
    """What a missed fraud costs beyond its amount, and what it costs to decline a genuine payment.

    Attributes:
        decline: A fixed sum and a share of the amount; None where nothing is declined.
    """

    fraud_fee: float = 0.0
    decline: tuple[float, float] | None = None

    def loss(self, amount: Floats) -> Floats:
        """What each payment costs if it is a fraud and is allowed. A refund or a blank has no amount."""
        return np.fmax(amount, 0.0) + self.fraud_fee

    def if_declined(self, amount: Floats) -> Floats:
        """What each payment costs if it is genuine and is declined."""
        fixed, share = self.decline or (0.0, 0.0)
        return fixed + share * np.fmax(amount, 0.0)

    def priority(self, probability: Floats, amount: Floats) -> Priority:
        """The expected cost of the cheaper of allowing and declining, which a review would spare.

        >>> found = Costs(decline=(10, 0)).priority(np.array([0.01, 0.5, 0.9]), np.array([100.0] * 3))
        >>> found.actions(2).to_list()
        ['allow', 'review', 'decline']
        """
        allowing = probability * self.loss(amount)
        if self.decline is None:
            return Priority(allowing, in_money=True)
        if_genuine = self.if_declined(amount)
        declining = (1 - probability) * if_genuine
        return Priority(
            np.minimum(allowing, declining), True, np.where(declining < allowing, if_genuine, np.nan)
        )

    def columns(self, probability: Floats, amount: Floats, threshold: float) -> dict[str, pl.Series]:
        """The decision on each payment, as users get it."""
        priority = self.priority(probability, amount)
        found = {"alert": priority.alerts(threshold), "expected_loss": probability * self.loss(amount)}
        columns = {name: pl.Series(values) for name, values in found.items()}
        return columns if self.decline is None else columns | {"action": priority.actions(threshold)}


def parse_cost(given: object, flag: str) -> float:
    try:
        cost = float(given)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        cost = math.nan
    if not 0 <= cost < math.inf:
        raise InputError(f"`{flag} {given}` must be 0 or more, in the currency of the amounts.")
    return cost


def parse_decline_cost(given: object) -> tuple[float, float]:
    """The fixed sum and the share of the amount.

    >>> parse_decline_cost(10), parse_decline_cost("5%"), parse_decline_cost("10 + 5%")
    ((10.0, 0.0), (0.0, 0.05), (10.0, 0.05))
    """
    number = r"([0-9]+\.?[0-9]*|\.[0-9]+)"
    terms = [re.fullmatch(rf"\s*{number}\s*(%?)\s*", term) for term in str(given).split("+")]
    parts = {term[2]: float(term[1]) for term in terms if term}
    if len(parts) < len(terms):
        raise InputError(
            f"`--decline-cost {given}` must be a sum of 0 or more, a share of the amount, or both, as in 10, "
            "5% or 10+5%."
        )
    return parts.get("", 0.0), parts.get("%", 0.0) / 100
