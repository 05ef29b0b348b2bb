"""The options of scoring with a saved model."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from fraudfold.options import Names, Options, flag, option


@dataclass(frozen=True)
class SavedModel(Options):
    model: Any = field(
        metadata=flag("MODEL", "The model folder of a run, or the run's folder.", python="Or the model.")
    )


@dataclass(frozen=True)
class NewRows(Options):
    rows: Any = field(metadata=flag("FILE...", "The new transactions.", python="Files or frames."))


@dataclass(frozen=True)
class HistoryOptions(Options):
    history: Any = option(None, "FILE", "Earlier transactions, with their labels where known.", repeat=True)
    _: KW_ONLY
    labels: Any = option(None, "FILE", "Fraud reports, if the transactions have no labels.", repeat=True)
    fraud_if: Names | None = option(
        None, "COND", "The rows that mean fraud, if not as in training.", repeat=True
    )
    force: bool = option(False, "", "Go on even if a column or the history is plainly broken.")
    sheet: str | int | None = option(None, "NAME", "The sheet of a workbook, by name or number.")
    encoding: str | None = option(None, "NAME", "The encoding of text files, such as cp1251 or shift_jis.")


@dataclass(frozen=True, kw_only=True)
class ScoreConfig(HistoryOptions, NewRows):
    top_k: int | None = option(None, "K", "Give each day's queue of K cards, with reasons, not every row.")
    threshold: float | None = option(
        None, "VALUE", "Alert from this score or expected loss, not the saved one."
    )


@dataclass(frozen=True, kw_only=True)
class OnlineConfig(HistoryOptions):
    state: Any = option(None, None, "A file that an earlier online scorer saved, in place of a history.")
