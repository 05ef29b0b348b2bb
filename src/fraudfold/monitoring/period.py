"""The payments since deployment: what the model decided on each, and what has been reported so far."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

import polars as pl
import polars.selectors as cs

from fraudfold.columns import AMOUNT, CARD, DECLINED, LABEL, REPORTED, ROW, TIME, literal_col
from fraudfold.data.parse.timezones import clock_time
from fraudfold.data.saved_schema import NoLabels
from fraudfold.data.transactions import Transactions
from fraudfold.durations import DAY, format_span, format_time
from fraudfold.errors import InputError
from fraudfold.findings import Finding, FindingType
from fraudfold.metrics.decisions import Costs
from fraudfold.monitoring.options import MonitorOptions
from fraudfold.serving.detector import Detector
from fraudfold.serving.intake import DOUBTFUL_INPUT, Intake
from fraudfold.serving.track_record import NO_RECORD

NO_HISTORY_LABELS = FindingType(
    "no_history_labels",
    "A monitor has no labels, and the model reads past frauds",
    "The model goes by past fraud reports, and there are none here. So these are not its live scores, and "
    "the alerts are not judged.",
    "Give the reports with --labels.",
)
TRAINED_ON = FindingType(
    "monitored_before_deployment",
    "A monitor is given payments from before the model was made",
    "{count:,} payments are from before {deployed}, when the model was made, and are not judged.",
    "To judge the model on those, see its backtest.",
    "note",
)


NOT_BLOCKED = FindingType(
    "no_history",
    "A monitor has no history by which to tell the cards already reported",
    "There is no history, so cards already reported are not left out, as they were in the backtest.",
    "Give the earlier payments with --history.",
)
DECLINES = FindingType(
    "declines_projected",
    "A monitored period has declined payments",
    "{count:,} payments were declined, and will never be reported. Their fraud is projected from their "
    "probabilities alone.",
    "Let a few through at random to learn more.",
    "note",
)
QUIET_LABELS = FindingType(
    "quiet_labels",
    "A monitor's newest report is long before the period's end",
    "The newest fraud report is from {newest}, {silence} before {end}.",
    "Check that the labels are up to date. Stale ones hide fraud.",
)


class Observed(NamedTuple):
    """The period, and what was noticed in reading it.

    Attributes:
        rows: Each payment's decision, ``fraud`` so far, ``loss``, and ``reported_share``: the chance that it
            would have been reported by now.
        as_of: When the labels were exported; None without labels.
        blind: The scores are not the live ones.
        faults: The findings of plainly broken columns.
    """

    tx: Transactions
    rows: pl.DataFrame
    as_of: datetime | None
    blind: bool
    faults: list[Finding]
    findings: list[Finding]


def observe(model: Detector, options: MonitorOptions) -> Observed:
    findings: list[Finding] = []
    intake = Intake(model, options, findings.append)
    new, blind = _read(intake, options.rows), False
    assert new.first and new.last
    if options.history is None and model.deployed and new.first < model.deployed <= new.last:
        before = pl.col(TIME) < model.deployed
        blind = new.rows.select(pl.col(LABEL).count() == 0).collect().item()
        intake, new = (
            replace(intake, options=replace(options, history=_part(new, before))),
            _part(new, ~before),
        )
    try:
        past = intake.history(new, labelled=not blind)
    except NoLabels:
        past, blind = intake.history(new, labelled=False), True
    blind &= model.spec.uses_labels
    findings += [NO_HISTORY_LABELS()] * blind + [NOT_BLOCKED()] * (model.blocks and past is None)

    scored = model.scored(new, past, model.threshold)
    decided = scored.result.select(
        "probability", "alert", pl.col("blocked").fill_null(False), cs.matches("^action$")
    )
    rows = scored.rows.select(ROW, TIME, CARD, AMOUNT, LABEL, REPORTED, DECLINED).hstack(decided)
    end = clock_time(options.as_of, new.timezone, "--as-of") if options.as_of is not None else rows[TIME][-1]
    as_of = max(end, rows[TIME][-1])  # labels without report times are no older than the last payment
    if newest := _newest_report(rows, new, past):
        as_of = newest if options.as_of is None else end
        if model.pace and (silence := end - newest) > model.pace.longest_silence:
            findings.append(
                QUIET_LABELS(newest=format_time(newest), silence=format_span(silence), end=format_time(end))
            )
    labelled, start = rows[LABEL].count() > 0, model.deployed or datetime.min
    if early := rows.filter(pl.col(TIME) < start).height:
        findings.append(TRAINED_ON(count=early, deployed=format_time(start)))
    if (rows := rows.filter(pl.col(TIME).is_between(start, end))).is_empty():
        raise InputError(
            f"{new.name} has no payment from {format_time(start)}, when the model was made, until "
            f"{format_time(end)}. Give later payments, or check --as-of."
        )
    new = _part(new, pl.col(TIME).is_between(start, end))
    faults = list(_broken(intake, new, findings))
    rows = _with_outcomes(model, rows, as_of)
    findings += [DECLINES(count=count) for count in [rows.filter(DECLINED).height] if count and labelled]
    return Observed(new, rows, as_of if labelled else None, blind, faults, findings)


def _read(intake: Intake, source: object) -> Transactions:
    """With whatever labels there are."""
    needs, weight = intake.model.needs()[1], intake.model.schema.roles.weight
    weighted = None
    with suppress(InputError):
        weighted = weight and replace(intake, tell=lambda _: None).read(source, [weight], labelled=False)
    if weight and weighted and weighted.rows.select((literal_col(weight) != 1).any()).collect().item():
        raise InputError(f"{weight} shows that {weighted.name} is a sample. A monitor needs every payment.")
    try:
        return intake.read(source, needs, labelled=True)
    except NoLabels:
        return intake.read(source, needs, labelled=False)


def _part(tx: Transactions, which: pl.Expr) -> Transactions:
    rows = tx.rows.filter(which)
    size, first, last = rows.select(pl.len(), first=pl.min(TIME), last=pl.max(TIME)).collect().row(0)
    return replace(tx, rows=rows, size=size, first=first, last=last, findings=())


def _broken(intake: Intake, new: Transactions, findings: list[Finding]) -> Iterator[Finding]:
    """The sound weeks before it would hide a column that broke of late."""
    assert new.last
    stretches = {"": new} | {
        f"the last {words} of ": _part(new, pl.col(TIME) > new.last - days * DAY)
        for words, days in (("week", 7), ("day", 1))
    }
    for lead, part in stretches.items():
        faults = list(intake.broken_columns(replace(part, name=lead + new.name)))
        findings += [DOUBTFUL_INPUT(cause=each.cause) for each in faults if not (each.plain or lead)]
        if plain := [DOUBTFUL_INPUT(cause=each.cause) for each in faults if each.plain]:
            yield from plain
            return


def _newest_report(rows: pl.DataFrame, *read: Transactions | None) -> datetime | None:
    """None if the period's frauds have no report times."""
    times = (
        time
        for tx in filter(None, read)
        for time in (tx.labels_until, tx.rows.select(pl.max(REPORTED)).collect().item())
    )
    return (
        None if rows[LABEL].sum() and not rows[REPORTED].count() else max(filter(None, times), default=None)
    )


def _with_outcomes(model: Detector, rows: pl.DataFrame, as_of: datetime) -> pl.DataFrame:
    record = model.record or NO_RECORD
    share = (rows[TIME] + model.timing.lag <= as_of).to_numpy().astype(float)
    if record.curve:
        share = record.curve.by(as_of, rows[TIME], dates_only=model.dates_only)
    # A blank label is no report yet, unless the model knows of payments that never get one.
    declined = pl.col(DECLINED) | (pl.col(LABEL).is_null() & bool(model.schema.unknown_if))
    return rows.with_columns(declined).with_columns(
        card=CARD,
        fraud=pl.col(LABEL).eq_missing(1) & (pl.col(REPORTED) <= as_of).fill_null(True),
        reported_share=pl.when(DECLINED).then(0.0).otherwise(pl.Series(share)),
        loss=(model.costs or Costs(record.fraud_fee)).loss(rows[AMOUNT].to_numpy()),
    )
