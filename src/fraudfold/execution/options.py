"""The options of where the work runs. None of them changes a number."""

from dataclasses import dataclass
from typing import Any

from fraudfold.options import Options, option


@dataclass(frozen=True, kw_only=True)
class ExecutionOptions(Options):
    jobs: int | None = option(None, "N", "Fits at once. Default: one per core.")
    cluster: Any = option(None, "ADDRESS", "A Dask scheduler, as in tcp://host:8786.", python="Or a Client.")
    no_cache: bool = option(False, "", "Neither read nor write finished fits under .fraudfold.")
