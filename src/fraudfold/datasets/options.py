"""The options of the simulator."""

from dataclasses import dataclass
from datetime import date

from fraudfold.durations import Duration
from fraudfold.options import SeedOptions, option


@dataclass(frozen=True, kw_only=True)
class SimulateConfig(SeedOptions):
    cards: int = option(5_000, "N", "Cards.")
    terminals: int = option(10_000, "N", "Terminals.")
    days: int = option(183, "N", "Days.")
    start: str | date = option("2018-04-01", "DATE", "The first day.")
    report_delay: Duration | None = option(None, "LENGTH", "Add report times, with this median delay.")
    final_labels: bool = option(False, "", "Also label the frauds whose reports fall after the last day.")
