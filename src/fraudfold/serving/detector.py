"""The selected model, ready to score new transactions."""

import math
import warnings
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import polars as pl
from msgspec import Struct

from fraudfold.atomic import PathLike, check_folder, whole_folder
from fraudfold.columns import AMOUNT, CARD, ID, LABEL, REPORTED, ROW, STAMP, TIME, Array, literal_col
from fraudfold.data.saved_schema import from_stored, to_stored
from fraudfold.data.schema import Schema
from fraudfold.data.transactions import Transactions
from fraudfold.durations import DAY, TICK, floor
from fraudfold.errors import InputError, check_count
from fraudfold.features.build import features_of
from fraudfold.features.history import HISTORY_FEATURES
from fraudfold.features.kernels import warm_up
from fraudfold.features.spec import FeatureSpec
from fraudfold.metrics import Calibrator
from fraudfold.metrics.decisions import Costs
from fraudfold.models.serialization import SerializedModel
from fraudfold.options import method_keywords
from fraudfold.serving.continuity import Pace
from fraudfold.serving.explain import main_reasons
from fraudfold.serving.history import after_history
from fraudfold.serving.input_profile import ColumnProfile
from fraudfold.serving.intake import Intake
from fraudfold.serving.online import OnlineScorer
from fraudfold.serving.options import OnlineConfig, ScoreConfig
from fraudfold.serving.queue import daily_queue
from fraudfold.serving.state import read_state
from fraudfold.serving.storage import model_files, read_model, write_model
from fraudfold.serving.track_record import TrackRecord
from fraudfold.validation.folds import is_blocked
from fraudfold.validation.label_timing import LabelTiming, frauds_of


class Batch(NamedTuple):
    """Scored rows in time order: as users get them, with their roles and keys, and as the model saw them."""

    result: pl.DataFrame
    rows: pl.DataFrame
    features: pl.DataFrame
    priority: Array


