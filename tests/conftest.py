import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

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
