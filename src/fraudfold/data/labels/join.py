"""A separate list of frauds or labels, joined to the transactions on their id."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from fraudfold.columns import LABEL, REPORTED, ROW
from fraudfold.data.infer import rules as guessing
from fraudfold.data.infer.profile import Profile
from fraudfold.data.labels.report_times import report_times
from fraudfold.data.labels.values import read_labels
from fraudfold.data.parse import ids as keys
from fraudfold.data.schema import Schema
from fraudfold.errors import InputError
from fraudfold.findings import Finding
from fraudfold.io.raw_table import RawTable, shown

FROM_LABEL_FILE = "it comes from the label file"

_KEY, _LISTED, _LISTED_AT, _LISTED_AS = "ff:key", "ff:listed", "ff:listed at", "ff:listed as"


@dataclass(frozen=True)
class LabelFile:
    """The table of labels, and which of its columns hold the id, the label and the report time."""

    table: RawTable
    id: str
    label: str | None
    time: str | None


def find_link(
    table: RawTable, ids: Sequence[str], theirs: Sequence[Profile], *, lenient: bool = False
) -> tuple[str, str]:
    """The id column of the transactions, and the column of the label file that holds the same ids.

    Values decide, since a list of disputes often has an id of its own. Names break ties: two counters match
    whatever they count.
    """
    file = theirs[0].table
    if not ids:
        raise InputError(
            f"{file.name} is joined on the transaction's id, and {table.name} shows none. Name it with --id."
        )

    def rank(pair: tuple[str, Profile]) -> float:
        name, column = pair
        alike = column.name.casefold() == name.casefold() or column.words == Profile(table, name).words
        return (
            2 * (alike and column.words != {"id"}) + alike / 2 + guessing.id_rank(column) + (len(theirs) == 1)
        )

    pairs = sorted(((name, column) for name in ids for column in theirs), key=rank, reverse=True)
    pairs = [pair for pair in pairs if rank(pair) > 0][:12]
    if not pairs:
        raise InputError(
            f"{file.name} has no column of transaction ids: it has {', '.join(file.columns)}. "
            f"Give that column the name it has in {table.name} ({ids[0]}), or name it with --id."
        )
    _whole_ids(table, pairs[0][0])
    for name, column in pairs if len(pairs) > 1 else []:
        own = keys.key(table, name).value
        dtype = table.frame.select(own).collect_schema().dtypes()[0]
        listed = file.distinct(keys.key(file, column.name).value).cast(dtype, strict=False)
        matched = table.ask(own.is_in(listed.implode()).sum())[0]
        if matched >= (1 if lenient else max(1, min(listed.len(), table.size) / 2)):
            return name, column.name
    return pairs[0][0], pairs[0][1].name


def guess_time(theirs: Sequence[Profile], own_times: Sequence[str]) -> guessing.Guess:
    """The report time: named as one, or else the only time that is not the transaction's own."""
    if (named := guessing.label_time(theirs)).names:
        return named
    taken = {name.casefold() for name in own_times}
    times = [c for c in time_columns(theirs) if "tx" not in c.words and c.name.casefold() not in taken]
    return (
        guessing.Guess((times[0].name,), "it is the only time in the label file")
        if len(times) == 1
        else named
    )


def time_columns(columns: Sequence[Profile]) -> list[Profile]:
    return [c for c in columns if c.shape == "time" or (c.words & {"time", "date", "created"} and c.is_unix)]


