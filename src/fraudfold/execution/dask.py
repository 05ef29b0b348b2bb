"""The same work on a Dask cluster whose workers share the working directory."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from fraudfold.errors import InputError, require
from fraudfold.execution.executor import Executor, Result, Task

PATIENCE = 5
_SAME_EVERYWHERE = ("fraudfold", "polars", "lightgbm", "scikit-learn")


class DaskExecutor(Executor):
    """Workers behind a scheduler's address, or a ``distributed.Client`` that stays the user's to close."""

    remote = True

    def __init__(self, cluster: Any, jobs: int | None) -> None:
        super().__init__(jobs)
        self._dask = require("dask", "--cluster", "distributed")
        given = isinstance(cluster, self._dask.Client)
        self._client = cluster if given else self._connect(cluster)
        if not given:
            self.callback(self._client.close)
        try:
            self._check_workers()
        except BaseException:
            self.close()
            raise
        self._pool = self._client.get_executor(pure=False)

    def run(self, work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[tuple[int, Result]]:
        try:
            yield from super().run(work, tasks)
        except self._dask.KilledWorker as error:
            message = "Workers kept dying on one task, most likely for want of memory. Give each more."
            raise InputError(message) from error
        except FileNotFoundError as error:
            raise InputError(f"A worker cannot read the data: {error}. Put it where all can.") from error

    def share(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        in_memory = re.search(r"^\s*DF \[", rows.explain(optimized=False), re.MULTILINE)
        if in_memory and "Parquet SCAN" not in rows.explain(optimized=False):
            return self.store(on_disk=True).put(rows.collect())
        return rows

    def _connect(self, address: Any) -> Any:
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        if isinstance(address, str) and not re.search(r":\d+/?$", address):
            raise InputError(f"`--cluster {address}` is not an address. Write it as tcp://host:8786.")
        try:
            return self._dask.Client(address, timeout=PATIENCE, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {address}. Start one with `dask scheduler`, check the "
                "address, or leave out --cluster."
            ) from error

    def _check_workers(self) -> None:
        self._wait_for_a_worker(PATIENCE)
        self.count = sum(self._client.nthreads().values())
        folder = self.store(on_disk=True).folder
        ours = _describe(folder)
        for worker, theirs in self._client.run(_describe, folder, on_error="return").items():
            if not isinstance(theirs, dict):
                raise InputError(f"The worker at {worker} cannot run fraudfold: {theirs}. Install it there.")
            if not theirs.pop("folder"):
                raise InputError(
                    f"The worker at {worker} cannot see {folder}. Run from a folder that all workers share."
                )
            for name, theirs_version in theirs.items():
                if theirs_version != ours[name]:
                    raise InputError(
                        f"The worker at {worker} has {name} {theirs_version} and this machine has "
                        f"{ours[name]}, which could change the figures. Install the same versions."
                    )

    def _wait_for_a_worker(self, seconds: int) -> None:
        try:
            self._client.wait_for_workers(1, timeout=seconds)
        except TimeoutError as error:
            address = self._client.scheduler.address
            raise InputError(
                f"The cluster has no workers. Start one with `dask worker {address}`."
            ) from error

    def _finished(self, pending: Iterable[Future[Result]]) -> set[Future[Result]]:
        if not (done := wait(pending, timeout=PATIENCE, return_when=FIRST_COMPLETED).done):
            self._wait_for_a_worker(12 * PATIENCE)
        return done


def _describe(folder: Path | None) -> dict[str, Any]:
    return {name: version(name) for name in _SAME_EVERYWHERE} | {"folder": folder and folder.is_dir()}
