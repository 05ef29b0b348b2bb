"""How well one column, alone, isolates the frauds."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

# The cut-offs of the test. A "set" is some of the column's values, taken as alerts.
FEWEST_FRAUDS = 10  # for any verdict, and in a pure set
FEW_LEVELS = 50  # up to this many, values are codes rather than a scale
RISKY_LEVEL_FRAUDS = 3  # a level with fewer is not tried
NARROW_FPR, NARROW_GENUINE = 0.05, 0.5  # the most of the genuine rows in a set: finally, and as labelled now
SUSPECT_RECALL, SUSPECT_PRECISION = 0.8, 0.5
LEAK_RECALL, LEAK_PRECISION = 0.9, 0.8  # the precision is asked only of a cut through a scale
PARTIAL_RECALL, PARTIAL_ODDS, PARTIAL_LIFT = 0.3, 9, 100  # frauds per genuine row; recall over FPR
PARTIAL_HIDDEN = 1 / 3  # the most unreported frauds per known one that a partial copy is credited with
PURE_PRECISION = 0.8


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


def leakage_test(
    values: pl.Series, label: NDArray[np.int8], weight: NDArray[np.float64], *, unreported: float
) -> LeakageTest:
    """Try blank against filled, the commonest value against the rest, each tail, and the riskiest levels.

    The share `unreported` of all fraud is expected to be still labelled genuine.
    """
    if label.sum() < FEWEST_FRAUDS or label.all():
        return LeakageTest()
    rows = pl.DataFrame({"frauds": weight * label, "genuine": weight * (1 - label), "seen": label})
    sums = pl.col("frauds", "genuine").sum(), pl.col("seen").cast(pl.Int64).sum()
    levels = rows.with_columns(value=values).group_by("value").agg(sums).sort("value", nulls_last=True)
    counts = levels.select("frauds", "genuine").to_numpy()
    total, blank = counts.sum(axis=0), levels["value"].is_null().to_numpy()

    blanks, commonest = counts[blank].sum(axis=0), counts[counts[:, 1].argmax()]
    departures = [blanks, total - blanks, total - commonest]
    flags = list(departures)
    risky = counts[levels["seen"].to_numpy() >= RISKY_LEVEL_FRAUDS]
    if not values.dtype.is_numeric() or len(counts) <= FEW_LEVELS:
        flags += list(risky[np.argsort(risky[:, 1] / risky[:, 0], kind="stable")].cumsum(axis=0))
    filled = counts[~blank]
    tails = [filled.cumsum(axis=0), filled[::-1].cumsum(axis=0)] if values.dtype.is_numeric() else []
    sets = np.concatenate([np.array(flags), *tails])

    frauds, genuine = sets.T
    hidden = unreported / (1 - unreported)
    false = np.maximum(genuine - hidden * frauds, 0)
    recall, precision = frauds / total[0], 1 - false / np.maximum(frauds + genuine, 1e-9)
    narrow = (false <= NARROW_FPR * total[1]) & (genuine <= NARROW_GENUINE * total[1])
    place = np.arange(len(sets))
    suspect = narrow & (recall >= SUSPECT_RECALL) & (precision >= SUSPECT_PRECISION)
    # A cut through a scale is what a good score looks like, so it takes more to convict than a flag does.
    gives_away = suspect & (recall >= LEAK_RECALL) & ((place < len(flags)) | (precision >= LEAK_PRECISION))
    # Part of the fraud is weaker evidence. The top of a scale may honestly be all fraud, and so may some of
    # many levels; the unreported share is an estimate; and a sample of genuine rows can miss a small set.
    coded = not values.dtype.is_numeric() and len(counts) <= FEW_LEVELS
    plain = narrow & (place < len(flags if coded else departures))
    doubted = np.maximum(genuine - min(hidden, PARTIAL_HIDDEN) * frauds, 0) + total[1] / (label == 0).sum()
    clean = (frauds >= PARTIAL_ODDS * doubted) & (recall >= PARTIAL_LIFT * doubted / total[1])
    partial_copy = plain & clean & (recall >= PARTIAL_RECALL)
    gives_away, suspect = gives_away | partial_copy, suspect | partial_copy
    enough = recall * label.sum() >= FEWEST_FRAUDS
    pure = narrow & enough & (place < len(departures)) & (precision >= PURE_PRECISION)
    best = np.argmax(precision * (recall > 0) + 2 * suspect + 2 * gives_away)
    verdicts = (bool(each.any()) for each in (gives_away, suspect, pure))
    return LeakageTest(float(recall[best]), float(precision[best]), *verdicts)
