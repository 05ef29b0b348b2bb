"""Volume and fraud by day or by hour, pooled into few enough bars to draw."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fraudfold.report.sentences import Results


@dataclass(frozen=True)
class Activity:
    """Each bar covers `step` days or hours. `volume` and `frauds` are means over those; `rate` may be NaN."""

    step: int
    volume: NDArray[np.float64]
    frauds: NDArray[np.float64]
    rate: NDArray[np.float64]

    @classmethod
    def of(cls, rows: list[Results], *, most: int) -> "Activity":
        """From the ``by_day`` or ``by_hour`` of results.json, which skip what has no rows."""
        if "day" in rows[0]:
            place = np.array([row["day"] for row in rows], dtype="datetime64[D]").astype(int)
            place -= place[0]
            length = int(place[-1]) + 1
        else:
            place, length = np.array([row["hour"] for row in rows]), 24
        step = -(-length // most)
        covered = np.bincount(np.arange(length) // step)
        volume, labelled, frauds = (
            np.bincount(place // step, [row[name] for row in rows], len(covered))
            for name in ("rows", "labelled", "frauds")
        )
        return cls(step, volume / covered, frauds / covered, frauds / np.where(labelled, labelled, np.nan))
