import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from metrics.scored_rows import scored_rows, weights
from sklearn import metrics as sk

from fraudfold import metrics
from fraudfold.errors import InputError

CUTS = st.integers(-8, 18).map(lambda step: step / 8)


@given(scored_rows(), CUTS)
def test_metrics_equal_scikit_learns(rows, cut):
    y, alert, weighted = rows["y"], rows["score"] >= cut, {"sample_weight": rows["weight"]}
    point = metrics.at_threshold(y, rows["score"], cut, weight=rows["weight"], beta=2)
    tn, fp, fn, tp = sk.confusion_matrix(y, alert, **weighted).ravel()
    specificity = sk.recall_score(y, alert, pos_label=0, **weighted)
    expected = {
        **{"threshold": cut, "tp": tp, "fp": fp, "fn": fn, "tn": tn, "alerts": tp + fp},
        "precision": sk.precision_score(y, alert, zero_division=np.nan, **weighted),
        "recall": (recall := sk.recall_score(y, alert, **weighted)),
        "f1": sk.f1_score(y, alert, **weighted),
        "fbeta": sk.fbeta_score(y, alert, beta=2, **weighted),
        "fpr": 1 - specificity,
        "specificity": specificity,
        "balanced_error": 1 - sk.balanced_accuracy_score(y, alert, **weighted),
        "g_mean": np.sqrt(recall * specificity),
        "mcc": sk.matthews_corrcoef(y, alert, **weighted) if tp + fp and tn + fn else np.nan,
    }
    assert point.as_dict() == pytest.approx(expected, abs=1e-9, nan_ok=True)


@given(scored_rows())
def test_each_row_of_the_table_is_that_thresholds_point(rows):
    y, score = rows["y"], rows["score"]
    options = {"weight": rows["weight"], "amount": rows["amount"], "days": 2.5, "alert_cost": 3, "beta": 0.5}
    table = metrics.threshold_table(y, score, **options)
    assert table["threshold"].to_list() == sorted(set(score[weights(rows) > 0]), reverse=True)
    chosen = metrics.threshold_table(y, score, thresholds=[0.1, np.inf, -np.inf, 0.5], **options)
    assert chosen["threshold"].to_list() == [0.1, np.inf, -np.inf, 0.5]
    for row in pl.concat([table, chosen]).iter_rows(named=True):
        point = metrics.at_threshold(y, score, row["threshold"], **options)
        assert row == pytest.approx(point.as_dict(), abs=1e-9, nan_ok=True)


@given(scored_rows(), CUTS)
def test_card_metrics_equal_a_walk_through_each_card(rows, cut):
    y, score, card, time = rows["y"], rows["score"], rows["card"], rows["day"]
    loss = np.fmax(rows["amount"], 0) * y
    fraudulent = detected = at_first = false = stopped = 0
    for name in set(card):
        own = sorted(np.flatnonzero(card == name), key=lambda row: time[row])
        frauds = [row for row in own if y[row]]
        hits = [score[row] >= cut for row in frauds]
        fraudulent += bool(frauds)
        false += not frauds and score[own].max() >= cut
        if any(hits):
            detected, at_first = detected + 1, at_first + int(hits[0])
            stopped += loss[frauds[hits.index(True) :]].sum()
    point = metrics.at_threshold(y, score, cut, amount=rows["amount"], card=card, time=time)
    expected = {
        "card_detection_rate": detected / fraudulent,
        "caught_at_first_fraud": at_first / fraudulent,
        "false_cards_per_true": false / detected if detected else np.nan,
        "value_recall_from_first_alert": stopped / loss.sum() if loss.any() else np.nan,
    }
    assert {name: getattr(point, name) for name in expected} == pytest.approx(expected, nan_ok=True)


def test_account_metrics_are_told_apart():
    point = metrics.at_threshold(
        [1, 1, 1, 1, 0], [0.2, 0.9, 0.1, 0.1, 0.8], 0.5, amount=[100, 50, 50, 200, 10], card=list("AAABC")
    )
    assert (point.card_detection_rate, point.false_cards_per_true) == (0.5, 1)
    assert (point.value_recall, point.value_recall_from_first_alert) == (0.125, 0.25)
    assert point.caught_at_first_fraud == 0


