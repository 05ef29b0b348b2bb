"""Whether a monitor's projections come true, and its verdicts are right.

Run `python benchmarks/monitor.py [--seeds N] [--first N] [WORLD ...]`. It prints the table in
docs/monitoring.md. It fails where intervals hold under 90% of the time, over 5% of healthy months are called
degraded, or an attack that doubles fraud is found within 21 days under nine times in ten.
"""

import sys
from pathlib import Path

import driver
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
import monitored

HEADINGS = ["World", "Intervals hold", "The worst of them", "Healthy month: holding", "Degraded"]
HEADINGS += ["Attack found by day 21", "Intervals hold under attack"]


def trial(name, seed):
    world = monitored.WORLDS[name]
    model = monitored.trained(world, seed, models="boosted", jobs=1)
    return [
        (check.verdict, monitored.held(check, final))
        for attack, days in ((False, 30), (True, 21))
        for check, final in [
            monitored.monitor(model, world, seed, monitored.month(world, seed, attack=attack), days)
        ]
    ]


def summary(name, outcomes):
    (healthy, held), (attacked, under_attack) = (
        zip(*each, strict=True) for each in zip(*outcomes, strict=True)
    )
    shares = {figure: np.mean([each[figure] for each in held]) for figure in held[0]}
    worst, seeds = min(shares, key=shares.get), len(outcomes)
    alarms, found = healthy.count("degraded") / seeds, attacked.count("degraded") / seeds
    cells = [f"{np.mean([*shares.values()]):.0%}", f"{shares[worst]:.0%} ({worst.replace('_', ' ')})"]
    rates = (
        healthy.count("holding") / seeds,
        alarms,
        found,
        np.mean([[*each.values()] for each in under_attack]),
    )
    cells += [f"{rate:.0%}" for rate in rates]
    yield name, [name.capitalize(), *cells], shares[worst] >= 0.9 and alarms <= 0.05 and found >= 0.9


if __name__ == "__main__":
    driver.main(__doc__, HEADINGS, trial, summary, worlds=list(monitored.WORLDS), seeds=40)
