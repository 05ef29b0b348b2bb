"""Which training rows are held out to choose a booster's number of rounds."""

import numpy as np

from fraudfold.columns import Array

SHARE, LARGEST_SHARE, FEWEST_FRAUDS = 0.2, 0.5, 10
TOO_FEW = f"the newer or the older training rows had under {FEWEST_FRAUDS} frauds, or no genuine row"


def newest(label: Array) -> Array | None:
    """Whether each row, in time order, is held out; None if too few frauds would be.

    They are the newest fifth, or as many more as it takes to hold the fewest frauds, up to half.

    >>> int(newest(np.arange(1000) % 10 == 0).sum())
    200
    >>> int(newest(np.arange(1000) % 40 == 0).sum())
    400
    """
    enough = int(np.searchsorted(np.cumsum(label[::-1]), FEWEST_FRAUDS)) + 1
    count = max(round(SHARE * len(label)), enough)
    held = np.arange(len(label)) >= len(label) - count
    usable = all(FEWEST_FRAUDS <= side.sum() < len(side) for side in (label[held], label[~held]))
    return held if usable and count <= LARGEST_SHARE * len(label) else None