def attach(rows: pl.LazyFrame, table: RawTable, file: LabelFile, layout: Schema) -> pl.LazyFrame:
    """The rows with the file's labels, report times and other columns."""
    own = str(layout.roles.id)
    listed, extras = _listed(file, layout, [name for name in file.table.columns if not table.find(name)])
    written = listed[_KEY]
    listed = listed.with_columns(written.cast(rows.collect_schema()[own], strict=False))
    known = (
        rows.select(own)
        .filter(pl.col(own).is_in(listed[_KEY].implode()))
        .unique()
        .collect(engine="streaming")
    )
    stray = written.filter(~listed[_KEY].is_in(known[own].implode()).fill_null(False))
    _check_matches(stray, listed.height, rows, table, file, layout)

    # A list in which everything is fraud says nothing about the rest, with or without a label column.
    complete = file.label is not None and not (listed[_LISTED_AS].eq_missing(1).all() and listed.height)
    rest = (
        pl.col(LABEL)
        if layout.roles.label not in (None, file.label)
        else pl.lit(None if complete else 0, pl.Int8)
    )
    if complete and known.height < table.size / 2 and not layout.settled:
        message = (
            f"{file.table.name} labels {known.height:,} of {table.size:,} transactions. The rest are unknown."
        )
        remedy = "If the rest are genuine, keep only the frauds in that file."
        layout.findings.append(Finding("unlisted_transactions", message, remedy, "warning"))
    for name in extras:
        layout.kinds[name] = "time" if name == file.time else "number" if name == file.label else "category"
        layout.barred[name] = FROM_LABEL_FILE
    return (
        rows.join(
            listed.drop_nulls(_KEY).lazy(), left_on=own, right_on=_KEY, how="left", maintain_order="left"
        )
        .with_columns(
            pl.when(_LISTED).then(_LISTED_AS).otherwise(rest).alias(LABEL),
            pl.coalesce(_LISTED_AT, REPORTED).alias(REPORTED),
        )
        .drop(_LISTED, _LISTED_AS, _LISTED_AT)
    )


def _listed(file: LabelFile, layout: Schema, others: list[str]) -> tuple[pl.DataFrame, list[str]]:
    """One row for each id. Fraud wins over genuine, and the earliest report counts."""
    table = file.table
    key = _whole_ids(table, file.id)
    label, unreadable = read_labels(table, file.label, layout) if file.label else (pl.lit(1, pl.Int8), None)
    if unreadable is not None:
        message = (
            f"{table.ask(unreadable.sum())[0]:,} labels are unreadable and count as unknown, "
            f"such as {table.example(str(file.label), unreadable)}."
        )
        layout.findings.append(
            Finding("unreadable_labels", message, "Mend them, or use --fraud-value.", "warning")
        )
    reported = report_times(table, file.time, label, layout) if file.time else pl.lit(None, pl.Datetime("us"))
    special = {file.time: reported, file.label: label}
    extras = {name: special.get(name, keys.category(table, name)) for name in others if name != file.id}
    listed = table.frame.select(
        ROW, **{_KEY: key, _LISTED: pl.lit(True), _LISTED_AS: label, _LISTED_AT: reported, **extras}
    )
    listed = listed.sort(_LISTED_AS, _LISTED_AT, ROW, descending=[True, False, False], nulls_last=True)
    first = pl.col(_KEY).is_first_distinct() | pl.col(_KEY).is_null()
    return listed.collect().filter(first).sort(ROW).drop(ROW), list(extras)


def _whole_ids(table: RawTable, name: str) -> pl.Expr:
    value, mangled, blanked = keys.key(table, name)
    if mangled is not None and blanked:
        raise InputError(
            f"Labels cannot be joined on {name}, because it was rounded as a number, such as "
            f"{table.example(name, mangled)}. {keys.EXPORT_AS_TEXT}"
        )
    return value


def _check_matches(
    stray: pl.Series, listed: int, rows: pl.LazyFrame, table: RawTable, file: LabelFile, layout: Schema
) -> None:
    if not stray.len():
        return
    own, matched = str(layout.roles.id), listed - stray.len()
    message = (
        f"{stray.len():,} of the {listed:,} ids in {file.table.name} match no transaction, "
        f"such as {shown(stray[0])} in its column {file.id}."
    )
    # A saved model's history is often only the recent part of what the label file covers.
    if matched < (1 if layout.settled else min(listed, table.size) / 2):
        example = rows.select(own).drop_nulls().head(1).collect().to_series().first()
        raise InputError(
            f"{message} In {table.name}, {own} looks like {shown(example)}. Name the shared id with --id, "
            "and check that both files cover the same period."
        )
    many = stray.len() > 0.05 * listed and not layout.settled
    remedy = "Check that both files cover the same period and write ids alike."
    layout.findings.append(Finding("unmatched_reports", message, remedy, "warning" if many else "note"))
