import warnings

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _warnings_fail():
    """An undefined metric is NaN, and says so without a NumPy warning."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        yield


@pytest.fixture
def payments():
    """Two weeks of payments with tied scores, uneven weights and a few refunds."""
    random, size = np.random.default_rng(0), 3000
    y = (random.random(size) < 0.05).astype(int)
    return {
        "y": y,
        "score": (1 / (1 + np.exp(3 - 2 * y - random.normal(size=size)))).round(2),
        "weight": random.integers(1, 4, size).astype(float),
        "amount": random.normal(60, 40, size).round(2),
        "card": random.integers(300, size=size),
        "day": np.sort(random.integers(14, size=size)),
        "time": np.arange(size),
    }
