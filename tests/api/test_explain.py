import gc
import pickle
from functools import cache
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
import pytest
from payments import PLAN, orders, quick, simulated
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import fraudfold as ff
from fraudfold.features.build import FeatureTable
from fraudfold.models.training import Training

BOOSTED = "boosted n_estimators=20 keep_genuine=0.3"
NUMBERS = ["signal", "amount"]
SHUFFLED = dict.fromkeys(PLAN)


@cache
def run():
    return quick(models=["boosted n_estimators=20 keep_genuine=0.3", "tree max_depth=1"])


def total(explained):
    return explained["contribution"].sum() + explained["base"][0]


def assert_adds_up(run, rows=1):
    """In each fold, for the highest scores."""
    for row in run.scores.sort("score").group_by("stage", "fold").tail(rows).iter_rows(named=True):
        explained = run.explain(row["id"], stage=row["stage"], fold=row["fold"])
        assert expit(total(explained)) == pytest.approx(row["score"], rel=1e-5)


def training_rows(run, fold):
    window = [each for each in run.typed().folds if each.stage == "test"][fold]
    start, end = (pl.lit(str(time)).str.to_datetime() for time in (window.train_start, window.train_end))
    return orders().filter(pl.col("created_at").is_between(start, end, closed="left"))


def test_each_feature_comes_once_in_words_and_largest_first():
    row = run().scores.sort("score").row(-1, named=True)
    explained = run().explain(row["id"])
    assert explained.columns == ["feature", "meaning", "value", "typical", "contribution", "base"]
    assert sorted(explained["feature"]) == sorted(run().model.features)
    assert explained["contribution"].abs().is_sorted(descending=True)
    assert float(explained.filter(feature="TX_AMOUNT")["value"].item()) == row["amount"]
    meaning = explained.filter(feature="CUSTOMER_ID_amount_over_usual")["meaning"].item()
    assert meaning.endswith("times this card's usual")


def test_contributions_are_lightgbms_own_for_a_fit_on_that_folds_window():
    done = quick(orders(), models="lightgbm n_estimators=10", features=NUMBERS)
    train, id = training_rows(done, 0), done.scores.filter(stage="test", fold=0)["id"][5]
    theirs = lightgbm.LGBMClassifier(n_estimators=10, verbose=-1)
    theirs.fit(train[NUMBERS].to_numpy().astype(np.float32), train["is_fraud"].to_numpy())
    row = orders().filter(order_id=id)[NUMBERS].to_numpy().astype(np.float32)
    ours = done.explain(id).sort("feature", descending=True)
    expected = theirs.booster_.predict(row, pred_contrib=True)[0]
    assert [*ours["contribution"], ours["base"][0]] == pytest.approx(expected, abs=1e-6)


def test_a_linear_models_contributions_are_its_coefficients_times_the_distance_from_typical():
    done = quick(orders(), models=LogisticRegression(), features=NUMBERS)
    train, id = training_rows(done, 1), done.scores.filter(stage="test", fold=1)["id"][5]
    theirs = LogisticRegression().fit(train[NUMBERS], train["is_fraud"])
    typical = train.filter(is_fraud=0)[NUMBERS].median()
    expected = theirs.coef_[0] * (orders().filter(order_id=id)[NUMBERS] - typical).row(0)
    ours = done.explain(id).sort("feature", descending=True)
    assert ours["contribution"].to_list() == pytest.approx(expected, rel=1e-4)
    assert ours["typical"].cast(float).to_list() == pytest.approx(typical.row(0))


@pytest.mark.parametrize(
    "model",
    [
        BOOSTED,
        "xgboost n_estimators=5 keep_genuine=0.5",
        "lightgbm n_estimators=5 sigmoid=2",
        "lightgbm n_estimators=5 linear_tree=true",
        "logistic keep_genuine=0.5 resample=smote",
        "forest n_estimators=5 min_samples_leaf=30",
    ],
)
def test_contributions_add_up_to_the_log_odds_of_the_score(model):
    assert_adds_up(quick(orders(), models=model, folds=1))


def test_a_margin_is_explained_on_its_own_scale():
    done = quick(orders().to_pandas(), models=make_pipeline(StandardScaler(), LinearSVC()), folds=1)
    assert total(done.explain(done.scores["id"][0])) == pytest.approx(done.scores["score"][0])


def test_a_certain_score_has_finite_contributions():
    done = quick(orders(), models="tree", folds=1)
    assert expit(total(done.explain(done.scores.filter(score=1)["id"][0]))) == pytest.approx(0.999)


@pytest.mark.parametrize(
    "plan",
    [
        {},
        {"validation": "repeated"},
        {"validation": "training"},
        SHUFFLED | {"validation": "shuffled", "folds": 2},
        SHUFFLED | {"validation": StratifiedKFold(2)},
    ],
    ids=["prequential", "repeated", "training", "shuffled", "splitter"],
)
def test_every_kind_of_validation_is_explained_by_the_right_fit(plan):
    unknown = pl.when(pl.col("TRANSACTION_ID") % 50 > 0).then("TX_FRAUD")
    assert_adds_up(quick(simulated().with_columns(unknown), models=BOOSTED, **plan))


