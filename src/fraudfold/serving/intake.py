"""Read new rows and their history for a saved model, and stop those that are plainly broken."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

import polars as pl

from fraudfold.columns import CARD, LABEL, TIME, literal_col
from fraudfold.data.saved_schema import no_rows, read_with_schema
from fraudfold.data.transactions import Transactions
from fraudfold.durations import TICK, format_time
from fraudfold.errors import InputError
from fraudfold.findings import Finding, FindingType
from fraudfold.io.frames import is_frame, read_frame
from fraudfold.io.raw_table import NoRows
from fraudfold.io.source_file import SourceFile
from fraudfold.options import listed
from fraudfold.serving.continuity import Fault, missing_days, missing_reports, need, unmatched_keys
from fraudfold.serving.input_profile import FEWEST_EXPECTED, broken_columns
from fraudfold.serving.options import HistoryOptions

if TYPE_CHECKING:
    from fraudfold.serving.detector import Detector

_AS_TRAINING = "Export it as the training data was"
DOUBTFUL_INPUT = FindingType(
    "doubtful_input",
    "New rows or their history [may be broken](scoring.md#changed-input), or are and were forced through",
    "{cause}",
    "If that is a mistake, mend the export.",
)
NO_PROFILE = FindingType(
    "no_profile",
    "A model was saved without the record that a check needs",
    "The model was saved without {what}.",
    "Run its backtest again to have that.",
)


def _warn(finding: Finding) -> None:
    warnings.warn(finding.message, stacklevel=2)


@dataclass(frozen=True, eq=False)
class Intake:
    """`tell` gets whatever is doubtful but does not stop the work."""

    model: "Detector"
    options: HistoryOptions
    tell: Callable[[Finding], None] = _warn
    _streams: dict[int, SourceFile] = field(default_factory=dict)

    def new_rows(self, source: Any) -> Transactions:
        """With the label file's reports on them, and with no label of their own."""
        needs = self.model.needs()[1]
        try:
            new = self.read(source, needs, labelled=False)
        except NoRows:
            return no_rows(self.model.schema)
        self.check(self.broken_columns(new))
        if self.options.labels is not None and not isinstance(source, Transactions):
            with suppress(InputError):  # reading the history says what is wrong with that file
                return replace(self, tell=lambda _: None).read(source, needs, labelled=True)
        return replace(new, rows=new.rows.with_columns(pl.lit(None, pl.Int8).alias(LABEL)))

    def history(self, new: Transactions | None, *, labelled: bool = True) -> Transactions | None:
        """That of the `new` rows, or else of whatever follows its own last; `labelled` if need be."""
        model, needed = self.model, self.model.history_needed
        if not model.schema.roles.time or (new and new.first is None):
            return None
        if self.options.history is None:
            if needed:
                start = new and new.first
                lead = need(start, needed) if start else "The model needs a history"
                raise InputError(f"{lead}. Give it with --history.")
            return None
        needs_labels = labelled and (model.spec.uses_labels or model.blocks)
        past = self.read(
            self.options.history, model.needs()[0], labelled=needs_labels or self.options.labels is not None
        )
        assert past.last
        start = new.first if new and new.first else past.last + TICK
        if new and needed and past.last > start and not (past.roles.id and new.roles.id):
            raise InputError(
                f"{past.name} runs past the first new row, {format_time(start)}, and without ids some rows "
                "could count twice. End the history there."
            )
        used = past.rows.filter(pl.col(TIME).is_between(start - needed, new.last if new else start))
        self.check(self.broken_columns(replace(past, rows=used), model.needs()[0]))
        pace = model.pace_in(model.timing.apply(past.rows))
        if needed:
            self.check(missing_days(past, start, needed, pace))
        if needs_labels:
            self.check(missing_reports(past, start, model.timing, pace))
        self.check(self._unmatched_keys(past, new, start))
        return past

    def read(self, source: Any, needs: list[str], *, labelled: bool) -> Transactions:
        model, options = self.model, self.options
        tx = source
        if not isinstance(source, Transactions):
            labels = (
                {"labels": self._held(options.labels), "fraud_if": listed(options.fraud_if)}
                if labelled
                else {}
            )
            files: dict[str, Any] = {"sheet": options.sheet, "encoding": options.encoding}
            tx = read_with_schema(
                self._held(source), model.schema, needs=needs, labelled=labelled, **labels, **files
            )
        if missing := [name for name in needs if name not in tx.rows.collect_schema()]:
            raise InputError(
                f"{tx.name} has no column {missing[0]}, which the model needs. Add it to the export."
            )
        for finding in tx.findings:
            if finding.code == "instant_reports" and model.instant_reports:
                continue  # the run has said it, and the model has learnt from such reports
            if finding.level == "warning" or finding.code in (
                "rows_set_aside",
                "repeated_ids",
                "encoding_assumed",
            ):
                self.tell(finding)
        return tx

    def _held(self, source: Any) -> Any:
        """A stream can be read only once, and rows or labels may be needed twice."""
        if isinstance(source, list | tuple):
            return list(map(self._held, source))
        if isinstance(source, Iterator) and is_frame(source) and id(source) not in self._streams:
            self._streams[id(source)] = read_frame(source, "the frame")
        return self._streams.get(id(source), source)

    def check(self, faults: Iterator[Fault]) -> None:
        for cause, fix, plain in faults:
            if plain and not self.options.force:
                raise InputError(f"{cause} {fix}, or go on anyway with `--force`.")
            self.tell(DOUBTFUL_INPUT(cause=cause))

    def broken_columns(self, tx: Transactions, names: list[str] | None = None) -> Iterator[Fault]:
        """Of those `names`, or else of all that new rows need."""
        model = self.model
        if names is None and model.costs and len(tx.currencies) > 1:
            raise InputError(
                f"The model weighs amounts, and those of {tx.name} are in several currencies "
                f"({', '.join(tx.currencies[:6])}). Convert them to that of training."
            )
        if names is None and not model.profile and model.spec.columns:
            self.tell(NO_PROFILE(what="a profile of its inputs, so no column is checked for changes"))
        # Times that are counted, perhaps in hours, may all fall on one midnight.
        clocked = model.schema.roles.time and not (model.dates_only or model.schema.time_format.unit)
        midnights = (pl.col(TIME) == pl.col(TIME).dt.truncate("1d")).all() & (pl.len() >= FEWEST_EXPECTED)
        if clocked and tx.rows.select(midnights).collect().item():
            yield Fault(f"{tx.name} has dates alone, where training had times of day.", _AS_TRAINING)
        names = model.needs()[1] if names is None else names
        if not (profile := {name: column for name, column in model.profile.items() if name in names}):
            return
        broken, alike = broken_columns(tx.rows.select(CARD, *map(literal_col, profile)).collect(), profile)
        if broken:
            more = f" {len(broken) - 5} more columns have changed too." if len(broken) > 5 else ""
            more += f" That may be because all its rows have the same {alike[0]}." if alike else ""
            cause = f"In {tx.name}, {' '.join(broken[:5])}{more}"
            yield Fault(cause, _AS_TRAINING, not alike)

    def _unmatched_keys(
        self, past: Transactions, new: Transactions | None, start: datetime
    ) -> Iterator[Fault]:
        model, roles = self.model, self.model.schema.roles
        keys = [name for name in model.needs()[0] if name in (roles.card, *roles.entities)]
        back = max(model.history_needed, model.block or timedelta())
        parts = [
            past.rows.filter(pl.col(TIME).is_between(start - back, start, "left")),
            *([new.rows] if new else []),
        ]
        rows = pl.concat(
            [part.select(TIME, *map(literal_col, keys)) for part in parts], how="vertical_relaxed"
        )
        return unmatched_keys(rows.collect(), keys, model.spec, start, (past.name, new.name if new else ""))
