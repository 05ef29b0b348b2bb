"""The schema of a saved model: how it is stored, and how it reads new data just as the training data was."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import takewhile
from typing import Any

import msgspec
import polars as pl

from fraudfold.columns import LABEL, ROW, TIME
from fraudfold.data.apply_schema import apply_schema
from fraudfold.data.infer.label_link import applying, link_history
from fraudfold.data.infer.label_role import Frauds
from fraudfold.data.infer.label_sources import history_frauds, label_options
from fraudfold.data.infer.profile import profile
from fraudfold.data.labels.conditions import columns_of
from fraudfold.data.options import ReadOptions
from fraudfold.data.parse.times import read_times
from fraudfold.data.schema import Condition, Schema
from fraudfold.data.transactions import Kind, Roles, Transactions
from fraudfold.data.typed_rows import with_roles
from fraudfold.errors import InputError, suggest
from fraudfold.findings import Finding
from fraudfold.io.raw_table import RawTable, load, plain_errors

_STORED = ("roles", "kinds", "barred", "compounds", "fraud_values", "unknown_if", "decisions", "named_labels")
_STORED_IF_SET = ("fraud_if", "label_files", "links", "date_orders", "label_guessed")


class NoLabels(InputError):
    """Labels were asked for, and a source has none."""


def schema_to_save(tx: Transactions) -> Schema:
    """The part of the schema that holds for other data too. It has names and formats, and no row."""
    schema, times = tx.schema, tx.schema.time_format
    order = times.order or next((link.date_order for link in schema.links if link.date_order), None)
    times = replace(times, zone=times.zone or tx.timezone, order=order, file_orders=())
    kept = {name: getattr(schema, name) for name in (*_STORED, *_STORED_IF_SET, "negative_amounts")}
    return Schema(time_format=times, usual_decimal=schema.usual_decimal, **kept)


def to_stored(schema: Schema) -> dict[str, Any]:
    """As in model.json, which has the formats of times and of numbers together."""
    formats = asdict(schema.time_format) | {"decimal": schema.usual_decimal}
    del formats["file_orders"]
    if not schema.time_format.pattern:
        del formats["pattern"]
    if schema.negative_amounts:
        formats["negative_amounts"] = True
    bare = Schema(schema.roles, {}, schema.time_format)
    names = (*_STORED, *(name for name in _STORED_IF_SET if getattr(schema, name) != getattr(bare, name)))
    return msgspec.to_builtins({name: getattr(schema, name) for name in names} | {"spelling": formats})


def from_stored(stored: dict[str, Any]) -> Schema:
    formats = stored["spelling"]
    numbers = {
        "usual_decimal": formats.get("decimal"),
        "negative_amounts": formats.get("negative_amounts", False),
    }
    # Where a model does not say which of its labels the user named, none may be overruled.
    labels = [each["label"] for each in (stored["roles"], *stored.get("links", ())) if each["label"]]
    return msgspec.convert({"named_labels": labels} | stored | {"time_format": formats} | numbers, Schema)


def read_with_schema(
    source: Any,
    saved: Schema,
    *,
    needs: list[str],
    labelled: bool,
    labels: Any = None,
    fraud_if: Sequence[str] = (),
    sheet: Any = None,
    encoding: Any = None,
) -> Transactions:
    """Read a source into memory by a saved schema, guessing at most where its labels are.

    The result has the time, the columns in `needs`, which every file must have, and such other role columns
    as the source has. If `labelled`, it has labels from the source's own column or from `labels`.
    """
    with plain_errors(), _without_reading_options(saved):
        table = load(source, labels if labelled else None, sheet, lazy=False, encoding=encoding)
        table.match_case(saved.kinds)
        for name in saved.parts(*saved.roles.time, *needs):
            if lacking := table.lacking(name):
                hint = suggest(name, [column for column in table.columns if column not in saved.kinds])
                fix = hint if hint.endswith("?") else "Add it to the export."
                raise InputError(f"{lacking[0]} has no column {name}, which the model needs. {fix}")
        if fraud_if:
            given = label_options(table, ReadOptions(None, fraud_if=fraud_if), saved)
            new = given.label_files.fraud_if
            others = [file for file in table.labels if not applying(new, file, "--fraud-if")]
            kept = [
                c for c in saved.label_files.fraud_if if any(applying([c], f, "--fraud-if") for f in others)
            ]
            for file in table.labels:
                if file not in others and (both := applying(kept, file, "--fraud-if")):
                    raise InputError(
                        f"The condition of training is still needed for another label file, but fits "
                        f"{file.name} too. Rename {columns_of(file, both[0])[0]} in {file.name}."
                    )
            files = replace(saved.label_files, fraud_if=(*new, *kept))
            own = given.fraud_if or saved.fraud_if
            saved = replace(saved, fraud_if=own, label_files=files, label_guessed=False)
        schema, findings = _narrowed(table, saved, needs, labelled)
        if schema.roles.time:  # these times may show a date order for the others, where training's did not
            times = read_times(table, schema.roles.time, saved.time_format)
            schema = replace(schema, time_format=times.format)
        tx = apply_schema(table, schema)
    return replace(tx, findings=(*findings, *tx.findings))


def no_rows(saved: Schema) -> Transactions:
    """What a day without transactions reads as."""
    types: dict[str, pl.DataType] = {"number": pl.Float64(), "time": pl.Datetime("us")}
    columns = {name: types.get(kind, pl.String()) for name, kind in saved.kinds.items()}
    rows = pl.LazyFrame(schema=columns | {ROW: pl.UInt32(), LABEL: pl.Int8(), TIME: types["time"]})
    return Transactions(
        with_roles(rows, saved.roles),
        saved,
        saved.roles,
        "no rows",
        0,
        0,
        0,
        None,
        None,
        dates_only=False,
        dated=True,
        timezone=None,
        currencies=(),
        set_aside=pl.DataFrame(),
        findings=(),
        ordered=True,
        from_pandas=False,
    )


@contextmanager
def _without_reading_options(saved: Schema) -> Iterator[None]:
    """Scoring has no options to say how a file is written, so its errors must not advise them."""
    try:
        yield
    except InputError as error:
        sentences = error.args[0].split(". ")
        cause = list(
            takewhile(
                lambda sentence: not re.search(r"--(?!labels(?!-)|fraud-if|sheet|encoding)", sentence),
                sentences,
            )
        )
        if not 0 < len(cause) < len(sentences):
            raise
        times = f", with times as {pattern}" if (pattern := saved.time_format.pattern) else ""
        raise InputError(f"{'. '.join(cause)}. Write it as the model's training data was{times}.") from None


def _narrowed(
    table: RawTable, saved: Schema, needs: list[str], labelled: bool
) -> tuple[Schema, list[Finding]]:
    def present(name: str | None) -> str | None:
        return name if all(part in table.columns for part in saved.parts(name)) else None

    def possible(conditions: tuple[Condition, ...]) -> tuple[Condition, ...]:
        return tuple(each for each in conditions if labelled and all(map(present, columns_of(table, each))))

    wanted = ("card", "amount", "id", "currency", *(("label", "label_time") if labelled else ()))
    single: dict[str, Any] = {role: present(getattr(saved.roles, role)) for role in wanted}
    roles = Roles(time=saved.roles.time, entities=tuple(filter(present, saved.roles.entities)), **single)
    columns = list(profile(table, saved.time_format.pattern).values())
    draft = replace(saved, roles=roles, fraud_if=possible(saved.fraud_if))
    label, fraud_if, noticed = history_frauds(table, columns, draft) if labelled else Frauds()
    roles, single["label"] = replace(roles, label=label.name), label.name
    linked = link_history(table, columns, draft, saved.roles)
    links = tuple(each.link for each in linked)
    by_times = roles.label_time and not (saved.roles.label or saved.fraud_if or saved.label_files.fraud_if)
    if labelled and not (links or roles.label or fraud_if or by_times):
        names = [
            *filter(None, [saved.roles.label]),
            *(n for each in saved.fraud_if for n in columns_of(table, each)),
        ]
        own = f"a column {' and '.join(dict.fromkeys(names))}, or " if names else ""
        raise NoLabels(f"The model needs past labels, and {table.name} has none. Give {own}--labels.")
    if links:
        single["label"] = next((link.label for link in links if link.label), None)
        time = next((link.time for link in links if link.time), None)
        own_time = roles.label_time if fraud_if or not time else None
        roles = replace(roles, label=single["label"], label_time=own_time or time)

    named = [*needs, *roles.time, *roles.entities, *single.values()]
    named += saved.parts(*named)
    kinds = saved.kinds | dict[str, Kind]((name, "number") for name in label.names if name not in saved.kinds)
    schema = replace(
        saved,
        roles=roles,
        kinds={name: kind for name, kind in kinds.items() if name in named and present(name)},
        compounds={name: parts for name, parts in saved.compounds.items() if name in named},
        fraud_values=saved.fraud_values if roles.label == saved.roles.label else (),
        fraud_if=fraud_if,
        unknown_if=possible(saved.unknown_if),
        decisions=tuple(name for name in saved.decisions if labelled and present(name)),
        links=links,
        any_stretch=True,
    )
    return schema, [*noticed, *(finding for each in linked for finding in each.findings)]
