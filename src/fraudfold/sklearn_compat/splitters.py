"""Folds in time as scikit-learn splitters."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field
from datetime import date
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudfold.columns import CARD, LABEL, REPORTED, ROW, TIME
from fraudfold.data.parse.timezones import clock_time
from fraudfold.durations import Duration, format_time
from fraudfold.errors import InputError
from fraudfold.sklearn_compat.frames import CLOCK_OPTIONS, transactions_of
from fraudfold.validation.folds import Fold, Schedule, Split, split_rows
from fraudfold.validation.label_timing import LabelTiming, frauds_of
from fraudfold.validation.options import SplitOptions
from fraudfold.validation.period import Period
from fraudfold.validation.planner import check_whole_days


@dataclass(frozen=True)
class Prequential:
    """Deploy a model at `start` and again after every `test` window, `folds` times in all.

    Use it as ``cv`` in `GridSearchCV`, `RandomizedSearchCV` or `cross_validate`. X is a pandas or Polars
    frame that holds the time and card columns; the splits are positions in it, whatever its index or order.

    Args:
        time: The column of transaction times.
        card: The column of cards. With it, cards with a reported fraud are left out of assessed days.
        start: The start of the first assessed window.
        train: The length of each training window, or ``"all"``.
        delay: How long labels take; training ends this long before each assessed window.
        test: The length of each assessed window.
        folds: The number of splits.
        block: How long before deployment a report still blocks its card, or ``"off"``.
        timezone, time_unit, date_order, time_format: How times are written, as for `read`.
    """

    _: KW_ONLY
    time: str
    start: str | date
    card: str | None = None
    train: Duration = "7d"
    delay: Duration = "7d"
    test: Duration = "7d"
    folds: int = 4
    block: Duration | None = "7d"
    timezone: str | None = None
    time_unit: str | None = None
    date_order: str | None = None
    time_format: str | None = None
    sample: ClassVar[float | None] = None
    _strategy: ClassVar[str] = "prequential"

    def __post_init__(self) -> None:
        self._options()
        for name in ("start", "train", "delay", "test", "folds"):
            if getattr(self, name) is None:
                raise InputError(f"{type(self).__name__} plans nothing, so {name} cannot be None. Give it.")
        clock_time(self.start, None, "--start")

    def _options(self) -> SplitOptions:
        sample = 1 if self.sample is None else self.sample
        lengths: dict[str, Any] = {name: getattr(self, name) for name in ("train", "delay", "test", "block")}
        return SplitOptions(validation=self._strategy, folds=self.folds, sample=sample, **lengths)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of splits."""
        return self.folds

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
        """Yield positions to train on and to assess, in time order."""
        durations = self._options().durations()
        delay, test, block, train = durations
        if y is None and (self.sample or (self.card and block)):
            raise InputError(
                f"{type(self).__name__} needs y, to block cards and sample classes. Call split(X, y)."
            )
        clock = {name: getattr(self, name) for name in CLOCK_OPTIONS}
        tx = transactions_of(X, y, time=self.time, card=self.card, **clock)
        assert tx.first and delay and test
        start = clock_time(self.start, tx.timezone, "--start")
        if tx.dates_only:
            check_whole_days("X", durations._asdict(), start, Period(), start_name="start")
        labelled = LabelTiming(delay, tx.dates_only).apply(tx.rows).filter(pl.col(LABEL).is_not_null())
        rows, frauds = labelled.select(ROW, TIME, CARD, LABEL, REPORTED).collect(), frauds_of(labelled)
        schedule = Schedule(delay, self.folds, test, train or tx.first, start, block, self.sample)
        folds = schedule.stage_folds("test")
        splits = [split_rows(fold, rows, frauds) for fold in folds]
        for fold, split in zip(folds, splits, strict=True):
            _check(fold, split, labelled=y is not None)
        position = rows[ROW].to_numpy().astype(np.intp)
        for split in splits:
            yield position[split.train], position[split.assess]


@dataclass(frozen=True, kw_only=True)
class HoldOut(Prequential):
    """One training window and one assessed window. The arguments are those of `Prequential`."""

    folds: int = field(default=1, repr=False)
    _strategy: ClassVar[str] = "holdout"


@dataclass(frozen=True, kw_only=True)
class RepeatedHoldOut(Prequential):
    """One assessed window, and `folds` fits that each train on the share `sample` of each class."""

    sample: float = 0.7  # type: ignore[misc]


def _check(fold: Fold, split: Split, *, labelled: bool) -> None:
    """A window without fraud scores NaN, and one NaN makes a search pick its first candidate."""
    training = "training", split.train_label, fold.train_start, fold.train_end
    assessed = "assessed", split.assess_label, fold.start, fold.end
    for name, label, start, end in (training, assessed):
        if not len(label) or (labelled and not label.any()):
            raise InputError(
                f"The {name} window of fold {split.index + 1}, {format_time(start)} to {format_time(end)}, "
                f"has {len(label):,} rows and no fraud. Move start, lengthen the window or use fewer folds."
            )
