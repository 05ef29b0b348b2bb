"""Native categories and early stopping, with each library used directly as the oracle."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoostClassifier
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline as resampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from lightgbm import LGBMClassifier
from payments import codes, orders, quick
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier, XGBRFClassifier
from xgboost.callback import EarlyStopping

import fraudfold as ff
from fraudfold.models.attribution import contributions
from fraudfold.models.candidates import shared_fit_groups
from fraudfold.models.checks import check_candidates
from fraudfold.models.early_stopping import newest
from fraudfold.models.search import expand
from fraudfold.models.serialization import SerializedModel
from fraudfold.models.training import Training

ROWS, SHOPS = 1500, [f"{code:02}" for code in range(6)]
SILENT = {"logging_level": "Silent", "allow_writing_files": False, "thread_count": 1}
_random = np.random.default_rng(0)
# Commonest first, so that each level's code is its place among the categories.
CODE = _random.permutation(np.repeat(np.arange(6), [400, 300, 260, 220, 180, 140]))
X = _random.integers(-200, 200, ROWS) / 64
# A level's effect depends on x, which its fraud rate alone cannot express.
LABEL = (_random.random(ROWS) < np.where((CODE % 2 == 0) == (X > 0), 0.4, 0.05)).astype(np.int8)
TABLE = pl.DataFrame({"x": X, "shop": np.array(SHOPS)[CODE]})
FRAME = pd.DataFrame({"x": X, "shop": pd.Categorical(CODE)})


@pytest.fixture(autouse=True, scope="module")
def _one_thread():
    """As in a run's fits."""
    with threadpool_limits(1, user_api="openmp"):
        yield


def lgbm(n_estimators=8, **params):
    return LGBMClassifier(n_estimators=n_estimators, n_jobs=1, verbose=-1, **params)


def xgb(n_estimators=8, **params):
    return XGBClassifier(n_estimators=n_estimators, n_jobs=1, enable_categorical=True, **params)


def cat(iterations=8, **params):
    return CatBoostClassifier(iterations=iterations, **SILENT, **params)


def hist(**params):
    return HistGradientBoostingClassifier(max_iter=8, **params)


def fit(model, table=TABLE, label=LABEL, **options):
    return Training(table, label, categories=["shop"], **options).fit(expand(model)[0])


def scores(model, table=TABLE):
    return model.scores(model.preprocessor(table))[0]


def reloaded(model):
    return SerializedModel(SerializedModel(model).files).model


def passing_text(step, output):
    columns = make_column_transformer((StandardScaler(), ["x"]), remainder="passthrough")
    return make_pipeline(columns.set_output(transform=output), step)


@pytest.mark.parametrize(
    ("model", "oracle", "file"),
    [
        ("lightgbm n_estimators=8 categories=native", lgbm(), "lightgbm.txt"),
        (lgbm(class_weight="balanced"), lgbm(class_weight="balanced"), "lightgbm.txt"),
        (lgbm(categorical_feature="name:shop"), lgbm(), "lightgbm.txt"),
        (lgbm(eta=0.5, lambda_l2=9), lgbm(eta=0.5, lambda_l2=9), "lightgbm.txt"),
        (lgbm(l2_regularization=9, min_data=99), lgbm(l2_regularization=9, min_data=99), "lightgbm.txt"),
        ("xgboost n_estimators=8 categories=native", xgb(), "xgboost.json"),
        ("xgboost n_estimators=8 enable_categorical=true", xgb(), "xgboost.json"),
        (xgb(monotone_constraints={"x": 1}), xgb(monotone_constraints={"x": 1}), "xgboost.json"),
        ("catboost n_estimators=8", cat(cat_features=["shop"]), "catboost.cbm"),
        (cat(), cat(cat_features=["shop"]), "catboost.cbm"),
        (cat(cat_features=["shop"]), cat(cat_features=["shop"]), "catboost.cbm"),
        (hist(categorical_features=[False, True]), hist(), "estimator.skops"),
        (hist(), hist(), "estimator.skops"),
    ],
)
def test_native_categories_give_the_librarys_own_scores_before_and_after_saving(model, oracle, file):
    model = fit(model)
    assert scores(model) == pytest.approx(oracle.fit(FRAME, LABEL).predict_proba(FRAME)[:, 1], abs=1e-6)
    assert set(SerializedModel(model).files) == {"encoding.json", file}
    again = reloaded(model)
    assert np.array_equal(scores(again), scores(model))
    if file != "estimator.skops":
        own = again.fitted.contributions(again.preprocessor(TABLE[:3]))
        assert np.array_equal(contributions(again, TABLE[:3], {}, orders=1), own)
        assert again.fitted.importance(None).all()


