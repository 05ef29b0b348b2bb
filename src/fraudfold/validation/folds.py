"""A fold as instants, and the rows that those instants select."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudfold.columns import CARD, LABEL, REPORTED, TIME
from fraudfold.validation.label_timing import labels_as_of
from fraudfold.validation.period import Period

Stage = Literal["validation", "test"]
STAGES: tuple[Stage, ...] = ("validation", "test")
Positions = NDArray[np.uint32]
Labels = NDArray[np.int8]


@dataclass(frozen=True)
class Fold:
    """A model deployed at `start`: trained on [train_start, train_end) and assessed on [start, end).

    A validation fold may instead lie inside its training window. It then trains on the rest of that window,
    with the labels that it is assessed with.

    Attributes:
        block_start: Frauds reported from here on block their cards; None blocks nothing.
        labels_as_of: Assessed labels are as known at this time; None for final labels.
        train_share: The share of each class to train on, drawn with `index` as the seed.
        recent: The latest stretch before deployment, which is not trained on. The fit's scores there show
            its scale.
        immature_end: Where training ends for a candidate that also learns from immature rows.
    """

    stage: Stage
    index: int
    train_start: datetime
    train_end: datetime
    start: datetime
    end: datetime
    block_start: datetime | None = None
    labels_as_of: datetime | None = None
    train_share: float | None = None
    recent: tuple[datetime, datetime] | None = None
    immature_end: datetime | None = None

    @property
    def trained_on(self) -> pl.Expr:
        """Whether a row is one to train on."""
        window = pl.col(TIME).is_between(self.train_start, self.train_end, closed="left")
        held_out = pl.col(TIME).is_between(self.start, self.end, closed="left")
        return window & ~held_out & pl.col(LABEL).is_not_null()

    @property
    def trained_at(self) -> datetime:
        """Training labels are as known at this time."""
        return self.labels_as_of if self.labels_as_of and self.start < self.train_end else self.start


@dataclass(frozen=True, eq=False)
class Split:
    """Positions of the rows to train on and to assess, with the labels that each may use.

    `unknown` of the assessed rows have no label, and stand as 0 here. They still raise alerts.

    Attributes:
        after_training: The first position after the training window.
        immature: The split of the same fold with its training window run on to its `immature_end`.
    """

    stage: Stage
    index: int
    train: Positions
    train_label: Labels
    assess: Positions
    assess_label: Labels
    fold: Fold | None = None
    blocked: int = 0
    blocked_frauds: int = 0
    not_drawn: int = 0
    unknown: int = 0
    recent: Positions = field(default_factory=lambda: np.empty(0, np.uint32))
    after_training: int = 0
    immature: "Split | None" = None

    def training(self, *, immature: bool) -> "Split":
        """As a candidate sees it. Recent rows that it trains on cannot show its scale, and are left out."""
        if not (longer := immature and self.immature):
            return self
        recent = self.recent[self.recent >= longer.after_training]
        return replace(longer, assess=self.assess, assess_label=self.assess_label, recent=recent)

    @property
    def train_rows(self) -> int:
        """The size of the training window, counting genuine rows that no candidate draws."""
        return len(self.train) + self.not_drawn

    @property
    def trainable(self) -> bool:
        """Whether the training rows hold both classes."""
        return 0 < self.train_label.sum() < len(self.train)


@dataclass(frozen=True)
class Schedule:
    """Two stages, one delay apart: consecutive windows or, with `train_share`, repeats of one.

    `train` is the length of a sliding training window, or the fixed start of an expanding one. With
    `edges`, the validation folds are the blocks between those, inside the first test fold's training window.
    """

    delay: timedelta
    folds: int
    test: timedelta
    train: timedelta | datetime
    test_start: datetime
    block: timedelta | None = None
    train_share: float | None = None
    recent: timedelta | None = None
    edges: tuple[datetime, ...] | None = None
    period: Period = field(default_factory=Period)

    @property
    def stage_length(self) -> timedelta:
        return self.test if self.train_share else self.folds * self.test

    def start(self, stage: Stage) -> datetime:
        before = self.period.gap(self.delay) + self.stage_length
        return self.test_start if stage == "test" else self.period.shift(self.test_start, -before)

    def train_start(self, train_end: datetime) -> datetime:
        return self.train if isinstance(self.train, datetime) else self.period.shift(train_end, -self.train)

    def stage_folds(self, stage: Stage) -> list[Fold]:
        if stage == "validation" and self.edges is not None:
            windows = enumerate(pairwise(self.edges))
            return [self._fold(stage, index, *window, deployed=self.test_start) for index, window in windows]
        first, shift = self.start(stage), self.period.shift
        starts = enumerate(
            shift(first, (0 if self.train_share else n) * self.test) for n in range(self.folds)
        )
        return [self._fold(stage, n, start, shift(start, self.test), deployed=start) for n, start in starts]

    def _fold(self, stage: Stage, index: int, start: datetime, end: datetime, *, deployed: datetime) -> Fold:
        shift = self.period.shift
        train_end = shift(deployed, -self.period.gap(self.delay))
        return Fold(
            stage,
            index,
            train_start=self.train_start(train_end),
            train_end=train_end,
            start=start,
            end=end,
            block_start=start - self.block if self.block else None,
            labels_as_of=self.test_start if stage == "validation" else None,
            train_share=self.train_share,
            recent=(shift(start, -self.recent), start) if self.recent and stage == "test" else None,
        )


def split_rows(fold: Fold, rows: pl.DataFrame, frauds: pl.DataFrame) -> Split:
    """Apply a fold to rows in time order. `frauds` are the reports that block cards."""

    def between(start: datetime, end: datetime) -> tuple[Positions, pl.DataFrame]:
        first, last = rows[TIME].search_sorted(pl.Series([start, end]), side="left")
        return np.arange(first, last, dtype=np.uint32), rows[first:last]

    def blocked_from(start: datetime, window: pl.DataFrame) -> NDArray[np.bool_]:
        since = fold.block_start and fold.block_start - (fold.start - start)
        return is_blocked(window, frauds, deployed=start, since=since)

    train, window = between(fold.train_start, fold.train_end)
    kept = window.select(fold.trained_on).to_series().to_numpy()
    train, train_label = train[kept], _labels_at(window, fold.trained_at)[kept]
    if fold.train_share:
        drawn = _draw_each_class(train_label, fold.train_share, seed=fold.index)
        train, train_label = train[drawn], train_label[drawn]

    recent = train[:0]
    if fold.recent:
        recent, window = between(*fold.recent)
        recent = recent[~blocked_from(fold.recent[0], window)]

    assess, window = between(fold.start, fold.end)
    label, unknown = _labels_at(window, fold.labels_as_of), window[LABEL].is_null().to_numpy()
    blocked = blocked_from(fold.start, window)
    return Split(
        fold.stage,
        fold.index,
        train,
        train_label,
        assess[~blocked],
        label[~blocked],
        fold,
        blocked=int((blocked & ~unknown).sum()),
        blocked_frauds=int(label[blocked].sum()),
        unknown=int(unknown[~blocked].sum()),
        recent=recent,
        after_training=rows[TIME].search_sorted(fold.train_end, side="left"),
    )


def is_blocked(
    rows: pl.DataFrame, frauds: pl.DataFrame, *, deployed: datetime, since: datetime | None
) -> NDArray[np.bool_]:
    """Whether a fraud on each row's card was reported between `since` and the start of the row's day."""
    if since is None or frauds[CARD].null_count() == frauds.height:
        return np.zeros(rows.height, dtype=np.bool_)
    first_report = frauds.filter(pl.col(REPORTED) >= since).group_by(CARD).agg(pl.col(REPORTED).min())
    day_start = pl.col(TIME).dt.truncate("1d").clip(lower_bound=deployed)
    joined = rows.select(TIME, CARD).join(first_report, on=CARD, how="left", maintain_order="left")
    return joined.select((pl.col(REPORTED) < day_start).fill_null(False)).to_series().to_numpy()


def _labels_at(rows: pl.DataFrame, moment: datetime | None) -> Labels:
    known = rows[LABEL].fill_null(0) if moment is None else rows.select(labels_as_of(moment)).to_series()
    return known.cast(pl.Int8).to_numpy()


def _draw_each_class(label: Labels, share: float, *, seed: int) -> NDArray[np.intp]:
    drawn = []
    for rows in (np.flatnonzero(label == value) for value in (0, 1)):
        drawn.append(np.random.RandomState(seed).permutation(rows)[: round(share * len(rows))])
    return np.sort(np.concatenate(drawn))
