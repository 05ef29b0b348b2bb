"""Score payments one at a time, as they are made."""

import math
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from fraudfold.atomic import PathLike
from fraudfold.columns import AMOUNT, CARD, ID, LABEL, REPORTED, STAMP, TIME
from fraudfold.data.parse.ids import plain_code, plain_text, spelled_text
from fraudfold.durations import DAY, EPOCH, HOUR, TICK, format_span, format_time, ticks
from fraudfold.errors import InputError
from fraudfold.features.formulas import FeatureValues
from fraudfold.features.memory import Memory
from fraudfold.features.spec import CLOCK, Feature
from fraudfold.features.timeline import Payment
from fraudfold.serving.payment import PaymentReader, Row
from fraudfold.serving.state import write_state

if TYPE_CHECKING:
    from fraudfold.serving.detector import Detector

_DAY, _HOUR = ticks(DAY), ticks(HOUR)
_DTYPES: dict[str, pl.DataType] = {"number": pl.Float64(), "time": pl.Datetime("us")}


@dataclass(frozen=True, slots=True)
class Decision:
    """What `Detector.score` gives for a row. What does not apply is None."""

    score: float
    probability: float | None
    alert: bool
    blocked: bool | None
    expected_loss: float | None = None
    action: str | None = None


class OnlineScorer:
    """A model with the recent payments and reports in memory. `Detector.online` makes one.

    It is safe to call from several threads, which take turns. A call that raises has changed nothing.
    """

    def __init__(self, model: "Detector", rows: pl.DataFrame | None, *, force: bool) -> None:
        """`rows` are as `save` writes them. Those without a time only block their cards."""
        spec, self._model, self._force, self._lock = model.spec, model, force, threading.Lock()
        self._columns = [CARD, *spec.history_columns]
        self._kinds = model.schema.kinds | {CARD: "key"}
        self._read = PaymentReader(model.schema, model.needs()[1])
        self._leaves = [(leaf.signature, leaf) for leaf in spec.leaves]
        self._own = [(signature, leaf) for signature, leaf in self._leaves if not leaf.from_history]
        self._encoding = model.serialized.model.preprocessor.for_rows(spec.categories)
        self._formulas, self._serials = any(each.operands for each in spec.features), count()
        self._signatures = {each.name: each.signature for each in spec.features}
        self._clock: tuple[int | None, Row] = None, {}
        self._knows_reports, rows = rows is not None, self._no_rows() if rows is None else rows
        self._narrow = {name for name in self._columns if rows.schema[name] == pl.Float32}
        self._pace = model.pace_in(rows.drop_nulls(TIME).lazy())
        self._remembers = bool(spec.keys) or model.blocks
        # A report blocks a card only while its payment is remembered, and nearly all come in three delays.
        span = ticks(max(spec.lookback, 3 * model.delay * model.blocks) + self._pace.longest_hole)
        self._memory = Memory(spec, self._columns, span, self._payments(rows.drop_nulls(TIME), span))
        self._reported: dict[str, set[int]] = {}
        self._deployed: int | None = None  # as the first payment saw it
        frauds = rows.select(self._matched(CARD, rows), pl.col(REPORTED).to_physical()).drop_nulls()
        for card, time in frauds.iter_rows():
            self._block(card, time)

    def score(self, payment: Mapping[str, Any]) -> Decision:
        """Decide on a payment, and remember it.

        Args:
            payment: Its cells, under the columns' names in training. ``id``, ``time``, ``card`` and
                ``amount`` also name those roles. None is a blank.
        """
        row = self._read(payment)
        with self._lock:
            new = self._payment(row)
            deployed = (
                ticks(self._model.blocking_from(row[TIME]))
                if self._deployed is None and self._remembers
                else self._deployed
            )
            decision, self._deployed = self._decide(row, new, deployed), deployed
            if self._remembers and not any(_repeats(new, old) for old in self._memory.with_id(new.id)):
                self._memory.add(new)
        return decision

    def report(
        self, id: str | int, time: datetime | date | str | float, *, card: str | int | None = None
    ) -> bool:
        """Take a fraud report, made at that time or by the end of that date.

        Args:
            card: The payment's, so that it counts as reported even if the payment is not remembered.

        Returns:
            Whether the payment is remembered.
        """
        if not self._model.schema.roles.id:
            raise InputError("The model was trained without an id, so a report cannot name its payment.")
        if id is None or time is None:
            raise InputError("A report needs the payment's id and the time of the report.")
        moment = self._read.report_time(time)
        with self._lock:
            found = list(self._memory.with_id(plain_text(str(id).strip())))
            for payment in found:
                self._memory.report(payment, ticks(moment))
                self._block(payment.values[0], int(payment.reported))
            if card is not None and not found:
                self._block(
                    self._model.spec.matched_text(CARD, spelled_text(str(card).strip())), ticks(moment)
                )
        return bool(found)

    def save(self, path: PathLike) -> Path:
        """Write what it remembers, personal data and all, as Parquet for ``model.online(state=path)``."""
        with self._lock:
            cells = [
                (
                    p.id,
                    p.time,
                    p.amount,
                    p.labelled or None,
                    None if p.reported == math.inf else p.reported,
                    *p.values,
                )
                for p in self._memory.payments
            ]
            blocking = [(card, time) for card, times in self._reported.items() for time in sorted(times)]
        schema = dict(self._no_rows().schema) | dict.fromkeys(self._narrow, pl.Float32())
        stored = schema | {TIME: pl.Int64(), REPORTED: pl.Int64(), LABEL: pl.Boolean()}
        parts = (
            pl.DataFrame(cells, stored, orient="row"),
            pl.DataFrame(blocking, {CARD: pl.String, REPORTED: pl.Int64}, orient="row"),
        )
        return write_state(pl.concat(parts, how="diagonal").cast(pl.Schema(schema)), path, self._model.spec)

    def _no_rows(self) -> pl.DataFrame:
        moment = pl.Datetime("us")
        fixed: dict[str, Any] = {
            ID: pl.String,
            TIME: moment,
            AMOUNT: pl.Float64,
            LABEL: pl.Int8,
            REPORTED: moment,
        }
        return pl.DataFrame(schema=fixed | {name: self._dtype(name) for name in self._columns})

    def _dtype(self, name: str) -> pl.DataType:
        return _DTYPES.get(self._kinds[name], pl.String())

    def _matched(self, name: str, rows: pl.DataFrame) -> pl.Series:
        column = rows[name].dt.replace_time_zone(None) if rows[name].dtype == pl.Datetime else rows[name]
        column = column.cast(self._dtype(name))
        return column.to_frame().select(self._model.spec.matched(name, column.dtype)).to_series()

    def _payments(self, rows: pl.DataFrame, span: int) -> Iterator[Payment]:
        time = pl.col(TIME).to_physical()
        rows = rows.filter(time > time.max() - span)
        fixed = rows.select(
            plain_code(pl.col(ID).cast(pl.String)),
            time,
            pl.col(AMOUNT).fill_null(math.nan),
            pl.col(LABEL).is_not_null(),
            pl.col(REPORTED).to_physical(),
        )
        # Equal cells share one object, which saves much of the memory.
        shared: dict[Any, Any] = {}
        columns = (
            [shared.setdefault(v, v) for v in self._matched(name, rows).to_list()] for name in self._columns
        )
        for (id, at, amount, labelled, reported), values in zip(
            fixed.iter_rows(), zip(*columns, strict=True), strict=True
        ):
            yield Payment(
                id,
                next(self._serials),
                at,
                amount,
                values,
                labelled,
                math.inf if reported is None else reported,
            )

    def _payment(self, row: Row) -> Payment:
        roles, spec = self._model.schema.roles, self._model.spec
        id, card, amount = (row[name] if name else None for name in (roles.id, roles.card, roles.amount))
        values = []
        for name, value in zip(self._columns, (card, *map(row.get, self._columns[1:])), strict=True):
            if isinstance(value, str):
                value = spec.matched_text(name, value)
            elif isinstance(value, datetime):
                value = value.replace(tzinfo=None)
            elif value is not None and name in self._narrow:  # or it would equal none of the history's
                value = row[name] = float(np.float32(value))
            elif value is not None:
                value = float(value)
            values.append(value)
        time = self._in_reach(row[TIME]) if self._remembers else ticks(row.get(TIME) or EPOCH)
        amount = math.nan if amount is None else float(amount)
        return Payment(id and plain_text(id), next(self._serials), time, amount, tuple(values))

    def _in_reach(self, moment: datetime) -> int:
        """A wrong time far ahead would make it forget everything, and one far back has no history left."""
        time, newest = ticks(moment), self._memory.newest
        if newest is None:
            return time
        last, first = EPOCH + newest * TICK, self._deployed is None
        if first and self._force and time > newest:
            return time
        # A gap after the history is as much a fault as it is for a batch.
        gap = 2 * self._pace.payments * DAY if first and self._model.spec.keys else self._pace.longest_hole
        if -self._pace.longest_hole <= moment - last <= gap:
            return time
        fix = "start again with those in between, or with model.online(..., force=True)"
        side, fix = ("after", fix) if time > newest else ("before", "score it in a batch")
        raise InputError(
            f"The payment's time, {format_time(moment)}, is {format_span(abs(moment - last))} {side} the "
            f"newest one's, {format_time(last)}. If that is right, {fix}."
        )

    def _decide(self, row: Row, payment: Payment, deployed: int | None) -> Decision:
        model, values = self._model, self._own_features(row, payment) | self._memory.features(payment)
        fitted, encoding = model.serialized.model, self._encoding
        if encoding and not self._formulas:
            X = encoding.row({name: values[signature] for name, signature in self._signatures.items()})
        else:
            built = {signature: self._series(leaf, values[signature]) for signature, leaf in self._leaves}
            table = FeatureValues(built).table(model.spec)
            X = encoding.row(table.row(0, named=True)) if encoding else fitted.preprocessor(table)
        (score,) = fitted.scores(X)
        decided = model.decide(score, np.array([payment.amount]), model.threshold)[0]
        found: Row = {name: None if column is None else column.item() for name, column in decided.items()}
        return Decision(score=score.item(), blocked=self._blocked(payment, deployed), **found)

    def _own_features(self, row: Row, payment: Payment) -> Row:
        """Any but a plain column is worked out by Polars, as in a batch; the clock's only once an hour."""
        values, rest = {}, []
        for signature, leaf in self._own:
            if leaf.function == "category" or (
                leaf.function == "number" and self._kinds[str(leaf.column)] == "number"
            ):
                values[signature] = row[str(leaf.column)]
            elif leaf.function not in CLOCK:
                rest.append(leaf)
        if self._clock[0] != (hour := payment.time // _HOUR):
            self._clock = (
                hour,
                self._worked_out([leaf for _, leaf in self._own if leaf.function in CLOCK], row),
            )
        return values | self._clock[1] | self._worked_out(rest, row)

    def _worked_out(self, leaves: list[Feature], row: Row) -> Row:
        if not leaves:
            return {}
        names = {leaf.column for leaf in leaves if leaf.column}
        times = (
            [TIME, STAMP] if any(leaf.function == "hours_since" or not leaf.column for leaf in leaves) else []
        )
        cells = [
            pl.Series(n, [row[n]], None if isinstance(row[n], datetime) else self._dtype(n))
            for n in (*names, *times)
        ]
        frame = pl.DataFrame(cells)
        schema = frame.schema
        return frame.select(leaf.expression(schema).alias(leaf.signature) for leaf in leaves).row(
            0, named=True
        )

    def _series(self, leaf: Feature, value: Any) -> pl.Series:
        if leaf.from_history:
            return pl.Series([value], dtype=pl.Float32 if leaf.float_type is np.float32 else pl.Float64)
        if value is not None:
            return pl.Series([value])
        return pl.Series(
            [None], dtype=self._dtype(str(leaf.column)) if leaf.function == "category" else pl.Float64
        )

    def _block(self, card: str | None, reported: int) -> None:
        """A card's later reports add nothing to one that counts from whenever the model is deployed."""
        model = self._model
        if card is not None and model.block and model.deployed:
            times = self._reported.setdefault(card, set())
            if not any(ticks(model.deployed - model.block) <= time <= reported for time in times):
                times.add(reported)

    def _blocked(self, payment: Payment, deployed: int | None) -> bool | None:
        if not (self._model.blocks and self._model.block and deployed is not None):
            return False
        since, morning = (
            deployed - ticks(self._model.block),
            max(payment.time - payment.time % _DAY, deployed),
        )
        found = any(since <= time < morning for time in self._reported.get(payment.values[0], ()))
        return found if self._knows_reports else None


def _repeats(new: Payment, old: Payment) -> bool:
    same_amount = new.amount == old.amount or (math.isnan(new.amount) and math.isnan(old.amount))
    return same_amount and (new.time, new.values[0]) == (old.time, old.values[0])
