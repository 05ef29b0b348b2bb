"""Score many rows with small LightGBM trees, giving LightGBM's own numbers several times as fast.

A backtest scores far more rows than it trains on. LightGBM takes them through a tree one at a time, and
mispredicts a branch at most nodes. Here a block of rows meets each node at once, which has no branches and
vectorises, and every smaller ensemble is read off on the way.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fraudfold.columns import Array
from fraudfold.features.kernels import compiled

_BLOCK = 512
_MOST_LEAVES = 128  # every node costs here, against only the depth in LightGBM
_DEFAULT_LEFT, _NAN_IS_MISSING = 2, 8  # bits of LightGBM's decision_type


@dataclass(frozen=True, eq=False)
class Trees:
    """All trees' nodes, end to end. Tree t has nodes starts[t] to starts[t + 1], and one more leaf."""

    starts: Array
    feature: Array
    threshold: Array
    nan_left: Array
    left: Array
    right: Array
    leaves: Array

    @classmethod
    def parse(cls, text: str) -> "Trees | None":
        """Read LightGBM's text format; None for any model but a plain sum of small numeric trees."""
        header, *blocks = text.partition("end of trees")[0].split("\nTree=")
        trees = [dict(line.split("=", 1) for line in block.splitlines() if "=" in line) for block in blocks]
        if "\nobjective=binary sigmoid:1\n" not in header or "average_output" in header or not trees:
            return None

        def joined(field: str, dtype: type) -> Array:
            return np.array(" ".join(tree[field] for tree in trees).split(), dtype=dtype)

        sizes, kind = joined("num_leaves", np.int64), joined("decision_type", np.int32)
        unusual = (kind & ~(_DEFAULT_LEFT | _NAN_IS_MISSING)).any() or joined("is_linear", np.int32).any()
        if unusual or sizes.max() > _MOST_LEAVES:
            return None
        exact = joined("threshold", np.float64)
        # The float32 at or below each threshold divides float32 values just as the threshold does.
        threshold = np.clip(exact, np.finfo(np.float32).min, np.finfo(np.float32).max).astype(np.float32)
        threshold = np.where(threshold > exact, np.nextafter(threshold, np.float32(-np.inf)), threshold)
        nan_left = np.where(kind & _NAN_IS_MISSING, kind & _DEFAULT_LEFT > 0, exact >= 0)
        feature = joined("split_feature", np.int32)
        left, right = joined("left_child", np.int32), joined("right_child", np.int32)
        starts = np.append(0, np.cumsum(sizes - 1))
        return cls(starts, feature, threshold, nan_left, left, right, joined("leaf_value", np.float64))

    def scores(self, X: Array, stops: Sequence[int]) -> list[Array]:
        """The probabilities after each number of trees, for a finite or NaN float32 matrix."""
        ordered = np.unique(stops)
        found = _walk(np.ascontiguousarray(X.T), ordered, *vars(self).values())
        return [found[np.searchsorted(ordered, stop)] for stop in stops]


@compiled
def _walk(
    columns: Array,
    stops: Array,
    starts: Array,
    feature: Array,
    threshold: Array,
    nan_left: Array,
    left: Array,
    right: Array,
    leaves: Array,
) -> Array:
    found = np.empty((len(stops), columns.shape[1]))
    for first in range(0, columns.shape[1], _BLOCK):
        size = min(_BLOCK, columns.shape[1] - first)
        total, at, stop = np.zeros(size), np.empty(size, np.int32), 0
        for tree in range(stops[-1]):
            root = starts[tree]
            at[:] = 0 if starts[tree + 1] > root else -1
            # A child's number is above its parent's, so one sweep takes every row to its leaf.
            for node in range(root, starts[tree + 1]):
                values = columns[feature[node], first : first + size]
                here, cut, low, high = np.int32(node - root), threshold[node], left[node], right[node]
                # Every comparison with NaN is false, so each loop tests for the side that NaN does not take.
                if nan_left[node]:
                    for row in range(size):
                        at[row] ^= -np.int32(at[row] == here) & (here ^ (high if values[row] > cut else low))
                else:
                    for row in range(size):
                        at[row] ^= -np.int32(at[row] == here) & (here ^ (low if values[row] <= cut else high))
            for row in range(size):
                total[row] += leaves[np.uint32(root + tree + ~at[row])]
            if tree + 1 == stops[stop]:
                for row in range(size):
                    found[stop, first + row] = 1.0 / (1.0 + math.exp(-total[row]))
                stop += 1
    return found
