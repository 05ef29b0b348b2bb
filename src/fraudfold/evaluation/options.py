"""The options of judging scores."""

from collections.abc import Sequence
from dataclasses import dataclass

from fraudfold.atomic import PathLike
from fraudfold.options import Names, SeedOptions, option


@dataclass(frozen=True, kw_only=True)
class MetricOptions(SeedOptions):
    select: str = option("average_precision", "METRIC", "The metric or policy that selects the model.")
    policy: str | None = option(
        None,
        "POLICY",
        "How the threshold is chosen: f1, fbeta:2, precision:0.8, recall:0.8, fpr:0.01, alerts:100 (a day), "
        "alerts:400/month or savings. Default: the policy that selects, or else f1 (savings with "
        "--decline-cost, or a --select by cost).",
    )
    rank_by: str | None = option(
        None,
        "WHAT",
        "What thresholds and queues order by: score or expected_loss. Default: expected_loss where --policy "
        "or --select is about money.",
    )
    top_k: int | Sequence[int] | None = option(
        None,
        "K",
        "Cards or transactions checked in a day. Default: 100, or fewer where a day has under 500.",
        repeat=True,
    )
    alert_cost: float | None = option(None, "AMOUNT", "The cost of checking one alert.")
    fraud_fee: float | None = option(None, "AMOUNT", "What a missed fraud costs beyond its amount.")
    decline_cost: str | float | None = option(
        None, "COST", "What declining a genuine payment costs, as 10, 5% or 10+5%. Allows declines."
    )
    baseline: Names | None = option(None, "COL", "A score that is live today, to compare with.", repeat=True)
    reverse: Names | None = option(None, "COL", "A score or baseline where lower is riskier.", repeat=True)
    rule: Names | None = option(
        None, "RULE", "A rule to judge, as NAME: CONDITION over columns and features.", repeat=True
    )
    rules: PathLike | None = option(None, "FILE", "A text file of such rules, one a line.")
    by: Names | None = option(None, "COL", "Also give the figures for each of its segments.", repeat=True)
