import numpy as np
import pytest
from hypothesis import given
from metrics.scored_rows import scored_rows
from sklearn import metrics as sk

from fraudfold import metrics
from fraudfold.errors import InputError


@given(scored_rows())
def test_losses_equal_scikit_learns(rows):
    y, chance, weight = rows["y"], np.clip(rows["score"], 0, 1), rows["weight"]
    for ours, theirs in (metrics.brier, sk.brier_score_loss), (metrics.log_loss, sk.log_loss):
        assert ours(y, chance, weight=weight) == pytest.approx(
            theirs(y, chance, sample_weight=weight), abs=1e-9
        )


def test_reliability_tells_small_probabilities_apart():
    table = metrics.reliability([0, 0, 1, 1], [0, 0.002, 0.002, 1], weight=[5, 3, 1, 2])
    assert table.columns == ["low", "high", "rows", "predicted", "observed", "frauds"]
    assert table.rows() == [(0, 0.0001, 5, 0, 0, 0), (0.001, 0.003, 4, 0.002, 0.25, 1), (0.9, 1, 2, 1, 1, 2)]


@pytest.mark.parametrize("function", [metrics.brier, metrics.log_loss, metrics.reliability])
def test_scores_on_another_scale_are_refused(function):
    with pytest.raises(InputError, match=r"from 0 to 1 .* the first is 700"):
        function([1, 0], [700, 0.5])
