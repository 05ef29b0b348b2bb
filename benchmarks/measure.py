"""Timing, peak memory and the table that every benchmark prints."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SHARED = Path(os.environ.get("FRAUDFOLD_SHARED", Path(__file__).parents[2] / "shared")).resolve()
DATA = SHARED / "data"
FRAUDFOLD = (sys.executable, "-m", "fraudfold")


def timed(call):
    """Seconds taken by one call, and its result."""
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def best(call, repeats=3, warm=True):
    """Seconds taken by the fastest of a few calls."""
    if warm:
        call()
    return min(timed(call)[0] for _ in range(repeats))


def process(*command, cwd=None):
    """Seconds and peak resident gigabytes of one command, run in an empty folder unless one is given."""
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        child = subprocess.Popen(
            [str(part) for part in command], cwd=cwd or scratch, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        raise RuntimeError(f"{command} ended with status {status}")
    return seconds, usage.ru_maxrss * 1024 / 1e9


def show(job, seconds, *, memory=None, **rivals):
    """Print one line: our time and memory, then each rival's time and its ratio to ours."""
    cells = [f"{job:<58}{seconds:8.3f} s"]
    if memory is not None:
        cells.append(f"{memory:.2f} GB")
    cells += [
        f"{name.replace('_', ' ')} {theirs:.3f} s ({theirs / seconds:.2f}×)"
        for name, theirs in rivals.items()
    ]
    print(" | ".join(cells), flush=True)
