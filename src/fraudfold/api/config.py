"""Each command's configuration: the groups of options that it takes, the last named first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from fraudfold.atomic import PathLike
from fraudfold.backtesting.options import ExperimentOptions
from fraudfold.data.options import ReadOptions
from fraudfold.durations import Duration
from fraudfold.errors import InputError
from fraudfold.evaluation.options import MetricOptions
from fraudfold.execution.options import ExecutionOptions
from fraudfold.features.options import FeatureOptions
from fraudfold.monitoring.options import MonitorOptions
from fraudfold.options import Names, Options, flag, option
from fraudfold.validation.options import DelayOptions, WindowOptions


@dataclass(frozen=True, kw_only=True)
class OutputOptions(Options):
    out: PathLike | Literal[True] | None = option(
        None,
        "DIR",
        "The run's folder. Without it, a command makes a new one under fraudfold-runs.",
        python="So does True, and None saves nothing.",
    )
    overwrite: bool = option(False, "", "Replace an earlier run in that folder.")
    verbose: bool | None = option(None, None, "True prints the summary; False also hides the progress bar.")


@dataclass(frozen=True, kw_only=True)
class RerunOptions(Options):
    record: Mapping[str, Any] | None = option(
        None, None, "An earlier run's record, as read_config gives it. What differs from it becomes findings."
    )


@dataclass(frozen=True, kw_only=True)
class BacktestConfig(RerunOptions, OutputOptions, ExecutionOptions, ExperimentOptions, ReadOptions):
    pass


@dataclass(frozen=True, kw_only=True)
class DemoConfig(OutputOptions, ExecutionOptions, ExperimentOptions):
    top_k: int | Sequence[int] = option(20, "K", "As for backtest.", repeat=True)
    alert_cost: float | None = option(5.0, "AMOUNT", "As for backtest.")


@dataclass(frozen=True, kw_only=True)
class EvaluateConfig(RerunOptions, OutputOptions, MetricOptions, WindowOptions, ReadOptions):
    score: Names | None = option(None, "COL", "A column of scores, higher meaning riskier.", repeat=True)
    feature: Names | None = option(None, "NAME=EXPR", "Declare a feature for rules to read.", repeat=True)
    include: Names | None = option(
        None, "COL", "Let rules read a column that looks like an outcome.", repeat=True
    )
    block: Duration | None = option(
        "off", "LENGTH", "As for backtest, but a live system has stopped such cards."
    )


@dataclass(frozen=True)
class _StudyKind(Options):
    kind: str = field(metadata=flag("KIND", "What to vary: delay, train or retrain."))


@dataclass(frozen=True, kw_only=True)
class StudyConfig(BacktestConfig, _StudyKind):
    arms: Duration | Sequence[Duration] | None = option(
        None, "LENGTHS", "The lengths to compare, as in 1d,7d,14d. Default: a spread of those that fit."
    )

    def __post_init__(self) -> None:
        # Checked here, so that a refused plan is never answered with a kind of validation that a study lacks.
        holdout = None if self.kind == "retrain" else "holdout"
        if self.validation not in (None, "prequential", "training", holdout):
            raise InputError(f"study {self.kind} needs consecutive windows in time. Leave out --validation.")
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class FeaturesConfig(DelayOptions, FeatureOptions, ReadOptions):
    verbose: bool = option(False, None, "Print the roles and the findings.")


@dataclass(frozen=True, kw_only=True)
class MonitorConfig(OutputOptions, MonitorOptions):
    pass
