from datetime import datetime

import polars as pl

from fraudfold.columns import LABEL, REPORTED
from fraudfold.validation.label_timing import labels_as_of


def test_a_fraud_is_known_from_the_instant_of_its_report_unless_its_label_is_unknown():
    before, now, after = (datetime(2024, 1, day) for day in (1, 2, 3))
    rows = pl.DataFrame({LABEL: [1, 1, 1, 0, None], REPORTED: [before, now, after, None, before]})
    assert rows.select(labels_as_of(now))[LABEL].to_list() == [1, 1, 0, 0, 0]
