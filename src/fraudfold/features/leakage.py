"""How well one column, alone, isolates the frauds."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

FEWEST_FRAUDS = 10
_FEW_LEVELS = 50


@dataclass(frozen=True)
class LeakageTest:
    """The best set of a column's values for picking out frauds.

    Attributes:
        recall, precision: What alerting on that set would achieve.
        gives_away: The set holds nearly all frauds and little else, or many and next to nothing else.
        suspect: It comes close to that.
        pure: Rows that depart from the usual value, however few of the frauds, are hardly ever genuine.
    """

    recall: float = 0.0
    precision: float = 0.0
    gives_away: bool = False
    suspect: bool = False
    pure: bool = False


def isolation(
    values: pl.Series, label: NDArray[np.int8], weight: NDArray[np.float64], *, unreported: float
) -> LeakageTest:
    """Try blank against filled, the commonest value against the rest, each tail, and the riskiest levels.

    The share `unreported` of all fraud is expected to be still labelled genuine.
    """
    if label.sum() < FEWEST_FRAUDS or label.all():
        return LeakageTest()
    rows = pl.DataFrame(
        {"value": values, "frauds": weight * label, "genuine": weight * (1 - label), "seen": label}
    )
    levels = rows.group_by("value").agg(
        pl.col("frauds", "genuine").sum(), pl.col("seen").cast(pl.Int64).sum()
    )
    levels = levels.sort("value", nulls_last=True)
    counts = levels.select("frauds", "genuine").to_numpy()
    total, blank = counts.sum(axis=0), levels["value"].is_null().to_numpy()

    blanks, commonest = counts[blank].sum(axis=0), counts[counts[:, 1].argmax()]
    departures = [blanks, total - blanks, total - commonest]
    flags = list(departures)
    risky = counts[levels["seen"].to_numpy() >= 3]
    if not values.dtype.is_numeric() or len(counts) <= _FEW_LEVELS:
        flags += list(risky[np.argsort(risky[:, 1] / risky[:, 0], kind="stable")].cumsum(axis=0))
    tails = (
        [counts[~blank].cumsum(axis=0), counts[~blank][::-1].cumsum(axis=0)]
        if values.dtype.is_numeric()
        else []
    )
    sets = np.concatenate([np.array(flags), *tails])

    frauds, genuine = sets.T
    hidden = unreported / (1 - unreported)
    false = np.maximum(genuine - hidden * frauds, 0)
    recall, precision = frauds / total[0], 1 - false / np.maximum(frauds + genuine, 1e-9)
    narrow = (false <= 0.05 * total[1]) & (genuine <= total[1] / 2)
    place = np.arange(len(sets))
    suspect = narrow & (recall >= 0.8) & (precision >= 0.5)
    # A cut through a scale is what a good score looks like, so it takes more to convict than a flag does.
    gives_away = suspect & (recall >= 0.9) & ((place < len(flags)) | (precision >= 0.8))
    # Part of the fraud is weaker evidence. The top of a scale may honestly be all fraud, and so may some of
    # many levels; the unreported share is an estimate; and a sample of genuine rows can miss a small set.
    coded = not values.dtype.is_numeric() and len(counts) <= _FEW_LEVELS
    plain = narrow & (place < len(flags if coded else departures))
    doubted = np.maximum(genuine - min(hidden, 1 / 3) * frauds, 0) + total[1] / (label == 0).sum()
    partial_copy = plain & (recall >= 0.3) & (frauds >= 9 * doubted) & (recall >= 100 * doubted / total[1])
    gives_away, suspect = gives_away | partial_copy, suspect | partial_copy
    pure = narrow & (place < len(departures)) & (precision >= 0.8) & (recall * label.sum() >= FEWEST_FRAUDS)
    best = np.argmax(precision * (recall > 0) + 2 * suspect + 2 * gives_away)
    verdicts = (bool(each.any()) for each in (gives_away, suspect, pure))
    return LeakageTest(float(recall[best]), float(precision[best]), *verdicts)
