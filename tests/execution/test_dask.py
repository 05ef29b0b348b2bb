import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from payments import quick, simulated, untimed
from sklearn.tree import DecisionTreeClassifier

import fraudfold as ff

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.xdist_group("cluster")
MODELS = ["boosted n_estimators=10,20 keep_genuine=0.3", "tree max_depth=3 features=handbook"]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """A real scheduler and two worker processes on loopback."""
    folder = tmp_path_factory.mktemp("cluster")
    file, dask = folder / "scheduler.json", [sys.executable, "-m", "dask"]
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
    processes = [
        subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
        for command in ([*dask, "scheduler", *alike, "--port", "0"], worker, worker)
    ]
    try:
        with distributed.Client(scheduler_file=str(file), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        yield json.loads(file.read_text())["address"]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def parts():
    Path("parts").mkdir()
    for place, part in enumerate(simulated(report_delay="2d").iter_slices(12_000)):
        part.write_parquet(f"parts/{place}.parquet")
    return "parts"


def test_workers_read_parquet_themselves_and_give_the_local_results(address, parts):
    remote, local = quick(parts, models=MODELS, cluster=address), quick(parts, models=MODELS)
    assert untimed(remote.results) == untimed(local.results)
    assert remote.scores.equals(local.scores)
    assert remote.model.serialized.files.keys() == local.model.serialized.files.keys()
    assert list(Path(".fraudfold/scratch").iterdir()) == []


def test_a_users_client_works_on_frames_and_stays_open(address):
    with distributed.Client(address) as client:
        assert untimed(quick(cluster=client).results) == untimed(quick().results)
        assert client.status == "running"


def test_a_worker_killed_midway_changes_nothing(address, parts):
    flag, coordinator = Path("killed").absolute(), os.getpid()

    class Fatal(DecisionTreeClassifier):
        def fit(self, X, y):
            if os.getpid() != coordinator:
                try:
                    flag.touch(exist_ok=False)
                    os.kill(os.getpid(), signal.SIGKILL)
                except FileExistsError:
                    time.sleep(0.1)
            return super().fit(X, y)

    models = [*MODELS, Fatal(max_depth=2)]
    remote = quick(parts, models=models, cluster=address)
    assert flag.exists()
    assert untimed(remote.results) == untimed(quick(parts, models=models).results)


def test_an_address_where_nothing_listens_is_a_clear_error(monkeypatch):
    monkeypatch.setattr("fraudfold.execution.dask.PATIENCE", 1)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(ff.InputError, match=r"Cannot reach a Dask scheduler.*dask scheduler"):
            quick(cluster=f"tcp://127.0.0.1:{ours.getsockname()[1]}")
    with pytest.raises(ff.InputError, match="not an address"):
        quick(cluster="yes")
