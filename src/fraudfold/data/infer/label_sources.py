"""Where a table's labels come from: a column, a condition, report times or label files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import polars as pl

from fraudfold.data.infer import label_role
from fraudfold.data.infer.fraud_reasons import FraudReasons, fraud_reasons, is_reason
from fraudfold.data.infer.label_link import REPORT_TIMES_UNUSED, Linked, applying, link_files
from fraudfold.data.infer.label_role import Frauds, Named, Trained, frauds_in
from fraudfold.data.infer.outcomes import TELLS_LABEL, known_beforehand
from fraudfold.data.infer.profile import Profile
from fraudfold.data.infer.rules import Guess
from fraudfold.data.labels.conditions import check_placed, columns_of, understood
from fraudfold.data.labels.join import FROM_LABEL_FILE
from fraudfold.data.labels.values import read_labels
from fraudfold.data.options import ReadOptions
from fraudfold.data.parse import ids
from fraudfold.data.schema import TOLERANCE, LabelFileOptions, Schema
from fraudfold.data.transactions import Kind
from fraudfold.durations import format_duration, parse_duration
from fraudfold.errors import InputError
from fraudfold.findings import Finding
from fraudfold.io.raw_table import RawTable, find_name, match_name
from fraudfold.options import flag_name, listed

_ROLES = ("label", "label_time")


class LabelSources(NamedTuple):
    """The roles that they fill, and a schema with all else about labels."""

    roles: dict[str, Guess]
    schema: Schema
    findings: list[Finding]


def label_options(table: RawTable, options: ReadOptions, schema: Schema) -> Schema:
    """The schema with the user's conditions, each given to the files whose columns it is about."""
    fraud_if, files = listed(options.fraud_if), table.labels
    unknown_if = [text for text in listed(options.unknown_if) if text.lower() != "none"]
    for flag, texts in (("--fraud-if", fraud_if), ("--unknown-if", unknown_if)):
        for text in texts:
            check_placed(text, [*files, table], flag)
    of_files = [text for text in fraud_if if any(understood(text, file, "--fraud-if") for file in files)]
    everything = str(options.lookback).lower() in ("none", "all")
    return replace(
        schema,
        fraud_values=tuple(listed(options.fraud_value)),
        fraud_if=applying([text for text in fraud_if if text not in of_files], table, "--fraud-if"),
        unknown_if=applying(unknown_if, table, "--unknown-if"),
        label_files=LabelFileOptions(
            on=tuple(listed(options.labels_on) or filter(None, [their_id(table, options)])),
            fraud_if=tuple(of_files),
            unknown_if=tuple(text for text in unknown_if if not understood(text, table, "--unknown-if")),
            lookback=None
            if everything
            else format_duration(parse_duration(options.lookback or "", "--lookback")),
        ),
    )


def their_id(table: RawTable, options: ReadOptions) -> str | None:
    """An --id that only a label file has, and so names that side of the join."""
    name = next(iter(listed(options.id)), None)
    return name if not table.find(name) and any(file.find(name) for file in table.labels) else None


def label_sources(
    table: RawTable, free: Sequence[Profile], schema: Schema, given: Mapping[str, list[str]]
) -> LabelSources:
    """`schema` has the `label_options`, the time and any given id. `free` are the columns to choose from."""
    roles, theirs = dict[str, Guess](), dict[str, str | None]()
    for role in (role for role in _ROLES if role in given):
        name = next(iter(given[role]), "none")
        if any(file.find(name) for file in table.labels):
            theirs[role] = name
        elif name.lower() == "none" and not table.find(name):
            roles[role], theirs[role] = Guess(), None
        else:
            source = f"{table.name}, like {table.labels[0].name}," if table.labels else table.name
            names = [column for each in (table, *table.labels) for column in each.columns]
            roles[role] = Guess((match_name(name, names, flag_name(role), source),), "given")
    taken = {name for guess in roles.values() for name in guess.names}
    unused = [column for column in free if column.name not in taken]
    time = roles.get("label_time", Guess()) if "label_time" in given else label_role.label_time(unused)
    label = roles.get("label", Guess()).name or theirs.get("label")
    schema = replace(
        schema,
        named_labels=(label,) if "label" in given else (),
        label_guessed=not ("label" in given or schema.fraud_if or schema.label_files.fraud_if),
    )
    own, others = Frauds(), [column for column in unused if column.name != time.name]
    if schema.label_guessed or schema.fraud_if:
        own = _own_frauds(table, others, others, time.name, schema)
        if not (own.label.reason or time.names or table.labels):
            raise _no_label(table, others)
    schema = replace(schema, fraud_if=own.fraud_if)
    if own.fraud_if or "label" not in roles:
        roles["label"] = own.label

    theirs |= {role: None for role, guess in roles.items() if guess.names and not own.fraud_if}
    linked = link_files(table, free, schema, theirs)
    schema = replace(schema, links=tuple(each.link for each in linked))
    findings = [*own.findings, *(finding for each in linked for finding in each.findings)]
    if schema.label_files.lookback and not any(link.by_key and link.time for link in schema.links):
        raise InputError(
            "--lookback counts back from the report of an account, and no label file lists accounts with "
            "report times. Leave it out, or add --labels-on and --label-time."
        )
    if time.names and (own.fraud_if or not any(link.time for link in schema.links)):
        roles["label_time"], findings = time, [f for f in findings if f.code != REPORT_TIMES_UNUSED.code]
    if not (linked or roles["label"].reason) and time.names:
        roles["label"] = Guess((), f"the frauds are the rows with a {time.name}")
    return LabelSources(_with_files(roles, linked), schema, findings)


