"""Volume and fraud by day or by hour, pooled into few enough bars to draw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fraudfold.durations import parse_duration
from fraudfold.results.schema import DayCounts, HourCounts


@dataclass(frozen=True)
class Activity:
    """Each bar covers `step` days or hours. `volume` and `frauds` are means over those; `rate` may be NaN."""

    step: int
    volume: NDArray[np.float64]
    frauds: NDArray[np.float64]
    rate: NDArray[np.float64]

    @classmethod
    def of(
        cls, rows: Sequence[DayCounts | HourCounts], *, most: int, period: str | None = None
    ) -> "Activity":
        """From the ``by_day`` or ``by_hour`` of results.json, which skip what has no rows.

        Where each date stands for a `period`, its rows are spread over that many days.
        """
        place = np.array([row.hour if isinstance(row, HourCounts) else row.day.toordinal() for row in rows])
        days = parse_duration(period, "period").days if period else 1
        if isinstance(rows[0], DayCounts):
            # Months differ in length, so they are counted by their steps.
            place = np.append(0, np.rint(np.diff(place) / days).astype(int).cumsum())
        length = 24 if isinstance(rows[0], HourCounts) else int(place[-1]) + 1
        step = -(-length // most)
        covered = np.bincount(np.arange(length) // step) * days
        counts = np.array([(row.rows, row.labelled, row.frauds) for row in rows])
        volume, labelled, frauds = (np.bincount(place // step, each, len(covered)) for each in counts.T)
        return cls(
            step * days, volume / covered, frauds / covered, frauds / np.where(labelled, labelled, np.nan)
        )
