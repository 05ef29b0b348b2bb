"""Whether decisions in money are near the best possible, and the money that a run states comes true.

Run `python benchmarks/money.py [--seeds N] [--first N] [WORLD ...]`. It prints the table in docs/money.md.
It fails where decisions on the true odds save under 95% of the most there is, or intervals hold under 90%.
"""

import sys
from pathlib import Path

import driver
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
import deployment
from worlds import WORLDS

HEADINGS = ["World", "Decision", "Of the best, on the true odds", "With the default model"]
HEADINGS += ["Money intervals hold", "The worst of them"]
USUAL = ["steady", "scarce fraud", "one month", "late labels, report times", "clustered fraud"]


def trial(name, seed):
    """For each decision, which stated sums came true, and the two shares of the best where that is known."""
    world, found = WORLDS[name], []
    known = [True, False] if world.burst == world.growth == 1 and not world.declined else []
    for decision, options in deployment.DECISIONS.items():
        held = deployment.held(*deployment.deploy(world, seed, jobs=1, no_cache=False, **options))
        shares = [deployment.share_of_best(world, seed, decision, ideal=ideal) for ideal in known]
        found.append([*(held[figure] for figure in deployment.MONEY), *(shares or [np.nan] * 2)])
    return found


def summary(name, outcomes):
    """A row of the table for each decision."""
    for decision, figures in zip(deployment.DECISIONS, np.mean(outcomes, axis=0), strict=True):
        held, shares = figures[:-2], figures[-2:]
        worst = f"{held.min():.0%} ({deployment.MONEY[held.argmin()].partition('_')[0]})"
        cells = ["" if np.isnan(share) else f"{share:.1%}" for share in shares]
        missed = shares[0] < 0.95 or held.mean() < 0.9
        yield f"{name}, {decision}", [name, decision, *cells, f"{held.mean():.0%}", worst], not missed


if __name__ == "__main__":
    driver.main(__doc__, HEADINGS, trial, summary, worlds=USUAL, seeds=20)