class Detector(Struct, frozen=True, eq=False, rename={"schema": "reading", "spec": "recipe"}):
    """A fitted model with all that it needs: how to read rows, make features, and raise alerts.

    Attributes:
        name: The candidate that was selected.
        threshold: A score at or above this is an alert. With `costs`, it is an expected loss.
        costs: What a missed fraud and a decline cost, if the model decides by expected loss.
        policy: The policy that chose the threshold.
        promised: What validation promised at the threshold.
        history_needed: How far back `history` must reach from the first new row.
        deployed: The time as of which it was trained.
        profile: What its input columns were like in training. The earliest saved models have none.
        instant_reports: In training, every fraud was reported on the day it happened.
        pace, record: How its data came in, and how it did in the backtest. The earliest models have neither.
    """

    name: str
    threshold: float
    policy: str
    promised: dict[str, float | None]
    history_needed: timedelta
    deployed: datetime | None
    delay: timedelta
    dates_only: bool
    block: timedelta | None
    schema: Schema
    spec: FeatureSpec
    typical: dict[str, Any]
    calibrator: Calibrator | None
    serialized: SerializedModel
    profile: dict[str, ColumnProfile] = {}
    instant_reports: bool = False
    costs: Costs | None = None
    pace: Pace | None = None
    record: TrackRecord | None = None

    @property
    def features(self) -> list[str]:
        """The names of the features, in order."""
        return self.spec.names

    def __repr__(self) -> str:
        shown = ("name", "threshold", "policy", "history_needed", "deployed")
        return f"Detector({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    @method_keywords(ScoreConfig)
    def score(self, config: ScoreConfig) -> pl.DataFrame:
        """Score new, unlabelled transactions, which have the columns used in training.

        Returns:
            One row per transaction, in the order given: ``id``, ``time``, ``card``, ``amount``, ``score``,
            ``probability``, ``alert`` and ``blocked``, less the roles that the model does not have. A model
            that decides in money adds ``expected_loss``, and one that declines adds ``action``.
        """
        top_k, threshold = config.top_k, config.threshold
        if top_k is not None:
            check_count(top_k, "--top-k", most=10**9)
        if threshold is not None and math.isnan(threshold):
            raise InputError("--threshold must be a number, on the scale of the saved one.")
        intake = Intake(self, config)
        new = intake.new_rows(config.rows)
        batch = self.scored(new, intake.history(new), self.threshold if threshold is None else threshold)
        if top_k is None:
            return batch.result[batch.rows[ROW].arg_sort()]
        queue, picked = daily_queue(batch.result, batch.rows[TIME].dt.date(), batch.priority, top_k)
        return queue.with_columns(reasons=self._reasons(batch.features[picked], batch.rows[picked]))

    @method_keywords(OnlineConfig)
    def online(self, config: OnlineConfig) -> OnlineScorer:
        """Score payments one at a time, from where a history or a saved state ends."""
        if config.state is not None:
            if config.history is not None or config.labels is not None:
                raise InputError("A state has its own history and labels. Give one or the other.")
            return OnlineScorer(self, read_state(config.state, self.spec), force=config.force)
        past = Intake(self, config).history(None)
        columns = map(literal_col, (ID, TIME, AMOUNT, LABEL, REPORTED, CARD, *self.spec.history_columns))
        rows = self.timing.apply(past.rows).select(columns).collect() if past else None
        return OnlineScorer(self, rows, force=config.force)

    @property
    def timing(self) -> LabelTiming:
        return LabelTiming(self.delay, self.dates_only)

    def pace_in(self, history: pl.LazyFrame) -> Pace:
        """Training's. A model that was saved without it goes by the history's, and knows of no outage."""
        return self.pace or Pace.of(history, whole=False)

    def blocking_from(self, first: datetime) -> datetime:
        """The moment of deployment, as rows from the `first` on are to see it."""
        return self.deployed if self.deployed and self.deployed <= first else floor(first, DAY)

    @property
    def blocks(self) -> bool:
        """Whether cards already reported are told apart."""
        return bool(self.block and self.deployed and self.schema.roles.card)

    def scored(self, new: Transactions, past: Transactions | None, threshold: float) -> Batch:
        """Rows that have been read and checked."""
        everything, wanted, rows = after_history(new, past, self.spec, self.timing)
        table, model = features_of(self.spec, everything, wanted), self.serialized.model
        (score,) = model.scores(model.preprocessor(table))
        decided, priority = self.decide(score, rows[AMOUNT].to_numpy(), threshold)
        roles = self.schema.roles
        shown = {"id": ID, "time": roles.time and STAMP, "card": new.roles.card and CARD}
        shown |= {"amount": new.roles.amount and AMOUNT}
        result = rows.select(**{name: column for name, column in shown.items() if column}).with_columns(
            score=score,
            **{name: pl.lit(None, pl.Float64) if v is None else pl.Series(v) for name, v in decided.items()},
            blocked=self._blocked(rows, past),
        )
        return Batch(result, rows, table, priority)

    def decide(self, score: Array, amount: Array, threshold: float) -> tuple[dict[str, Any], Array]:
        """The columns that follow from scores, and what a queue orders by."""
        probability = self.calibrator(score) if self.calibrator else None
        if self.costs and probability is not None:
            decided = self.costs.columns(probability, amount, threshold)
            return {"probability": probability, **decided}, self.costs.priority(probability, amount).value
        return {"probability": probability, "alert": score >= threshold}, score

    def _reasons(self, table: pl.DataFrame, rows: pl.DataFrame) -> pl.Series:
        """The queue is worth having without them."""
        given = self.serialized.model, table, self.typical, self.spec, self.schema, rows
        try:
            reasons = main_reasons(*given, dates_only=self.dates_only)
        except InputError as error:
            warnings.warn(f"The queue has no reasons. {error}", stacklevel=4)
            return pl.repeat(None, table.height, dtype=pl.String, eager=True)
        return reasons.replace("", "no feature raises its score; see its amount") if self.costs else reasons

    def save(self, path: PathLike, *, overwrite: bool = False) -> Path:
        """Write the model to a folder that `fraudfold.load` opens."""
        target = check_folder(path, overwrite=overwrite, written=model_files)
        try:
            files = self.serialized.files
        except ValueError as error:
            raise InputError(
                f"{self.name} cannot be saved without pickle or training rows: {error}."
            ) from error
        settings = msgspec.to_builtins(self, builtin_types=(timedelta,), enc_hook=lambda model: None)
        del settings["serialized"]
        settings["reading"] = to_stored(self.schema)
        settings["threshold"] = self.threshold if math.isfinite(self.threshold) else None
        with whole_folder(target, overwrite=overwrite, written=model_files) as draft:
            write_model(draft, settings, files)
        return target

    def _blocked(self, rows: pl.DataFrame, past: Transactions | None) -> pl.Series:
        """As in a fold deployed with this model; blank where there is no history to tell by."""
        if not (self.blocks and self.block and rows.height):
            return pl.repeat(False, rows.height, eager=True)
        if past is None:
            return pl.repeat(None, rows.height, dtype=pl.Boolean, eager=True)
        deployed, card = self.blocking_from(rows[TIME][0]), self.spec.matched(CARD, pl.String())
        rows, *frauds = (
            frame.cast({CARD: pl.String}).with_columns(card)
            for frame in (rows, *(frauds_of(self.timing.apply(each)) for each in (past.rows, rows.lazy())))
        )
        return pl.Series(is_blocked(rows, pl.concat(frauds), deployed=deployed, since=deployed - self.block))

    def needs(self) -> tuple[list[str], list[str]]:
        """The columns that history must have, and all that new rows must."""
        roles = self.schema.roles
        card = roles.card if self.block or CARD in self.spec.inputs else None
        amount = roles.amount if AMOUNT in self.spec.inputs else None
        keys = list(dict.fromkeys(name for name in (*self.spec.history_columns, card, amount) if name))
        own = [*keys, *self.spec.columns, *([roles.amount] if self.costs and roles.amount else [])]
        return keys, list(dict.fromkeys(own))


