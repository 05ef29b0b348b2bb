import numpy as np
import polars as pl
import pytest
from payments import orders, simulated

import fraudfold as ff

FRAUD = pl.col("TX_FRAUD") == 1
DRAW = pl.lit(pl.Series(np.random.default_rng(0).random(simulated().height)))


def inspected(source, **options):
    return ff.inspect(source, folds=2, **options).results


def sampled(share=0.2):
    """Every fraud, and a share of the genuine rows."""
    return (
        simulated().filter(FRAUD | (share > DRAW)).with_columns(w=pl.when(FRAUD).then(1).otherwise(1 / share))
    )


@pytest.mark.parametrize("share", [0.05, 0.7])
def test_an_export_that_sampled_genuine_rows_has_no_history_and_no_warm_up(share):
    results = inspected(sampled(share), weight="w")
    assert results["features"] == ["TX_AMOUNT", "hour", "weekday"]
    assert all("history" in results["dropped"][key] for key in ("CUSTOMER_ID", "TERMINAL_ID"))
    assert results["plan"] == inspected(sampled(share), weight="w", features="columns")["plan"]


@pytest.mark.parametrize(
    "weight", [pl.lit(20), 1 + 9 * DRAW, 1 / (DRAW + 0.001)], ids=["same", "even", "skewed"]
)
def test_weights_that_ignore_the_label_keep_history(weight):
    weighted, plain = inspected(simulated().with_columns(w=weight), weight="w"), inspected(simulated())
    assert (weighted["features"], weighted["plan"]) == (plain["features"], plain["plan"])


@pytest.mark.parametrize(
    "options",
    [{"features": "handbook"}, {"models": "tree features=handbook"}, {"features": "CUSTOMER_ID_payments_1d"}],
    ids=str,
)
def test_history_that_is_asked_of_a_sampled_export_is_refused(options):
    with pytest.raises(ff.InputError, match=r"history.*sampled at different rates"):
        ff.backtest(sampled(), weight="w", **options)


def test_history_features_by_name_are_warmed_up_and_columns_are_not():
    auto, columns = (inspected(simulated(), features=name) for name in ("auto", "columns"))
    assert auto["plan"] != columns["plan"]
    for each in (auto, columns):
        assert inspected(simulated(), features=each["features"])["plan"] == each["plan"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "reason,signal"}, "reason tells the label"),
        ({"include": "reason"}, "reason tells the label"),
        ({"features": "amount,signal", "exclude": "signal"}, "signal, which is in exclude=. Leave it out"),
        ({"features": "country_amount_over_usual", "entity": "country", "exclude": "amount"}, "needs amount"),
        ({"features": "status,signal"}, 'outcome of the decision.*include="status"'),
    ],
)
def test_naming_a_feature_does_not_bring_back_a_forbidden_column(options, message):
    frauds = orders().filter(is_fraud=1).select("order_id", reason=pl.lit("stolen"))
    rows = orders().drop("is_fraud").with_columns(status=pl.lit("paid"))
    with pytest.raises(ff.InputError, match=message):
        ff.build_features(rows, labels=frauds, **options)
