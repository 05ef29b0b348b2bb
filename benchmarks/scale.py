"""The default backtest at 1.75M simulated rows and ten times that; with --cluster, 50M on Dask."""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import FRAUDFOLD, best, process, show

import fraudfold as ff


def simulate(folder, cards):
    path = folder / f"{cards}.parquet"
    process(*FRAUDFOLD, "simulate", path, "--cards", cards, "--terminals", 2 * cards)
    return path


def local(folder):
    for cards in (5000, 50_000):
        out = folder / f"run-{cards}"
        seconds, memory = process(*FRAUDFOLD, "backtest", simulate(folder, cards), "--no-cache", "--out", out)
        run = ff.open_run(out)
        show(f"default backtest, {run.results['data']['rows']:,} rows", seconds, memory=memory)
        show(
            f"  its report, {(out / 'report.html').stat().st_size / 1e6:.1f} MB",
            best(run.report, 1, warm=False),
        )


def peak(pid):
    """Gigabytes at the high-water mark of a running process, on Linux."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e9


def cluster(folder):
    source, file, dask = simulate(folder, 143_000), folder / "scheduler.json", [sys.executable, "-m", "dask"]
    alike = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        file,
    ]
    worker = [*dask, "worker", *alike, "--nthreads", "1", "--no-nanny"]
    commands = [[*dask, "scheduler", *alike, "--port", "0"], worker, worker]
    processes = [subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) for command in commands]
    try:
        time.sleep(10)
        flags = ["--cluster", json.loads(file.read_text())["address"], "--no-cache", "--out", "run"]
        seconds, memory = process(*FRAUDFOLD, "backtest", source, *flags, cwd=folder)
        rows = json.loads((folder / "run/results.json").read_text())["data"]["rows"]
        show(f"default backtest on a cluster, {rows:,} rows", seconds, memory=memory)
        print("  scheduler and workers:", ", ".join(f"{peak(each.pid):.2f} GB" for each in processes))
    finally:
        for each in processes:
            each.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        (cluster if "--cluster" in sys.argv else local)(Path(scratch))
