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
from fraudfold.data.parse.ids import plain_code, plain_text
from fraudfold.durations import DAY, EPOCH, HOUR, TICK, floor, format_span, format_time, ticks
from fraudfold.errors import InputError
from fraudfold.features.formulas import FeatureValues
from fraudfold.features.memory import Memory
from fraudfold.features.spec import CLOCK, Feature
from fraudfold.features.timeline import Payment
from fraudfold.serving.continuity import Pace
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
        self._slack, self._serials = ticks((model.pace or Pace()).longest_hole), count()
        self._leaves = [(leaf.signature, leaf) for leaf in spec.leaves]
        self._own = [(signature, leaf) for signature, leaf in self._leaves if not leaf.from_history]
        self._encoding = model.serialized.model.preprocessor.for_rows(spec.categories)
        self._formulas, self._keyed = any(each.operands for each in spec.features), bool(spec.keys)
        self._signatures = {each.name: each.signature for each in spec.features}
        self._clock: tuple[int | None, Row] = None, {}
        self._knows_reports, rows = rows is not None, self._no_rows() if rows is None else rows
        self._narrow = {name for name in self._columns if rows.schema[name] == pl.Float32}
        span = ticks(spec.lookback) + self._slack
        self._memory = Memory(spec, self._columns, span, self._payments(rows.drop_nulls(TIME), span))
        self._reported: dict[str, int] = {}
        newest = EPOCH + (self._memory.newest or 0) * TICK
        self._deployed = ticks(min(model.deployed or newest, floor(newest, DAY) + DAY))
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
            decision = self._decide(row, new)
            if TIME in row and not any(_repeats(new, old) for old in self._memory.with_id(new.id)):
                self._memory.add(new)
        return decision

    def report(self, id: str | int, time: datetime | date | str | float) -> bool:
        """Take a fraud report, made at that time or by the end of that date.

        Returns:
            Whether the payment is remembered. If it is too old for that, or was never seen, nothing changes.
        """
        if not self._model.schema.roles.id:
            raise InputError("The model was trained without an id, so a report cannot name its payment.")
        if id is None or time is None:
            raise InputError("A report needs the payment's id and the time of the report.")
        whole_day = type(time) is date or (isinstance(time, str) and ":" not in time and not time.isdecimal())
        moment = self._read.moment(time)
        moment = (
            floor(moment, DAY) + DAY - TICK if whole_day and self._model.schema.time_format.dated else moment
        )
        with self._lock:
            found = list(self._memory.with_id(plain_text(str(id).strip())))
            for payment in found:
                self._memory.report(payment, ticks(moment))
                self._block(payment.values[0], int(payment.reported))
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
            blocking = {CARD: list(self._reported), REPORTED: list(self._reported.values())}
        schema = dict(self._no_rows().schema) | dict.fromkeys(self._narrow, pl.Float32())
        stored = schema | {TIME: pl.Int64(), REPORTED: pl.Int64(), LABEL: pl.Boolean()}
        parts = (
            pl.DataFrame(cells, stored, orient="row"),
            pl.DataFrame(blocking, {n: stored[n] for n in blocking}),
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
        column = rows[name] if self._kinds[name] == "time" else rows[name].cast(self._dtype(name))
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
            elif value is not None and self._kinds[name] == "number":
                value = float(np.float32(value) if name in self._narrow else value)
            values.append(value)
        time = self._in_reach(row[TIME]) if TIME in row else 0
        amount = math.nan if amount is None else float(amount)
        return Payment(id and plain_text(id), next(self._serials), time, amount, tuple(values))

    def _in_reach(self, moment: datetime) -> int:
        """A wrong time far ahead would make it forget everything, and one far back has no history left."""
        time, newest = ticks(moment), self._memory.newest
        if newest is None or not self._keyed or abs(time - newest) <= self._slack:
            return time
        ahead, last = time > newest, EPOCH + newest * TICK
        if ahead and self._force:
            return time
        fix = "start again with those in between, or with `--force`" if ahead else "score it in a batch"
        raise InputError(
            f"The payment's time, {format_time(moment)}, is {format_span(abs(moment - last))} "
            f"{'after' if ahead else 'before'} the newest one's, {format_time(last)}. "
            f"If that is right, {fix}."
        )

    def _decide(self, row: Row, payment: Payment) -> Decision:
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
        return Decision(score=score.item(), blocked=self._blocked(payment), **found)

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
        if card is not None and (block := self._model.block) and reported >= self._deployed - ticks(block):
            self._reported[card] = min(reported, self._reported.get(card, reported))

    def _blocked(self, payment: Payment) -> bool | None:
        if not self._model.blocks:
            return False
        morning = max(payment.time - payment.time % _DAY, self._deployed)
        return self._reported.get(payment.values[0], morning) < morning if self._knows_reports else None


def _repeats(new: Payment, old: Payment) -> bool:
    same_amount = new.amount == old.amount or (math.isnan(new.amount) and math.isnan(old.amount))
    return same_amount and (new.time, new.values[0]) == (old.time, old.values[0])
