"""The selected model, ready to score new transactions."""

import math
import warnings
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
from msgspec import Struct

from fraudfold.atomic import PathLike, check_folder, whole_folder
from fraudfold.columns import AMOUNT, CARD, ID, ROW, STAMP, TIME, literal_col
from fraudfold.data.saved_schema import from_stored, read_with_schema, to_stored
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
from fraudfold.options import listed, method_keywords
from fraudfold.serving.explain import main_reasons
from fraudfold.serving.history import after_history, check_history
from fraudfold.serving.input_profile import ColumnProfile, broken_columns
from fraudfold.serving.options import ScoreConfig
from fraudfold.serving.queue import daily_queue
from fraudfold.serving.storage import model_files, read_model, write_model
from fraudfold.validation.folds import is_blocked
from fraudfold.validation.label_timing import LabelTiming, frauds_of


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
        top_k, threshold, labels = config.top_k, config.threshold, config.labels
        files = {"sheet": config.sheet, "encoding": config.encoding}
        if top_k is not None:
            check_count(top_k, "--top-k", most=10**9)
        if threshold is not None and math.isnan(threshold):
            raise InputError("--threshold must be a number, on the scale of the saved one.")
        keys, own = self._needs()
        new = self._read(config.rows, needs=[*keys, *own], labelled=False, **files)
        if self.costs and len(new.currencies) > 1:
            raise InputError(
                f"The model weighs amounts, and those of {new.name} are in several currencies "
                f"({', '.join(new.currencies[:6])}). Convert them to that of training."
            )
        self._check_columns(new.name, new.rows, [*keys, *own], force=config.force)
        past = None
        if config.history is not None and new.first is not None:
            blocks = bool(self.block and self.schema.roles.card)
            labelled = self.spec.uses_labels or blocks or labels is not None
            past = self._read(
                config.history,
                needs=keys,
                labelled=labelled,
                labels=labels,
                fraud_if=listed(config.fraud_if),
                **files,
            )
            needed = past.rows.filter(pl.col(TIME).is_between(new.first - self.history_needed, new.last))
            self._check_columns(past.name, needed, keys, force=config.force)
        check_history(new, past, self.history_needed)

        timing = LabelTiming(self.delay, self.dates_only)
        everything, wanted, scored = after_history(new, past, self.spec, timing)
        table = features_of(self.spec, everything, wanted)
        model = self.serialized.model
        (score,) = model.scores(model.preprocessor(table))

        shown = {"id": ID, "time": new.first and STAMP}
        shown |= {"card": new.roles.card and CARD, "amount": new.roles.amount and AMOUNT}
        threshold = self.threshold if threshold is None else threshold
        probability = self.calibrator(score) if self.calibrator else None
        priority, decided = score, {"alert": pl.Series(score >= threshold)}
        if self.costs and probability is not None:
            amount = scored[AMOUNT].to_numpy()
            priority = self.costs.priority(probability, amount).value
            decided = self.costs.columns(probability, amount, threshold)
        result = scored.select(**{name: column for name, column in shown.items() if column}).with_columns(
            score=score,
            probability=pl.lit(None, pl.Float64) if probability is None else pl.Series(probability),
            **decided,
            blocked=self._blocked(scored, past, timing),
        )
        if top_k is None:
            return result[scored[ROW].arg_sort()]
        queue, picked = daily_queue(result, scored[TIME].dt.date(), priority, top_k)
        return queue.with_columns(reasons=self._reasons(table[picked], scored[picked]))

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

    def _check_columns(self, source: str, rows: pl.LazyFrame, names: list[str], *, force: bool) -> None:
        profile = {name: column for name, column in self.profile.items() if name in names}
        if not profile:
            return
        broken, alike = broken_columns(rows.select(CARD, *map(literal_col, profile)).collect(), profile)
        if broken:
            more = f" {len(broken) - 5} more columns have changed too." if len(broken) > 5 else ""
            cause = f"In {source}, {' '.join(broken[:5])}{more}"
            if alike:
                cause += f" That may be because all its rows have the same {alike[0]}."
            elif not force:
                raise InputError(
                    f"{cause} Export it as the training data was, or score it anyway with `--force`."
                )
            warnings.warn(cause, stacklevel=4)

    def _blocked(self, rows: pl.DataFrame, past: Transactions | None, timing: LabelTiming) -> pl.Series:
        """As in a fold deployed with this model; blank where there is no history to tell by."""
        if not (self.block and self.deployed and self.schema.roles.card):
            return pl.repeat(False, rows.height, eager=True)
        if past is None:
            return pl.repeat(None, rows.height, dtype=pl.Boolean, eager=True)
        first = rows[TIME][0]
        deployed = self.deployed if self.deployed <= first else floor(first, DAY)
        rows, frauds = (frame.cast({CARD: pl.String}) for frame in (rows, frauds_of(timing.apply(past.rows))))
        return pl.Series(is_blocked(rows, frauds, deployed=deployed, since=deployed - self.block))

    def _needs(self) -> tuple[list[str], list[str]]:
        """The columns that history must have, and the further ones that new rows must."""
        roles = self.schema.roles
        card = roles.card if self.block or CARD in self.spec.inputs else None
        amount = roles.amount if AMOUNT in self.spec.inputs else None
        own = [*self.spec.columns, *([roles.amount] if self.costs and roles.amount else [])]
        return [name for name in (*self.spec.history_columns, card, amount) if name], list(dict.fromkeys(own))

    def _read(self, source: Any, **how: Any) -> Transactions:
        tx = source if isinstance(source, Transactions) else read_with_schema(source, self.schema, **how)
        if missing := [name for name in how["needs"] if name not in tx.rows.collect_schema()]:
            raise InputError(
                f"{tx.name} has no column {missing[0]}, which the model needs. Add it to the export."
            )
        for finding in tx.findings:
            if finding.code == "instant_reports" and self.instant_reports:
                continue  # the run has said it, and the model has learnt from such reports
            if finding.level == "warning" or finding.code in ("rows_set_aside", "encoding_assumed"):
                warnings.warn(finding.message, stacklevel=4)
        return tx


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