@pytest.mark.parametrize(
    "pipeline",
    [
        make_pipeline(SimpleImputer(), StandardScaler(), lgbm()),
        make_pipeline(StandardScaler(), make_pipeline(lgbm())),
        passing_text(lgbm(), "default"),
        passing_text(lgbm(), "pandas"),
        passing_text(lgbm(), "polars"),
        make_pipeline(
            make_column_transformer((StandardScaler(), ["x"]), (OrdinalEncoder(), ["shop"])),
            lgbm(categorical_feature=[1]),
        ),
    ],
)
def test_categories_reach_the_last_step_of_a_pipeline(pipeline):
    model, scaled = fit(pipeline), FRAME.assign(x=((X - X.mean()) / X.std()).astype(np.float32))
    assert scores(model) == pytest.approx(lgbm().fit(scaled, LABEL).predict_proba(scaled)[:, 1])
    assert set(SerializedModel(model).files) == {"encoding.json", "steps.skops", "lightgbm.txt"}
    assert np.array_equal(scores(reloaded(model), TABLE[:1]), scores(model)[:1])
    assert (model.not_native, len(scores(model, TABLE[:0]))) == (None, 0)


def test_a_sampler_that_picks_rows_picks_their_categories():
    pipeline = resampling_pipeline(RandomUnderSampler(random_state=0), lgbm())
    assert scores(fit(pipeline)) == pytest.approx(pipeline.fit(FRAME, LABEL).predict_proba(FRAME)[:, 1])
    drawn = fit((lgbm(), {"resample": "random_under"}))
    assert scores(drawn) == pytest.approx(scores(fit(pipeline)), abs=0.01)


@pytest.mark.parametrize("booster", [lgbm(), xgb(), cat()])
def test_a_pipelines_sparse_output_stays_sparse(booster):
    columns = make_column_transformer(
        (OneHotEncoder(), ["shop"]), remainder="passthrough", sparse_threshold=1
    )
    pipeline = make_pipeline(columns, booster)
    found = scores(reloaded(fit(pipeline)))
    assert found == pytest.approx(pipeline.fit(TABLE, LABEL).predict_proba(TABLE)[:, 1], abs=1e-6)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        ("catboost iterations=3 resample=smote", "resample=smote"),
        (make_pipeline(PCA(), cat(cat_features=["shop"])), "PCA"),
        (resampling_pipeline(SMOTE(), xgb()), "SMOTE"),
        (CalibratedClassifierCV(lgbm(), cv=2), "inside another estimator"),
        (XGBRFClassifier(n_estimators=2, enable_categorical=True), "usual classifier"),
        ("tree categories=native", "no native categories"),
    ],
)
def test_a_model_that_cannot_get_its_categories_has_a_reason(model, reason):
    assert reason in fit(model).not_native


def test_target_encoding_is_silent_only_where_nothing_else_was_asked_for():
    plain = fit("lightgbm n_estimators=8")
    for model in (plain, fit((lgbm(), {"categories": "target"}))):
        assert (model.not_native, model.preprocessor.encoding) == (None, plain.preprocessor.encoding)
    assert np.array_equal(scores(model), scores(plain))
    assert fit(XGBClassifier(n_estimators=2)).preprocessor.encoding == plain.preprocessor.encoding
    with pytest.raises(ff.InputError, match="Did you mean native"):
        check_candidates(expand("boosted categories=nativ"))


def test_a_listed_column_may_be_a_number_but_must_be_a_feature():
    table = TABLE.with_columns(hour=pl.Series(CODE % 3))
    assert set(fit(cat(cat_features=["hour"]), table).preprocessor.encoding.levels) == {"shop", "hour"}
    with pytest.raises(ValueError, match=r"shops is not among the features.*Did you mean shop"):
        fit(cat(cat_features=["shops"]))


def test_levels_beyond_histogram_boostings_limit_are_pooled():
    assert list(fit(hist(max_bins=4)).preprocessor.encoding.levels["shop"]) == SHOPS[:3]


@pytest.mark.parametrize("model", [lgbm(), xgb(), cat(), hist(), passing_text(cat(), "default")])
def test_private_levels_are_not_stored_and_score_as_unseen_ones_and_codes_may_be_respelled(model):
    private = np.arange(ROWS) < 60
    table = TABLE.with_columns(shop=pl.when(pl.Series(private)).then(pl.lit("bivio")).otherwise("shop"))
    model = fit(model, table, cards=pl.Series(np.where(private, 0, np.arange(ROWS))))
    assert not any(b"bivio" in content for content in SerializedModel(model).files.values())
    new = pl.DataFrame({"x": 1.0, "shop": ["bivio", "never seen", "05", "5", "5.0"]})
    found = scores(reloaded(model), new)
    assert found[0] == found[1] != found[2] == found[3] == found[4]


