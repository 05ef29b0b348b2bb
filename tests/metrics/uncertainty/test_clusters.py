import numpy as np
import pytest

from fraudfold import metrics
from fraudfold.metrics.inputs import Rows
from fraudfold.metrics.uncertainty.clusters import BootstrapWeights, effective_number, find_clusters
from fraudfold.metrics.uncertainty.replicates import Corrections, FoldBootstrap, Resampled

ROW = np.arange(10_000)
CARD = ROW // 20


def test_frauds_go_to_the_card_or_the_terminal_that_was_hit():
    terminal = ROW % 499
    on_card, at_terminal = CARD == 7, (terminal == 3) & (CARD != 7)
    fraud = on_card | at_terminal
    cluster = find_clusters(fraud, fraud, [CARD, terminal])
    assert len(set(cluster[on_card])) == len(set(cluster[at_terminal])) == 1
    assert len(set(cluster[fraud])) == 2


@pytest.mark.parametrize(
    "merchant", [ROW % 49, np.where(ROW % 7, 0, ROW % 499)], ids=["49 values", "one giant"]
)
def test_a_merchant_that_is_merely_big_takes_no_frauds(merchant):
    fraud = (CARD % 10 == 0) & (ROW % 4 == 0)
    cluster = find_clusters(fraud, fraud, [CARD, merchant])
    assert effective_number(cluster[fraud], np.ones(250)) == 50


def test_false_alerts_that_gather_at_a_terminal_move_together():
    terminal = ROW % 499
    cluster = find_clusters(ROW == 0, terminal == 3, [CARD, terminal])
    assert len(set(cluster[terminal == 3])) == 1


def test_a_draw_equals_the_metrics_with_its_multiples_as_weights(payments):
    y, score, card, day = (payments[name][:2000] for name in ("y", "score", "card", "day"))
    rows, resamples = Rows.check(y), BootstrapWeights.draw(card, draws=5, seed=0)
    data = Resampled(rows, resamples, Corrections.draw(rows, (0, 0), 5, 0), rows.fraud, day, None, card)
    drawn = FoldBootstrap(data, ROW[:2000]).replicate(
        score, score, ["roc_auc", "average_precision", "card_precision@5", "precision@5"]
    )
    for column, weight in enumerate(resamples.of(ROW[:2000]).T):
        daily = {"day": day, "k": 5, "weight": weight}
        assert {name: np.delete(values, 1)[column] for name, values in drawn.items()} == pytest.approx(
            vars(metrics.ranking(y, score, weight=weight))
            | {"card_precision@5": metrics.card_precision(y, score, card=card, **daily)}
            | {"card_recall@5": metrics.card_recall(y, score, card=card, **daily)}
            | {"precision@5": metrics.precision_at_k(y, score, **daily)}
        )
