import lightgbm
import numpy as np
import polars as pl
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from payments import orders
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from fraudfold.models.candidates import shared_fit_groups
from fraudfold.models.catalogue import CATALOGUE
from fraudfold.models.encoding import Encoding
from fraudfold.models.imbalance import SAMPLERS, ImbalanceStrategy, undo_undersampling
from fraudfold.models.lightgbm_predict import Trees
from fraudfold.models.search import expand
from fraudfold.models.serialization import SerializedModel
from fraudfold.models.training import Training

TABLE = orders().select("amount", "signal", "gappy", "country")
LABEL = orders()["is_fraud"].to_numpy().astype(np.int8)
NUMBERS = TABLE.select("amount", "signal")
X = NUMBERS.to_numpy().astype(np.float32)


def scores(spec, table=NUMBERS, **options):
    model = Training(table, LABEL, **options).fit(expand(spec)[0])
    return model.scores(model.preprocessor(table))[0]


@pytest.mark.parametrize(
    ("spec", "oracle"),
    [
        ("tree max_depth=4", DecisionTreeClassifier(max_depth=4, random_state=0)),
        (
            "tree max_depth=4 fraud_weight=9",
            DecisionTreeClassifier(max_depth=4, class_weight={1: 9}, random_state=0),
        ),
        ("forest n_estimators=5", RandomForestClassifier(5, random_state=0)),
        ("logistic C=0.01", make_pipeline(StandardScaler(), LogisticRegression(C=0.01))),
        ("lightgbm", lightgbm.LGBMClassifier(verbose=-1, n_jobs=1, random_state=0)),
        (
            "lightgbm class_weight=balanced colsample_bytree=0.5",
            lightgbm.LGBMClassifier(
                class_weight="balanced", colsample_bytree=0.5, verbose=-1, n_jobs=1, random_state=0
            ),
        ),
        ("xgboost n_estimators=9", xgboost.XGBClassifier(n_estimators=9, n_jobs=1)),
    ],
)
def test_a_named_model_is_its_librarys_own(spec, oracle):
    assert scores(spec) == pytest.approx(oracle.fit(X, LABEL).predict_proba(X)[:, 1], abs=1e-6)


@pytest.mark.parametrize(
    "spec",
    [
        "lightgbm n_estimators=3,10,30 num_leaves=4,9 min_child_samples=5,900 subsample=0.7 subsample_freq=1",
        "boosted n_estimators=3,10 extra_trees=true,false max_bin=15,255",
        "forest n_estimators=2,5,9 fraud_weight=1,4",
        "xgboost n_estimators=3,10 subsample=0.7",
    ],
)
def test_shared_fits_give_the_very_scores_of_separate_ones(spec):
    training = Training(NUMBERS, LABEL)
    for family in shared_fit_groups(expand(spec)):
        model = training.fit(family[0])
        shared = model.scores(model.preprocessor(NUMBERS), [member.n_estimators for member in family])
        for member, score in zip(family, shared, strict=True):
            alone = Training(NUMBERS, LABEL).fit(member)
            assert np.array_equal(score, alone.scores(alone.preprocessor(NUMBERS))[0])


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(2, 40), st.booleans(), st.integers(1, 1200))
def test_the_block_walker_equals_lightgbm(seed, leaves, blanks_in_training, rows):
    random = np.random.default_rng(seed)
    train = random.normal(size=(600, 3)).round(seed % 4).astype(np.float32)
    label = train[:, 0] + random.normal(size=600) > 1
    train[random.random(train.shape) < 0.2 * blanks_in_training] = np.nan
    params = {
        "objective": "binary",
        "num_leaves": leaves,
        "verbosity": -1,
        "num_threads": 1,
        "min_data_in_leaf": 3,
    }
    booster = lightgbm.train(params, lightgbm.Dataset(train, label), 12)
    trees = Trees.parse(booster.model_to_string())
    edges = [*trees.threshold, *np.nextafter(trees.threshold, np.float32(9e37)), 0, np.nan, np.nan, np.nan]
    new = random.choice(np.array([e for e in edges if not 0 < abs(e) < 1e-30], dtype=np.float32), (rows, 3))
    for stop, found in zip((12, 1, 5), trees.scores(new, [12, 1, 5]), strict=True):
        assert found == pytest.approx(booster.predict(new, num_iteration=stop), rel=1e-15, abs=0)


def test_the_block_walker_takes_a_model_that_never_split():
    booster = lightgbm.train(
        {"objective": "binary", "verbosity": -1, "min_gain_to_split": 1e9}, lightgbm.Dataset(X, LABEL)
    )
    assert Trees.parse(booster.model_to_string()).scores(X, [1])[0] == pytest.approx(booster.predict(X))


@pytest.mark.parametrize(
    "unusual",
    [
        {"linear_tree": True},
        {"zero_as_missing": True},
        {"sigmoid": 2},
        {"boosting": "rf", "subsample": 0.5, "subsample_freq": 1},
    ],
)
def test_the_block_walker_leaves_unusual_models_to_lightgbm(unusual):
    matrix = np.where(X > 1, X, 0)
    booster = lightgbm.train(
        {"objective": "binary", "verbosity": -1} | unusual, lightgbm.Dataset(matrix, LABEL), 3
    )
    assert Trees.parse(booster.model_to_string()) is None


@pytest.mark.parametrize("name", CATALOGUE)
def test_every_model_takes_blanks_and_unseen_categories_and_survives_packing(name):
    model = Training(TABLE, LABEL, categories=["country"], negative_sample_rate=0.5).fit(expand(name)[0])
    new = pl.DataFrame(
        {
            "amount": [None, 1e200, 5.0],
            "signal": [0.0, None, 1.0],
            "gappy": [None] * 3,
            "country": ["never seen", None, "xx"],
        },
        schema=TABLE.schema,
    )
    (score,) = model.scores(model.preprocessor(new))
    assert ((score >= 0) & (score <= 1)).all()
    again = SerializedModel(SerializedModel(model).files).model
    assert np.array_equal(again.scores(again.preprocessor(new))[0], score)


def test_encodings_come_from_training_rows_alone():
    train = pl.DataFrame({"kind": ["risky"] * 20 + ["Safe"] * 60 + ["rare"], "x": [1.0] * 80 + [None]})
    encoding = Encoding.learn(train, np.array([1] * 20 + [0] * 60 + [1]), categories=["kind"], fill=True)
    matrix = encoding.matrix(
        pl.DataFrame({"kind": ["risky", "SAFE", "rare", "new"], "x": [None, 9.0, 9.0, 9.0]})
    )
    assert np.sign(matrix[:, 0]).tolist() == [1, -1, 0, 0]
    assert matrix[0, 1] == 1


def test_undersampling_is_undone_in_the_odds():
    assert undo_undersampling(np.array([0.0, 0.5, 1.0]), 0.1) == pytest.approx([0, 1 / 11, 1])


def test_balanced_weights_make_the_classes_equal():
    weight = ImbalanceStrategy(fraud_weight="balanced").weights(
        np.array([1, 0, 0, 0]), np.array([2.0, 1, 4, 5])
    )
    assert weight.tolist() == [10, 1, 4, 5]


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_every_sampler_raises_the_share_of_fraud_and_is_seeded(sampler):
    remedy = ImbalanceStrategy(resample=f"{sampler}:0.5")
    first, second = (remedy.rebalance(X[:1000], LABEL[:1000], 0) for _ in range(2))
    assert 0.25 < first[1].mean() < 0.45
    assert np.array_equal(first[0], second[0])
