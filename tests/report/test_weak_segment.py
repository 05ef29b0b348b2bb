import pytest
from msgspec import structs

from fraudfold.report.html.page import page
from fraudfold.report.terminal.console import plain_text
from fraudfold.report.terminal.summary import outcome
from fraudfold.report.weak_segment import weak_segment_sentence


def segmented(run, *, together=1, **columns):
    """The run's results with these segments, each as (caught, missed), and `together` frauds an incident."""
    results = run.typed()
    rows = [
        structs.replace(
            results.segments.rows[0],
            column=column,
            value=f"s{place}",
            tp=tp,
            fn=fn,
            frauds=tp + fn,
            recall=tp / (tp + fn) if tp + fn else None,
            thin=tp + fn < 30,
        )
        for column, counts in columns.items()
        for place, (tp, fn) in enumerate(counts)
    ]
    segments = structs.replace(results.segments, column=", ".join(columns), rows=rows)
    return structs.replace(
        results, segments=segments, fraud_clusters=results.total("test", "frauds") / together
    )


def test_the_page_and_the_terminal_name_the_weak_segment(swept, visit):
    results = segmented(swept, channel=[(80, 20), (10, 40), (0, 5), (0, 0)])
    said = "The weak segment is “s1”, where 20% of 50 frauds were caught, against 76% elsewhere"
    assert said in visit(page(results)).tab.inner_text("#segments")
    assert said in " ".join(plain_text(outcome(results)).split())


@pytest.mark.parametrize(
    ("counts", "why"),
    [
        ([(80, 20), (37, 13)], "chance"),
        ([(80, 20), (0, 29)], "chance"),
        ([(0, 100), (0, 100)], "chance"),
        ([(20, 0), (0, 20)], "too few frauds"),
        ([(10, 90), (0, 0)], "too few frauds"),
    ],
)
def test_a_small_gap_or_a_thin_segment_does_not_stand_out(swept, counts, why):
    sentence = weak_segment_sentence(segmented(swept, channel=counts))
    assert sentence.startswith("No segment stands out") and why in sentence


def test_a_gap_counts_for_less_among_many_segments_or_where_frauds_come_together(swept):
    two, thirty = [(32, 18), (1160, 290)], [(32, 18), *[(40, 10)] * 29]
    assert "is “s0”" in weak_segment_sentence(segmented(swept, channel=two))
    assert "No segment" in weak_segment_sentence(segmented(swept, channel=thirty))
    assert "No segment" in weak_segment_sentence(segmented(swept, channel=two, together=5))


def test_each_column_is_compared_within_itself_and_other_weak_segments_follow(swept):
    sentence = weak_segment_sentence(segmented(swept, a=[(90, 10), (10, 90)], b=[(20, 80), (80, 20)]))
    assert "is “a: s1”, where 10% of 100 frauds were caught, against 90% elsewhere" in sentence
    assert sentence.endswith("Also weak: “b: s0”.")
