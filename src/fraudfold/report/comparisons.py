"""The selected candidate among the others: their names, and the verdicts on them."""

import math
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TypeVar

from fraudfold.metrics.registry import title
from fraudfold.report import sentences
from fraudfold.report.format import bracketed, figure
from fraudfold.results.schema import (
    LARGEST_AMOUNT,
    RANDOM,
    REPORTED_KEY,
    Curve,
    Interval,
    RivalComparison,
    RunResult,
    ScorerResult,
    Verdict,
)

LEADS: dict[Verdict, str] = {
    "better": "Better than",
    "worse": "Worse than",
    "too close to call": "Too close to call against",
    "cannot tell": "Cannot tell against",
}
_SIMPLE = {RANDOM: "random order", LARGEST_AMOUNT: LARGEST_AMOUNT, REPORTED_KEY: REPORTED_KEY}
_SHORT, _MOST_ABLATIONS = 24, 12
Named = TypeVar("Named", ScorerResult, RivalComparison, Curve)


def live_first(baselines: Iterable[Named]) -> list[Named]:
    """Baselines, or comparisons with them, from the one that matters most to the one that matters least."""
    return sorted(baselines, key=lambda each: (each.name in _SIMPLE, each.name == RANDOM))


def baseline_name(name: str) -> str:
    """A baseline as it is spoken of."""
    return _SIMPLE.get(name, f"the live score ({name})")


def shared_words(results: RunResult) -> list[str]:
    """Where the candidates' names are long, the words that all have, which need saying only once."""
    candidates = results.candidates
    if max(len(each.name) for each in candidates) <= _SHORT or not all(c.params for c in candidates):
        return []
    names = [each.name.split(" ") for each in candidates]
    shared = [word for word in names[0] if all(word in name for name in names)]
    rest = {short_name(each.name, shared) for each in candidates}
    return shared if "" not in rest and len(rest) == len(names) else []


def short_name(name: str, shared: list[str]) -> str:
    """A candidate's name without the words that all have."""
    return " ".join(word for word in name.split(" ") if word not in shared)


def _each_verdict(results: RunResult) -> list[tuple[Verdict, str]]:
    """Each verdict with whom it is against: every baseline, the live score first, and then the rivals."""
    comparisons = results.comparisons
    baselines = live_first(each for each in comparisons if each.kind == "baseline")
    found = [(each.verdict, baseline_name(each.name)) for each in baselines]
    rivals = [each for each in comparisons if each.kind == "candidate"]
    for verdict in ("worse", "cannot tell", "too close to call", "better"):
        names = [each.name for each in rivals if each.verdict == verdict]
        if len(names) == 1:
            found.append((verdict, names[0]))
        elif names:
            some = "all" if len(names) == len(rivals) else f"{len(names):,} of the"
            some = "both" if len(rivals) == 2 else f"{some} {len(rivals):,}"
            found.append((verdict, f"{some} other candidates{sentences.that_were_tested(results)}"))
    return found


def verdicts(results: RunResult) -> Iterator[tuple[Verdict, str]]:
    """The verdicts in their order, with neighbours that agree said together."""
    for verdict, alike in groupby(_each_verdict(results), key=lambda each: each[0]):
        *others, last = (whom for _, whom in alike)
        yield verdict, f"{', '.join(others)}{' and ' if others else ''}{last}"


def judged_by(results: RunResult) -> str:
    """The metrics that the verdicts are on."""
    words = {"value_recall": "fraud value caught", "savings": "money saved"}
    metrics = sorted(
        {each.metric for each in results.comparisons}, key=lambda name: name == "average_precision"
    )
    return " or, where a bound was broken, ".join(words.get(name) or title(name) for name in metrics)


def verdict_sentence(results: RunResult) -> str:
    return " ".join(f"{LEADS[verdict]} {whom}." for verdict, whom in verdicts(results))


def ablations(results: RunResult) -> list[tuple[Verdict, str]]:
    """Each group of features' verdict and sentence. Of a grid's pairs, that is validation's best one's."""
    rank = {each.name: place for place, each in enumerate(results.ranked())}
    found = []
    for without in dict.fromkeys(each.without for each in results.ablations):
        pairs = [each for each in results.ablations if each.without == without]
        best = min(pairs, key=lambda each: min(rank[each.candidate], rank[each.rival]))
        change = bracketed(Interval(best.difference, best.low, best.high), signed)
        where = f" in {best.candidate}, the best on validation of {len(pairs):,} pairs" if pairs[1:] else ""
        than = " than without" if best.verdict in ("better", "worse") else ""
        lead = f"With {without.replace('+', ', ')}: {best.verdict}{than}"
        found.append(
            (best.verdict, f"{lead}, {title(best.metric)} {change}{where}. {best.reason or ''}".strip())
        )
    if rest := found[_MOST_ABLATIONS:]:
        found[_MOST_ABLATIONS:] = [("cannot tell", f"results.json has {len(rest):,} more.")]
    return found


def signed(value: float | None) -> str:
    return figure(value) if value is None else f"{'-' if value < 0 else '+'}{figure(abs(value))}"


def leading_metrics(results: RunResult, *, ks: int = 1) -> list[str]:
    """The threshold-free metrics worth showing: both areas, and up to `ks` queues that a day can fill."""
    volume = math.inf if results.charts.daily_volume is None else results.charts.daily_volume
    at_k = [n for n in results.winner.test if "@" in n and int(n.partition("@")[2]) <= volume]
    family = [name for name in at_k if name.partition("@")[0] == at_k[0].partition("@")[0]]
    return ["average_precision", "roc_auc", *family[:ks]]
