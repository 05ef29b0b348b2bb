"""Run tasks in parallel, on threads of this process."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TypeVar

import polars as pl

from fraudfold.atomic import temporary_folder, writing
from fraudfold.errors import check_count
from fraudfold.execution.scratch import STATE, FrameStore, state_folder

Task = TypeVar("Task")
Result = TypeVar("Result")


class Executor(ExitStack):
    """Threads. The fitting libraries, Polars and the kernels all release the interpreter's lock.

    Unlike processes they need no copy of the data, start at once, and cannot outlive a killed run.

    Attributes:
        count: How many tasks run at once.
        local: How many threads this process may keep busy.
    """

    remote = False

    def __init__(self, jobs: int | None = None) -> None:
        super().__init__()
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.count = cores if jobs in (None, -1) else min(check_count(jobs, "--jobs", most=4096), cores)
        self.local = self.count
        self._scratch: Path | None = None
        self._pool: futures.Executor = ThreadPoolExecutor(self.count, thread_name_prefix="fraudfold")
        self.callback(self._pool.shutdown, wait=False, cancel_futures=True)

    def run(self, work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[tuple[int, Result]]:
        """Each task's place and result, as they come. Tasks start in order."""
        # Dask looks inside arguments for tasks and collections of its own, but not inside a partial.
        pending = {self._pool.submit(partial(work, task)): place for place, task in enumerate(tasks)}
        try:
            while pending:
                for future in self._finished(pending):
                    yield pending.pop(future), future.result()
        finally:
            for future in pending:
                future.cancel()

    def _finished(self, pending: Iterable[Future[Result]]) -> set[Future[Result]]:
        return wait(pending, return_when=FIRST_COMPLETED).done

    def store(self, *, on_disk: bool) -> FrameStore:
        """A place for frames; on a cluster it is always on disk."""
        if not (on_disk or self.remote):
            return FrameStore()
        if self._scratch is None:
            root = state_folder((STATE / "scratch").absolute())
            with writing(root):
                self._scratch = self.enter_context(temporary_folder(root))
        return FrameStore(self._scratch)

    def share(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """The rows in a form that the workers can read."""
        return rows
