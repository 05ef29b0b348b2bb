"""How scores are to be judged."""

import math
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from fraudfold.data.read import column_named
from fraudfold.data.transactions import Transactions
from fraudfold.durations import format_span
from fraudfold.errors import InputError, check_count, suggest
from fraudfold.evaluation.options import MetricOptions
from fraudfold.evaluation.ranking import top_ks
from fraudfold.evaluation.segment_columns import check_segments
from fraudfold.features.rules import Rule, parse_rules
from fraudfold.metrics import LOWER_IS_BETTER, Policy, parse_policy
from fraudfold.metrics.decisions import Costs, parse_cost, parse_decline_cost
from fraudfold.metrics.policies import names_policy
from fraudfold.metrics.registry import lookup, needing, ranking_metrics
from fraudfold.options import listed
from fraudfold.validation.plan import Plan

MOST_KS = 20
RANKINGS = ("score", "expected_loss")
DEFAULT_KS = (100, 50, 20, 10, 5, 2, 1)


@dataclass(frozen=True)
class Criteria:
    """What selects the model, what sets its threshold, and what else to measure.

    Attributes:
        select: The metric or policy that selects the model, as the user wrote it.
        metric: What is compared for it.
        select_policy: The policy whose threshold that metric is taken at, if it needs one.
        fit_k: No --top-k was given, so one that suits the day's volume is still to be added to `ks`.
        by_loss: Thresholds and queues order by expected loss, and not by score.
        money_flags: The flags that were given of those that speak of money alone.
        money: Amounts can be added up.
        reverse: The columns of scores in which lower is riskier.
        selects: Validation decides between candidates. Otherwise the first is kept.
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
    fit_k: bool = False
    money: bool = False
    reverse: tuple[str, ...] = ()
    selects: bool = True
    policy_given: bool = False
    costs: Costs = field(default_factory=Costs)
    by_loss: bool = False
    money_flags: tuple[str, ...] = ()
    rules: tuple[Rule, ...] = ()

    @classmethod
    def parse(cls, options: MetricOptions) -> "Criteria":
        """Check all that can be checked without the data."""
        fit_k, costs = options.top_k is None, _costs(options)
        ks = () if options.top_k is None else top_ks(options.top_k)
        select = str(options.select).strip().lower()
        if not fit_k and not 1 <= len(ks) <= MOST_KS:
            raise InputError(f"--top-k takes 1 to {MOST_KS} numbers, not {len(ks)}.")
        alert_cost = None if options.alert_cost is None else parse_cost(options.alert_cost, "--alert-cost")
        if (k := select.partition("@")[2]).isdecimal():
            ks = top_ks([*ks, int(k)])
        select_policy = parse_policy(select) if names_policy(select) else None
        chosen = parse_policy(options.policy) if options.policy else select_policy
        known = [
            *ranking_metrics(ks or DEFAULT_KS[:1], cards=True),
            *needing("probabilities"),
            *needing("threshold"),
        ]
        known.remove("lost_per_month")  # which no model changes
        known = [name for name in known if not {"unknown", "decline"} & {*lookup(name).needs}]
        if not select_policy and select not in known:
            raise InputError(
                f"`--select {select}` is neither a metric nor a policy. {suggest(select, known)}"
            )
        metric = select_policy.metric if select_policy else select
        by_loss = _by_loss(options, costs, [metric, *([chosen.metric] if chosen else [])])
        least_cost = costs.decline or (by_loss and "alert_cost" in lookup(metric).needs)
        chosen = chosen or parse_policy("savings" if least_cost else "f1")
        if "threshold" in lookup(metric).needs:
            select_policy = select_policy or chosen
        if by_loss and names_policy(select) and select_policy and select_policy.needs_days:
            metric = "value_recall" if costs.decline is None else "savings"  # what such a budget is spent on
        if costs.decline is not None:
            chosen, select_policy = _with_declines(chosen), select_policy and _with_declines(select_policy)
        given = {"--rank-by": options.rank_by and by_loss, "--alert-cost": alert_cost is not None}
        given |= {"--fraud-fee": options.fraud_fee is not None, "--decline-cost": costs.decline is not None}
        seed = check_count(options.seed, "--seed", least=0, most=2**31 - 1)
        by, baseline = tuple(listed(options.by)), tuple(listed(options.baseline))
        reverse = tuple(listed(options.reverse))
        settings = select, metric, select_policy, chosen, ks, alert_cost, by, baseline, seed
        return cls(
            *settings,
            fit_k=fit_k,
            reverse=reverse,
            policy_given=bool(options.policy),
            costs=costs,
            by_loss=by_loss,
            rules=parse_rules(options.rule, options.rules),
            money_flags=tuple(flag for flag in given if given[flag]),
        )

    def for_data(self, tx: Transactions, *, in_time: bool, scores: Sequence[str] = ()) -> "Criteria":
        """Check that the data allow what was asked for, and spell its columns as the data do."""
        self._check_needs(tx, in_time=in_time)
        by = tuple(dict.fromkeys(column_named(tx, name, "--by") for name in self.by))
        baseline = tuple(dict.fromkeys(column_named(tx, name, "--baseline") for name in self.baseline))
        for name in by:
            check_segments(tx, name)
        reverse = tuple(column_named(tx, name, "--reverse") for name in self.reverse)
        for name in (shlex.quote(name) for name in reverse if name not in (*scores, *baseline)):
            flag = "--score" if scores else "--baseline"
            raise InputError(
                f"`--reverse {name}` is not a score to assess. Add `{flag} {name}`, or leave it out."
            )
        money = tx.roles.amount is not None and len(tx.currencies) <= 1
        return replace(self, by=by, baseline=baseline, money=money, reverse=reverse)

    def _check_needs(self, tx: Transactions, *, in_time: bool) -> None:
        """Each refusal names the flags to do without, since the data may not have what they need."""

        def needs(policy: Policy | None) -> set[str]:
            return set(lookup(policy.bounded or policy.metric).needs) if policy else set()

        selecting = needs(self.select_policy) if names_policy(self.select) else set()
        wanted = {
            "--select": {*lookup(self.metric).needs, *selecting},
            "--policy": needs(self.policy) if self.policy_given else set(),
            **{flag: {"amounts"} for flag in self.money_flags},
        }

        def asking(need: str) -> str:
            return " and ".join(flag for flag in wanted if need in wanted[flag])

        if (flags := asking("amounts")) and tx.roles.amount is None:
            raise InputError(
                f"Money figures need amounts, and {tx.name} has none. Name the column with --amount, or "
                f"leave out {flags}."
            )
        if flags and len(tx.currencies) > 1:
            raise InputError(
                f"{tx.roles.amount} is in several currencies ({', '.join(tx.currencies[:6])}), which cannot "
                f"be added up. Give --amount a column converted to one currency, or leave out {flags}."
            )
        if (asking("alert_cost") or self.costs.decline) and self.alert_cost is None:
            raise InputError(
                "Cost and savings need the cost of checking one alert. Give it, as in `--alert-cost 5`."
            )
        if (flags := asking("days")) and tx.first is None:
            raise InputError(
                f"Alerts per day need times, and {tx.name} has none. Name the column with --time, or leave "
                f"out {flags}."
            )
        if asking("k") and not in_time:
            raise InputError(
                f"`--select {self.select}` is a daily figure, so it needs folds in time. Leave it out."
            )
        if asking("cards") and tx.roles.card is None:
            raise InputError(
                f"`--select {self.select}` needs cards, and {tx.name} has none. Name the column with --card, "
                "or leave out --select."
            )

    def for_plan(self, plan: Plan) -> "Criteria":
        """Without daily queues, where a date stands for a week or a month."""
        if not plan.period.coarse:
            return self
        if "@" in self.metric:
            raise InputError(
                f"The dates are {format_span(plan.period.length)} apart, so there is no daily queue to "
                "select by. Use `--select average_precision`."
            )
        return replace(self, ks=(), fit_k=False)

    def for_volume(self, daily_volume: float) -> "Criteria":
        """With the longest usual queue of at most a fifth of a day. One that holds all ranks nothing."""
        k = next((k for k in DEFAULT_KS if 5 * k <= daily_volume), 1)
        return replace(self, ks=top_ks([k, *self.ks]), fit_k=False)

    def sort_key(self, value: float) -> float:
        """A value of the selection metric, turned so that higher is better and undefined is worst."""
        return -math.inf if math.isnan(value) else -value if self.metric in LOWER_IS_BETTER else value


def _costs(options: MetricOptions) -> Costs:
    decline = None if options.decline_cost is None else parse_decline_cost(options.decline_cost)
    return Costs(parse_cost(options.fraud_fee or 0, "--fraud-fee"), decline)


def _by_loss(options: MetricOptions, costs: Costs, metrics: Sequence[str]) -> bool:
    """`metrics` are those that the selection and the policy seek."""
    if options.rank_by is None:
        return costs.decline is not None or any("amounts" in lookup(each).needs for each in metrics)
    ranking = re.sub("[ -]", "_", str(options.rank_by).strip().lower())
    if ranking not in RANKINGS:
        raise InputError(f"`--rank-by {options.rank_by}` is unknown. {suggest(ranking, RANKINGS)}")
    if ranking == "score" and costs.decline is not None:
        raise InputError(
            "With --decline-cost, each action is chosen by its expected cost. Give `--rank-by expected_loss`."
        )
    return ranking == "expected_loss"


def _with_declines(policy: Policy) -> Policy:
    if not policy.limits_reviews:
        raise InputError(
            f"With --decline-cost each payment gets its cheapest action, which leaves no say to {policy}. "
            "Leave out --decline-cost, or use the policy savings or a budget such as alerts:400/month."
        )
    return policy.with_declines()
