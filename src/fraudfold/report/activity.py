"""Volume and fraud by day or by hour, pooled into few enough bars to draw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fraudfold.results.schema import DayCounts, HourCounts


@dataclass(frozen=True)
class Activity:
    """Each bar covers `step` days or hours. `volume` and `frauds` are means over those; `rate` may be NaN."""

    step: int
    volume: NDArray[np.float64]
    frauds: NDArray[np.float64]
    rate: NDArray[np.float64]

    @classmethod
    def of(cls, rows: Sequence[DayCounts | HourCounts], *, most: int) -> "Activity":
        """From the ``by_day`` or ``by_hour`` of results.json, which skip what has no rows."""
        place = np.array([row.hour if isinstance(row, HourCounts) else row.day.toordinal() for row in rows])
        if isinstance(rows[0], DayCounts):
            place -= place[0]
        length = 24 if isinstance(rows[0], HourCounts) else int(place[-1]) + 1
        step = -(-length // most)
        covered = np.bincount(np.arange(length) // step)
        counts = np.array([(row.rows, row.labelled, row.frauds) for row in rows])
        volume, labelled, frauds = (np.bincount(place // step, each, len(covered)) for each in counts.T)
        return cls(step, volume / covered, frauds / covered, frauds / np.where(labelled, labelled, np.nan))
