import numpy as np
import pytest
from hypothesis import given
from metrics.scored_rows import scored_rows
from sklearn import metrics as sk

from fraudfold import metrics


@given(scored_rows())
def test_areas_equal_scikit_learns(rows):
    y, score, weight = rows["y"], rows["score"], rows["weight"]
    ours = metrics.ranking(y, score, weight=weight)
    assert ours.roc_auc == pytest.approx(sk.roc_auc_score(y, score, sample_weight=weight), abs=1e-9)
    theirs = sk.average_precision_score(y, score, sample_weight=weight)
    assert ours.average_precision == pytest.approx(theirs, abs=1e-9)


@given(scored_rows())
def test_curves_equal_scikit_learns(rows):
    y, score, weight = rows["y"], rows["score"], rows["weight"]
    fpr, recall, cuts = sk.roc_curve(y, score, sample_weight=weight, drop_intermediate=False)
    np.testing.assert_allclose(
        metrics.roc_curve(y, score, weight=weight), np.c_[cuts, fpr, recall], atol=1e-9
    )
    precision, recall, cuts = sk.precision_recall_curve(y, score, sample_weight=weight)
    expected = np.c_[cuts, recall[:-1], precision[:-1]][::-1]
    np.testing.assert_allclose(metrics.precision_recall_curve(y, score, weight=weight), expected, atol=1e-9)


def test_constant_scores_show_no_skill():
    assert metrics.ranking([1] + [0] * 9, [0.3] * 10) == metrics.Ranking(0.5, 0.1)


def test_areas_are_undefined_rather_than_zero():
    assert np.isnan(list(vars(metrics.ranking([0, 0], [1, 2])).values())).all()
    assert np.isnan(metrics.roc_auc([1, 1], [1, 2]))
    assert metrics.average_precision([1, 1], [1, 2]) == 1


def test_thinned_curves_keep_their_ends_and_areas():
    random = np.random.default_rng(0)
    y = random.random(100_000) < 0.005
    score = random.normal(size=len(y)) + 2.5 * y
    exact = metrics.ranking(y, score)
    roc, pr = metrics.roc_curve(y, score, points=200), metrics.precision_recall_curve(y, score, points=200)
    assert 150 <= len(pr) <= 200
    assert (roc.row(0)[1:], roc.row(-1)[1:]) == ((0, 0), (1, 1))
    assert np.trapezoid(roc["recall"], roc["fpr"]) == pytest.approx(exact.roc_auc, abs=0.002)
    assert np.trapezoid(pr["precision"], pr["recall"]) == pytest.approx(exact.average_precision, abs=0.01)
