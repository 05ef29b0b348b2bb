import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from payments import orders, quick, simulated, untimed
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import fraudfold as ff
from fraudfold.backtesting import scheduler
from fraudfold.backtesting.cache import Cache, _environment, candidate_key
from fraudfold.backtesting.fit_task import FitResult
from fraudfold.models.search import expand
from fraudfold.models.training import Training

SPEC = "boosted n_estimators=10 keep_genuine=0.3"
CACHE = Path(".fraudfold/cache")


def cached(source=None, **options):
    return quick(source, **({"models": SPEC, "no_cache": False} | options))


@pytest.fixture
def fitted(monkeypatch):
    """The names of the candidates fitted on real rows."""
    names, fit = [], Training.fit

    def counting(self, candidate):
        names.extend([candidate.name] * (len(self.label) > 40))
        return fit(self, candidate)

    monkeypatch.setattr(Training, "fit", counting)
    return names


def test_a_rerun_with_another_policy_fits_nothing_and_equals_the_plain_run(fitted):
    cached()
    fitted.clear()
    again = cached(policy="recall:0.5")
    assert fitted == []
    plain = quick(models=SPEC, policy="recall:0.5")
    assert untimed(again.results) == untimed(plain.results)
    assert again.scores.equals(plain.scores)
    assert again.model.serialized.files == plain.model.serialized.files


def test_a_new_candidate_is_all_that_is_fitted(fitted):
    cached()
    fitted.clear()
    cached(models=[SPEC, "tree max_depth=1 features=columns"])
    assert fitted == ["tree max_depth=1 features=columns"] * 4


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (pl.col("TX_AMOUNT").shift(1, fill_value=1.0), {}),
        (pl.col("TERMINAL_ID") // 2, {}),
        # Only history features see these labels: no fold trains on them.
        (pl.when(pl.col("TX_DATETIME").dt.month() == 4).then(1).otherwise("TX_FRAUD").alias("TX_FRAUD"), {}),
        (None, {"seed": 1}),
        (None, {"delay": "6d"}),
        (None, {"block": "off"}),
        (None, {"windows": "2d,9d"}),
        (None, {"train_metrics": True}),
        (None, {"models": SPEC + " fraud_weight=3"}),
    ],
)
def test_a_stale_fit_is_never_used(change, options):
    fixed = {"exclude": "TX_FRAUD_SCENARIO"}
    cached(**fixed)
    source = simulated() if change is None else simulated().with_columns(change)
    options |= fixed
    assert untimed(cached(source, **options).results) == untimed(
        cached(source, **options, no_cache=True).results
    )


def test_damaged_entries_are_fitted_again():
    first = cached()
    entries = sorted(CACHE.iterdir())
    contents = [entry.read_bytes() for entry in entries]
    flipped = bytearray(contents[2])
    flipped[400] ^= 1
    for entry, damaged in zip(entries, (b"", contents[1][:500], flipped, contents[4]), strict=False):
        entry.write_bytes(damaged)
    assert untimed(cached().results) == untimed(first.results)


def test_two_runs_at_once_agree_with_a_plain_one():
    with ThreadPoolExecutor(2) as pool:
        both = list(pool.map(lambda _: cached(), range(2)))
    assert untimed(both[0].results) == untimed(both[1].results) == untimed(quick(models=SPEC).results)


def test_a_cache_that_cannot_be_written_only_costs_time():
    Path(".fraudfold").write_text("in the way")
    assert untimed(cached().results) == untimed(quick(models=SPEC).results)


def test_no_cache_leaves_nothing_behind():
    quick(orders())
    assert list(Path().iterdir()) == []


def test_the_cache_stays_within_its_limit_and_keeps_what_is_used():
    cache = Cache(limit=100_000)
    for key in range(40):
        cache.put(str(key), FitResult(np.full(1000, key, dtype=float)))
        cache.trim()
        assert cache.get("0") is not None
        assert sum(entry.stat().st_size for entry in CACHE.iterdir()) <= 100_000
    assert cache.get("1") is None


def test_only_estimators_made_of_versioned_libraries_have_keys():
    def key(estimator):
        return candidate_key(expand(estimator)[0])

    class Mine(LogisticRegression):
        pass

    def scaled(**params):
        return make_pipeline(StandardScaler(), LogisticRegression(**params))

    assert key(scaled()) == key(scaled()) != key(scaled(C=2))
    frozen = [FrozenEstimator(LogisticRegression().fit([[0], [end]], [0, 1])) for end in (1, 2)]
    assert key(frozen[0]) != key(frozen[1])
    for unsafe in (
        Mine(),
        make_pipeline(FunctionTransformer(quick), LogisticRegression()),
        "forest random_state=None",
    ):
        assert key(unsafe) is None


def test_features_kept_on_disk_in_many_pieces_give_the_same_results(monkeypatch):
    plain = quick(models=SPEC)
    monkeypatch.setattr(scheduler, "LARGEST_IN_MEMORY", 0)
    for module in ("features.build", "backtesting.fold_data"):
        monkeypatch.setattr(f"fraudfold.{module}.PARTITION_ROWS", 10_000)
    simulated().sample(fraction=1, shuffle=True, seed=0).write_parquet("shuffled.parquet")
    spilled = quick("shuffled.parquet", models=SPEC, lazy=True)
    assert spilled.scores.equals(plain.scores)
    assert list(Path(".fraudfold/scratch").iterdir()) == []


def test_a_change_to_any_module_changes_the_key(tmp_path, monkeypatch):
    package = Path(shutil.copytree(Path(ff.__file__).parent, tmp_path / "fraudfold"))
    monkeypatch.setattr(ff, "__file__", str(package / "__init__.py"))
    keys = {_environment.__wrapped__()}
    deepest = max(package.rglob("*.py"), key=lambda path: len(path.parts))
    for module in (package / "durations.py", deepest):
        module.write_text(module.read_text() + "\n")
        keys.add(_environment.__wrapped__())
    assert len(keys) == 3
