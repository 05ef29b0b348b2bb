"""The options of the features."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from fraudfold.durations import Duration, parse_durations
from fraudfold.options import Names, Options, option

MOST_WINDOWS = 12


@dataclass(frozen=True, kw_only=True)
class FeatureOptions(Options):
    features: Names = option("auto", "SET", "auto, columns, handbook, or names separated by commas.")
    feature: Names | None = option(
        None,
        "NAME=EXPR",
        'Add a feature, such as "share = amount / limit" or "shops = distinct(shop) by card over 1d".',
        repeat=True,
    )
    windows: Duration | Sequence[Duration] = option(("1d", "7d", "30d"), "LENGTHS", "The history windows.")
    include: Names | None = option(None, "COL", "Use this column whatever screening says.", repeat=True)
    exclude: Names | None = option(None, "COL", "Do not use this column.", repeat=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.window_lengths()

    def window_lengths(self) -> tuple[timedelta, ...]:
        """The history windows, shortest first."""
        return parse_durations(self.windows, "--windows", most=MOST_WINDOWS)


def baseline_window(windows: Sequence[timedelta]) -> timedelta:
    """How far back what is usual goes."""
    return 2 * windows[-1]
