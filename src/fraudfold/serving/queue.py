"""Each day's cards to investigate."""

import polars as pl

from fraudfold.columns import Array


def daily_queue(
    scored: pl.DataFrame, day: pl.Series, priority: Array, top_k: int
) -> tuple[pl.DataFrame, Array]:
    """The foremost transaction of each day's top unblocked cards, and their places in `scored`."""
    rows = (
        scored.with_columns(day=day, priority=priority)
        .with_row_index("place")
        .filter(~pl.col("blocked").fill_null(False))
    )
    rows = rows.sort("day", "priority", "place", descending=[False, True, False])
    if "card" in rows.columns:
        rows = rows.filter(pl.struct("day", "card").is_first_distinct() | pl.col("card").is_null())
    rows = rows.with_columns(rank=pl.int_range(1, pl.len() + 1).over("day")).filter(pl.col("rank") <= top_k)
    return rows.select("day", "rank", pl.exclude("day", "rank", "place", "priority", "blocked")), rows[
        "place"
    ].to_numpy()
