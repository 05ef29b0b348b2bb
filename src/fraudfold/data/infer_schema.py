"""The second step of reading: every decision, and the checks that only a guess or an option calls for."""

import shlex
from collections.abc import Callable, Iterable
from dataclasses import astuple, replace
from functools import partial

import polars as pl

from fraudfold.columns import DECLINED, LABEL
from fraudfold.data.duplicates import check_repeats, find_duplicates
from fraudfold.data.infer.column_types import began_as_numbers, holds_codes
from fraudfold.data.infer.outcomes import OUTCOME
from fraudfold.data.infer.personal import mark_personal
from fraudfold.data.infer.repeating_keys import check_card, repeating_keys
from fraudfold.data.infer.roles import assign_roles
from fraudfold.data.infer.time_check import check_day_numbers, check_time
from fraudfold.data.infer.twins import twins
from fraudfold.data.labels.checks import complete_labels
from fraudfold.data.labels.declines import decisions_by_value, declined_note, declines, possible_declines
from fraudfold.data.labels.join import check_matches
from fraudfold.data.options import ReadConfig
from fraudfold.data.parse.numbers import numbers
from fraudfold.data.parse.times import check_pattern, read_other, read_times
from fraudfold.data.quality import usual_days
from fraudfold.data.schema import Schema
from fraudfold.data.typed_rows import typed_rows
from fraudfold.errors import InputError
from fraudfold.findings import Finding, FindingType, Level
from fraudfold.io.raw_table import RawTable
from fraudfold.options import listed

Inferred = tuple[Schema, list[Finding]]
Step = Callable[[RawTable, Schema], Inferred]

_MOST_CLASHES = 0.2  # the share of rows that may reuse a guessed id for another transaction
_FEWEST_NEGATIVE, _NEARLY_ALL = 10, 0.8  # refunds or a ledger's debits are no statement

COLUMNS_DIFFER = FindingType(
    "columns_differ",
    "One of several files lacks a column",
    "The files do not all have the same columns, and what is missing counts as blank: {gaps}.",
    "Export the same columns in every file.",
)
TIME_UNIT_GUESSED = FindingType(
    "time_unit_guessed",
    "A numeric time's unit was inferred from its daily cycle",
    "The times in {name} are plain numbers, read as {basis}.",
    "If that is wrong, so is every length of time here. Give the unit with --time-unit.",
    "note",
)
ID_NOT_UNIQUE = FindingType(
    "id_not_unique",
    "Different transactions share the likely id",
    "{name} {fate}: {rows:,} rows share it with a different transaction, and all are kept.",
    "If another column identifies each transaction, name it with --id. If this one is the customer, add "
    "--card {col}.",
    "note",
)
REPEATING_KEYS = FindingType(
    "repeating_keys",
    "Columns were taken as keys by their values alone",
    "The values of {names} look like ids and repeat, so the past payments of each are tracked, as for a "
    "merchant.",
    "If one is the card or customer, name it, as in --card {col}. To choose which columns are tracked, add "
    "--entity.",
    "note",
)
NUMERIC_CODES = FindingType(
    "numeric_codes",
    "Columns of numbers were taken as [codes](columns.md#numbers-or-codes) by their values",
    "The numbers in {names} are read as codes, not quantities: they are mixed with other codes, or "
    "neighbouring values differ erratically in how often they occur.",
    "If one is a quantity, rename the column with a word such as count or score.",
    "note",
)
NEGATIVE_AMOUNTS = FindingType(
    "negative_amounts",
    "Payments are written as negative amounts",
    "{name} is mostly negative, as on a statement, so every sign is reversed: payments count as positive.",
    "If the negative rows are not payments, remove them, or name another column of amounts with --amount.",
    "note",
)
MIXED_SIGNS = FindingType(
    "mixed_signs",
    "Most amounts are negative, but too few to be sure that those are the payments",
    "{name} is negative in {share:.0%} of rows. Frauds there count as no loss, so the money figures may be "
    "too low.",
    "If the negative rows are the payments, as on a statement, remove the others from the file or reverse "
    "every sign in it.",
)


def infer_schema(table: RawTable, options: ReadConfig) -> Inferred:
    """Guess roles and kinds from a sample, then settle the rest on whole columns."""
    draft, guessed = assign_roles(table, options)
    personal = partial(mark_personal, categories=listed(options.category))
    guesses = (partial(step, options=options) for step in (_numbers, _outcomes, _keys))
    schema, found = complete_schema(table, draft, check_day_numbers, *guesses, personal)
    return schema, [*table.findings, *guessed, *found]


def complete_schema(table: RawTable, schema: Schema, *guesses: Step) -> Inferred:
    """What whole columns show, given the roles and the `guesses` that must wait until times are read.

    The table keeps all that is parsed on the way.
    """
    findings = []
    first = (_same_columns, _times, complete_labels, _other_times)
    for step in (*first, *guesses, _sign, _kinds, _declines, _id, check_time):
        schema, found = step(table, schema)
        findings += found
    return schema, findings


def _without_role(table: RawTable, schema: Schema) -> list[str]:
    """The columns that play no part and are not barred."""
    taken = {name for role in astuple(schema.roles) for name in listed(role)}
    return [name for name in table.columns if name not in taken and name not in schema.barred]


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


def _other_times(table: RawTable, schema: Schema) -> Inferred:
    """A time that plays no part is never worth a question: where it is unclear, it gives no feature."""
    played = (*schema.roles.time, schema.own_label_time)
    barred, orders = dict(schema.barred), {}
    for name in (name for name in table.columns if schema.kinds[name] == "time" and name not in played):
        times = read_other(table, name, schema.time_format)
        if times is None or not table.count(times.stamp.is_not_null()):
            barred.setdefault(name, "a time without a date" if times else "its date order is unclear")
        elif times.format.order not in (None, schema.time_format.order):
            orders[name] = str(times.format.order)
    return replace(schema, barred=barred, date_orders=orders), []


