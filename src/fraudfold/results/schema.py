"""results.json as types. docs/results.md says what each key means.

Stored results must keep opening, so a new field needs a default. `omit_defaults` and `UNSET` mark keys that
are written only where they apply.
"""

from datetime import date, datetime
from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType

from fraudfold.data.transactions import Roles
from fraudfold.findings import Finding
from fraudfold.metrics import LOWER_IS_BETTER, Policy, parse_policy
from fraudfold.validation.folds import Stage

FORMAT = 2
Number = float | None  # None is undefined; as a threshold, it is one that no score reaches
ScorerKind = Literal["candidate", "baseline"]
Verdict = Literal["better", "worse", "too close to call", "cannot tell"]
StudyKind = Literal["delay", "train", "retrain"]
RANDOM, LARGEST_AMOUNT, REPORTED_KEY = "random", "largest amount first", "a key with a reported fraud"


class RowCounts(Struct, frozen=True):
    rows: int
    labelled: int
    frauds: int


class DayCounts(RowCounts, frozen=True):
    day: date


class HourCounts(RowCounts, frozen=True):
    hour: int


class DataSummary(Struct, frozen=True):
    name: str
    rows: int
    frauds: int
    unknown: int
    set_aside: int
    first: datetime | None
    last: datetime | None
    timezone: str | None
    dated: bool
    currencies: tuple[str, ...]
    roles: Roles
    reasons: dict[str, str]
    by_day: list[DayCounts]
    by_hour: list[HourCounts]


class MaturitySummary(Struct, frozen=True):
    share: list[float]
    reports: int
    settled: bool
    median_days: int
    p90_days: int
    missing: Number
    missing_at_most: Number = None
    incidents: int | None = None


class PlanSummary(Struct, frozen=True, omit_defaults=True):
    strategy: str
    folds: int
    delay: str
    delay_source: str
    train: str | None
    test: str | None
    block: str | None
    test_start: datetime | None
    as_of: datetime | None
    maturity: MaturitySummary | None
    validation_folds: int | None = None
    selects: bool = True
    period: str | None = None
    monthly: bool = False
    full_delay: str | None = None


class TrainingWindow(Struct, frozen=True, omit_defaults=True):
    train_start: datetime | None
    train_end: datetime | None
    train_rows: int
    train_frauds: int


class FoldSummary(TrainingWindow, frozen=True):
    stage: Stage
    fold: int
    start: datetime | None
    end: datetime | None
    rows: int
    frauds: int
    blocked: int
    blocked_frauds: int
    unknown: int = 0


class AlertRate(Struct, frozen=True):
    rows: int
    alert_rate: float
    promised_alert_rate: float


class ModelSummary(TrainingWindow, frozen=True):
    newest: AlertRate | None = None


class Point(Struct, frozen=True, kw_only=True):
    """A stored `metrics.OperatingPoint`. A metric is unset where the data lack what it needs."""

    threshold: Number
    tp: float
    fp: float
    fn: float
    tn: float
    alerts: float
    precision: Number
    recall: Number
    f1: Number
    fbeta: Number
    fpr: Number
    specificity: Number
    balanced_error: Number
    g_mean: Number
    mcc: Number
    unknown_alerts: float | UnsetType = UNSET
    alerts_per_day: Number | UnsetType = UNSET
    reviews_per_day: Number | UnsetType = UNSET
    declines_per_day: Number | UnsetType = UNSET
    value_recall: Number | UnsetType = UNSET
    value_caught: Number | UnsetType = UNSET
    value_missed: Number | UnsetType = UNSET
    cost: Number | UnsetType = UNSET
    savings: Number | UnsetType = UNSET
    lost_per_month: Number | UnsetType = UNSET
    caught_per_month: Number | UnsetType = UNSET
    spent_per_month: Number | UnsetType = UNSET
    saved_per_month: Number | UnsetType = UNSET
    card_detection_rate: Number | UnsetType = UNSET
    false_cards_per_true: Number | UnsetType = UNSET
    value_recall_from_first_alert: Number | UnsetType = UNSET
    caught_at_first_fraud: Number | UnsetType = UNSET

    def __contains__(self, metric: str) -> bool:
        return getattr(self, metric, UNSET) is not UNSET

    def __getitem__(self, metric: str) -> Number:
        """A metric that is only known by name at run time."""
        return getattr(self, metric) if metric in self else None


class FoldPoint(Point, frozen=True, kw_only=True):
    stage: Stage
    fold: int


class Segment(Point, frozen=True, kw_only=True):
    column: str | None = None
    value: str
    rows: int
    frauds: int
    thin: bool
    roc_auc: Number
    average_precision: Number


class Segments(Struct, frozen=True):
    column: str
    rows: list[Segment]