def test_each_half_of_the_accounts_is_explained_by_its_own_fit():
    payments = orders().drop("is_fraud").with_columns(account=pl.col("order_id") % 300)
    listed = pl.DataFrame({"account": range(0, 300, 7)})
    done = quick(payments, labels=listed, labels_on="account", models=BOOSTED, block="off", folds=1)
    assert_adds_up(done, rows=8)
    assert {half for *_, half in done._explainer._fits} == {False, True}


def test_a_study_is_explained_by_its_backtest_also_when_opened():
    orders().write_parquet("orders.parquet")
    done = ff.study("retrain", "orders.parquet", models=BOOSTED, delay="7d", arms="14d", out="run")
    id = done.scores["id"][-1]
    assert expit(total(done.explain(id))) == pytest.approx(done.scores["score"][-1])
    assert ff.open_run("run").explain(id).equals(done.explain(id))


def test_a_fold_is_fitted_once_and_nothing_else_is_kept_or_written(monkeypatch):
    def tables():
        gc.collect()
        return sum(type(each) is FeatureTable for each in gc.get_objects())

    before, fits, fit = tables(), [], Training.fit
    done = quick(orders())
    monkeypatch.setattr(Training, "fit", lambda *arguments: fits.append(1) or fit(*arguments))
    for id in done.scores["id"][:3]:
        done.explain(id)
    assert (len(fits), tables(), list(Path().iterdir())) == (1, before, [])


def test_a_pickled_run_does_not_carry_the_transactions():
    done = quick(orders().with_columns(email=pl.format("user{}@example.com", "order_id")), folds=1)
    pickled = pickle.dumps(done)
    assert b"@example.com" not in pickled
    with pytest.raises(ff.InputError, match="holds no transactions"):
        pickle.loads(pickled).explain(done.scores["id"][0])


def test_an_id_may_be_text_or_a_number():
    id = run().scores["id"][0]
    for written in (str(id), float(id), np.int32(id), f"00{id}"):
        assert run().explain(written).equals(run().explain(id))
    padded = quick(orders().with_columns(pl.col("order_id").cast(pl.String).str.zfill(6)), folds=1)
    id = padded.scores["id"][0]
    assert id.startswith("00") and padded.explain(int(id)).equals(padded.explain(id))


def test_an_id_that_was_not_assessed_is_told_why():
    tested = simulated().filter(
        pl.col("TX_DATETIME").dt.strftime("%m-%d").is_between(*map(pl.lit, ("07-01", "07-07")))
    )
    blocked = tested.join(run().scores, left_on="TRANSACTION_ID", right_on="id", how="anti")
    causes = {"nobody": "no such id", 0: "no validation or test", blocked["TRANSACTION_ID"][0]: "its card"}
    for id, cause in causes.items():
        with pytest.raises(ff.InputError, match=f"id {id} was not assessed.*{cause}"):
            run().explain(id)
    with pytest.raises(ff.InputError, match="only in validation fold 0"):
        run().explain(run().scores["id"][0], stage="test")


def test_a_fold_with_one_class_has_no_model_to_explain():
    early = pl.col("created_at").dt.strftime("%m-%d").is_between(pl.lit("06-17"), pl.lit("06-23"))
    done = quick(orders().with_columns(pl.when(~early).then("is_fraud").otherwise(0)), train="7d")
    with pytest.raises(ff.InputError, match="only one class"):
        done.explain(done.scores.filter(stage="test", fold=0)["id"][0])


def test_an_opened_run_is_explained_while_its_source_is_unchanged():
    orders().write_csv("orders.csv")
    done = quick("orders.csv", models={"mine": BOOSTED, "stump": "tree max_depth=1"}, out="run")
    id = done.scores["id"][-1]
    assert ff.open_run("run").explain(id).equals(done.explain(id))
    orders().with_columns(pl.col("signal").reverse()).write_csv("orders.csv")
    with pytest.raises(ff.InputError, match="does not give the run's scores"):
        ff.open_run("run").explain(id)
    Path("orders.csv").unlink()
    with pytest.raises(ff.InputError, match=r"no longer runs.*orders\.csv"):
        ff.open_run("run").explain(id)
    assert done.explain(done.scores["id"][0]).height


def test_an_opened_run_of_a_frame_or_of_an_own_estimator_says_what_is_missing():
    with pytest.raises(ff.InputError, match="made from a frame"):
        ff.open_run(run().save("frame")).explain(1)
    orders().write_csv("orders.csv")
    quick("orders.csv", models=LogisticRegression(), features=NUMBERS, folds=1, out="own")
    with pytest.raises(ff.InputError, match="LogisticRegression"):
        ff.open_run("own").explain(1)


def test_scores_from_a_column_have_misses_but_no_explanation():
    reverse = orders().drop("amount").with_columns(-pl.col("live"))
    done = ff.evaluate(reverse, score="live", reverse="live")
    assert done.misses().height and done.misses()["score"].is_sorted()
    with pytest.raises(ff.InputError, match="no model to explain"):
        done.explain(done.scores["id"][0])


def test_misses_are_the_test_frauds_without_an_alert_by_amount():
    misses = run().misses()
    assert misses.height == run().results["threshold"]["test"]["fn"] > 0
    assert misses.select("stage", "label", "alert").unique().rows() == [("test", 1, False)]
    assert misses["amount"].is_sorted(descending=True)
    assert misses.columns == run().scores.columns
    assert ff.open_run(run().save("run")).misses().equals(misses)
