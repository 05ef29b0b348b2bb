"""What must hold for labels to learn from, though not for every stretch of a saved model's history."""

from dataclasses import replace

from fraudfold.conditions import identifier, one_of, setting
from fraudfold.data.labels.conditions import check_met
from fraudfold.data.labels.join import undated_key
from fraudfold.data.labels.values import check_labels, folded, verdicts
from fraudfold.data.parse import ids
from fraudfold.data.parse.times import read_reports
from fraudfold.data.schema import Condition, Schema
from fraudfold.data.vocabulary import GENUINE
from fraudfold.errors import InputError
from fraudfold.findings import Finding, FindingType
from fraudfold.io.raw_table import RawTable

UNDATED_LIST = FindingType(
    "undated_list",
    "A [list of accounts](labels.md#lists-of-accounts) has no report times",
    "The frauds are listed by {key} with no date of report, so knowing one would give away all that share "
    "it. Each {key} is therefore scored by a model that never saw it, no input draws on earlier frauds, and "
    "no card is left out as already reported. The figures hold where the {key} is new to the model.",
    "Export the list with the time at which each was found out.",
    "note",
)


def complete_labels(table: RawTable, schema: Schema) -> tuple[Schema, list[Finding]]:
    """Check the labels. Report times may show a date order where the transactions' own do not."""
    times, files = schema.time_format, list(zip(table.labels, schema.links, strict=True))
    for holder, name in [(table, schema.own_label), *((file, link.label) for file, link in files)]:
        if name:
            check_labels(holder, name, schema.fraud_values)
            _check_silence(table, holder, name, schema)
    if schema.own_label_time:
        times = replace(times, order=times.order or read_reports(table, schema.own_label_time, times)[1])
    links = (
        replace(k, date_order=read_reports(file, k.time, times)[1]) if k.time else k for file, k in files
    )
    schema = replace(schema, time_format=times, links=tuple(links))

    for flag, field in (("--fraud-if", "fraud_if"), ("--unknown-if", "unknown_if")):
        asked: dict[Condition, list[RawTable]] = {}
        for holder, conditions in [(table, schema), *files]:
            for condition in getattr(conditions, field):
                asked.setdefault(condition, []).append(holder)
        asked.pop("FALSE", None)  # the guess for a file with no fraud among its disputes
        for condition, holders in asked.items():
            check_met(condition, holders, schema, flag)
    key = undated_key(table, schema)
    return replace(schema, undated_key=key), [UNDATED_LIST(key=key)] if key else []


def _check_silence(table: RawTable, holder: RawTable, name: str, schema: Schema) -> None:
    """A blank is a genuine payment in a column of disputes, but an unknown one in a column of reviews."""
    if not schema.fraud_values or schema.unknown_if or schema.label_files.unknown_if:
        return
    cells, of_file = ids.category(holder, name), holder is not table
    silent = table.size - holder.count(cells.is_not_null())
    if silent <= table.size / 2:
        return
    values = holder.distinct(cells)
    label, _ = verdicts(values, schema.fraud_values)
    others = folded(values.filter(label == 0))
    if others.is_in(GENUINE).any() or (of_file and not others.len()):
        return
    raise InputError(
        f"{name} says nothing of most transactions. If those are genuine, add "
        f"{setting('--fraud-if', one_of(name, values.filter(label == 1)))}. If they are unknown, add "
        f"{setting('--unknown-if', f'{identifier(name)} IS NULL')}."
    )
