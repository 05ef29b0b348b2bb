"""The data, the plan and the folds as results.json has them."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from fraudfold.columns import LABEL, TIME
from fraudfold.data.transactions import Transactions
from fraudfold.durations import format_duration
from fraudfold.findings import Finding
from fraudfold.results.schema import (
    FORMAT,
    DataSummary,
    DayCounts,
    FoldSummary,
    HourCounts,
    MaturitySummary,
    Overview,
    PlanSummary,
)
from fraudfold.validation.folds import Split
from fraudfold.validation.plan import Plan


def describe(
    tx: Transactions,
    plan: Plan | None = None,
    splits: Sequence[Split] = (),
    *,
    features: Sequence[str] = (),
    dropped: dict[str, str] | None = None,
    findings: Sequence[Finding] = (),
) -> Overview:
    """`findings` are added to those of the plan and of reading."""
    found = [*(plan.findings if plan else ()), *tx.findings, *findings]
    folds = [describe_split(split) for split in splits]
    planned = _plan(plan) if plan else None
    return Overview(FORMAT, _data(tx), planned, folds, list(features), dropped or {}, found)


def _data(tx: Transactions) -> DataSummary:
    by: dict[str, list[dict[str, Any]]] = {"day": [], "hour": []}
    if tx.first is not None:
        label = pl.col(LABEL).cast(pl.Int64)
        counts = {"rows": pl.len(), "labelled": label.count(), "frauds": label.sum()}
        hours = tx.rows.group_by(pl.col(TIME).dt.truncate("1h")).agg(**counts).collect(engine="streaming")
        keys = {"day": pl.col(TIME).dt.date()} | ({} if tx.dates_only else {"hour": pl.col(TIME).dt.hour()})
        for name, key in keys.items():
            by[name] = hours.group_by(key.alias(name)).agg(pl.col(*counts).sum()).sort(name).to_dicts()
    return DataSummary(
        name=tx.name,
        rows=tx.size,
        frauds=tx.frauds,
        unknown=tx.unknown,
        set_aside=tx.set_aside.height,
        first=tx.first,
        last=tx.last,
        timezone=tx.timezone,
        dated=tx.dated,
        currencies=tx.currencies,
        roles=tx.roles,
        reasons=tx.reasons,
        by_day=[DayCounts(**row) for row in by["day"]],
        by_hour=[HourCounts(**row) for row in by["hour"]],
    )


def _plan(plan: Plan) -> PlanSummary:
    maturity = None
    if curve := plan.maturity:
        last = plan.folds[-1] if plan.folds else None
        missing, at_most = plan.unreported(last.start, last.end) if last else (None, None)
        maturity = MaturitySummary(
            share=curve.share.tolist(),
            reports=curve.reports,
            incidents=curve.incidents,
            settled=curve.settled,
            median_days=curve.days_until(0.5),
            p90_days=curve.days_until(0.9),
            missing=missing,
            missing_at_most=at_most,
        )
    validation_folds = len(plan.folds) - len(plan.test_folds)
    return PlanSummary(
        strategy=plan.strategy,
        folds=plan.per_stage,
        delay=format_duration(plan.timing.delay),
        delay_source=plan.delay_source,
        train=format_duration(plan.train) if plan.train else "all" if plan.final else None,
        test=format_duration(plan.test) if plan.test else None,
        block=format_duration(plan.block) if plan.block else None,
        test_start=plan.test_start,
        as_of=plan.timing.as_of,
        maturity=maturity,
        validation_folds=None if validation_folds in (0, plan.per_stage) else validation_folds,
        selects=plan.selects,
        period=format_duration(plan.period.length) if plan.period.coarse else None,
        monthly=plan.period.monthly,
        full_delay=format_duration(plan.full_delay) if plan.full_delay else None,
    )


def describe_split(split: Split) -> FoldSummary:
    fold = split.fold
    return FoldSummary(
        stage=split.stage,
        fold=split.index,
        start=fold.start if fold else None,
        end=fold.end if fold else None,
        train_start=fold.train_start if fold else None,
        train_end=fold.train_end if fold else None,
        train_rows=split.train_rows,
        train_frauds=int(split.train_label.sum()),
        rows=len(split.assess) - split.unknown,
        frauds=int(split.assess_label.sum()),
        blocked=split.blocked,
        blocked_frauds=split.blocked_frauds,
        unknown=split.unknown,
    )
