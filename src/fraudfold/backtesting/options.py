"""The options that decide a backtest's metrics, once the data have been read."""

from dataclasses import dataclass

from fraudfold.evaluation.options import MetricOptions
from fraudfold.features.options import FeatureOptions
from fraudfold.models.options import SearchOptions
from fraudfold.validation.options import SplitOptions


@dataclass(frozen=True, kw_only=True)
class ExperimentOptions(MetricOptions, SearchOptions, FeatureOptions, SplitOptions):
    pass
