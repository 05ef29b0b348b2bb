"""The options of monitoring."""

from dataclasses import dataclass, field
from datetime import date
from typing import Any

from fraudfold.options import Options, flag, option
from fraudfold.serving.options import HistoryOptions, NewRows


@dataclass(frozen=True)
class SavedModel(Options):
    model: Any = field(metadata=flag("MODEL", "The model folder of a run, or the run's folder.", python="Or the model."))


@dataclass(frozen=True, kw_only=True)
class MonitorOptions(HistoryOptions, NewRows, SavedModel):
    as_of: str | date | None = option(
        None, "TIME", "When the labels were exported. Default: the newest report or payment."
    )
