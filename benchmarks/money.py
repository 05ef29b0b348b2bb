"""Whether decisions in money are near the best possible, and the money that a run states comes true.

Run `python benchmarks/money.py [--seeds N] [--first N] [WORLD ...]`. It prints the table in docs/money.md.
It fails where decisions on the true odds save under 95% of the most there is, or intervals hold under 90%.
"""

import argparse
import contextlib
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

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
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for decision, options in deployment.DECISIONS.items():
            held = deployment.held(*deployment.deploy(world, seed, jobs=1, no_cache=False, **options))
            shares = [deployment.share_of_best(world, seed, decision, ideal=ideal) for ideal in known]
            found.append([*(held[figure] for figure in deployment.MONEY), *(shares or [np.nan] * 2)])
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", default=USUAL)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options = parser.parse_args()
    seeds, missed = range(options.first, options.first + options.seeds), []
    print("|", " | ".join(HEADINGS), "|\n" + "|---" * len(HEADINGS) + "|")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for name in options.worlds:
            means = np.mean(list(pool.map(trial, [name] * len(seeds), seeds)), axis=0)
            for decision, figures in zip(deployment.DECISIONS, means, strict=True):
                held, shares = figures[:-2], figures[-2:]
                worst = f"{held.min():.0%} ({deployment.MONEY[held.argmin()].partition('_')[0]})"
                cells = ["" if np.isnan(share) else f"{share:.1%}" for share in shares]
                print("|", " | ".join([name, decision, *cells, f"{held.mean():.0%}", worst]), "|", flush=True)
                missed += [f"{name}, {decision}"] if shares[0] < 0.95 or held.mean() < 0.9 else []
    sys.exit(f"Outside the targets: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