def _numbers(table: RawTable, schema: Schema, options: ReadConfig) -> Inferred:
    """Later words or leading zeros must not retype a column for the folds before them."""
    given = {*map(table.find, listed(options.category)), *schema.parts(*schema.compounds)}
    others = [name for name in _without_role(table, schema) if schema.kinds[name] in ("category", "key")]
    found = [name for name in others if name not in given and began_as_numbers(table, schema, name)]
    return replace(schema, kinds=schema.kinds | dict.fromkeys(found, "number")), []


def _outcomes(table: RawTable, schema: Schema, options: ReadConfig) -> Inferred:
    """Bar what only its values show to be an outcome."""
    named = [name for name, why in schema.barred.items() if why == OUTCOME]
    fates, doubtful = decisions_by_value(table, schema, [*named, *_without_role(table, schema)])
    schema = replace(schema, barred=schema.barred | dict.fromkeys((*fates, *doubtful), OUTCOME))
    if "none" not in map(str.lower, listed(options.unknown_if)):
        schema = replace(schema, decisions=tuple(dict.fromkeys((*schema.decisions, *fates))))
    schema = replace(schema, barred=schema.barred | twins(table, schema, _without_role(table, schema)))
    return schema, [] if listed(options.unknown_if) else possible_declines(table, doubtful)


def _keys(table: RawTable, schema: Schema, options: ReadConfig) -> Inferred:
    """A key without a telling name is only ever an entity: a wrong card would block rows and bend figures."""
    check_card(table, schema, _without_role(table, schema))
    if options.entity is not None or not schema.roles.time:
        return schema, []
    spoken_for = {*map(table.find, listed(options.category)), *schema.parts(schema.roles.card)}
    free = [name for name in _without_role(table, schema) if name not in spoken_for]
    if not (found := repeating_keys(table, schema, free)):
        return schema, []
    schema = replace(
        schema,
        roles=replace(schema.roles, entities=(*schema.roles.entities, *found)),
        kinds=schema.kinds | dict.fromkeys(found, "key"),
        reasons={**schema.reasons, "entities": schema.reasons.get("entities", "keys that repeat")},
    )
    return schema, [REPEATING_KEYS(names=", ".join(found), col=shlex.quote(found[0]))]


def _sign(table: RawTable, schema: Schema) -> Inferred:
    if not (name := schema.roles.amount):
        return schema, []
    amount = numbers(table, name, schema.decimal, schema.usual_decimal).value
    negative, signed = table.aggregate((amount < 0).sum(), (amount != 0).sum())
    if negative <= max(_FEWEST_NEGATIVE, signed / 2):
        return schema, []
    if negative < _NEARLY_ALL * signed:
        return schema, [] if schema.negative_amounts else [MIXED_SIGNS(name=name, share=negative / signed)]
    return replace(schema, negative_amounts=True), [NEGATIVE_AMOUNTS(name=name)]


def _kinds(table: RawTable, schema: Schema) -> Inferred:
    """Revise each guess of "number" that the values refute."""
    fixed = {schema.roles.amount, schema.roles.weight, schema.own_label, *schema.scores}
    guessed = [name for name in table.columns if schema.kinds[name] == "number" and name not in fixed]
    revised = [name for name in guessed if holds_codes(table, schema, name)]
    schema = replace(schema, kinds=schema.kinds | dict.fromkeys(revised, "category"))
    notes = [NUMERIC_CODES(names=", ".join(revised))] if revised else []
    return schema, notes + typed_rows(table, schema).findings + check_matches(table, schema)


def _declines(table: RawTable, schema: Schema) -> Inferred:
    """Silence on a declined payment says nothing, unless the file's frauds are mostly found by declining."""

    def counted(names: Iterable[str]) -> tuple[int, ...]:
        rows = typed_rows(table, replace(schema, decisions=tuple(names))).joined
        fraud = pl.col(LABEL).eq_missing(1)
        counts = rows.select(DECLINED, fraud=fraud, both=fraud & pl.col(DECLINED))
        return counts.sum().collect(engine="streaming").row(0)

    declined, notes = declines(table, schema.decisions), []
    decisions = list(schema.decisions)
    for name in list(declined):
        rows, frauds, among = counted(decisions if len(declined) == 1 else [name])
        if 2 * among > frauds:
            notes.append(declined_note({name: declined.pop(name)}, rows, among, labelled=True))
            decisions.remove(name)
    if declined:
        rows, _, among = counted(decisions)
        notes.append(declined_note(declined, rows, among, labelled=False))
    return replace(schema, decisions=tuple(decisions)), notes


def _id(table: RawTable, schema: Schema) -> Inferred:
    """Rows that share a guessed id and differ are different transactions. If many do, it is no id."""
    if not (name := schema.roles.id):
        return schema, []
    _, clashes = find_duplicates(table, schema)
    given, shared, findings = schema.reasons["id"] == "given", clashes > _MOST_CLASHES * table.size, []
    if clashes and not given:
        fate = "is not taken for the id" if shared else "is not unique"
        level: Level = "warning" if name in [link.own for link in schema.links] else "note"
        findings = [ID_NOT_UNIQUE(name=name, col=shlex.quote(name), fate=fate, rows=clashes, level=level)]
        if shared:
            reasons = {role: why for role, why in schema.reasons.items() if role != "id"}
            return replace(schema, roles=replace(schema.roles, id=None), reasons=reasons), findings
        schema = replace(schema, unique_id=False)
    check_repeats(table, schema)
    return schema, findings
