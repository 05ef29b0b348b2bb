"""Speed never changes a number: every way of running a backtest gives the results of the plain one."""

from pathlib import Path
from tempfile import mkdtemp

import histories
import polars as pl
import pytest
from histories import QUIET, REGIMES, examples, made_up, seeds
from hypothesis import given
from hypothesis import strategies as st
from payments import untimed
from polars.testing import assert_frame_equal

import fraudfold as ff

# Few leaves would hide a changed feature, and undersampling brings in the draws.
MODELS = ["lightgbm n_estimators=2,4 min_child_samples=3 keep_genuine=0.6", "logistic C=0.01"]
ROWS = 500


@pytest.mark.parametrize("regime", REGIMES)
@examples(2)
@given(seed=seeds, text_ids=st.booleans(), pieces=st.integers(2, 4))
def test_lazy_reading_pieces_threads_and_the_cache_change_no_number(regime, seed, text_ids, pieces):
    history = made_up(seed, regime, rows=ROWS, days=30, cards=20)
    rows = histories.frame(history).with_columns(pl.col("id").cast(pl.String if text_ids else pl.Int64))
    # In time order but not in that of the ids, or in no order at all.
    rows = rows.sort("time", maintain_order=True) if pieces % 2 else rows
    options = histories.roles(history) | histories.timing(history) | QUIET
    options |= {"models": MODELS, "train": "8d", "test": "4d", "folds": 1, "windows": "1d,3d", "block": "1d"}
    options["feature"] = ["spread = std(amount) by shop+channel over 3d", "odd = hint / spread"]

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(mkdtemp(dir=Path.cwd()))
        rows.write_parquet("history.parquet", row_group_size=64)
        plain = ff.backtest("history.parquet", **options)

        def assert_as_plain(**faster):
            run = ff.backtest("history.parquet", **(options | faster))
            assert_frame_equal(run.scores, plain.scores, check_exact=True)
            assert untimed(run.results) == untimed(plain.results)

        assert_as_plain(lazy=True)
        for module in ("features.build", "backtesting.fold_data"):
            patch.setattr(f"fraudfold.{module}.PARTITION_ROWS", ROWS // pieces + 1)
        patch.setattr("fraudfold.backtesting.scheduler.LARGEST_IN_MEMORY", 0)
        assert_as_plain(lazy=True, jobs=2, no_cache=False)
        patch.delattr(
            "fraudfold.backtesting.scheduler.run_fit_task"
        )  # so every fit has to come from the cache
        assert_as_plain(no_cache=False)