class MetricSummary(Struct, frozen=True):
    mean: Number
    std: Number
    folds: list[Number]


Metrics = dict[str, MetricSummary]


class ScorerThreshold(Struct, frozen=True):
    value: Number
    reached: bool
    validation: Point
    test: Point


class Threshold(ScorerThreshold, frozen=True):
    policy: str
    probability: Number
    alert_cost: Number
    tuned: Point
    folds: list[FoldPoint]
    rank_by: Literal["score", "expected_loss"] = "score"
    fraud_fee: float = 0.0
    decline_cost: tuple[float, float] | None = None
    by_expected_loss: Point | None = None

    @property
    def parsed_policy(self) -> Policy:
        policy = parse_policy(self.policy)
        return policy if self.decline_cost is None else policy.with_declines()


class ActionTotals(Struct, frozen=True):
    action: str
    payments: float
    frauds: float
    amount: float
    cost: float
    caught: float


class ScorerResult(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A baseline or a candidate. One that failed has an `error` and no figures."""

    name: str
    error: str | None
    validation: Metrics
    test: Metrics
    threshold: ScorerThreshold | None = None
    selection: dict[Stage, Number] = {}
    at_half: dict[Stage, dict[str, Number]] = {}
    train: dict[Stage, Metrics] = {}
    all_rows: dict[str, Number] = {}
    reverse: bool = False
    fit_seconds: float | None = None

    @property
    def stages(self) -> dict[Stage, Metrics]:
        return {"validation": self.validation, "test": self.test}


class Dropped(Struct, frozen=True):
    """The selection metric on the newest validation `folds`, for a candidate and for the one then leading."""

    folds: int
    value: Number
    leader: str
    leader_value: Number


class CandidateResult(ScorerResult, frozen=True, kw_only=True):
    """One that was `dropped` in a race has no other figures."""

    model: str
    params: dict[str, Any]
    dropped: Dropped | None = None
    full_params: dict[str, Any] = {}


class Selection(Struct, frozen=True, omit_defaults=True):
    by: str
    metric: str
    validation: Number
    test: Number
    best_in_hindsight: str
    cost: Number
    made: bool = True


class Interval(Struct, frozen=True):
    value: Number
    low: Number
    high: Number


class Difference(Struct, frozen=True):
    difference: Number
    low: Number
    high: Number
    verdict: Verdict


class RivalComparison(Difference, frozen=True):
    name: str
    kind: ScorerKind
    metric: str
    reason: str | None = None


class Ablation(Difference, frozen=True):
    """A `candidate` against the `rival` that differs only in going `without` some features."""

    without: str
    candidate: str
    rival: str
    metric: str
    reason: str | None


class Catch(Struct, frozen=True):
    """Some alerts, the frauds among them, and their value where amounts can be added up."""

    alerts: float
    tp: float
    value_caught: Number


class RuleComparison(Difference, frozen=True):
    """Two ways to spend as many alerts. The difference and the verdict are the first's."""

    metric: str
    first: Catch
    second: Catch
    reason: str | None


class RuleResult(Struct, frozen=True, kw_only=True):
    name: str
    validation: Point
    test: Point
    intervals: dict[str, Interval]
    hidden: bool
    frauds_in_file: int
    alone: Catch | None = None
    alone_in_file: int | None = None
    droppable: bool = False
    against_model: RuleComparison | None = None
    on_top: RuleComparison | None = None


class ReliabilityBin(Struct, frozen=True):
    low: float
    high: float
    rows: float
    predicted: float
    observed: float
    frauds: float


class Calibration(Struct, frozen=True):
    brier: Number
    log_loss: Number
    reliability: list[ReliabilityBin]


class Curve(Struct, frozen=True):
    name: str
    kind: ScorerKind
    recall: list[Number]
    precision: list[Number]
    fpr: list[Number]
    threshold: list[Number] = []


class TopK(Struct, frozen=True, omit_defaults=True):
    k: int
    precision: Number
    card_precision: Number | UnsetType = UNSET
    card_recall: Number | UnsetType = UNSET
    day: date | None = None


class ChartData(Struct, frozen=True, omit_defaults=True):
    curves: list[Curve] = []
    thresholds: dict[str, list[Number]] = {}
    daily: list[TopK] = []
    by_k: list[TopK] = []
    daily_volume: float | None = None


class Importance(Struct, frozen=True):
    feature: str
    share: float


class ShuffledBenchmark(Struct, frozen=True):
    roc_auc: Number
    average_precision: Number
    rows: int
    frauds: int


class ArmResult(Interval, frozen=True):
    name: str
    days: Number
    test: Metrics
    against_reference: Difference | None
    threshold: Point | None = None


class ModelAge(Struct, frozen=True):
    age: str
    days: float
    windows: int
    frozen: dict[str, Number]
    fresh: dict[str, Number]


class Study(Struct, frozen=True):
    kind: StudyKind
    metric: str
    reference: str
    arms: list[ArmResult]
    decay: list[ModelAge]
    sentence: str = ""
    shown: str | None = None


class Record(Struct, frozen=True, omit_defaults=True):
    """What tells whether another run is the same one. Only run.toml has the `paths`."""

    data_hash: str
    rows_hash: str
    rows: int
    frauds: int
    versions: dict[str, str]
    settings: dict[str, Any]
    paths: dict[str, str] = {}


class ComparedRun(Struct, frozen=True):
    folder: str | None
    selected: str
    recorded: bool


class Change(Struct, frozen=True):
    topic: str
    name: str
    a: Any
    b: Any


class PairedMetric(Difference, frozen=True):
    metric: str
    a: Number
    b: Number


class Pairing(Struct, frozen=True):
    """Two runs' shared test `rows`, or None where ids cannot be matched. The verdict is the first's."""

    tested: tuple[int, int]
    rows: int | None = None
    frauds: int | None = None
    verdict: Verdict = "cannot tell"
    reason: str | None = None
    same_scores: bool = False
    metrics: list[PairedMetric] = []


class CompareResult(Struct, frozen=True):
    runs: list[ComparedRun]
    differences: list[Change]
    paired: Pairing


class Overview(Struct, frozen=True, omit_defaults=True):
    """What is known before anything is fitted."""

    format: int
    data: DataSummary
    plan: PlanSummary | None
    folds: list[FoldSummary]
    features: list[str]
    dropped: dict[str, str]
    findings: list[Finding]


class InspectResult(Overview, frozen=True):
    command: str | None
    set_aside: list[dict[Literal["file", "line", "reason"], str | int]]


class RunResult(Overview, frozen=True):
    plan: PlanSummary
    fraudfold: str
    kind: Literal["backtest", "evaluate", "study"]
    candidates: list[CandidateResult]
    baselines: list[ScorerResult]
    selected: str
    selection: Selection
    threshold: Threshold
    intervals: dict[str, Interval]
    comparisons: list[RivalComparison]
    fraud_clusters: float
    calibration: Calibration
    charts: ChartData
    segments: Segments | None
    expected: dict[str, Number] = {}
    unreported: float | None = None
    importance: list[Importance] | UnsetType = UNSET
    shuffled: ShuffledBenchmark | UnsetType | None = UNSET
    model: ModelSummary | UnsetType | None = UNSET
    study: Study | None = None
    actions: list[ActionTotals] = []
    rules: list[RuleResult] = []
    ablations: list[Ablation] = []
    record: Record | None = None

    @property
    def winner(self) -> CandidateResult:
        """The selected candidate."""
        return next(each for each in self.candidates if each.name == self.selected)

    @property
    def rules_only(self) -> bool:
        """Whether the rules together stand in for a score. Their entry is the last."""
        return bool(self.rules) and self.rules[-1].name == self.winner.model

    @property
    def reversed(self) -> bool:
        """Whether a value at or below the threshold is an alert."""
        return self.winner.reverse and self.threshold.rank_by == "score"

    def ranked(self) -> list[CandidateResult]:
        """The selected candidate, the others from best to worst on validation, and last those that failed."""
        sign = 1 if self.selection.metric in LOWER_IS_BETTER else -1

        def place(each: CandidateResult) -> tuple[bool, bool, float]:
            value = each.selection.get("validation")
            behind = float("inf") if value is None else sign * value
            return each.name != self.selected, bool(each.error), behind

        return sorted(self.candidates, key=place)

    def stage_folds(self, stage: Stage) -> list[FoldSummary]:
        return [fold for fold in self.folds if fold.stage == stage]

    def total(
        self, stage: Stage, count: Literal["rows", "frauds", "blocked", "blocked_frauds", "unknown"]
    ) -> float:
        """A count over a stage. Repeats assess the same rows, which count once."""
        values = [getattr(fold, count) for fold in self.stage_folds(stage)]
        return sum(values) / (len(values) if self.plan.strategy == "repeated" else 1)

    def estimate(self, metric: str) -> Interval:
        """The selected candidate's test figure, with its 95% interval if it has one."""
        pooled, over_folds = self.threshold.test, self.winner.test.get(metric)
        # Never alerting catches nothing for certain, whatever an interval for a share of zero would allow.
        if metric in self.intervals and not (metric in pooled and self.threshold.value is None):
            return self.intervals[metric]
        return Interval(pooled[metric] if metric in pooled or not over_folds else over_folds.mean, None, None)
