"""Which segment, if any, has less of its fraud caught than chance can explain."""

from collections.abc import Iterator
from dataclasses import dataclass

from fraudfold.report.format import first_few, percent, plural
from fraudfold.report.sentences import segment_name
from fraudfold.results.schema import RunResult, Segment, Segments

# One side of the 95% that the intervals use, shared between all the segments compared.
FALSE_ALARMS = 0.025


@dataclass(frozen=True)
class _Contrast:
    """A segment's recall beside that of the rest of its column."""

    segment: Segment
    recall: float
    rest_recall: float
    rest_frauds: int

    def p_value(self, independent: float) -> float:
        """Fisher's exact test, with each fraud counting as that share of a separate incident."""
        from scipy.stats import fisher_exact  # slow to import, and only segments need it

        sides = (self.segment.frauds, self.recall), (self.rest_frauds, self.rest_recall)
        table = [[round(independent * frauds * share) for share in (hit, 1 - hit)] for frauds, hit in sides]
        return float(fisher_exact(table, alternative="less").pvalue)


def weak_segment_sentence(results: RunResult) -> str:
    """The weakest of the segments that are weak beyond chance, or that there is none."""
    if not (found := results.segments):
        return ""
    if not (contrasts := list(_contrasts(found))):
        return "No segment stands out: there are too few frauds to compare one with the rest."
    # The frauds of one card or terminal tend to be caught or missed together.
    independent = min(results.fraud_clusters / results.total("test", "frauds"), 1)
    weak = [each for each in contrasts if each.p_value(independent) < FALSE_ALARMS / len(contrasts)]
    if not weak:
        return (
            "No segment stands out: none with enough frauds trails the rest in frauds caught, beyond chance."
        )
    worst = min(weak, key=lambda each: each.recall)
    sentence = (
        f"The weak segment is “{segment_name(worst.segment, found)}”, where {percent(worst.recall)} of "
        f"{plural(worst.segment.frauds, 'fraud')} were caught, against {percent(worst.rest_recall)} "
        "elsewhere: a gap beyond chance."
    )
    others = [f"“{segment_name(each.segment, found)}”" for each in weak if each is not worst]
    return f"{sentence} Also weak: {first_few(others, 3)}." if others else sentence


def _contrasts(found: Segments) -> Iterator[_Contrast]:
    for segment in found.rows:
        rest = [each for each in found.rows if each.column == segment.column and each is not segment]
        caught, missed = sum(each.tp for each in rest), sum(each.fn for each in rest)
        if not segment.thin and segment.recall is not None and caught + missed:
            frauds = sum(each.frauds for each in rest)
            yield _Contrast(segment, segment.recall, caught / (caught + missed), frauds)
