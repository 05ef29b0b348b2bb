"""A plan: the folds of both stages, and the label timing that they rest on."""

import math
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from statistics import fmean
from typing import Any

from fraudfold.columns import TIME
from fraudfold.data.transactions import Transactions
from fraudfold.durations import DAY, format_span
from fraudfold.findings import Finding, FindingType
from fraudfold.validation.folds import Fold, Schedule
from fraudfold.validation.fraud_counts import FraudCounter, where_frauds_lie
from fraudfold.validation.label_delay import LabelDelay, stale_labels
from fraudfold.validation.label_timing import LabelTiming
from fraudfold.validation.maturity import Maturity
from fraudfold.validation.options import WindowOptions
from fraudfold.validation.period import Period
from fraudfold.validation.plan_errors import PlanError, Settings
from fraudfold.validation.short_plan import FEW_FRAUDS, SELECTION_FRAUDS

DEFAULT_FOLDS = 4
STALE_SHARE = 0.95
SHORT_DELAY = FindingType(
    "short_delay",
    "There are no report times, and the file is too short for the assumed or inferred delay, so it is cut",
    "{file} has too little history to allow {usual} for frauds to be reported, so they are assumed to be "
    "known after {delay}. The figures are optimistic.",
    "Export at least {length} of payments with their frauds marked, or say how long your reports really "
    "take with --delay.",
)


@dataclass(frozen=True, eq=False)
class Plan:
    """The folds of both stages and the label timing that they rest on. Without time order, no folds.

    Attributes:
        delay_source: "given", "measured" from report times, "inferred" from the fall-off of the fraud
            rate, "assumed", or "shortened" from `full_delay`, which left too little to test on.
        per_stage: The number of test folds, and of validation folds unless those are blocks.
        selects: The validation stage may decide between candidates.
        ample: Each stage holds as many frauds as a selection takes.
        final: Trains the model to keep, on the newest mature window.
        mature: Without folds, the time from which rows are too young to use.
    """

    strategy: str
    timing: LabelTiming
    delay_source: str
    maturity: Maturity | None
    per_stage: int
    folds: tuple[Fold, ...] = ()
    final: Fold | None = None
    mature: datetime | None = None
    train: timedelta | None = None
    test: timedelta | None = None
    block: timedelta | None = None
    test_start: datetime | None = None
    splitter: Any = None
    period: Period = field(default_factory=Period)
    selects: bool = True
    ample: bool = True
    full_delay: timedelta | None = None
    findings: tuple[Finding, ...] = field(default=(), repr=False)

    @classmethod
    def on(cls, labels: LabelDelay, strategy: str, per_stage: int) -> "Plan":
        """A plan on that label timing, with no folds yet."""
        return cls(strategy, labels.timing, labels.delay_source, labels.maturity, per_stage)

    @property
    def test_folds(self) -> tuple[Fold, ...]:
        return self.folds[-self.per_stage :]

    @property
    def first_trained(self) -> datetime | None:
        """What is known at this moment may shape the features and the search, and change no score."""
        return self.folds[0].trained_at if self.folds else None

    @property
    def takes_immature(self) -> bool:
        """Whether a candidate can train on rows that are younger than the delay."""
        return bool(self.final and self.final.immature_end)

    @property
    def settings(self) -> Settings:
        """The options with which the same folds are planned again."""
        sizes = {"train": self.train or "all", "test": self.test, "folds": self.per_stage}
        return sizes | {
            "test_start": self.test_start,
            "delay": self.timing.delay,
            "validation": self.strategy,
        }

    @property
    def growth(self) -> float:
        """The log of how many times longer the saved model's training window is than the tested fits'."""
        if self.final is None or self.train:
            return 0.0
        final, *tested = (
            (fold.train_end - fold.train_start) / DAY for fold in (self.final, *self.test_folds)
        )
        return math.log(max(final / fmean(tested), 1))

    def unreported(self, start: datetime, end: datetime) -> tuple[float, float]:
        """The share of the fraud in [start, end) still unreported at the export: expected, and at most.

        The bound is at about 97.5%. Both are 0 with neither report times nor a fall-off to go by.
        """
        if self.maturity is None or self.timing.as_of is None:
            return 0.0, 0.0
        ages = (self.timing.as_of - end) / DAY, (self.timing.as_of - start) / DAY
        return self.maturity.missing(*ages), self.maturity.missing_at_most(*ages)

    def with_folds(
        self, tx: Transactions, options: WindowOptions, count: FraudCounter, schedule: Schedule, end: datetime
    ) -> "Plan":
        """The plan with both stages' folds, saying so if its labels look stale or its delay was shortened.

        `end` is that of the mature rows. A schedule that lacks the fraud to be run is refused.
        """
        timeline, folds = count.timeline, (*schedule.stage_folds("validation"), *schedule.stage_folds("test"))
        findings, last_fraud, usual = [], timeline.frauds[TIME][-1], self.timing.delay
        # Report times date the labels and decide when each is known, so a shorter wait flatters nothing.
        reports = self.maturity and self.maturity.reports
        # Once the test start is given, nothing after it decides whether there is a plan.
        held = count(schedule, fraud_in_test=not options.test_start)
        stale = last_fraud < end and self.unreported(end, end)[0] >= STALE_SHARE
        stopped = held.test >= FEW_FRAUDS and end - last_fraud > schedule.stage_length
        if (stale or stopped) and not (options.as_of or reports):
            # Refuse to assess rows that stale labels would pass off as genuine; warn if only training is hit.
            refuse = stale and last_fraud < folds[-1].end
            findings.append(stale_labels(tx, timeline, schedule.delay, refuse=refuse))
        if held.lack:
            cause = f"{held.lack}. {where_frauds_lie(timeline, tx.name)}"
            unblocked = schedule.block and not count(replace(schedule, block=None)).lack
            raise PlanError(cause, answer={"block": "off"} if unblocked else {}, delay=schedule.delay)
        if schedule.delay != usual and not reports:
            was, now = format_span(usual), format_span(schedule.delay)
            findings.append(SHORT_DELAY(file=tx.name, usual=was, delay=now, length=format_span(5 * usual)))
        return replace(
            self,
            timing=replace(self.timing, delay=schedule.delay),
            delay_source=self.delay_source if schedule.delay == usual else "shortened",
            full_delay=None if schedule.delay == usual else usual,
            per_stage=schedule.folds,
            folds=folds,
            test=schedule.test,
            block=schedule.block,
            test_start=schedule.test_start,
            period=schedule.period,
            selects=self.strategy != "training" and held.validation >= SELECTION_FRAUDS,
            ample=min(held.validation, held.test) >= SELECTION_FRAUDS,
            findings=tuple(findings),
        )
