import numpy as np
import polars as pl
import pytest

from fraudfold.metrics import average_precision
from fraudfold.models.encoding import cross_fitted
from fraudfold.models.search import expand
from fraudfold.models.training import Training

ROWS = 30_000
RANDOM = np.random.default_rng(0)
X, LUCK = RANDOM.normal(size=2 * ROWS), RANDOM.random(2 * ROWS)
TOWN, POSTCODE, CHANNEL = (RANDOM.integers(levels, size=2 * ROWS) for levels in (100, 1000, 4))
RISK = RANDOM.normal(size=100)[TOWN]


def labelled(log_odds):
    return (1 / (1 + np.exp(4.5 - log_odds)) > LUCK).astype(np.int8)


def fitted(label, spec="boosted n_estimators=40 learning_rate=0.15 colsample_bytree=1.0", **categories):
    """Average precision on the later half, and each column's share of the importance."""
    table = pl.DataFrame({"x": X} | {name: level.astype(str) for name, level in categories.items()})
    model = Training(table[:ROWS], label[:ROWS], categories=list(categories)).fit(expand(spec)[0])
    (score,) = model.scores(model.preprocessor(table[ROWS:]))
    importance = model.fitted.importance(None)
    return average_precision(label[ROWS:], score), importance / importance.sum()


def test_categories_of_pure_noise_cost_little_and_matter_little():
    label = labelled(1.3 * X)
    found, shares = fitted(label, postcode=POSTCODE, town=TOWN)
    assert found > 0.9 * fitted(label)[0]
    assert shares[0] > 0.8


def test_the_frauds_of_one_incident_do_not_make_its_postcode_a_signal():
    label, postcode = labelled(1.3 * X), POSTCODE.copy()
    frauds = np.flatnonzero(label)
    postcode[frauds] = postcode[frauds[np.arange(len(frauds)) // 5 * 5]]
    found, shares = fitted(label, postcode=postcode)
    assert found > 0.8 * fitted(label)[0]
    assert shares[0] > 0.6


def test_an_informative_category_keeps_its_value():
    label = labelled(X + RISK)
    assert fitted(label, town=TOWN)[0] > 0.8 * average_precision(label[ROWS:], (X + RISK)[ROWS:])


def test_deep_trees_can_tell_apart_levels_that_are_equally_risky():
    log_odds = 1.5 * X * np.where(CHANNEL % 2, 1, -1)
    label = labelled(log_odds)
    found, _ = fitted(label, "lightgbm n_estimators=30 min_child_samples=100", channel=CHANNEL)
    assert found > 0.8 * average_precision(label[ROWS:], log_odds[ROWS:])


def test_a_file_sorted_by_label_does_not_show_it_through_the_folds():
    label = np.sort(labelled(X))
    values = cross_fitted(pl.Series("town", TOWN), label, None).to_numpy()
    assert abs(values[label == 1].mean() - values[label == 0].mean()) < 0.05


@pytest.mark.parametrize(
    "sampling",
    [{"negative_sample_rate": 0.1}, {"weight": np.repeat([1.0, 10, 1, 10], [30, 27, 10, 93])}],
    ids=list,
)
def test_levels_are_those_of_the_whole_traffic_when_genuine_rows_are_sampled(sampling):
    def levels(counts, **options):
        table = pl.DataFrame({"channel": np.repeat(["web", "web", "till", "till"], counts)})
        training = Training(table, np.repeat([1, 0, 1, 0], counts), categories=["channel"], **options)
        return training.fit(expand("tree")[0]).preprocessor.encoding.levels["channel"]

    assert levels([30, 27, 10, 93], **sampling) == pytest.approx(levels([30, 270, 10, 930]))
