import pytest
from late_labels import world

import fraudfold as ff
from fraudfold.report.format import percent
from fraudfold.report.sentences import maturity_sentence
from fraudfold.results.schema import MaturitySummary


@pytest.mark.parametrize(
    ("report_times", "source", "evidence"),
    [(True, "measured", "incidents"), (False, "inferred", "falls off")],
)
def test_the_sentence_gives_the_evidence_and_the_bound_beside_the_share(report_times, source, evidence):
    plan = ff.inspect(world(0, 180, 20, median=8, size=2, report_times=report_times).tx).results["plan"]
    maturity = plan["maturity"]
    assert plan["delay_source"] == source
    assert 0 < maturity["missing"] < maturity["missing_at_most"] < 0.5
    sentence = maturity_sentence(MaturitySummary(**maturity))
    assert evidence in sentence
    assert sentence.endswith(f"and perhaps {percent(maturity['missing_at_most'])}.")
