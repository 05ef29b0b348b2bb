"""How much fraud each stage of a schedule would hold, before any of its rows are gathered."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

import polars as pl

from fraudfold.columns import LABEL, TIME
from fraudfold.durations import format_time
from fraudfold.validation.auto_plan import Timeline
from fraudfold.validation.folds import STAGES, Schedule, Split, split_rows
from fraudfold.validation.label_timing import LabelTiming, frauds_of


class Held(NamedTuple):
    """The frauds of a schedule, with labels as known in each stage and blocked cards left out.

    Attributes:
        training: The fewest in any training window.
        blocked: Those that blocking takes from the test stage.
        lack: What keeps it from being run, as the start of a sentence; otherwise None.
    """

    training: int
    validation: int
    test: int
    blocked: int
    lack: str | None


@dataclass(frozen=True, eq=False)
class FraudCounter:
    """Cuts the frauds alone into folds, by the code that later cuts all rows."""

    timeline: Timeline
    timing: LabelTiming

    def __call__(self, schedule: Schedule, *, fraud_in_test: bool = True) -> Held:
        rows = replace(self.timing, delay=schedule.delay).apply(self.timeline.frauds.lazy()).collect()
        reports = frauds_of(rows.lazy())
        stages = {s: [split_rows(fold, rows, reports) for fold in schedule.stage_folds(s)] for s in STAGES}
        # Repeats assess one window.
        validation, test = (each[:1] if schedule.train_share else each for each in stages.values())
        lacks = (
            self._lack(schedule, name, splits, needs_fraud=fraud_in_test or name != "test")
            for name, splits in stages.items()
        )
        return Held(
            min(int(split.train_label.sum()) for splits in stages.values() for split in splits),
            sum(int(split.assess_label.sum()) for split in validation),
            sum(int(split.assess_label.sum()) for split in test),
            sum(split.blocked_frauds for split in test),
            next(filter(None, lacks), None),
        )

    def _lack(self, schedule: Schedule, name: str, splits: list[Split], *, needs_fraud: bool) -> str | None:
        folds = [split.fold for split in splits if split.fold]
        if not folds:
            return "The training period is too short, or holds too little fraud, to set a threshold in"
        start, end = folds[0].start, folds[-1].end
        stage = f"The {name} stage, {_dates(start, end)},"
        if needs_fraud and not any(split.assess_label.any() for split in splits):
            blocked = any(split.blocked_frauds for split in splits)
            late = self.timeline.frauds[TIME].is_between(start, end, closed="left").any()
            but = (
                " on a card not already reported" if blocked else " that is reported in time" if late else ""
            )
            return f"{stage} holds no fraud{but}"
        if needs_fraud and not self.timeline.genuine_rows(start, end):
            return f"{stage} holds no genuine row"
        trainable = (
            split.train_label.any() and self.timeline.genuine_rows(fold.train_start, fold.train_end)
            for split, fold in zip(splits, folds, strict=True)
        )
        if schedule.train and needs_fraud and not any(trainable):
            trained = _dates(folds[0].train_start, folds[-1].train_end)
            return (
                f"No training window of the {name} stage, {trained}, holds both known fraud and genuine rows"
            )
        return None


def where_frauds_lie(timeline: Timeline, name: str) -> str:
    """A sentence on the frauds' dates, beside the file's."""
    times = timeline.frauds.filter(pl.col(LABEL) == 1)[TIME]
    lie = f"its one fraud is on {format_time(times[0])}"
    if len(times) > 1:
        lie = f"its {len(times):,} frauds lie from {_dates(times[0], times[-1])}"
    return f"{name} runs from {_dates(timeline.first, timeline.last)}, and {lie}."


def _dates(start: datetime, end: datetime) -> str:
    return f"{format_time(start)} to {format_time(end)}"
