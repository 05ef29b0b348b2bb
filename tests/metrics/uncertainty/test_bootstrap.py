import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from metrics.scored_rows import scored_rows
from threadpoolctl import threadpool_limits

from fraudfold import metrics
from fraudfold.errors import InputError
from fraudfold.metrics.registry import lookup

STUDY = runpy.run_path(Path(__file__).parents[3] / "benchmarks" / "interval_coverage.py")
PARAMS = {"days": 14, "alert_cost": 3, "beta": 2}


def draw(payments, scores=None, **options):
    columns = {name: payments[name] for name in ("weight", "amount", "card", "day")}
    options = {"fold": payments["day"] // 7, "ks": [5], "thresholds": 0.3, "draws": 200} | PARAMS | options
    return metrics.bootstrap(payments["y"], scores or payments["score"], **columns, **options)


def intervals(draws, name="score"):
    return {metric: draws.interval(name, metric) for metric in draws.metrics(name)}


def test_estimates_are_means_over_folds_or_pooled_metrics(payments):
    by_fold = []
    for fold in 0, 1:
        y, score, weight, _, card, day, _ = (
            column[payments["day"] // 7 == fold] for column in payments.values()
        )
        daily = {"day": day, "k": 5, "weight": weight}
        by_fold.append(
            vars(metrics.ranking(y, score, weight=weight))
            | {"card_precision@5": metrics.card_precision(y, score, card=card, **daily)}
            | {"card_recall@5": metrics.card_recall(y, score, card=card, **daily)}
            | {"precision@5": metrics.precision_at_k(y, score, **daily)}
        )
    columns = {name: payments[name] for name in ("y", "score", "weight", "amount")}
    expected = metrics.at_threshold(**columns, threshold=0.3, **PARAMS).as_dict()
    del expected["threshold"]
    expected |= {name: (by_fold[0][name] + by_fold[1][name]) / 2 for name in by_fold[0]}
    draws = draw(payments, metrics=list(expected))
    assert {name: draws.estimate("score", name) for name in expected} == pytest.approx(expected)
    assert all(low < expected[name] < high for name, (low, high) in intervals(draws).items())


@given(scored_rows())
def test_intervals_hold_their_estimate_and_stay_in_range(rows):
    draws = draw(rows, fold=rows["day"] // 2, draws=30)
    for metric, (low, high) in intervals(draws).items():
        ranges = {"share": (0, 1), "gain": (-np.inf, 1), "net": (-np.inf, np.inf)}
        floor, ceiling = ranges.get(lookup(metric).kind, (0, np.inf))
        estimate = draws.estimate("score", metric)
        if np.isnan(estimate):
            assert np.isnan([low, high]).all()
        else:
            assert floor <= low <= high <= ceiling
            assert low - 1e-9 <= estimate <= high + 1e-9


def test_a_quiet_fold_is_left_out_of_the_mean():
    draws = metrics.bootstrap([1, 0, 0, 0], [0.9, 0.1, 0.5, 0.4], fold=[0, 0, 1, 1])
    assert draws.estimate("score", "average_precision") == 1


@pytest.mark.parametrize("size", [0, 50])
def test_with_no_fraud_there_is_no_interval_and_no_verdict(payments, size):
    quiet = {name: column[payments["y"] == 0][:size] for name, column in payments.items()}
    draws = draw(quiet)
    assert np.isnan([*draws.interval("score", "recall"), *draws.interval("score", "roc_auc")]).all()
    assert draws.compare("score", "score", "average_precision").verdict == "too close to call"


def test_a_perfect_record_on_few_frauds_is_not_certainty():
    y = np.arange(1000) < 12
    low, high = metrics.bootstrap(y, y, thresholds=1).interval("score", "precision")
    assert (0.65 < low < 0.8, high) == (True, 1)


@pytest.mark.parametrize(
    ("frauds", "verdict"), [(1, "too close to call"), (3, "too close to call"), (9, "better")]
)
def test_a_clean_sweep_needs_enough_frauds_for_a_verdict(frauds, verdict):
    y = np.arange(100) < frauds
    draws = metrics.bootstrap(y, {"all": y, "none": ~y}, thresholds=1)
    assert draws.compare("all", "none", "recall").verdict == verdict


def test_verdicts_follow_the_direction_of_the_metric(payments):
    score = payments["score"]
    draws = draw(payments, {"model": score, "twin": score.copy(), "random": np.full(3000, 0.5)})
    for metric in "average_precision", "roc_auc", "card_precision@5", "f1", "cost", "savings":
        assert draws.compare("model", "random", metric).verdict == "better"
        assert draws.compare("random", "model", metric).verdict == "worse"
        assert draws.compare("model", "twin", metric) == metrics.Comparison(0, 0, 0, "too close to call")
    assert draws.interval("random", "roc_auc") == pytest.approx((0.5, 0.5))


def test_pairing_finds_a_gain_smaller_than_either_interval(payments):
    draws = draw(payments, {"old": payments["score"], "new": payments["score"] + 0.015 * payments["y"]})
    assert draws.estimate("new", "average_precision") < draws.interval("old", "average_precision")[1]
    assert draws.compare("new", "old", "average_precision").verdict == "better"


def test_work_is_limited_to_what_is_asked(payments):
    scores = dict.fromkeys("abc", payments["score"])
    draws = draw(payments, scores, thresholds={"a": 0.3, "b": 0.3}, metrics=["roc_auc", "f1"], full=["a"])
    assert " ".join(draws.metrics("a")) == (
        "roc_auc average_precision card_precision@5 precision@5 "
        "precision recall f1 fbeta alerts_per_day value_recall cost savings "
        "lost_per_month caught_per_month spent_per_month saved_per_month"
    )
    assert (draws.metrics("b"), draws.metrics("c")) == (["roc_auc", "f1"], ["roc_auc"])
    with pytest.raises(InputError, match="'f1' was not drawn for 'c'"):
        draws.interval("c", "f1")


def test_only_the_seed_changes_the_draws(payments, monkeypatch):
    first = intervals(draw(payments))
    with threadpool_limits(1):
        assert intervals(draw(payments)) == first
    assert intervals(draw(payments, seed=1)) != first
    monkeypatch.setattr("fraudfold.metrics.uncertainty.replicates._CELLS", 2000)
    np.testing.assert_allclose(list(intervals(draw(payments)).values()), list(first.values()))


def test_copies_of_a_row_in_one_cluster_add_no_evidence(payments):
    y, score, copies = payments["y"], payments["score"], np.tile(np.arange(3000), 4)
    once = metrics.bootstrap(y, score)
    repeated = metrics.bootstrap(y[copies], score[copies], fold=np.arange(12_000) // 3000, clusters=[copies])
    widths = [np.diff(draws.interval("score", "average_precision")) for draws in (once, repeated)]
    assert widths[1] == pytest.approx(widths[0], rel=0.15)


def test_intervals_cover_clustered_fraud_where_resampling_rows_does_not():
    world = STUDY["World"](lone=20, cards_hit=20, merchants_hit=12, rows=6000, cards=250, merchants=300)
    options = {"periods": 200, "figures": ["average_precision", "recall"], "draws": 100}
    *_, covered, different = STUDY["measure"](world, 200, **options)
    assert ((covered >= 0.9) & (covered <= 0.98) & (different <= 0.08)).all()
    *_, covered, _ = STUDY["measure"](world, 60, keys=slice(0), **options)
    assert (covered < 0.85).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": ["average_precison"]}, "Did you mean average_precision"),
        ({"metrics": ["savings"]}, "no metric on these inputs named 'savings'"),
        ({"thresholds": {"other": 0.5}}, "no score named 'other'"),
        ({"ks": [5]}, "needs day="),
        ({"clusters": np.array([1, 2])}, "a list of columns"),
        ({"clusters": [[1]]}, r"clusters\[0\] has 1 values but y has 2"),
        ({"draws": 1}, "draws must be a whole number of 2 or more"),
    ],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        metrics.bootstrap([1, 0], [2, 1], **options)


def test_precision_intervals_hold_where_few_sampled_rows_stand_for_many():
    random, held = np.random.default_rng(0), []
    y = np.arange(1000) < 200
    true = 200 * 0.5 / (200 * 0.5 + 800 * 100 * 0.00135)
    for seed in range(100):
        score = random.normal(3.0 * y)
        params = {"weight": np.where(y, 1, 100), "thresholds": 3.0, "metrics": ["precision"]}
        low, high = metrics.bootstrap(y, score, **params, draws=200, seed=seed).interval("score", "precision")
        held.append(low <= true <= high)
    assert np.mean(held) >= 0.9


def test_average_precision_is_expected_to_be_lower_than_windows_with_few_frauds_make_it_look():
    random = np.random.default_rng(0)

    def period(rows):
        y = random.random(rows) < 0.007
        return y, random.normal(1.5 * y)

    true, found = metrics.average_precision(*period(2_000_000)), []
    for seed in range(150):
        params = {"fold": np.arange(16_000) // 4000, "metrics": ["average_precision"], "draws": 100}
        draws, key = metrics.bootstrap(*period(16_000), **params, seed=seed), ("score", "average_precision")
        low, high = draws.interval(*key)
        found.append((draws.estimate(*key), draws.expected(*key), low <= true <= high))
    measured, expected, held = np.mean(found, axis=0)
    assert measured > 1.15 * true
    assert expected == pytest.approx(true, rel=0.12)
    assert held >= 0.9
