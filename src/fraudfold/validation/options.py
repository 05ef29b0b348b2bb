"""The options of the plan. None is left to the planner."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, NamedTuple

from fraudfold.durations import Duration, parse_duration
from fraudfold.errors import InputError, check_count, suggest
from fraudfold.options import Options, option

STRATEGIES = ("prequential", "training", "holdout", "repeated", "shuffled")
MOST_FOLDS = 500


class Durations(NamedTuple):
    """The options that are lengths of time, parsed; None where they are open, expanding or off."""

    delay: timedelta | None
    test: timedelta | None = None
    block: timedelta | None = None
    train: timedelta | None = None


def _parsed(value: Duration | None, flag: str, no_length: str | None = None) -> timedelta | None:
    return None if value is None or value == no_length else parse_duration(value, flag)


@dataclass(frozen=True, kw_only=True)
class DelayOptions(Options):
    delay: Duration | None = option(
        None, "LENGTH", "How long before silence counts as genuine. Default: as the labels show, or 7d."
    )
    as_of: str | date | None = option(
        None, "TIME", "When the labels were exported. Default: the newest report or transaction."
    )

    def __post_init__(self) -> None:
        self.durations()
        super().__post_init__()

    def durations(self) -> Durations:
        return Durations(_parsed(self.delay, "--delay"))


@dataclass(frozen=True, kw_only=True)
class WindowOptions(DelayOptions):
    test: Duration | None = option(
        None, "LENGTH", "Each assessed window. Default: 7d, or longer where fraud is scarce."
    )
    folds: int | None = option(None, "N", "Folds in each stage. Default: 4, or as many as fit.")
    test_start: str | date | None = option(
        None, "TIME", "The start of the test stage. Default: as late as mature labels allow."
    )
    block: Duration | None = option("7d", "LENGTH", "How long a reported fraud blocks its card, or off.")

    def __post_init__(self) -> None:
        if self.folds is not None:
            check_count(self.folds, "--folds", most=MOST_FOLDS)
        super().__post_init__()

    def durations(self) -> Durations:
        delay = super().durations().delay
        return Durations(delay, _parsed(self.test, "--test"), _parsed(self.block, "--block", "off"))


@dataclass(frozen=True, kw_only=True)
class SplitOptions(WindowOptions):
    train: Duration | None = option(
        None,
        "LENGTH",
        "Each training window, or all. Default: the longest that fits, up to 26w or 300 frauds.",
    )
    validation: Any = option(
        None,
        "KIND",
        f"One of {', '.join(STRATEGIES)}. Default: prequential, or training where the file is too short.",
        python="Or a scikit-learn splitter.",
    )
    sample: float = option(0.7, "SHARE", "The share of each class that a repeated fold trains on.")

    def __post_init__(self) -> None:
        super().__post_init__()
        kind = self.validation
        if isinstance(kind, str) and kind not in STRATEGIES:
            raise InputError(f"`--validation {kind}` is unknown. {suggest(kind, STRATEGIES)}")
        if not isinstance(kind, str | None) and (not hasattr(kind, "split") or hasattr(kind, "delay")):
            raise InputError(
                f"validation takes one of {', '.join(STRATEGIES)} or a scikit-learn splitter. For folds in "
                "time, pass train, delay, test, folds and test_start to backtest itself."
            )
        if kind == "holdout" and (self.folds or 1) > 1:
            raise InputError(f"`--validation holdout` has one fold, not {self.folds}. Drop it, or --folds.")
        if not 0 < self.sample <= 1:
            raise InputError(f"`--sample {self.sample}` must be above 0 and at most 1, such as 0.7.")

    def durations(self) -> Durations:
        return super().durations()._replace(train=_parsed(self.train, "--train", "all"))

    @property
    def in_time(self) -> bool:
        return isinstance(self.validation, str | None) and self.validation != "shuffled"
