"""The same work on a Dask cluster whose workers share the working directory."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from fraudfold.errors import InputError
from fraudfold.execution.executor import Executor, Result, Task
from fraudfold.models.catalogue import require

PATIENCE = 5
_SAME_EVERYWHERE = ("fraudfold", "polars", "lightgbm", "scikit-learn")


class DaskExecutor(Executor):
    """Workers behind a scheduler's address, or a ``distributed.Client`` that stays the user's to close."""

    remote = True

    def __init__(self, cluster: Any, jobs: int | None) -> None:
        super().__init__(jobs)
        self._dask = require("dask", "--cluster", "distributed")
        self._own = not isinstance(cluster, self._dask.Client)
        self._client = self._connect(cluster) if self._own else cluster
        try:
            self._check_workers()
        except BaseException:
            self.close()
            raise

    def run(
        self, work: Callable[[Task], Iterable[Result]], tasks: Sequence[Task]
    ) -> Iterator[tuple[int, Result]]:
        # Dask looks inside its arguments for tasks and collections, so ours travel in a closed box.
        boxes = (_Box(work, task) for task in tasks)
        futures = {
            self._client.submit(box, pure=False, priority=-place): place for place, box in enumerate(boxes)
        }
        try:
            while futures:
                for future in self._finished(list(futures)):
                    results = self._result(future)
                    place = futures.pop(future)
                    future.release()
                    yield from ((place, result) for result in results)
        finally:
            self._client.cancel(list(futures))

    def share(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        in_memory = re.search(r"^\s*DF \[", rows.explain(optimized=False), re.MULTILINE)
        if in_memory and "Parquet SCAN" not in rows.explain(optimized=False):
            return self.shelf(on_disk=True).put(rows.collect())
        return rows

    def close(self) -> None:
        if self._own:
            self._client.close()
        super().close()

    def _connect(self, address: Any) -> Any:
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        if isinstance(address, str) and not re.search(r":\d+/?$", address):
            raise InputError(f"--cluster {address} is not an address. Write it as tcp://host:8786.")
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
        folder = self.shelf(on_disk=True).folder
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
                        f"{ours[name]}, "
                        "which could change the figures. Install the same versions."
                    )

    def _wait_for_a_worker(self, seconds: int) -> None:
        try:
            self._client.wait_for_workers(1, timeout=seconds)
        except TimeoutError as error:
            address = self._client.scheduler.address
            raise InputError(
                f"The cluster has no workers. Start one with `dask worker {address}`."
            ) from error

    def _finished(self, futures: list[Any]) -> Iterable[Any]:
        try:
            with self._client.as_current():
                return self._dask.wait(futures, timeout=PATIENCE, return_when="FIRST_COMPLETED").done
        except TimeoutError:
            self._wait_for_a_worker(12 * PATIENCE)
            return ()

    def _result(self, future: Any) -> list[Any]:
        try:
            return future.result()
        except self._dask.KilledWorker as error:
            raise InputError(
                "Workers kept dying on one task, most likely for want of memory. Give each more."
            ) from error
        except FileNotFoundError as error:
            raise InputError(
                f"A worker cannot read the data: {error}. Put it where all workers can."
            ) from error


class _Box:
    def __init__(self, work: Callable[[Any], Iterable[Any]], task: Any) -> None:
        self.work, self.task, self.__name__ = work, task, getattr(work, "__name__", "fraudfold")

    def __call__(self) -> list[Any]:
        return list(self.work(self.task))


def _describe(folder: Path | None) -> dict[str, Any]:
    return {name: version(name) for name in _SAME_EVERYWHERE} | {"folder": folder and folder.is_dir()}
