"""What holds for every metric. A new metric is tested by being listed in the registry."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fraudfold import metrics
from fraudfold.errors import InputError
from fraudfold.metrics import registry


def computed(metric):
    """The metric as a function of all the columns, through the public functions."""

    def compute(y, score, day, **rest):
        weight, needs = rest["weight"], metric.needs
        if "threshold" in needs:
            unknown = np.asarray(rest["amount"]) > 50 if "unknown" in needs else None
            if "decline" in needs:
                at = metrics.best_threshold(y, score, weight=weight).threshold
                decline = np.where(np.asarray(rest["amount"]) > 50, 4.0, np.nan)
                return getattr(
                    metrics.at_threshold(y, score, at, days=14, decline=decline, **rest), metric.name
                )
            point = metrics.best_threshold(
                y, score, policy="fbeta:2", days=14, alert_cost=3, unknown=unknown, **rest
            )
            return getattr(point, metric.name)
        if "k" not in needs:
            return getattr(metrics, metric.name)(y, score, weight=weight)
        if "cards" not in needs:
            return getattr(metrics, metric.name.replace("@", "_at_"))(y, score, day=day, k=10, weight=weight)
        by_card = getattr(metrics, metric.name.removesuffix("@k"))
        return by_card(y, score, card=rest["card"], day=day, k=10, weight=weight)

    return compute


METRICS = {name: computed(metric) for name, metric in registry.METRICS.items()}
BY_RANK = [name for name in METRICS if name not in registry.needing("probabilities")]
BY_ROW = [name for name in METRICS if name not in registry.needing("cards")]


def pick(columns, which):
    return {name: values[which] for name, values in columns.items()}


@pytest.mark.parametrize("name", METRICS)
class TestEveryMetric:
    def test_ignores_row_order_and_card_names(self, name, payments):
        shuffled = pick(payments, np.random.default_rng(1).permutation(3000))
        shuffled["card"] = [f"card {-card}" for card in shuffled["card"]]
        assert METRICS[name](**shuffled) == pytest.approx(METRICS[name](**payments), rel=1e-12)

    def test_reads_lists_and_series_by_position(self, name, payments):
        index = np.random.default_rng(1).integers(10, size=3000)
        kinds = list, pl.Series, lambda v: pd.Series(v, index), lambda v: pd.Series(v).convert_dtypes()
        values = [METRICS[name](**{key: kind(column) for key, column in payments.items()}) for kind in kinds]
        assert values == pytest.approx([METRICS[name](**payments)] * len(kinds), rel=1e-12)

    def test_takes_weight_zero_as_absent(self, name, payments):
        kept = (np.arange(3000) % 3 > 0) & (payments["day"] != 2)
        zeroed = payments | {"weight": payments["weight"] * kept}
        assert METRICS[name](**zeroed) == METRICS[name](**pick(payments, kept))

    def test_takes_weight_one_as_unweighted(self, name, payments):
        ones, none = (payments | {"weight": weight} for weight in (np.ones(3000), None))
        assert METRICS[name](**ones) == pytest.approx(METRICS[name](**none), rel=1e-12)

    @pytest.mark.parametrize("which", [0, 1, None], ids=["no fraud", "only fraud", "no rows"])
    def test_gives_a_float_on_degenerate_rows(self, name, payments, which):
        assert type(METRICS[name](**pick(payments, payments["y"] == which))) is float

    def test_leaves_its_inputs_alone(self, name, payments):
        before = {key: column.copy() for key, column in payments.items()}
        METRICS[name](**payments)
        np.testing.assert_equal(payments, before)

    def test_refuses_bad_values_and_quotes_them(self, name, payments):
        for column, value in (
            ("score", np.nan),
            ("score", np.inf),
            ("y", 2.0),
            ("y", np.nan),
            ("weight", -1.0),
        ):
            spoiled = payments | {column: np.where(np.arange(3000) == 7, value, payments[column])}
            with pytest.raises(InputError, match=f"1 of 3,000 are not: the first is {value}, at position 7"):
                METRICS[name](**spoiled)

    def test_refuses_unequal_lengths(self, name, payments):
        with pytest.raises(InputError, match="has 2,999 values but y has 3,000"):
            METRICS[name](**payments | {"score": payments["score"][1:]})


@pytest.mark.parametrize("name", BY_RANK)
def test_only_the_order_of_scores_matters(name, payments):
    rescaled = payments | {"score": 999 * payments["score"] ** 3 - 500}
    assert METRICS[name](**rescaled) == METRICS[name](**payments)


@pytest.mark.parametrize("name", BY_ROW)
def test_a_weight_counts_as_that_many_rows(name, payments):
    repeated = pick(payments, np.repeat(np.arange(3000), payments["weight"].astype(int))) | {"weight": None}
    assert METRICS[name](**repeated) == pytest.approx(METRICS[name](**payments), rel=1e-12)


@pytest.mark.parametrize(
    ("y", "score", "message"),
    [
        (["yes", "no"], [1, 2], "1 for fraud, 0 for genuine"),
        (pl.Series([True, None]), [1, 2], "Labels must be 0 or 1"),
        ([1, 0], ["high", "low"], "score must hold numbers"),
        ([1, 0], [0.5, None], "must be finite"),
        ([1, 0], [[0.1, 0.9], [0.8, 0.2]], r"take \[:, 1\]"),
    ],
)
def test_inputs_of_the_wrong_kind_are_explained(y, score, message):
    with pytest.raises(InputError, match=message):
        metrics.ranking(y, score)


@pytest.mark.parametrize("name", [name for name, metric in registry.METRICS.items() if metric.is_share])
def test_a_share_lies_between_0_and_1(name, payments):
    assert 0 <= METRICS[name](**payments) <= 1


def test_importing_loads_no_heavy_library():
    code = "import sys, fraudfold.metrics; print(sorted({'sklearn', 'scipy', 'numba'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
