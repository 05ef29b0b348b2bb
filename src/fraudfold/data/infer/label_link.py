"""How each label file is read: its join, its report times, and which of its rows are frauds."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from fraudfold.conditions import setting
from fraudfold.data.infer.fraud_reasons import fraud_reasons
from fraudfold.data.infer.label_join import Join, find_join, given_join
from fraudfold.data.infer.label_role import Named, Trained, frauds_in
from fraudfold.data.infer.profile import Profile, profile
from fraudfold.data.infer.report_time import report_time, time_columns
from fraudfold.data.infer.rules import Guess
from fraudfold.data.labels.conditions import columns_of, understood
from fraudfold.data.schema import Condition, LabelLink, Schema
from fraudfold.data.transactions import Roles
from fraudfold.errors import InputError, suggest
from fraudfold.findings import Finding, FindingType
from fraudfold.io.raw_table import RawTable, find_name

REPORT_TIMES_UNUSED = FindingType(
    "report_times_unused",
    "The label file has times that were not taken as reports",
    "{file} has times in {names}, which are not taken to say when each fraud was reported. If frauds are "
    "reported later than assumed, the figures are too good.",
    "If one says when the fraud was reported, name it with --label-time.",
)


class Linked(NamedTuple):
    """A label file's link, the reason for each role that it fills, and what was noticed."""

    link: LabelLink
    reasons: dict[str, str]
    findings: list[Finding]


def link_files(
    table: RawTable, own: Sequence[Profile], schema: Schema, named: Mapping[str, str | None]
) -> list[Linked]:
    """Link each of the table's label files to its columns `own`.

    Args:
        schema: What is settled so far: the time, any given id, and the options.
        named: The label and the report time, if they are named; None switches the guess off. A file that
            lacks the name has a guess.
    """
    files = _profiles(table, schema)
    joins = _joins(own, files, schema)
    return [_link(table, theirs, join, schema, named) for theirs, join in zip(files, joins, strict=True)]


def link_history(table: RawTable, own: Sequence[Profile], schema: Schema, roles: Roles) -> list[Linked]:
    """The same by a saved model's schema and the `roles` of its training.

    A file that is laid out like one of training's keeps its join and its report time. What training did
    without stays unused, but a column that it never saw gets a guess.
    """
    files = _profiles(table, schema)
    saved = [_saved_link(table, file, schema.links) for file in table.labels]
    joins = iter(_joins(own, [theirs for theirs, link in zip(files, saved, strict=True) if not link], schema))
    linked = []
    for file, theirs, link in zip(table.labels, files, saved, strict=True):
        join = Join(link.own, link.theirs, link.by_key) if link else next(joins)
        label, time = (link.label, link.time) if link else (roles.label, roles.label_time)
        named: dict[str, str | None] = {"label_time": time} if time else {}
        unused = [name for name in link.columns if name != label] if link else []
        if labels := [n for n in schema.named_labels if n is None or (file.find(n) and n not in unused)]:
            named["label"] = label if label in labels else labels[0]
        trained = Trained(file.find(label), bool(link and link.fraud_if))
        linked.append(_link(table, theirs, join, schema, named, trained, unused))
    return linked


def _profiles(table: RawTable, schema: Schema) -> list[list[Profile]]:
    return [list(profile(file, schema.time_format.pattern).values()) for file in table.labels]


def _saved_link(table: RawTable, file: RawTable, links: Sequence[LabelLink]) -> LabelLink | None:
    """Of the links whose columns the file has, the one for the most similar layout."""

    def columns(link: LabelLink) -> list[str]:
        return [
            *filter(None, (link.theirs, link.label, link.time)),
            *(n for c in link.fraud_if for n in columns_of(file, c)),
        ]

    layout = {*file.columns}
    fitting = (link for link in links if link.own in table.columns and all(map(file.find, columns(link))))
    link = max(
        fitting, key=lambda link: len(layout & {*link.columns}) / len(layout | {*link.columns}), default=None
    )
    return link and replace(link, theirs=str(file.find(link.theirs)))


