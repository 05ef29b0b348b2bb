"""Hypothesis' source of small scored data, rich in ties and awkward weights."""

import numpy as np
from hypothesis import strategies as st

_ROW = st.fixed_dictionaries(
    {
        "y": st.integers(0, 1),
        "score": st.integers(-3, 8).map(lambda step: step / 4),
        "weight": st.sampled_from([0.0, 0.1, 0.3, 1.0, 2.0, 7.5]),
        "amount": st.sampled_from([-20.0, 0.0, 1.1, 10.0, 250.0, float("nan")]),
        "card": st.integers(0, 7),
        "day": st.integers(0, 3),
    }
)


@st.composite
def scored_rows(draw):
    """Columns by name, with both classes present. Weights are absent, by class, or by row."""
    rows = draw(st.lists(_ROW, min_size=2, max_size=40))
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    columns["y"][:2] = 1, 0
    columns["weight"][:2] += 0.1
    columns["weight"] = draw(st.sampled_from([None, np.where(columns["y"], 1.0, 0.3), columns["weight"]]))
    return columns


def weights(rows):
    return np.ones(len(rows["y"])) if rows["weight"] is None else rows["weight"]
