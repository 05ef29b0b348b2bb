import numpy as np
import polars as pl
import pytest
from histories import START
from replay import DAY

import fraudfold as ff


@pytest.fixture(scope="session")
def export():
    """Makes a light export. With `waits`, a function of a generator and a count, frauds have report times.

    With `labelled`, the labels were exported on that day.
    """

    def make(days, rows=6000, *, rate=0.05, cards=2000, waits=None, dates_only=False, seed=0, labelled=None):
        random = np.random.default_rng(seed)
        day = np.append(np.sort(random.uniform(0, days, rows - 1)), days - 1e-5)
        fraud = (random.random(rows) < rate) & (day < (labelled or days))

        def moment(values):
            return pl.lit(START) + pl.duration(seconds=pl.Series(values * DAY.total_seconds()).cast(pl.Int64))

        columns = {"time": moment(day // 1 if dates_only else day), "card": random.integers(cards, size=rows)}
        if waits:
            reported = day + waits(random, rows)
            fraud = (random.random(rows) < rate) & (reported < (labelled or days))
            columns["reported"] = pl.when(pl.Series(fraud)).then(moment(reported))
        frame = pl.select(**columns, fraud=fraud)
        return ff.read(
            frame, time="time", card="card", label="fraud", label_time="reported" if waits else None
        )

    return make
