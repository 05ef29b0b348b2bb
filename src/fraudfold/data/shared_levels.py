"""The levels of a category that many people share, which are the only ones that a run hands on."""

import polars as pl

FEWEST_PEOPLE = 3  # the usual least cell of published tables. More costs accuracy on local shops' postcodes


def people(card: pl.Expr) -> pl.Expr:
    """How many people some rows belong to: one for each card, and one for each row without."""
    return card.drop_nulls().n_unique() + card.null_count()


def person_numbers(cards: pl.Series | None, rows: int) -> pl.Series:
    """A number for each row's card, and one of its own for each row without.

    >>> person_numbers(pl.Series(["b", None, "b", None]), 4).to_list()
    [-1, 1, -1, 3]
    """
    own = pl.int_range(rows, eager=True)
    if cards is None or cards.null_count() == rows:
        return own
    return (-cards.rank("dense").cast(pl.Int64)).fill_null(own)


def shared_levels(
    column: pl.Series, cards: pl.Series | None, *, rows: int = 1, fewest: int = FEWEST_PEOPLE
) -> pl.Series:
    """The levels, in order, that have so many rows and people, or everyone if there are fewer people.

    >>> towns = pl.Series(["Bern"] * 20 + ["Bivio"] * 20)
    >>> shared_levels(towns, pl.Series([*range(20)] + [0] * 20)).to_list()
    ['Bern']
    """
    table = pl.DataFrame({"level": column}).with_columns(
        card=pl.lit(None, pl.Int8) if cards is None else cards
    )
    holders = people(pl.col("card"))
    fewest = min(fewest, table.select(holders).item())
    levels = table.group_by("level").agg(shared=(holders >= fewest) & (pl.len() >= rows))
    return levels.filter("shared")["level"].drop_nulls().sort()
