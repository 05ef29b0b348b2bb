"""The options of the features."""

from collections.abc import Sequence
from dataclasses import dataclass

from fraudfold.durations import Duration
from fraudfold.options import Names, Options, option


@dataclass(frozen=True, kw_only=True)
class FeatureOptions(Options):
    features: Names = option("auto", "SET", "auto, columns, handbook, or names separated by commas.")
    windows: Duration | Sequence[Duration] = option(("1d", "7d", "30d"), "LENGTHS", "The history windows.")
    include: Names | None = option(None, "COL", "Use this column whatever screening says.", repeat=True)
    exclude: Names | None = option(None, "COL", "Do not use this column.", repeat=True)
