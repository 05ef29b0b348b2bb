"""The options of monitoring."""

from dataclasses import dataclass
from datetime import date

from fraudfold.options import option
from fraudfold.serving.options import HistoryOptions, NewRows, SavedModel


@dataclass(frozen=True, kw_only=True)
class MonitorOptions(HistoryOptions, NewRows, SavedModel):
    as_of: str | date | None = option(
        None, "TIME", "When the labels were exported. Default: the newest report."
    )
