import re
from pathlib import Path

import pytest

import fraudfold

LAYERS = ["metrics", "data", "validation", "features", "models", "engine", "report", "api", "cli"]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_package_imports_only_from_those_above_it(layer):
    source = "".join(path.read_text() for path in (Path(fraudfold.__file__).parent / layer).rglob("*.py"))
    imported = set(re.findall(r"(?:from|import) fraudfold\.(\w+)", source))
    assert imported
    assert not imported & set(LAYERS[LAYERS.index(layer) + 1 :])
