"""How each label file is read: its join, its report times, and which of its rows are frauds."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fraudfold.conditions import setting
from fraudfold.data.infer import label_role
from fraudfold.data.infer.label_join import Join, find_join, given_join
from fraudfold.data.infer.profile import Profile, profile
from fraudfold.data.infer.report_time import report_time, time_columns
from fraudfold.data.infer.rules import Guess
from fraudfold.data.labels.conditions import as_text, understood
from fraudfold.data.schema import Condition, LabelLink, Schema
from fraudfold.errors import InputError, suggest
from fraudfold.findings import Finding, FindingType
from fraudfold.io.raw_table import RawTable

REPORT_TIMES_UNUSED = FindingType(
    "report_times_unused",
    "The label file has times that were not taken as reports",
    "{file} has times in {names}, which are not taken for report times.",
    "If one says when the fraud was reported, name it with --label-time.",
)


class Linked(NamedTuple):
    """A label file's link, the reason for each role that it fills, and what was noticed."""

    link: LabelLink
    reasons: dict[str, str]
    findings: list[Finding]


def link_files(
    table: RawTable, own: Sequence[Profile], schema: Schema, named: Mapping[str, str | None], *, ask: bool
) -> list[Linked]:
    """Link each of the table's label files to its columns `own`.

    Args:
        schema: What is settled so far: the time, any given id, and the options.
        named: The label and the report time, if they are named; None switches the guess off. A file that
            lacks the name has a guess.
        ask: Raise what a user would have to settle, instead of taking a list of frauds at its word.
    """
    on, time = schema.label_files.on, schema.roles.time
    files = [list(profile(file, schema.time_format.pattern).values()) for file in table.labels]
    given = [[given_join(text, own, theirs, time) for text in on] for theirs in files]
    for text, *joins in zip(on, *given, strict=True) if ask else ():
        if not any(joins):
            raise InputError(f"{setting('--labels-on', text)} {_why_not(text, table)}")
    linked = []
    for theirs, joins in zip(files, given, strict=True):
        join = next(filter(None, joins), None) or find_join(own, theirs, schema.roles.id, time)
        linked.append(_link(table, theirs, join, schema, named, ask))
    return linked


def applying(texts: Sequence[str], table: RawTable, flag: str) -> tuple[Condition, ...]:
    """The conditions that are about this table's columns."""
    return tuple(filter(None, (understood(text, table, flag) for text in texts)))


def _link(
    table: RawTable,
    theirs: list[Profile],
    join: Join,
    schema: Schema,
    named: Mapping[str, str | None],
    ask: bool,
) -> Linked:
    file, options, findings = theirs[0].table, schema.label_files, list[Finding]()
    free = [column for column in theirs if column.name != join.theirs]
    guesses = {role: Guess((found,), "given") for role, name in named.items() if (found := file.find(name))}
    guesses |= {role: Guess() for role, name in named.items() if name is None}

    if (time := guesses.get("label_time")) is None:
        time = report_time(free, table, join, schema)
        if not time.names and (unused := [column.name for column in time_columns(free)]):
            findings.append(REPORT_TIMES_UNUSED(file=file.name, names=", ".join(unused)))
    if fraud_if := applying(options.fraud_if, file, "--fraud-if"):
        label = Guess((), f"the frauds are those in {file.name} with {' or '.join(map(as_text, fraud_if))}")
    elif not (label := guesses.get("label", Guess())).names:
        free = [column for column in free if column.name != time.name]
        label, fraud_if, noticed = label_role.frauds_among(
            free, free, values=schema.fraud_values, by_label="label" not in guesses, ask=ask
        )
        findings += noticed
    reasons = {
        "id": f"it matches {join.theirs} in {file.name}",
        "label_time": time.reason,
        "label": label.reason or f"the frauds are those listed in {file.name}",
    }
    unknown_if = applying(options.unknown_if, file, "--unknown-if")
    return Linked(LabelLink(*join, label.name, time.name, fraud_if, unknown_if), reasons, findings)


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
