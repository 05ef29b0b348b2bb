"""How scores are to be judged."""

import math
from dataclasses import dataclass, fields, replace

from fraudfold.data.read import column_named
from fraudfold.data.transactions import Transactions
from fraudfold.errors import InputError, check_count, suggest
from fraudfold.evaluation.options import MetricOptions
from fraudfold.evaluation.ranking import metric_names, top_ks
from fraudfold.metrics import LOWER_IS_BETTER, POLICIES, OperatingPoint, Policy, parse_policy
from fraudfold.options import listed

MOST_KS = 20
PROBABILITY_METRICS = ("brier", "log_loss")
_AT_THRESHOLD = [
    field.name for field in fields(OperatingPoint) if field.name not in ("threshold", "unknown_alerts")
]
_BY_CARD = (
    "card_detection_rate",
    "false_cards_per_true",
    "caught_at_first_fraud",
    "value_recall_from_first_alert",
)


@dataclass(frozen=True)
class Criteria:
    """What selects the model, what sets its threshold, and what else to measure.

    Attributes:
        select: The metric or policy that selects the model, as the user wrote it.
        metric: The figure compared for it.
        select_policy: The policy whose threshold that figure is taken at, if it needs one.
        money: Amounts can be added up.
    """

    select: str
    metric: str
    select_policy: Policy | None
    policy: Policy
    ks: tuple[int, ...]
    alert_cost: float | None
    by: tuple[str, ...]
    baseline: tuple[str, ...]
    seed: int
    money: bool = False

    @classmethod
    def parse(cls, options: MetricOptions) -> "Criteria":
        """Check all that can be checked without the data."""
        ks, select, alert_cost = (
            top_ks(options.top_k),
            str(options.select).strip().lower(),
            options.alert_cost,
        )
        if not 1 <= len(ks) <= MOST_KS:
            raise InputError(f"--top-k takes 1 to {MOST_KS} numbers, not {len(ks)}.")
        if alert_cost is not None and not 0 <= alert_cost < math.inf:
            raise InputError(
                f"`--alert-cost {alert_cost}` must be 0 or more, in the currency of the amounts."
            )
        if (k := select.partition("@")[2]).isdecimal():
            ks = top_ks([*ks, int(k)])
        bare_metric = select in ("precision", "recall", "fpr", "alerts", "fbeta")
        is_policy = select.partition(":")[0] in POLICIES and not bare_metric
        select_policy = parse_policy(select) if is_policy else None
        chosen = parse_policy(options.policy) if options.policy else select_policy or parse_policy("f1")
        known = [*metric_names(ks, timed=True, cards=True), *PROBABILITY_METRICS, *_AT_THRESHOLD]
        if not is_policy and select not in known:
            raise InputError(
                f"`--select {select}` is neither a metric nor a policy. {suggest(select, known)}"
            )
        metric = select_policy.metric if select_policy else select
        if metric in _AT_THRESHOLD:
            select_policy = select_policy or chosen
        seed = check_count(options.seed, "--seed", least=0, most=2**31 - 1)
        by, baseline = tuple(listed(options.by)), tuple(listed(options.baseline))
        return cls(select, metric, select_policy, chosen, ks, alert_cost, by, baseline, seed)

    def for_data(self, tx: Transactions, *, in_time: bool) -> "Criteria":
        """Check that the data allow what was asked for, and spell its columns as the data do."""
        policies = [self.policy, *([self.select_policy] if self.select_policy else [])]
        costed = self.metric in ("cost", "savings") or any(policy.needs_amount for policy in policies)
        if costed or self.alert_cost is not None or self.metric.startswith("value_"):
            if tx.roles.amount is None:
                raise InputError(
                    f"Money figures need amounts, and {tx.name} has none. Name the column with --amount."
                )
            if len(tx.currencies) > 1:
                raise InputError(
                    f"{tx.roles.amount} is in several currencies ({', '.join(tx.currencies[:6])}), which "
                    "cannot be added up. Give --amount a column converted to one currency."
                )
        if costed and self.alert_cost is None:
            raise InputError(
                "Cost and savings need the cost of checking one alert. Give it, as in `--alert-cost 5`."
            )
        if tx.first is None and (
            self.metric == "alerts_per_day" or any(policy.needs_days for policy in policies)
        ):
            raise InputError(
                f"Alerts per day need times, and {tx.name} has none. Name the column with --time."
            )
        if "@" in self.metric and not in_time:
            raise InputError(
                f"`--select {self.select}` is a daily figure, so it needs folds in time. Select by "
                "average_precision."
            )
        if tx.roles.card is None and (self.metric.startswith("card_") or self.metric in _BY_CARD):
            raise InputError(
                f"`--select {self.select}` needs cards, and {tx.name} has none. Name the column with --card."
            )
        by, baseline = (
            tuple(dict.fromkeys(column_named(tx, name, flag) for name in names))
            for names, flag in ((self.by, "--by"), (self.baseline, "--baseline"))
        )
        for name in by:
            if name in (tx.roles.card, tx.roles.id, tx.roles.label) or tx.kinds[name] == "time":
                raise InputError(
                    f"`--by {name}` does not divide rows into segments. Choose a column such as a country or "
                    "channel."
                )
        return replace(
            self, by=by, baseline=baseline, money=tx.roles.amount is not None and len(tx.currencies) <= 1
        )

    def sort_key(self, value: float) -> float:
        """The selection figure, turned so that higher is better and undefined is worst."""
        return -math.inf if math.isnan(value) else -value if self.metric in LOWER_IS_BETTER else value
