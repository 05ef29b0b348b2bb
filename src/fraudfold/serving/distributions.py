"""How an input column's values were spread in training, and how far later rows have moved from that."""

import numpy as np
import polars as pl
from msgspec import Struct, structs

from fraudfold.columns import CARD, Array, literal_col
from fraudfold.data.shared_levels import people
from fraudfold.serving.input_profile import ColumnProfile, plain_level

MOST_LEVELS = 12
MOVED = 0.1  # the usual bound on the population stability index


class Distribution(Struct, frozen=True, omit_defaults=True):
    """The `shares` of blanks; then of each stretch between `cuts`, or of other levels and each of these."""

    people: int
    shares: tuple[float, ...] = ()
    cuts: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()

    @classmethod
    def of(cls, rows: pl.DataFrame, name: str, profile: ColumnProfile) -> "Distribution | None":
        """It names only levels that the profile does, and has deciles, to two digits, only where that has."""
        found = cls(rows.select(people(pl.col(CARD))).item())
        if profile.levels:
            counts = rows.select(level=plain_level(literal_col(name)))["level"].value_counts()
            shared = counts.filter(pl.col("level").is_in(profile.levels)).sort(
                "count", "level", descending=True
            )
            found = structs.replace(found, levels=tuple(shared["level"].head(MOST_LEVELS)))
        elif profile.sizes:
            deciles = np.nanquantile(_numbers(rows[name]), np.arange(1, 10) / 10)
            found = structs.replace(found, cuts=tuple(sorted({float(f"{each:.2g}") for each in deciles})))
        else:
            return None
        return structs.replace(found, shares=tuple(found._shares(rows[name]).round(4).tolist()))

    def shift(self, rows: pl.DataFrame, name: str) -> tuple[float, bool, str, float, float]:
        """The stability index, whether it is beyond chance, and the values whose share changed most.

        Their share in these rows and in training comes last.
        """
        now, then, count = (
            self._shares(rows[name]),
            np.array(self.shares),
            rows.select(people(pl.col(CARD))).item(),
        )
        floor, chance = 0.5 / min(count, self.people), 1 / count + 1 / self.people
        index = float(((now - then) * np.log((now + floor) / (then + floor))).sum())
        moved = index > MOVED + (len(now) + 3 * np.sqrt(2 * len(now))) * chance
        words = ["blank", "rare or new", *self.levels]
        if self.cuts:
            words = ["blank", *(f"above {cut:,.15g}" for cut in self.cuts)]
            now, then = (np.append(each[0], each[:1:-1].cumsum()[::-1]) for each in (now, then))
        most = int(np.argmax(abs(now - then)))
        return index, bool(moved), words[most], float(now[most]), float(then[most])

    def _shares(self, column: pl.Series) -> Array:
        if self.cuts:
            values = _numbers(column)
            # Nudged, so that a float32 which stands for a cut is not above it.
            cuts = np.array(self.cuts) + 1e-6 * np.abs(self.cuts)
            bins = np.where(np.isnan(values), 0, 1 + np.searchsorted(cuts, values))
        else:
            level = pl.select(plain_level(pl.lit(column))).to_series()
            bins = level.replace_strict(self.levels, range(2, len(self.levels) + 2), default=1).to_numpy()
            bins = bins * level.is_not_null().to_numpy()
        return np.bincount(bins, minlength=len(self.cuts or self.levels) + 2) / max(len(column), 1)


def _numbers(column: pl.Series) -> Array:
    return column.cast(pl.Float64, strict=False).to_numpy()
