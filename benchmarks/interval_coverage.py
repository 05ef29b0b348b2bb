"""How often the 95% intervals hold the truth, and how often two equal models are called different.

Run `python benchmarks/interval_coverage.py [--repetitions N] [--seed N] [SCENARIO ...]`. It prints the
table in docs/metrics.md, and fails if coverage leaves 90% to 98% or false verdicts pass 8%.
"""

import argparse
import sys
from dataclasses import dataclass

import numpy as np

from fraudfold import metrics

FOLDS, WEEK, K, THRESHOLD, ALERT_COST = 4, 7, 20, 2.5, 5.0
DAYS = FOLDS * WEEK
FIGURES = ("average_precision", "roc_auc", f"card_precision@{K}", f"precision@{K}")
FIGURES += ("precision", "recall", "f1", "alerts_per_day", "value_recall", "savings")


@dataclass(frozen=True)
class World:
    """Four weeks of payments. The numbers of lone frauds and of compromises are means."""

    lone: float = 0
    cards_hit: float = 0
    merchants_hit: float = 0
    rows: int = 40_000
    cards: int = 1_500
    merchants: int = 2_000
    biggest_merchant: float = 0.0


SCENARIOS = {
    "none": World(lone=500),
    "card": World(lone=50, cards_hit=110),
    "merchant": World(lone=50, merchants_hit=45),
    "both": World(lone=50, cards_hit=50, merchants_hit=25),
    "card, 49 merchants": World(lone=50, cards_hit=110, merchants=49),
    "card, one merchant has 85%": World(lone=50, cards_hit=110, biggest_merchant=0.85),
    "none, few": World(lone=100),
    "card, few": World(lone=10, cards_hit=22),
    "merchant, few": World(lone=10, merchants_hit=9),
    "both, few": World(lone=10, cards_hit=10, merchants_hit=5),
}


def simulate(world, random):
    """The arguments of `bootstrap` for one period, with two models that are equally good by symmetry."""
    size = world.rows
    day = np.sort(random.integers(DAYS, size=size))
    card, merchant = random.integers(world.cards, size=size), random.integers(world.merchants, size=size)
    merchant[random.random(size) < world.biggest_merchant] = 0
    y = random.random(size) < world.lone / size
    amount = random.lognormal(3.5, 0.7, size)
    # Row 0 is what both models see; rows 1 and 2 are each model's own errors.
    parts = random.normal(0, 0.6, (3, size))
    kinds = (
        (card, world.cards, world.cards_hit, 14, 0.45),
        (merchant, world.merchants, world.merchants_hit, 28, 1),
    )
    for key, values, hit, lasts, share in kinds:
        if not hit:
            continue
        start = np.where(random.random(values) < hit / values, random.integers(1 - lasts, DAYS, values), DAYS)
        struck = (day >= start[key]) & (day < start[key] + lasts) & (random.random(size) < share)
        y |= struck
        # An incident is easy or hard to see as a whole, and its amounts run large or small together.
        parts[:, struck] += random.normal(0, 0.6, (3, values))[:, key[struck]]
        amount[struck] *= random.lognormal(0.3, 0.4, values)[key[struck]]
        # Some innocent cards and merchants look suspect throughout, so false alerts cluster too.
        lookalike = (random.random((3, values)) < 0.01) * 1.2
        parts += lookalike[:, key]
    scores = {name: 2.8 * y + parts[0] + own for name, own in zip("ab", parts[1:], strict=True)}
    columns = {"fold": day // WEEK, "clusters": [card, merchant], "amount": amount, "card": card, "day": day}
    return {"y": y, "scores": scores, **columns}


def assess(period, **options):
    """The draws for one period."""
    thresholds = dict.fromkeys("ab", THRESHOLD)
    return metrics.bootstrap(
        **period, days=DAYS, ks=[K], thresholds=thresholds, alert_cost=ALERT_COST, **options
    )


def truth(world, random, periods):
    """Each figure over many other periods as one, and the mean number of frauds in a period.

    The daily figures, which depend on a period's size, are means over the periods.
    """
    y, score, amount, daily = [], [], [], []
    for _ in range(periods):
        period = simulate(world, random)
        y.append(period["y"]), score.append(period["scores"]["a"]), amount.append(period["amount"])
        # Cards numbered apart in each fold are forgotten between folds, as in a backtest.
        days = metrics.Days(y[-1], day=period["day"], card=period["card"] * FOLDS + period["fold"])
        daily.append(days.top(score[-1], [K]).select("card_precision", "precision").mean().row(0))
    y, score, amount = map(np.concatenate, (y, score, amount))
    point = metrics.at_threshold(
        y, score, THRESHOLD, amount=amount, days=DAYS * periods, alert_cost=ALERT_COST
    )
    at_k = dict(zip((f"card_precision@{K}", f"precision@{K}"), np.mean(daily, axis=0), strict=True))
    return vars(metrics.ranking(y, score)) | point.as_dict() | at_k, y.sum() / periods


def measure(world, repetitions, *, seed=0, periods=400, figures=FIGURES, draws=1000, keys=slice(None)):
    """Mean frauds and clusters, then per figure the share of intervals that cover and of false verdicts."""
    random = np.random.default_rng(seed)
    true, frauds = truth(world, random, periods)
    covered, different, clusters = [], [], []
    for repetition in range(repetitions):
        period = simulate(world, random)
        period["clusters"] = period["clusters"][keys] or [np.arange(world.rows)]
        drawn = assess(period, metrics=figures, draws=draws, seed=repetition)
        intervals = {name: drawn.interval("a", name) for name in figures}
        covered.append([low <= true[name] <= high for name, (low, high) in intervals.items()])
        different.append([drawn.compare("a", "b", name).verdict != "too close to call" for name in figures])
        clusters.append(drawn.clusters)
    return frauds, np.mean(clusters), np.mean(covered, axis=0), np.mean(different, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=list(SCENARIOS))
    parser.add_argument("--repetitions", type=int, default=400)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keys", type=int, default=2, help="1 hides the merchant; 0 resamples rows")
    parser.add_argument("--figures", nargs="+", choices=FIGURES, default=FIGURES)
    options = parser.parse_args()
    print("Each cell: % of intervals that cover / % of false verdicts\n")
    print("| Clustering | Frauds | Clusters |", " | ".join(options.figures), "|")
    print("|---" * (len(options.figures) + 3) + "|")
    missed = 0
    for name in options.scenarios:
        frauds, clusters, covered, different = measure(
            SCENARIOS[name],
            options.repetitions,
            seed=options.seed,
            figures=options.figures,
            draws=options.draws,
            keys=slice(options.keys),
        )
        cells = [f"{100 * good:.1f} / {100 * bad:.1f}" for good, bad in zip(covered, different, strict=True)]
        print(f"| {name} | {frauds:.0f} | {clusters:.0f} |", " | ".join(cells), "|", flush=True)
        missed += np.count_nonzero((covered < 0.9) | (covered > 0.98) | (different > 0.08))
    sys.exit(f"Cells outside the target: {missed}" if missed else 0)


if __name__ == "__main__":
    main()
