from dataclasses import MISSING, fields

import pytest
from msgspec import structs

from fraudfold import metrics
from fraudfold.metrics.registry import METRICS, needing, ranking_metrics, title
from fraudfold.results.schema import Point


def test_the_registry_and_both_points_have_the_same_metrics_and_the_same_optional_ones():
    listed = [
        ("threshold", True),
        *((name, name in needing("threshold", [])) for name in needing("threshold")),
    ]
    assert [(each.name, each.default is MISSING) for each in fields(metrics.OperatingPoint)] == listed
    assert [(each.name, each.required) for each in structs.fields(Point)] == listed


@pytest.mark.parametrize("absent", ["amounts", "alert_cost", "days", "cards", "unknown", "decline"])
def test_a_metric_is_missing_just_where_something_it_needs_is(absent, payments):
    given = {"amount": payments["amount"], "alert_cost": 3, "days": 14, "card": payments["card"]}
    given["unknown"] = payments["amount"] > 100
    given["decline"] = abs(payments["amount"])
    del given[{"amounts": "amount", "cards": "card"}.get(absent, absent)]
    point = metrics.at_threshold(payments["y"], payments["score"], 0.2, **given)
    expected = [name for name in needing("threshold") if absent not in METRICS[name].needs]
    assert list(point.as_dict()) == ["threshold", *expected]


def test_daily_metrics_are_named_by_their_k():
    assert ranking_metrics([5, 20], cards=False) == [
        "roc_auc",
        "average_precision",
        "precision@5",
        "precision@20",
    ]


def test_a_title_is_the_name_with_spaces_unless_the_registry_has_another():
    names = "roc_auc", "value_recall", "card_recall@5", "not_a_metric"
    assert [title(name) for name in names] == ["ROC AUC", "value recall", "card recall@5", "not a metric"]