def test_with_no_rare_levels_to_learn_from_an_unseen_one_scores_as_the_commonest():
    assert len(set(scores(fit(xgb()), pl.DataFrame({"x": 1.0, "shop": ["never seen", SHOPS[0]]})))) == 1


@pytest.mark.parametrize("cards", [None, pl.Series([None] * ROWS), pl.Series([None, *range(1, ROWS)])])
def test_copies_of_one_row_do_not_make_its_level_shared(cards):
    table = TABLE.with_columns(TABLE["shop"].clone().scatter(0, "bivio"))
    label = (np.arange(ROWS) % 100 == 0).astype(np.int8)
    model = fit(resampling_pipeline(RandomOverSampler(), lgbm()), table, label, cards=cards)
    assert sorted(model.preprocessor.encoding.levels["shop"]) == SHOPS


def test_a_subclass_of_pipeline_is_fitted_whole():
    class Undecided(Pipeline):
        def predict_proba(self, X):
            return np.full((len(X), 2), 0.5)

    steps = [("codes", make_column_transformer((OrdinalEncoder(), ["shop"]))), ("trees", lgbm())]
    assert set(scores(fit(Undecided(steps)))) == {0.5}


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_a_category_that_was_blank_in_training_may_be_filled_later(output):
    blank = TABLE.with_columns(shop=pl.lit(None, pl.String))
    model = reloaded(fit(passing_text(lgbm(), output), blank))
    assert np.array_equal(scores(model), scores(model, blank))


def test_a_selector_of_the_category_type_picks_the_categories():
    numbers, categories = (
        make_column_selector(**{f"dtype_{way}": "category"}) for way in ("exclude", "include")
    )
    columns = make_column_transformer((StandardScaler(), numbers), (OneHotEncoder(), categories))
    pipeline = make_pipeline(columns, xgb())
    found = scores(fit(pipeline, pandas=True))
    assert categories.dtype_include == "category"
    assert found == pytest.approx(pipeline.fit(FRAME, LABEL).predict_proba(FRAME)[:, 1], abs=1e-6)


def test_a_subclass_of_lightgbm_is_refused_the_text_that_would_abort_the_process():
    class Mine(LGBMClassifier):
        pass

    mine = Mine(n_estimators=2, n_jobs=1, verbose=-1)
    with pytest.raises(ValueError, match="cannot take text"):
        fit(mine)
    assert scores(fit(make_pipeline(make_column_transformer((OrdinalEncoder(), ["shop"])), mine))).any()


OLDER, NEWER = (FRAME[:1200], LABEL[:1200]), (FRAME[1200:], LABEL[1200:])


def lgbm_stopped(**params):
    probe = lgbm(99, early_stopping_rounds=3, **params).fit(*OLDER, eval_X=NEWER[0], eval_y=NEWER[1])
    return lgbm(probe.best_iteration_, **params)


def xgb_stopped():
    return xgb(
        xgb(99, early_stopping_rounds=3).fit(*OLDER, eval_set=[NEWER], verbose=False).best_iteration + 1
    )


def cat_stopped():
    probe = cat(99, early_stopping_rounds=3, learning_rate=0.5, cat_features=[1]).fit(*OLDER, eval_set=NEWER)
    return cat(probe.best_iteration_ + 1, learning_rate=0.5, cat_features=[1])


@pytest.mark.parametrize(
    ("model", "oracle"),
    [
        ("lightgbm n_estimators=99 n_iter_no_change=3 categories=native", lgbm_stopped),
        (lgbm(99, early_stopping_rounds=3, metric="auc"), lambda: lgbm_stopped(metric="auc")),
        (make_pipeline(SimpleImputer(), lgbm(99, early_stopping_round=3)), lgbm_stopped),
        ("xgboost n_estimators=99 early_stopping_rounds=3 categories=native", xgb_stopped),
        (xgb(99, callbacks=[EarlyStopping(rounds=3)]), xgb_stopped),
        ("catboost n_estimators=99 eta=0.5 early_stopping_rounds=3", cat_stopped),
        (cat(99, learning_rate=0.5, od_type="Iter", od_wait=3), cat_stopped),
    ],
)
def test_the_newest_fifth_chooses_the_rounds_of_a_fit_on_all_rows(model, oracle):
    oracle, model = oracle(), fit(model)
    assert oracle.get_params().get("n_estimators", oracle.get_params().get("iterations")) < 90
    expected = oracle.fit(FRAME, LABEL).predict_proba(FRAME)[:, 1]
    assert scores(reloaded(model)) == pytest.approx(expected, abs=1e-6)
    assert model.not_stopped is None


