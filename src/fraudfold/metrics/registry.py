"""Every metric, once: what it needs, what kind of number it is, and what it is called.

A new metric at a threshold also takes a formula in confusion.py, and a field in `OperatingPoint` and in
the stored `Point`. The tests run over this list, and fail until it has them.
"""

from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

Need = Literal[
    "threshold", "k", "probabilities", "amounts", "alert_cost", "days", "cards", "unknown", "decline"
]


@dataclass(frozen=True)
class Metric:
    """An entry of the registry.

    Attributes:
        kind: A "cell" is one of the confusion matrix, and a "gain" is at most 1 but has no lower limit.
            "net" money is what is left after spending, and can be negative.
        needs: Its inputs beside labels and scores. "k" is a number of daily checks, with each row's day.
        title: Its name in words, where that is more than the name with spaces.
        interval: `bootstrap` gives it an interval without being asked.
        slider: It is stored at each stop of the report's threshold slider.
    """

    name: str
    kind: Literal["share", "cell", "count", "money", "net", "correlation", "gain", "ratio", "loss"]
    needs: tuple[Need, ...] = ("threshold",)
    _: KW_ONLY
    lower_is_better: bool = False
    title: str | None = None
    interval: bool = False
    slider: bool = False

    @property
    def is_share(self) -> bool:
        return self.kind == "share"


_DAYS: tuple[Need, ...] = ("threshold", "days")
_COSTS: tuple[Need, ...] = ("threshold", "amounts", "alert_cost")
_REGISTRY = (
    Metric("roc_auc", "share", (), title="ROC AUC", interval=True),
    Metric("average_precision", "share", (), interval=True),
    Metric("card_precision@k", "share", ("k", "cards"), interval=True),
    Metric("card_recall@k", "share", ("k", "cards")),
    Metric("precision@k", "share", ("k",), interval=True),
    Metric("brier", "loss", ("probabilities",), lower_is_better=True),
    Metric("log_loss", "loss", ("probabilities",), lower_is_better=True),
    Metric("tp", "cell", slider=True),
    Metric("fp", "cell", lower_is_better=True, slider=True),
    Metric("fn", "cell", lower_is_better=True, slider=True),
    Metric("tn", "cell", slider=True),
    Metric("alerts", "count", lower_is_better=True),
    Metric("precision", "share", interval=True, slider=True),
    Metric("recall", "share", interval=True, slider=True),
    Metric("f1", "share", title="F1", interval=True, slider=True),
    Metric("fbeta", "share", title="F-beta", interval=True),
    Metric("fpr", "share", lower_is_better=True, title="false-positive rate", slider=True),
    Metric("specificity", "share"),
    Metric("balanced_error", "share", lower_is_better=True),
    Metric("g_mean", "share", title="G-mean"),
    Metric("mcc", "correlation", title="MCC"),
    Metric("unknown_alerts", "count", ("threshold", "unknown"), slider=True),
    Metric("alerts_per_day", "count", _DAYS, lower_is_better=True, interval=True, slider=True),
    Metric("reviews_per_day", "count", (*_DAYS, "decline"), lower_is_better=True, interval=True, slider=True),
    Metric(
        "declines_per_day", "count", (*_DAYS, "decline"), lower_is_better=True, interval=True, slider=True
    ),
    Metric("value_recall", "share", ("threshold", "amounts"), interval=True, slider=True),
    Metric("value_caught", "money", ("threshold", "amounts"), slider=True),
    Metric("value_missed", "money", ("threshold", "amounts"), lower_is_better=True, slider=True),
    Metric("cost", "money", _COSTS, lower_is_better=True, interval=True, slider=True),
    Metric("savings", "gain", _COSTS, interval=True, slider=True),
    Metric("lost_per_month", "money", (*_DAYS, "amounts"), lower_is_better=True, interval=True),
    Metric("caught_per_month", "money", (*_DAYS, "amounts"), interval=True, slider=True),
    Metric("spent_per_month", "money", (*_COSTS, "days"), lower_is_better=True, interval=True, slider=True),
    Metric("saved_per_month", "net", (*_COSTS, "days"), interval=True, slider=True),
    Metric("card_detection_rate", "share", ("threshold", "cards")),
    Metric("false_cards_per_true", "ratio", ("threshold", "cards"), lower_is_better=True),
    Metric("value_recall_from_first_alert", "share", ("threshold", "cards", "amounts")),
    Metric("caught_at_first_fraud", "share", ("threshold", "cards")),
)
METRICS = {metric.name: metric for metric in _REGISTRY}
AREAS = tuple(metric.name for metric in _REGISTRY if not metric.needs)
LOWER_IS_BETTER = frozenset(metric.name for metric in _REGISTRY if metric.lower_is_better)
"""The names of the metrics for which less is better."""


def lookup(name: str) -> Metric:
    """A metric by its name, in which a number may stand for k."""
    stem, daily, _ = name.partition("@")
    return METRICS[f"{stem}@k" if daily else name]


def title(name: str) -> str:
    """A metric's name in words.

    >>> title("fpr"), title("card_precision@20")
    ('false-positive rate', 'card precision@20')
    """
    return (name in METRICS and METRICS[name].title) or name.replace("_", " ")


def needing(need: Need, given: Collection[str] | None = None) -> list[str]:
    """The names of the metrics that need this. With `given`, only those that need nothing else besides."""
    found = (metric for metric in _REGISTRY if need in metric.needs)
    return [metric.name for metric in found if given is None or {need, *given}.issuperset(metric.needs)]


def ranking_metrics(ks: Sequence[int], *, cards: bool) -> list[str]:
    """The names of the metrics that need only the order of the scores: the areas, and those at each k."""
    daily = needing("k", ["cards"] if cards else [])
    return [*AREAS, *(name.replace("@k", f"@{k}") for k in ks for name in daily)]
