"""The cluster bootstrap: how much the metrics would vary had other cards and merchants been hit."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from fraudfold.errors import InputError, suggest
from fraudfold.metrics.confusion import MetricParams
from fraudfold.metrics.counting import mean_defined
from fraudfold.metrics.inputs import Column, Flags, Floats, Ints, Rows, flat, whole
from fraudfold.metrics.keys import day_codes, key_codes
from fraudfold.metrics.registry import lookup, ranking_metrics
from fraudfold.metrics.thresholds import check_decline, raise_alerts
from fraudfold.metrics.top_k import check_day_share, check_ks
from fraudfold.metrics.uncertainty.clusters import BootstrapWeights, effective_number, find_clusters, suspects
from fraudfold.metrics.uncertainty.intervals import Draws, Replicates
from fraudfold.metrics.uncertainty.replicates import Corrections, FoldBootstrap, Resampled, replicate_alerts
from fraudfold.options import listed


def bootstrap(
    y: Column,
    scores: Column | Mapping[str, Column],
    *,
    fold: Column = None,
    clusters: Sequence[Column] = (),
    weight: Column = None,
    amount: Column = None,
    card: Column = None,
    day: Column = None,
    day_share: Column = None,
    days: float | None = None,
    ks: Sequence[int] = (),
    thresholds: float | Mapping[str, float | Column] | None = None,
    queues: Mapping[str, Column] | None = None,
    declines: Mapping[str, Column] | None = None,
    alerts: Mapping[str, Column] | None = None,
    alert_cost: float | None = None,
    beta: float = 1.0,
    unknown: Column = None,
    unreported: tuple[float, float] = (0.0, 0.0),
    metrics: Sequence[str] | None = None,
    full: Sequence[str] = (),
    draws: int = 1000,
    seed: int = 0,
) -> Draws:
    """Resample clusters of rows, for 95% intervals and paired comparisons.

    `scores` maps names to scores of the same rows; a single array is named "score". `clusters` lists the keys
    by which fraud may gather, the card first; it defaults to `card`. ROC AUC, average precision and, with
    `day` and `ks`, the daily metrics are means over the folds on which they are defined. Scores that have one
    of the `thresholds` also get the metrics there, pooled over all rows.

    Where something else than a score, such as its expected loss, orders the days and meets the threshold, it
    goes in `queues` under the score's name. `declines` has a score's `decline`, as in `at_threshold`.
    `alerts` names more sets of alerts, such as a rule's, as a flag for each row. Those get only the metrics
    at a threshold.

    `unreported` is the share of fraud that is still labelled genuine, and the most that it could well be.
    The intervals are then for the metrics once those reports are in.

    `metrics` limits the work to the metrics named, except for the scores named in `full`. It may also name
    `card_recall@k` and any column of `threshold_table`.
    """
    rows = Rows.check(y, weight, amount, unknown)
    queues, declines, alerts = queues or {}, declines or {}, alerts or {}
    params = MetricParams.check(rows, days, alert_cost, beta, declines=bool(declines))
    named = dict(scores) if isinstance(scores, Mapping) else {"score": scores}
    if not isinstance(thresholds, Mapping):
        thresholds = {} if thresholds is None else dict.fromkeys(named, thresholds)
    full, asked = [full] if isinstance(full, str) else full, listed(metrics or ())
    _check_names("score", [*thresholds, *queues, *declines], named)
    _check_names("score", full, [*named, *alerts])
    if len(ks) and day is None:
        raise InputError("Figures at k are daily, so ks needs day=.")
    possible = [*ranking_metrics(check_ks(ks), cards=card is not None), *params.names]
    _check_names("metric on these inputs", asked, possible)
    usual = [name for name in possible if lookup(name).interval]

    cards = None if card is None else key_codes(card, "card", rows)
    keys = _keys(clusters, rows) or ([] if cards is None else [cards])
    # Scores are checked twice rather than kept, so that dozens of rivals need no float64 copies at once.
    suspect = suspects(
        rows, (rows.scores(score, str(name)) for name, score in [*named.items(), *queues.items()])
    )
    cluster = find_clusters(rows.fraud, suspect, keys)
    resamples = BootstrapWeights.draw(cluster, whole(draws, "draws", least=2), whole(seed, "seed", least=0))
    day_of = day_codes(day, rows)[0] if len(ks) else np.empty(0, np.intp)
    corrections, share = Corrections.draw(rows, unreported, draws, seed), check_day_share(day_share, rows)
    data = Resampled(rows, resamples, corrections, suspect, day_of, share, cards)
    folds = [FoldBootstrap(data, which) for which in _folds(fold, rows)]
    evidence = _Evidence(rows, cluster, int(day_of.max(initial=0)) + 1, params)

    def wanted(name: str, *, pooled: bool) -> list[str]:
        names = [*usual, *asked] if metrics is None or name in full else asked
        names = [*names, "spent_per_month"] if "saved_per_month" in names else names  # for its interval
        return [metric for metric in dict.fromkeys(names) if (metric in params.names) == pooled]

    def at_alerts(name: str, alert: Flags, decline: Floats | None = None) -> dict[str, Replicates]:
        pooled = wanted(name, pooled=True)
        drawn = replicate_alerts(data, alert, params, pooled, decline) if pooled else {}
        labelled = rows.align(alert if decline is None else alert | ~np.isnan(decline), "score")
        return {metric: evidence.attach(metric, values, labelled) for metric, values in drawn.items()}

    by_score = {name: at_alerts(name, flat(given, name, rows.given) == 1) for name, given in alerts.items()}
    for name, given in named.items():
        score, by_fold = rows.scores(given), wanted(name, pooled=False)
        queue = rows.scores(queues[name]) if name in queues else score
        drawn = [each.replicate(score, queue, by_fold) for each in folds]
        means = {metric: mean_defined(np.array([values[metric] for values in drawn])) for metric in by_fold}
        by_score[name] = {metric: evidence.attach(metric, mean) for metric, mean in means.items()}
        if name in thresholds:
            reviewed = raise_alerts(rows, queues.get(name, given), thresholds[name])
            by_score[name] |= at_alerts(name, reviewed, check_decline(rows, declines.get(name)))
    return Draws(by_score, evidence.frauds, len(np.unique(cluster[rows.fraud])))


class _Evidence:
    """How many independent pieces of evidence stand behind each metric."""

    def __init__(self, rows: Rows, cluster: Ints, days: int, params: MetricParams) -> None:
        frauds = np.flatnonzero(rows.fraud)
        self.frauds = effective_number(cluster[frauds], rows.weights(frauds))
        self._losses = effective_number(cluster[frauds], rows.losses(frauds))
        self._rows, self._cluster, self._days, self._params = rows, cluster, days, params

    def attach(self, metric: str, values: Floats, alert: Flags | None = None) -> Replicates:
        kind, needs = lookup(metric).kind, lookup(metric).needs
        trials = clusters = self._losses if "amounts" in needs else self.frauds
        if metric == "precision" and alert is not None:
            alerts = np.flatnonzero(alert)
            trials = effective_number(self._cluster[alerts], self._rows.weights(alerts))
        elif metric in ("fpr", "specificity"):
            trials = float(np.count_nonzero(~self._rows.fraud))
        elif "precision@" in metric:
            trials = self._days * int(metric.partition("@")[2])
        # No draw moves a count of zero. Its interval is Poisson's, in rows of the usual weight.
        one = 0.0
        if kind in ("cell", "count") and "unknown" not in needs and values[0] == 0:
            one = self._rows.total(np.ones(len(self._rows), dtype=np.bool_)) / max(len(self._rows), 1)
            one /= self._params.days if "days" in needs and self._params.days else 1
        return Replicates(float(values[0]), float(values[1]), values[2:], clusters, max(trials, 1.0), one)


def _check_names(kind: str, names: Iterable[str], known: Iterable[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"There is no {kind} named {name!r}. {suggest(str(name), known)}")


def _keys(clusters: Sequence[Column], rows: Rows) -> list[Ints]:
    if any(np.isscalar(key) for key in clusters):
        raise InputError("clusters is a list of columns, as in clusters=[card, merchant].")
    return [key_codes(key, f"clusters[{place}]", rows) for place, key in enumerate(clusters)]


def _folds(fold: Column, rows: Rows) -> list[Ints]:
    if fold is None or not len(rows):
        return [np.arange(len(rows))]
    codes, folds = day_codes(fold, rows, "fold")
    return [np.flatnonzero(codes == code) for code in range(len(folds))]
