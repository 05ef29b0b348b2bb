"""Where work runs: threads of this process, or a Dask cluster."""

import os
import secrets
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

import polars as pl

from fraudfold.atomic import temporary_folder, writing
from fraudfold.errors import InputError, check_count

Task = TypeVar("Task")
Result = TypeVar("Result")
Report = Callable[[str, int, int], None]

STATE = Path(".fraudfold")


@dataclass(frozen=True)
class FrameStore:
    """Holds frames between steps: as they are or, given a folder, as files that any worker can read."""

    folder: Path | None = None

    def put(self, frame: pl.DataFrame) -> pl.LazyFrame:
        if self.folder is None:
            return frame.lazy()
        path = self.folder / f"{secrets.token_hex(8)}.parquet"
        try:
            frame.write_parquet(path, compression="lz4", row_group_size=100_000)
        except (OSError, pl.exceptions.PolarsError) as error:
            raise InputError(
                f"Cannot write working files to {self.folder}: {error}. Free some space."
            ) from error
        return pl.scan_parquet(path, glob=False)


class Executor:
    """Threads. The fitting libraries, Polars and the kernels all release the interpreter's lock.

    Unlike processes they need no copy of the data, start at once, and cannot outlive a killed run.

    Attributes:
        count: How many tasks run at once.
        local: How many threads this process may keep busy.
    """

    remote = False

    def __init__(self, jobs: int | None) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.count = cores if jobs in (None, -1) else min(check_count(jobs, "--jobs", most=4096), cores)
        self.local = self.count
        self._scratch: Path | None = None
        self._closing = ExitStack()

    def run(
        self, work: Callable[[Task], Iterable[Result]], tasks: Sequence[Task]
    ) -> Iterator[tuple[int, Result]]:
        """Each result that `work` yields, as it comes, with its task's place. Tasks start in order."""
        results: SimpleQueue[tuple[int, Any] | None] = SimpleQueue()
        stop = threading.Event()

        def relay(place: int) -> None:
            for result in work(tasks[place]):
                results.put((place, result))
                if stop.is_set():
                    return

        pool = ThreadPoolExecutor(self.count, thread_name_prefix="fraudfold")
        futures = [pool.submit(relay, place) for place in range(len(tasks))]
        for future in futures:
            future.add_done_callback(lambda _: results.put(None))
        try:
            for _ in futures:
                yield from iter(results.get, None)
                for future in futures:
                    if future.done():
                        future.result()
        finally:
            stop.set()
            pool.shutdown(wait=False, cancel_futures=True)

    def shelf(self, *, on_disk: bool) -> FrameStore:
        """A place for frames; on a cluster it is always on disk."""
        if not (on_disk or self.remote):
            return FrameStore()
        if self._scratch is None:
            root = state_folder("scratch")
            with writing(root):
                self._scratch = self._closing.enter_context(temporary_folder(root))
        return FrameStore(self._scratch)

    def share(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """The rows in a form that the workers can read."""
        return rows

    def close(self) -> None:
        self._closing.close()


def state_folder(name: str) -> Path:
    """A folder of fraudfold's own under the working directory, which Git is told to ignore."""
    folder = (STATE / name).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not (ignore := folder.parent / ".gitignore").exists():
            ignore.write_text("*\n")
    except OSError as error:
        raise InputError(
            f"Cannot write {folder}: {error.strerror}. Run from a folder with room to write."
        ) from error
    return folder
