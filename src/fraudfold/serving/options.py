"""The options of scoring with a saved model."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from fraudfold.options import Names, Options, flag, option


@dataclass(frozen=True)
class ScoreConfig(Options):
    rows: Any = field(metadata=flag("FILE...", "The new transactions.", python="Files or frames."))
    history: Any = option(None, "FILE", "Earlier transactions, with their labels where known.", repeat=True)
    _: KW_ONLY
    labels: Any = option(None, "FILE", "The history's fraud reports, if it has no labels.", repeat=True)
    fraud_if: Names | None = option(
        None, "COND", "The history's rows that mean fraud, if not as in training.", repeat=True
    )
    top_k: int | None = option(None, "K", "Give each day's queue of K cards, with reasons, not every row.")
    threshold: float | None = option(
        None, "VALUE", "Alert from this score or expected loss, not the saved one."
    )
    force: bool = option(False, "", "Score rows even if a column is plainly unlike the training data's.")
    sheet: str | int | None = option(None, "NAME", "The sheet of a workbook, by name or number.")
    encoding: str | None = option(None, "NAME", "The encoding of text files, such as cp1251 or shift_jis.")