def history_frauds(table: RawTable, columns: Sequence[Profile], schema: Schema) -> Frauds:
    """What a history's transactions say themselves, by a saved schema narrowed to their columns."""
    label, time = schema.roles.label, schema.roles.label_time
    if not schema.label_guessed:
        return Frauds(Guess((label,) if label else ()), schema.fraud_if)
    free = [column for column in columns if column.name != time]
    candidates = [c for c in free if c.name == label or not find_name(c.name, schema.kinds)]
    trained = Trained(None if table.labels else label, bool(schema.fraud_if))
    return _own_frauds(table, free, candidates, time, schema, trained)


def _own_frauds(
    table: RawTable,
    free: Sequence[Profile],
    candidates: Sequence[Profile],
    time: str | None,
    schema: Schema,
    trained: Trained | None = None,
) -> Frauds:
    """What the transactions say themselves. Beside label files that is only their disputes with a reason."""

    @cache
    def reasons() -> FraudReasons:
        return fraud_reasons(_of_disputes(table, free, time, schema), listed=False, whole=not trained)

    named = Named(() if schema.label_guessed else schema.fraud_if, None, schema.fraud_values)
    found = frauds_in(table, [] if table.labels else candidates, reasons, named, trained)
    if found.label.reason or (time and not table.labels) or not reasons().condition:
        return found
    return label_role.by_reason(reasons())._replace(findings=found.findings)


def _of_disputes(table: RawTable, free: Sequence[Profile], time: str | None, schema: Schema) -> list[Profile]:
    """The columns named for disputes or read by training, and reasons that only disputed payments have."""
    free = [column for column in free if not known_beforehand(column)]
    read = [name for condition in schema.fraud_if for name in columns_of(table, condition)]
    named = [column for column in free if "chargeback" in column.words or column.name in read]
    flags = [column.name for column in named if label_role.is_label(column)]
    marks = [
        *([ids.filled(table, time)] if time else []),
        *(read_labels(table, n, schema.fraud_values)[0].eq_missing(1) for n in flags),
    ]

    def only_theirs(column: Profile) -> bool:
        filled = ids.filled(table, column.name)
        return table.count(filled & ~pl.any_horizontal(marks)) <= TOLERANCE * table.count(filled)

    return named + [c for c in free if marks and c not in named and is_reason(c) and only_theirs(c)]


def label_columns(table: RawTable, schema: Schema) -> tuple[dict[str, Kind], dict[str, str]]:
    """The kinds of the columns that label files add, and why those and others of labels are no features."""
    kinds: dict[str, Kind] = {}
    barred = {name: TELLS_LABEL for each in schema.fraud_if for name in columns_of(table, each)}
    barred.pop(str(schema.roles.amount), None)
    for file, link in zip(table.labels, schema.links, strict=True):
        if twin := table.find(link.label):
            barred[twin] = "it is another label"
        for name in (name for name in file.columns if name != link.theirs and not table.find(name)):
            kinds.setdefault(
                name, "time" if name == link.time else "number" if name == link.label else "category"
            )
            barred[name] = FROM_LABEL_FILE
    return kinds, barred


def _with_files(roles: dict[str, Guess], linked: Sequence[Linked]) -> dict[str, Guess]:
    """A role's column is the table's own, or else the first that a label file has."""
    for role, names in (
        ("label", [e.link.label for e in linked]),
        ("label_time", [e.link.time for e in linked]),
    ):
        own = roles.get(role, Guess())
        reasons = filter(None, dict.fromkeys([own.reason, *(each.reasons[role] for each in linked)]))
        roles[role] = Guess(
            own.names or tuple(filter(None, names))[:1],
            "given" if own.names and own.reason == "given" else "; ".join(reasons),
        )
    if by_id := [each for each in linked if not each.link.by_key]:
        roles["id"] = Guess((by_id[0].link.own,), by_id[0].reasons["id"])
    return roles


def _no_label(table: RawTable, free: Sequence[Profile]) -> InputError:
    few = (column for column in free if column.shape in ("number", "boolean", "words"))
    binary = ", ".join([column.name for column in few if column.values.n_unique() == 2][:8])
    hint = f"Columns with two values: {binary}" if binary else f"It has {', '.join(list(table.columns)[:20])}"
    return InputError(
        f"No column of {table.name} looks like a fraud label. Name it with --label, say which rows are fraud "
        f"with --fraud-if, or give a list of frauds with --labels. {hint}."
    )
