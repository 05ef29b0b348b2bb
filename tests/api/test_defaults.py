import pytest
from payments import orders, simulated

import fraudfold as ff


def precision(run, stage="test"):
    return run.summary.filter("selected")[f"{stage}_average_precision"][0]


def test_history_is_chosen_where_it_helps_and_beats_the_handbooks_features():
    payments = simulated(cards=500, terminals=1000, seed=5)
    run = ff.backtest(payments, folds=2, no_cache=True)
    assert "features=auto" in run.selected
    assert precision(run) > precision(
        ff.backtest(payments, folds=2, features="handbook", models="boosted", no_cache=True)
    )


@pytest.mark.parametrize(("rows", "rate"), [(3000, 0.2), (3000, 0.02), (60_000, 0.001)])
def test_the_default_search_finds_a_signal_in_few_rows_or_rare_fraud(rows, rate):
    run = ff.backtest(orders(rows, rate), no_cache=True)
    assert run.summary.filter("selected")["test_roc_auc"][0] > 0.75
