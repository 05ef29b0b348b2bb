"""The selected model, ready to score new transactions."""

import math
import warnings
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import polars as pl

from fraudfold.atomic import PathLike, check_folder, whole_folder
from fraudfold.columns import AMOUNT, CARD, ID, ROW, STAMP, TIME
from fraudfold.data import read_like
from fraudfold.data.transactions import Transactions
from fraudfold.durations import DAY, TICK, floor, ticks
from fraudfold.errors import InputError, check_count
from fraudfold.features.build import features_of
from fraudfold.features.spec import AMOUNT_MEASURES, CARD_MEASURES, LAGGED_MEASURES, FeatureSpec
from fraudfold.metrics import Calibrator
from fraudfold.models.serialization import SerializedModel
from fraudfold.serving.history import after_history, check_history
from fraudfold.serving.queue import daily_queue, main_reasons
from fraudfold.serving.storage import model_files, read_model, write_model
from fraudfold.validation.folds import is_blocked
from fraudfold.validation.label_timing import LabelTiming, frauds_of


@dataclass(frozen=True, eq=False)
class Detector:
    """A fitted model with all that it needs: how to read rows, make features, and raise alerts.

    Attributes:
        name: The candidate that was selected.
        threshold: A score at or above this is an alert.
        policy: The policy that chose the threshold.
        promised: What validation promised at the threshold.
        history_needed: How far back `history` must reach from the first new row.
        deployed: The time as of which it was trained.
    """

    name: str
    threshold: float
    policy: str
    promised: dict[str, float | None] = field(repr=False)
    history_needed: timedelta
    deployed: datetime | None
    delay: timedelta = field(repr=False)
    dates_only: bool = field(repr=False)
    block: timedelta | None = field(repr=False)
    reading: dict[str, Any] = field(repr=False)
    recipe: FeatureSpec = field(repr=False)
    typical: dict[str, Any] = field(repr=False)
    calibrator: Calibrator | None = field(repr=False)
    packed: SerializedModel = field(repr=False)

    @property
    def features(self) -> list[str]:
        """The names of the features, in order."""
        return self.recipe.names

    def score(
        self,
        rows: Any,
        history: Any = None,
        *,
        labels: Any = None,
        top_k: int | None = None,
        threshold: float | None = None,
        sheet: str | int | None = None,
    ) -> pl.DataFrame:
        """Score new, unlabelled transactions.

        Args:
            rows: The new transactions: a file, several, or a frame, with the columns used in training.
            history: Earlier transactions, in the same forms. Those without a label count as unknown.
            labels: The history's label file, if its labels are not in a column of its own.
            top_k: Return each day's queue of this many cards to investigate, with reasons, instead.
            threshold: Alert from this score, instead of the saved threshold.
            sheet: The sheet to read from workbooks.

        Returns:
            One row per transaction, in the order given: ``id``, ``time``, ``card``, ``amount``, ``score``,
            ``probability``, ``alert`` and ``blocked``, less the roles that the model does not have.
        """
        if top_k is not None:
            check_count(top_k, "--top-k", most=10**9)
        if threshold is not None and math.isnan(threshold):
            raise InputError("--threshold must be a number, on the scale of the scores.")
        keys, own = self._needs()
        new = self._read(rows, needs=[*keys, *own], labelled=False, sheet=sheet)
        past = None
        if history is not None and new.first is not None:
            labelled = self.recipe.uses(LAGGED_MEASURES) or bool(self.block and self.reading["roles"]["card"])
            past = self._read(
                history, needs=keys, labelled=labelled or labels is not None, labels=labels, sheet=sheet
            )
        check_history(new, past, self.history_needed)

        timing = LabelTiming(self.delay, self.dates_only)
        everything, wanted, scored = after_history(new, past, self.recipe, timing)
        table = features_of(self.recipe, everything, wanted)
        model = self.packed.model
        (score,) = model.scores(model.intake(table))

        shown = {
            "id": ID,
            "time": new.first and STAMP,
            "card": new.roles.card and CARD,
            "amount": new.roles.amount and AMOUNT,
        }
        result = scored.select(**{name: column for name, column in shown.items() if column}).with_columns(
            score=score,
            probability=pl.Series(self.calibrator(score)) if self.calibrator else pl.lit(None, pl.Float64),
            alert=score >= (self.threshold if threshold is None else threshold),
            blocked=self._blocked(scored, past, timing),
        )
        if top_k is None:
            return result[scored[ROW].arg_sort()]
        queue, picked = daily_queue(result, scored[TIME].dt.date(), top_k)
        return queue.with_columns(reasons=main_reasons(model, table[picked], self.typical))

    def save(self, path: PathLike, *, overwrite: bool = False) -> Path:
        """Write the model to a folder that `fraudfold.load` opens."""
        target = check_folder(path, overwrite=overwrite, written=model_files)
        try:
            files = self.packed.files
        except ValueError as error:
            raise InputError(f"{self.name} cannot be saved without pickle: {error}.") from error
        settings = {
            "name": self.name,
            "threshold": self.threshold if math.isfinite(self.threshold) else None,
            "policy": self.policy,
            "promised": self.promised,
            "history_needed": ticks(self.history_needed),
            "deployed": self.deployed and self.deployed.isoformat(),
            "delay": ticks(self.delay),
            "dates_only": self.dates_only,
            "block": self.block and ticks(self.block),
            "reading": self.reading,
            "recipe": self.recipe.to_dict(),
            "typical": self.typical,
            "calibrator": self.calibrator and self.calibrator.to_dict(),
        }
        with whole_folder(target, overwrite=overwrite, written=model_files) as draft:
            write_model(draft, settings, files)
        return target

    def _blocked(self, rows: pl.DataFrame, past: Transactions | None, timing: LabelTiming) -> pl.Series:
        """As in a fold deployed with this model; blank where there is no history to tell by."""
        if not (self.block and self.deployed and self.reading["roles"]["card"]):
            return pl.repeat(False, rows.height, eager=True)
        if past is None:
            return pl.repeat(None, rows.height, dtype=pl.Boolean, eager=True)
        first = rows[TIME][0]
        deployed = self.deployed if self.deployed <= first else floor(first, DAY)
        rows, frauds = (frame.cast({CARD: pl.String}) for frame in (rows, frauds_of(timing.apply(past.rows))))
        return pl.Series(is_blocked(rows, frauds, deployed=deployed, since=deployed - self.block))

    def _needs(self) -> tuple[list[str], list[str]]:
        """The columns that history must have, and the further ones that new rows must."""
        roles = self.reading["roles"]
        keys = [
            *self.recipe.keys,
            roles["card"] if self.block or self.recipe.uses(CARD_MEASURES) else None,
            roles["amount"] if self.recipe.uses(AMOUNT_MEASURES) else None,
        ]
        return [name for name in keys if name], self.recipe.columns

    def _read(self, source: Any, **how: Any) -> Transactions:
        tx = (
            source if isinstance(source, Transactions) else read_like(source, self.reading, lazy=False, **how)
        )
        if missing := [name for name in how["needs"] if name not in tx.rows.collect_schema()]:
            raise InputError(
                f"{tx.name} has no column {missing[0]}, which the model needs. Add it to the export."
            )
        for finding in tx.findings:
            if finding.level == "warning" or finding.code == "rows_set_aside":
                warnings.warn(finding.message, stacklevel=3)
        return tx


def load(path: PathLike) -> Detector:
    """Open a saved model: the ``model`` folder of a run, or the run's folder."""
    try:
        stored, files = read_model(Path(path).expanduser())
        detector = Detector(
            name=stored["name"],
            threshold=math.inf if stored["threshold"] is None else stored["threshold"],
            policy=stored["policy"],
            promised=stored["promised"],
            history_needed=stored["history_needed"] * TICK,
            deployed=stored["deployed"] and datetime.fromisoformat(stored["deployed"]),
            delay=stored["delay"] * TICK,
            dates_only=stored["dates_only"],
            block=stored["block"] and stored["block"] * TICK,
            reading=stored["reading"],
            recipe=FeatureSpec.from_dict(stored["recipe"]),
            typical=stored["typical"],
            calibrator=stored["calibrator"] and Calibrator.from_dict(stored["calibrator"]),
            packed=SerializedModel(files),
        )
        _ = detector.packed.model
    except InputError:
        raise
    except Exception as error:  # each library has its own errors for a bad file
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"The model in {path} is damaged: {cause}. Copy it again, or rerun the backtest."
        ) from error
    if detector.recipe.keys:
        from fraudfold.features.kernels import warm_up

        warm_up()
    return detector
