"""Decide which rows rise and fall together, and draw how often each such cluster is present."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fraudfold.metrics.inputs import Flags, Floats, Ints, Rows
from fraudfold.metrics.top_k import Copies

# Clusters go at random into this many buckets, which are resampled. Sums of independent clusters are
# independent too, so the variance is kept, while the work per draw stops growing with the data.
BUCKETS = 2048
_LIFT = 2.0
_STANDING_SHARE = 0.05


def suspects(rows: Rows, scores: Iterable[Floats]) -> Flags:
    """The frauds, and as many of each score's highest genuine rows: its likely false alerts."""
    marked = rows.fraud.copy()
    place = len(rows) - 1 - np.count_nonzero(rows.fraud)
    for score in scores if place > 0 else ():
        marked |= score > np.partition(np.where(rows.fraud, -np.inf, score), place)[place]
    return marked


def find_clusters(fraud: Flags, suspect: Flags, keys: Sequence[Ints]) -> Ints:
    """Give each row to one of its keys (its card, or its merchant), or leave it alone. A code per row.

    A fraud goes where frauds gather, and a genuine row where suspects do.
    """
    cluster = np.arange(len(fraud))
    frauds = np.flatnonzero(fraud)
    for marked, which in ((suspect, slice(None)), (fraud, frauds)):
        chosen = np.arange(len(fraud))[which]
        strongest, offset = np.zeros(len(chosen)), len(fraud)
        for key in keys:
            claim = _claims(key, marked)[key[which]]
            np.copyto(chosen, key[which] + offset, where=claim > strongest)
            np.maximum(strongest, claim, out=strongest)
            offset += int(key.max(initial=0)) + 1
        cluster[which] = chosen
    return cluster


def _claims(key: Ints, marked: Flags) -> Floats:
    """How strongly each value of a key claims its rows. The earlier key wins a tie; zero is no claim."""
    size = np.bincount(key)
    held = np.bincount(key[marked], minlength=len(size))
    expected = size * (np.count_nonzero(marked) / max(len(key), 1))
    # Counting alone would give every fraud to the biggest merchant, so they must be more than its volume
    # explains.
    gathered = (held >= 2) & (held >= _LIFT * expected) & (held >= expected + 3 * np.sqrt(expected))
    # Otherwise the claim is weak, and goes by concentration. A value that holds much of the traffic makes
    # none: it is a standing part of the business, not something that might not have happened.
    weak = 0.1 + np.where(held >= 2, held / np.maximum(size, 1), 0.0)
    return np.where(gathered, held, np.where(size <= _STANDING_SHARE * len(key), weak, 0.0))


def effective_number(cluster: Ints, mass: Floats) -> float:
    """Kish's effective number of clusters: how many equal ones would carry as much evidence."""
    sizes = np.bincount(np.unique(cluster, return_inverse=True)[1], mass)
    return float(sizes.sum() ** 2 / (sizes**2).sum()) if sizes.any() else 0.0


@dataclass(frozen=True)
class BootstrapWeights(Copies):
    """How often each row is present in each draw. The first column is the data as they are."""

    bucket: Ints
    multiples: Floats

    @classmethod
    def draw(cls, cluster: Ints, draws: int, seed: int) -> "BootstrapWeights":
        """Put the clusters into buckets, and draw that many buckets with replacement, `draws` times."""
        random = np.random.default_rng(seed)
        bucket = random.integers(BUCKETS, size=cluster.max(initial=0) + 1, dtype=np.int16)[cluster]
        multiples = np.ones((draws + 1, BUCKETS))
        for counts in multiples[1:]:
            counts[:] = np.bincount(random.integers(BUCKETS, size=BUCKETS), minlength=BUCKETS)
        return cls(bucket.astype(np.intp), np.ascontiguousarray(multiples.T))

    def take(self, rows: Ints, draws: slice = slice(None)) -> "BootstrapWeights":
        """The same draws, or some of them, for some of the rows."""
        return BootstrapWeights(self.bucket[rows], np.ascontiguousarray(self.multiples[:, draws]))

    def of(self, entries: Ints) -> Floats:
        return self.multiples[self.bucket[entries]]

    def total(self, entries: Ints, mass: Floats) -> Floats:
        return self.sums(entries, mass, np.zeros(len(entries), np.intp), 1)[0]

    def sums(self, entries: Ints, mass: Floats, group: Ints, groups: int) -> Floats:
        # A sparse product runs on one thread in a fixed order, so unlike BLAS it always rounds alike.
        from scipy.sparse import csr_array

        bucket = self.bucket[entries]
        if 8 * len(entries) > groups * BUCKETS:
            dense = np.bincount(group * BUCKETS + bucket, mass, groups * BUCKETS)
            table = csr_array(dense.reshape(groups, BUCKETS))
        else:
            table = csr_array((mass, (group, bucket)), shape=(groups, BUCKETS))
        return table @ self.multiples
