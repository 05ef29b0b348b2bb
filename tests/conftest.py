import gc
import os
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

gc.set_threshold(50_000)  # thousands of tests make a large heap, which the collector would keep walking

SHARED = Path(os.environ.get("FRAUDFOLD_SHARED", Path(__file__).parents[2] / "shared")).resolve()


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets and expected figures, which is not part of the project."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the public data sets are absent; point FRAUDFOLD_SHARED at them")
    return SHARED


@pytest.fixture(autouse=True)
def _own_working_directory(tmp_path, monkeypatch):
    """Runs and the cache land in the working directory, so each test gets its own."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def clean():
    """Three hundred payments over fifty days, of which every tenth is a fraud."""
    rng, rows = np.random.default_rng(0), range(300)
    return pl.DataFrame(
        {
            "transaction_id": [f"T{row:04}" for row in rows],
            "timestamp": [datetime(2024, 3, 1, 0, 30, 15) + timedelta(minutes=241 * row) for row in rows],
            "card_id": [f"{card:05}" for card in rng.integers(40, size=300)],
            "merchant_id": [f"M{merchant}" for merchant in rng.integers(30, size=300)],
            "amount": rng.uniform(-500, 4000, 300).round(2),
            "city": rng.choice(["Zürich", "São Paulo", "Köln"], 300),
            "mcc": rng.choice([5411, 5812], 300),
            "online": rng.random(300) < 0.5,
            "ratio": rng.random(300).round(7),
            "is_fraud": [int(row % 10 == 3) for row in rows],
        }
    )


@pytest.fixture(scope="session")
def edited(clean):
    """The clean payments with some cells of a column, now text, replaced."""

    def edit(column, cells, frame=clean):
        return frame.with_columns(frame[column].cast(pl.String).scatter(list(cells), list(cells.values())))

    return edit


@pytest.fixture(scope="session")
def same():
    """Assert that two readings agree in roles, kinds and values, whatever the width of their numbers."""

    def values(tx):
        rows = tx.rows.collect().sort("ff:row").with_columns(pl.selectors.numeric().cast(pl.Float64))
        return {name.lower(): column for name, column in rows.to_dict(as_series=False).items()}

    def check(one, other):
        assert str(one.roles).lower() == str(other.roles).lower()
        assert list(one.kinds.values()) == list(other.kinds.values())
        assert (one.size, one.frauds, one.unknown) == (other.size, other.frauds, other.unknown)
        assert (one.first, one.last) == (other.first, other.last)
        assert values(one) == values(other)

    return check


@pytest.fixture(scope="session")
def found():
    """The first finding with a code, or None."""
    return lambda tx, code: next((finding for finding in tx.findings if finding.code == code), None)
