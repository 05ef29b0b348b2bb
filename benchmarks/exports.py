"""Whether exports and flags end in a run or a true refusal, when each message's advice is followed.

Run `python benchmarks/exports.py [--draws N] [--first SEED] [--jobs N]`. It tells the story of each draw that
fails, counts the outcomes, and ends with status 1 if any failed.
"""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from exports.trial import trial


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()

    counts, failed = Counter(), []
    with ProcessPoolExecutor(given.jobs, get_context("spawn")) as pool:
        for outcome in pool.map(trial, range(given.first, given.first + given.draws)):
            counts[f"FAILED: {outcome.name}" if outcome.failed else outcome.name] += 1
            if outcome.failed:
                failed.append(outcome.seed)
                print(f"Seed {outcome.seed}: {outcome.story}\n", flush=True)
    for name, count in counts.most_common():
        print(f"{count:6,}  {name}")
    print(f"Failing seeds: {', '.join(map(str, failed)) or 'none'}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
