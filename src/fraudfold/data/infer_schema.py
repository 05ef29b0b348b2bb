"""The second step of reading: every decision, and the checks that only a guess or an option calls for."""

from dataclasses import replace

import polars as pl

from fraudfold.columns import DECLINED, LABEL
from fraudfold.data.duplicates import find_duplicates
from fraudfold.data.infer.column_types import is_category
from fraudfold.data.infer.roles import assign_roles
from fraudfold.data.labels.checks import complete_labels
from fraudfold.data.labels.declines import declined_note, declines
from fraudfold.data.labels.join import check_matches
from fraudfold.data.options import ReadConfig
from fraudfold.data.parse.times import check_pattern, read_times
from fraudfold.data.quality import usable_rows, usual_days
from fraudfold.data.schema import Schema
from fraudfold.data.typed_rows import typed_rows
from fraudfold.errors import InputError
from fraudfold.findings import Finding, FindingType
from fraudfold.io.raw_table import RawTable

Inferred = tuple[Schema, list[Finding]]

_MOST_CLASHES = 0.2  # the share of rows that may reuse a guessed id for another transaction

COLUMNS_DIFFER = FindingType(
    "columns_differ",
    "One of several files lacks a column",
    "Some cells count as blank: {gaps}.",
    "Export the same columns in every file.",
)
TIME_UNIT_GUESSED = FindingType(
    "time_unit_guessed",
    "A numeric time's unit was inferred from its daily cycle",
    "{name} is read as {basis}.",
    "If that is wrong, add --time-unit.",
    "note",
)
ID_NOT_UNIQUE = FindingType(
    "id_not_unique",
    "The likely id repeats too often to be one",
    "{name} is not taken for the id: {rows:,} rows share it with a different transaction.",
    "Name the id with --id, if there is one.",
    "note",
)


def infer_schema(table: RawTable, options: ReadConfig) -> Inferred:
    """Guess roles and kinds from a sample, then settle the rest on whole columns."""
    draft, guessed = assign_roles(table, options)
    schema, found = complete_schema(table, draft)
    return schema, [*table.findings, *guessed, *found]


def complete_schema(table: RawTable, schema: Schema) -> Inferred:
    """What whole columns show, given the roles. The table keeps all that is parsed on the way."""
    findings = []
    for step in (_same_columns, _times, complete_labels, _kinds, _declines, _id):
        schema, found = step(table, schema)
        findings += found
    return schema, findings


def _same_columns(table: RawTable, schema: Schema) -> Inferred:
    missing = {name: files[0] for name in table.columns if (files := table.lacking(name))}
    for name in (*schema.roles.time, schema.roles.amount, schema.roles.card):
        if name in missing:
            raise InputError(
                f"{missing[name]} has no column {name}, unlike the other files. "
                "Name only files with the same columns, and give a list of frauds with --labels."
            )
    gaps = [f"{file} has no {name}" for name, file in missing.items()]
    return schema, [COLUMNS_DIFFER(gaps="; ".join(gaps[:5]))] if gaps else []


def _times(table: RawTable, schema: Schema) -> Inferred:
    names, given, reasons = schema.roles.time, schema.time_format, schema.reasons
    if given.pattern:
        reports = [
            (table, schema.own_label_time),
            *zip(table.labels, (k.time for k in schema.links), strict=True),
        ]
        check_pattern(given.pattern, [(table, names), *((file, (name,)) for file, name in reports if name)])
    if not names:
        return schema, []
    times = read_times(table, names, given)
    if times.basis and reasons.get("time", "given") != "given":
        reasons = reasons | {"time": f"{reasons['time']}; {times.basis}"}
    guessed = times.format.unit != given.unit and not times.basis.startswith("Unix")
    schema = replace(schema, time_format=times.format, reasons=reasons, days=usual_days(table, times))
    return schema, [TIME_UNIT_GUESSED(name=names[0], basis=times.basis)] if guessed else []


def _kinds(table: RawTable, schema: Schema) -> Inferred:
    """Revise each guess of "number" that the whole column refutes."""
    usable = usable_rows(table, schema)
    fixed = {schema.roles.amount, schema.roles.weight, schema.own_label, *schema.scores}
    guessed = [name for name in table.columns if schema.kinds[name] == "number" and name not in fixed]
    revised = [name for name in guessed if is_category(table, schema, name, usable)]
    schema = replace(schema, kinds=schema.kinds | dict.fromkeys(revised, "category"))
    return schema, typed_rows(table, schema).findings + check_matches(table, schema)


def _declines(table: RawTable, schema: Schema) -> Inferred:
    """Silence on a declined payment says nothing, unless the file's frauds are mostly found by declining."""
    if not (declined := declines(table, schema.decisions)):
        return schema, []
    fraud = pl.col(LABEL).eq_missing(1)
    counts = typed_rows(table, schema).joined.select(DECLINED, fraud=fraud, both=fraud & pl.col(DECLINED))
    rows, frauds, among = counts.sum().collect(engine="streaming").row(0)
    labelled = 2 * among > frauds
    note = declined_note(declined, rows, among, labelled=labelled)
    return replace(schema, decisions=()) if labelled else schema, [note]


def _id(table: RawTable, schema: Schema) -> Inferred:
    """A guessed id that different transactions share is no id."""
    name, (_, clashes) = schema.roles.id, find_duplicates(table, schema)
    if clashes <= _MOST_CLASHES * table.size or schema.reasons["id"] == "given":
        return schema, []
    if name in [link.own for link in schema.links]:
        raise InputError(
            f"Labels cannot be joined on {name}, which different transactions share. "
            "Name another column with --labels-on, or add `--id none` to mark them all."
        )
    reasons = {role: why for role, why in schema.reasons.items() if role != "id"}
    schema = replace(schema, roles=replace(schema.roles, id=None), reasons=reasons)
    return schema, [ID_NOT_UNIQUE(name=name, rows=clashes)]
