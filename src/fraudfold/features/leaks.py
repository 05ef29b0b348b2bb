"""How well one column, alone, isolates the frauds."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

FEWEST_FRAUDS = 10


@dataclass(frozen=True)
class Isolation:
    """The best set of a column's values for picking out frauds.

    Attributes:
        recall, precision, fpr: What alerting on that set would achieve.
        flag: The set is a matter of blankness or of a few levels, rather than a cut through a scale.
        pure: Some set, however few of the frauds it holds, has hardly any genuine rows.
    """

    recall: float = 0.0
    precision: float = 0.0
    fpr: float = 1.0
    flag: bool = False
    pure: bool = False

    @property
    def gives_away(self) -> bool:
        # Frauds not yet reported look genuine, so even a perfect give-away shows less than full precision.
        return self.recall >= 0.9 and self.fpr <= 0.05 and self.precision >= (0.5 if self.flag else 0.8)

    @property
    def suspect(self) -> bool:
        return self.recall >= 0.8 and self.fpr <= 0.05 and self.precision >= 0.5


def isolation(values: pl.Series, label: NDArray[np.int8], weight: NDArray[np.float64]) -> Isolation:
    """Try blank against filled, the commonest value against the rest, each tail, and the riskiest levels."""
    if label.sum() < FEWEST_FRAUDS or label.all():
        return Isolation()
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
    flags = [blanks, total - blanks, total - commonest]
    risky = counts[levels["seen"].to_numpy() >= 3]
    if not values.dtype.is_numeric() or len(counts) <= 50:
        flags += list(risky[np.argsort(risky[:, 1] / risky[:, 0], kind="stable")].cumsum(axis=0))
    tails = (
        [counts[~blank].cumsum(axis=0), counts[~blank][::-1].cumsum(axis=0)]
        if values.dtype.is_numeric()
        else []
    )
    sets = np.concatenate([np.array(flags), *tails])

    recall, fpr = (sets / total).T
    precision = sets[:, 0] / np.maximum(sets.sum(axis=1), 1e-9)
    pure = bool(((precision >= 0.8) & (recall * label.sum() >= FEWEST_FRAUDS) & (fpr <= 0.05)).any())
    best = int(
        np.argmax(
            precision + 2 * (recall >= 0.8) * (precision >= 0.5) + 2 * (recall >= 0.9) * (precision >= 0.5)
        )
    )
    return Isolation(float(recall[best]), float(precision[best]), float(fpr[best]), best < len(flags), pure)