def _joins(own: Sequence[Profile], files: Sequence[list[Profile]], schema: Schema) -> list[Join]:
    """A list of accounts must be named as one, and that does not make one of a file of payments beside it."""
    on, time, id = schema.label_files.on, schema.roles.time, schema.roles.id
    given = [[given_join(text, own, theirs, time) for text in on] for theirs in files]
    for text, *joins in zip(on, *given, strict=True) if not schema.links else ():
        if not any(joins):
            raise InputError(f"{setting('--labels-on', text)} {_why_not(text, own[0].table)}")
    chosen = []
    for theirs, joins in zip(files, given, strict=True):
        join = min(filter(None, joins), key=lambda join: join.by_key, default=None)
        if not join and (join := find_join(own, theirs, id, time)).by_key:
            raise InputError(
                f"{theirs[0].table.name} lists values of {join.own}, which different transactions share. "
                f"If it is a list of accounts, add {join.flag()} to mark their payments as fraud. "
                "With report times, --lookback says how far back."
            )
        chosen.append(join)
    if sum(join.by_key for join in chosen) < 2:
        return chosen
    by_payment = list(chosen)
    for place, theirs in enumerate(files):
        with suppress(InputError):
            if chosen[place].by_key and not (join := find_join(own, theirs, id, time)).by_key:
                by_payment[place] = join
    return by_payment if any(join.by_key for join in by_payment) else chosen


def applying(texts: Sequence[str], table: RawTable, flag: str) -> tuple[Condition, ...]:
    """The conditions that are about this table's columns."""
    return tuple(filter(None, (understood(text, table, flag) for text in texts)))


def _link(
    table: RawTable,
    theirs: list[Profile],
    join: Join,
    schema: Schema,
    named: Mapping[str, str | None],
    trained: Trained | None = None,
    unused: Sequence[str] = (),
) -> Linked:
    """No column that is `unused` is guessed to be the label or the report time."""
    file, options, findings = theirs[0].table, schema.label_files, list[Finding]()
    free = [column for column in theirs if column.name != join.theirs]
    candidates = [column for column in free if not find_name(column.name, unused)]
    guesses = {role: Guess((found,), "given") for role, name in named.items() if (found := file.find(name))}
    guesses |= {role: Guess() for role, name in named.items() if name is None}

    if (time := guesses.get("label_time")) is None:
        time = report_time(candidates, table, join, schema)
        if not time.names and (times := [column.name for column in time_columns(candidates)]):
            findings.append(REPORT_TIMES_UNUSED(file=file.name, names=", ".join(times)))
    whole = len(table.labels) == 1 and not trained
    conditions = applying(options.fraud_if, file, "--fraud-if")
    label, fraud_if, noticed = frauds_in(
        file,
        [] if "label" in guesses else [c for c in candidates if c.name != time.name],
        partial(fraud_reasons, [c for c in free if c.name != time.name], listed=True, whole=whole),
        Named(conditions, guesses.get("label", Guess()).name, schema.fraud_values),
        trained,
    )
    why = {
        "id": f"it matches {join.theirs} in {file.name}",
        "label_time": time.reason,
        "label": label.reason or f"the frauds are those listed in {file.name}",
    }
    unknown_if = applying(options.unknown_if, file, "--unknown-if")
    link = LabelLink(*join, label.name, time.name, fraud_if, unknown_if, None, tuple(file.columns))
    return Linked(link, why, [*findings, *noticed])


def _why_not(text: str, table: RawTable) -> str:
    own, _, theirs = text.partition("=")
    columns, files = [name for file in table.labels for name in file.columns], table.labels
    where = " or ".join(file.name for file in files)
    if theirs and not any(file.find(theirs) for file in files):
        return f"names no column of {where}. {suggest(theirs, columns)}"
    if not table.find(own) and (theirs or not any(file.find(own) for file in files)):
        return f"names no column of {table.name}. {suggest(own, table.columns)}"
    return (
        f"joins nothing: {table.name} and {where} share none of its values. Check that both write them alike."
    )
