import json

import numpy as np
import pytest
from hypothesis import given
from metrics.scored_rows import scored_rows
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from fraudfold import metrics
from fraudfold.errors import InputError

SCALES = {
    "calibrated": expit,
    "class-weighted": lambda odds: expit(odds + np.log(100)),
    "overconfident": lambda odds: expit(6 * odds),
    "forest votes": lambda odds: (expit(1.5 * odds + 5) * 20).round() / 20,
    "risk score": lambda odds: np.clip(600 + 60 * odds, 0, 999).round(),
    "margin": lambda odds: odds / 3 - 10,
    "amount": lambda odds: 1000 * np.exp(odds),
}


def sample(size, seed):
    """Labels, about 1% of them frauds, and their true log odds."""
    random = np.random.default_rng(seed)
    odds = random.normal(-6.5, 2.2, size)
    return random.random(size) < expit(odds), odds


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(("size", "allowance"), [(100_000, 1.015), (1_700, 1.15)], ids=["many", "20 frauds"])
def test_any_scale_comes_close_to_the_true_probabilities(scale, size, allowance):
    (y, odds), (later_y, later_odds) = sample(size, 0), sample(100_000, 1)
    chance = metrics.fit_calibrator(y, SCALES[scale](odds))(SCALES[scale](later_odds))
    # A coarse score cannot tell its tied rows apart, so the best possible is their mean probability.
    _, tie = np.unique(SCALES[scale](later_odds), return_inverse=True)
    best = (np.bincount(tie, expit(later_odds)) / np.bincount(tie))[tie]
    assert metrics.log_loss(later_y, chance) < allowance * metrics.log_loss(later_y, best)


@pytest.mark.parametrize("scale", SCALES)
def test_order_is_kept_within_and_beyond_the_fitted_range(scale):
    y, odds = sample(5_000, 0)
    score = SCALES[scale](odds)
    probe = np.unique(np.r_[score, np.linspace(-2, 2, 41) + 0.001, -1e9, -1e4, 1e8, 1e9])
    chance = metrics.fit_calibrator(y, score)(probe)
    assert (np.diff(chance) > 0).all()
    assert 0 < chance[0] < chance[-1] < 1


@given(scored_rows())
def test_even_senseless_scores_give_an_increasing_map_that_survives_json(rows):
    calibrator = metrics.fit_calibrator(rows["y"], rows["score"], weight=rows["weight"])
    assert (np.diff(calibrator(np.linspace(-3, 3, 49))) > 0).all()
    assert metrics.Calibrator.from_dict(json.loads(json.dumps(calibrator.to_dict()))) == calibrator


def test_it_beats_platt_scaling_where_the_curve_bends():
    random = np.random.default_rng(0)
    score = expit(random.normal(-4, 2, 200_000))
    y = random.random(len(score)) < 0.003 + 0.8 * expit(4 * logit(score) - 2)
    seen, later = slice(100_000), slice(100_000, None)
    platt = LogisticRegression(C=1e9).fit(logit(score[seen, None]), y[seen])
    theirs = metrics.log_loss(y[later], platt.predict_proba(logit(score[later, None]))[:, 1])
    assert (
        metrics.log_loss(y[later], metrics.fit_calibrator(y[seen], score[seen])(score[later])) < 0.9 * theirs
    )


def test_weights_undo_undersampling():
    calibrator = metrics.fit_calibrator([1, 0] * 1000, [0.5] * 2000, weight=[1, 10] * 1000)
    assert calibrator(0.5) == pytest.approx(1 / 11, rel=1e-3)


def test_a_perfect_separation_is_not_taken_for_certainty():
    y = np.arange(2000) < 20
    low, high = metrics.fit_calibrator(y, y)([0, 1])
    assert 0 < low < 0.001
    assert 0.9 < high < 0.99


def test_one_class_cannot_be_calibrated():
    with pytest.raises(InputError, match="0 of 3 rows are frauds"):
        metrics.fit_calibrator([0, 0, 0], [1, 2, 3])


@pytest.mark.parametrize("damage", [{"axis": "other"}, {"knots": [0.0]}, {"log_odds": [2.0, 1.0]}])
def test_a_damaged_calibrator_is_refused(damage):
    stored = metrics.fit_calibrator([0, 1], [0, 1]).to_dict()
    with pytest.raises(InputError, match="damaged"):
        metrics.Calibrator.from_dict(stored | damage)