def test_the_held_out_rows_are_the_newest_and_teach_the_encoding_nothing(monkeypatch):
    (candidate,), seen = expand("lightgbm early_stopping_rounds=3 fraud_weight=4"), []
    monkeypatch.setattr(candidate.spec.backend, "stopped", lambda *arguments: seen.extend(arguments[2:]))
    new = np.arange(ROWS) >= 1200
    table = TABLE.with_columns(
        shop=pl.when(pl.Series(new & (LABEL == 1))).then(pl.lit("late")).otherwise("shop")
    )
    Training(table, LABEL, categories=["shop"]).fit(candidate)
    older, held_out = seen
    assert np.array_equal(older.X[:, 0], X[~new]) and np.array_equal(held_out.X[:, 0], X[new])
    assert not held_out.X[held_out.y == 1, 1].any()
    assert held_out.weight == pytest.approx(1 + 3 * held_out.y)


def test_the_rounds_go_by_time_and_not_by_the_order_of_the_file():
    model = "lightgbm n_estimators=60 learning_rate=0.3 early_stopping_rounds=3"
    runs = (quick(rows, models=model, folds=1) for rows in (orders(), orders().reverse()))
    first, second = (run.model.score(orders().tail(40))["score"] for run in runs)
    assert first.to_numpy() == pytest.approx(second.to_numpy())


def test_with_too_few_frauds_to_stop_on_all_rounds_are_fitted():
    label = LABEL * (np.arange(ROWS) < 700)
    assert newest(label) is None
    model = fit(lgbm(early_stopping_rounds=1), label=label)
    assert "under 10 frauds" in model.not_stopped
    assert np.array_equal(scores(model), scores(fit(lgbm(), label=label)))


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "catboost"])
def test_sizes_that_stop_early_share_no_fit(name):
    assert len(shared_fit_groups(expand(f"{name} n_estimators=5,50 early_stopping_rounds=3"))) == 2


def test_catboost_is_silent_seeded_and_writes_nothing_even_on_several_threads(capfd):
    noisy = CatBoostClassifier(
        iterations=9, verbose=1, thread_count=4, train_dir="mine", cat_features=["country"]
    )
    inside = VotingClassifier(
        [("cat", CatBoostClassifier(iterations=3, verbose=1, od_wait=2))], voting="soft"
    )
    models = ["catboost iterations=30 early_stopping_rounds=3", (noisy, {"depth": [2, 3]}), inside]
    run = quick(orders(), models=models, jobs=2, verbose=False)
    assert run.summary["error"].is_null().all()
    assert any(f.code == "not_stopped_early" and "VotingClassifier" in f.message for f in run.findings)
    assert capfd.readouterr() == ("", "")
    assert not list(Path().iterdir())
    first, same, other = (SerializedModel(fit(cat(), seed=seed)).files for seed in (1, 1, 2))
    assert first == same != other


@pytest.mark.parametrize("model", [cat(cat_features=["country"]), make_pipeline(StandardScaler(), xgb())])
def test_a_run_caches_saves_and_explains_an_own_booster(model, monkeypatch):
    run, new = quick(orders(), models=model, folds=1, no_cache=False), orders().tail(40)
    assert {each["feature"] for each in run.results["importance"][:3]} >= {"signal"}
    assert "country" in run.explain(run.scores["id"][0])["feature"]
    saved = ff.load(run.save("run"))
    assert saved.score(new, top_k=2).equals(run.model.score(new, top_k=2))
    assert (
        json.loads(Path("run/model/encoding.json").read_text())["encoding"]["levels"]["country"]["de"] % 1
        == 0
    )
    monkeypatch.setattr(Training, "fit", None)
    assert quick(orders(), models=model, folds=1, no_cache=False).scores.equals(run.scores)


def test_a_run_says_what_a_model_did_not_get_also_from_the_cache():
    models = [
        "lightgbm n_estimators=3 boosting=dart early_stopping=2 resample=smote categories=native,target"
    ]
    for _ in range(2):
        run = quick(orders(), models=models, folds=1, no_cache=False)
        assert {"categories_encoded", "not_stopped_early"} <= codes(run)
        assert "more" not in next(f.message for f in run.findings if f.code == "categories_encoded")
