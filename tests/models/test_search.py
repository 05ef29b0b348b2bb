import pytest
from scipy.stats import expon, loguniform, randint, uniform
from sklearn.tree import DecisionTreeClassifier

from fraudfold import InputError
from fraudfold.models.candidates import shared_fit_groups
from fraudfold.models.checks import check_candidates
from fraudfold.models.search import as_text, expand


def names(*args, **options):
    return [candidate.name for candidate in expand(*args, **options)]


def test_a_grid_is_every_combination_in_the_order_written():
    found = expand("tree max_depth=2, None criterion = gini,entropy")
    assert [candidate.params for candidate in found] == [
        {"max_depth": depth, "criterion": criterion}
        for depth in (2, None)
        for criterion in ("gini", "entropy")
    ]
    assert found[0].name == "tree max_depth=2 criterion=gini"


@pytest.mark.parametrize(
    "models",
    [
        "tree max_depth=2,3",
        "TREE max_depth=2..3",
        ["tree max_depth=2", "tree max_depth=3", "tree max_depth=2"],
        ("tree", {"max_depth": [2, 3]}),
        {"tree": {"max_depth": range(2, 4)}},
        {"tree": (DecisionTreeClassifier(), [{"max_depth": [2]}, {"max_depth": 3}])},
    ],
)
def test_one_search_can_be_written_in_many_ways(models):
    assert names(models) == ["tree max_depth=2", "tree max_depth=3"]


def test_two_unnamed_estimators_of_one_class_both_compete():
    assert len(set(names([DecisionTreeClassifier(max_depth=1), DecisionTreeClassifier(max_depth=2)]))) == 2


def test_a_random_search_is_seeded_and_its_names_can_be_typed_again():
    spec = "lightgbm learning_rate=0.01..0.3 num_leaves=4..64"
    drawn = expand(spec, search=8, seed=3)
    assert len(drawn) == 8
    assert names(spec, search=8, seed=3) == [c.name for c in drawn] != names(spec, search=8, seed=4)
    assert all(0.01 <= c.params["learning_rate"] <= 0.3 and 4 <= c.params["num_leaves"] <= 64 for c in drawn)
    assert [expand(c.name)[0].params for c in drawn] == [c.params for c in drawn]


@pytest.mark.parametrize(
    "models",
    [
        {"logistic": {"C": loguniform(0.01, 10), "fraud_weight": [1, "balanced"]}},
        {"logistic": {"C": uniform(0.01, 1)}},
        {"logistic": {"C": loguniform(1, 2), "tol": expon()}},
        {"tree": {"max_depth": randint(2, 30)}},
        ("tree", [{"max_depth": range(2, 30)}, {"min_samples_leaf": range(2, 30)}]),
        ["tree max_depth=2..30", "logistic C=0.01..1"],
    ],
)
def test_a_search_written_out_for_run_toml_draws_the_same_candidates(models):
    assert names(as_text(models, expand(models, search=5)), search=5) == names(models, search=5)


@pytest.mark.parametrize("value", [[1, 0], "1,0", {1: 5}])
def test_a_value_that_text_cannot_hold_is_not_rerun_as_another(value):
    models = {"lightgbm": {"monotone_constraints": [value]}}
    with pytest.raises(InputError, match="passed in from Python"):
        expand(as_text(models, expand(models)))


def test_a_huge_grid_can_be_sampled_but_not_listed():
    spec = "tree max_depth=1..1000 min_samples_leaf=1..1000 max_leaf_nodes=2..1000"
    assert len(expand(spec, search=3)) == 3
    with pytest.raises(InputError, match=r"999,000,000 candidates.*search="):
        expand(spec)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("tre", "Did you mean tree"),
        ("tree max_dept=3", "Did you mean max_depth"),
        ("tree max_depth", "Cannot read max_depth"),
        ("tree max_depth=2 max_depth=3", "once"),
        ("tree max_depth=deep", "max_depth.*deep"),
        ("lightgbm num_leaves=1", "num_leaves"),
        ("lightgbm num_leafs=3", "Did you mean num_leaf"),
        ("lightgbm machines=localhost:1", "no parameter machines"),
        ("xgboost depth=3", "no parameter depth"),
        ("logistic C=0.1..1", "search="),
        ("tree fraud_weight=-1", "above 0"),
        ("tree keep_genuine=2", "at most 1"),
        ("tree resample=smot", "Did you mean smote"),
        ("tree resample=smote:3", "up to 1"),
        ("tree features=everything", "features=everything"),
        (DecisionTreeClassifier, "not a model"),
    ],
)
def test_mistakes_are_named_before_any_data_is_read(spec, message):
    with pytest.raises(InputError, match=message):
        check_candidates(expand(spec))


@pytest.mark.parametrize(
    ("spec", "fits"),
    [
        ("lightgbm num_leaves=7,31 n_estimators=50,100,200", 2),
        ("forest n_estimators=5,10", 1),
        ("xgboost n_estimators=5,10 fraud_weight=1,5", 2),
        ("lightgbm boosting_type=dart n_estimators=5,10", 2),
        ("lightgbm boosting=DART n_estimators=5,10", 2),
        ("lightgbm num_iterations=7 n_estimators=5,10", 2),
        ("tree max_depth=2,3,4", 3),
    ],
)
def test_only_ensembles_whose_first_trees_are_a_smaller_fit_are_shared(spec, fits):
    assert len(shared_fit_groups(expand(spec))) == fits