def load(path: PathLike) -> Detector:
    """Open a saved model: the ``model`` folder of a run, or the run's folder."""
    try:
        stored, files = read_model(Path(path).expanduser())
        features = [_feature(each) for each in stored["recipe"]["features"]]
        spec = {"ties_by_id": True, **_lengths(stored["recipe"], "lag", "memory"), "features": features}
        stored = _lengths(stored, "history_needed", "delay", "block") | {
            "threshold": math.inf if stored["threshold"] is None else stored["threshold"],
            "reading": from_stored(stored["reading"]),
            "recipe": spec,
            "calibrator": stored["calibrator"] and Calibrator.from_dict(stored["calibrator"]),
            "serialized": SerializedModel(files),
        }
        detector = msgspec.convert(stored, Detector)
        _ = detector.serialized.model
    except InputError:
        raise
    except Exception as error:  # each library has its own errors for a bad file
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"The model in {path} is damaged: {cause}. Copy it again, or rerun the backtest."
        ) from error
    if detector.spec.keys:
        warm_up(summaries=any(leaf.definition.of for leaf in detector.spec.leaves))
    return detector


def _feature(stored: dict[str, Any]) -> dict[str, Any]:
    if "key" not in stored and stored["measure"] in HISTORY_FEATURES:  # format 1 has it as the column
        stored = stored | {"key": [stored["column"]], "column": None}
    operands = [each | {"feature": _feature(each["feature"])} for each in stored.get("operands", ())]
    return _lengths(stored, "window") | {"operands": operands}


def _lengths(stored: dict[str, Any], *names: str) -> dict[str, Any]:
    """Lengths of time are stored as microseconds."""
    return stored | {name: stored[name] * TICK for name in names if stored[name] is not None}
