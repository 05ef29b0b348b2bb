"""Run a trial for each seed in each world, and print a table of the outcomes."""

import argparse
import contextlib
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context


def main(description, headings, trial, summary, *, worlds, seeds):
    """`summary` turns a world's outcomes into rows: a name, the cells, and whether it meets the targets."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("worlds", nargs="*", default=worlds)
    parser.add_argument("--seeds", type=int, default=seeds)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options = parser.parse_args()
    chosen, missed = range(options.first, options.first + options.seeds), []
    print("|", " | ".join(headings), "|\n" + "|---" * len(headings) + "|")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for world in options.worlds:
            outcomes = list(pool.map(partial(_in_a_new_folder, trial, world), chosen))
            for name, cells, met in summary(world, outcomes):
                print("|", " | ".join(map(str, cells)), "|", flush=True)
                missed += [] if met else [name]
    sys.exit(f"Outside the targets: {'; '.join(missed)}" if missed else 0)


def _in_a_new_folder(trial, world, seed):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return trial(world, seed)
