"""Pick features one at a time, each for what it adds to a model of those before it.

The model is additive in the log odds, with one value for each bin of each feature. A feature's gain is
Newton's estimate of the deviance that it would save, learnt on the older rows and counted on the newer. So
it is zero on average for noise, and for a feature that only marks one stretch of time or one run of frauds.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np
import polars as pl

from fraudfold.columns import Array

LEAST_GAIN = 20
_BINS, _EDGES_PER_CLASS = 64, 8
_PENALTY = 5.0
_PASSES, _STEP = 3, 0.3

Name = TypeVar("Name")


class ForwardSelection:
    """For rows with these labels, of both classes. `newer` parts them in two by time."""

    def __init__(self, label: Array, newer: Array) -> None:
        self._label, self._half = label, newer.astype(np.uint8) * _BINS
        self._move(np.full(len(label), np.log(label.mean() / (1 - label.mean()))))

    def bins(self, column: pl.Series) -> Array:
        """By quantiles of each class, or a category's commonest levels. Blanks and other levels are 0."""
        if not column.dtype.is_numeric():
            counts = (
                column.drop_nulls().rename("level").value_counts().sort("count", "level", descending=True)
            )
            common = counts["level"].head(_BINS - 1)
            return column.replace_strict(
                common, range(1, len(common) + 1), default=0, return_dtype=pl.UInt8
            ).to_numpy()
        values = column.cast(pl.Float64).to_numpy()
        filled = ~np.isnan(values)
        classes = (np.sort(values[filled & (self._label == side)]) for side in (0, 1))
        edges = [
            each[np.arange(_EDGES_PER_CLASS) * len(each) // _EDGES_PER_CLASS] for each in classes if len(each)
        ]
        above = sum(((values > edge).view(np.uint8) for edge in np.unique(edges)), np.uint8(1))
        return above * filled

    def start_from(self, features: Sequence[Array]) -> Array:
        """Fit the model to those that it has anyway, and give the gain of each."""
        gains = np.zeros(len(features))
        for _ in range(_PASSES):
            for place, bins in enumerate(features):
                if (gain := self._gain(bins)) >= LEAST_GAIN:
                    gains[place] += gain
                    self._add(bins, _STEP)
        return gains

    def picks(self, features: Mapping[Name, Array]) -> Iterator[Name]:
        """Those that gain enough, best first. Gains mostly fall, so only the leader's is renewed."""
        gains = {name: self._gain(bins) for name, bins in features.items()}
        while gains and gains[best := max(gains, key=gains.__getitem__)] >= LEAST_GAIN:
            if (now := self._gain(features[best])) < gains[best]:
                gains[best] = now
                continue
            del gains[best]
            for _ in range(_PASSES):
                self._add(features[best], _STEP)
            yield best

    def _gain(self, bins: Array) -> float:
        cells = (bins + self._half).astype(np.intp)
        slope, curvature = (
            np.bincount(cells, each, 2 * _BINS).reshape(2, _BINS) for each in (self._residual, self._variance)
        )
        # Each half has a fraud rate of its own.
        slope -= (
            slope.sum(axis=1, keepdims=True) * curvature / (curvature.sum(axis=1, keepdims=True) + _PENALTY)
        )
        return float(4 * (slope[0] * slope[1] / (curvature.sum(axis=0) + _PENALTY)).sum())

    def _add(self, bins: Array, share: float) -> None:
        step = np.bincount(bins, self._residual) / (np.bincount(bins, self._variance) + _PENALTY)
        self._move(self._log_odds + share * np.clip(step, -2, 2)[bins])

    def _move(self, log_odds: Array) -> None:
        chance = 1 / (1 + np.exp(-log_odds))
        self._log_odds, self._residual, self._variance = log_odds, self._label - chance, chance * (1 - chance)