def test_a_sampled_genuine_card_stands_for_its_weight():
    point = metrics.at_threshold([1, 0, 0], [1, 1, 1], 1, weight=[1, 10, 10], card=list("ABB"))
    assert point.false_cards_per_true == 10


def test_value_recall_follows_amounts():
    point = metrics.at_threshold([1, 1], [0.1, 0.9], 0.5, amount=[900, 100])
    assert (point.recall, point.value_recall, point.value_missed) == (0.5, 0.1, 900)


def test_refunds_and_blank_amounts_are_no_loss():
    point = metrics.at_threshold([1, 1, 1, 1], [0, 0, 0, 1], 1, amount=[-500, None, 30, 10], alert_cost=2)
    assert (point.value_recall, point.cost) == (0.25, 32)


@pytest.mark.parametrize(("alert_cost", "cost", "cheaper_extreme"), [(5, 45, 20), (50, 90, 140)])
def test_savings_are_against_the_cheaper_of_all_and_none(alert_cost, cost, cheaper_extreme):
    point = metrics.at_threshold([1, 1, 0, 0], [1, 0, 0, 0], 1, amount=[100, 40, 7, 7], alert_cost=alert_cost)
    assert (point.cost, point.savings) == (cost, 1 - cost / cheaper_extreme)


def test_metrics_not_asked_for_are_none_and_undefined_ones_nan():
    point = metrics.at_threshold([0, 0], [0.1, 0.2], 0.5, amount=[1, 2])
    assert point.cost is point.alerts_per_day is point.card_detection_rate is None
    assert "cost" not in point.as_dict()
    assert np.isnan([point.precision, point.recall, point.f1, point.mcc, point.value_recall]).all()


def test_each_row_may_have_its_own_threshold():
    point = metrics.at_threshold([1, 1, 0, 0], [0.5] * 4, [0.4, 0.6, 0.5, np.inf], weight=[1, 2, 4, 0])
    assert (point.tp, point.fn, point.fp) == (1, 2, 4)
    assert np.isnan(point.threshold)


def test_a_thinned_table_is_exact_and_leaves_no_gap_in_recall():
    random = np.random.default_rng(0)
    y = random.random(50_000) < 0.01
    score = random.normal(size=len(y)) + 2 * y
    thin, whole = metrics.threshold_table(y, score, points=100), metrics.threshold_table(y, score)
    assert 80 <= len(thin) <= 100
    assert thin.equals(whole.filter(pl.col("threshold").is_in(thin["threshold"].to_list())))
    assert thin["recall"].diff().max() < 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"days": 0}, "days must be a number above 0, not 0"),
        ({"alert_cost": -1}, "alert_cost must be a number of 0 or more, not -1"),
        ({"beta": float("nan")}, "beta must be"),
        ({"amount": [1, np.inf]}, "Amounts must be finite or blank"),
        ({"thresholds": [np.nan]}, "1 of 1 are NaN"),
        ({"thresholds": [1], "points": 5}, "not both"),
    ],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        metrics.threshold_table([1, 0], [2, 1], **options)


def test_rows_with_unknown_labels_add_to_the_alerts_and_to_nothing_else(payments):
    y, score, weight, amount = (payments[name] for name in ("y", "score", "weight", "amount"))
    unknown, params = np.arange(len(y)) % 3 == 0, {"days": 10, "alert_cost": 2}
    table = metrics.threshold_table(y, score, weight=weight, amount=amount, unknown=unknown, **params)
    for row in table.gather_every(9).to_dicts():
        extra = weight[unknown & (score >= row["threshold"])].sum()
        point = metrics.at_threshold(
            y, score, row["threshold"], weight=weight * ~unknown, amount=amount, **params
        )
        alerts = {"unknown_alerts": extra, "alerts": point.alerts + extra}
        expected = point.as_dict() | alerts | {"alerts_per_day": alerts["alerts"] / 10}
        direct = metrics.at_threshold(
            y, score, row["threshold"], weight=weight, amount=amount, unknown=unknown, **params
        )
        assert row == pytest.approx(expected, nan_ok=True)
        assert direct.as_dict() == pytest.approx(expected, nan_ok=True)
